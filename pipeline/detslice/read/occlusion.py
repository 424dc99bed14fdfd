"""The ways in which labels state occlusion and ignoring, brought to one."""

import polars as pl
import pyarrow.compute as pc

from detslice.model.codes import OCCLUSIONS
from detslice.model.errors import InputError
from detslice.model.wording import some

VISIBLE, MOSTLY_VISIBLE = 0.9, 0.65

_YES = ("1", "true", "yes", "y")
_NO = ("0", "false", "no", "n")
_BLANK = ("", "-1", "unknown", "null", "nan", "n/a", "na")
_WORDS = {
    "none": ("none", "visible", "fully visible", *_NO),
    "partial": ("1", "partial", "partly", "partially", "partly occluded", "partially occluded"),
    "heavy": ("2", "heavy", "heavily", "largely", "heavily occluded", "largely occluded"),
    "occluded": ("occluded", "true", "yes", "y"),
}
_LEVELS = {word: OCCLUSIONS.index(level) for level, words in _WORDS.items() for word in words}
_LEVELS_OR_BLANK: dict[str, int | None] = {**_LEVELS, **dict.fromkeys(("3", *_BLANK))}


def _translate(values: pl.Series, meanings: dict[str, int | None], source: str, expected: str) -> pl.Series:
    if values.dtype.is_nested():
        raise InputError(f"{source}: '{values.name}' holds {values.dtype}. Expected {expected}.")
    if values.dtype in (pl.Categorical, pl.Enum):
        values = values.cast(pl.String)
    distinct = values.drop_nulls().unique(maintain_order=True)
    words = distinct.cast(pl.String).str.strip_chars().str.to_lowercase().str.replace(r"[.,]0+$", "")
    if strange := [word for word in words if word not in meanings]:
        raise InputError(f"{source}: '{values.name}' holds {some(strange)}. Expected {expected}.")
    if distinct.is_empty():
        return pl.repeat(None, len(values), dtype=pl.Int8, eager=True).alias(values.name)
    codes = pl.Series([meanings[word] for word in words], dtype=pl.Int8)
    positions = pc.index_in(values.to_arrow(), distinct.to_arrow(), skip_nulls=True)
    return codes.gather(pl.Series(positions)).alias(values.name)


def flag(values: pl.Series, source: str) -> pl.Series:
    """A yes/no column as booleans; blank and -1 are null."""
    meanings = {**dict.fromkeys(_YES, 1), **dict.fromkeys(_NO, 0), **dict.fromkeys(_BLANK)}
    return _translate(values, meanings, source, "0 or 1, true or false, yes or no").cast(pl.Boolean)


def of_visibility(seen: pl.Expr) -> pl.Expr:
    return pl.when(seen >= 0).then((seen < VISIBLE).cast(pl.Int8) + (seen < MOSTLY_VISIBLE))


def occlusion(frame: pl.DataFrame, source: str) -> pl.Expr:
    """Positions in OCCLUSIONS. Per row, a level comes before visibility, and visibility before a flag."""
    expected = "0, 1, 2, or none, partial, heavy. For a share of the object, give `visibility` instead"
    ways: list[pl.Expr | pl.Series] = []
    if "occlusion" in frame:
        ways.append(_translate(frame["occlusion"], _LEVELS_OR_BLANK, source, expected))
    if "visibility" in frame:
        if (frame["visibility"] > 1.5).any():  # a little over 1 comes from a visible box drawn generously
            raise InputError(f"{source}: visibility reaches {frame['visibility'].max()!r}. Expected 0 to 1.")
        ways.append(of_visibility(pl.col("visibility")))
    if "occluded" in frame:
        levels = _translate(frame["occluded"], _LEVELS_OR_BLANK, source, expected)
        if not (levels == _LEVELS["heavy"]).any():  # with no level 2 in the column, a 1 means yes
            levels = _translate(frame["occluded"], {**_LEVELS_OR_BLANK, "1": _LEVELS["occluded"]}, source, expected)
        ways.append(levels)
    return pl.coalesce(*ways, pl.lit(OCCLUSIONS.index("unknown"))).cast(pl.Int8)
