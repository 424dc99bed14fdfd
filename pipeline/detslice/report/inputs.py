"""What `detslice check` says: how the files were read, and what they hold."""

import polars as pl

from detslice.attributes.assign import make_catalog, possible_values
from detslice.attributes.pixels import ImageFiles
from detslice.attributes.sizes import size_of
from detslice.model.advice import as_flags
from detslice.model.catalog import Catalog
from detslice.model.codes import OCCLUSIONS, TARGET
from detslice.model.errors import InputError
from detslice.model.reading import Options, Reading
from detslice.model.rows import VALID_PREDICTIONS
from detslice.model.settings import Settings
from detslice.model.shapes import BOX, ORIENTED, WORDS
from detslice.model.wording import count, some
from detslice.read import read
from detslice.read.image_files import ImagePlaces
from detslice.validate.valid_rows import validate, with_their_shape


def describe_inputs(
    targets: str,
    predictions: str | None,
    images: str | None,
    attributes: str | None,
    image_folder: str | None,
    settings: Settings,
) -> tuple[dict[str, list[str]], str]:
    """Lines under headings, and the reason why an evaluation would be refused, if any."""
    labels = read(targets, Options.of_targets(settings))
    detections = read(predictions or [], Options.of_predictions(settings, labels))
    sections = {"Targets": _as_read(labels)}
    if predictions:
        sections["Predictions"] = _as_read(detections)
    else:
        settings = settings.model_copy(update={"sparse_predictions": True})
        if labels.shapes == [ORIENTED] and not settings.shape:  # whose sizes differ much from their bounds'
            settings = settings.model_copy(update={"shape": ORIENTED})
    image_files = ImageFiles(ImagePlaces(image_folder, images, targets, settings.split))
    try:
        sides = with_their_shape(labels, detections, targets, predictions or [], settings)
        rows, refusal = validate(sides, images, attributes, _Discarding(), settings)
        catalog = make_catalog(rows, image_files, settings)
        sliced = dict(possible_values(catalog, rows, image_files))
    except InputError as error:
        return sections, as_flags(str(error))
    sections["To be evaluated"] = [
        *_to_be_evaluated(catalog, rows.targets.collect(), list(sliced)),
        _files(catalog, image_files),
    ]
    account = catalog.facts.account
    assert account is not None
    rows_lines = account.lines if predictions else [f"Labels: {account.targets}", *account.remarks]
    sections |= {"Check the files": account.suspicions, "Rows": rows_lines, "Notes": catalog.facts.notes}
    return {title: list(map(as_flags, lines)) for title, lines in sections.items() if lines}, as_flags(refusal or "")


class _Discarding:
    """A spool that keeps nothing: the predictions are only counted."""

    def add(self, batch: pl.DataFrame) -> None:
        pass

    def rows(self) -> pl.LazyFrame:
        return VALID_PREDICTIONS.to_frame().lazy()


def _to_be_evaluated(catalog: Catalog, targets: pl.DataFrame, attributes: list[str]) -> list[str]:
    settings, counted = catalog.settings, targets.filter(kind=TARGET)
    ignored = len(targets) - len(counted)
    return [
        catalog.counts + (f", {count(ignored, 'ignored box')}" if ignored else ""),
        f"shape: {catalog.scored}. {catalog.unscored}".strip(". "),
        f"classes: {_by_frequency(counted['label'], catalog.classes)}",
        f"sizes: {_by_frequency(size_of(counted, catalog, settings.sizes), catalog.sizes)}",
        f"occlusion: {_by_frequency(counted['occlusion'], list(OCCLUSIONS))}",
        f"attributes: {', '.join(attributes)}",
        f"protocol: {catalog.protocol}; resampled by {catalog.unit} ({catalog.units().n_unique():,})",
    ]


def _files(catalog: Catalog, image_files: ImageFiles) -> str:
    folder = image_files.places.folder(catalog)
    if folder is None:
        return "image files: none in their usual place; `image_folder` names another"
    found = sum(folder.find(image) is not None for image in catalog.images.select("id", "file_name").to_dicts())
    return f"image files: {found:,} of {len(catalog.images):,} are in {folder.root}"


def _as_read(reading: Reading) -> list[str]:
    boxes = sum(len(batch) for batch in reading.batches())
    rows = f"{count(boxes, 'box')} as {reading.layout}" if BOX in reading.shapes else count(boxes, "object")
    lines = [reading.source, f"format {reading.format}, {rows}"]
    if others := [WORDS[shape].many for shape in reading.shapes if shape != BOX]:
        lines.append(f"with {' and '.join(others)}")
    if reading.images is not None:
        sized = len(reading.images) - reading.images["width"].null_count
        lines.append(f"{count(len(reading.images), 'image')}, {sized:,} of known size: {some(reading.images['id'], 3)}")
    if reading.classes is not None:
        lines.append(f"{count(len(reading.classes), 'class')} declared: {some(reading.classes['name'])}")
    return lines


def _by_frequency(codes: pl.Series, names: list[str], most: int = 12) -> str:
    counts = codes.value_counts().sort("count", codes.name, descending=[True, False]).rows()
    more = f", and {len(counts) - most} more" if len(counts) > most else ""
    return (", ".join(f"{names[code]} {number:,}" for code, number in counts[:most]) or "none") + more
