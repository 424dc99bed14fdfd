"""Errors whose messages are complete, so that no traceback is shown."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `--help` imports this module, and must not wait for polars
    import polars as pl


class InputError(ValueError):
    """A file, table or setting cannot be used as given. The message names the cause and the way out."""


class InvalidRowsError(InputError):
    """Rows failed their rules, and `on_invalid` is `fail`."""

    def __init__(self, message: str, rejected: "pl.DataFrame") -> None:
        super().__init__(message)
        self.rejected = rejected  # the table of that name

    def __reduce__(self) -> tuple[type, tuple[str, "pl.DataFrame"]]:
        return type(self), (str(self), self.rejected)  # so that it can leave a worker process


class NothingSharedError(InputError):
    """Two evaluations cannot be compared at all. It is raised with the reason alone."""

    def __str__(self) -> str:
        return (
            f"The evaluations cannot be compared: {self.args[0]}. "
            "Evaluate both models with the same labels, image list and settings."
        )


class RunError(RuntimeError):
    """A run failed for a reason outside its inputs, such as a full disk."""
