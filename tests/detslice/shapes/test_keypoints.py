"""Keypoints, held to pycocotools and to arithmetic."""

import math

import numpy as np
import pytest

import detslice
from detslice import InputError
from tests.support.scenes import advised, figure, labels
from tests.support.shapes import POSE, TEN, by_pycocotools, one, person, pose, random_poses, sized, summary_of

LEFT_WRIST, RIGHT_WRIST = 9, 10


def scored(targets, predictions, **settings):
    return detslice.evaluate(labels(targets, sized()), predictions, shape="keypoints", **settings)


def with_wrist_at(place, score=0.9):
    points = POSE.copy()
    points[LEFT_WRIST] = place
    return one(keypoints=pose(points=points), score=score)


@pytest.mark.parametrize("seed", range(16))
def test_summary_equals_pycocotools(seed):
    document, predictions = random_poses(seed, with_boxes=seed % 2)
    result = detslice.evaluate(document, predictions, shape="keypoints")
    assert summary_of(result) == pytest.approx(by_pycocotools(document, predictions, "keypoints"), abs=1e-9)


def test_summary_has_cocos_ten_figures_in_their_order():
    assert list(summary_of(detslice.evaluate(*random_poses(0)))) == TEN


def test_the_users_sigmas_give_what_they_give_in_pycocotools():
    document, predictions = random_poses(1)
    sigmas = np.linspace(0.02, 0.2, 17)
    expected = by_pycocotools(document, predictions, "keypoints", kpt_oks_sigmas=sigmas)
    assert expected != by_pycocotools(document, predictions, "keypoints")
    assert summary_of(detslice.evaluate(document, predictions, sigmas=sigmas.tolist())) == pytest.approx(
        expected, abs=1e-9
    )


@pytest.mark.parametrize(("cap", "ap"), [(None, 0), (30, 0), (100, 1 / 31)])
def test_the_cap_is_20_unless_another_is_given(cap, ap):
    far_off = [one(keypoints=pose(points=POSE + 200 + step), score=0.9) for step in range(30)]
    right = one(keypoints=pose(), score=0.5)
    assert figure(scored([person()], [*far_off, right], max_detections=cap)) == pytest.approx(ap)


def test_oks_follows_its_formula():
    result = scored([person()], [with_wrist_at(POSE[LEFT_WRIST] + (6, 8))])
    assert result.predictions["iou"].item() == pytest.approx((16 + math.exp(-100 / (8 * 0.062**2 * 5000))) / 17)


def test_wrong_keypoints_in_the_right_box_score_zero():
    upside_down = one(bbox=[0, 0, 100, 100], keypoints=pose(points=100 - POSE), score=0.9)
    sides = labels([person()], sized()), [upside_down]
    assert [figure(detslice.evaluate(*sides, shape=shape)) for shape in ("box", "keypoints")] == [1, 0]


def test_one_labelled_joint_is_found_by_a_point_beside_it():
    target = one(bbox=[0, 0, 100, 100], area=5000, keypoints=[50, 50, 2])
    assert figure(scored([target], [one(keypoints=[53, 54, 1], score=0.9)], sigmas=0.1), "AP75") == 1


def test_a_label_without_an_area_fills_53_percent_of_its_box():
    assert scored([one(bbox=[0, 0, 100, 200], keypoints=pose())], []).targets["area"].item() == pytest.approx(10600)


def test_a_label_without_a_labelled_joint_is_ignored():
    assert scored([person(), person(flags=0)], []).targets["outcome"].to_list() == ["missed", "ignored"]


@pytest.mark.parametrize(("hidden", "level"), [(0, "none"), (1, "none"), (2, "partial"), (5, "partial"), (6, "heavy")])
def test_occlusion_is_the_share_of_the_labelled_joints_that_is_hidden(hidden, level):
    flags = [1] * hidden + [2] * (15 - hidden) + [0, 0]
    assert scored([person(flags=flags)], []).targets.select("occlusion", "visibility").row(0) == (
        level,
        pytest.approx(1 - hidden / 15),
    )


