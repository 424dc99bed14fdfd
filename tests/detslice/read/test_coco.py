import gzip
import json

import pytest

import detslice
from detslice.read import files
from tests.support.scenes import A, B, figure, found, labels, run, save, target


def test_annotation_id_zero_is_an_ordinary_id():
    assert figure(run([target(A, id=0), target(B, id=1)], [found(A), found(B, 0.8)])) == 1


def test_repeated_annotation_ids_all_count():
    result = run([target(A, 1, id=1), target(B, 2, id=1)], [found(A), found(B, 0.8, 2)], [1, 2])
    assert figure(result) == 1
    assert "repeats 1 annotation id" in result.notes[0]


@pytest.mark.parametrize("ids", [("cam_01", 7), (0, 2**64 - 1), (10**40, 1)])
def test_ids_of_any_type(ids):
    assert figure(run([target(A, n) for n in ids], [found(A, image=n) for n in ids], ids)) == 1


def test_whole_floats_are_ids_and_fractions_are_not():
    assert figure(run([target(A)], [found(A, image=1.0, label=1.0)])) == 1
    with pytest.raises(detslice.InputError, match="unknown_class"):
        run([target(A)], [found(A, label=1.7)])


@pytest.mark.parametrize(
    ("fields", "level"),
    [
        ({"occlusion": 0}, "none"),
        ({"occlusion": 1}, "partial"),
        ({"occlusion": "2"}, "heavy"),
        ({"Occlusion": " Heavy"}, "heavy"),
        ({"occlusion": 3}, "unknown"),
        ({"occlusion": -1}, "unknown"),
        ({"occluded": 1}, "occluded"),
        ({"occluded": False}, "none"),
        ({"attributes": {"occluded": True}}, "occluded"),
        ({"attributes": {"occluded": True, "occlusion": "partial"}}, "partial"),
        ({"vis_ratio": 0.9}, "none"),
        ({"vis_ratio": 0.65}, "partial"),
        ({"vis_ratio": 0.64}, "heavy"),
        ({}, "unknown"),
    ],
)
def test_occlusion_spellings(fields, level):
    assert run([target(A, **fields), target(B)], []).targets["occlusion"].to_list() == [level, "unknown"]


def test_an_occlusion_that_is_no_level_is_refused():
    with pytest.raises(detslice.InputError, match=r"'occlusion' holds '0\.35'"):
        run([target(A, occlusion=0.35)], [])


def test_utf8_with_a_byte_order_mark_and_gzip(tmp_path):
    document = {**labels([target(A)]), "categories": [{"id": 1, "name": "café"}]}
    (tmp_path / "a.json").write_text(json.dumps(document, ensure_ascii=False), encoding="utf-8-sig")
    (tmp_path / "B.JSON.gz").write_bytes(gzip.compress(json.dumps([found(A)]).encode()))
    assert figure(detslice.evaluate(tmp_path / "a.json", tmp_path / "B.JSON.gz"), class_name="café") == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b'[{"image_id": 1, "bbox": [1,', "cut short"),
        (b"[" * 100_000, "recursion limit"),
        (b'{"hello": 1}', "the keys 'hello'"),
        (b'[{"bbox": []}, 3]', "index 1 of the annotations is 3"),
        (b'[{"image_id": 1, "category_id": 1, "bbox": [1, 1, 1, 1]}]', "no row has a 'score'"),
        ("[]".encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_broken_files_name_the_cause(tmp_path, content, message):
    targets, predictions = save(tmp_path, labels([target(A)]), [])
    predictions.write_bytes(content)
    with pytest.raises(detslice.InputError, match=message):
        detslice.evaluate(targets, predictions)


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    (tmp_path / "p.json.gz").write_bytes(gzip.compress(b" " * 5000 + b"[]"))
    with pytest.raises(detslice.InputError, match="over the limit"):
        detslice.evaluate(labels([target(A)]), tmp_path / "p.json.gz")
