"""How far a row may move by chance.

There are up to three measures of that: the swap test's error, the error of correlated stretches, and the noise of
retraining. The last two are estimated from few values, so their critical value is the swap test's taken through
Student's t. Each row is judged by the measure that allows it the most.
"""

from statistics import NormalDist
from typing import NamedTuple

import polars as pl
import torch
from torch import Tensor

from detslice.comparing.metrics import Metrics
from detslice.comparing.retraining import PRIOR, retraining_error
from detslice.comparing.stretches import FEWEST_FREEDOM, Stretches
from detslice.model.catalog import FEWEST_STRETCHES
from detslice.model.verdict import Baseline
from detslice.ops import tensors
from detslice.slices.intervals import student_quantile


class _Yardstick(NamedTuple):
    error: Tensor  # [rows]
    freedom: Tensor | None  # None for the swap test's, whose critical value needs no correction


def with_yardsticks(table: pl.DataFrame, metrics: Metrics, columns: Baseline[str], false_alarms: float) -> pl.DataFrame:
    """Set `error` and `critical_value`, and add `one_sided`: the half-width of a bound on that row alone."""
    sticks = [_Yardstick(tensors.tensor(table["error"]), None)]
    if metrics.stretches:
        sticks.append(_of_stretches(table, metrics.stretches))
    if columns.freedom:
        freedom = torch.full((len(table),), columns.freedom + PRIOR)
        sticks.append(_Yardstick(tensors.tensor(retraining_error(table, columns)), freedom))

    errors = torch.stack([stick.error for stick in sticks])  # [yardsticks, rows]
    criticals = _quantiles(metrics.test.critical_value(), sticks)
    errors[:, errors[0].isnan()] = torch.nan  # what the swap test could not test stays untested
    widest = (errors * criticals).nan_to_num().argmax(0, keepdim=True)
    chosen = tensors.frame(
        error=errors.gather(0, widest)[0],
        critical_value=criticals.gather(0, widest)[0],
        one_sided=(errors * _quantiles(NormalDist().inv_cdf(1 - false_alarms), sticks)).amax(0),
    )
    return table.with_columns(chosen.fill_nan(None))


def _of_stretches(table: pl.DataFrame, stretches: Stretches) -> _Yardstick:
    correlations = {metric: stretches.correlation(metric) for metric in table["metric"].unique()}
    rho = tensors.tensor(table["metric"].replace_strict(correlations, return_dtype=pl.Float64))
    units, mirrored = tensors.tensor(table["units"]), tensors.tensor(table["mirrored"])
    error = tensors.tensor(table["residual"]) * ((1 + rho) / (1 - rho)).sqrt()
    freedom = (units - 1) * (1 - rho**2) / (1 + rho**2)
    is_limited = tensors.tensor(table["pattern"] == 0) & (units >= FEWEST_STRETCHES) & (mirrored < error)
    return _Yardstick(
        torch.where(is_limited, mirrored, error), torch.where(is_limited, units / 2, freedom).clamp(min=FEWEST_FREEDOM)
    )


def _quantiles(normal: float, sticks: list[_Yardstick]) -> Tensor:
    """[yardsticks, rows]: what is as rare under each as `normal` is under a normal distribution."""
    share = NormalDist().cdf(normal)
    return torch.stack(
        [
            torch.full_like(stick.error, normal)
            if stick.freedom is None
            else student_quantile(share, stick.freedom + 1)
            for stick in sticks
        ]
    )
