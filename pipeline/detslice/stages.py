"""The one graph: each stage's name, inputs, function and version.

`Result` runs it in memory, `project.night` runs it on a results folder, and the Dagster assets are built from it.
An input that is not a stage is one of these sources:

    given_targets, given_predictions, given_images, given_image_attributes
                 what the user gave: paths, or tables in memory
    baseline, options, floors
                 what the evaluation is held against
    evaluation, model
                 its id and its model's name, if it is stored
    image_folder, image_files
                 the dataset's `ImageFiles`, under two names. What reads the first is made again when the user names
                 another folder. The second serves only slices by pixels, which stay as they were measured.
    device       where matching runs
    spool        where validation puts its batches
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl

from detslice import protocols
from detslice.attributes.assign import make_catalog, object_attributes
from detslice.attributes.pixels import pixels_table
from detslice.comparing.floors import check_floors
from detslice.comparing.verdicts import judge
from detslice.explain.calibration import calibration_table
from detslice.explain.errors import confusions_table, errors_table
from detslice.explain.joints import joint_errors_table
from detslice.explain.mistakes import label_mistakes_table
from detslice.explain.objects import images_table, predictions_table, targets_table
from detslice.explain.shapes import shapes_table
from detslice.explain.thresholds import thresholds_table
from detslice.explain.weak import false_pockets_table, weak_slices_table
from detslice.graph import Graph, Stage
from detslice.match.matches import ShardMatches
from detslice.match.merge import merge_matches
from detslice.model.catalog import Catalog
from detslice.model.figures import OfficialFigures, Tally
from detslice.model.reading import Options, Reading
from detslice.model.rows import Attributes, Matches, ValidRows
from detslice.model.settings import Settings
from detslice.model.verdict import Verdict
from detslice.read import read
from detslice.slices.ap import slice_ap_table
from detslice.slices.counts import slices_table
from detslice.slices.patterns import Slicer
from detslice.slices.rows import EvaluationRows
from detslice.slices.views import by_dimension, by_threshold
from detslice.validate.valid_rows import valid_rows

_OF_BOTH = ("split", "protocol", "shape")
_OF_TARGETS = (
    *_OF_BOTH,
    *("target_format", "target_boxes", "target_angles", "target_columns", "target_classes", "difficult"),
)
_OF_PREDICTIONS = (
    *_OF_BOTH,
    *("prediction_format", "prediction_boxes", "prediction_angles", "prediction_columns", "prediction_classes"),
    "prediction_offset",
)
_JOINING = ("sparse_predictions", "join", "classes", "class_ids", "class_map", "on_invalid", "duplicates")


def _read_targets(given_targets: Any, settings: Settings) -> Reading:
    return read(given_targets, Options.of_targets(settings))


def _read_predictions(given_predictions: Any, raw_targets: Reading, settings: Settings) -> Reading:
    return read(given_predictions, Options.of_predictions(settings, raw_targets))


def _rejected_table(valid_rows: ValidRows) -> pl.DataFrame:
    return valid_rows.rejected


def _summary_table(official_figures: OfficialFigures) -> pl.DataFrame:
    return official_figures.rows


def _notes(catalog: Catalog, official_figures: OfficialFigures) -> list[str]:
    account = catalog.facts.account
    of_inputs = [*catalog.suspicions, *filter(None, [catalog.unscored, catalog.assumed_score]), *catalog.facts.notes]
    return [*of_inputs, *official_figures.notes, *(account.notes if account else [])]


def _table(name: str, group: str, function: Callable[..., Any], *inputs: str, version: int = 1) -> Stage:
    return Stage(name, function, inputs, pl.DataFrame, group=group, version=version)


STAGES = Graph(
    [
        Stage(
            "raw_targets",
            _read_targets,
            inputs=("given_targets",),
            settings=_OF_TARGETS,
            makes=Reading,
            version=3,
            quotes_paths=True,
            group="read",
            about="The labels as their files give them, in Arrow tables with a declared schema.",
        ),
        Stage(
            "raw_predictions",
            _read_predictions,
            inputs=("given_predictions", "raw_targets"),  # the labels declare how some predictions are written
            settings=_OF_PREDICTIONS,
            makes=Reading,
            version=3,
            quotes_paths=True,
            group="read",
            about="The predictions as their files give them, in Arrow tables with a declared schema.",
        ),
        Stage(
            "valid_rows",
            valid_rows,
            inputs=(
                *("raw_targets", "raw_predictions", "given_targets", "given_predictions"),
                *("given_images", "given_image_attributes", "spool"),
            ),
            settings=(*_OF_TARGETS, *_OF_PREDICTIONS, *_JOINING, "sigmas", "boundary_iou"),
            makes=ValidRows,
            version=4,
            quotes_paths=True,
            group="validate",
            about="Both sides joined on images and classes, with every row checked against the named rules.",
        ),
        _table("rejected", "validate", _rejected_table, "valid_rows"),
        _table("shapes", "validate", shapes_table, "valid_rows"),
        Stage(
            "catalog",
            make_catalog,
            inputs=("valid_rows", "image_files"),
            settings=tuple(Settings.model_fields),  # later stages find their settings in the catalog
            makes=Catalog,
            version=4,
            group="validate",
            about="The images, classes and settings that this evaluation's tables refer to.",
        ),
        _table("images", "validate", images_table, "catalog"),
        Stage(
            "official_figures",
            protocols.sum_tallies,
            per_shard=protocols.tally_shard,
            part=Tally,
            inputs=("valid_rows",),
            settings=("protocol", "max_detections"),
            makes=OfficialFigures,
            version=3,
            group="official",
            about="The benchmark's own figures, matched by its rules in each image shard and then summed.",
        ),
        _table("summary", "official", _summary_table, "official_figures"),
        Stage("notes", _notes, inputs=("catalog", "official_figures"), makes=None),
        Stage(
            "matches",
            merge_matches,
            per_shard=ShardMatches,
            part=Matches,
            inputs=("valid_rows",),
            settings=("iou",),
            makes=Matches,
            version=2,
            group="match",
            about="Every prediction and target with its outcome, matched in each image shard and then merged.",
        ),
        Stage(
            "attributes",
            object_attributes,
            inputs=("valid_rows", "matches", "device", "image_files"),
            settings=("sizes", "attributes"),
            makes=Attributes,
            version=3,
            group="match",
            about="Each object's size, and each target's overlap and sliced properties.",
        ),
        Stage("rows", EvaluationRows, inputs=("catalog", "matches", "attributes"), makes=None),
        _table("targets", "match", targets_table, "rows"),
        _table("predictions", "match", predictions_table, "rows"),
        Stage("slicer", Slicer, inputs=("rows",), makes=None),
        _table("slices", "slice", slices_table, "slicer"),
        _table("slice_ap", "slice", slice_ap_table, "slicer"),
        _table("by_class", "views", partial(by_dimension, "class_name"), "catalog", "slices", "slice_ap"),
        _table("by_size", "views", partial(by_dimension, "size"), "catalog", "slices", "slice_ap"),
        _table("by_occlusion", "views", partial(by_dimension, "occlusion"), "catalog", "slices", "slice_ap"),
        _table("by_threshold", "views", by_threshold, "catalog", "slices"),
        _table("errors", "explain", errors_table, "slicer"),
        _table("confusions", "explain", confusions_table, "slicer"),
        _table("joint_errors", "explain", joint_errors_table, "rows", "shapes"),
        _table("pixels", "explain", pixels_table, "catalog", "matches", "image_folder"),
        _table("weak_slices", "explain", weak_slices_table, "slicer", "pixels", version=2),
        _table("false_pockets", "explain", false_pockets_table, "slicer", "pixels"),
        _table("label_mistakes", "explain", label_mistakes_table, "rows", "pixels"),
        _table("thresholds", "explain", thresholds_table, "slicer"),
        _table("calibration", "explain", calibration_table, "slicer"),
        Stage(
            "verdict",
            judge,
            inputs=("evaluation", "model", "rows", "slice_ap", "baseline", "options"),
            makes=Verdict,  # stored as the tables `comparisons` and `lost`
            version=3,
            group="compare",
        ),
        Stage("floor_results", check_floors, inputs=("floors", "rows", "slices", "slice_ap"), makes=None),
    ]
)

# An evaluation's tables never change, so a new version of any stage that they come from makes new evaluations.
_BEHIND_TABLES = {
    name for table in STAGES.values() if table.is_table for name in (*STAGES.upstream(table.name), table.name)
}
RULES_VERSION = 1 + sum(STAGES[name].version - 1 for name in _BEHIND_TABLES if name in STAGES)
