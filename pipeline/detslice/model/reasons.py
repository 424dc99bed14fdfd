"""The built-in reasons: what can be told of an object from its box and its pixels, and how a finding words it."""

import re
from typing import NamedTuple

from detslice.model.pixels import OF_OBJECT, PIXEL_COLUMNS

AT_EDGE = "at_edge"
BUILT_IN = ("aspect", AT_EDGE, "crowding", *PIXEL_COLUMNS)  # the columns that `attributes` can name


class End(NamedTuple):
    """The low or the high values of one column, where a model may fail."""

    column: str
    is_high: bool
    words: str
    # Cuts are relative to the data. One that lies no further out than this gets the milder words.
    mild_within: float
    mild_words: str

    @property
    def reason(self) -> str:
        """What the column `attribute` calls it, be it of the image or of the object."""
        return self.column.removeprefix(OF_OBJECT)

    def value(self, edge: float) -> str:
        """What the column `value` calls it: words, and the expression that makes a full slice of it."""
        if self.column == AT_EDGE:
            return f"{self.words} ({self.column})"
        is_mild = edge < self.mild_within if self.is_high else edge > self.mild_within
        return f"{self.mild_words if is_mild else self.words} ({self.column} {'>=' if self.is_high else '<'} {edge:g})"


ENDS = (
    End("aspect", False, "tall boxes", 0.75, "narrower boxes"),
    End("aspect", True, "wide boxes", 1.33, "wider boxes"),
    End(AT_EDGE, True, "boxes at the image's edge", 1, "boxes at the image's edge"),
    End("crowding", True, "crowded images", 8, "more crowded images"),
    End("brightness", False, "dark images", 0.4, "darker images"),
    End("brightness", True, "bright images", 0.6, "brighter images"),
    End("contrast", False, "low-contrast images", 0.25, "lower-contrast images"),
    End("sharpness", False, "blurred images", 0.38, "more blurred images"),
    End("object_brightness", False, "dark boxes", 0.4, "darker boxes"),
    End("object_brightness", True, "bright boxes", 0.6, "brighter boxes"),
    End("object_contrast", False, "low-contrast boxes", 0.25, "lower-contrast boxes"),
    End("object_sharpness", False, "blurred boxes", 0.38, "more blurred boxes"),
)
WORDS = "|".join(words for end in ENDS for words in (end.words, end.mild_words))
_COLUMNS = "|".join(BUILT_IN)
_VALUE = re.compile(rf"(?:{WORDS}) \((?P<expression>(?P<column>{_COLUMNS})(?: (?:<|>=) [-+.\de]+)?)\)")


def end_of(column: str, *, is_high: bool) -> End | None:
    return next((end for end in ENDS if (end.column, end.is_high) == (column, is_high)), None)


def expression_in(value: str) -> str | None:
    """That of a slice's `value`, if this is a built-in reason's."""
    found = _VALUE.fullmatch(value)
    return found["expression"] if found else None
