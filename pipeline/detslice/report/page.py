"""The report: one HTML file that needs no network."""

import base64
import os
import uuid
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import jinja2
import platformdirs
import polars as pl
import vl_convert

from detslice.model.account import Account
from detslice.model.gate import Gate
from detslice.model.slice_keys import ALL, SLICE_KEY, slice_name
from detslice.model.wording import count, printable
from detslice.query import misses
from detslice.query.evaluation import Evaluation
from detslice.report import findings, words
from detslice.report.galleries import MOST_POCKETS, MOST_SLICES, Gallery


@dataclass(frozen=True)
class Contents:
    title: str
    evaluation: Evaluation
    gate: Gate
    baseline: str | None  # the title of the bar's latest run
    account: Account | None
    notes: list[str]  # besides the account
    galleries: list[Gallery]
    explorer: dict[str, Any]


def render(contents: Contents) -> str:
    evaluation = contents.evaluation
    everything = dict.fromkeys(SLICE_KEY, ALL)
    deployed = evaluation.scan("slices").filter("deployed", iou_threshold=evaluation.catalog.settings.primary_iou)
    overall = deployed.filter(**everything).collect().join(evaluation.slice_ap, on=SLICE_KEY)
    anchors = {
        gallery.anchor: {name: gallery.key[name] for name in SLICE_KEY}
        for gallery in contents.galleries
        if gallery.key and gallery.pictures
    }
    template = _environment().get_template("report.html")
    return template.render(
        **vars(contents),
        words=words,
        catalog=evaluation.catalog,
        overall=overall.row(0, named=True) if len(overall) else None,
        weak=findings.weak_slices(evaluation, MOST_SLICES),
        pockets=findings.false_pockets(evaluation, MOST_POCKETS),
        errors=evaluation.errors.filter(**everything).to_dicts(),
        miss_causes=misses.counts(evaluation),
        summary=_summary(evaluation),
        anchors=anchors,
        data=contents.explorer | {"galleries": anchors},
        style=_static_file("report.css"),
        scripts=[chart_library(), _static_file("charts.js"), _static_file("explorer.js")],
    )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("detslice.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"number": words.number, "counted": count, "slice": slice_name, "text": printable}
    environment.filters |= {"grouped": "{:,}".format, "base64": lambda data: base64.b64encode(data).decode()}
    return environment


def _summary(evaluation: Evaluation) -> pl.DataFrame:
    """The official figures, one column each, for class `all` and each class that has any."""
    summary = evaluation.summary.pivot("metric", index="class_name", values="value")
    has_figures = pl.any_horizontal(pl.exclude("class_name").is_not_null())
    return summary.filter(has_figures | (pl.col("class_name") == ALL))


def _static_file(name: str) -> str:
    return (files("detslice.report") / "templates" / name).read_text(encoding="utf-8")


def chart_library() -> str:
    """Vega and Vega-Lite as one script. Bundling them takes seconds, so the user's cache keeps the result."""
    cached = platformdirs.user_cache_path("detslice") / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return cached.read_text(encoding="utf-8")
    script = vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;").replace("</script", "<\\/script")
    with suppress(OSError):  # a cache that cannot be written only costs time
        cached.parent.mkdir(parents=True, exist_ok=True)
        partial = cached.with_suffix(f".{uuid.uuid4().hex}")
        partial.write_text(script, encoding="utf-8")
        os.replace(partial, cached)
    return script
