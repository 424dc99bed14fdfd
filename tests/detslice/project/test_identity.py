"""One request has one answer, whatever the folder holds; and a stored thing is made again only if it must be."""

import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import detslice
from detslice.graph import Graph
from detslice.model.settings import Settings
from detslice.project.identity import shared_identity
from detslice.project.night import Night
from detslice.project.night_stages import NIGHT_STAGES
from detslice.project.prune import prunable, remove
from detslice.project.state import SHARED_STAGES
from detslice.protocols import PROTOCOLS
from detslice.query.evaluation import OWN_TABLES
from detslice.store.requests import load_request
from tests.support.projects import assert_tables_equal_the_engines, evaluated, reported, request_for, stored
from tests.support.scenes import A, found, labels, random_scene, save, target
from tests.support.small_project import bad, document, good

CHOICES = {
    "iou": [0.5, 0.42, 0.75],
    "protocol": sorted(PROTOCOLS.keys() - {"lvis"}),
    "max_detections": [100, 11],
    "sizes": [{}, {"by": "height", "edges": [20, 60]}, {"edges": [500], "names": ["near", "far"]}],
    "attributes": [{}, {"weather": {"cross": ["size"]}}, {"overlap": {"bins": [0.5]}}],
    "score_thresholds": [None, [0.1, 0.35, 2]],
    "score": [None, 0.3],
    "classes": [None, ["c1", "c3"]],
    "class_map": [{}, {"c2": "c1"}],
    "min_targets": [30, 3],
}


def drawn_request(rng, folder):
    """Few labels, models and values of each setting, so that requests often share all but one of them."""
    labelled, predictions = random_scene(int(rng.integers(2)), packed=False)
    scale = rng.choice([1, 1, 9, 90])
    settings = {name: values[rng.integers(len(values))] for name, values in CHOICES.items() if rng.random() < 0.35}
    folder.mkdir()
    return save(
        folder, labelled, [{**entry, "score": entry["score"] * float(scale)} for entry in predictions]
    ), settings


@pytest.mark.parametrize("seed", range(3))
def test_memory_a_fresh_folder_and_a_used_folder_give_the_same_tables(tmp_path, seed):
    rng, used = np.random.default_rng(seed), tmp_path / "used"
    for turn in range(6):
        paths, settings = drawn_request(rng, tmp_path / f"inputs{turn}")
        day, expected = int(rng.integers(1, 4)), detslice.evaluate(*paths, **settings)
        fresh = evaluated(tmp_path / f"fresh{turn}", paths, day, settings=settings)
        again = evaluated(used, paths, day, settings=settings, shards=int(rng.integers(1, 5)))
        assert fresh.id == again.id
        for night in (fresh, again):
            assert_tables_equal_the_engines(night.store.root, night.id, expected)
            assert detslice.load(night.store.root, night.id).notes == expected.notes
        if rng.random() < 0.3:
            remove(prunable(again.store, 1).paths)


def test_raw_scores_are_counted_on_their_own_grid_whatever_came_before(tmp_path):
    # Alone, a score of 9 is on a grid from 0 to 9.5, whose middle is 5. After a night of 90s that middle was 50.
    for day, score in ((1, 90), (2, 9)):
        night = evaluated(tmp_path, save(tmp_path, labels([target(A)]), [found(A, score)]), day)
    assert night.tables.by_class.select("score_threshold", "recall").row(0) == (5, 1)


@pytest.mark.parametrize(
    ("settings", "made_again"),
    [
        ({"score": 0.3, "score_thresholds": [0.2], "min_targets": 5}, []),
        ({"sizes": {"by": "height", "edges": [5, 50]}}, ["attributes"]),
        ({"attributes": {"weather": {"cross": ["size"]}}}, ["attributes"]),
        ({"max_detections": 300}, ["official_figures"]),
        ({"protocol": "voc12"}, list(SHARED_STAGES)),  # it decides how corners in plain text are read
        ({"iou": 0.6}, ["matches", "attributes"]),
        ({"classes": ["c1"]}, ["valid_rows", "official_figures", "matches", "attributes"]),
    ],
)
def test_a_new_setting_makes_only_what_depends_on_it(tmp_path, settings, made_again):
    paths = save(tmp_path, document(), good())
    evaluated(tmp_path, paths)
    night = evaluated(tmp_path, paths, settings=settings)
    assert [name for name in SHARED_STAGES if name in night.made] == made_again


def test_the_same_files_in_another_place_are_not_matched_again_but_are_named_rightly(tmp_path):
    predictions, nights = [*good(), found([0, 0, -1, 1])], []
    for name in ("here", "there"):
        (tmp_path / name).mkdir()
        paths = save(tmp_path / name, document(), predictions)
        nights.append(evaluated(tmp_path, paths, model=name, settings={"on_invalid": "drop"}))
    assert "matches" not in nights[1].made
    assert nights[1].tables.rejected["file"].item() == str(paths[1])


def test_a_new_version_of_a_stage_renames_it_and_all_that_follows(tmp_path):
    request = request_for(tmp_path, save(tmp_path, document(), good())).request
    newer = Graph([replace(stage, version=99) if name == "matches" else stage for name, stage in NIGHT_STAGES.items()])
    renamed = [
        name
        for name in SHARED_STAGES
        if shared_identity(newer, name, request) != shared_identity(NIGHT_STAGES, name, request)
    ]
    assert renamed == ["matches", "attributes"]


