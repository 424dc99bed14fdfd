"""Every row is accounted for. What a broken file and a broken model could both show is scored, and suspected."""

import numpy as np
import polars as pl
import pytest

import detslice
from detslice.read import arrow_files
from tests.support.scenes import A, B, advised, figure, found, labels, random_scene, run, target

IMAGES, CLASSES = range(100), range(9)


def yard(per_image=3):
    """A perfect model on 100 images, with the nine classes in turn."""
    places = [(image, n) for image in IMAGES for n in range(per_image)]
    targets = [target([30 * n, image, 20, 20], image, turn % 9) for turn, (image, n) in enumerate(places)]
    return targets, [truth | {"score": 1 - turn / 1000} for turn, truth in enumerate(targets)]


def on_yard(targets, predictions, **settings):
    return run(targets, predictions, IMAGES, CLASSES, **settings)


def test_a_clean_pair_has_nothing_to_say():
    result = on_yard(*yard())
    assert (result.notes, result.account.lines) == (
        [],
        ["Labels: 300 rows read: all evaluated.", "Predictions: 300 rows read: all evaluated."],
    )


@pytest.mark.parametrize("seed", range(6))
def test_each_row_is_counted_under_what_became_of_it(seed):
    document, predictions = random_scene(seed)
    predictions.append(found([0, 0, -1, 1], image=1))
    account = detslice.evaluate(
        document, predictions, images=range(1, 6), classes=["c1", "c2"], on_invalid="drop"
    ).account

    def expected(rows):
        on_images = [row for row in rows if row["image_id"] <= 5]
        kept = [row for row in on_images if row["category_id"] <= 2]
        apart = {
            "ignored": sum(row.get("iscrowd", 0) for row in kept),
            "left out with their images": len(rows) - len(on_images),
            "left out with their classes": len(on_images) - len(kept),
            "invalid": sum(row["bbox"][2] < 0 for row in kept),
        }
        return len(rows), len(rows) - sum(apart.values()), {reason: n for reason, n in apart.items() if n}

    for ledger, rows in ((account.targets, document["annotations"]), (account.predictions, predictions)):
        assert (ledger.read, ledger.evaluated, ledger.apart) == expected(rows)


@pytest.mark.parametrize("per_image", [1, 6])
def test_a_file_that_stops_early_is_scored_and_suspected(per_image):
    targets, predictions = yard(per_image)
    result = on_yard(targets, [guess for guess in predictions if guess["image_id"] < 70])
    assert (figure(result, "AR100"), result.account.images_without_predictions) == (pytest.approx(0.7, abs=0.01), 30)
    assert "No predictions on 30 of 100 images" in result.notes[0]
    assert "from '70' to '99'" in result.account.suspicions[0]


def test_a_model_that_is_blind_on_half_the_images_is_scored_and_suspected():
    targets = [target(A, image) for image in range(400)]
    predictions = [found(A, 0.1 * n, image) for image in range(0, 400, 2) for n in range(6)]
    result = run(targets, predictions, range(400))
    assert (figure(result, "AR100"), "200 of 400 images" in result.account.suspicions[0]) == (0.5, True)
    assert run(targets, predictions, range(400), sparse_predictions=True).account.suspicions == []
    assert run(targets, predictions, range(400), images=range(0, 400, 2)).account.suspicions == []


@pytest.mark.parametrize("recall", [0.3, 0.6, 0.9])
@pytest.mark.parametrize("seed", range(5))
def test_a_model_that_misses_at_random_is_not_suspected(seed, recall):
    targets, predictions = yard(2)
    is_found = np.random.default_rng(seed).random(len(predictions)) < recall
    assert (
        on_yard(targets, [guess for guess, kept in zip(predictions, is_found, strict=True) if kept]).account.suspicions
        == []
    )


def test_leaving_classes_out_leaves_no_image_without_predictions():
    assert on_yard(*yard(), classes=["c0"]).account.images_without_predictions == 0


@pytest.mark.parametrize("side", [0, 1])
def test_rows_that_are_written_twice_count_twice_until_the_advice_is_taken(side):
    scene = list(yard())
    scene[side] = scene[side] * 2
    result = on_yard(*scene)
    ledger = (result.account.targets, result.account.predictions)[side]
    assert (ledger.duplicates, figure(result) < 0.8) == (300, True)
    cured = on_yard(*scene, **advised(result.account.suspicions[0]))
    assert (figure(cured), cured.account.suspicions) == (1, [])


def test_boxes_that_differ_only_in_score_class_or_image_are_no_duplicates():
    predictions = [found(A), found(A, 0.8), found(A, label=2), found(A, image=2)]
    assert run([target(A)], predictions, [1, 2], [1, 2]).account.predictions.duplicates == 0


@pytest.mark.parametrize("duplicates", ["count", "drop"])
def test_duplicates_are_found_across_the_batches_of_a_large_file(tmp_path, monkeypatch, duplicates):
    monkeypatch.setattr(arrow_files, "BATCH_ROWS", 70)
    targets, predictions = yard()
    pl.DataFrame(predictions + predictions[:100]).write_parquet(tmp_path / "p.parquet")
    ledger = on_yard(targets, tmp_path / "p.parquet", duplicates=duplicates).account.predictions
    assert (ledger.duplicates, ledger.evaluated) == (100, 400 if duplicates == "count" else 300)