def test_stated_occlusion_comes_before_the_flags():
    assert scored([person(occlusion=2)], []).targets["occlusion"].item() == "heavy"


def test_flags_of_only_0_and_1_say_nothing_of_occlusion():
    assert scored([person(flags=1)], []).targets["occlusion"].item() == "unknown"


def test_other_skeletons_than_cocos_ask_for_sigmas():
    sides = [one(bbox=[0, 0, 50, 50], keypoints=[5, 5, 2] * 4)], [one(keypoints=[5, 5, 1] * 4, score=0.9)]
    with pytest.raises(InputError, match="4 keypoints") as raised:
        scored(*sides)
    assert advised(str(raised.value).partition("Ultralytics")[2]) == {"sigmas": 0.25}


def test_sigmas_must_be_one_for_each_joint():
    with pytest.raises(InputError, match="`sigmas` has 2 numbers, but targets has 17 keypoints"):
        scored([person()], [], sigmas=[0.1, 0.1])


def test_a_categorys_own_sigmas_and_names_are_used():
    document = labels([one(bbox=[0, 0, 50, 50], area=100, keypoints=[5, 5, 2])], sized())
    document["categories"][0] |= {"keypoints": ["tip"], "sigmas": [0.5]}
    result = detslice.evaluate(document, [one(keypoints=[15, 5, 1], score=0.9)])
    assert result.joint_errors.filter(class_name="all", joint="tip")["similarity"].item() == pytest.approx(
        math.exp(-0.5)
    )


NEIGHBOUR = (0, 300)


@pytest.mark.parametrize(
    ("place", "outcome"),
    [
        (POSE[LEFT_WRIST] + (0, 4), "good"),  # exp(-16 / 153.76) = 0.90
        (POSE[LEFT_WRIST] + (0, 8), "jitter"),  # 0.66
        (POSE[LEFT_WRIST] + (0, 12), "miss"),  # 0.39
        (POSE[RIGHT_WRIST] + (0, 8), "left_for_right"),
        (POSE[RIGHT_WRIST] + (0, 12), "miss"),
        (POSE[LEFT_WRIST] + NEIGHBOUR, "other_object"),
        (POSE[RIGHT_WRIST] + NEIGHBOUR, "other_object"),
        (POSE[0] + NEIGHBOUR, "miss"),
    ],
)
def test_a_joints_outcome_says_where_its_point_lies(place, outcome):
    table = scored([person(), person(NEIGHBOUR)], [with_wrist_at(place)]).joint_errors
    assert table.filter(class_name="c1", joint="left_wrist").select("joints", outcome).row(0) == (1, 1)


def test_joints_are_counted_only_for_predictions_at_the_operating_score():
    assert scored([person()], [with_wrist_at((0, 0), score=0.4)]).joint_errors.is_empty()


def test_a_joints_outcomes_add_up_to_the_labelled_joints_of_the_answered_targets():
    document, predictions = random_poses(2)
    result = detslice.evaluate(document, predictions, score=0)
    answered = result.targets.filter(
        (result.targets["outcome"] == "found") | (result.targets["error"] == "localization")
    )
    total = result.joint_errors.filter(class_name="all", joint="all").row(0, named=True)
    outcomes = sum(total[name] for name in ("good", "jitter", "left_for_right", "other_object", "miss"))
    assert total["joints"] == outcomes == sum(document["annotations"][row]["num_keypoints"] for row in answered["row"])


def test_areas_that_are_all_zero_are_not_stated():
    assert scored([person() | {"area": 0}], []).targets["area"].item() == pytest.approx(5300)


def test_a_label_without_a_box_has_the_area_around_its_points():
    assert scored([one(keypoints=pose())], []).targets["area"].item() == 96 * 96


@pytest.mark.parametrize("flag", [{"num_keypoints": 0}, {"ignored_object": 1, "num_keypoints": 17}])
def test_a_label_is_ignored_if_its_fields_say_so(flag):
    result = detslice.evaluate(labels([one(keypoints=pose(), **flag)], sized()), [one(keypoints=pose(), score=0.9)])
    assert result.targets["outcome"].item() == "ignored"
