"""Advice fits where it is shown: following it there gives the setting that was meant."""

import shlex
import tomllib

import pytest
import typer

from detslice.cli import app
from detslice.cli.options import settings_from
from detslice.model import advice
from detslice.model.settings import Settings
from tests.support.scenes import advised

EVALUATE = typer.main.get_command(app).commands["evaluate"]
ADVICE = [
    ("prediction_boxes", "xyxy"),
    ("class_ids", "-1"),
    ("prediction_offset", -1),
    ("sparse_predictions", True),
    ("target_columns", ["image", "x1", "_"]),
    ("prediction_columns", {"image": "my frame"}),
    ("prediction_classes", {"1": "cat", "18": "dog"}),
    ("prediction_classes", ["tv, or monitor", "a=b"]),
    ("class_map", {"traffic light": "it's `$(x)`", "é": ""}),
]


def from_flags(text):
    return settings_from(EVALUATE.make_context("evaluate", ["t", "p", *shlex.split(text)]).params)


@pytest.mark.parametrize(("key", "value"), ADVICE)
def test_as_a_flag(key, value):
    assert from_flags(advice.as_flags(advice.setting(key, value))) == Settings.parse({key: value})


@pytest.mark.parametrize(("key", "value"), ADVICE)
def test_as_a_line_of_the_project_file(key, value):
    assert tomllib.loads(advice.setting(key, value).strip("`")) == {key: value}


@pytest.mark.parametrize(("key", "value"), ADVICE[:-1])
def test_as_a_keyword(key, value):
    assert advised(advice.as_keywords(advice.setting(key, value))) == {key: value}


def test_one_entry_of_a_table():
    text = advice.setting("my speed", {"bins": [1.5]}, under="attributes")
    assert from_flags(advice.as_flags(text)) == Settings.parse({"attributes": {"my speed": {"bins": [1.5]}}})


def test_every_key_that_is_said_to_have_a_flag_has_one_and_no_other():
    flags = {parameter.name for parameter in EVALUATE.params}
    assert flags & {*Settings.model_fields, "images", "image_attributes", "image_folder"} == set(advice.WITH_A_FLAG)


def test_a_name_that_only_looks_like_advice_stays_as_it_is():
    assert advice.as_flags("the class `iou is low` and `colour = 3`") == "the class `iou is low` and `colour = 3`"
