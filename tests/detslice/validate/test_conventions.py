import numpy as np
import pytest

import detslice
from tests.support.scenes import advised, figure, found, random_scene, run, target

WIDTH, HEIGHT = 1280, 720
SIZED = [{"id": n, "width": WIDTH, "height": HEIGHT} for n in range(10)]
BARE = list(range(10))
WRONG = {
    "xyxy": lambda x, y, w, h: [x, y, x + w, y + h],
    "cxcywh": lambda x, y, w, h: [x + w / 2, y + h / 2, w, h],
    "xywh-normalized": lambda x, y, w, h: [x / WIDTH, y / HEIGHT, w / WIDTH, h / HEIGHT],
}


def street(of_targets=None, of_predictions=None, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    boxes = np.hstack([rng.random((60, 2)) * [1100, 550], 30 + rng.random((60, 2)) * 130])
    guesses = np.abs(boxes + rng.normal(0, noise, boxes.shape))

    def written(box, spell):
        return spell(*box.tolist()) if spell else box.tolist()

    targets = [target(written(box, of_targets), n % 10) for n, box in enumerate(boxes)]
    return targets, [found(written(box, of_predictions), 1 - n / 100, n % 10) for n, box in enumerate(guesses)]


@pytest.mark.parametrize("layout", WRONG)
@pytest.mark.parametrize("side", ["target", "prediction"])
def test_one_side_in_another_layout_is_refused_with_the_setting_that_reads_it(side, layout):
    scene = street(**{f"of_{side}s": WRONG[layout]})
    for images in (SIZED, BARE):
        with pytest.raises(detslice.InputError, match=f"Use `{side}_boxes='{layout}'`"):
            run(*scene, images)
    assert figure(run(*scene, SIZED, **{f"{side}_boxes": layout})) == pytest.approx(figure(run(*street(), SIZED)))


@pytest.mark.parametrize("images", [SIZED, BARE])
def test_corners_on_both_sides_are_refused(images):
    with pytest.raises(detslice.InputError, match="two corners"):
        run(*street(WRONG["xyxy"], WRONG["xyxy"]), images)


def test_one_box_cannot_show_corners_but_leaving_the_image_is_noted():
    scene = (
        [target([100, 100, 150, 150])],
        [found([120, 100, 170, 150])],
        [{"id": 1, "width": 200, "height": 200}],
    )
    assert "outside the image" in run(*scene).notes[0]
    assert figure(run(*scene, target_boxes="xyxy", prediction_boxes="xyxy")) == 0


def test_normalized_boxes_never_all_land_in_small():
    scene = [target([0.1, 0.1, 0.5, 0.5])], [found([0.1, 0.1, 0.5, 0.5])]
    image = [{"id": 1, "width": 640, "height": 480}]
    with pytest.raises(detslice.InputError, match="look normalized"):
        run(*scene, image)
    result = run(*scene, image, target_boxes="xywh-normalized", prediction_boxes="xywh-normalized")
    assert (figure(result, "APl"), figure(result, "APs")) == (1, None)
    result = run(*scene)
    assert (figure(result), figure(result, "APs"), result.by_size["size"].to_list()) == (1, None, ["unknown"])


@pytest.mark.parametrize(
    "resize",
    [
        lambda x, y, w, h: [x / 2, y / 2, w / 2, h / 2],
        lambda x, y, w, h: [x / 2, y * 640 / HEIGHT, w / 2, h * 640 / HEIGHT],
        lambda x, y, w, h: [x / 2, y / 2 + 140, w / 2, h / 2],
        lambda x, y, w, h: [x * 1.5, y * 1.5, w * 1.5, h * 1.5],
    ],
)
def test_predictions_for_resized_images_are_refused(resize):
    with pytest.raises(detslice.InputError, match="resized images"):
        run(*street(of_predictions=resize), SIZED)


@pytest.mark.parametrize("noise", [5, 20, 60, 400])
@pytest.mark.parametrize("seed", range(5))
def test_poor_models_are_scored_not_refused(seed, noise):
    assert figure(run(*street(seed=seed, noise=noise), SIZED)) < 0.8
    assert figure(detslice.evaluate(*random_scene(seed * noise))) < 0.8


def test_images_numbered_from_another_start_are_refused():
    targets, predictions = street()
    shifted = [{**entry, "image_id": entry["image_id"] + 1} for entry in predictions]
    with pytest.raises(detslice.InputError, match="prediction_offset=-1"):
        run(targets, shifted, range(11))
    assert figure(run(targets, shifted, range(11), prediction_offset=-1), "AP50") == 1


def test_class_lists_in_different_orders_are_refused():
    targets, predictions = street()
    for number, (truth, guess) in enumerate(zip(targets, predictions, strict=True)):
        truth["category_id"], guess["category_id"] = number % 4, [2, 3, 1, 0][number % 4]
    with pytest.raises(detslice.InputError, match="another order"):
        run(targets, predictions, BARE, range(4))
    assert figure(run(targets, predictions, BARE, range(4), prediction_classes=["c3", "c2", "c0", "c1"]), "AP50") == 1


def test_the_advice_on_a_class_order_gives_the_right_figure():
    targets, predictions = street()
    for number, (truth, guess) in enumerate(zip(targets, predictions, strict=True)):
        truth["category_id"], guess["category_id"] = number % 4, [2, 3, 1, 0][number % 4]
    with pytest.raises(detslice.InputError) as refusal:
        run(targets, predictions, BARE, range(4))
    assert figure(run(targets, predictions, BARE, range(4), **advised(str(refusal.value))), "AP50") == 1


def test_a_model_that_calls_everything_one_class_is_scored():
    targets, predictions = street()
    targets[0]["category_id"] = 2
    result = run(targets, [guess | {"category_id": 2} for guess in predictions], BARE, [1, 2])
    assert figure(result, class_name="c1") == 0


@pytest.mark.parametrize(
    ("written", "stated"),
    [
        (None, "xywh-normalized"),
        (None, "xyxy"),
        ("xywh-normalized", "xywh"),
        ("xyxy", "xywh"),
        ("xyxy", "xyxy-normalized"),
    ],
)
@pytest.mark.parametrize("side", ["target", "prediction"])
def test_a_stated_layout_that_the_numbers_rule_out_is_refused_with_the_right_one(side, written, stated):
    scene = street(**{f"of_{side}s": WRONG.get(written)})
    with pytest.raises(detslice.InputError) as refusal:
        run(*scene, SIZED, on_invalid="drop", **{f"{side}_boxes": stated})
    assert advised(str(refusal.value)) == {f"{side}_boxes": written or "xywh"}


@pytest.mark.parametrize("wrong", [WRONG["cxcywh"], lambda x, y, w, h: [x / 2, y / 2, w / 2, h / 2]])
def test_a_stated_layout_that_is_possible_but_fits_badly_is_scored_and_suspected(wrong):
    result = run(*street(of_predictions=wrong), SIZED, prediction_boxes="xywh")
    assert (figure(result) < 0.1, "mean IoU would be" in result.account.suspicions[0]) == (True, True)


def test_named_images_that_are_one_off_are_suspected_without_advice_that_could_not_work():
    targets, predictions = street()
    for entry, step in [*((truth, 0) for truth in targets), *((guess, 1) for guess in predictions)]:
        entry["image_id"] = "abcdefghijk"[entry["image_id"] + step]
    suspicion = run(targets, predictions, "abcdefghijk").account.suspicions[0]
    assert ("One image over" in suspicion, "prediction_offset" in suspicion) == (True, False)
