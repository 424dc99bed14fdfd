"""Which checkpoints are run, and what becomes of their output. tests/dagster_detslice runs real commands."""

import json
import os
import shutil
from pathlib import Path

import pytest

import detslice
from detslice.project.config import Project
from detslice.project.lookout import Watch
from detslice.project.night import Night
from detslice.project.pending import survey
from detslice.project.predicting import predict
from detslice.project.submit import submit
from detslice.store import fingerprint
from detslice.store.folder import Store
from tests.support.checkpoints import configure, model_lines, train
from tests.support.small_project import bad, good


def copy(words):
    shutil.copy(words[2], words[3])


def look(folder):
    project = Project.load(folder / "detslice.toml")
    return survey(project, Store(project.results))


def run_pending(folder, command=copy):
    """Returns the commands that were run."""
    project, commands = Project.load(folder / "detslice.toml"), []

    def run(words, _):
        commands.append(words)
        return command(words)

    for request in look(folder).to_predict:
        predict(project, Store(project.results), request.night, run)
    return commands


def predictions(folder):
    """Those that wait to be evaluated, by their day."""
    requests = (night.request for night in look(folder).pending)
    return {request.date.day: json.loads(Path(request.predictions.path).read_text()) for request in requests}


def test_a_checkpoint_is_run_once_and_its_output_is_its_nights_predictions(tmp_path):
    configure(tmp_path)
    train(tmp_path, 1, good()), train(tmp_path, 2, bad())
    assert [len(run_pending(tmp_path)) for _ in range(2)] == [2, 0]
    assert predictions(tmp_path) == {1: good(), 2: bad()}


def test_the_same_checkpoint_under_another_date_is_a_night_but_is_not_run_again(tmp_path):
    configure(tmp_path)
    train(tmp_path, 1, good()), train(tmp_path, 2, good())
    assert (len(run_pending(tmp_path)), predictions(tmp_path)) == (1, {1: good(), 2: good()})


def test_deleted_output_is_not_copied_back_from_a_night_with_the_same_checkpoint(tmp_path):
    configure(tmp_path)
    train(tmp_path, 1, good()), train(tmp_path, 2, good())
    run_pending(tmp_path)
    shutil.rmtree(next(tmp_path.glob("results/_predictions/*/2026-03-02")))
    assert len(run_pending(tmp_path)) == 1


def test_a_checkpoint_that_is_replaced_replaces_its_nights_predictions(tmp_path):
    configure(tmp_path)
    for content in (bad(), good(), bad()):
        train(tmp_path, 1, content)
        assert (len(run_pending(tmp_path)), predictions(tmp_path)) == (1, {1: content})


def test_predictions_stay_when_their_checkpoint_is_cleared_away_or_the_command_is_edited(tmp_path):
    configure(tmp_path)
    first, _ = train(tmp_path, 1, good()), train(tmp_path, 2, bad())
    run_pending(tmp_path)
    first.unlink()
    configure(tmp_path, lines=model_lines("runs/{date}/best.pt", "--half"))
    assert (run_pending(tmp_path), list(predictions(tmp_path))) == ([], [1, 2])


def test_deleting_a_nights_output_runs_its_checkpoint_again_and_a_tick_sees_the_new_one(tmp_path, monkeypatch):
    def seen_by_a_tick():
        watch = Watch(Store(tmp_path / "results"), quiet_seconds=0)
        (night,) = survey(Project.load(tmp_path / "detslice.toml"), watch.store, watch).pending
        watch.remember()
        return night.id

    monkeypatch.setattr(fingerprint, "TRUST_AFTER_SECONDS", -1)
    configure(tmp_path)
    train(tmp_path, 1, good())
    run_pending(tmp_path)
    first = seen_by_a_tick()
    shutil.rmtree(next(tmp_path.glob("results/_predictions/*/2026-03-01")))
    assert len(run_pending(tmp_path, lambda words: Path(words[3]).write_text("[]") and None)) == 1
    assert first != seen_by_a_tick() == look(tmp_path).pending[0].id


def test_a_new_name_for_the_output_runs_only_the_checkpoints_that_were_not_evaluated(tmp_path):
    configure(tmp_path)
    train(tmp_path, 1, good()), train(tmp_path, 2, bad())
    run_pending(tmp_path)
    Night(submit(Store(tmp_path / "results"), look(tmp_path).pending[0].request)).make("evaluations")
    configure(tmp_path, 'predict_output = "results.json"')
    assert [request.date.day for request in look(tmp_path).to_predict] == [2]


