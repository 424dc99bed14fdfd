"""From measurements to the rows of `comparisons`, each with its verdict."""

import polars as pl

from detslice.comparing.findings import with_findings
from detslice.comparing.margin import with_proofs
from detslice.comparing.metrics import FALSE_POSITIVES, Metrics, run_column
from detslice.comparing.repeats import without_repeats
from detslice.comparing.retraining import distinct_runs, mean_of
from detslice.comparing.sides import Side
from detslice.comparing.yardsticks import with_yardsticks
from detslice.model.catalog import Catalog
from detslice.model.verdict import ENOUGH_RUNS, Baseline, CompareOptions

VERDICTS = ("regressed", "unproven", "improved", "shifted", "no_change", "too_few")


def judged_rows(metrics: Metrics, baseline: Baseline[Side], options: CompareOptions) -> tuple[pl.DataFrame, int]:
    """The rows in their final order, with some working columns; and `Verdict.noise_runs`."""
    catalog, measured = metrics.pooled.catalog, metrics.measure()
    columns = distinct_runs(measured, baseline.map(lambda side: run_column(metrics.runs.index(side))))
    measured = measured.with_columns(
        baseline=mean_of(columns.bar), candidate=run_column(len(metrics.runs) - 1)
    ).with_columns(delta=pl.col("candidate") - pl.col("baseline"))
    if len(columns.bar) > 1:  # the swap test's change is against one run only
        measured = measured.with_columns(change="delta")

    table = with_yardsticks(without_repeats(measured, metrics.slicer), metrics, columns, options.false_alarms)
    noise_runs = 1 + columns.freedom
    if noise_runs >= ENOUGH_RUNS:  # with fewer, scores shift "beyond noise" on most nights
        table = _expecting_losses_where_scores_fell(table)
    table = _with_verdicts(table, metrics.test.critical_value(), catalog, options)
    table = _without_trade_offs(table, measured, len(catalog.images), options.min_drop)
    if options.margin is not None:
        table = with_proofs(table, options.margin, options)
    order = (pl.col("verdict").cast(pl.Enum(VERDICTS)), "finding", ~pl.col("lead"), "index")
    return with_findings(table, metrics).sort(order), noise_runs


def _expecting_losses_where_scores_fell(table: pl.DataFrame) -> pl.DataFrame:
    """Where a slice's scores fell beyond noise, the budget has been spent on finding that slice.

    Whether the fall costs targets at the operating score is then a single question, and gets a test of its own.
    """
    fell = pl.col("change") < -pl.col("critical_value") * pl.col("error")
    scores_fell = ((pl.col("metric") == "score") & fell).any().over("label", "pattern")
    is_suspect = (pl.col("metric") == "recall_at_score") & scores_fell & (pl.col("change") < 0)
    alone = pl.col("one_sided") / pl.col("error")
    return table.with_columns(critical_value=pl.when(is_suspect).then(alone).otherwise("critical_value"))


def _with_verdicts(table: pl.DataFrame, of_swaps: float, catalog: Catalog, options: CompareOptions) -> pl.DataFrame:
    """A row has changed if |change| > critical value x error, and |delta| >= min_drop on the metric's own scale."""
    delta, change, error, critical = (pl.col(name) for name in ("delta", "change", "error", "critical_value"))
    lower_is_better = pl.col("metric") == FALSE_POSITIVES
    low, high = catalog.score_scale
    scale = (
        pl.when(lower_is_better)
        .then(pl.col("targets") / len(catalog.images))
        .when(pl.col("metric") == "score")
        .then(high - low)
        .otherwise(1)
    )
    beyond_noise = (change.abs() > critical * error) & (error > 0) & (change * delta > 0)
    has_changed = (beyond_noise & (delta.abs() >= options.min_drop * scale)).fill_null(False)
    # N units cannot give a statistic above the root of N, whatever happens in them.
    testable = error.is_not_null() & (pl.col("units").sqrt() > of_swaps)
    verdict = (
        pl.when(~testable)
        .then(pl.lit("too_few"))
        .when(~has_changed)
        .then(pl.lit("no_change"))
        .when(~pl.col("metric").is_in(options.metrics))
        .then(pl.lit("shifted"))
        .when((delta > 0) == lower_is_better)
        .then(pl.lit("regressed"))
        .otherwise(pl.lit("improved"))
    )
    return table.with_columns(
        scale=scale,
        delta_low=pl.when(testable).then(delta - critical * error),
        delta_high=pl.when(testable).then(delta + critical * error),
        verdict=verdict,
        statistic=pl.when(error > 0).then(change / error).when(error == 0).then(0),
        unit=pl.lit(catalog.unit),
        false_alarms=options.false_alarms,
        min_drop=options.min_drop,
    )


def _without_trade_offs(table: pl.DataFrame, measured: pl.DataFrame, images: int, min_drop: float) -> pl.DataFrame:
    """False positives that only follow what is found have `shifted`.

    Fewer of them are no improvement if recall at the operating score fell, in that slice or beyond noise overall.
    More of them are no regression if that recall rose, and precision did not fall.
    """
    recalls = measured.filter(metric="recall_at_score").select(
        "label", "pattern", recall_before="baseline", recall_now="candidate"
    )
    before, now = pl.col("recall_before"), pl.col("recall_now")
    overall = table.filter(metric="recall_at_score", label=-1, pattern=0)
    fell_overall = bool(((overall["verdict"] != "no_change") & (overall["delta"] < 0)).any())
    finds_less = (now < before - min_drop) | fell_overall

    def precision(recall: pl.Expr, false_per_image: str) -> pl.Expr:
        found = recall * pl.col("targets")
        return (found / (found + pl.col(false_per_image) * images)).fill_nan(0)

    finds_more = (now > before + min_drop) & (precision(now, "candidate") >= precision(before, "baseline"))
    verdict = pl.col("verdict")
    is_trade_off = ((verdict == "improved") & finds_less) | ((verdict == "regressed") & finds_more)
    return table.join(recalls, on=["label", "pattern"], how="left", maintain_order="left").with_columns(
        verdict=pl.when(pl.col("metric") == FALSE_POSITIVES, is_trade_off).then(pl.lit("shifted")).otherwise(verdict)
    )
