"""What the table `pixels` costs for 5,000 photographs, beside decoding them once.

    python -m benchmarks.pixels TARGETS IMAGE_FOLDER

The dataset's images are copied, with their labels, until there are that many.
"""

import argparse
import datetime
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
from PIL import Image

import detslice
from detslice.model.request import Request
from detslice.model.settings import Settings
from detslice.project.inputs import input_at
from detslice.project.night import Night
from detslice.project.submit import submit
from detslice.stages import RULES_VERSION
from detslice.store.folder import Store

PHOTOGRAPHS = 5000


def copy_dataset(targets, image_folder, folder):
    """Into `images` and labels.parquet."""
    result = detslice.evaluate(targets, [], sparse_predictions=True)
    sources = result.images.select("image_id", "file_name").gather([n % len(result.images) for n in range(PHOTOGRAPHS)])
    copies = [f"{number}{Path(name).suffix}" for number, name in enumerate(sources["file_name"])]
    (folder / "images").mkdir()
    for name, copy in zip(sources["file_name"], copies, strict=True):
        shutil.copyfile(Path(image_folder) / Path(name).name, folder / "images" / copy)
    labels = sources.select("image_id", copy=pl.Series(copies)).join(result.targets, on="image_id")
    labels.select("class_name", *"xywh", image_id="copy").write_parquet(folder / "labels.parquet")


def seconds_to_decode(files, threads):
    def decode(path):
        with Image.open(path) as image:
            image.load()

    start = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(decode, files))
    return time.perf_counter() - start


def seconds_for_pixels(folder, day):
    """Of that stage alone, in a night with predictions of its own."""
    store, predictions = Store(folder / "results"), folder / f"{day}.parquet"
    pl.read_parquet(folder / "labels.parquet").with_columns(score=1 / day).write_parquet(predictions)
    paths = {"targets": folder / "labels.parquet", "predictions": predictions, "images": folder / "images"}
    inputs = {role: input_at(path, role, Settings(), store) for role, path in paths.items()}
    request = Request(dataset="d", model="m", date=datetime.date(2026, 1, day), rules_version=RULES_VERSION, **inputs)
    night = Night(submit(store, request))
    night.make("catalog")
    night.make("matches")
    start = time.perf_counter()
    night.make("pixels")
    seconds = time.perf_counter() - start
    assert night.tables.pixels.filter(pl.col("target").is_null())["brightness"].count() == PHOTOGRAPHS
    return seconds


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("targets")
    parser.add_argument("image_folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, threads = Path(name), pl.thread_pool_size()
        copy_dataset(arguments.targets, arguments.image_folder, folder)
        files = list((folder / "images").iterdir())
        print(f"| {PHOTOGRAPHS:,} photographs | Seconds |\n|---|---|")
        print(f"| Pillow decodes them, on one thread | {seconds_to_decode(files, 1):.1f} |")
        print(f"| Pillow decodes them, on {threads} threads | {seconds_to_decode(files, threads):.1f} |")
        print(f"| `pixels`, on the first night | {seconds_for_pixels(folder, 1):.1f} |")
        print(f"| `pixels`, on the second | {seconds_for_pixels(folder, 2):.2f} |")


if __name__ == "__main__":
    main()
