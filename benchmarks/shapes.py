"""Masks, keypoints and oriented boxes beside the peers, in one run. `--write` updates docs/performance.md."""

import contextlib
import io
import json
import sys
from functools import partial

import hotcoco
import numpy as np
import ultrafast_pycocotools
from vernier import instance as vernier

import detslice
from benchmarks import shape_workloads
from benchmarks.harness import main, process, race
from benchmarks.workloads import with_bbox

PEERS = {"ultrafast-pycocotools": ultrafast_pycocotools, "hotcoco": hotcoco}
THEIR_NAMES = {"mask": ("segm", vernier.Segm), "keypoints": ("keypoints", vernier.Keypoints)}


def _loaded(module, labels, predictions):
    with contextlib.redirect_stdout(io.StringIO()):
        truth = module.COCO(str(labels))
        return truth, truth.loadRes(predictions)


def _figures(module, kind, truth, found):
    tool = module.COCOeval(truth, found, kind)
    tool.evaluate()
    tool.accumulate()
    tool.summarize()
    return list(tool.stats)


def _ours(*sides, **settings):
    return detslice.evaluate(*sides, **settings).summary.filter(class_name="all")["value"].to_list()


def _raced(work, ours, theirs):
    (own, *times), (figures, *answers) = race(ours, *theirs.values(), rounds=5)
    for answer in answers:
        np.testing.assert_allclose(figures, answer, rtol=0, atol=1e-9)
    return work, f"{own:.2f} s", ", ".join(f"{name} {time:.2f} s" for name, time in zip(theirs, times, strict=True))


def _beside_the_peers(title, shape, workload, folder):
    world, predictions = workload()
    labels, results = world.save_json(folder, predictions)
    kind, kernel = THEIR_NAMES[shape]
    records, truth = with_bbox(predictions).to_dicts(), vernier.CocoDataset.from_json(labels.read_bytes())

    def by_vernier(truth, found):
        return list(vernier.Evaluator(iou=kernel(), parity_mode="strict").evaluate(truth, found).stats)

    from_tables = partial(_ours, world.targets, predictions, images=world.images, shape=shape)
    loaded = {name: partial(_figures, peer, kind, *_loaded(peer, labels, str(results))) for name, peer in PEERS.items()}
    yield _raced(f"{title}, from memory", from_tables, loaded | {"vernier": partial(by_vernier, truth, records)})

    def from_files(peer):
        return _figures(peer, kind, *_loaded(peer, labels, str(results)))

    reading = {name: partial(from_files, peer) for name, peer in PEERS.items()}
    reading["vernier"] = lambda: by_vernier(labels.read_bytes(), results.read_bytes())
    yield _raced("The same from JSON files", partial(_ours, labels, results, shape=shape), reading)

    command = ("evaluate", labels, results, "--shape", shape, "--results", folder / "results", "--json")
    seconds, memory, output = process(sys.executable, "-m", "detslice", *command)
    np.testing.assert_allclose(list(json.loads(output)["summary"].values()), from_tables(), rtol=0, atol=1e-9)
    yield "The same with `detslice evaluate`, every table and the report", f"{seconds:.0f} s, {memory:.1f} GiB", ""


def masks(folder):
    yield from _beside_the_peers("COCO's twelve for 500,000 masks", "mask", shape_workloads.masks, folder)


def keypoints(folder):
    yield from _beside_the_peers("COCO's ten for 100,000 poses", "keypoints", shape_workloads.keypoints, folder)


def boundaries(folder):
    world, predictions = shape_workloads.masks()
    truth = vernier.CocoDataset.from_json(json.dumps(world.coco_labels()).encode())
    records, tool = with_bbox(predictions).to_dicts(), vernier.Evaluator(iou=vernier.Boundary(), parity_mode="strict")
    ours = partial(_ours, world.targets, predictions, images=world.images, shape="mask", boundary_iou=True)
    yield _raced(
        "The masks by boundary IoU, from memory", ours, {"vernier": lambda: tool.evaluate(truth, records).stats}
    )


def oriented(folder):
    world, predictions = shape_workloads.oriented()
    for name, rows in (("Task1", predictions), ("labelTxt", world.targets)):
        shape_workloads.save_as_dota(rows, folder / name)
    from_tables = partial(_ours, world.targets, predictions, images=world.images)
    (memory, files), (ours, read) = race(from_tables, partial(_ours, folder / "labelTxt", folder / "Task1"))
    np.testing.assert_allclose(ours, read, rtol=0, atol=1e-9)
    yield f"DOTA's AP for {len(predictions):,} oriented boxes, from memory", f"{memory:.2f} s", ""
    yield "The same from DOTA's text files", f"{files:.2f} s", ""


if __name__ == "__main__":
    main(
        {part.__name__: part for part in (masks, boundaries, keypoints, oriented)},
        ["Work", "detslice", "Peers"],
        "shapes",
    )
