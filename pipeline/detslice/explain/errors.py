"""The `errors` and `confusions` tables: TIDE's breakdown, for every slice."""

from collections import defaultdict

import polars as pl
import torch
from torch import Tensor

from detslice.model.codes import CLASSIFICATION, CORRECT, IGNORED, OUTCOMES
from detslice.ops import tensors
from detslice.ops.segments import offsets, totals, where
from detslice.slices.curves import average_precision
from detslice.slices.patterns import Pattern, Slicer, with_total

ERRORS = (*OUTCOMES[CLASSIFICATION:], "missed")
MISSED = len(OUTCOMES)  # continues the outcome codes


class _Ranked:
    """One block's predictions, and the targets that they find or would find once fixed."""

    def __init__(self, slicer: Slicer, classes: range, cause: Tensor, near_score: Tensor) -> None:
        rows = slicer.rows.predictions(classes, "image", "label", "size", "score", "outcome", "target")
        self.image, self.label, score, target = (tensors.tensor(rows[n]) for n in ("image", "label", "score", "target"))
        self.size, self.outcome = (tensors.tensor(rows[name]).to(torch.int8) for name in ("size", "outcome"))
        self.confident = score >= slicer.operating_score[self.label]
        self.starts = offsets(totals(self.label, slicer.classes))

        hits = where(self.outcome == CORRECT)
        fixable = where(slicer.counted & (cause > IGNORED) & (cause != MISSED))
        label = slicer.label[fixable]
        place = _first_not_above(score, near_score[fixable], self.starts[label], self.starts[label + 1])
        position, target = torch.cat([place, hits]), torch.cat([fixable, slicer.positions(target[hits])])
        order = (position * slicer.classes + slicer.label[target]).argsort(stable=True)
        self.position, self.target = position[order], target[order]


