import datetime

import polars as pl

from detslice.report import charts


def test_a_night_far_in_the_future_does_not_get_a_tick_for_every_day_until_then():
    dates = [datetime.date(2026, 3, 1), datetime.date(2062, 3, 2)]
    svg = charts.trend(pl.DataFrame({"series": "small", "date": dates, "ap": [0.5, 0.6]}), "title")
    assert svg.count("<line") < 100
