"""Where an object detector fails, whether it got worse, and whether that is noise."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from detslice.model.errors import InputError

if TYPE_CHECKING:
    from detslice.api import Result, compare, evaluate, judge, label_mistakes, load, lost, rank
    from detslice.model.gate import Answer
    from detslice.store.scan import scan

__all__ = [
    "Answer",
    "InputError",
    "Result",
    "compare",
    "evaluate",
    "judge",
    "label_mistakes",
    "load",
    "lost",
    "rank",
    "scan",
]
_ELSEWHERE = {"Answer": "detslice.model.gate", "scan": "detslice.store.scan"}


def __getattr__(name: str) -> Any:
    """Import on first use: torch takes seconds to load, and neither `scan` nor `--help` needs it."""
    if name not in __all__:
        raise AttributeError(f"module 'detslice' has no attribute '{name}'")
    return getattr(import_module(_ELSEWHERE.get(name, "detslice.api")), name)
