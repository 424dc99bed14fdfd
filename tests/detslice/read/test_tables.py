import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

import detslice
from detslice.read import arrow_files
from tests.support.scenes import figure, random_scene


def flat(rows):
    return pl.DataFrame(
        [{**row, **dict(zip("xywh", map(float, row["bbox"]), strict=True)), "bbox": None} for row in rows]
    ).drop("bbox")


@pytest.mark.parametrize("form", ["polars", "arrow", "lazy", "parquet", "ipc", "corners", "bbox"])
def test_every_form_of_table_gives_the_json_result(form, tmp_path, monkeypatch):
    monkeypatch.setattr(arrow_files, "BATCH_ROWS", 37)
    document, predictions = random_scene(0)
    for row in predictions:
        row["bbox"][3] = round(row["bbox"][3])  # so that corners hold it exactly
    sides = []
    for name, rows in (("t", document["annotations"]), ("p", predictions)):
        frame = flat(rows).with_columns(class_name=pl.format("c{}", "category_id"))
        x, y, w, h = map(pl.col, "xywh")
        if form in ("parquet", "ipc"):
            getattr(frame, f"write_{form}")(tmp_path / f"{name}.{form}")
        sides.append(
            {
                "polars": frame,
                "arrow": frame.to_arrow(),
                "lazy": frame.lazy(),
                "corners": frame.with_columns(X1=x, Y1=y, X2=x + w, Y2=y + h).drop(*"xywh", "category_id"),
                "bbox": frame.with_columns(bbox=pl.concat_list(x, y, w, h)).drop(*"xywh"),
            }.get(form, tmp_path / f"{name}.{form}")
        )
    result = detslice.evaluate(*sides, images=pl.DataFrame(document["images"]))
    assert_frame_equal(result.slices, detslice.evaluate(document, predictions).slices, check_row_order=False)


def test_flat_tables_count_every_image_and_class_on_either_side():
    box = {"x": 0, "y": 0, "w": 9, "h": 9}
    targets = pl.DataFrame([{"image_id": 1, "category_id": 1, **box}])
    predictions = pl.DataFrame({"image_id": [1, 2, 1], "category_id": [1, 1, 5], "score": [0.8, 0.9, 0.1], **box})
    result = detslice.evaluate(targets, predictions)
    assert (figure(result), result.by_class["class_name"].to_list()) == (0.5, ["1", "5"])
    with pytest.raises(detslice.InputError, match="share no image"):
        detslice.evaluate(targets, predictions.with_columns(image_id=7))
    with pytest.raises(detslice.InputError, match="share no class"):
        detslice.evaluate(targets, predictions.with_columns(category_id=pl.lit("dog")))
    with pytest.raises(detslice.InputError, match="no score column"):
        detslice.evaluate(targets, targets)


@pytest.mark.parametrize(("dtype", "side"), [(torch.float16, 300), (torch.bfloat16, 300), (torch.int32, 50_000)])
def test_narrow_number_types_are_widened(dtype, side):
    item = {"boxes": torch.tensor([[0, 0, side, side]], dtype=dtype), "labels": torch.tensor([0])}
    result = detslice.evaluate([item], [{**item, "scores": torch.tensor([0.5], requires_grad=True)}])
    assert (figure(result), result.targets["iou"].item()) == (1, 1)


def test_torchvision_lists_pair_by_position_and_may_be_empty():
    box, nothing = np.array([[0, 0, 9, 9]]), torch.empty(0)
    targets = [
        {"boxes": box, "labels": [1], "image_id": torch.tensor([1]), "iscrowd": [0], "weather": "rain"},
        {"boxes": box, "labels": [1], "image_id": torch.tensor([0]), "iscrowd": [0], "weather": "sun"},
    ]
    predictions = [
        {"boxes": box, "labels": [1], "scores": [0.9]},
        dict.fromkeys(["boxes", "labels", "scores"], nothing),
    ]
    result = detslice.evaluate(targets, predictions)
    assert result.targets.select("image_id", "outcome").rows() == [("1", "found"), ("0", "missed")]
    assert "weather" in result.slices["attribute"]
    with pytest.raises(detslice.InputError, match="targets for 2 images and predictions for 1"):
        detslice.evaluate(targets, predictions[:1])
    with pytest.raises(detslice.InputError, match=r"predictions\[0\]: 'scores' has shape \(2,\)"):
        detslice.evaluate(targets, [{**predictions[0], "scores": [1, 2]}, predictions[1]])
