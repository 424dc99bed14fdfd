import numpy as np
import pytest
import torch
from polars.testing import assert_frame_equal
from pycocotools import mask
from torch.overrides import TorchFunctionMode

import detslice
from detslice.attributes.overlap import covered_cells
from detslice.geometry import GEOMETRIES
from detslice.geometry.box import UprightBoxes
from detslice.match import greedy
from detslice.ops import pairs
from detslice.ops.boxes import Boxes
from detslice.ops.ranking import falling
from tests.support.scenes import A, X, figure, found, random_scene, run, target


def boxes_of(array, image=None):
    image = torch.zeros(len(array), dtype=torch.int64) if image is None else torch.tensor(image)
    return Boxes(image, image * 0, *torch.tensor(array, dtype=torch.float64).T.contiguous())


@pytest.mark.parametrize("least", [0.0, 0.1, 0.5, 0.9])
@pytest.mark.parametrize("seed", range(6))
def test_the_window_search_finds_every_pair_with_pycocotools_iou(seed, least, monkeypatch):
    monkeypatch.setattr(pairs, "CHUNK", 64)
    rng = np.random.default_rng(seed)
    spread = [[200, 20], [20, 200], [60, 60]][seed % 3]
    step = 0.1 if seed < 3 else 5  # a coarse grid puts pairs exactly on the threshold
    a, b = (np.hstack([rng.random((90, 2)) * spread, rng.random((90, 2)) * 60]) // step * step for _ in "ab")
    images, region = rng.integers(0, 2, (2, 90)), rng.random(90) < 0.1
    chunks = pairs.overlapping(boxes_of(a, images[0]), boxes_of(b, images[1]), least, region=torch.tensor(region))
    got = {(i, j): iou for chunk in chunks for i, j, iou in zip(*(c.tolist() for c in chunk), strict=True)}
    table = mask.iou(a, b, region.astype(np.uint8)) * (images[0][:, None] == images[1])
    assert got == {(i, j): table[i, j] for i, j in zip(*np.nonzero((table >= least) & (table > 0)), strict=True)}


def test_a_chain_longer_than_the_round_limit_is_settled():
    # Each prediction prefers the target that the one before it took, and must fall back on its own.
    links = 5 * greedy.MAX_ROUNDS
    targets = [target([4 * n, 0, 20, 20]) for n in range(links)]
    predictions = [found([4 * n - 3, 0, 20, 20], 1 - n / 1000) for n in range(links)]
    assert run(targets, predictions).targets["prediction"].to_list() == list(range(links))


@pytest.mark.parametrize("seed", range(4))
def test_rounds_and_the_single_pass_agree(seed, monkeypatch):
    scene = random_scene(seed)
    expected = detslice.evaluate(*scene)
    expected = expected.predictions, expected.summary
    monkeypatch.setattr(greedy, "MAX_ROUNDS", seed)
    result = detslice.evaluate(*scene)
    assert_frame_equal(result.predictions, expected[0])
    assert_frame_equal(result.summary, expected[1])


def test_negative_scores_and_negative_zero_sort_as_numbers():
    values = torch.tensor([-1.5, -0.0, 3.0, 0.0, -7.0, 1e-300], dtype=torch.float64)
    assert falling(values).tolist() == [2, 5, 1, 3, 0, 4]


def test_every_outcome():
    targets = [target(A), target([50, 50, 20, 20], label=2), target([200, 200, 50, 50], iscrowd=1)]
    expected = {
        "correct": A,
        "duplicate": [11, 10, 20, 20],
        "localization": [20, 10, 20, 20],
        "classification": [50, 50, 20, 20],
        "both": [60, 50, 20, 20],
        "ignored": [210, 210, 5, 5],
        "background": X,
    }
    result = run(targets, [found(box, 0.9 - n / 10) for n, box in enumerate(expected.values())], declared=[1, 2])
    assert result.predictions["outcome"].to_list() == list(expected)
    assert result.predictions["target"].to_list() == [0, 0, 0, 1, 1, 2, None]
    assert result.targets.select("outcome", "error").rows() == [
        ("found", None),
        ("missed", "classification"),
        ("ignored", None),
    ]


def test_an_ignored_object_absorbs_one_prediction_and_a_region_any_number():
    twice = [found(A, 0.9), found(A, 0.8)]
    assert run([target(A, difficult=1)], twice).predictions["outcome"].to_list() == ["ignored", "background"]
    assert run([target(A, iscrowd=1)], twice).predictions["outcome"].to_list() == ["ignored", "ignored"]


def test_a_miss_under_a_found_neighbour_of_its_class_is_marked():
    beside = [18, 10, 20, 20]  # IoU 12 / 28 with A
    targets = [target(A), target(beside), target(beside, label=2), target(X)]
    result = run(targets, [found(A)], declared=[1, 2])
    assert result.targets["under_neighbour"].to_list() == [False, True, False, False]


def test_cover_is_the_union_of_the_other_boxes():
    scene = [[0, 0, 100, 100], [0, 0, 50, 50], [25, 0, 50, 50], [500, 0, 10, 10], [5, 5, 0, 0]]
    assert covered_cells(boxes_of(scene)).tolist() == [150, 400, 400, 0, 0]


class DividingAsCudaDoes(TorchFunctionMode):
    """CUDA divides a tensor by a scalar through the scalar's reciprocal."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        if function.__name__ in ("div", "__truediv__") and isinstance(arguments[1], int | float):
            return arguments[0] * (1 / arguments[1])
        return function(*arguments, **(keywords or {}))


@pytest.mark.parametrize(("width", "share", "level"), [(10, 0.1, "none"), (35, 0.35, "partial"), (40, 0.4, "heavy")])
def test_an_overlap_on_an_edge_is_the_same_however_a_device_divides(width, share, level):
    # A strip of that width covers the left of a box that is 100 wide.
    with DividingAsCudaDoes():
        covered = run([target([0, 0, 100, 100]), target([0, 0, width, 100])], []).targets.row(0, named=True)
    assert (covered["overlap"], covered["attributes"]) == (share, [{"attribute": "overlap", "value": level}])


class Widths(UprightBoxes):
    """A made-up geometry: two shapes are as alike as their widths, wherever their bounds overlap."""

    def candidates(self, other, least, classes, region):
        return super().candidates(other, 0.0, classes, region)

    def similarity(self, other, candidates, region):
        ours, theirs = self.bounds.w[candidates.a], other.bounds.w[candidates.b]
        return torch.minimum(ours, theirs) / torch.maximum(ours, theirs)


def test_matching_takes_its_similarity_from_the_geometry(monkeypatch):
    # The first prediction is 16 wide to the target's 20, and its bounds have an IoU of only 1 / 719 with it.
    # The second has an IoU of 0.45, and by its width falls just as short.
    monkeypatch.setitem(GEOMETRIES, "box", Widths)
    result = run([target(A), target(X)], [found([29, 29, 16, 20]), found([300, 300, 9, 20], 0.8)])
    assert result.predictions.select("outcome", "iou").rows() == [("correct", 0.8), ("localization", 0.45)]
    assert figure(result, "AP75") == 51 / 101


def test_boxes_piled_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(pairs, "MAX_PAIRS", 50)
    with pytest.raises(detslice.InputError, match="on top of each other"):
        run([target(A)] * 10, [found(A)] * 10).table("targets")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize(("seed", "protocol"), list(enumerate(["coco", "voc07", "voc12", "kitti", "citypersons"])))
def test_cuda_gives_the_same_tables(seed, protocol):
    scene = random_scene(seed)
    on_cpu, on_gpu = (detslice.evaluate(*scene, protocol=protocol, device=device) for device in ("cpu", "cuda"))
    for name in ("targets", "predictions", "slices", "slice_ap", "summary"):
        assert_frame_equal(on_gpu.table(name), on_cpu.table(name), check_exact=True)