@pytest.mark.parametrize("moves", [{2: 5, 5: 2}, {1: 4, 4: 7, 7: 1}])
def test_a_few_swapped_classes_are_scored_and_named_with_the_order_that_cures_them(moves):
    targets, predictions = yard()
    swapped = [guess | {"category_id": moves.get(guess["category_id"], guess["category_id"])} for guess in predictions]
    result = on_yard(targets, swapped)
    (suspicion,) = result.account.suspicions
    assert (figure(result), "swapped" in suspicion) == (pytest.approx(1 - len(moves) / 9), True)
    assert figure(on_yard(targets, swapped, **advised(suspicion))) == 1


@pytest.mark.parametrize("is_swapped", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_a_swap_shows_through_a_model_that_mistakes_a_quarter_of_its_classes(seed, is_swapped):
    targets, predictions = yard()
    rng = np.random.default_rng(seed)
    for guess in predictions:
        label = guess["category_id"] if rng.random() > 0.25 else int(rng.integers(9))
        guess["category_id"] = 7 - label if is_swapped and label in (2, 5) else label
    assert bool(on_yard(targets, predictions).account.suspicions) == is_swapped


def test_a_swap_of_classes_that_score_low_is_found_too():
    targets, predictions = yard(9)
    for guess in predictions:
        if guess["category_id"] in (2, 5):
            guess.update(category_id=7 - guess["category_id"], score=guess["score"] / 100)
    assert "swapped" in on_yard(targets, predictions).account.suspicions[0]


def named(names, **more):
    return pl.DataFrame({"image": range(len(names)), "class": names, "bbox": [A] * len(names), **more})


@pytest.mark.parametrize(("ours", "theirs", "rows"), [("aeroplane", "airplane", 1), ("sofa", "couch", 5)])
def test_a_class_under_another_name_is_found_by_its_spelling_or_by_its_boxes(ours, theirs, rows):
    truth, guesses = named(["car", *[ours] * rows]), named(["car", *[theirs] * rows], score=0.9)
    account = detslice.evaluate(truth, guesses).account
    assert account.classes_without_predictions == {ours: theirs}
    assert figure(detslice.evaluate(truth, guesses, **advised(account.suspicions[0]))) == 1


def test_a_class_that_declaring_labels_call_otherwise_is_refused_with_the_one_that_it_lies_on():
    truth, guesses = labels([target(A, image) for image in range(5)], range(5)), named(["pedestrian"] * 5, score=0.9)
    with pytest.raises(detslice.InputError) as refusal:
        detslice.evaluate(truth, guesses)
    assert advised(str(refusal.value)) == {"class_map": {"pedestrian": "c1"}}


def test_a_class_that_declaring_labels_spell_otherwise_is_refused_with_the_nearest_name():
    truth = labels([target(A, 0), target(A, 1, 2)], [0, 1]) | {
        "categories": [{"id": 1, "name": "car"}, {"id": 2, "name": "aeroplane"}]
    }
    with pytest.raises(detslice.InputError, match="'aeroplane' for 'airplane'") as refusal:
        detslice.evaluate(truth, named(["car", "airplane"], score=0.9))
    assert figure(detslice.evaluate(truth, named(["car", "airplane"], score=0.9), **advised(str(refusal.value)))) == 1


def test_a_class_that_the_model_never_finds_is_named_but_not_suspected():
    account = run([target(A), target(B, label=2)], [found(A)], declared=[1, 2]).account
    assert (account.suspicions, account.remarks) == ([], ["Targets but no predictions in 1 class: 'c2'."])


def test_a_class_that_the_labels_spell_in_two_ways_is_pointed_out():
    account = detslice.evaluate(named(["car", "car."]), named(["car", "car"], score=0.9)).account
    assert account.remarks[0].endswith("The nearest predicted name to 'car.' is 'car'.")


def test_images_that_the_predictions_call_otherwise_are_suspected_with_the_nearest_name():
    truth = named(["car"] * 30).with_columns(image=pl.format("im_{}.jpg", "image"))
    renamed = (
        pl.when(pl.int_range(30) % 3 == 0).then(pl.col("image").str.replace(".jpg", " copy.jpg")).otherwise("image")
    )
    account = detslice.evaluate(truth, truth.with_columns(image=renamed, score=0.9)).account
    assert "If 'im_0 copy.jpg' is the labels' 'im_0.jpg'" in account.suspicions[0]


def test_images_that_only_the_predictions_name_are_counted():
    account = detslice.evaluate(named(["car"] * 10), named(["car"] * 20, score=0.9)).account
    assert (account.images_only_in_predictions, "Only the predictions name 10" in account.suspicions[0]) == (10, True)


@pytest.mark.parametrize(
    ("ids", "joined", "is_suspected"), [(range(60), 60, False), (range(150), 100, False), (range(50, 150), 50, True)]
)
def test_attribute_rows_are_counted_and_suspected_if_both_sides_have_strays(ids, joined, is_suspected):
    account = on_yard(*yard(), image_attributes=pl.DataFrame({"id": ids, "sky": "sun"})).account
    assert (account.attribute_rows, account.joined_attribute_rows) == (len(ids), joined)
    assert bool(account.suspicions) == is_suspected
