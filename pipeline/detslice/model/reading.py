"""What every reader returns: Arrow tables with declared schemas, in the file's own ids and units."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import pyarrow as pa

from detslice.model import advice
from detslice.model.settings import ClassNames, Columns, Layout, Settings
from detslice.model.shapes import BOX, Angles, Shape

Side = Literal["targets", "predictions"]
LabelKind = Literal["ids", "names", "either"]

# Ids repeat, so they are stored once each, and joining costs one look-up per distinct id.
KEY = pa.dictionary(pa.int32(), pa.string())
# A column beyond the declared ones is a property of the image or target, and its name starts with this.
PROPERTY = "@"
NO_CLASS = "object"  # the label of boxes in a table without a class column

_BOX = [
    ("file", KEY),
    ("row", pa.int64()),  # as `Reading.row_name` counts
    ("image", KEY),
    ("label", KEY),  # a class id or name
    *((name, pa.float64()) for name in "xywh"),  # null where the file has no number
]
TARGETS = pa.schema(
    [
        *_BOX,
        ("area", pa.float64()),
        ("kind", pa.int8()),  # TARGET, IGNORED_OBJECT or IGNORE_REGION
        ("occlusion", pa.int8()),  # position in OCCLUSIONS
        ("visibility", pa.float64()),
        ("truncation", pa.float64()),
    ]
)
PREDICTIONS = pa.schema([*_BOX, ("score", pa.float64())])
# Rows of either side have more columns if a shape was read. Their box is null where the file states none.
RINGS = "shape_rings"  # of a mask or an oriented box: lists of x, y, x, y, ..., in the units of the boxes
RUNS, MASK_HEIGHT, MASK_WIDTH = "shape_runs", "shape_height", "shape_width"  # of a mask: COCO's compressed RLE
POINTS = "shape_points"  # keypoints: x, y, flag, x, y, flag, ...
SHAPE_COLUMNS = (RINGS, RUNS, MASK_HEIGHT, MASK_WIDTH, POINTS)
TURN = "shape_turn"  # only on the way to RINGS: the angle by which the box is turned, in radians, clockwise
IMAGES = pa.schema(
    [
        ("id", pa.string()),
        ("file_name", pa.string()),
        ("width", pa.float64()),
        ("height", pa.float64()),
        ("group", pa.string()),  # the video that a frame is from
    ]
)
# LVIS's images also have these lists of class ids.
CLASS_LISTS = ("absent_classes", "incomplete_classes")
CLASSES = pa.schema([("id", pa.string()), ("name", pa.string())])


@dataclass(frozen=True)
class Options:
    """What is known of one input before it is read: what the user said, and for predictions what the labels declare."""

    side: Side
    format: str | None = None
    boxes: Layout | None = None
    columns: Columns | None = None
    class_names: ClassNames | None = None
    split: str | None = None
    protocol: str | None = None
    count_difficult: bool = False
    offset: int | dict[str, int] = 0  # added to image numbers; for video, to frame numbers, by sequence
    labels_format: str | None = None
    keypoint_numbers: int | None = None  # as in `Reading`
    shape: Shape | None = None  # the one that is to be scored, if that is known
    angles: Angles | None = None
    labelled_joints: int | None = None  # how many keypoints the labels declare

    @classmethod
    def of_targets(cls, settings: Settings) -> "Options":
        own = settings.target_format, settings.target_boxes, settings.target_columns, settings.target_classes
        return cls(
            "targets",
            *own,
            settings.split,
            settings.protocol,
            count_difficult=settings.difficult == "count",
            shape=settings.shape,
            angles=settings.target_angles,
        )

    @classmethod
    def of_predictions(cls, settings: Settings, labels: "Reading | None" = None) -> "Options":
        options = cls(
            "predictions",
            settings.prediction_format,
            settings.prediction_boxes,
            settings.prediction_columns,
            settings.prediction_classes,
            settings.split,
            settings.protocol,
            offset=settings.prediction_offset,
            shape=settings.shape,
            angles=settings.prediction_angles,
        )
        if labels is None:
            return options
        return replace(
            options,
            protocol=settings.protocol or labels.protocol,
            labels_format=labels.format,
            keypoint_numbers=labels.keypoint_numbers,
            labelled_joints=len(labels.skeleton.get("names", ())) or None,
        )

    def layout(self, usual: Layout) -> Layout:
        return self.boxes or usual

    def advice(self, name: str, value: object) -> str:
        """Advice on this side's setting: for `boxes`, on `target_boxes` or `prediction_boxes`."""
        return advice.setting(f"{self.side.removesuffix('s')}_{name}", value)


@dataclass(frozen=True)
class Reading:
    format: str
    source: str
    # TARGETS or PREDICTIONS rows in file order. There is at least one batch, and each call starts afresh.
    batches: Callable[[], Iterable[pa.Table]]
    layout: Layout  # how the file's four numbers were understood
    images: pa.Table | None = None
    classes: pa.Table | None = None
    lists_every_image: bool = False  # `images` is the whole set, so any other image is unknown
    lists_every_class: bool = False
    unlabelled: list[str] = field(default_factory=list)  # ids of images that nobody has labelled yet
    row_name: str = "row"
    labels_are: LabelKind = "ids"  # what a label is where it is all digits
    positional: bool = False  # predictions that pair with the targets' images by position
    protocol: str = "coco"  # the default for these labels
    keypoint_numbers: int | None = None  # how many follow the box on a YOLO line; 0 if declared polygons
    shapes: list[Shape] = field(default_factory=lambda: [BOX])  # all that it states. Only upright boxes are BOX.
    shape: Shape = BOX  # the one whose columns the rows have
    flagged: bool = True  # its keypoints say whether each is hidden
    skeleton: dict[str, Any] = field(default_factory=dict)  # the fields of a `Skeleton` that it declares
    every_class: list[str] = field(default_factory=list)  # labels whose boxes are regions for all classes
    regions_erase: bool = False  # a box that lies half or more on those regions does not exist
    lookalikes: dict[str, list[str]] = field(default_factory=dict)  # class: classes that it ignores
    aliases: dict[str, str] = field(default_factory=dict)  # older names of classes, where the newer is in use
    frequencies: dict[str, str] = field(default_factory=dict)  # LVIS's r, c or f, by class id
    skipped: dict[str, int] = field(default_factory=dict)  # rows that the format's own rules drop, by reason
    notes: list[str] = field(default_factory=list)
    suspicions: list[str] = field(default_factory=list)

    @property
    def normalized(self) -> bool:
        """Whether boxes are shares of the image's width and height."""
        return self.layout.endswith("-normalized")

    @property
    def is_empty(self) -> bool:
        return not any(map(len, self.batches()))
