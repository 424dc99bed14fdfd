"""The `errors` and `confusions` tables: TIDE's breakdown, for every slice.

Each target has a *cause*: CORRECT if it was found, else the outcome of its best near miss, or MISSED if it has
none. A type of error is *fixed* by three changes to the curves at the primary IoU threshold:

- Its false positives are removed.
- Each target with that cause becomes a hit in its own class, at its near miss's score and ahead of equal scores.
- For `missed`, which has no predictions, the targets with that cause are removed instead.

Then ap_gain = max(0, AP with that one type fixed - AP). In both, a slice bears the same share of its enclosure's
false positives: its targets over the enclosure's. For class `all`, the gain is the mean of the classes' gains.
"""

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
_ERROR_CODES = range(CLASSIFICATION, MISSED + 1)  # in the order of ERRORS


class _Ranked:
    """One block's predictions, and its *finds*: the targets that they find, or would find once fixed.

    `target` and `position` are [finds], by class and then rank. The predictions before `position` rank ahead.
    """

    def __init__(self, slicer: Slicer, classes: range, causes: Tensor, near_score: Tensor) -> None:
        """`slicer` is the one for these classes. `causes` and `near_score` have an entry for each of its targets."""
        rows = slicer.rows.predictions(classes, *slicer.prediction_columns("label", "score", "outcome", "target"))
        self.label, score, target = (tensors.tensor(rows[name]) for name in ("label", "score", "target"))
        self.outcome, self.placed = tensors.tensor(rows["outcome"]).to(torch.int8), slicer.placed(rows)
        self.confident = score >= slicer.operating_score[self.label]
        self.starts = offsets(totals(self.label, slicer.classes))

        hits = where(self.outcome == CORRECT)
        fixable = where(slicer.counted & (causes > IGNORED) & (causes != MISSED))
        label = slicer.label[fixable]
        once_fixed = _first_not_above(score, near_score[fixable], self.starts[label], self.starts[label + 1])
        position = torch.cat([once_fixed, hits])
        target = torch.cat([fixable, slicer.positions(target[hits])])
        # The end of one class is also the start of the next, so the class breaks ties.
        order = (position * slicer.classes + slicer.label[target]).argsort(stable=True)
        self.position, self.target = position[order], target[order]


