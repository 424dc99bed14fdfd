"""Hold an evaluation against its baseline: the `comparisons` and `lost` tables, and what goes with them."""

import sys

import polars as pl
import torch
from torch import Tensor

from detslice.comparing.comparisons import judged_rows
from detslice.comparing.margin import what_is_unproven
from detslice.comparing.metrics import Metrics
from detslice.comparing.sides import Compared, Side, line_up
from detslice.explain.objects import spelled_targets
from detslice.model.catalog import Catalog
from detslice.model.rows import MATCHED_TARGETS
from detslice.model.tables import TABLES
from detslice.model.verdict import (
    MOST_OF_THE_LABELS,
    Baseline,
    CompareOptions,
    NoBaseline,
    Verdict,
    may_be_luck,
    standing_of,
)
from detslice.ops import tensors
from detslice.ops.segments import where
from detslice.slices.rows import Rows


def judge(
    evaluation: str | None,
    model: str | None,
    rows: Rows,
    slice_ap: pl.LazyFrame,
    baseline: Baseline[Compared] | NoBaseline,
    options: CompareOptions,
) -> Verdict:
    """Raises `NothingSharedError` if the two cannot be compared at all."""
    if isinstance(baseline, NoBaseline):
        return Verdict.without_baseline(baseline, options.margin)
    baseline = _with_fitting_others(baseline, rows.catalog)
    lineup = line_up([*baseline.runs, Compared(evaluation, model, rows, slice_ap)], options)
    options = options.model_copy(update={"metrics": lineup.gating})
    in_turn = iter(lineup.sides)
    sides, candidate = baseline.map(lambda _: next(in_turn)), lineup.sides[-1]
    metrics = Metrics(sides, candidate, options, same_scale=lineup.same_scale)
    comparisons, noise_runs = judged_rows(metrics, sides, options)

    undecided = lineup.undecided
    if options.margin is not None and not undecided:
        images = len(candidate.rows.catalog.images)
        undecided = what_is_unproven(comparisons, options.margin, images, rows.settings.min_targets)
    if "regressed" in comparisons["verdict"]:
        undecided = ""
    ids = {"baseline_id": pl.lit(baseline.latest.id), "candidate_id": pl.lit(evaluation)}
    return Verdict(
        TABLES["comparisons"].conform(comparisons.with_columns(**ids)),
        TABLES["lost"].conform(_lost(metrics, comparisons).with_columns(**ids)),
        bar=[run.id for run in baseline.bar],
        others=[run.id for group in baseline.others for run in group],
        noise_runs=noise_runs,
        set_aside=_set_aside(baseline, rows),
        cautions=lineup.cautions,
        scores=_moved_scores([sides.latest, candidate]),
        undecided=undecided,
        tested=not comparisons.filter(
            pl.col("metric").is_in(options.metrics), pl.col("verdict") != "too_few"
        ).is_empty(),
        margin=options.margin,
        standing="stays_out" if undecided else standing_of(comparisons, noise_runs),
        may_be_luck=may_be_luck(comparisons, "regressed", noise_runs),
    )


def _with_fitting_others(baseline: Baseline[Compared], candidate: Catalog) -> Baseline[Compared]:
    """Runs that only show the noise must not bring up an old scale of scores, or shrink the labels that are shared."""
    bar = [run.rows.catalog for run in baseline.bar]
    least = MOST_OF_THE_LABELS * min(catalog.facts.targets for catalog in (*bar, candidate))

    def fits(run: Compared) -> bool:
        return run.rows.catalog.score_scale == bar[-1].score_scale and run.rows.catalog.facts.targets >= least

    return Baseline(baseline.bar).with_others([[*filter(fits, group)] for group in baseline.others], len(baseline.runs))


def _moved_scores(sides: list[Side]) -> list[float]:
    """One for each side. None are given where each class has its own, or where no side's has moved."""
    used = [set(side.operating.tolist()) if side.operating is not None else set() for side in sides]
    if any(len(scores) != 1 for scores in used) or used == [set(side.rows.catalog.operating_scores) for side in sides]:
        return []
    return [max(*scores, -sys.float_info.max) for scores in used]  # JSON has no infinity


def _lost(metrics: Metrics, comparisons: pl.DataFrame) -> pl.DataFrame:
    """The targets that most of the bar found and the candidate does not, each under its first finding."""

    def is_lost(found: Tensor) -> Tensor:
        return (2 * found[: metrics.bar].sum(0) > metrics.bar) & ~found[-1]

    gone = where(is_lost(metrics.found) | is_lost(metrics.kept))
    finding = torch.zeros_like(metrics.label)
    for lead in comparisons.filter("lead", verdict="regressed").reverse().iter_rows(named=True):
        inside = metrics.targets(metrics.slicer.patterns[lead["pattern"]])
        finding[inside & ((metrics.label == lead["label"]) | (lead["label"] < 0))] = lead["finding"]
    candidate = metrics.runs[-1].rows
    targets = spelled_targets(candidate.own_targets(*MATCHED_TARGETS, "size")[gone.numpy()], candidate.own.catalog)
    score = metrics.score[: metrics.bar, gone].where(metrics.found[: metrics.bar, gone], torch.nan).nanmean(0)
    table = targets.hstack(tensors.frame(baseline_score=score, finding=finding[gone]))
    table = table.with_columns(
        pl.col("finding").replace(0, None), pl.col("error").fill_null("low_score"), candidate_score="score"
    )
    return table.sort("finding", "baseline_score", "target", descending=[False, True, False], nulls_last=True)


def _set_aside(baseline: Baseline[Compared], candidate: Rows) -> str:
    before, now = sum(run.rows.catalog.facts.rejected for run in baseline.bar), candidate.catalog.facts.rejected
    if not before and not now:
        return ""
    return f"Invalid rows set aside: {before:,} of the baseline, {now:,} of the candidate."