def _first_not_above(falling: Tensor, wanted: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """Binary searches, each within its own range of a falling sequence."""
    while bool((open_ := low < high).any()):
        middle = (low + high) // 2
        above = falling[middle.clamp(max=len(falling) - 1)] > wanted
        low, high = torch.where(open_ & above, middle + 1, low), torch.where(open_ & ~above, middle, high)
    return low


def errors_table(slicer: Slicer) -> pl.DataFrame:
    about = slicer.rows.targets("found", "prediction_outcome", "prediction_score", "under_neighbour")
    cause = about.select(pl.when("found").then(CORRECT).otherwise(pl.col("prediction_outcome").fill_null(MISSED)))
    causes, near_score = tensors.tensor(cause.to_series()), tensors.tensor(about["prediction_score"])
    shape = (slicer.classes, len(ERRORS))
    gains: dict[Pattern, Tensor] = defaultdict(lambda: torch.full(shape, torch.nan, dtype=torch.float64))
    counts: dict[Pattern, Tensor] = defaultdict(lambda: torch.zeros(*shape, 2, dtype=torch.int64))
    for classes in slicer.rows.blocks:
        part, block = slicer.within(classes), slice(classes.start, classes.stop)
        own_causes = causes[part.ids]
        ranked = _Ranked(part, classes, own_causes, near_score[part.ids])
        for enclosing, patterns in slicer.families.items():
            false = slicer.predictions(enclosing, ranked.image, ranked.size) & (ranked.outcome > IGNORED)
            rows = where(false)
            kind = ranked.label[rows] * len(ERRORS) + ranked.outcome[rows] - CLASSIFICATION
            counts[enclosing] += totals(2 * kind + ranked.confident[rows], 2 * shape[0] * shape[1]).view(*shape, 2)
            ahead = _false_ahead(part, ranked, rows)
            for pattern in patterns:
                gains[pattern][block] = _gains(part, ranked, ahead, own_causes, pattern, enclosing)[block]

    hidden = tensors.tensor(about["under_neighbour"])
    parts = [
        _rows(slicer, pattern, counts[enclosing] if pattern == enclosing else None, gains[pattern], causes, hidden)
        for enclosing, patterns in slicer.families.items()
        for pattern in patterns
    ]
    keys = slicer.keys(slicer.patterns).join(pl.DataFrame({"error": ERRORS}), how="cross", maintain_order="left_right")
    missed = pl.col("error") == "missed"
    return (
        keys.hstack(pl.concat(parts))
        .filter("present")
        .with_columns(
            pl.col("ap_gain").fill_nan(None),
            count=pl.when(missed).then("targets_missed").when("own").then("count"),
            confident=pl.when("own", ~missed).then("confident"),
        )
    )


def _false_ahead(slicer: Slicer, ranked: _Ranked, false: Tensor) -> Tensor:
    """False positives of each type ahead of each find: [errors, finds]."""
    first, outcome = ranked.starts[slicer.label[ranked.target]], ranked.outcome[false]
    of_type = (false[outcome == code] for code in range(CLASSIFICATION, MISSED + 1))
    return torch.stack(
        [torch.searchsorted(rows, ranked.position) - torch.searchsorted(rows, first) for rows in of_type]
    )


def _gains(
    slicer: Slicer, ranked: _Ranked, ahead: Tensor, causes: Tensor, pattern: Pattern, enclosing: Pattern
) -> Tensor:
    """The AP that fixing each type alone would add: [classes, errors]."""
    inside = slicer.targets(pattern)
    targets = totals(slicer.label[inside], slicer.classes)
    share = targets.double() / totals(slicer.label[slicer.targets(enclosing)], slicer.classes)
    finds = where(inside[ranked.target])
    label, cause, ahead = slicer.label[ranked.target[finds]], causes[ranked.target[finds]], ahead[:, finds]
    everything = ahead.sum(0)

    def ap(fixed: int | None) -> Tensor:
        rows = where((cause == CORRECT) | (cause == (fixed or CORRECT)))
        false = everything if fixed is None else everything - ahead[fixed - CLASSIFICATION]
        fewer = totals(slicer.label[inside & (causes == MISSED)], slicer.classes) if fixed == MISSED else 0
        return average_precision(totals(label[rows], slicer.classes), false[rows] * share[label[rows]], targets - fewer)

    return (torch.stack([ap(code) for code in range(CLASSIFICATION, MISSED + 1)], 1) - ap(None)[:, None]).clamp(min=0)


def _rows(
    slicer: Slicer, pattern: Pattern, counts: Tensor | None, gains: Tensor, causes: Tensor, hidden: Tensor
) -> pl.DataFrame:
    inside, shape = slicer.targets(pattern), (slicer.classes, len(ERRORS))

    def misses(rows: Tensor) -> Tensor:
        kind = slicer.label[rows] * len(ERRORS) + causes[rows] - CLASSIFICATION
        return with_total(totals(kind, shape[0] * shape[1]).view(shape))

    false = with_total(torch.zeros(*shape, 2, dtype=torch.int64) if counts is None else counts)
    present = (with_total(totals(slicer.label[inside], slicer.classes)) > 0) | (false.sum((1, 2)) > 0)
    columns = {
        "present": present[:, None].expand(-1, len(ERRORS)),
        "count": false.sum(2),
        "confident": false[:, :, 1],
        "targets_missed": misses(inside & (causes != CORRECT)),
        "under_neighbour": misses(inside & hidden),
        "ap_gain": torch.cat([gains.nanmean(0, keepdim=True), gains]),
    }
    return tensors.frame(**{name: values.flatten() for name, values in columns.items()}).with_columns(
        own=counts is not None
    )


def confusions_table(slicer: Slicer) -> pl.DataFrame:
    names, parts = pl.Series(slicer.catalog.classes, dtype=pl.String), []
    for classes in slicer.rows.blocks:
        wrong = slicer.rows.predictions(classes, "label", "score", "outcome", "target").filter(outcome=CLASSIFICATION)
        label, target = tensors.tensor(wrong["label"]), tensors.tensor(wrong["target"])
        confident = tensors.tensor(wrong["score"]) >= slicer.operating_score[label]
        rows = tensors.frame(true=slicer.label[target], label=label, confident=confident)
        parts.append(rows.group_by("true", "label").agg(pl.sum("confident"), count=pl.len()))
    table = pl.concat(parts).sort("confident", "count", "true", "label", descending=[True, True, False, False])
    return table.with_columns(class_name=names.gather(table["true"]), predicted_as=names.gather(table["label"]))
