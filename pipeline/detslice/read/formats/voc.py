"""Pascal VOC labels: one XML file per image."""

import polars as pl

from detslice.model import progress
from detslice.model.errors import InputError
from detslice.model.paths import Location, files_in, stem
from detslice.model.reading import Options, Reading
from detslice.read import conform
from detslice.read.files import read_xml
from detslice.read.records import BOX
from detslice.read.source import Source

_FIELDS = ("name", "difficult", "occluded", "truncated", "pose", "score", "confidence")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def files(source: Source, options: Options) -> list[Location]:
    inner = source.path / "Annotations"
    return source.files(".xml") or (files_in(inner, ".xml") if inner.is_dir() else [])


def read(source: Source, options: Options) -> Reading:
    if source.files(".xml"):
        source.require_flat(".xml")
    images, boxes, of_2007 = [], [], True
    for path in progress.counted(files(source, options), "Reading files"):
        root, image, file = read_xml(path), stem(path), str(path)
        if root.tag.lower() != "annotation":
            raise InputError(
                f"{path} has the root <{root.tag:.40}>. Pascal VOC's is <annotation>, CVAT's <annotations>."
            )
        about = {child.tag.lower(): child for child in root}
        size = {child.tag.lower(): child.text for child in about.get("size", ())}
        # The stem is the id. `filename` is often stale after a rename, so it counts only where it agrees.
        name = (root.findtext("filename") or "").strip()
        images.append(
            (image, name if name.rpartition(".")[0] == image else None, size.get("width"), size.get("height"))
        )
        of_2007 &= (root.findtext("folder") or "").strip() == "VOC2007"
        # Direct children only: an object's parts have names and boxes of their own.
        for index, thing in enumerate(child for child in root if child.tag.lower() == "object"):
            own = {child.tag.lower(): child for child in thing}
            corners = {child.tag.lower(): child.text for child in own.get("bndbox", ())}
            fields = (own[key].text if key in own else None for key in _FIELDS)
            boxes.append((index, file, image, *fields, *map(corners.get, _CORNERS)))

    text = dict.fromkeys(("file", "image", "label", *_FIELDS[1:], *BOX), pl.String)
    frame = pl.DataFrame(boxes, {"row": pl.Int64, **text}, orient="row")
    frame = frame.with_columns(
        pl.col("label").str.strip_chars(),
        (conform.as_number(frame["truncated"].str.to_lowercase().replace({"true": "1", "false": "0"})) > 0),
        pl.col("pose").str.strip_chars().replace("Unspecified", None),
        score=pl.coalesce("score", "confidence"),
    ).drop("confidence")
    if options.side == "predictions" and len(frame) and not frame["score"].count():
        raise InputError(f"{source}: no object has a <score>. Are the targets and predictions swapped?")
    described = pl.DataFrame(images, dict.fromkeys(("id", "file_name", "width", "height"), pl.String), orient="row")
    return conform.reading(
        "voc",
        frame,
        str(source),
        options,
        "xyxy-1based",
        images=conform.images(described, str(source)),
        lists_every_image=True,
        row_name="object",
        labels_are="names",
        protocol="voc07" if of_2007 else "voc12",
    )
