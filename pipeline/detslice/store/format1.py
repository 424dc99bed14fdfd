"""Read what format version 1 kept in other places than version 2 does. The tables themselves are the same.

Version 1 had a night's catalog in the Parquet metadata of `images`, and what a verdict was about in that of
`comparisons`. These functions serve a folder that is only read, and `migration` stores what they return.
"""

import json
from typing import Any

import polars as pl

from detslice.model.catalog import Catalog, Facts
from detslice.model.request import Request
from detslice.model.rows import IMAGES
from detslice.model.settings import Settings
from detslice.model.tables import VERDICT_TABLES
from detslice.model.verdict import may_be_luck, standing_of
from detslice.store.folder import Store, format_version
from detslice.store.receipts import Receipt, read_receipt
from detslice.store.restore import unpacked_attributes

_EXTRA_KEY = b"detslice.extra"
_READ_AS_BEFORE = {"coco", "kitti", "openimages", "table", "csv", "jsonl", "voc-results"}


def wrote(store: Store, table: str, stem: str) -> bool:
    """Whether that file is there, and of version 1."""
    return store.has(table, stem) and format_version(store.footer(store.file(table, stem))) == 1


def _extra(store: Store, table: str, stem: str) -> Any:
    return json.loads(store.footer(store.file(table, stem)).metadata[_EXTRA_KEY])


def catalog(store: Store, evaluation: str) -> Catalog:
    """The night keeps the score grid that it was counted on, even one that it took over from an earlier night."""
    saved, table = _extra(store, "images", evaluation), store.scan("images", evaluation)
    facts = saved["facts"]
    images = table.with_columns(id=pl.col("image_id")).select(*IMAGES, *unpacked_attributes(table)).collect()
    return Catalog(
        images.rechunk(),
        saved["classes"],
        Facts.model_validate(facts | {"score_grid": facts["score_thresholds"]}),
        Settings.parse(facts["settings"]),
    )


def any_verdict_receipt(store: Store, stem: str) -> Receipt | None:
    """A verdict's receipt, whichever version wrote it."""
    return read_receipt(store, stem, "verdict") or verdict_receipt(store, stem)


def verdict_receipt(store: Store, stem: str) -> Receipt | None:
    if not all(wrote(store, table, stem) for table in VERDICT_TABLES):
        return None
    about = _extra(store, "comparisons", stem)
    options, baseline = about.pop("options"), about.pop("baseline")
    gating = store.scan("comparisons", stem).filter(pl.col("metric") != "score").collect()
    about |= {"bar": [baseline] if baseline else [], "standing": standing_of(gating, noise_runs=1)}
    about["may_be_luck"] = may_be_luck(gating, "regressed", noise_runs=1)
    about["tested"] = bool((gating["verdict"] != "too_few").any())
    decided_by = {"versions": {"verdict": 1}, "baseline": baseline or about["reason"], "options": options}
    return Receipt(decided_by=decided_by, about=about)


def is_counted_as_today(row: dict[str, Any], request: Request) -> bool:
    """For a row of `evaluations` under the first rules, and the request that it answers."""
    has_own_slices = request.image_attributes or any(how.bins for how in request.settings.attributes.values())
    formats = {row["target_format"], row["prediction_format"]}
    has_its_usual_protocol = row["protocol"] in ("coco", row["target_format"])
    is_unchanged = formats <= _READ_AS_BEFORE and has_its_usual_protocol and row["unit"] == "image"
    return bool(is_unchanged and not has_own_slices)


def request_fields(saved: dict[str, Any]) -> dict[str, Any]:
    """A saved request's fields under today's names. Version 1 had the criteria in one flat table, `checks`."""
    if "checks" not in saved:
        return saved
    fields, options = dict(saved), dict(saved["checks"])
    del fields["checks"]
    baseline, floors = options.pop("baseline", None), options.pop("gates", [])
    return fields | {"criteria": {"baseline": baseline, "floors": floors, "options": options}}
