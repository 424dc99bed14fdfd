import pickle

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import detslice
from detslice.query.slicing import in_slice, select
from tests.support.projects import evaluated
from tests.support.scenes import A, X, found, labels, one_per_image, random_scene, row, run, save, target

TALL = [100, 100, 10, 30]
IMAGES = [
    {"id": 1, "width": 400, "height": 400, "weather": "rain", "time": "day"},
    {"id": 2, "width": 200, "height": 400, "weather": "sun", "time": "night"},
    {"id": 3, "width": 400, "height": 400, "weather": "rain", "time": "night"},
]
# Each image has a square target that is found, a tall one that is not, and a false positive that is tall in image 1.
TARGETS = [target(box, image, occlusion=level) for image in (1, 2, 3) for box, level in ((A, 0), (TALL, 2))]
PREDICTIONS = [
    *(found(A, 0.9, image) for image in (1, 2, 3)),
    found([150, 300, 10, 50], 0.8, 1),
    *(found([150, 300, 20, 20], 0.8, image) for image in (2, 3)),
]


def sliced(**attributes):
    return run(TARGETS, PREDICTIONS, IMAGES, attributes=attributes)


def counts(result, attribute):
    """Targets, true and false positives, by value."""
    rows = result.slices.filter("deployed", iou_threshold=0.5, class_name="all", size="all", attribute=attribute)
    return {value: tuple(rest) for value, *rest in rows.select("value", "targets", "tp", "fp").rows()}


@pytest.mark.parametrize(
    "given", [{"expr": "h > 2 * w"}, "H > 2*W", {"expr": pl.col("h") > 2 * pl.col("w")}, pl.col("aspect") < 0.5]
)
def test_an_expression_on_boxes_slices_the_false_positives_too(given):
    assert counts(sliced(tall=given), "tall") == {"false": (3, 3, 2), "true": (3, 0, 1)}


def test_an_expression_can_mix_the_columns_of_objects_and_images():
    # A starts at x = 10, which is under 4% of the width only where that is 400.
    assert counts(sliced(own="x < 0.04 * image_width and weather = 'rain'"), "own")["true"] == (2, 2, 0)


def test_an_expression_on_images_alone_is_an_attribute_of_images():
    result = sliced(grim="weather = 'rain' and time = 'night'")
    assert counts(result, "grim") == {"false": (4, 2, 2), "true": (2, 1, 1)}
    assert {"attribute": "grim", "value": "true"} in result.images["attributes"][2].to_list()


def test_an_expression_on_what_only_targets_have_has_no_false_positives():
    assert counts(sliced(own="occlusion = 'heavy' and h > w"), "own") == {"false": (3, 3, None), "true": (3, 0, None)}


def test_an_expression_that_looks_at_other_rows_is_not_applied_to_predictions():
    result = sliced(own=pl.col("h") > pl.col("h").median())
    assert counts(result, "own") == {"false": (3, 3, None), "true": (3, 0, None)}


def test_a_value_that_only_false_positives_have_is_a_slice():
    assert counts(sliced(low="y > 250"), "low")["true"] == (0, 0, 3)


def test_a_word_that_no_target_has_is_unknown():
    result = sliced(band="case when y > 250 then 'low' when y > 50 then 'middle' else 'high' end")
    assert counts(result, "band") == {"high": (3, 3, 0), "middle": (3, 0, 0), "unknown": (0, 0, 3)}


def test_text_is_compared_whatever_its_letter_case_and_numbers_may_be_text():
    table = pl.DataFrame({"id": [1, 2, 3], "Sky": ["Fog ", "clear", "FOG"], "speed": ["7", "30", "n/a"]})
    result = run(TARGETS, [], [1, 2, 3], image_attributes=table, attributes={"own": "sky = 'fog' and speed < 10"})
    assert counts(result, "own") == {"false": (2, 0, 0), "true": (2, 0, 0), "unknown": (2, 0, 0)}


def test_a_property_that_is_nan_is_unknown_and_not_the_highest_number():
    images = [{"id": image, "speed": speed} for image, speed in ((1, 5.5), (2, float("nan")), (3, 20.5))]
    result = run(TARGETS, [], images, attributes={"fast": "speed > 10"})
    assert counts(result, "fast") == {"false": (2, 0, 0), "true": (2, 0, 0), "unknown": (2, 0, 0)}


