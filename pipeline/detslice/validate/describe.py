"""What `detslice check` says: how the files were read, and what they hold."""

import polars as pl

from detslice.model.codes import OCCLUSIONS, TARGET
from detslice.model.errors import InputError
from detslice.model.reading import Options, Reading
from detslice.model.settings import Settings
from detslice.model.wording import count, some
from detslice.read import read
from detslice.read.image_list import read_image_list
from detslice.validate.attributes import OVERLAP, properties
from detslice.validate.dataset import validate


def describe_inputs(
    targets: str, predictions: str | None, images: str | None, attributes: str | None, settings: Settings
) -> tuple[dict[str, list[str]], str | None]:
    """Lines under headings, and the reason why an evaluation would be refused, if any."""
    labels = read(targets, Options.of(settings, "targets"))
    detections = read(predictions or [], Options.of(settings, "predictions"))
    sections = {"Targets": _as_read(labels)} | ({"Predictions": _as_read(detections)} if predictions else {})
    try:
        dataset = validate(
            labels, detections, read_image_list(images), read_image_list(attributes), settings, lambda _: None
        )
    except InputError as error:
        return sections, str(error)
    catalog, counted = dataset.catalog, dataset.targets.filter(kind=TARGET)
    ignored = len(dataset.targets) - len(counted)
    sections["To be evaluated"] = [
        catalog.counts + (f", {count(ignored, 'ignored box')}" if ignored else ""),
        f"classes: {_tally(counted['label'], catalog.classes)}",
        f"sizes: {_tally(counted['size'], catalog.sizes)}",
        f"occlusion: {_tally(counted['occlusion'], list(OCCLUSIONS))}",
        f"attributes: {', '.join([*properties(catalog.images), *properties(counted), OVERLAP])}",
        f"protocol: {catalog.facts.protocol}; resampled by {catalog.unit} ({catalog.units().n_unique():,})",
    ]
    return sections | ({"Notes": catalog.facts.notes} if catalog.facts.notes else {}), dataset.refusal()


def _as_read(reading: Reading) -> list[str]:
    boxes = sum(len(batch) for batch in reading.batches())
    lines = [reading.source, f"format {reading.format}, {count(boxes, 'box')} as {reading.layout}"]
    if reading.images is not None:
        sized = len(reading.images) - reading.images["width"].null_count
        lines.append(f"{count(len(reading.images), 'image')}, {sized:,} of known size: {some(reading.images['id'], 3)}")
    if reading.classes is not None:
        lines.append(f"{count(len(reading.classes), 'class')} declared: {some(reading.classes['name'])}")
    return lines


def _tally(codes: pl.Series, names: list[str], most: int = 12) -> str:
    counts = codes.value_counts().sort("count", codes.name, descending=[True, False]).rows()
    more = f", and {len(counts) - most} more" if len(counts) > most else ""
    return (", ".join(f"{names[code]} {number:,}" for code, number in counts[:most]) or "none") + more
