from itertools import compress

import numpy as np
import polars as pl
import pytest
from scipy import stats

import detslice
from benchmarks import findings as simulation
from detslice.explain.contrast import contrast, independent
from detslice.model.reasons import expression_in
from detslice.query.slicing import in_slice, select
from detslice.report import findings
from tests.support import photographs
from tests.support.projects import evaluated
from tests.support.scenes import A, found, labels, one_per_image, row, save, target

SIZE = 4000


def keys(table):
    return table.select("class_name", "size", "occlusion", "value").rows()


def weak_slices(seed, chance):
    rng = np.random.default_rng(seed)
    label, occlusion, pose = rng.integers(1, 5, SIZE), rng.integers(0, 3, SIZE), rng.choice(["a", "b"], SIZE)
    side = rng.choice([20, 50, 120], SIZE)
    hits = rng.random(SIZE) < chance(label, occlusion, pose)
    scene = one_per_image(hits, category_id=label, occlusion=occlusion, pose=pose, w=side, h=side)
    return keys(detslice.evaluate(*scene).weak_slices)


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_weakness_is_listed_once(seed):
    listed = weak_slices(
        seed, lambda label, occlusion, pose: np.where((label == 2) & (occlusion == 2) & (pose == "b"), 0.3, 0.8)
    )
    assert listed == [("2", "all", "heavy", "b")]


def test_a_weakness_of_all_classes_is_not_listed_per_class():
    assert weak_slices(0, lambda label, occlusion, pose: np.where(occlusion == 2, 0.5, 0.8)) == [
        ("all", "all", "heavy", "all")
    ]


def test_a_class_that_suffers_far_more_from_a_common_weakness_is_listed_beside_it():
    listed = weak_slices(0, lambda label, occlusion, pose: 0.9 - (occlusion == 2) * np.where(label == 3, 0.65, 0.25))
    assert sorted(listed) == [("3", "all", "heavy", "all"), ("all", "all", "heavy", "all")]


def test_two_causes_are_both_listed():
    listed = weak_slices(0, lambda label, occlusion, pose: 0.9 - 0.3 * (occlusion == 2) - 0.2 * (pose == "a"))
    assert listed == [("all", "all", "heavy", "all"), ("all", "all", "all", "a")]


def test_an_even_model_seldom_has_weak_slices():
    assert sum(bool(weak_slices(seed, lambda *_: 0.7)) for seed in range(20)) <= 2


@pytest.mark.parametrize("name", ["whole images fail", "smaller objects fail"])
def test_with_nothing_planted_a_reason_is_seldom_found(name):
    assert sum(simulation.has_false_finding(simulation.NULLS[name], seed) for seed in range(20)) <= 2


def test_the_test_by_arithmetic_and_against_pearsons():
    # 20 of 30 fail inside and 20 of 70 outside. Each of ten units holds a tenth of each, and so of the excess, 8.
    inside, failed = np.arange(100) < 30, np.isin(np.arange(100), [*range(20), *range(30, 50)])
    excess, variance = independent(*np.array([[100], [40], [30], [20]]))
    pearson = stats.chi2_contingency([[20, 10], [20, 50]], correction=False).statistic
    assert excess**2 / variance == pytest.approx(pearson * 99 / 100)
    got = contrast(failed, inside, np.zeros(100, int), np.arange(100) % 10)
    assert got == pytest.approx((30, 20, 20 - 30 * 20 / 70, 8 / np.sqrt(10 * 0.8**2)))


