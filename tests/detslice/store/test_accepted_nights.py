"""Which accepted nights make a baseline. The history here is only rows of `evaluations` and verdicts' receipts."""

import datetime

import polars as pl
import pytest

from detslice.model.request import Input, Request
from detslice.model.tables import FORMAT_VERSION, TABLES
from detslice.model.verdict import Baseline, NoBaseline
from detslice.store.accepted import accepted_baseline
from detslice.store.folder import Store
from detslice.store.history import History
from detslice.store.receipts import Receipt, write_receipt
from detslice.store.standings import accept

STANDINGS = {
    ".": "joins",
    "+": "raises",
    "x": "stays_out",
    "A": "stays_out",
    "S": "stays_out",
    "L": "stays_out",
    "l": "stays_out",
}


def request(night, labels, run):
    files = {
        name: Input(path=name, fingerprint=str(content), modified=0)
        for name, content in (("targets", labels), ("predictions", run))
    }
    return Request(dataset="d", model="m", date=datetime.date(2026, 1, 1) + datetime.timedelta(night), **files)


def baseline_after(
    folder, story, labels_change_on=None, unreadable=(), targets=lambda night: 100, run=lambda night: night
):
    """One character a night, and nights are numbered from 0.

    `.` passes, `+` improves, `x` regresses, and `l` regresses by what may be luck. These are accepted by hand:
    `A` after an `x`, `L` after an `l`, and `S` although it could not be compared.
    """
    store = Store(folder)
    *past, tonight = (
        request(n, labels_change_on is not None and n >= labels_change_on, run(n)) for n in range(len(story) + 1)
    )
    for position, (night, letter) in enumerate(zip(past, story, strict=True)):
        row = {
            **night.model_dump(include={"dataset", "model", "date", "requested_at"}),
            "evaluation": night.id,
            "predictions_path": "out.json",
            "predictions_fingerprint": night.predictions.fingerprint,
            "targets_fingerprint": night.targets.fingerprint,
            "settings": night.settings.model_dump_json(),
            "targets": targets(position),
            "format_version": FORMAT_VERSION,
        }
        store.write_table(
            store.file("evaluations", night.id), [pl.DataFrame([row], TABLES["evaluations"].stored_schema)]
        )
        write_receipt(
            store,
            night.id,
            "verdict",
            Receipt(
                decided_by={},
                about={"standing": STANDINGS[letter], "failed": letter == "S", "may_be_luck": letter in "Ll"},
            ),
        )
        if letter in "ASL":
            accept(store, night.id)
    number = {night.id: n for n, night in enumerate(past)}
    chosen = accepted_baseline(History(store), tonight, lambda run: number[run] not in unreadable)
    return chosen if isinstance(chosen, NoBaseline) else chosen.map(number.get)


@pytest.mark.parametrize(
    ("story", "bar", "others"),
    [
        ("...", [0, 1, 2], []),
        (".x.xx", [0, 2], []),
        ("......", [0, 1, 2, 3, 4], []),
        ("." * 14, [0, 1, 2, 3, 4], [[9, 10, 11, 12, 13]]),
        ("." * 33, [3, 4, 5, 6, 7], [[28, 29, 30, 31, 32]]),
        ("....+.", [4, 5], [[0, 1, 2, 3]]),
        ("..+..+", [5], [[2, 3, 4], [0, 1]]),
        ("...xA", [4], [[0, 1, 2]]),
        (".L", [0, 1], []),
        (".ll", [0], [[1, 2]]),
        ("...ll", [0, 1, 2], []),
        ("...S.", [3, 4], []),
    ],
)
def test_the_bar_and_the_other_runs(tmp_path, story, bar, others):
    assert baseline_after(tmp_path, story) == Baseline(bar, others)


@pytest.mark.parametrize(("nights", "bar"), [(10, [0, 1, 2, 3, 4]), (11, [6, 7, 8, 9, 10])])
def test_the_bar_moves_to_new_labels_once_five_nights_have_them(tmp_path, nights, bar):
    assert baseline_after(tmp_path, "." * nights, labels_change_on=6).bar == bar


@pytest.mark.parametrize(("nights", "bar"), [(8, [0, 1, 2, 3, 4]), (9, [6, 7, 8])])
def test_the_bar_moves_to_much_larger_labels_once_three_nights_have_them(tmp_path, nights, bar):
    assert baseline_after(tmp_path, "." * nights, targets=lambda night: 100 if night < 6 else 200 + night).bar == bar


def test_nights_of_the_same_predictions_are_one_run(tmp_path):
    assert baseline_after(tmp_path, "." * 40, run=lambda night: min(night // 5, 2)) == Baseline([4, 9, 39])


def test_nights_that_cannot_be_read_are_passed_over(tmp_path):
    assert baseline_after(tmp_path, "....", unreadable={0, 2}) == Baseline([1, 3])


def test_an_era_that_cannot_be_read_does_not_fall_back_on_a_lower_bar(tmp_path):
    assert baseline_after(tmp_path, "...+", unreadable={3}).failed


def test_regressed_nights_alone_are_no_baseline(tmp_path):
    assert isinstance(baseline_after(tmp_path, "xx"), NoBaseline)