@pytest.mark.parametrize(
    ("expression", "targets"),
    [
        ("weather in ('RAIN', 'Snow')", {"false": 2, "true": 4}),
        ("'Sun' != weather", {"false": 2, "true": 4}),
        ("weather = 'Rain' and starts_with(weather, 'r')", {"false": 2, "true": 4}),
        ("case when weather like 'su%' then 'Sun' else 'wet' end", {"Sun": 2, "wet": 4}),
        ("case when weather = 'rain' then 'Sun' else weather end", {"Sun": 4, "sun": 2}),
    ],
)
def test_letter_case_is_ignored_only_in_the_comparison_itself(expression, targets):
    assert {value: n for value, (n, _, _) in counts(sliced(own=expression), "own").items()} == targets


def test_area_is_the_boxs_for_targets_as_for_predictions():
    result = run([target(A, area=100)], [found(X)], attributes={"own": "area < 200"})
    assert counts(result, "own") == {"false": (1, 0, 1)}


def test_an_image_that_only_the_baseline_has_does_not_bring_the_baselines_values():
    targets, hits = one_per_image(np.ones(40, dtype=bool))
    stray = pl.concat([hits, hits.head(1).with_columns(pl.col("image_id") + 99)])
    baseline = detslice.evaluate(targets, stray, attributes={"own": "crowding"})
    candidate = detslice.evaluate(targets, hits, attributes={"own": "crowding > 0"})
    assert set(detslice.compare(baseline, candidate).filter(attribute="own")["value"]) == {"true", "unknown"}


def heights(**attributes):
    """Targets of height 1 to 100, and a prediction far taller."""
    targets = [target([0, 0, 10, height], height, depth_m=height / 8) for height in range(1, 101)]
    return run(targets, [found([50, 0, 10, 900])], range(1, 101), attributes=attributes)


def test_numbers_get_the_quartiles_of_the_labels():
    assert counts(heights(own="h * 2"), "own") == {
        "< 50": (24, 0, 0),
        "50 to 100": (25, 0, 0),
        "100 to 150": (25, 0, 0),
        ">= 150": (26, 0, 1),
    }


def test_numbers_take_the_bins_that_are_given():
    assert counts(heights(own={"expr": "h", "bins": [11]}), "own") == {"< 11": (10, 0, 0), ">= 11": (90, 0, 1)}


def test_a_measurement_of_the_labels_that_is_named_gets_quartiles():
    assert list(counts(heights(depth_m={}), "depth_m")) == ["< 3.2", "3.2 to 6.4", "6.4 to 9.5", ">= 9.5"]


def test_built_in_reasons_are_no_slices_until_they_are_named():
    assert set(sliced().slices["attribute"]) == {"all", "overlap", "time", "weather"}


def test_a_box_within_a_hundredth_of_a_side_is_at_the_edge():
    boxes = [[4, 100, 9, 9], [5, 100, 9, 9], [100, 390, 9, 7], [390, 100, 30, 9]]
    result = run([target(box) for box in boxes], [found([0, 0, 9, 9])], IMAGES[:1], attributes={"at_edge": {}})
    assert counts(result, "at_edge") == {"false": (1, 0, 0), "true": (3, 0, 1)}


def test_crowding_counts_an_images_targets_without_ignored_ones():
    targets = [target(A, 1), target(TALL, 1), target(A, 2), target(X, 2, iscrowd=1)]
    result = run(targets, [found(A, image=3)], IMAGES, attributes={"crowding": {}})
    assert counts(result, "crowding") == {"0": (0, 0, 1), "1": (1, 0, 0), "2": (2, 0, 0)}


def test_a_property_of_the_labels_comes_before_the_built_in_reason_of_its_name():
    result = run([target(A, aspect="front")], [], attributes={"aspect": {}})
    assert list(counts(result, "aspect")) == ["front"]


def test_two_attributes_of_images_are_crossed():
    assert counts(sliced(weather={"cross": ["time"]}), "weather & time") == {
        "rain & day": (2, 1, 1),
        "rain & night": (2, 1, 1),
        "sun & night": (2, 1, 1),
    }