def test_misses_that_all_lie_in_one_image_are_no_evidence():
    inside = np.arange(1000) < 50
    assert contrast(inside, inside, np.zeros(1000, int), np.arange(1000) // 50).z < 1.1


def test_a_finding_is_told_against_the_same_class_and_size():
    # Class 1 finds 2 in 10 when it leans and 6 in 10 when not. Class 2 finds 5 and 9. Mostly class 1 leans.
    label = np.repeat([1, 1, 2, 2], [300, 100, 100, 500])
    pose = np.repeat(["leans", "stands", "leans", "stands"], [300, 100, 100, 500])
    hits = np.arange(1000) % 10 < np.repeat([2, 6, 5, 9], [300, 100, 100, 500])
    result = detslice.evaluate(*one_per_image(hits, category_id=label, pose=pose))
    got = row(result.weak_slices, attribute="pose", value="leans")
    assert (got["recall"], got["enclosing_recall"]) == pytest.approx(((60 + 50) / 400, (180 + 90) / 400))
    assert "pose=leans: 28% found, against 68% elsewhere (400 targets; costs 16.0 points of overall recall)" in map(
        str, findings.weak_slices(result, 5)
    )


@pytest.mark.parametrize(("classes", "size"), [(1, SIZE), (80, SIZE), (1200, 24_000)])
@pytest.mark.parametrize("seed", range(2))
def test_what_only_goes_with_being_smaller_is_no_finding_even_within_one_size(seed, classes, size):
    rng = np.random.default_rng(seed)
    side, label = rng.uniform(4, 31, size), rng.integers(classes, size=size)
    light = np.where(side + rng.normal(0, 5, size) < 14, "dark", "lit")
    hits = rng.random(size) < side / 32
    assert hits[light == "dark"].mean() < hits[light == "lit"].mean() - 0.25
    scene = one_per_image(hits, category_id=label, w=side, h=side, light=light)
    assert detslice.evaluate(*scene).weak_slices.is_empty()


def test_a_slice_whose_classes_mostly_occur_nowhere_else_gives_way_to_the_part_that_can_be_compared():
    # Class 1 is only ever in the rain. Class 2 finds 5 in 10 there, and 9 in 10 in the dry.
    label, weather = np.repeat([1, 2, 2], [900, 300, 300]), np.repeat(["rain", "rain", "dry"], [900, 300, 300])
    hits = np.arange(1500) % 10 < np.repeat([1, 5, 9], [900, 300, 300])
    table = detslice.evaluate(*one_per_image(hits, category_id=label, weather=weather)).weak_slices
    assert table.filter(value="rain").select("class_name", "recall", "enclosing_recall").rows() == [("2", 0.5, 0.9)]


def test_images_without_a_file_are_not_taken_for_the_elsewhere_of_a_finding(tmp_path):
    document, _ = photographs.scene()
    for image in range(photographs.IMAGES // 2):
        photographs.picture(image).save(tmp_path / f"{image}.png")
    # Where there is a file, one of the two targets is found. Elsewhere both are.
    is_found = [
        each["image_id"] >= photographs.IMAGES // 2 or (each["bbox"][0] > 8) == each["image_id"] % 2
        for each in document["annotations"]
    ]
    hits = [each | {"score": 0.9} for each in compress(document["annotations"], is_found)]
    assert detslice.evaluate(document, hits, image_folder=tmp_path).weak_slices.is_empty()


@pytest.mark.parametrize("seed", range(3))
def test_what_only_goes_with_another_cause_is_no_finding(seed):
    rng = np.random.default_rng(seed)
    foggy = rng.random(SIZE) < 0.3
    wet = foggy ^ (rng.random(SIZE) < 0.15)
    hits = rng.random(SIZE) < np.where(foggy, 0.4, 0.9)
    assert detslice.evaluate(*one_per_image(hits, foggy=foggy, wet=wet)).weak_slices["attribute"].to_list() == ["foggy"]


def with_a_weak_reason(reason):
    """Images of 1 to 9 boxes of any shape and place. Those that have the reason are mostly missed."""
    rng = np.random.default_rng(0)
    per_image = rng.integers(1, 10, 600)
    image = np.repeat(np.arange(600), per_image)
    aspect = np.exp(rng.normal(0, 0.5, len(image)))
    x = np.where(rng.random(len(image)) < 0.15, 0, rng.uniform(50, 800, len(image)))
    boxes = {"x": x, "y": rng.uniform(50, 800, len(image)), "w": 40 * aspect**0.5, "h": 40 / aspect**0.5}
    targets = pl.DataFrame({"image_id": image, "category_id": 1, **boxes})
    has_it = {"aspect": aspect < 0.6, "at_edge": x == 0, "crowding": per_image[image] == 9}[reason]
    predictions = targets.filter(rng.random(len(image)) < np.where(has_it, 0.3, 0.9)).with_columns(score=0.9)
    return targets, predictions, pl.DataFrame({"id": range(600), "width": 1000, "height": 1000})


@pytest.mark.parametrize(
    ("reason", "value"),
    [("aspect", "tall boxes (aspect < 0."), ("at_edge", "boxes at the image's edge"), ("crowding", "crowded images")],
)
def test_a_reason_from_the_boxes_is_found_unasked(reason, value):
    targets, predictions, images = with_a_weak_reason(reason)
    (finding,) = detslice.evaluate(targets, predictions, images=images).weak_slices.to_dicts()
    assert (finding["attribute"], finding["value"][: len(value)]) == (reason, value)


@pytest.mark.parametrize("reason", ["aspect", "at_edge", "crowding"])
def test_a_findings_expression_and_its_name_both_lead_to_its_targets(reason):
    targets, predictions, images = with_a_weak_reason(reason)
    result = detslice.evaluate(targets, predictions, images=images)
    (finding,) = findings.weak_slices(result, 5)
    own = detslice.evaluate(
        targets, predictions, images=images, attributes={"own": expression_in(finding.row["value"])}
    )
    as_slice = row(own.slices, attribute="own", value="true", iou_threshold=0.5, deployed=True)
    assert (as_slice["targets"], as_slice["recall"]) == pytest.approx((finding.row["targets"], finding.row["recall"]))
    assert len(in_slice(result, "targets", select(finding.name, result)).collect()) == finding.row["targets"]


@pytest.mark.parametrize("fault", photographs.FAULTS)
def test_a_fault_of_the_pixels_is_found_and_no_other(tmp_path, fault):
    result = detslice.evaluate(*photographs.scene(), image_folder=photographs.write_images(tmp_path, fault))
    (finding,) = result.weak_slices.to_dicts()
    assert (finding["attribute"], finding["targets"], finding["recall"]) == (fault, 80, 0)


def test_dark_objects_are_found_where_their_images_are_not_dark(tmp_path):
    document, _ = photographs.scene()
    for image in range(photographs.IMAGES):
        picture = photographs.picture(image)
        for corner, grey in (((8, 8), 10), ((8, 50), 250)) if image % 3 == 0 else ():
            picture.paste(grey, (*corner, corner[0] + 30, corner[1] + 30))
        picture.save(tmp_path / f"{image}.png")
    hits = [each | {"score": 0.9} for each in document["annotations"] if each["image_id"] % 3 or each["bbox"][0] > 8]
    result = detslice.evaluate(document, hits, image_folder=tmp_path)
    first = findings.weak_slices(result, 1)[0]
    assert (first.row["attribute"], "object_" in first.name) in [("brightness", True), ("contrast", True)]
    assert len(in_slice(result, "targets", first.row).collect()) == first.row["targets"]


def test_a_pocket_of_confident_false_positives_is_found():
    # One prediction in ten is false in the dry. In the rain it is one in two, and there are unsure ones everywhere.
    targets, hits = one_per_image(np.ones(1000, dtype=bool))
    images = pl.DataFrame({"id": range(1000), "weather": ["rain"] * 100 + ["dry"] * 900})
    false = hits.filter((pl.col("image_id") < 100) | (pl.col("image_id") % 9 == 0)).with_columns(x=pl.col("x") + 90)
    unsure = hits.with_columns(x=pl.col("x") + 190, score=0.1)
    result = detslice.evaluate(targets, pl.concat([hits, false, unsure]), images=images)
    assert list(map(str, findings.false_pockets(result, 5))) == [
        "weather=rain: 50% false, against 10% elsewhere (200 predictions; costs 80 false positives)"
    ]


def test_show_gives_a_pockets_own_false_positives_unasked(tmp_path, cli):
    hits = [found(A, 0.9, image) for image in range(200)]
    thin = [found([100, 10, 10, 40], 0.9 if image < 40 else 0.2, image) for image in range(60)]
    night = evaluated(tmp_path, save(tmp_path, labels([target(A, n) for n in range(200)], range(200)), hits + thin))
    (pocket,) = findings.false_pockets(night.tables, 5)
    assert "Saved 40 images" in cli("show", pocket.name, "--limit", 100).out


def test_a_pocket_of_a_reason_leads_to_its_predictions():
    targets, hits = one_per_image(np.ones(400, dtype=bool))
    thin = hits.head(60).with_columns(x=pl.col("x") + 90, w=pl.col("w") // 2, h=pl.col("h") * 2)
    result = detslice.evaluate(targets, pl.concat([hits, thin]))
    (pocket,) = result.false_pockets.to_dicts()
    assert (pocket["attribute"], pocket["predictions"], pocket["fp"]) == ("aspect", 60, 60)
    assert in_slice(result, "predictions", pocket).collect()["w"].to_list() == [10] * 60