def _first_not_above(falling: Tensor, wanted: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """Binary searches, each within its own range of a falling sequence."""
    searching = low < high
    while bool(searching.any()):
        middle = (low + high) // 2
        above = falling[middle.clamp(max=len(falling) - 1)] > wanted
        low = torch.where(searching & above, middle + 1, low)
        high = torch.where(searching & ~above, middle, high)
        searching = low < high
    return low


def errors_table(slicer: Slicer) -> pl.DataFrame:
    about = slicer.rows.targets("found", "prediction_outcome", "prediction_score", "under_neighbour")
    cause = pl.when("found").then(CORRECT).otherwise(pl.col("prediction_outcome").fill_null(MISSED))
    causes = tensors.tensor(about.select(cause).to_series())
    counts, gains = _counts_and_gains(slicer, causes, tensors.tensor(about["prediction_score"]))

    under_neighbour = tensors.tensor(about["under_neighbour"])
    parts = []
    for enclosing, patterns in slicer.families.items():
        for pattern in patterns:
            own = pattern == enclosing
            false = counts[enclosing] if own else torch.zeros_like(counts[enclosing])
            parts.append(_rows(slicer, pattern, false, gains[pattern], causes, under_neighbour).with_columns(own=own))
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


def _counts_and_gains(
    slicer: Slicer, causes: Tensor, near_score: Tensor
) -> tuple[dict[Pattern, Tensor], dict[Pattern, Tensor]]:
    """Per enclosing pattern its false positives [classes, errors, 2], and per pattern its gains [classes, errors]."""
    shape = (slicer.classes, len(ERRORS))
    counts = {pattern: torch.zeros(*shape, 2, dtype=torch.int64) for pattern in slicer.families}
    gains = {pattern: torch.full(shape, torch.nan, dtype=torch.float64) for pattern in slicer.patterns}
    for classes in slicer.rows.blocks:
        part = slicer.within(classes)
        part_causes = causes[part.ids]
        ranked = _Ranked(part, classes, part_causes, near_score[part.ids])
        block = slice(classes.start, classes.stop)
        for enclosing, patterns in slicer.families.items():
            false = where(slicer.predictions(enclosing, ranked.placed) & (ranked.outcome > IGNORED))
            counts[enclosing] += _false_counts(part, ranked, false)
            ahead = _false_ahead(part, ranked, false)
            for pattern in patterns:
                gains[pattern][block] = _gains(part, ranked, ahead, part_causes, pattern, enclosing)[block]
    return counts, gains


def _false_counts(slicer: Slicer, ranked: _Ranked, false: Tensor) -> Tensor:
    """The predictions at the positions `false`, below the operating score and from it on: [classes, errors, 2]."""
    key = ranked.label[false] * len(ERRORS) + ranked.outcome[false] - CLASSIFICATION
    counts = totals(2 * key + ranked.confident[false], slicer.classes * len(ERRORS) * 2)
    return counts.view(slicer.classes, len(ERRORS), 2)


def _false_ahead(slicer: Slicer, ranked: _Ranked, false: Tensor) -> Tensor:
    """Of the predictions at the positions `false`, how many of each type rank ahead of each find: [errors, finds]."""
    class_start = ranked.starts[slicer.label[ranked.target]]
    outcome = ranked.outcome[false]
    ahead = []
    for code in _ERROR_CODES:
        of_type = false[outcome == code]
        ahead.append(torch.searchsorted(of_type, ranked.position) - torch.searchsorted(of_type, class_start))
    return torch.stack(ahead)


def _gains(
    slicer: Slicer, ranked: _Ranked, ahead: Tensor, causes: Tensor, pattern: Pattern, enclosing: Pattern
) -> Tensor:
    """The AP that fixing each type alone would add: [classes, errors]. NaN where a class is left with no targets."""
    inside = slicer.targets(pattern)
    targets = totals(slicer.label[inside], slicer.classes)
    missed = totals(slicer.label[inside & (causes == MISSED)], slicer.classes)
    share = targets.double() / totals(slicer.label[slicer.targets(enclosing)], slicer.classes)
    finds = where(inside[ranked.target])
    label = slicer.label[ranked.target[finds]]
    cause = causes[ranked.target[finds]]
    ahead = ahead[:, finds]
    all_ahead = ahead.sum(0)

    def ap(is_hit: Tensor, false_ahead: Tensor, class_targets: Tensor) -> Tensor:
        hits = where(is_hit)
        found = totals(label[hits], slicer.classes)
        return average_precision(found, false_ahead[hits] * share[label[hits]], class_targets)

    correct = cause == CORRECT
    fixed = []
    for code, of_type_ahead in zip(_ERROR_CODES, ahead, strict=True):
        targets_left = targets - missed if code == MISSED else targets
        fixed.append(ap(correct | (cause == code), all_ahead - of_type_ahead, targets_left))
    unfixed = ap(correct, all_ahead, targets)
    return (torch.stack(fixed, 1) - unfixed[:, None]).clamp(min=0)


def _rows(
    slicer: Slicer, pattern: Pattern, false: Tensor, gains: Tensor, causes: Tensor, under_neighbour: Tensor
) -> pl.DataFrame:
    """One pattern's rows: for class `all` and then for each class, one per type of error."""
    inside = slicer.targets(pattern)

    def by_cause(chosen: Tensor) -> Tensor:
        key = slicer.label[chosen] * len(ERRORS) + causes[chosen] - CLASSIFICATION
        return with_total(totals(key, slicer.classes * len(ERRORS)).view(slicer.classes, len(ERRORS)))

    false = with_total(false)
    targets = with_total(totals(slicer.label[inside], slicer.classes))
    present = (targets > 0) | (false.sum((1, 2)) > 0)
    columns = {  # each is [1 + classes, errors]
        "present": present[:, None].expand(-1, len(ERRORS)),
        "count": false.sum(2),
        "confident": false[:, :, 1],
        "targets_missed": by_cause(inside & (causes != CORRECT)),
        "under_neighbour": by_cause(inside & under_neighbour),
        "ap_gain": torch.cat([gains.nanmean(0, keepdim=True), gains]),
    }
    return tensors.frame(**{name: values.flatten() for name, values in columns.items()})


def confusions_table(slicer: Slicer) -> pl.DataFrame:
    parts = []
    for classes in slicer.rows.blocks:
        wrong = slicer.rows.predictions(classes, "label", "score", "outcome", "target").filter(outcome=CLASSIFICATION)
        label, target = tensors.tensor(wrong["label"]), tensors.tensor(wrong["target"])
        confident = tensors.tensor(wrong["score"]) >= slicer.operating_score[label]
        rows = tensors.frame(true=slicer.label[target], label=label, confident=confident)
        parts.append(rows.group_by("true", "label").agg(pl.sum("confident"), count=pl.len()))
    table = pl.concat(parts).sort("confident", "count", "true", "label", descending=[True, True, False, False])
    names = pl.Series(slicer.catalog.classes, dtype=pl.String)
    return table.with_columns(class_name=names.gather(table["true"]), predicted_as=names.gather(table["label"]))
