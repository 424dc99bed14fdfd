"""Addresses in the viewer. The path names a night, and all after the `#` names a view of it."""

from typing import Any
from urllib.parse import quote, urlencode

from detslice.model.selection import Selection
from detslice.model.slice_keys import ALL

HOST, VIEWER_PORT = "127.0.0.1", 3001
VIEWER_URL = f"http://{HOST}:{VIEWER_PORT}"


def night(evaluation: str) -> str:
    return f"/night/{evaluation}"


def view(name: str, **state: Any) -> str:
    """None and `all` are the defaults, and are left out."""
    given = {key: value for key, value in state.items() if value not in (None, ALL)}
    return "#" + urlencode({"view": name, **given}, quote_via=quote)


def objects(selection: Selection) -> str:
    return view("objects", **selection.parameters())


def cell(selection: Selection, change_in: str | None = None) -> str:
    """The selection's slice in the heat map, which shows the change in that metric if one is named."""
    return view("slices", by=selection.attribute, change=change_in, **selection.key)
