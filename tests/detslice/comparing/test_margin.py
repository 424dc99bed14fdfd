"""Proof of no harm. Each image has one target, so the figures can be worked out by hand."""

import math
import re

import pytest

import detslice
from tests.support.scenes import A, B, found, row, run, target

RECALL = {"metrics": ["recall"]}


def model(images, missed=(), of_class_two=0, missed_of_class_two=0):
    targets = [*(target(A, n) for n in range(images)), *(target(B, n, 2) for n in range(of_class_two))]
    finds = [found(A, image=n) for n in range(images) if n not in missed]
    finds += [found(B, image=n, label=2) for n in range(missed_of_class_two, of_class_two)]
    return run(targets, finds, range(images), (1, 2))


@pytest.mark.parametrize(("missed", "answer"), [(0, 0), (5, 0), (18, 4), (60, 3)])
def test_shown_harmless_undecided_and_shown_worse(missed, answer):
    # 5 of 1,000: 0.005 + sqrt((1.645 sqrt(5))² + 3²) / 1000 = 0.0097. With 18 it is 0.0256, and the loss is under 0.02.
    assert detslice.judge(model(1000), model(1000, range(missed)), margin=0.02, **RECALL).answer == answer


def test_the_bound_of_the_proof_is_in_the_table():
    entry = row(detslice.compare(model(1000), model(1000, range(5)), margin=0.02, **RECALL), metric="recall")
    assert entry["delta_low"] == pytest.approx(-0.005 - math.hypot(1.6449 * 5**0.5, math.log(20)) / 1000, abs=1e-6)


def test_agreement_on_few_targets_is_no_proof_and_says_how_many_more_images_it_takes():
    # By the rule of three, 150 targets show a margin of 0.02.
    gate = detslice.judge(model(100), model(100), margin=0.02, **RECALL)
    assert (gate.answer, re.search(r"about (\d+) more images", gate.doubt)[1]) == (4, "50")
    assert detslice.judge(model(150), model(150), margin=0.02, **RECALL).answer == 0


@pytest.mark.parametrize(("scope", "answer"), [({}, 3), ({"margin_on": "overall"}, 0)])
def test_each_class_must_be_shown_unless_told_otherwise(scope, answer):
    # 20 of class 2's 200 targets are lost, which is under 0.01 of all 2,200.
    pair = model(2000, of_class_two=200), model(2000, of_class_two=200, missed_of_class_two=20)
    assert detslice.judge(*pair, margin=0.02, **RECALL, **scope).answer == answer


def test_a_class_with_too_few_targets_cannot_be_shown():
    gate = detslice.judge(model(1000, of_class_two=5), model(1000, of_class_two=5), margin=0.02)
    assert (gate.answer, "of c2" in gate.doubt) == (4, True)


def test_a_loss_beyond_the_margin_that_may_be_noise_promises_no_number_of_images():
    gate = detslice.judge(model(100, range(10)), model(100, range(10, 24)), margin=0.02, **RECALL)
    assert (gate.answer, "already measured beyond it" in gate.doubt) == (4, True)


def test_a_floor_does_not_stand_in_for_a_margin_without_a_baseline():
    assert detslice.judge(None, model(1000), margin=0.02, floors=["recall >= 0.1"]).answer == 4


def test_labels_without_targets_show_no_margin():
    empty = run([], [found(A, image=n) for n in range(100)], range(100))
    assert detslice.judge(empty, empty, margin=0.02).answer == 4
