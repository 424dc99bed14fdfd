"""CrowdHuman's odgt: one JSON record a line, with `gtboxes` for labels and `dtboxes` for predictions."""

from detslice.read.nested import Nested, Record, at


def _full_body(thing: Record) -> list[float]:
    return list(thing.get("fbox") or thing.get("box") or [])


def _visibility(thing: Record) -> float | None:
    """The visible box's area, as a share of the full box's."""
    full, visible = thing.get("fbox"), thing.get("vbox")
    if not full or not visible or full[2] * full[3] <= 0:
        return None
    return float(min(visible[2] * visible[3] / (full[2] * full[3]), 1))


FORMAT = Nested(
    "crowdhuman",
    "xywh",
    image={"id": "ID", "width": "width", "height": "height"},
    objects=(lambda record: record["gtboxes"], lambda record: record["dtboxes"]),
    box=_full_body,
    fields={
        "label": lambda thing: "person",
        # A `mask` covers a crowd, a poster or a reflection.
        "ignore": lambda thing: thing.get("tag") == "mask" or bool(at(thing, "extra.ignore")),
        "visibility": _visibility,
        "occluded": "extra.occ",
        "score": "score",
    },
    row_name="line",
    facts={"lists_every_image": True, "labels_are": "names"},
)
