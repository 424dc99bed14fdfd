"""Each stage reads what it declares, declares what it reads, and gives the type and schema that it promises."""

import shutil
from dataclasses import replace

import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

from detslice.attributes.pixels import ImageFiles
from detslice.graph import Run
from detslice.match.shard import Shard, plan_shards
from detslice.model import figures, rows
from detslice.model.rows import MemorySpool
from detslice.model.settings import Settings
from detslice.model.tables import TABLES, VERDICT_TABLES
from detslice.project.night import Night
from detslice.project.night_stages import NIGHT_STAGES
from detslice.project.prune import remove
from detslice.protocols import PROTOCOLS
from detslice.stages import STAGES
from detslice.store.folder import Store
from tests.support.projects import reported
from tests.support.scenes import random_scene, save
from tests.support.shapes import random_poses

STORED = [name for name, stage in NIGHT_STAGES.items() if stage.makes]
FLOORS = ["recall >= 0.1", "ap >= 0.1", "recall >= 0.1 at score 0.333"]


def in_memory(scene, **settings):
    sources = dict(zip(("given_targets", "given_predictions"), scene, strict=True))
    sources |= {"given_images": None, "given_image_attributes": None, "spool": MemorySpool()}
    sources |= {"image_files": ImageFiles()}
    return Run(STAGES, Settings(**settings), sources | {"device": torch.device("cpu")})


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """A night with a baseline and floors, so that every stage has work to do."""
    folder = tmp_path_factory.mktemp("whole")
    document, predictions = random_scene(1, packed=False)
    reported(folder, save(folder, document, random_scene(2, packed=False)[1]), 1)
    return reported(folder, save(folder, document, predictions), 2, baseline="previous", floors=FLOORS)


def copy_with_only(whole, folder, kept):
    """A copy of that folder in which the second night has only these stages."""
    shutil.copytree(whole.store.root, folder / "results")
    night = Night.open(Store(folder / "results"), whole.id)
    for name in set(STORED) - set(kept):
        for path in files_of(night, name):
            remove([path])
    return night


def files_of(night, stage):
    if stage == "verdict":
        return [night.store.file(table, night.id) for table in VERDICT_TABLES]
    return [night.state.place(stage).path]


@pytest.mark.parametrize("name", STORED)
def test_a_stage_needs_no_stored_stage_but_those_that_it_declares(whole, tmp_path, name):
    declared = [*NIGHT_STAGES.stored_inputs(name), *NIGHT_STAGES[name].after]
    night = copy_with_only(whole, tmp_path, declared)
    night.make(name)
    assert night.made == [name]
    if NIGHT_STAGES[name].is_table and name != "evaluations":
        assert_frame_equal(night.get(name).collect(), whole.get(name).collect(), check_exact=True)


@pytest.fixture(scope="module")
def whole_of_keypoints(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keypoints")
    return reported(folder, save(folder, *random_poses(0)), 1)


class WasReadError(Exception):
    pass


class Unusable:
    """Stands in for an input. Any use of it is an error."""

    def __getattribute__(self, name):
        raise WasReadError

    def __bool__(self):
        raise WasReadError

    def __iter__(self):
        raise WasReadError


def use(value):
    """Stages may be lazy, so look at all that they give."""
    if isinstance(value, rows.Matches):
        return list(value.prediction_pieces())
    if hasattr(value, "target_attributes"):
        return value.targets("found", "size"), value.catalog.classes
    return list(value) if hasattr(value, "__next__") else value


@pytest.mark.parametrize(
    ("name", "given"),
    [(name, given) for name, stage in NIGHT_STAGES.items() for given in stage.inputs if given in NIGHT_STAGES],
)
def test_a_stage_reads_every_stage_that_it_declares(whole, whole_of_keypoints, name, given):
    whole = whole_of_keypoints if given in ("shapes", "joint_errors") else whole  # which boxes leave empty
    night = Night.open(whole.store, whole.id, writable=False)
    night.values |= {
        "given_targets": None,
        "given_predictions": [],
        "given_images": None,
        "given_image_attributes": None,
    }
    night._parts = lambda stage: [night.compute_part(stage, shard) for shard in shards_of(night.get("valid_rows"), 2)]
    use(night.compute(NIGHT_STAGES[name]))
    with pytest.raises(WasReadError):
        use(night.compute(NIGHT_STAGES[name], **{given: Unusable()}))


def shards_of(valid_rows, count):
    return [Shard(valid_rows, images, torch.device("cpu")) for images in plan_shards(valid_rows, count)]


@pytest.mark.parametrize("name", [name for name, stage in STAGES.items() if stage.settings and name != "catalog"])
def test_a_stage_reads_every_setting_that_it_declares_and_can_read_no_other(name):
    scene, stage = random_scene(0), STAGES[name]
    with_invalid_row = scene[0], [*scene[1], {**scene[1][0], "score": None}]

    def compute(settings):
        for inputs in (scene, with_invalid_row):  # some settings matter only for one of the two
            in_memory(inputs, on_invalid="drop").compute(replace(stage, settings=settings))

    compute(stage.settings)
    for left_out in stage.settings:
        with pytest.raises(AttributeError, match=left_out):
            compute((*(setting for setting in stage.settings if setting != left_out), "confidence"))


def test_every_table_comes_from_one_stage():
    made = [name for name, stage in NIGHT_STAGES.items() if stage.is_table]
    assert sorted([*made, *VERDICT_TABLES]) == sorted(TABLES)


def test_every_stage_comes_after_its_inputs():
    order = list(NIGHT_STAGES)
    for position, stage in enumerate(NIGHT_STAGES.values()):
        assert {name for name in (*stage.inputs, *stage.after) if name in order} <= set(order[:position])


def declared_part(frame):
    return pl.Schema({name: dtype for name, dtype in frame.collect_schema().items() if not name.startswith("@")})


@pytest.mark.parametrize("where", ["in memory", "stored"])
@pytest.mark.parametrize(
    "scene", [random_scene(3), ({**random_scene(3)[0], "annotations": []}, [])], ids=["full", "empty"]
)
def test_coded_rows_have_their_declared_schemas(tmp_path, scene, where):
    run = in_memory(scene) if where == "in memory" else reported(tmp_path, save(tmp_path, *scene), shards=2)
    valid, matches, attributes = (run.get(name) for name in ("valid_rows", "matches", "attributes"))
    for frame, schema in [
        (valid.inventory.images, rows.IMAGES),
        (run.get("catalog").images, rows.IMAGES),
        (valid.targets, rows.VALID_TARGETS),
        (valid.predictions, rows.VALID_PREDICTIONS),
        (matches.targets(*rows.MATCHED_TARGETS), rows.MATCHED_TARGETS),
        (matches.scan_predictions(), rows.MATCHED_PREDICTIONS),
        (attributes.targets, rows.TARGET_ATTRIBUTES),
        (attributes.predictions, rows.PREDICTION_ATTRIBUTES),
    ]:
        assert declared_part(frame) == schema


@pytest.mark.parametrize("protocol", sorted(PROTOCOLS.keys() - {"lvis", "wider"}))
def test_tallies_have_their_declared_schemas(protocol):
    run = in_memory(random_scene(3), protocol=protocol)
    tally = run.compute_part(STAGES["official_figures"], shards_of(run.get("valid_rows"), 1)[0])
    assert tally.predictions.collect_schema() == figures.TALLIED_PREDICTIONS
    assert tally.pairs.collect_schema() == figures.TALLIED_PAIRS