def test_two_checkpoints_of_one_day_are_named_and_only_one_is_run(tmp_path):
    configure(tmp_path)
    train(tmp_path, 1, good()), train(tmp_path, 1, bad(), "runs/20260301/best.pt")
    assert ([len(run_pending(tmp_path)) for _ in range(2)], "of one day" in look(tmp_path).problems[0]) == (
        [1, 0],
        True,
    )


def test_at_a_fixed_path_new_content_is_a_night_that_is_never_before_the_last(tmp_path):
    configure(tmp_path, lines=model_lines("best.pt"))
    for content, written_on, runs, expected in ((good(), 5, 1, [5]), (good(), 6, 0, [5]), (bad(), 2, 1, [5])):
        os.utime(train(tmp_path, 0, content, "best.pt"), (0, (written_on - 1) * 86400))
        assert (len(run_pending(tmp_path)), predictions(tmp_path)) == (runs, dict.fromkeys(expected, content))


def test_a_checkpoint_and_an_output_may_both_be_folders(tmp_path):
    configure(tmp_path, 'predict_output = "labels"', lines=model_lines("runs/{date}"))
    train(tmp_path, 1, [])
    run_pending(tmp_path, lambda words: Path(words[3], "1.txt").write_text("c1 0.9 0 0 9 9") and None)
    (night,) = look(tmp_path).pending
    assert os.listdir(night.request.predictions.path) == ["1.txt"]


def test_a_file_name_stays_one_word_and_is_never_filled_in(tmp_path):
    folder = tmp_path / "a b; rm $(x) {output} 'c"
    folder.mkdir()
    configure(folder, lines='checkpoint = "{date}.pt"\npredict = "run -v --weights={checkpoint} {output} {date}"')
    checkpoint = train(folder, 1, [], "2026-03-01.pt")
    (words,) = run_pending(folder, lambda words: Path(words[3]).write_text("[]") and None)
    assert [*words[:3], *words[4:]] == ["run", "-v", f"--weights={checkpoint}", "2026-03-01"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (lambda words: copy(words) or "ended with the exit status 1.", "`predict` of yolo ended with the exit status"),
        (lambda words: os.mkdir(words[3]), "made {output} a folder"),
        (lambda words: None, "ended without writing to {output}"),
        (lambda words: copy(words) or (Path(words[2]).write_text("[]") and None), "changed while it was being run"),
    ],
)
def test_a_command_that_goes_wrong_leaves_no_predictions(tmp_path, command, message):
    configure(tmp_path)
    train(tmp_path, 1, good())
    with pytest.raises(detslice.InputError, match=message):
        run_pending(tmp_path, command)
    assert (predictions(tmp_path), len(look(tmp_path).to_predict)) == ({}, 1)


def test_a_path_that_matches_no_checkpoint_stops_the_gate(tmp_path):
    configure(tmp_path)
    train(tmp_path, 1, good(), "runs/2026-03-01/last.pt")
    assert "no file matches" in look(tmp_path).untested[0]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("", "either `predictions`, or `checkpoint`"),
        ('predictions = "p"\ncheckpoint = "c"', "either `predictions`, or `checkpoint`"),
        (f'{model_lines()}\n[execution]\nexecutor = "celery"', "Raise `redelivery_seconds` above 7200"),
        ('checkpoint = "c"', "needs the command `predict`"),
        ('predictions = "p"\npredict_minutes = 5', "`predict_minutes` needs a `checkpoint`"),
        ('checkpoint = "c"\npredict = "run {checkpoint}"', "must have {output}"),
        ('checkpoint = "c"\npredict = "run {chekpoint} {output}"', "unknown placeholder {chekpoint}"),
        ('checkpoint = "c"\npredict = "run {checkpoint} > {output}"', "no shell runs this command"),
        ('checkpoint = "c"\npredict = "run \'{checkpoint} {output}"', "No closing quotation"),
        ('checkpoint = "c"\npredict = "run {checkpoint} {image_folder} {output}"', "sets no `image_folder`"),
        ('checkpoint = "c"\npredict = "run {checkpoint} {output}"\npredict_output = "../x"', "predict_output"),
    ],
)
def test_mistakes_in_the_project_file_are_named(tmp_path, lines, message):
    with pytest.raises(detslice.InputError, match=message):
        Project.load(configure(tmp_path, lines=lines or "#"))
