"""LVIS's labels cover only some classes in each image."""

import json

import pytest

import detslice
from tests.support.projects import assert_tables_equal_the_engines, evaluated
from tests.support.scenes import A, B, X, figure, found, labels, row, save, target


def scene():
    """Class 1 is labelled in image 1, verified absent in 2, unverified in 3, and incompletely labelled in 4."""
    lists = {1: ([], []), 2: ([1], []), 3: ([], []), 4: ([], [1])}
    images = [
        {"id": image, "neg_category_ids": absent, "not_exhaustive_category_ids": incomplete}
        for image, (absent, incomplete) in lists.items()
    ]
    document = labels([target(A, 1), target(B, 3, label=2), target(A, 4)], images, (1, 2))
    finds = [found(A, 0.6, 1), found(A, 0.6, 4)]
    return document, [*finds, found(X, 0.7, 1), found(X, 0.8, 2), found(B, 0.9, 3), found(X, 0.95, 4)]


@pytest.fixture
def result(tmp_path):
    return detslice.evaluate(*save(tmp_path, *scene()))


def test_only_predictions_that_the_labels_can_call_false_are_false_positives(result):
    outcomes = result.predictions.sort("prediction")["outcome"].to_list()
    assert outcomes == ["correct", "correct", "background", "background", "ignored", "ignored"]
    assert result.by_class.filter(class_name="c1").select("tp", "fp").row(0) == (2, 2)


def test_the_slices_ap_equals_the_official_one(result):
    assert row(result.slice_ap, class_name="c1")["ap"] == pytest.approx(figure(result, class_name="c1")) == 0.5


def test_an_unverified_prediction_is_not_blamed_for_a_miss(result):
    assert result.targets.filter(class_name="c2")["error"].item() == "missed"


def test_many_unverified_predictions_change_no_comparison(result, tmp_path):
    document, predictions = scene()
    (tmp_path / "more.json").write_text(json.dumps(predictions + [found(X, 0.99, 3)] * 100))
    more = detslice.evaluate(save(tmp_path, document, [])[0], tmp_path / "more.json")
    assert detslice.compare(result, more)["delta"].abs().max() == 0


def test_shards_change_nothing(result, tmp_path):
    night = evaluated(tmp_path, save(tmp_path, *scene()), shards=3)
    assert_tables_equal_the_engines(night.store.root, night.id, result)
