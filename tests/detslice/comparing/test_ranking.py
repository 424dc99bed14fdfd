import functools

import numpy as np
import pytest

import detslice
from tests.support.scenes import row
from tests.support.world import WORLD, evaluate

HANDICAPS = {"weak": 0.4, "first twin": 0, "second twin": 0, "specialist": np.array([0.6, -0.6, 0.6, 0.6])}


@functools.cache
def models():
    return {
        name: evaluate(WORLD.predictions(number, handicap=handicap * 0.9), intervals=True)
        for number, (name, handicap) in enumerate(HANDICAPS.items())
    }


@functools.cache
def ranking():
    return detslice.rank(models())


def test_models_are_ordered_by_their_own_ap_with_its_interval():
    own = [
        (name, *(row(result.slice_ap)[key] for key in ("ap", "ap_low", "ap_high"))) for name, result in models().items()
    ]
    assert ranking().models.select("model", "ap", "ap_low", "ap_high").rows() == sorted(
        own, key=lambda entry: -entry[1]
    )


def test_equally_good_models_share_a_rank():
    ranks = dict(ranking().models.select("model", "rank").rows())
    assert (ranks["first twin"], ranks["second twin"], ranks["weak"] > 2) == (1, 1, True)


def test_the_gap_is_to_the_first_and_lies_in_its_interval():
    first, *others = ranking().models.to_dicts()
    assert [entry["gap"] for entry in others] == pytest.approx([entry["ap"] - first["ap"] for entry in others])
    assert all(entry["gap_low"] < entry["gap"] < entry["gap_high"] for entry in others)


def test_only_the_specialist_beats_all_others_and_only_in_its_class():
    assert set(ranking().wins.select("model", "class_name").rows()) == {("specialist", "2")}


def test_the_order_in_which_models_are_given_changes_no_rank():
    backwards = detslice.rank(dict(reversed(models().items())))
    assert backwards.models.select("rank", "model").equals(ranking().models.select("rank", "model"))


@pytest.mark.parametrize("count", [1, 11])
def test_too_few_or_too_many_models_are_refused(count):
    with pytest.raises(detslice.InputError, match="from 2 to 10"):
        detslice.rank({str(number): models()["weak"] for number in range(count)})
