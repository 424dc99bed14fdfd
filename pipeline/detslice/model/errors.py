"""Errors whose messages are complete, so that no traceback is shown."""


class InputError(ValueError):
    """A file, table or setting cannot be used as given. The message names the cause and the way out."""


class RunError(RuntimeError):
    """A run failed for a reason outside its inputs, such as a full disk."""
