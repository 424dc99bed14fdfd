"""Simulated nights, each a retraining. benchmarks/simulation.py counts many more of them."""

import pytest

from benchmarks.histories import HARMFUL, HARMLESS, TURN, verdicts
from detslice.model.verdict import ENOUGH_RUNS


def test_an_improvement_raises_the_bar_and_keeps_the_noise_that_was_learned():
    nights = list(verdicts(HARMLESS["An improvement on night 9"], seed=0, trusted=ENOUGH_RUNS))
    improved, after = nights[TURN : TURN + 2]
    assert (improved.standing, after.bar) == ("raises", [improved.comparisons["candidate_id"][0]])
    assert after.noise_runs > 5
    assert sum(night.regressed for night in nights[3:]) <= 1


@pytest.mark.parametrize("title", HARMFUL)
def test_the_last_night_of_a_harmful_history_fails(title):
    *_, last = verdicts(HARMFUL[title], seed=0, trusted=ENOUGH_RUNS)
    assert last.regressed
