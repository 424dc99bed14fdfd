"""Speed and memory beside the peers, in one run. `--write` puts the table into docs/performance.md."""

import contextlib
import io
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import hotcoco
import numpy as np
import polars as pl
import ultrafast_pycocotools

import detslice
from benchmarks.harness import main, process, race
from benchmarks.workloads import COCO, SHAPES, World, with_bbox

DETSLICE = [sys.executable, "-m", "detslice"]
PYCOCOTOOLS = """
import json, sys
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
truth = COCO(sys.argv[1])
tool = COCOeval(truth, truth.loadRes(sys.argv[2]), "bbox")
tool.evaluate(); tool.accumulate(); tool.summarize()
print(json.dumps(tool.stats.tolist()))
"""


def peer(module, document, predictions):
    """Its data is loaded beforehand: only evaluating is timed."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        Path(folder, "t.json").write_text(json.dumps(document))
        with_bbox(predictions).write_json(f"{folder}/p.json")
        truth = module.COCO(f"{folder}/t.json")
        found = truth.loadRes(f"{folder}/p.json")

    def evaluate():
        tool = module.COCOeval(truth, found, "bbox")
        tool.evaluate()
        tool.accumulate()
        tool.summarize()
        return tool

    return evaluate


def twelve(_):
    for name, shape in SHAPES.items():
        world = World(shape)
        predictions = world.predictions()
        peers = [peer(module, world.coco_labels(), predictions) for module in (ultrafast_pycocotools, hotcoco)]

        def ours(world=world, predictions=predictions):
            return detslice.evaluate(world.targets, predictions, images=world.images).summary

        (own, fast, hot), (summary, *tools) = race(ours, *peers)
        for tool in tools:
            np.testing.assert_allclose(summary["value"][:12], list(tool.stats), rtol=0, atol=1e-9)
        theirs = f"ultrafast-pycocotools {fast:.2f} s, hotcoco {hot:.2f} s"
        yield f"COCO's twelve from memory, `{name}`", f"{own:.2f} s", theirs


def slice_ap(_):
    for name, shape in SHAPES.items():
        world = World(shape)
        predictions, document = world.predictions(), world.coco_labels()
        runs = []
        for level in (None, "none", "partial", "heavy"):
            rows = [
                {**row, "iscrowd": row["iscrowd"] | (level not in (None, row["occlusion"]))}
                for row in document["annotations"]
            ]
            runs.append(peer(hotcoco, {**document, "annotations": rows}, predictions))

        def ours(world=world, predictions=predictions):
            return detslice.evaluate(world.targets, predictions, images=world.images, intervals=False).slice_ap

        (own, hot), (table, tools) = race(ours, lambda runs=runs: [run() for run in runs], rounds=3)
        if shape is COCO:  # only here does COCO's cap cut nothing
            np.testing.assert_allclose(table["ap"][0], tools[0].stats[0], rtol=0, atol=1e-9)
        theirs = f"hotcoco for all and each occlusion level {hot:.2f} s"
        yield f"`slice_ap` without intervals, `{name}`", f"{own:.2f} s", theirs


def comparing(_):
    world = World(COCO)
    models = [world.predictions(model) for model in (0, 1)]
    with contextlib.redirect_stdout(io.StringIO()):
        tools = [peer(hotcoco, world.coco_labels(), model)() for model in models]

    def ours():
        return detslice.compare(*(detslice.evaluate(world.targets, model, images=world.images) for model in models))

    (own, hot), (table, theirs) = race(ours, lambda: hotcoco.compare(*tools, n_bootstrap=200), rounds=1)
    delta = table.filter(class_name="all", size="all", occlusion="all", attribute="all", metric="ap")["delta"].item()
    np.testing.assert_allclose(delta, theirs["deltas"]["AP"], rtol=0, atol=1e-9)
    work = f"Evaluate and compare two `coco` models, {len(table):,} rows"
    yield work, f"{own:.1f} s", f"hotcoco, twelve figures, 200 draws {hot:.1f} s"

    *runs, candidate = (detslice.evaluate(world.targets, world.retrained(n), images=world.images) for n in range(11))
    (one, ten), _ = race(*(partial(detslice.compare, runs[:count], candidate) for count in (1, 10)), rounds=2)
    yield "Compare an evaluated `coco` model with one run; with ten", f"{one:.1f} s; {ten:.1f} s", ""


def whole_process(folder):
    world = World(COCO)
    paths = world.save_json(folder, world.predictions())
    runs = [process(*DETSLICE, "evaluate", *paths, "--results", folder / f"r{n}", "--json") for n in range(2)]
    own, memory, output = min(runs)
    theirs, their_memory, printed = process(sys.executable, "-c", PYCOCOTOOLS, *paths)
    np.testing.assert_allclose(
        list(json.loads(output)["summary"].values()), json.loads(printed.splitlines()[-1]), rtol=0, atol=1e-9
    )
    peers = f"pycocotools, twelve figures {theirs:.0f} s, {their_memory:.1f} GiB"
    yield "`detslice evaluate` from JSON, every table and the report", f"{own:.1f} s, {memory:.1f} GiB", peers
    yield _report("`coco`", folder, folder / "r0")


def _report(name, folder, results):
    seconds = process(*DETSLICE, "report", "--results", results, "--out", folder / "report.html")[0]
    size = (folder / "report.html").stat().st_size / 1e6
    return f"`detslice report`, {name}", f"{seconds:.1f} s, {size:.1f} MB", ""


def _from_parquet(folder, worlds):
    """One dataset of several worlds, so that making it needs little memory."""
    for name in ("images", "targets", "predictions"):
        (folder / name).mkdir(parents=True)
    for number, world in enumerate(worlds):
        for name, rows in (("images", world.images), ("targets", world.targets), ("predictions", world.predictions())):
            key = pl.col("id" if name == "images" else "image_id")
            rows.with_columns(key + number * world.size).write_parquet(folder / name / f"{number:03}.parquet")
    pl.read_parquet(folder / "images").write_parquet(folder / "images.parquet")
    sides = (folder / "targets", folder / "predictions", "--images", folder / "images.parquet")
    return process(*DETSLICE, "evaluate", *sides, "--results", folder / "results")[:2]


def _gibibytes(files):
    return sum(path.stat().st_size for path in files) / 2**30


def scale(folder):
    small, large = (_from_parquet(folder / str(n), (World(COCO, 10, seed) for seed in range(n))) for n in (1, 10))
    tables, stages = (_gibibytes((folder / "10" / "results").glob(files)) for files in ("[a-z]*/*", "_stages/*/*/*"))
    yield "5M predictions from Parquet, every table", f"{small[0]:.0f} s, {small[1]:.1f} GiB", ""
    yield "50M predictions, the same", f"{large[0]:.0f} s, {large[1]:.1f} GiB", ""
    yield "50M predictions, on disk", f"{tables:.1f} GiB of tables, {stages:.1f} GiB in `_stages`", ""


def awkward(folder):
    rng, n = np.random.default_rng(0), 20_000
    scattered = np.hstack([rng.random((n, 2)) * 4000, 15 + rng.random((n, 2)) * 30])
    chain = np.array([[4.0 * link, 0, 20, 20] for link in range(n)])
    for name, boxes, shift in (
        ("One image, 20,000 boxes a side", scattered, 2),
        ("A chain of 20,000 overlapping boxes", chain, -3),
    ):
        targets = pl.DataFrame(boxes, list("xywh"), orient="row").with_columns(image_id=1, category_id=1)
        targets.write_parquet(folder / "t.parquet")
        targets.with_columns(pl.col("x") + shift, score=1 - pl.int_range(n) / n).write_parquet(folder / "p.parquet")
        seconds, memory, output = process(
            *DETSLICE, "evaluate", folder / "t.parquet", folder / "p.parquet", "--results", folder / "r", "--json"
        )
        assert json.loads(output)["by_threshold"][0]["recall"] > 0.99
        yield f"{name}, whole process", f"{seconds:.1f} s, {memory:.1f} GiB", ""
    seconds, memory = _from_parquet(folder / "classes", [World(COCO._replace(classes=1200))])
    yield "`coco` with 1,200 classes, whole process", f"{seconds:.1f} s, {memory:.1f} GiB", ""
    yield _report("1,200 classes", folder, folder / "classes" / "results")


PARTS = {part.__name__: part for part in (twelve, slice_ap, comparing, whole_process, awkward, scale)}


if __name__ == "__main__":
    main(PARTS, ["Work", "detslice", "Peers"], "speed")
