"""The example that opens docs/counting.md."""

import subprocess
import sys

import pytest

import detslice
from tests.support.scenes import row

TARGETS = [{"boxes": [[0, 0, 2, 2], [4, 4, 6, 6]], "labels": [1, 2]}]


def predictions(second):
    return [{"boxes": [[0, 0, 2, 2], second, [0, 0, 1, 1]], "labels": [1, 2, 2], "scores": [0.9, 0.8, 0.7]}]


def test_both_targets_are_found_and_one_prediction_is_false():
    result = detslice.evaluate(TARGETS, predictions([3.5, 3.5, 6, 6]))
    assert result.predictions["outcome"].to_list() == ["correct", "correct", "both"]
    assert result.targets["iou"].to_list() == [1.0, 4 / 6.25]
    counts = row(result.slices, iou_threshold=0.5, score_threshold=0.5)
    assert (counts["precision"], counts["recall"]) == (pytest.approx(2 / 3), 1)


def test_a_shifted_box_is_a_localization_error_and_its_target_is_missed():
    result = detslice.evaluate(TARGETS, predictions([5, 5, 7, 7]))
    assert result.predictions.select("outcome", "target", "iou").row(1) == ("localization", 1, 1 / 7)
    assert result.targets.select("outcome", "score", "error").row(1) == ("missed", None, "localization")


def test_scanning_needs_no_torch():
    subprocess.run(
        [sys.executable, "-c", "import sys, detslice; detslice.scan; sys.exit('torch' in sys.modules)"], check=True
    )


def test_the_python_api_needs_no_dagster_and_writes_nothing(tmp_path):
    program = (
        f"import sys, detslice; detslice.evaluate({TARGETS}, {predictions([4, 4, 6, 6])}).slices;"
        "sys.exit('dagster' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir())
