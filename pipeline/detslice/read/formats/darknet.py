"""The result.json of darknet's `-out`: one record per image or frame, with relative centres and sizes."""

from detslice.read.nested import Nested

FORMAT = Nested(
    "darknet",
    "cxcywh-normalized",
    image={"id": lambda record: record.get("filename") or record["frame_id"], "file_name": "filename"},
    objects=("objects", "objects"),
    box=[f"relative_coordinates.{key}" for key in ("center_x", "center_y", "width", "height")],
    fields={"class_id": "class_id", "class_name": "name", "score": "confidence"},
)
