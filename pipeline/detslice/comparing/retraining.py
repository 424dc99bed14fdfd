"""The noise of retraining, learned from the baseline's runs.

Two runs of one recipe differ by more than the swap test allows, since each run's luck is shared by many images.
A few runs say little about one row, but much about all rows of a metric together. So each row's own variance is
shrunk towards what rows like it show. With each run's value x taken from the mean of its own group:

    v        = sum(runs in a group - 1), the degrees of freedom
    own      = sum((x - mean)²) / v
    scatter  = the variance that a run would have if its n items were independent
    expected = scatter (1 + c sqrt(n)), with one c >= 0 for each metric, such that own / scatter fits on average
    run      = (v own + PRIOR expected) / (v + PRIOR)
    error²   = run (1 + 1 / the runs of the bar)

That is the variance of one new run less the mean of the bar, with v + PRIOR degrees of freedom. The factor grows
with n because scatter averages out over a large slice, and a run's luck does not. For a mean over targets, scatter
comes from how each target varies between the baseline's runs, so a harmed candidate cannot widen its own allowance.
For AP and false positives it is half the square of the swap test's error.
"""

from collections.abc import Iterable

import polars as pl

from detslice.model.verdict import Baseline

PRIOR = 12  # how many runs' worth of trust `expected` gets


def distinct_runs(table: pl.DataFrame, columns: Baseline[str]) -> Baseline[str]:
    """Without the runs that repeat another of their group. The same file twice says nothing of retraining."""

    def distinct(group: list[str]) -> list[str]:
        return [
            name for n, name in enumerate(group) if not any(table[name].equals(table[other]) for other in group[:n])
        ]

    return Baseline(distinct(columns.bar), [distinct(group) for group in columns.others])


def retraining_error(table: pl.DataFrame, columns: Baseline[str]) -> pl.Series:
    """`columns` name those of `table` that hold the values of distinct runs. At least one group has two."""
    groups, freedom = (columns.bar, *columns.others), columns.freedom
    own = _sum_of((pl.col(name) - mean_of(group)) ** 2 for group in groups for name in group) / freedom
    scatter = pl.when(pl.col("scatter") > 0).then("scatter").otherwise(pl.col("error") ** 2 / 2)
    root, is_tested = pl.col("items").sqrt(), pl.col("error") > 0
    growth = ((own / scatter - 1).filter(is_tested).sum() / root.filter(is_tested).sum()).over("metric")
    expected = scatter * (1 + growth.fill_nan(0).clip(lower_bound=0) * root)
    of_one_run = (freedom * own + PRIOR * expected) / (freedom + PRIOR)
    return table.select((of_one_run * (1 + 1 / len(columns.bar))).sqrt()).to_series()


def mean_of(columns: list[str]) -> pl.Expr:
    """Each row's, over its values that are not null."""
    known = _sum_of(pl.col(name).is_not_null().cast(pl.Float64) for name in columns)
    return pl.when(known > 0).then(_sum_of(map(pl.col, columns)) / known)


def _sum_of(terms: Iterable[pl.Expr]) -> pl.Expr:
    """In their order. polars' horizontal sums take the order in which threads finish, which moves the last digit."""
    return sum((term.fill_null(0) for term in terms), pl.lit(0.0))
