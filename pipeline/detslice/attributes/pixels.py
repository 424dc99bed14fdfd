"""The `pixels` table. A file is decoded only for regions that the memory lacks, and so once for all nights."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from detslice.attributes.measures import Measured, Region, measure
from detslice.model import progress
from detslice.model.catalog import Catalog, Inventory
from detslice.model.codes import TARGET
from detslice.model.paths import Location, parts_below, stamps
from detslice.model.pixels import (
    BROKEN,
    MEASURED_REGIONS,
    MISSING,
    READ,
    REGION,
    PixelMemory,
    ProcessMemory,
)
from detslice.model.rows import Matches
from detslice.model.tables import TABLES
from detslice.read.image_files import ImageFolder, ImagePlaces
from detslice.read.pictures import UnreadableImageError

TARGET_COLUMNS = ("target", "image", "kind", *"xywh")  # that measuring needs
DOWNLOADS = 16  # at a time, from an object store
KEEP_EVERY = 20_000  # images, so that a run which is killed loses little


@dataclass(frozen=True)
class ImageFiles:
    """A dataset's images: where to look for them, and what is remembered of them."""

    places: ImagePlaces = field(default_factory=ImagePlaces)
    memory: PixelMemory = field(default_factory=ProcessMemory)

    def pixels(self, inventory: Inventory, targets: pl.DataFrame) -> pl.DataFrame:
        """The table for these coded targets: the images in their order, then the targets. Empty without a folder."""
        folder = self.places.folder(inventory)
        if folder is None:
            return TABLES["pixels"].schema.to_frame()
        files = _files(folder, inventory.images)
        regions = _regions(inventory, targets, files)
        known = _measured(regions.drop_nulls("path").select(REGION.names()), folder, self.memory)
        rows = regions.join(known, on=REGION.names(), how="left", maintain_order="left")
        is_missing, is_broken = pl.col("path").is_null(), pl.col("image_hash").is_null()
        state = pl.when(is_missing).then(pl.lit(MISSING)).when(is_broken).then(pl.lit(BROKEN)).otherwise(pl.lit(READ))
        return TABLES["pixels"].conform(rows.with_columns(file=state))


def pixels_table(catalog: Catalog, matches: Matches, image_folder: ImageFiles) -> pl.DataFrame:
    return image_folder.pixels(catalog, matches.targets(*TARGET_COLUMNS))


def _files(folder: ImageFolder, images: pl.DataFrame) -> pl.DataFrame:
    """Each image's `path` within the folder and its `version`, which are null if it has no file."""
    paths = [folder.find(image) for image in images.select("id", "file_name").iter_rows(named=True)]
    found = [path for path in paths if path is not None]
    versions = iter(stamp.version for stamp in stamps(found))
    rows = [
        (None, None) if path is None else ("/".join(parts_below(folder.root, path)), next(versions)) for path in paths
    ]
    return pl.DataFrame(rows, {name: REGION[name] for name in ("path", "version")}, orient="row")


def _regions(inventory: Inventory, targets: pl.DataFrame, files: pl.DataFrame) -> pl.DataFrame:
    """Each image whole, then each target. The labels' size comes before the file's, since images are often resized."""
    images = files.hstack(inventory.images.select("file_name", "width", "height", image_id="id"))
    whole = images.with_columns(x=0.0, y=0.0, w=1.0, h=1.0, in_shares=True)
    counted = targets.filter(kind=TARGET)
    boxes = images[counted["image"]].hstack(counted.select("target", *"xywh"))
    if not inventory.facts.pixels:
        return pl.concat([whole, boxes.with_columns(in_shares=True)], how="diagonal")
    in_shares = (pl.col("width") > 0) & (pl.col("height") > 0)
    width, height = (pl.when(in_shares).then(side).otherwise(1) for side in ("width", "height"))
    boxes = boxes.with_columns(
        pl.col("x", "w") / width, pl.col("y", "h") / height, in_shares=in_shares.fill_null(False)
    )
    return pl.concat([whole, boxes], how="diagonal")


def _measured(wanted: pl.DataFrame, folder: ImageFolder, memory: PixelMemory) -> pl.DataFrame:
    """MEASURED_REGIONS, with all that are wanted except those of broken files, which may be whole next time."""
    name = os.path.abspath(folder.root) if isinstance(folder.root, Path) else str(folder.root)
    known = memory.recall(name)
    lacking = wanted.join(known, on=REGION.names(), how="anti", maintain_order="left").unique(maintain_order=True)
    if lacking.is_empty():
        return known
    of_new_versions = lacking.join(known, on=["path", "version"], how="anti")
    known = known.join(of_new_versions, on="path", how="anti")
    by_file = lacking.group_by("path", "version", maintain_order=True).agg(pl.all())

    pool = ThreadPoolExecutor(pl.thread_pool_size() if isinstance(folder.root, Path) else DOWNLOADS)
    new: list[tuple[object, ...]] = []
    try:
        files = [(path, version, list(zip(*boxes, strict=True))) for path, version, *boxes in by_file.iter_rows()]
        results = pool.map(lambda file: _measure_if_readable(folder.root / file[0], file[2]), files)
        for done, (path, version, regions) in enumerate(progress.counted(files, "Reading images"), 1):
            measured = next(results)
            new += [(path, version, *region, *values) for region, values in zip(regions, measured, strict=False)]
            if new and (done % KEEP_EVERY == 0 or done == len(files)):
                known = pl.concat([known, pl.DataFrame(new, MEASURED_REGIONS, orient="row")])
                memory.keep(name, known)
                new = []
    finally:
        pool.shutdown(cancel_futures=True)
    return known


def _measure_if_readable(path: Location, regions: list[Region]) -> list[Measured]:
    try:
        return measure(path, regions)
    except UnreadableImageError:
        return []
