"""The objects behind a number are as many as that number, on random scenes with ties, crowds and exact thresholds."""

import polars as pl
import pytest

import detslice
from detslice.model.selection import of_slice
from detslice.query import objects
from tests.support.scenes import A, B, X, found, labels, random_scene, run, target

SETTINGS = [
    {},
    {"iou": 0.7, "deployed": {"c1": 0.35, "c2": 0.8}},
    {"attributes": {"tall": {"expr": "h > w", "cross": ["size", "weather"]}}},
]


@pytest.fixture(scope="module", params=range(len(SETTINGS)))
def result(request):
    return detslice.evaluate(*random_scene(request.param, images=12), **SETTINGS[request.param])


def total(result, row, outcome, **conditions):
    return objects.page(result._subject(None), of_slice(row, outcome, **conditions), 0, 1)[1]


def counts_of(result, row, **at):
    false = None if row["fp"] is None else total(result, row, "false", **at)
    return total(result, row, "found", **at), total(result, row, "missed", **at), false


def test_a_cell_at_any_iou_and_score(result):
    for row in result.slices.drop_nulls("score_threshold").sample(60, seed=0).iter_rows(named=True):
        at = {"iou": row["iou_threshold"], "score": row["score_threshold"]}
        assert counts_of(result, row, **at) == (row["tp"], row["fn"], row["fp"]), row


def test_a_cell_at_the_operating_scores(result):
    rows = result.slices.filter("deployed", class_name="all")
    for row in rows.sample(30, seed=0).iter_rows(named=True):
        assert counts_of(result, row, iou=row["iou_threshold"]) == (row["tp"], row["fn"], row["fp"]), row


def test_a_type_of_error(result):
    for row in result.errors.filter(pl.col("confident") > 0).sample(30, seed=0).iter_rows(named=True):
        got = [total(result, row, "false", error=row["error"], score=score) for score in ("any", None)]
        assert got == [row["count"], row["confident"]], row


def test_the_targets_that_a_type_of_error_costs(result):
    for row in result.errors.filter(pl.col("targets_missed") > 0).sample(30, seed=0).iter_rows(named=True):
        assert total(result, row, "missed", error=row["error"], score="any") == row["targets_missed"], row


def test_a_confusion(result):
    assert len(result.confusions) > 0
    for labelled, predicted, count, confident in result.confusions.rows():
        got = [len(result.objects(f"{labelled} as {predicted}", score=score)) for score in ("any", None)]
        assert got == [count, confident]


def test_a_score_bin(result):
    for row in result.calibration.sample(30, seed=0).iter_rows(named=True):
        below = row["score_high"] if row["score_high"] < 1 else None
        key = row | dict.fromkeys(("occlusion", "attribute", "value"), "all")
        assert total(result, key, "predicted", score=row["score_low"], below=below) == row["predictions"], row


def test_the_causes_of_the_misses_add_up_to_them(result):
    causes = ("classification", "localization", "low_score", "no_prediction")
    assert sum(len(result.objects(cause=cause)) for cause in causes) == result.by_class["fn"].sum()


def test_pages_hold_each_object_once_in_spite_of_ties(result):
    selection = of_slice(result.slice_ap.row(0, named=True), "false", score="any", sort="-score")
    whole = result.objects("all", "false", score="any", sort="-score")["prediction"].to_list()
    pages = [objects.page(result._subject(None), selection, start, 50)[0] for start in range(0, len(whole), 50)]
    assert pl.concat(pages)["prediction"].to_list() == whole


def test_outright_misses_come_first_and_the_largest_of_them():
    large = [200, 200, 50, 50]
    result = run([target(A), target(large), target([300, 300, 90, 90])], [found([300, 300, 90, 90], 0.2)])
    assert result.objects()["w"].to_list() == [50, 20, 90]


@pytest.mark.parametrize(("sort", "scores"), [("score", [0.6, 0.7, 0.9]), ("-area", [0.7, 0.9, 0.6])])
def test_sorting(sort, scores):
    predictions = [found([100, 100, 10, 10], 0.6), found([200, 200, 90, 90], 0.7), found(X, 0.9)]
    assert run([target(A)], predictions).objects("all", "false", sort=sort)["score"].to_list() == scores


def test_a_part_of_a_files_name_is_text_in_any_letter_case():
    images = [{"id": 1, "file_name": "Night (1).jpg"}, {"id": 2, "file_name": "night 1.jpg"}]
    result = detslice.evaluate(labels([target(A, 1), target(A, 2)], images), [])
    assert result.objects(file="night (1")["image_id"].to_list() == ["1"]


def test_a_gallery_has_one_object_per_image_and_says_how_many_there_are():
    pictures = run([target(A), target(B), target(A, 2)], [], image_ids=(1, 2)).pictures()
    assert (len(pictures), pictures.total) == (2, 3)


@pytest.mark.parametrize(
    ("arguments", "conditions", "message"),
    [
        (["dog"], {}, "'dog' names no slice"),
        (["c1 as dog"], {}, "'dog' names no slice"),
        (["small as c1"], {}, "starts with one class alone"),
        (["all", "lucky"], {}, "Unknown outcome 'lucky'"),
        (["all", "lost"], {}, "needs a baseline"),
        (["all", "found"], {"cause": "low_score"}, "cannot be narrowed by cause"),
        (["all", "duplicate"], {"iou": 0.75}, "only at the primary IoU"),
        (["all"], {"iou": 0.51}, "no IoU threshold 0.51"),
        (["all"], {"colour": "red"}, "unknown key 'colour'"),
        (["heavy occlusion", "false"], {}, "has no occlusion"),
        (["small", "mistakes"], {}, "narrowed by class"),
    ],
)
def test_a_selection_that_means_nothing_is_refused(arguments, conditions, message):
    with pytest.raises(detslice.InputError, match=message):
        run([target(A, occlusion=2)], [found(B)]).objects(*arguments, **conditions)


@pytest.mark.parametrize("name", ["mistakes", "cat as dog"])
def test_a_class_may_have_any_name(name):
    document = labels([target(A)]) | {"categories": [{"id": 1, "name": name}]}
    assert detslice.evaluate(document, []).objects(name)["class_name"].to_list() == [name]
