"""Which properties become slices, and under which values."""

import polars as pl
import pytest

import detslice
from tests.support.scenes import A, advised, found, run, target

IMAGES = range(120)
TARGETS, PREDICTIONS = [target(A, image) for image in IMAGES], [found(A, image=image) for image in IMAGES]


def in_labels(name, value_of, predictions=PREDICTIONS, **settings):
    return run(TARGETS, predictions, [{"id": image, name: value_of(image)} for image in IMAGES], **settings)


def in_table(name, value_of, predictions=PREDICTIONS, **settings):
    table = pl.DataFrame({"id": IMAGES, name: map(value_of, IMAGES)})
    return run(TARGETS, predictions, IMAGES, image_attributes=table, **settings)


def sizes(result, name):
    return dict(result.slice_ap.filter(class_name="all", attribute=name).select("value", "targets").rows())


def test_bins_of_large_numbers_keep_their_digits():
    bins = {"bins": [1_700_000_030, 1_700_000_060, 1_700_000_090.5]}
    assert sizes(in_table("taken", lambda n: 1_700_000_000 + n, attributes={"taken": bins}), "taken") == {
        "< 1700000030": 30,
        "1700000030 to 1700000060": 30,
        "1700000060 to 1700000090.5": 31,
        ">= 1700000090.5": 29,
    }


@pytest.mark.parametrize("source", [in_labels, in_table])
def test_values_that_differ_in_case_or_spaces_are_one_spelled_the_commonest_way(source):
    spellings = ["heavy rain", "heavy rain", "Heavy Rain", " HEAVY  RAIN", "Sun", "Unknown"]
    assert sizes(source("sky", lambda n: spellings[n % 6]), "sky") == {"heavy rain": 80, "Sun": 20, "unknown": 20}


@pytest.mark.parametrize("source", [in_labels, in_table])
def test_a_property_called_source_is_sliced(source):
    assert sizes(source("source", lambda n: "ab"[n % 2]), "source") == {"a": 60, "b": 60}


@pytest.mark.parametrize("name", ["name", "width", "stem"])
def test_words_in_a_column_that_could_describe_the_file_are_sliced(name):
    table = pl.DataFrame({"file_name": map(str, IMAGES), name: ["a", "b"] * 60})
    assert sizes(run(TARGETS, PREDICTIONS, IMAGES, image_attributes=table), name) == {"a": 60, "b": 60}


def test_the_keys_of_an_images_metadata_are_its_own():
    assert sizes(in_labels("meta", lambda n: {"sky": "ab"[n % 2]}), "sky") == {"a": 60, "b": 60}


def test_measurements_in_the_users_table_are_cut_at_their_quartiles():
    assert sizes(in_table("speed", lambda n: f"{n / 2}" if n else "n/a"), "speed") == {
        "< 15": 29,
        "15 to 30": 30,
        "30 to 45": 30,
        ">= 45": 30,
        "unknown": 1,
    }


@pytest.mark.parametrize(
    ("name", "value_of", "values"), [("site", lambda n: f"s{n % 21}", 21), ("camera_id", lambda n: n % 30, 30)]
)
def test_words_and_ids_in_the_users_table_are_sliced_if_they_repeat(name, value_of, values):
    assert len(sizes(in_table(name, value_of), name)) == values


@pytest.mark.parametrize(("value_of", "values"), [(lambda n: f"s{n % 21}", 21), (lambda n: n / 2, 4)])
def test_a_property_of_the_labels_that_is_not_sliced_comes_with_the_setting_that_slices_it(value_of, values):
    (remark,) = in_labels("my site", value_of).account.remarks
    assert len(sizes(in_labels("my site", value_of, **advised(remark)), "my site")) == values


@pytest.mark.parametrize("source", [in_labels, in_table])
def test_a_property_that_cannot_be_sliced_is_named(source):
    assert "'comment'" in source("comment", lambda n: f"picture {n}").account.remarks[-1]


@pytest.mark.parametrize("source", [in_labels, in_table])
@pytest.mark.parametrize("value_of", [lambda n: "day" if n < 70 else "night", lambda n: n % 2])
def test_a_group_of_day_and_night_is_an_attribute_and_gets_verdicts(source, value_of):
    baseline = source("group", value_of)
    blind = source("group", value_of, [guess for guess in PREDICTIONS if value_of(guess["image_id"]) == value_of(0)])
    rows = detslice.compare(baseline, blind).filter(attribute="group", class_name="all", metric="recall")
    assert (baseline.catalog.unit, rows.filter(verdict="regressed")["value"].to_list()) == (
        "image",
        [str(value_of(119))],
    )


@pytest.mark.parametrize(
    ("value_of", "unit"), [(lambda n: f"clip{n // 40}", "stretch"), (lambda n: "x" * (n % 30 + 1), "group")]
)
def test_a_group_that_names_videos_is_the_unit(value_of, unit):
    assert in_table("group", value_of).catalog.unit == unit
