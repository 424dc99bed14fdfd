import pytest

import detslice
from tests.support.kitti import line, write_folder


@pytest.fixture
def folders(tmp_path):
    """A car, a van and a DontCare region, each under a `Car` prediction; and a car outside the split."""
    car, van, region = (10, 10, 60, 60), (100, 10, 150, 60), (200, 0, 400, 100)
    first = [line("Car", car, occluded=2), line("Van", van), line("DontCare", region, occluded=-1)]
    guesses = [line("Car", box, score=9 - n) for n, box in enumerate([car, van, van, (210, 10, 240, 40)])]
    write_folder(tmp_path / "labels", {"000001": first, "000002": [], "000003": [line("Car", car)]})
    write_folder(tmp_path / "results", {"000001": guesses, "000003": []})
    (tmp_path / "val.txt").write_text("000001\r\n\r\n000002\r\n")
    return tmp_path


def test_vans_and_dont_care_regions_are_ignored_for_cars(folders):
    result = detslice.evaluate(folders / "labels", folders / "results", images=folders / "val.txt", classes=["car"])
    assert result.predictions["outcome"].to_list() == ["correct", "ignored", "background", "ignored"]
    assert result.images["image_id"].to_list() == ["000001", "000002"]
    assert result.targets.select("class_name", "labelled_as", "outcome", "occlusion").rows() == [
        ("Car", None, "found", "heavy"),
        ("Car", "Van", "ignored", "none"),
        ("DontCare", "DontCare", "ignored", "unknown"),
    ]


def test_a_van_is_still_a_target_of_its_own_class(folders):
    result = detslice.evaluate(folders / "labels", folders / "results")
    assert result.by_class.select("class_name", "targets").rows() == [("Car", 2), ("Van", 1)]


def test_a_short_line_is_named_by_file_and_line(folders):
    (folders / "results" / "000003.txt").write_text("\nCar -1 -1 0 10 10\n")
    with pytest.raises(detslice.InputError, match=r"000003\.txt, line 2"):
        detslice.evaluate(folders / "labels", folders / "results")


def test_labels_given_as_predictions_are_refused(folders):
    with pytest.raises(detslice.InputError, match="the last being the score"):
        detslice.evaluate(folders / "labels", folders / "labels")
