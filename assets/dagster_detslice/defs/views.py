"""What the UI shows of the four `by_*` assets: their figures beside the baseline's, a chart, and the trend."""

from typing import Any

import dagster as dg
import polars as pl

from dagster_detslice.defs.previews import preview
from detslice.comparing.comparisons import VERDICTS
from detslice.model.slice_keys import ALL, SLICE_KEY
from detslice.model.verdict import Verdict
from detslice.project.night import Night
from detslice.report import charts, markdown, words
from detslice.slices.views import VIEWS, along, at_operating_point

CHART_ROWS, FOLLOWED = 25, 6  # values that get a bar, and that get a line in the trends
_COMPARED = {"ap": "ap", "recall": "recall_at_score"}  # a view's columns, with their metrics in `comparisons`
_OTHER_COLUMNS = ("tp", "fp", "fn", "f1", "ap50", "low_support")
_OVERALL = dict.fromkeys(SLICE_KEY, ALL)


def numbers(night: Night, name: str) -> dict[str, float]:
    """AP and recall, overall and for a view's first values. Each name is one plot, so it has the model in it."""
    overall = at_operating_point(
        night.get("slices").filter(**_OVERALL), night.get("slice_ap"), night.catalog.settings.primary_iou
    )
    rows = overall.select("ap", "recall", of=pl.lit("")).collect().rows()
    if name != "by_threshold":
        rows += _view(night, name).head(FOLLOWED).select("ap", "recall", ", " + pl.col(VIEWS[name])).rows()
    figures: dict[str, float | None] = {}
    for ap, recall, of in rows:
        figures |= {f"AP{of}": ap, f"recall{of}": recall}
    series = night.request.night.series
    return {f"{label} ({series})": round(value, 4) for label, value in figures.items() if value is not None}


def shown(night: Night, name: str) -> dict[str, Any]:
    dimension, view, verdict = VIEWS[name], _view(night, name), night.verdict
    if name == "by_threshold":
        chart, table = charts.against_threshold(view), _thresholds_beside_baseline(night, view, verdict)
        nights = night.over_the_nights("slice_ap").filter(**_OVERALL).select("date", "ap", series=pl.lit("all objects"))
    else:
        note = f"The {CHART_ROWS} with the most targets, of {len(view):,}" if len(view) > CHART_ROWS else ""
        chart, table = charts.bars(view.head(CHART_ROWS), dimension, note), _beside_baseline(view, dimension, verdict)
        followed = view.head(FOLLOWED).lazy().select(dimension)
        nights = followed.join(night.over_the_nights(name), on=dimension, maintain_order="left")
        nights = nights.select("date", "ap", "recall", series=dimension)
    trend = charts.trend(nights.collect(), f"{night.request.model} over the nights")
    return {
        "counted at": _counted_at(night, name),
        "baseline": _baseline(night, verdict),
        "table": preview(table.lazy()),
        "chart": dg.MetadataValue.md(markdown.image(chart.encode(), "svg+xml", "chart")),
        "trend": dg.MetadataValue.md(markdown.image(trend.encode(), "svg+xml", "trend")),
    }


def _view(night: Night, name: str) -> pl.DataFrame:
    view: pl.DataFrame = night.get(name).collect()
    return view.sort("targets", descending=True, maintain_order=True) if name == "by_class" else view


def _counted_at(night: Night, name: str) -> str:
    settings, similarity = night.catalog.settings, night.catalog.words.similarity
    over = f"AP is over {similarity} 0.5 to 0.95, of {night.catalog.words.many}."
    if name == "by_threshold":
        return f"{similarity} {settings.iou:g} and each score threshold. {over}"
    own = "".join(f", but {score:g} for {label}" for label, score in list(settings.deployed.items())[:FOLLOWED])
    more = ", and so on" if len(settings.deployed) > FOLLOWED else ""
    return f"{similarity} {settings.iou:g} and score {night.catalog.usual_score:g}{own}{more}. {over}"


def _baseline(night: Night, verdict: Verdict) -> str:
    if verdict.baseline is None:
        return f"None. {verdict.reason}".strip()
    entry = night.state.history.runs.entries.get(verdict.baseline)
    against = words.against(verdict, f"{entry.model} of {entry.date}" if entry else None)
    return " ".join([against.removeprefix("against ") + ".", *words.cautions(verdict)])


def _beside_baseline(view: pl.DataFrame, dimension: str, verdict: Verdict) -> pl.DataFrame:
    """With the verdict's own figures, so that the two never disagree."""
    if not verdict.bar:
        return view.select(dimension, "targets", "ap", "recall", "precision", *_OTHER_COLUMNS)
    own = verdict.comparisons.filter(along(dimension))
    # `comparisons` leaves out a slice that holds every target, because it repeats the rows for all objects.
    whole = view.filter(pl.col("targets") == pl.col("targets").sum()).select(dimension)
    repeated = verdict.comparisons.filter(**_OVERALL).drop(dimension).join(whole, how="cross")
    rows = pl.concat([own, repeated.select(own.columns)]).unique([dimension, "metric"], keep="first")
    columns = []
    for column, metric in _COMPARED.items():
        named = {f"{column}_baseline": "baseline", f"{column}_change": "delta"}
        view = view.join(
            rows.filter(metric=metric).select(dimension, **named), dimension, "left", maintain_order="left"
        )
        columns += [column, *named]
    worst = rows.group_by(dimension).agg(pl.col("verdict").cast(pl.Enum(VERDICTS)).min().cast(pl.String))
    view = view.join(worst, dimension, "left", maintain_order="left")
    return view.select(dimension, "verdict", *columns, "targets", "precision", *_OTHER_COLUMNS)


def _thresholds_beside_baseline(night: Night, view: pl.DataFrame, verdict: Verdict) -> pl.DataFrame:
    """The verdict has no rows per threshold. The bar's own tables serve, unless more than the model differs."""
    bar = [run for run in verdict.bar if run and night.store.has("by_threshold", run)]
    if not bar or len(bar) < len(verdict.bar) or words.cautions(verdict):
        return view.select("score_threshold", "recall", "precision", "targets", "tp", "fp", "fn", "f1")
    means = pl.col("recall", "precision").mean().name.suffix("_baseline")
    baseline = night.store.scan("by_threshold", *bar).group_by("score_threshold").agg(means).collect()
    columns = [
        column
        for name in ("recall", "precision")
        for column in (name, f"{name}_baseline", (pl.col(name) - pl.col(f"{name}_baseline")).alias(f"{name}_change"))
    ]
    beside = view.join(baseline, "score_threshold", "left", maintain_order="left")
    return beside.select("score_threshold", *columns, "targets", "tp", "fp", "fn", "f1")