def test_a_new_floor_makes_only_the_report_again(tmp_path):
    paths = save(tmp_path, document(), bad())
    reported(tmp_path, paths)
    night = reported(tmp_path, paths, floors=["recall >= 0.75"])
    assert night.made == ["report"]
    assert "fails: it is 0.500" in night.store.report(night.id).read_text()


def test_a_verdict_whose_baseline_has_changed_is_missing(tmp_path):
    second = reported(tmp_path, save(tmp_path, document(), bad()), 2, baseline="previous")
    first = reported(tmp_path, save(tmp_path, document(), good()), 1)
    night = Night.open(second.store, second.id)
    assert night.state.missing() == ["verdict", "report"]
    assert (night.verdict.baseline, night.verdict.regressed) == (first.id, True)


def test_a_verdict_against_a_baseline_of_another_name_stays_beside_the_new_one(tmp_path):
    earlier = {name: evaluated(tmp_path, save(tmp_path, document(), good()), model=name).id for name in "ab"}
    paths = save(tmp_path, document(), bad())
    for name in "aba":
        evaluated(tmp_path, paths, baseline=name).make("verdict")
    overall = stored(tmp_path / "results", "comparisons").filter(
        metric="recall", class_name="all", size="all", occlusion="all", attribute="all"
    )
    assert sorted(overall["baseline_id"]) == sorted(earlier.values())


def test_scan_names_a_night_that_has_lost_its_file(tmp_path):
    night = reported(tmp_path, save(tmp_path, document(), good()))
    night.store.file("slices", night.id).unlink()
    with pytest.raises(detslice.InputError, match=f"lost the file of '{night.id}'"):
        detslice.scan(night.store.root, "slices")


def test_notes_are_read_and_not_matched_again_even_after_pruning(tmp_path):
    # The cap of 11 cuts the twelfth prediction, and only matching by COCO's rules could tell.
    paths = save(tmp_path, labels([target(A)]), [found(A, score / 20) for score in range(12)])
    first = reported(tmp_path, paths, 1, settings={"max_detections": 11})
    reported(tmp_path, save(tmp_path, labels([target(A)]), []), 2)
    remove(prunable(first.store, 1).paths)
    assert not list(first.store.root.glob(f"_stages/*/{first.state.place('matches').path.name}*"))
    assert ["cut 1 prediction" in note for note in detslice.load(first.store.root, first.id).notes] == [True]


def test_pruning_keeps_what_a_kept_night_needs_to_be_compared_again(tmp_path):
    first = reported(tmp_path, save(tmp_path, document(), good()), 1)
    second = reported(tmp_path, save(tmp_path, document(), bad()), 2, baseline="previous")
    remove(prunable(first.store, 1).paths)
    night = Night.open(second.store, second.id)
    night.make("verdict", again=True)
    assert (first.store.is_pruned(first.id), night.verdict.regressed) == (True, True)


def test_a_night_whose_shared_stages_were_deleted_is_still_a_baseline(tmp_path):
    reported(tmp_path, save(tmp_path, document(), good()), 1)
    shutil.rmtree(tmp_path / "results" / "_stages")
    assert evaluated(tmp_path, save(tmp_path, document(), bad()), 2, baseline="previous").verdict.regressed


@pytest.mark.parametrize(
    "settings",
    [
        {"sizes": {"by": "height", "edges": [1024, 9216]}},  # the default edges, which this kind must state
        {"sizes": {"by": "share", "edges": [1024, 9216]}},
        *({name: value} for name, values in CHOICES.items() for value in values[1:2]),
        {"prediction_offset": {"a": 0}, "target_columns": {"image": "x"}, "deployed": {"c1": 0.5}},
    ],
)
def test_a_saved_request_loads_as_it_was(tmp_path, settings):
    night = request_for(tmp_path, save(tmp_path, document(), good()), settings=settings)
    loaded = load_request(night.store, night.id)
    assert (loaded.settings, loaded.id) == (Settings.parse(settings), night.id)


def test_sizes_by_height_with_the_default_edges_can_be_stored_and_loaded(tmp_path):
    paths, settings = save(tmp_path, document(), good()), {"sizes": {"by": "height", "edges": [1024, 9216]}}
    evaluated(tmp_path, paths, settings=settings)
    assert detslice.load(tmp_path / "results").by_size.select("size", "targets").rows() == [("small", 120)]


@pytest.mark.parametrize("asked_for", [[], ["summary"], OWN_TABLES])
def test_a_result_can_be_pickled_whatever_it_has_computed(asked_for):
    result = detslice.evaluate(*random_scene(0))
    for table in asked_for:
        result.table(table)
    copy = pickle.loads(pickle.dumps(result))
    for table in OWN_TABLES:
        assert_frame_equal(copy.table(table), result.table(table), check_exact=True)
    assert copy.notes == result.notes
    assert_frame_equal(detslice.compare(copy, result), detslice.compare(result, result))


def test_a_loaded_result_can_be_pickled(tmp_path):
    night = evaluated(tmp_path, save(tmp_path, document(), bad()))
    copy = pickle.loads(pickle.dumps(detslice.load(night.store.root)))
    assert (copy.id, copy.by_class["recall"].item()) == (night.id, 0.5)
