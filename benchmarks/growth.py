"""Does time grow only with the input? Many label files, and a year of stored nights."""

import datetime
import json
import os
from pathlib import Path

import dagster as dg
import numpy as np
import polars as pl

import detslice
from benchmarks.harness import main, race
from benchmarks.workloads import COCO, World, with_bbox
from dagster_detslice.build import build_definitions
from dagster_detslice.execution.instance import open_instance
from detslice.project.config import Project
from detslice.project.night import Night
from detslice.project.pending import survey
from detslice.project.state import NightState
from detslice.project.submit import submit
from detslice.store.folder import Store
from detslice.store.history import History
from detslice.store.receipts import read_receipt, write_receipt
from detslice.store.requests import save_request

BOX = "<object><name>car</name><bndbox><xmin>{0}</xmin><ymin>9</ymin><xmax>900</xmax><ymax>90</ymax></bndbox></object>"
SHAPE = '{{"label": "car", "shape_type": "rectangle", "points": [[{0}, 9], [900, 90]]}}, '
FORMATS = {
    "YOLO": ("txt", "0 0.{0} 0.5 0.1 0.1\n", "{}"),
    "KITTI": ("txt", "Car 0 0 -10 {0} 9 900 90 -1 -1 -1 -1000 -1000 -1000 -10\n", "{}"),
    "VOC": ("xml", BOX, "<annotation>{}</annotation>"),
    "LabelMe": ("json", SHAPE, '{{"shapes": [{}{{"shape_type": "point"}}]}}'),
}
CONFIG = """
[datasets.coco]
targets = "targets.json"

[[models]]
name = "model"
dataset = "coco"
predictions = "nights/{date}.json"
"""


def label_files(folder):
    rng = np.random.default_rng(0)
    for name, (ending, line, whole) in FORMATS.items():
        for count in (5_000, 50_000):
            (place := folder / f"{name}{count}").mkdir()
            for image in range(count):
                (place / f"{image:06}.{ending}").write_text(
                    whole.format("".join(map(line.format, 200 + rng.choice(600, 7, replace=False))))
                )
        (small, large), results = race(
            *(
                lambda n=n, name=name: detslice.evaluate(folder / f"{name}{n}", [], sparse_predictions=True)
                for n in (5_000, 50_000)
            ),
            rounds=2,
        )
        assert results[1].catalog.facts.targets == 350_000
        yield (
            f"Read and validate 50,000 {name} files of 7 boxes",
            f"{large:.1f} s, {large / small:.1f}x the time of 5,000",
        )


def copy_night(store, original, others):
    """Whole nights, without the work. The tables that the trends read get their own keys; the other files are links."""
    files = [path for path in store.root.rglob("*") if path.is_file() and original in str(path)]
    rows = {table: pl.read_parquet(store.file(table, original)) for table in ("evaluations", "slices", "slice_ap")}
    for night in others:
        for path in files:
            copy = Path(str(path).replace(original, night.id))
            copy.parent.mkdir(exist_ok=True)
            os.link(path, copy)
        save_request(store, night.request, night.id)
        for table, frame in rows.items():
            keyed = frame.with_columns(date=night.request.date, evaluation=pl.lit(night.id))
            store.write_table(store.file(table, night.id), [keyed])
    history = History(store)
    for night in others:
        state = NightState(store, night.id, night.request, history)
        for stage in ("verdict", "report"):
            receipt = read_receipt(store, original, stage).model_copy(update={"decided_by": state.decided_by(stage)})
            write_receipt(store, night.id, stage, receipt)


def nights(folder):
    """One night is evaluated. The other 364 are its tables under their own ids."""
    world, first = World(COCO), datetime.date(2026, 1, 1)
    (folder / "targets.json").write_text(json.dumps(world.coco_labels()))
    (folder / "detslice.toml").write_text(CONFIG)
    (folder / "nights").mkdir()
    with_bbox(world.predictions()).write_json(night := folder / "nights" / f"{first}.json")
    for day in range(1, 365):
        os.link(night, night.with_stem(str(first + datetime.timedelta(day))))
    results = Store(folder / "results")
    first_night, *others = survey(Project.load(folder / "detslice.toml"), results).pending
    Night(submit(results, first_night.request)).make("report")
    copy_night(results, first_night.id, others)

    definitions = build_definitions(folder / "detslice.toml")
    with open_instance(results) as instance:
        context = dg.build_schedule_context(instance, repository_def=definitions.get_repository_def())
        key = {"class_name": "c002", "size": "all", "occlusion": "heavy", "attribute": "all"}
        times, (sensed, scheduled, ap, recall) = race(
            lambda: definitions.resolve_sensor_def("new_predictions").evaluate_tick(
                dg.build_sensor_context(instance, definitions=definitions)
            ),
            lambda: definitions.resolve_schedule_def("nightly").evaluate_tick(context),
            lambda: detslice.scan(results.root, "slice_ap").filter(**key).select("date", "ap").collect(),
            lambda: (
                detslice.scan(results.root, "slices")
                .filter("deployed", iou_threshold=0.5, **key)
                .select("date", "recall")
                .collect()
            ),
            rounds=3,
        )
    assert all("No new predictions" in tick.skip_message for tick in (sensed, scheduled))
    assert len(ap) == len(recall) == 365
    work = ("a sensor tick", "a schedule tick", "one slice's AP trend", "one slice's recall trend")
    for what, seconds in zip(work, times, strict=True):
        yield f"365 stored `coco` nights: {what}", f"{seconds:.2f} s"


if __name__ == "__main__":
    main({"label_files": label_files, "nights": nights}, ["Work", "Time"], "growth")