def test_a_crossed_slice_bears_its_share_of_the_false_positives_of_the_attribute_that_they_have():
    result = sliced(clear={"expr": "occlusion = 'none'", "cross": ["weather"]})
    # In the rain there are two false positives, and half of the targets are clear.
    got = row(result.slices, attribute="clear & weather", value="true & rain", iou_threshold=0.5, deployed=True)
    assert (got["tp"], got["fp"], got["precision"]) == (2, None, pytest.approx(2 / (2 + 1)))


@pytest.mark.parametrize("names", ["tall=false, weather=rain", "weather=rain, tall=false"])
def test_a_floor_names_two_crossed_attributes_in_either_order(names):
    result = sliced(tall={"expr": "h > 2 * w", "cross": ["weather"]})
    (floor,) = detslice.judge(None, result, floors=[f"{names}: precision >= 0.7"]).floors
    assert (floor.targets, floor.value, floor.passed) == (2, pytest.approx(2 / 3), False)


def test_a_floor_on_two_attributes_that_are_not_crossed_says_how_to_cross_them():
    with pytest.raises(detslice.InputError, match=r"not crossed with 'time'.*cross"):
        detslice.judge(None, sliced(), floors=["weather=rain, time=day: recall >= 0.5"])


@pytest.mark.parametrize("seed", range(3))
def test_the_size_as_an_expression_gives_every_figure_of_the_sizes(seed):
    result = detslice.evaluate(*random_scene(seed), attributes={"own": "size"})
    for table in (result.slices, result.slice_ap, result.errors):
        own = table.filter(attribute="own").drop("size", "attribute").rename({"value": "size"})
        sizes = table.filter(pl.col("size") != "all", occlusion="all", attribute="all").select(own.columns)
        assert_frame_equal(own, sizes, check_row_order=False)


@pytest.mark.parametrize("seed", range(3))
def test_the_objects_of_a_crossed_slice_are_those_that_its_counts_count(seed):
    result = detslice.evaluate(*random_scene(seed), attributes={"wide": {"expr": "w > h", "cross": ["weather"]}})
    key = select("wide=true, weather=sun", result)
    got = row(result.slices, **key, iou_threshold=0.5, score_threshold=0)
    targets, predictions = (in_slice(result, table, key).collect() for table in ("targets", "predictions"))
    assert (targets["outcome"] != "ignored").sum() == got["targets"] > 0
    assert (~predictions["outcome"].is_in(["correct", "ignored"])).sum() == got["fp"] > 0


def test_a_baseline_without_the_slice_is_sliced_as_its_candidate_is():
    rng = np.random.default_rng(0)
    targets = [target(A, image) for image in range(200)]
    hits = [found(A, 0.9, image) for image in range(200)]
    tall = [found([200, 10, 10, 40], 0.8, image) for image in range(200) if rng.random() < 0.5]
    baseline = run(targets, hits + tall[:5], range(200))
    candidate = run(targets, hits + tall, range(200), attributes={"tall": "h > 2 * w"})
    got = row(detslice.compare(baseline, candidate), attribute="tall", value="true", metric="false_positives")
    assert (got["baseline"], got["candidate"], got["verdict"]) == (5 / 200, len(tall) / 200, "regressed")


def test_a_broad_slice_that_happens_to_hold_a_regression_does_not_lead_it():
    # Half of the tall targets are lost, and a few others. All of those, and many more, are on the left.
    rng = np.random.default_rng(0)
    is_tall = rng.random(1500) < 0.15
    is_left = rng.random(1500) < np.where(is_tall, 1, 0.6)
    targets, hits = one_per_image(np.ones(1500, dtype=bool), h=np.where(is_tall, 45, 20), x=np.where(is_left, 10, 300))
    kept = hits.filter(rng.random(1500) >= np.where(is_tall, 0.5, 0.005 * is_left))
    attributes = {"tall": "h > 2 * w", "left": "x < 100"}
    leads = detslice.compare(*(detslice.evaluate(targets, each, attributes=attributes) for each in (hits, kept)))
    assert leads.filter("lead").select("attribute", "value").rows() == [("tall", "true")]


