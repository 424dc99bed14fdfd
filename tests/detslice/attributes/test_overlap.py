import pytest

from tests.support.scenes import run, target

PERSON, HELMET = [0, 0, 100, 200], [30, -4, 40, 40]  # a tenth of the helmet sticks out


def overlaps(*targets):
    return run(list(targets), [], declared=[1, 2]).targets["overlap"].to_list()


def test_a_box_inside_one_of_another_class_is_not_hidden_by_it():
    assert overlaps(target(PERSON), target(HELMET, label=2))[1] == 0


def test_a_box_inside_one_of_its_own_class_is():
    assert overlaps(target(PERSON), target(HELMET))[1] == pytest.approx(0.9)


def test_a_box_that_only_reaches_into_one_of_another_class_is():
    assert overlaps(target(PERSON), target([80, 0, 40, 40], label=2))[1] == 0.5


def test_a_part_can_still_be_hidden_by_a_third_box():
    assert overlaps(target(PERSON), target(HELMET, label=2), target([60, -4, 40, 40], label=2))[1] == 0.25
