"""Results as plain sentences. The terminal, the UI, alerts and the report all use these."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from detslice.model.gate import Gate
from detslice.model.slice_keys import ALL, SLICE_KEY, slice_name
from detslice.model.verdict import ENOUGH_RUNS, Verdict
from detslice.model.wording import METRIC_NAMES, count

LARGE_SHARE = 0.1  # of overall AP. A regression that takes this much is headlined by it.
_UNITS = {"image": "image", "group": "group", "stretch": "stretch of video"}


def number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def interval(low: float | None, high: float | None) -> str:
    return "" if low is None else f"({low:.2f} to {high:.2f})"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def findings(comparisons: pl.DataFrame, verdict: str) -> list[dict[str, Any]]:
    """Each finding's lead row, with `folded`: the number of other slices in which it shows."""
    rows = comparisons.filter(verdict=verdict)
    return rows.with_columns(folded=pl.struct(SLICE_KEY).n_unique().over("finding") - 1).filter("lead").to_dicts()


def change(row: Mapping[str, Any]) -> str:
    """'recall at any score fell from 0.550 to 0.340'"""
    way = "fell" if row["delta"] < 0 else "rose"
    return f"{METRIC_NAMES[row['metric']]} {way} from {number(row['baseline'])} to {number(row['candidate'])}"


def evidence(row: Mapping[str, Any]) -> str:
    interval = f"change {row['delta']:+.3f}, between {row['delta_low']:+.3f} and {row['delta_high']:+.3f}"
    folded = f"; also shows in {count(row['folded'], 'overlapping slice')}" if row["folded"] else ""
    return f"{count(row['targets'], 'target')}; {interval}{folded}"


def finding(row: Mapping[str, Any]) -> str:
    return f"{slice_name(row)}: {change(row)} ({evidence(row)})"


def difference(delta: float, low: float | None, high: float | None) -> str:
    """'-0.020 (-0.036 to -0.005)'"""
    return f"{delta:+.3f}" if low is None else f"{delta:+.3f} ({low:+.3f} to {high:+.3f})"


def figures(row: Mapping[str, Any]) -> list[str]:
    """A comparison's row as cells: metric, baseline, candidate, and the change with its interval."""
    delta = "-" if row["delta"] is None else difference(row["delta"], row["delta_low"], row["delta_high"])
    return [METRIC_NAMES[row["metric"]], number(row["baseline"]), number(row["candidate"]), delta]


def overall(comparisons: pl.DataFrame) -> list[list[str]]:
    """Those cells and the verdict, for all objects together."""
    rows = comparisons.filter(**dict.fromkeys(SLICE_KEY, ALL)).sort(pl.col("metric").cast(pl.Enum([*METRIC_NAMES])))
    return [[*figures(row), row["verdict"].replace("_", " ")] for row in rows.iter_rows(named=True)]


def headline(gate: Gate) -> str:
    """The size of the change first, if there is one, and then what the gate makes of it."""
    verdict = gate.verdict
    worse, better = (findings(verdict.comparisons, kind) for kind in ("regressed", "improved"))
    counted = {"regression": len(worse), "failed floor": len(gate.failed_floors), "improvement": len(better)}
    parts = [count(found, noun) for noun, found in counted.items() if found]
    if worse or gate.failed_floors:
        outcome = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
    elif not verdict.bar:
        outcome = "every floor holds" if gate.floors and not verdict.failed else "not compared"
    elif Gate(verdict).doubt:
        outcome = "cannot tell"
    else:
        passed = "no regression" if verdict.margin is None else f"no harm beyond {verdict.margin:g}"
        outcome = ", and ".join([passed, *parts])
    if gate.accepted:
        outcome += " (accepted)"
    return sentence(": ".join(filter(None, [_size(verdict.comparisons, worse), outcome])))


def in_a_word(gate: Gate) -> str:
    if gate.regressed:
        return "regressed"
    if gate.failed_floors:
        return "failed floor"
    return "cannot tell" if gate.doubt else "passed"


def _size(comparisons: pl.DataFrame, worse: list[dict[str, Any]]) -> str:
    """The change in overall AP if that is beyond noise or large, or else the clearest regression."""
    is_large_fall = pl.col("delta") < -LARGE_SHARE * pl.col("baseline")
    leads = (pl.col("verdict") == "regressed") | is_large_fall if worse else pl.col("verdict") == "improved"
    for row in comparisons.filter(leads, **dict.fromkeys(SLICE_KEY, ALL), metric="ap").to_dicts():
        share = f" by {abs(row['delta']) / row['baseline']:.0%}," if row["baseline"] else ""
        return change(row).replace(" from", f"{share} from")
    return f"for {slice_name(worse[0])}, {change(worse[0])}" if worse else ""


def against(verdict: Verdict, latest: str | None = None) -> str:
    """`latest` is what to call the bar's latest run, in place of its id."""
    name = latest or verdict.baseline
    return f"against {name}" if len(verdict.bar) == 1 else f"against the mean of {len(verdict.bar)} runs, up to {name}"


def cautions(verdict: Verdict) -> list[str]:
    """What differs between the two sides, besides the model."""
    return [*verdict.cautions, *filter(None, [verdict.set_aside])]


def shifts(comparisons: pl.DataFrame) -> list[str]:
    """For each metric that changed without deciding anything, its broadest row."""
    shifted = comparisons.filter(verdict="shifted").sort("targets", descending=True, maintain_order=True)
    return [
        f"{slice_name(row)}: {change(row)}"
        for row in shifted.unique("metric", keep="first", maintain_order=True).to_dicts()
    ]


def method(verdict: Verdict) -> str:
    """What was tested, and how strictly."""
    comparisons = verdict.comparisons
    if comparisons.is_empty():
        return "There are no targets to compare on."
    first = comparisons.row(0, named=True)
    unit = _UNITS[first["unit"]]
    slices = comparisons.select(SLICE_KEY).n_unique()
    tested = comparisons.drop_nulls("delta_low").select(SLICE_KEY).n_unique()
    text = (
        f"Tested {count(tested, 'slice')}, paired by {unit}, with a {first['false_alarms'] * 100:g}% chance "
        f"of any false alarm; changes under {first['min_drop']:g} are not reported."
    )
    if slices > tested:
        text += f" {count(slices - tested, 'slice')} had too little data."
    return f"{text} {_retraining(verdict.noise_runs)}"


def _retraining(runs: int) -> str:
    if runs >= ENOUGH_RUNS:
        return f"It allows for the noise of retraining, as {runs} runs show it."
    extent = "is not covered" if runs == 1 else "is only roughly covered"
    return (
        f"The noise of retraining {extent}: that takes {ENOUGH_RUNS} different runs of the baseline, "
        "and without them a rerun of the same recipe may look like a change."
    )
