import os

import pytest

import detslice
from detslice.project.config import Project
from detslice.project.night import Night
from detslice.project.pending import survey
from detslice.project.submit import submit
from detslice.store.folder import Store
from tests.support.projects import CONFIG
from tests.support.scenes import A, labels, save, target


def look(folder, config=CONFIG, files=()):
    save(folder, labels([target(A)]), [])
    (folder / "detslice.toml").write_text(config)
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("[]")
    project = Project.load(folder / "detslice.toml")
    return survey(project, Store(project.results))


def requests(found):
    return [state.request for state in found.pending]


def pending(*arguments, **options):
    return requests(look(*arguments, **options))


def complete(folder, request, stage="report"):
    Night(submit(Store(folder / "results"), request)).make(stage)


def test_a_night_whose_report_was_never_written_is_still_pending(tmp_path):
    (request,) = pending(tmp_path, files=["predictions/2026-03-01.json"])
    complete(tmp_path, request, "evaluations")
    assert [again.id for again in pending(tmp_path)] == [request.id]


def test_going_back_to_earlier_settings_makes_their_evaluation_the_newest(tmp_path):
    ids = []
    for config in (CONFIG, f"{CONFIG}score = 0.3"):
        complete(tmp_path, request := pending(tmp_path, config, ["predictions/2026-03-01.json"])[0])
        ids.append(request.id)
    assert detslice.load(tmp_path / "results").id == ids[1]
    assert (pending(tmp_path), detslice.load(tmp_path / "results").id) == ([], ids[0])


def test_a_pinned_night_comes_before_the_nights_that_need_it(tmp_path):
    files = [f"predictions/2026-03-0{day}.json" for day in (1, 2, 3)]
    found = look(tmp_path, f'{CONFIG}baseline = "yolo@2026-03-02"', files)
    assert [request.date.day for request in requests(found)] == [2, 1, 3]


def test_nights_are_pending_oldest_first_until_they_are_complete(tmp_path):
    names = ["2026-03-10.json", "20260302.json", "2026_3_9.json", "latest.json", "2026-03-11.json.tmp"]
    found = look(tmp_path, files=[f"predictions/{name}" for name in names])
    assert ([request.date.day for request in requests(found)], found.problems) == ([2, 9, 10], [])
    complete(tmp_path, requests(found)[1])
    assert [request.date.day for request in pending(tmp_path)] == [2, 10]


def test_a_date_that_could_be_two_days_is_a_problem(tmp_path):
    assert "YYYY-MM-DD" in look(tmp_path, files=["predictions/01-02-2026.json"]).problems[0]


def test_the_date_may_be_a_folder_and_the_path_may_hold_glob_characters(tmp_path):
    config = CONFIG.replace("predictions/{date}.json", "runs [a]/{date}/out [{date}].json")
    files = ["runs [a]/2026-03-01/out [2026-03-01].json", "runs [a]/2026-03-02/out [2026-03-01].json"]
    assert [request.date.day for request in pending(tmp_path, config, files)] == [1]


def test_a_fixed_path_is_a_new_night_only_when_its_content_changes(tmp_path):
    config = CONFIG.replace("predictions/{date}.json", "out.json")
    (request,) = pending(tmp_path, config, ["out.json"])
    complete(tmp_path, request)
    os.utime(tmp_path / "out.json", (0, 86400))
    assert (pending(tmp_path, config), len(look(tmp_path, config).idle)) == ([], 1)
    (tmp_path / "out.json").write_text("[ ]")
    assert len(pending(tmp_path, config)) == 1


def test_a_baseline_comes_before_its_candidate_and_missing_labels_stop_only_their_models(tmp_path):
    model = '\n[[models]]\nname = "{}"\ndataset = "{}"\npredictions = "predictions/{{date}}.json"\n'
    config = f'{CONFIG}baseline = "old"{model.format("old", "street")}{model.format("x", "gone")}'
    found = look(tmp_path, config + '[datasets.gone]\ntargets = "nowhere.json"', ["predictions/2026-03-01.json"])
    assert [request.model for request in requests(found)] == ["old", "yolo"]
    assert "nowhere.json does not exist" in found.problems[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("predictions =", "predicitons ="), "models.0: unknown key 'predicitons'; did you mean 'predictions'"),
        (("[nightly]", "[nightlie]"), "unknown key 'nightlie'"),
        (("[nightly]", '[nightly]\ntimezone = "Mars"'), "unknown time zone"),
        (('dataset = "street"', 'dataset = "road"'), "names the dataset 'road'"),
        (('name = "yolo"', 'name = "yolo"\ngates = ["recall good"]'), "Cannot read the floor"),
        (("[nightly]", "[nightly"), "not valid TOML"),
    ],
)
def test_mistakes_in_the_project_file_are_named(tmp_path, change, message):
    with pytest.raises(detslice.InputError, match=message):
        look(tmp_path, CONFIG.replace(*change))
