"""The charts that the Dagster UI and notebooks show, as SVG."""

import threading
from collections.abc import Mapping
from typing import Any

import polars as pl
import vl_convert

from detslice.model.wording import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, GREY = "#0072b2", "#e69f00", "#009e73", "#555555"
COLOURS = [BLUE, ORANGE, GREEN, "#cc79a7", "#56b4e9", "#d55e00", GREY]
_SHARE = {"type": "quantitative", "scale": {"domain": [0, 1]}}


def _svg(rows: pl.DataFrame, title: str, **spec: Any) -> str:
    config = {"range": {"category": COLOURS}, "view": {"stroke": None}, "title": {"anchor": "start", "fontSize": 13}}
    values = [{k: printable(v) if isinstance(v, str) else v for k, v in row.items()} for row in rows.to_dicts()]
    whole = {
        "data": {"values": values},
        "title": printable(title),
        "config": config,
        "padding": 10,
        **spec,
    }
    return vl_convert.vegalite_to_svg(whole, allowed_base_urls=[])


def bars(view: pl.DataFrame, dimension: str, note: str = "") -> str:
    """Recall and AP per value of one dimension, with their intervals. The `note` says if the view was cut."""
    rows = pl.concat(
        view.select(name=dimension, metric=pl.lit(title), value=metric, low=f"{metric}_low", high=f"{metric}_high")
        for metric, title in (("recall", "Recall at the operating score"), ("ap", "AP"))
    )
    metric = {"field": "metric", "sort": None, "title": None}
    colour = metric | {"scale": {"range": [BLUE, GREEN]}}  # orange would say "worse"
    return _svg(
        rows.drop_nulls("value"),
        ". ".join(filter(None, ["Recall and AP, with confidence intervals", note])),
        width=380,
        height={"step": 11},
        encoding={"y": {"field": "name", "sort": None, "title": dimension.replace("_name", "")}, "yOffset": metric},
        layer=[
            {"mark": "bar", "encoding": {"x": {"field": "value", "title": "share", **_SHARE}, "color": colour}},
            {"mark": "rule", "encoding": {"x": {"field": "low", **_SHARE}, "x2": {"field": "high"}}},
        ],
    )


def _lines(points: int, x: dict[str, Any], y: dict[str, Any]) -> dict[str, Any]:
    """The spec of a line for each `series`."""
    series = {"field": "series", "sort": None, "title": None}
    encoding = {"x": x, "y": y, "color": series, "strokeDash": series}
    return {"width": 380, "height": 170, "mark": {"type": "line", "point": points < 200}, "encoding": encoding}


def against_threshold(view: pl.DataFrame) -> str:
    rows = view.unpivot(["precision", "recall", "f1"], index="score_threshold", variable_name="series")
    x = {"field": "score_threshold", "type": "quantitative", "title": "score threshold"}
    return _svg(
        rows, "Precision, recall and F1", **_lines(len(rows), x, {"field": "value", "title": "share", **_SHARE})
    )


def curves(precisions: Mapping[str, list[float] | None], title: str) -> str:
    """Each series has its precision at the recall levels 0, 0.01, ..., 1."""
    rows = pl.concat(
        pl.DataFrame({"precision": own}).with_columns(recall=pl.int_range(pl.len()) / 100, series=pl.lit(name))
        for name, own in precisions.items()
        if own
    )
    spec = _lines(len(rows), {"field": "recall", **_SHARE}, {"field": "precision", **_SHARE})
    spec["encoding"]["color"] = spec["encoding"]["color"] | {"scale": {"range": [BLUE, GREY]}}
    return _svg(rows, title, **spec | {"mark": "line"})


def errors(rows: pl.DataFrame, name: str) -> str:
    """For one slice's rows of `errors`."""
    encoding = {
        "y": {"field": "error", "sort": None, "title": None},
        "x": {"field": "ap_gain", "type": "quantitative", "title": "AP that fixing it would add, at the primary IoU"},
    }
    mark = {"type": "bar", "color": ORANGE}
    return _svg(rows.select("error", "ap_gain"), f"Errors of {name}", width=380, mark=mark, encoding=encoding)


def trend(history: pl.DataFrame, title: str) -> str:
    """`history` has `date`, `series` and `ap`, and may have `recall` for a second panel."""
    days = history.select((pl.col("date").max() - pl.col("date").min()).dt.total_days()).item() or 0
    axis = {"format": "%b %d" if days < 365 else "%b %Y", "tickCount": "day" if days < 8 else 6}
    x = {"field": "date", "type": "temporal", "scale": {"type": "utc"}, "title": "night", "axis": axis}
    panels = [
        _lines(len(history), x, {"field": column, "type": "quantitative", "title": name, "scale": {"zero": False}})
        for column, name in (("ap", "AP"), ("recall", "recall"))
        if column in history
    ]
    return _svg(history.with_columns(pl.col("date").cast(pl.String)), title, vconcat=panels)


def png(svg: str) -> bytes:
    return vl_convert.svg_to_png(svg, scale=2)


def warm_up() -> None:
    """Start the renderer, which takes a second, on another core while the caller does something else."""
    threading.Thread(target=_svg, args=(pl.DataFrame(), ""), kwargs={"mark": "point"}).start()
