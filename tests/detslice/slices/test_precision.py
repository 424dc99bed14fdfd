"""Whole precision-recall curves."""

import contextlib
import io

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import detslice
from detslice.model.slice_keys import SLICE_KEY
from detslice.report.page.slices import curves
from tests.support.scenes import random_scene


def reference_precision(document, predictions):
    """[IoU thresholds, recall levels, classes]"""
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = document | {"info": {}}
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes([dict(row) for row in predictions]), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
    return evaluation.eval["precision"][:, :, :, 0, -1]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("iou", "level"), [(0.5, 0), (0.75, 5)])
def test_a_classs_curve_is_that_of_pycocotools(seed, iou, level):
    scene = random_scene(seed, images=20, packed=False)
    subject, expected = detslice.evaluate(*scene)._subject(None), reference_precision(*scene)[level]
    for position, name in enumerate(["c1", "c2", "c3"]):
        (answer,) = curves(subject, [(name, "all", "all", "all", "all")], iou)
        np.testing.assert_allclose(answer["candidate"], expected[:, position], atol=5.1e-4)


def test_every_slices_curve_has_its_ap_as_its_mean_height():
    result = detslice.evaluate(*random_scene(4, images=20))
    answers = curves(result._subject(None), result.slice_ap.select(SLICE_KEY).rows(), 0.75)
    heights = [None if answer["candidate"] is None else np.mean(answer["candidate"]) for answer in answers]
    assert heights == pytest.approx(result.slice_ap["ap75"].to_list(), abs=5.1e-4)
