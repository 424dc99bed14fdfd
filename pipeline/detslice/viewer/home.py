"""The home page: every model, with its nights, their verdicts and its trend."""

from collections import defaultdict
from typing import NamedTuple

from detslice.report.page import html
from detslice.store.history import TREND_NIGHTS, History
from detslice.store.listing import Listed, listed

TREND_WIDTH, TREND_HEIGHT = 180, 44
LEAST_TREND_RANGE = 0.05  # or a steady model's noise would fill the chart
SCRIPTS = ("dom.js", "theme.js", "busy.js")


class Point(NamedTuple):
    x: float
    y: float
    night: Listed


class Model(NamedTuple):
    nights: list[Listed]  # the latest first
    trend: list[Point]


class Dataset(NamedTuple):
    name: str
    nights: list[Listed]  # the same
    models: list[Model]


def home_page(history: History) -> str:
    """Datasets and models are listed by their latest night."""
    current = history.every.filter(history.every["evaluation"].is_in(list(history.runs.unreplaced)))
    by_dataset = defaultdict(list)
    for night in reversed(listed(history, current)):
        by_dataset[night.dataset].append(night)
    datasets = [Dataset(name, nights, _models(nights)) for name, nights in by_dataset.items()]
    return html.render("home.html", SCRIPTS, {"folder": history.store.root, "datasets": datasets})


def _models(nights: list[Listed]) -> list[Model]:
    by_model = defaultdict(list)
    for night in nights:
        by_model[night.model].append(night)
    return [Model(own, _trend(own)) for own in by_model.values()]


def _trend(nights: list[Listed]) -> list[Point]:
    """Of the latest night's figure, at equal steps."""
    figure = (nights[0].shape, nights[0].metric)
    alike = (night for night in reversed(nights[:TREND_NIGHTS]) if (night.shape, night.metric) == figure)
    known = [(night.value, night) for night in alike if night.value is not None]
    if len(known) < 2:
        return []
    low, high = min(value for value, _ in known), max(value for value, _ in known)
    middle, extent = (low + high) / 2, max(high - low, LEAST_TREND_RANGE)
    step = TREND_WIDTH / (len(known) - 1)
    return [
        Point(round(position * step, 1), round(TREND_HEIGHT * (0.5 - (value - middle) / extent), 1), night)
        for position, (value, night) in enumerate(known)
    ]
