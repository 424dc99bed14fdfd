"""The declared schema of every table. Once a FORMAT_VERSION is released, a change here needs a new one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import polars as pl

FORMAT_VERSION = 2

Column = tuple[pl.DataType, str]
TEXT, INT, FLOAT, BOOL = pl.String(), pl.Int64(), pl.Float64(), pl.Boolean()
ATTRIBUTES = pl.List(pl.Struct({"attribute": TEXT, "value": TEXT}))

KEYS: dict[str, Column] = {
    "dataset": (TEXT, "The dataset's name."),
    "model": (TEXT, "The model's name."),
    "date": (pl.Date(), "The night that the predictions belong to."),
    "evaluation": (TEXT, "The evaluation's id."),
}


@dataclass(frozen=True)
class Table:
    row: str  # what one row is
    columns: dict[str, Column]  # after KEYS, which only stored tables have
    since: int = 1  # the format version that brought it. Older nights do not store it.

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema({name: dtype for name, (dtype, _) in self.columns.items()})

    @property
    def stored_schema(self) -> pl.Schema:
        return pl.Schema({name: dtype for name, (dtype, _) in (KEYS | self.columns).items()})

    def is_stored_under(self, rules_version: int) -> bool:
        """The first rules were those of format version 1."""
        return self.since == 1 or rules_version > 1

    def conform(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.select(pl.col(name).cast(dtype) for name, dtype in self.schema.items())

    def pieces(self, rows: pl.DataFrame | Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """What a stage gave for this table, whole or piece by piece, in the declared schema."""
        return map(self.conform, [rows] if isinstance(rows, pl.DataFrame) else rows)


def _interval(name: str) -> dict[str, Column]:
    return {
        f"{name}_low": (FLOAT, f"Lower end of the confidence interval of `{name}`."),
        f"{name}_high": (FLOAT, "Its upper end."),
    }


_SLICE: dict[str, Column] = {
    "class_name": (TEXT, "A class, or `all`."),
    "size": (TEXT, "`small`, `medium`, `large`, or `all`."),
    "occlusion": (TEXT, "`none`, `partial`, `heavy`, `occluded`, `unknown`, or `all`."),
    "attribute": (TEXT, "Another property, such as `weather` or `overlap`, or `all`."),
    "value": (TEXT, "Its value, or `all`."),
}
_TARGETS: dict[str, Column] = {"targets": (INT, "Targets in the slice, without ignored ones.")}
_SUPPORT: dict[str, Column] = {
    "classes": (INT, "Classes that have targets in the slice."),
    "low_support": (BOOL, "Fewer than `min_targets` targets."),
}
_COUNTS: dict[str, Column] = {
    "iou_threshold": (FLOAT, "The least IoU of a match."),
    "score_threshold": (
        FLOAT,
        "The least score kept. Null where class `all` pools differing deployed scores.",
    ),
    **_TARGETS,
    "tp": (INT, "Targets found."),
    "fp": (INT, "False positives. Null in a slice on a property that only targets have."),
    "fn": (INT, "Targets not found."),
    "precision": (FLOAT, "With the slice's share of false positives where `fp` is null."),
    "recall": (FLOAT, "`tp` / `targets`."),
    "f1": (FLOAT, "The harmonic mean of the two."),
    **_interval("recall"),
}
_AP: dict[str, Column] = {
    "ap": (FLOAT, "101-point AP, averaged over IoU 0.5 to 0.95. For class `all`, the mean over classes."),
    "ap50": (FLOAT, "AP at IoU 0.5."),
    "ap75": (FLOAT, "AP at IoU 0.75."),
    **_interval("ap"),
}
_BOX: dict[str, Column] = {
    "image_id": (TEXT, "The image, as the labels call it."),
    "class_name": (TEXT, "The class."),
    "x": (FLOAT, "Left edge in pixels."),
    "y": (FLOAT, "Top edge."),
    "w": (FLOAT, "Width."),
    "h": (FLOAT, "Height."),
}
_PAIR: dict[str, Column] = {
    "baseline_id": (TEXT, "The baseline's evaluation id; of several runs, the latest."),
    "candidate_id": (TEXT, "The candidate's evaluation id."),
}


def _view(dimension: str, what: str) -> Table:
    row = f"One {what}, at the primary IoU threshold and the operating score."
    return Table(row, {dimension: _SLICE[dimension], **_COUNTS, **_AP, **_SUPPORT})


_EVIDENCE: dict[str, Column] = {
    "z": (FLOAT, "The evidence for the difference, in standard errors."),
    "q_value": (FLOAT, "The false discovery rate at which it would just be listed."),
}
_FINDING: dict[str, Column] = {
    "rank": (INT, "By evidence, from 1."),
    **_SLICE,
    "attribute": (TEXT, "An attribute, a built-in reason such as `brightness`, or `all`."),
    "value": (TEXT, "Its value. A reason's has words and an expression: `dark images (brightness < 0.21)`."),
}

OBJECT_TABLES = ("targets", "predictions")
PRUNED_TABLES = (*OBJECT_TABLES, "shapes")  # the large ones
JOINT_OUTCOMES = {
    "good": "Those whose own similarity is 0.85 or more.",
    "jitter": "Those from 0.5 to 0.85.",
    "left_for_right": "Those below that, whose point is on the joint's twin on the other side of the body.",
    "other_object": "Those whose point is on that joint, or its twin, of another object of the class.",
    "miss": "The rest.",
}
VERDICT_TABLES = ("comparisons", "lost")

TABLES = {
    "evaluations": Table(
        "One complete evaluation. This row is written last.",
        {
            "targets_path": (TEXT, "Where the labels were read."),
            "predictions_path": (TEXT, "Where the predictions were read."),
            "images_path": (TEXT, "The image list, if one was given."),
            "targets_fingerprint": (TEXT, "SHA-256 of the labels' content."),
            "predictions_fingerprint": (TEXT, "SHA-256 of the predictions' content."),
            "target_format": (TEXT, "The labels' format."),
            "prediction_format": (TEXT, "The predictions' format."),
            "protocol": (TEXT, "The rules of `summary`."),
            "settings": (
                TEXT,
                "Every setting, as JSON. Its `shape` is the one that was scored. Format version 1 has none.",
            ),
            "images": (INT, "Images evaluated."),
            "classes": (INT, "Classes evaluated."),
            "targets": (INT, "Targets, without ignored ones."),
            "predictions": (INT, "Predictions."),
            "rejected": (INT, "Invalid rows set aside."),
            "unit": (TEXT, "What intervals and verdicts resample: `image`, `group`, or `stretch` of a video."),
            "notes": (pl.List(TEXT), "Any suspicions of the files, then anything set aside, cut or assumed."),
            "detslice_version": (TEXT, "The release that computed it."),
            "rules_version": (INT, "The version of the counting rules."),
            "format_version": (INT, "The version of these schemas."),
            "requested_at": (pl.Datetime("us", "UTC"), "When it was last asked for."),
            "finished_at": (pl.Datetime("us", "UTC"), "When it was complete."),
            "seconds": (FLOAT, "The time between the two."),
        },
    ),
    "summary": Table(
        "One official figure, equal to the benchmark's own tool.",
        {
            "protocol": (TEXT, "The benchmark's rules."),
            "metric": (TEXT, "The figure's name, such as `AP50`."),
            "class_name": _SLICE["class_name"],
            "value": (FLOAT, "From 0 to 1. Null where undefined."),
        },
    ),
    "slices": Table(
        "One slice at one IoU threshold and one score threshold.",
        {**_SLICE, **_COUNTS, "deployed": (BOOL, "This is the class's operating score."), **_SUPPORT},
    ),
    "slice_ap": Table(
        "One slice's average precision.",
        {**_SLICE, **_TARGETS, **_AP, **_interval("ap50"), **_interval("ap75"), **_SUPPORT},
    ),
    "by_class": _view("class_name", "class"),
    "by_size": _view("size", "size"),
    "by_occlusion": _view("occlusion", "occlusion level"),
    "by_threshold": Table("One score threshold over all targets, at the primary IoU threshold.", _COUNTS),
    "targets": Table(
        "One row of the labels, with its outcome at the primary IoU threshold and any score.",
        {
            "target": (INT, "Its number in this table."),
            **_BOX,
            "area": (FLOAT, "The labels' `area`, or else the shape's."),
            "size": (TEXT, "Its size."),
            "occlusion": (TEXT, "Its occlusion level."),
            "outcome": (TEXT, "`found`, `missed` or `ignored`."),
            "score": (FLOAT, "The score that found it."),
            "found_at": (pl.List(FLOAT), "The IoU thresholds at which it was found."),
            "error": (
                TEXT,
                "Why it was missed: `localization`, `classification`, or `missed` if nothing came near.",
            ),
            "prediction": (INT, "The prediction that found it, or else its best-scoring near miss."),
            "prediction_score": (FLOAT, "That prediction's score."),
            "iou": (FLOAT, "Its IoU with that prediction."),
            "under_neighbour": (BOOL, "Missed, with IoU 0.3 or more on a found target of its class."),
            "overlap": (FLOAT, "The share of it that other targets' boxes cover."),
            "visibility": (FLOAT, "As labelled."),
            "truncation": (FLOAT, "As labelled."),
            "attributes": (ATTRIBUTES, "Its own sliced properties. Its image's are in `images`."),
            "ignored_as": (TEXT, "`object`, `region`, or `every_class` for a region such as DontCare."),
            "labelled_as": (TEXT, "Its class in the labels, where it stands here as ignored for another."),
            "row": (INT, "Its line or index in the labels' file."),
        },
    ),
    "predictions": Table(
        "One prediction, with its outcome at the primary IoU threshold. Ordered by class and falling score.",
        {
            "prediction": (INT, "Its position among the predictions read, from 0."),
            **_BOX,
            "size": (TEXT, "Its own size. Slices count a true positive under its target's."),
            "score": (FLOAT, "Its score."),
            "outcome": (
                TEXT,
                "`correct`, `ignored`, `classification`, `localization`, `both`, `duplicate` or `background`.",
            ),
            "target": (INT, "The row of `targets` that it took or came nearest to."),
            "iou": (FLOAT, "Its overlap with that row."),
            "correct_at": (pl.List(FLOAT), "The IoU thresholds at which it is a true positive."),
            "correct_for": (pl.List(INT), "The target that it found at each of those."),
            "ignored_at": (pl.List(FLOAT), "The IoU thresholds at which it is ignored."),
        },
    ),
    "shapes": Table(
        "One target's or prediction's mask, corners or keypoints. It is empty if upright boxes were scored.",
        {
            "image_id": _BOX["image_id"],
            "target": (INT, "Its number in `targets`. Null for a prediction."),
            "prediction": (INT, "Its number in `predictions`. Null for a target."),
            "area": (FLOAT, "The area that decides its size."),
            "mask": (TEXT, "The `counts` of COCO's compressed RLE."),
            "mask_height": (INT, "The first number of that RLE's `size`."),
            "mask_width": (INT, "The second."),
            "polygons": (pl.List(pl.List(FLOAT)), "Those that a target's mask was made of, as x, y, x, y, ..."),
            "points": (pl.List(FLOAT), "x and y of four corners; or x, y and the flag of every keypoint."),
        },
        since=2,
    ),
    "joint_errors": Table(
        "One joint of one class, over the targets that a prediction at the operating score finds or nearly finds.",
        {
            "class_name": _SLICE["class_name"],
            "joint": (TEXT, "A joint's name, or `all`. The table is empty unless keypoints were scored."),
            "joints": (INT, "How many are labelled. The next five columns add up to it."),
            **{name: (INT, about) for name, about in JOINT_OUTCOMES.items()},
            "similarity": (FLOAT, "The mean of the joints' own terms of the OKS."),
        },
        since=2,
    ),
    "errors": Table(
        "One type of error in one slice, at the primary IoU threshold.",
        {
            **_SLICE,
            "error": (TEXT, "`classification`, `localization`, `both`, `duplicate`, `background` or `missed`."),
            "count": (INT, "At any score. Null for false positives in a slice that only targets have."),
            "confident": (INT, "False positives at the operating score or above."),
            "targets_missed": (INT, "Targets not found, for which this is the reason."),
            "under_neighbour": (INT, "Those of them that lie under a found target of their class."),
            "ap_gain": (FLOAT, "The AP at this IoU that fixing this type alone would add."),
        },
    ),
    "confusions": Table(
        "One pair of classes that the model confuses.",
        {
            "class_name": (TEXT, "The target's class."),
            "predicted_as": (TEXT, "The prediction's class."),
            "count": (INT, "Classification errors at any score."),
            "confident": (INT, "Those at the operating score or above."),
        },
    ),
    "weak_slices": Table(
        "One slice whose targets are missed more often than like targets elsewhere, beyond chance.",
        {
            **_FINDING,
            **_TARGETS,
            "recall": (FLOAT, "At the operating score."),
            "enclosing_recall": (FLOAT, "What it would be at the rates of like targets outside the slice."),
            "excess_misses": (FLOAT, "The difference, in targets: what the slice costs."),
            **_EVIDENCE,
        },
    ),
    "false_pockets": Table(
        "One slice whose confident predictions are false more often than like predictions elsewhere, beyond chance.",
        {
            **_FINDING,
            "size": (TEXT, "The predictions' own size, or `all`."),
            "occlusion": (TEXT, "Always `all`."),
            "predictions": (INT, "Those in the slice that reach the operating score, without ignored ones."),
            "fp": (INT, "The false positives among them."),
            "precision": (FLOAT, "The share of them that is correct."),
            "precision_elsewhere": (FLOAT, "What it would be at the rates of like predictions outside the slice."),
            "excess_fp": (FLOAT, "The difference, in false positives."),
            **_EVIDENCE,
        },
        since=2,
    ),
    "label_mistakes": Table(
        "One place where the labels are probably wrong, with the same place in near-identical frames.",
        {
            "rank": (INT, "By `suspicion`, from 1."),
            "mistake": (TEXT, "`not_labelled`, `wrong_class` or `bad_box`."),
            "suspicion": (FLOAT, "From 0 to 1. It orders the rows, and is no probability."),
            **_BOX,
            "class_name": (TEXT, "The label's class; the prediction's where there is no label. So is the box."),
            "target": (INT, "The label's number in `targets`. Null where the object is not labelled."),
            "prediction": (INT, "The prediction that disagrees with the labels."),
            "score": (FLOAT, "Its score."),
            "predicted_as": (TEXT, "Its class."),
            **{f"predicted_{name}": (FLOAT, f"Its `{name}`.") for name in "xywh"},
            "also_in": (pl.List(TEXT), "The near-identical images that have the same mistake."),
        },
        since=2,
    ),
    "thresholds": Table(
        "One class's score threshold for one goal.",
        {
            "class_name": _BOX["class_name"],
            "goal": (TEXT, "`best_f1`, `precision` or `false_positives`."),
            "wanted": (FLOAT, "The precision, or the false positives per image, to hold."),
            "score_threshold": (FLOAT, "Null where no threshold meets the goal."),
            "bound": (FLOAT, "The worst that a fresh set of this size would show, at the set confidence."),
            **{name: _COUNTS[name] for name in ("targets", "tp", "recall", "f1")},
            "fp": (INT, "False positives."),
            "precision": (FLOAT, "On these images."),
            "false_positives_per_image": (FLOAT, "On these images."),
            "reason": (TEXT, "Why there is no threshold."),
        },
    ),
    "calibration": Table(
        "One score bin of one class and size.",
        {
            "class_name": _SLICE["class_name"],
            "size": (TEXT, "The predictions' own size, or `all`."),
            "score_low": (FLOAT, "The bin holds scores from this one."),
            "score_high": (FLOAT, "Up to this one, which only the last bin includes."),
            "predictions": (INT, "In the bin, without ignored ones."),
            "mean_score": (FLOAT, "Their mean score."),
            "precision": (FLOAT, "The share of them that is correct."),
            "calibration_error": (FLOAT, "The mean gap between the two over all bins of this class and size."),
            "reason": (TEXT, "Why the figures are null."),
        },
    ),
    "comparisons": Table(
        "One metric of one slice, for a candidate against a baseline. The keys are the candidate's.",
        {
            **_PAIR,
            **_SLICE,
            "metric": (TEXT, "`recall`, `recall_at_score`, `iou`, `score`, `false_positives` or `ap`."),
            **_TARGETS,
            "baseline": (FLOAT, "The baseline's value; of several runs, their mean."),
            "candidate": (FLOAT, "The candidate's value."),
            "delta": (FLOAT, "`candidate` - `baseline`."),
            "delta_low": (FLOAT, "Lower end of an interval that holds for all rows together, or of a margin's proof."),
            "delta_high": (FLOAT, "Its upper end."),
            "verdict": (TEXT, "`regressed`, `unproven`, `improved`, `shifted`, `no_change` or `too_few`."),
            "finding": (INT, "Rows of one verdict that share a cause share this number, from 1."),
            "lead": (BOOL, "This row shows its finding best."),
            "statistic": (FLOAT, "The change in standard errors."),
            "critical_value": (FLOAT, "What the statistic must exceed, either way."),
            "unit": (TEXT, "What was swapped: `image`, `group` or `stretch`."),
            "false_alarms": (FLOAT, "The budget for the whole comparison."),
            "min_drop": (FLOAT, "The smallest change that is reported."),
        },
    ),
    "lost": Table(
        "One target that the baseline found and the candidate does not, outright or at the operating score.",
        {
            **_PAIR,
            "finding": (INT, "The first regression whose slice holds it."),
            "target": (INT, "Its number in the candidate's `targets`."),
            **_BOX,
            "size": (TEXT, "Its size."),
            "occlusion": (TEXT, "Its occlusion level."),
            "baseline_score": (FLOAT, "The score with which the baseline found it; of several runs, the mean."),
            "candidate_score": (FLOAT, "The candidate's, where it is only too low."),
            "error": (TEXT, "`missed`, `localization`, `classification` or `low_score`."),
        },
    ),
    "images": Table(
        "One evaluated image, in the order that breaks ties in score.",
        {
            "image_id": _BOX["image_id"],
            "file_name": (TEXT, "As the labels give it."),
            "width": (FLOAT, "In pixels, if known."),
            "height": (FLOAT, "In pixels, if known."),
            "group": (TEXT, "The video that it is a frame of."),
            "attributes": (ATTRIBUTES, "Its sliced properties."),
            "absent_classes": (pl.List(TEXT), "LVIS only: classes verified not to be in it."),
            "incomplete_classes": (pl.List(TEXT), "LVIS only: classes of which not every object is labelled."),
        },
    ),
    "pixels": Table(
        "One image, or one target in it, with what its pixels show. It is empty if no image folder is found.",
        {
            "image_id": _BOX["image_id"],
            "file_name": (TEXT, "As the labels give it."),
            "target": (INT, "The target's number in `targets`. Null in the row of the whole image."),
            "file": (TEXT, "`read`, `missing` or `broken`. The measures are null unless it was read."),
            "brightness": (FLOAT, "The mean grey value, from 0 to 1."),
            "contrast": (FLOAT, "The standard deviation of the grey values, over their mean."),
            "sharpness": (FLOAT, "0.25 for a smooth slope, 0.5 for a hard edge, 1 for pure noise."),
            "image_hash": (INT, "64 bits, of which few differ between images that look alike."),
        },
        since=2,
    ),
    "rejected": Table(
        "One invalid input row.",
        {
            "side": (TEXT, "`targets` or `predictions`."),
            "file": (TEXT, "The file that holds it."),
            "row": (INT, "Where in the file."),
            "row_name": (TEXT, "What `row` counts: a `line` from 1; anything else, such as an `index`, from 0."),
            "rule": (TEXT, "The first rule that it fails."),
            "image_id": (TEXT, "As the file has it."),
            "label": (TEXT, "As the file has it."),
            **{name: _BOX[name] for name in "xywh"},
            "score": (FLOAT, "A prediction's score."),
        },
    ),
}