@pytest.mark.parametrize(
    ("text", "value"),
    [("tall", "true"), ("row < 50", "< 50"), ("row=<50", "< 50"), ("aspect<0.5", "tall boxes (aspect < 0.5)")],
)
def test_a_slice_can_be_named_as_people_would_type_it(text, value):
    assert select(text, sliced(tall="h > 2 * w", row={"expr": "y", "bins": [50]}))["value"] == value


def test_a_polars_expression_survives_a_pickle_and_a_comparison():
    result = sliced(tall=pl.col("h") > 2 * pl.col("w"))
    assert "tall" in detslice.compare(result, pickle.loads(pickle.dumps(result)))["attribute"]


def test_adding_a_slice_to_a_stored_night_matches_nothing_again(tmp_path):
    paths = save(tmp_path, labels(TARGETS, IMAGES), PREDICTIONS)
    evaluated(tmp_path, paths)
    night = evaluated(tmp_path, paths, settings={"attributes": {"tall": "h > 2 * w and weather = 'rain'"}})
    assert not {"raw_predictions", "valid_rows", "matches", "official_figures"} & set(night.made)
    assert counts(detslice.load(night.store.root), "tall")["true"] == (2, 0, 1)


def test_the_command_line_takes_names_and_expressions_with_bins_and_floors(tmp_path, cli):
    paths = save(tmp_path, labels(TARGETS, IMAGES), PREDICTIONS)
    slices = [
        "--slice",
        "tall: h > 2 * w",
        "--slice",
        "flat = w > 2 * h",
        "--slice",
        "aspect",
        "--slice",
        "y < 50",
        "--set",
        "attributes.aspect.bins=[1]",
    ]
    status, out, _ = cli("evaluate", *paths, *slices, "--floor", "tall=true: recall >= 0.5")
    assert (status, "fails: it is 0.000, on 3 targets" in out) == (3, True)
    result = detslice.load(tmp_path / "results")
    assert (counts(result, "aspect")["< 1"], counts(result, "y < 50")["true"]) == ((3, 0, 1), (3, 3, 0))


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("x in (select x from read_csv('{file}'))", "cannot hold a query|no function"),
        ("x in (FROM \"read_csv\"('{file}'))", "cannot hold a query"),
        ("\"read_csv\"('{file}') > x", "no function"),
        ("read_csv/**/('{file}')", "cannot read"),
        ("x > 1 -- and more", "cannot read"),
        ("__import__('os').system('true')", "cannot read|no function"),
        ("h > avg(h)", "no function 'avg'"),
        ("10 < h < 30", "cannot be chained"),
        ("h > 2 w", "lacks an operator"),
        ("h > 2w", "cannot read"),
        ("h > 1 & w > 1", "Write `and`"),
        ("h >", "cannot read"),
        ("", "cannot read"),
        ("1 > 0", "must name the columns"),
        ("h" + " + h" * 1000, "may have 2,000 characters"),
        ("(" * 50 + "h" + ")" * 50, "nested 40 deep"),
        ("wether = 'rain'", "Did you mean 'weather'"),
        ('weather = "hail"', "Text goes in single quotes"),
        ("score > 0.5", "A missed target has no score"),
        ("weather > 3", "weather holds text, such as 'rain'"),
        ("brightness < 0.2", "no image could be read"),
        ("truncation > 0", "the labels do not give it"),
        (pl.col("h").mean(), "for each row"),
        (pl.all(), "must name the columns"),
        (3, "an expression is text"),
    ],
)
def test_an_expression_that_cannot_be_a_slice_is_refused_by_its_cause(tmp_path, expression, message):
    (tmp_path / "x.csv").write_text("x\n10\n")
    given = expression.format(file=tmp_path / "x.csv") if isinstance(expression, str) else expression
    with pytest.raises(detslice.InputError, match=message):
        sliced(own={"expr": given})


def test_an_expression_cannot_take_the_name_of_a_property():
    with pytest.raises(detslice.InputError, match="Give the expression another name"):
        sliced(weather="h > w")


def test_the_edge_cannot_be_sliced_without_the_images_sizes():
    with pytest.raises(detslice.InputError, match="sizes are unknown"):
        run([target(A)], [], attributes={"at_edge": {}})


def test_an_expression_that_sets_nothing_apart_is_remarked_on():
    assert "'own' is 'false' for every image, so it sets none apart." in sliced(own="weather = 'hail'").account.remarks
