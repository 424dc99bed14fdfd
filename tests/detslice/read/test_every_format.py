import gzip
import os
import random
import re

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import detslice
from detslice.model.reading import Options
from detslice.read import FORMATS, input_files
from tests.support.formats import LABEL_FORMATS, ONE_CLASS, PREDICTIONS, TARGETS, WRITERS, write

VIDEO = ("mot", "kitti-tracking", "visdrone-vid")
LEVELS = ["none", "heavy", "partial", "none"]
OCCLUSION = {
    **dict.fromkeys(("openimages", "voc", "bdd100k", "labelme"), ("none", "occluded", "occluded", "none")),
    **dict.fromkeys(("yolo", "text", "label-studio", "dota"), ("unknown",) * 4),
}


def pair(folder, name, side):
    """That format on one side, and COCO JSON on the other. Frames of video only join frames."""
    other = name if name in VIDEO else "coco"
    labels, predictions = (name, other) if side == "targets" else (other, name)
    return write(folder, labels, TARGETS), write(folder, predictions, PREDICTIONS)


def evaluate(name, paths, **settings):
    """For a format that has only one class, all classes are merged."""
    if name in ONE_CLASS:
        settings["class_map"] = dict.fromkeys(["car", "pedestrian", ONE_CLASS[name]], "thing")
    return detslice.evaluate(*paths, **settings)


def essence(result):
    """All that must not depend on the format."""
    number = pl.col("image_id").str.extract(r"(\d+)(\.jpg)?$").cast(pl.Int64)
    objects = [
        t.select(number, "class_name", *"xywh", "size", "score", "outcome", "iou")
        for t in (result.targets, result.predictions)
    ]
    return [*objects, result.slices.filter(occlusion="all", attribute="all").drop("recall_low", "recall_high")]


def assert_same(result, expected):
    for ours, theirs in zip(essence(result), essence(expected), strict=True):
        assert_frame_equal(ours, theirs, check_row_order=False, check_exact=True)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """For each format, the result that COCO JSON gives."""
    paths = pair(tmp_path_factory.mktemp("coco"), "coco", "targets")
    result = detslice.evaluate(*paths)
    assert result.targets.select(*"xywh").rows() == [row[2:6] for row in TARGETS]
    assert result.predictions["outcome"].to_list() == ["correct", "background", "correct", "classification"]
    return {name: evaluate(name, paths) if name in ONE_CLASS else result for name in WRITERS}


CASES = [*((name, "targets") for name in LABEL_FORMATS), *((name, "predictions") for name in WRITERS)]


def test_every_format_has_a_writer():
    assert WRITERS.keys() == FORMATS.keys()


@pytest.mark.parametrize(("name", "side"), CASES)
def test_every_format_is_recognised_and_gives_the_same_tables(tmp_path, expected, name, side):
    result = evaluate(name, pair(tmp_path, name, side))
    assert_same(result, expected[name])
    facts = result.catalog.facts
    if side == "targets":
        assert (facts.target_format, result.catalog.unit) == (name, "stretch" if name in VIDEO else "image")
        assert result.targets["occlusion"].to_list() == list(OCCLUSION.get(name, LEVELS))
        protocols = {"voc": "voc12", "kitti": "kitti", "lvis": "lvis", "openimages": "openimages", "dota": "dota"}
        assert facts.protocol == protocols.get(name, "coco")
    else:
        assert facts.prediction_format == name.replace("lvis", "coco")


def decimal_commas(text):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";"))


ANY_TEXT = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n  \n"),
    "no last newline": str.rstrip,
}
ROWS_OF_TEXT = {
    "decimal commas": decimal_commas,
    "tabs": lambda text: re.sub("[, ]", "\t", text),
    "a title": lambda text: text and f"Exported on Monday\n\n{text}",
    "old Mac newlines": lambda text: text.replace("\n", "\r"),
}


@pytest.mark.parametrize(("name", "side"), [case for case in CASES if case[0] not in ("table", "huggingface")])
def test_files_as_people_save_them(tmp_path, expected, name, side):
    paths = pair(tmp_path / "Straße 1", name, side)
    files = input_files(paths[side == "predictions"], Options(side))
    clean = {path: path.read_text() for path in files if path.suffix != ".jpg"}
    for variant, change in (ANY_TEXT | ROWS_OF_TEXT).items():
        for path, text in clean.items():
            of_boxes = path.suffix in (".txt", ".csv") and not path.name.startswith("class")
            path.write_bytes((change(text) if of_boxes or variant in ANY_TEXT else text).encode())
        assert_same(evaluate(name, paths), expected[name])


@pytest.mark.parametrize("name", ["coco", "lvis", "mot", "visdrone", "visdrone-vid", "crowdhuman"])
def test_whole_numbers_that_are_written_with_a_point(tmp_path, expected, name):
    paths = pair(tmp_path, name, "targets")
    path = input_files(paths[0], Options("targets"))[0]
    path.write_text(re.sub(r'(?<![\w."])\d+(?![\w."])', r"\g<0>.0", path.read_text()))
    assert_same(evaluate(name, paths), expected[name])


@pytest.mark.parametrize("name", ["csv", "jsonl", "cvat", "kitti", "voc", "text"])
def test_gzip_and_capital_endings(tmp_path, expected, name):
    labels, predictions = pair(tmp_path, name, "targets")
    for path in input_files(labels, Options("targets")):
        packed = path.with_name(f"{path.stem}{path.suffix.upper()}.gz")
        packed.write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    assert_same(detslice.evaluate(labels if labels.is_dir() else packed, predictions), expected[name])


TRIALS = int(os.environ.get("DAMAGE_TRIALS", "12"))  # raise it for a long hunt
JUNK = [
    b"",
    b"nan",
    b"-1",
    b"1e999",
    b"99999999999999999999999",
    b"null",
    b'"',
    b"[]",
    b"{}",
    b"\0",
    b"\xff",
    b"\n",
    b",",
    b"x",
    b"true",
    b"0",
]


def damaged(rng, data):
    tokens = [found.span() for found in re.finditer(rb'"[^"]*"|[\w.]+', data)] or [(0, 0)]
    start, stop = rng.choice(tokens)
    at = rng.randrange(len(data) + 1)
    return rng.choice(
        [
            data[:at],
            data[:at] + bytes([rng.randrange(256)]) + data[at + 1 :],
            data[:at] + data[at + rng.randrange(30) :],
            *[data[:start] + rng.choice(JUNK) + data[stop:]] * 4,
            data[:start] + data[slice(*rng.choice(tokens))] + data[stop:],
        ]
    )


@pytest.mark.parametrize(("name", "side"), CASES)
def test_damaged_files_end_in_a_result_or_our_own_error(tmp_path, name, side):
    paths, rng = pair(tmp_path, name, side), random.Random(f"{name} {side}")
    clean = {path: path.read_bytes() for path in input_files(paths[side == "predictions"], Options(side))}
    for _ in range(TRIALS):
        path = rng.choice(list(clean))
        path.write_bytes(damaged(rng, clean[path]))
        try:
            values = evaluate(name, paths, on_invalid=rng.choice(["fail", "drop"])).summary["value"]
        except detslice.InputError as error:
            values = None
            message = str(error)
        assert len(message) > 20 if values is None else values.is_between(0, 1 + 1e-9).all()
        path.write_bytes(clean[path])
