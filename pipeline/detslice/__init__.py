"""Where an object detector fails, whether it got worse, and whether that is noise."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from detslice.model.errors import InputError

if TYPE_CHECKING:
    from detslice.comparing.verdicts import compare, lost
    from detslice.result import Result, evaluate
    from detslice.store.scan import scan
    from detslice.store.stored import load

__all__ = ["InputError", "Result", "compare", "evaluate", "load", "lost", "scan"]

# Imported on first use: torch takes seconds to load, and neither `scan` nor `--help` needs it.
_HOMES = {
    "Result": "result",
    "evaluate": "result",
    "compare": "comparing.verdicts",
    "lost": "comparing.verdicts",
    "load": "store.stored",
    "scan": "store.scan",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'detslice' has no attribute '{name}'")
    return getattr(import_module(f"detslice.{_HOMES[name]}"), name)
