import datetime
import random

import pytest

import detslice
from detslice.model.night_key import NightKey

DAY = datetime.date(2026, 6, 7)


def test_a_night_is_written_with_its_date_first_and_its_model_last():
    assert str(NightKey(DAY, "street", "yolo v8.2")) == "2026-06-07 street/yolo v8.2"


def test_any_names_come_back_and_hold_nothing_that_dagster_reads_as_a_list_or_a_range():
    rng = random.Random(0)
    for _ in range(500):
        dataset, model = ("".join(rng.choices('a2F行 %/,.|"[]\n', k=rng.randint(1, 6))) for _ in "dm")
        written = str(night := NightKey(DAY, dataset, model))
        assert NightKey.parse(written) == night
        assert not any(sign in written for sign in (",", "...", "[", "]", "|", '"', "\n"))


def test_names_that_a_file_name_cannot_hold_still_get_files_of_their_own():
    assert NightKey(DAY, "街", "甲").file_name != NightKey(DAY, "街", "乙").file_name


@pytest.mark.parametrize("text", ["2026-06-07", "2026-13-07 a/b", "../../etc", "2026-06-07 a/b/c"])
def test_other_text_is_refused(text):
    with pytest.raises(detslice.InputError, match="is not a night"):
        NightKey.parse(text)
