"""Shapes in the wrong convention are refused or suspected, and those in the right one are not."""

import math

import numpy as np
import pytest

import detslice
from detslice import InputError
from tests.support.scenes import advised, figure, labels
from tests.support.shapes import POSE, SCENES, one, person, pose, sized, turned

DEGREES = np.linspace(-80, 80, 12)
SHIPS = labels([one(n, poly=turned(80, 60, 70, 20, angle)) for n, angle in enumerate(DEGREES)], sized(range(12)))
PEOPLE = labels([person((300, 100), image_id=n) for n in range(12)], sized(range(12), 400, 500))


def ships(angles, size=(70, 20), **settings):
    found = [one(n, rbox=[80, 60, *size, angle], score=0.9) for n, angle in enumerate(angles)]
    return detslice.evaluate(SHIPS, found, **settings)


def people(points):
    found = [one(n, bbox=[300, 100, 100, 100], keypoints=pose(points=points), score=0.9) for n in range(12)]
    return detslice.evaluate(PEOPLE, found, shape="keypoints")


def test_right_angles_and_right_keypoints_are_not_suspected():
    results = (
        ships(np.radians(DEGREES)),
        ships(-DEGREES, prediction_angles="degrees-anticlockwise"),
        people(POSE + np.array([300, 100])),
    )
    assert [(figure(result), result.account.suspicions) for result in results] == [(1, [])] * 3


@pytest.mark.parametrize("shape", SCENES)
def test_a_poor_model_is_not_suspected_of_a_convention(shape):
    document, predictions = SCENES[shape](1)
    assert not [text for text in detslice.evaluate(document, predictions).account.suspicions if "lie o" in text]


def test_degrees_that_are_read_as_radians_are_refused():
    with pytest.raises(InputError, match="the angles reach 80, so they are no radians") as raised:
        ships(DEGREES)
    assert figure(ships(DEGREES, **advised(str(raised.value)))) == 1


def test_radians_that_are_read_as_degrees_are_suspected():
    assert (
        "No angle in predictions is above pi" in ships(np.radians(DEGREES) + 0.01, prediction_angles="degrees").notes[0]
    )


def test_angles_that_turn_the_other_way_are_suspected():
    assert "as if they were mirrored" in ships(-np.radians(DEGREES)).account.suspicions[0]


def test_a_swapped_width_and_height_are_suspected():
    assert "at a right angle" in ships(np.radians(DEGREES), size=(20, 70)).account.suspicions[0]


def test_a_model_that_guesses_its_angles_is_not_suspected():
    assert ships(np.random.default_rng(0).uniform(0, math.pi, 12)).account.suspicions == []


def test_normalized_keypoints_beside_boxes_in_pixels_are_refused():
    with pytest.raises(InputError, match=r"the keypoints are within 0\.\.1, but the boxes are in pixels"):
        people((POSE + np.array([300, 100])) / (500, 400))


@pytest.mark.parametrize("change", [lambda points: points / 2, lambda points: points[:, ::-1]])
def test_keypoints_outside_their_own_boxes_are_suspected(change):
    assert (
        "100% of the keypoints lie outside the boxes"
        in people(change(POSE + np.array([300, 100]))).account.suspicions[0]
    )


def test_polygons_outside_their_own_boxes_are_suspected():
    rows = [one(n, bbox=[80, 60, 40, 40], segmentation=[[20, 15, 30, 15, 25, 25]]) for n in range(12)]
    result = detslice.evaluate(labels(rows, sized(range(12))), [], shape="mask")
    assert "In targets, 100% of the masks lie outside" in result.account.suspicions[0]
