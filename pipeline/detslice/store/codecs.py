"""How each type of `model` is written into a bundle, and read back."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from detslice.model.catalog import BoxAttribute, Catalog, Facts, Inventory
from detslice.model.figures import OfficialFigures, Tally
from detslice.model.reading import Reading
from detslice.model.rows import MATCHED_TARGETS, Attributes, Matches, ScannedMatches, ValidRows
from detslice.model.settings import Settings
from detslice.store.bundles import Bundle

About = dict[str, Any]  # the plain part of a value, which goes into the manifest
_READING_TABLES = ("images", "classes")


class Codec(NamedTuple):
    write: Callable[[Bundle, Any], About]
    read: Callable[[Bundle, About], Any]


def _write_reading(bundle: Bundle, reading: Reading) -> About:
    bundle.add_arrow("boxes", reading.batches())
    for name in _READING_TABLES:
        if (table := getattr(reading, name)) is not None:
            bundle.add_arrow(name, [table])
    plain = (field.name for field in fields(reading) if field.name not in ("batches", *_READING_TABLES))
    return {name: getattr(reading, name) for name in plain}


def _read_reading(bundle: Bundle, about: About) -> Reading:
    tables = {name: pa.concat_tables(bundle.arrow_tables(name)) for name in _READING_TABLES if bundle.has_part(name)}
    return Reading(batches=partial(bundle.arrow_tables, "boxes"), **about, **tables)


def _write_inventory(bundle: Bundle, inventory: Inventory) -> About:
    bundle.add("images", inventory.images)
    return {"classes": inventory.classes, "facts": inventory.facts.model_dump(mode="json")}


def _read_inventory(bundle: Bundle, about: About) -> Inventory:
    return Inventory(bundle.scan("images").collect().rechunk(), about["classes"], Facts.model_validate(about["facts"]))


def _write_catalog(bundle: Bundle, catalog: Catalog) -> About:
    return _write_inventory(bundle, catalog) | {
        "settings": catalog.settings.model_dump(mode="json"),
        "box_attributes": {name: about.model_dump() for name, about in catalog.box_attributes.items()},
    }


def _read_catalog(bundle: Bundle, about: About) -> Catalog:
    inventory = _read_inventory(bundle, about)
    of_boxes = {name: BoxAttribute.model_validate(saved) for name, saved in about.get("box_attributes", {}).items()}
    return Catalog(inventory.images, inventory.classes, inventory.facts, Settings.parse(about["settings"]), of_boxes)


def _write_valid_rows(bundle: Bundle, rows: ValidRows) -> About:
    """The predictions are there already: validation spooled them into this bundle."""
    bundle.add("targets", rows.targets.collect())
    bundle.add("rejected", rows.rejected)
    bundle.add("boxes_per_image", rows.boxes_per_image.to_frame())
    return _write_inventory(bundle, rows.inventory)


def _read_valid_rows(bundle: Bundle, about: About) -> ValidRows:
    return ValidRows(
        inventory=_read_inventory(bundle, about),
        targets=bundle.scan("targets"),
        predictions=bundle.scan("predictions"),
        rejected=bundle.scan("rejected").collect(),
        boxes_per_image=bundle.scan("boxes_per_image").collect().to_series(),
    )


def _write_matches(bundle: Bundle, matches: Matches) -> About:
    bundle.add("targets", matches.targets(*MATCHED_TARGETS))
    for piece in matches.prediction_pieces():
        bundle.add("predictions", piece)
    return {"size": matches.size}


def _read_matches(bundle: Bundle, about: About) -> Matches:
    return ScannedMatches(bundle.scan("targets"), bundle.scan("predictions"), about["size"])


def _write_attributes(bundle: Bundle, attributes: Attributes) -> About:
    bundle.add("targets", attributes.targets.collect())
    bundle.add("predictions", attributes.predictions.collect())
    return {}


def _read_attributes(bundle: Bundle, about: About) -> Attributes:
    return Attributes(bundle.scan("targets"), bundle.scan("predictions"))


def _write_tally(bundle: Bundle, tally: Tally) -> About:
    bundle.add("predictions", tally.predictions.collect())
    bundle.add("pairs", tally.pairs.collect())
    return {"protocol": tally.protocol, "cap": tally.cap, "counts": tally.counts}


def _read_tally(bundle: Bundle, about: About) -> Tally:
    return Tally(**about, predictions=bundle.scan("predictions"), pairs=bundle.scan("pairs"))


def _write_figures(bundle: Bundle, figures: OfficialFigures) -> About:
    bundle.add("figures", figures.rows)
    return {"notes": figures.notes}


def _read_figures(bundle: Bundle, about: About) -> OfficialFigures:
    return OfficialFigures(bundle.scan("figures").collect(), about["notes"])


CODECS: dict[type, Codec] = {
    Reading: Codec(_write_reading, _read_reading),
    ValidRows: Codec(_write_valid_rows, _read_valid_rows),
    Catalog: Codec(_write_catalog, _read_catalog),
    Matches: Codec(_write_matches, _read_matches),
    Attributes: Codec(_write_attributes, _read_attributes),
    Tally: Codec(_write_tally, _read_tally),
    OfficialFigures: Codec(_write_figures, _read_figures),
}
