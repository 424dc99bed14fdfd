"""The user's settings. docs/settings.md describes each."""

import difflib
from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import polars as pl
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from detslice.model.errors import InputError
from detslice.model.expression import Expression
from detslice.model.pixels import PIXEL_COLUMNS
from detslice.model.reasons import BUILT_IN
from detslice.model.shapes import KEYPOINTS, MASK, Angles, Shape

# As numpy.linspace(0.5, 0.95, 10) gives them: the ninth is just under 0.9, and parity depends on it.
COCO_IOUS = (*(0.5 + step * ((0.95 - 0.5) / 9) for step in range(9)), 0.95)

Layout = Literal[
    "xywh", "xyxy", "cxcywh",
    "xywh-normalized", "xyxy-normalized", "cxcywh-normalized",  # shares of the image's width and height
    "xywh-1based", "xyxy-1based",  # the first pixel is 1, and the last pixel is inside the box
    "xyxy-inclusive",  # the first pixel is 0, and the last pixel is inside the box
]  # fmt: skip
Columns = list[str] | dict[str, str]  # the fields in order, or from our names to the file's
ClassNames = list[str] | dict[str, str]  # for the ids 0, 1, ..., or from each id to its name
Offset = Annotated[int, Field(ge=-(10**12), le=10**12)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Share = Annotated[float, Field(gt=0, lt=1)]
Sigma = Annotated[float, Field(ge=1e-6, le=1)]
MAX_JOINTS = 1000
SETTINGS_OF_ONE_SHAPE = {"boundary_iou": MASK, "sigmas": KEYPOINTS}


def _rising(values: list[float]) -> list[float]:
    if any(low >= high for low, high in pairwise(values)):
        raise ValueError("the numbers must rise")
    return values


Rising = Annotated[list[float], Field(min_length=1, max_length=101), AfterValidator(_rising)]


def _listed(given: Any) -> Any:
    return [given] if isinstance(given, int | float) else given


Sigmas = Annotated[list[Sigma], Field(min_length=1, max_length=MAX_JOINTS), BeforeValidator(_listed)]


class Strict(BaseModel):
    """A group of settings in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                close = difflib.get_close_matches(str(key), cls.model_fields, n=1)
                hint = f"did you mean '{close[0]}'?" if close else f"use {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown key '{key}'; {hint}")
        return given

    @classmethod
    def parse(cls, given: Mapping[str, Any], source: str = "settings") -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            lines = (
                ": ".join(filter(None, [source, ".".join(map(str, problem["loc"])), problem["msg"]]))
                for problem in error.errors()
            )
            raise InputError("\n".join(lines).replace("Value error, ", "")) from None


class Sizes(Strict):
    """How objects fall into sizes. A value on an edge belongs to the larger size."""

    by: Literal["area", "height", "share"] = "area"
    edges: Rising = [32.0**2, 96.0**2]
    names: list[str] = ["small", "medium", "large"]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.by != "area" and "edges" not in self.model_fields_set:
            raise ValueError(f"sizes by {self.by} need their own edges")
        if len(set(self.names) - {"all", "unknown"}) != len(self.names):
            raise ValueError("size names must differ from each other, and from 'all' and 'unknown'")
        if len(self.names) != len(self.edges) + 1:
            raise ValueError(f"{len(self.edges)} edges need {len(self.edges) + 1} names")
        return self


class Attribute(Strict):
    """How to slice one property of an image or target, a built-in reason, or an expression."""

    expr: Expression | None = None
    bins: Rising | None = None
    cross: list[Name] = []  # size, occlusion, or other attributes. Every slice is crossed with class.

    @property
    def partners(self) -> list[str]:
        """The other attributes that it is crossed with."""
        return [name for name in self.cross if name not in ("size", "occlusion", "class", "class_name")]


def _with_expression_alone(given: Any) -> Any:
    """`tall = "h > 2 * w"` is short for `tall = { expr = "h > 2 * w" }`."""
    return {"expr": given} if isinstance(given, str | pl.Expr) else given


class Settings(Strict):
    """Everything that can change an evaluation's figures. All of it goes into its id; `stages` says who uses what."""

    # Reading
    shape: Shape | None = None
    target_angles: Angles | None = None
    prediction_angles: Angles | None = None
    target_format: str | None = None
    prediction_format: str | None = None
    target_boxes: Layout | None = None
    prediction_boxes: Layout | None = None
    target_columns: Columns | None = None
    prediction_columns: Columns | None = None
    target_classes: ClassNames | None = None
    prediction_classes: ClassNames | None = None
    split: str | None = None
    difficult: Literal["ignore", "count"] = "ignore"
    # Joining
    prediction_offset: Offset | dict[str, Offset] = 0
    sparse_predictions: bool = False
    join: Literal["id", "name"] | None = None
    classes: Annotated[list[str], Field(min_length=1)] | None = None
    class_ids: Literal["same", "+1", "-1", "80-to-91", "91-to-80"] | None = None
    class_map: dict[str, str] = {}
    on_invalid: Literal["fail", "drop"] = "fail"
    duplicates: Literal["count", "drop"] = "count"
    # Counting
    protocol: str | None = None
    sigmas: Sigmas | None = None
    boundary_iou: bool = False
    max_detections: Annotated[int, Field(gt=10)] | None = None
    iou: Annotated[float, Field(ge=0.1, le=1)] = 0.5
    score_thresholds: Rising | None = None
    sizes: Sizes = Sizes()
    attributes: dict[str, Annotated[Attribute, BeforeValidator(_with_expression_alone)]] = {}
    min_targets: Annotated[int, Field(ge=1)] = 30
    intervals: bool = True
    # Operating point
    score: float | None = None
    deployed: dict[str, float] = {}
    wanted_precision: Share = 0.8
    false_positives_per_image: Annotated[float, Field(gt=0)] = 0.1
    confidence: Annotated[float, Field(ge=0.5, lt=1)] = 0.95

    def only(self, names: Collection[str]) -> Self:
        """A copy that has no other settings. A stage gets this, so it cannot use one that it did not declare."""
        part = self.model_copy()
        for name in type(self).model_fields.keys() - names:
            del vars(part)[name]
        return part

    @property
    def asked_attributes(self) -> dict[str, Attribute]:
        """With those that are named only to be crossed with another."""
        partners = (name for how in self.attributes.values() for name in how.partners if name not in self.attributes)
        return self.attributes | dict.fromkeys(partners, Attribute())

    @property
    def crossed_pairs(self) -> list[tuple[str, str]]:
        """Each pair of attributes once. The first of a pair is the one that asks for it."""
        pairs: list[tuple[str, str]] = []
        for name, how in sorted(self.attributes.items()):
            pairs += [
                (name, other) for other in dict.fromkeys(how.partners) if other != name and (other, name) not in pairs
            ]
        return pairs

    @property
    def expression_columns(self) -> set[str]:
        """In lower case: those that expressions use, and the built-in reasons that are named."""
        asked = self.asked_attributes
        in_expressions = {column.lower() for how in asked.values() if how.expr for column in how.expr.columns}
        return in_expressions | {name for name, how in asked.items() if name in BUILT_IN and not how.expr}

    @property
    def slices_by_pixels(self) -> bool:
        return not self.expression_columns.isdisjoint(PIXEL_COLUMNS)

    @property
    def exact_ious(self) -> list[float]:
        """COCO's ten thresholds and the primary one, rising, as overlaps are compared with them."""
        known = any(round(iou, 6) == round(self.iou, 6) for iou in COCO_IOUS)
        return sorted([*COCO_IOUS] if known else [*COCO_IOUS, min(self.iou, 1 - 1e-10)])

    @property
    def ious(self) -> list[float]:
        """The same thresholds as tables store them. A *level* is a position in this list."""
        return [round(iou, 6) for iou in self.exact_ious]

    @property
    def primary_iou(self) -> float:
        """As tables store it."""
        return round(self.iou, 6)

    @property
    def primary_level(self) -> int:
        return self.ious.index(self.primary_iou)
