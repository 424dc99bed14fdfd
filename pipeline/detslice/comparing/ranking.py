"""Order several models, and find where each is the best.

Every pair is compared, and the pairs share the budget of false alarms equally. All are first brought to the same
labels and, where they need it, to equal false positives, so that each model has one value in all its comparisons.
"""

from itertools import combinations
from typing import NamedTuple

import polars as pl

from detslice.comparing.comparisons import judged_rows
from detslice.comparing.metrics import AP, FALSE_POSITIVES, Metrics
from detslice.comparing.sides import Compared, Lineup, line_up
from detslice.model.errors import InputError
from detslice.model.slice_keys import ALL, SLICE_KEY
from detslice.model.verdict import Baseline, CompareOptions

MOST_MODELS = 10  # which make 45 comparisons
_OVERALL = dict.fromkeys(SLICE_KEY, ALL)


class Ranking(NamedTuple):
    """docs/verdicts.md describes the columns."""

    models: pl.DataFrame  # the best first
    wins: pl.DataFrame
    cautions: list[str]


def rank_models(models: dict[str, Compared], options: CompareOptions) -> Ranking:
    if not 2 <= len(models) <= MOST_MODELS:
        raise InputError(f"Rank from 2 to {MOST_MODELS} different models, not {len(models):,}.")
    if options.margin is not None:
        raise InputError("A margin is for `compare`. A ranking takes none.")
    lineup = line_up(list(models.values()), options, intervals=True)
    duels = _duels(list(models), lineup, options)
    cautions = [*lineup.cautions, *filter(None, [lineup.undecided])]
    return Ranking(_ordered(list(models), lineup, duels), _wins(duels, len(models)), cautions)


def _duels(names: list[str], lineup: Lineup, options: CompareOptions) -> pl.DataFrame:
    """Each row of each comparison twice: once from the side of each `model`, against its `rival`."""
    pairs = list(combinations(zip(names, lineup.sides, strict=True), 2))
    shared = options.model_copy(update={"false_alarms": options.false_alarms / len(pairs)})
    parts = []
    for (first, first_side), (second, second_side) in pairs:
        baseline = Baseline([first_side])
        rows, _ = judged_rows(Metrics(baseline, second_side, shared, same_scale=lineup.same_scale), baseline, shared)
        for model, rival, own, other, verdict, sign in (
            (second, first, "candidate", "baseline", "improved", 1),
            (first, second, "baseline", "candidate", "regressed", -1),
        ):
            ends = (sign * pl.col("delta_low"), sign * pl.col("delta_high"))
            parts.append(
                rows.select(
                    *SLICE_KEY,
                    "metric",
                    "targets",
                    model=pl.lit(model),
                    rival=pl.lit(rival),
                    own=own,
                    other=other,
                    gap_low=pl.min_horizontal(ends),
                    gap_high=pl.max_horizontal(ends),
                    wins=pl.col("verdict") == verdict,
                    evidence=pl.col("statistic").abs(),
                )
            )
    return pl.concat(parts)


def _ordered(names: list[str], lineup: Lineup, duels: pl.DataFrame) -> pl.DataFrame:
    """A model's rank is 1 more than the number of models whose AP is higher beyond noise."""
    own_ap = pl.concat(
        side.slice_ap.filter(**_OVERALL).select(AP, "ap_low", "ap_high", model=pl.lit(name))
        for name, side in zip(names, lineup.sides, strict=True)
    )
    table = pl.DataFrame({"model": names}).join(own_ap, on="model", how="left", maintain_order="left")
    table = table.sort(AP, descending=True, nulls_last=True, maintain_order=True)
    overall = duels.filter(**_OVERALL)
    in_ap = overall.filter(metric=AP)
    beaten_by = in_ap.group_by(model="rival").agg(rank=1 + pl.col("wins").sum().cast(pl.Int64))
    gaps = in_ap.filter(rival=table["model"][0]).select(
        "model", "gap_low", "gap_high", gap=pl.col("own") - pl.col("other")
    )
    recall = overall.filter(metric="recall_at_score").unique("model").select("model", recall_at_score="own")
    for more in (beaten_by, gaps, recall):
        table = table.join(more, on="model", how="left", maintain_order="left")
    return table.select(
        pl.col("rank").fill_null(1), "model", AP, "ap_low", "ap_high", "gap", "gap_low", "gap_high", "recall_at_score"
    )


def _wins(duels: pl.DataFrame, models: int) -> pl.DataFrame:
    """The rows in which one model beats every other, each with its nearest rival. The clearest come first."""
    key = ["model", *SLICE_KEY, "metric"]
    # Whether fewer false positives are a gain depends on which side is the baseline, so those are no wins.
    won = duels.filter(pl.col("metric") != FALSE_POSITIVES, pl.col("wins").sum().over(key) == models - 1)
    if duels["class_name"].n_unique() == 2:  # one class, whose rows repeat those of class `all`
        won = won.filter(class_name=ALL)
    nearest = won.with_columns(pl.col("evidence").min().over(key)).sort("other", descending=True, maintain_order=True)
    nearest = nearest.unique(key, keep="first", maintain_order=True)
    clearest_first = nearest.sort("evidence", descending=True, maintain_order=True)
    return clearest_first.select(*key, "targets", figure="own", runner_up="rival", runner_up_figure="other")
