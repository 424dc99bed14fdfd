"""What all pages share: their templates, their style, and their one script."""

import base64
import hashlib
import re
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup, escape

from detslice.model import links
from detslice.model.wording import count, printable
from detslice.report import crops, words
from detslice.report.page.answers import as_json
from detslice.report.page.terms import TERMS

_STYLES = ("base.css", "night.css", "pictures.css")


def render(template: str, scripts: Sequence[str], context: Mapping[str, Any]) -> str:
    """`scripts` are files of `static/`. The page's policy lets no other script run, and lets it reach no other host."""
    script = "\n".join(map(_static_file, scripts))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
        "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'"
    )
    shared = {"policy": policy, "style": Markup("\n".join(map(_static_file, _STYLES))), "script": Markup(script)}
    return environment().get_template(template).render(**context, **shared)


@cache
def environment() -> jinja2.Environment:
    made = jinja2.Environment(
        loader=jinja2.PackageLoader("detslice.report.page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters |= {"number": words.number, "counted": count, "text": printable, "grouped": "{:,}".format}
    made.filters |= {"signed": _signed, "with_code": _with_code, "json": _embedded_json, "data_url": crops.data_url}
    made.globals |= {"words": words, "links": links, "terms": TERMS}
    return made


def _signed(change: float) -> str:
    return f"{change:+.3f}" if round(change, 3) else "±0.000"


def _with_code(sentence: str) -> Markup:
    """Messages have settings and commands between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(printable(sentence)))))


def _embedded_json(value: Any) -> Markup:
    """For a script element, which only a `<` could end."""
    return Markup(as_json(value).decode().replace("<", "\\u003c"))


@cache
def _static_file(name: str) -> str:
    return (files("detslice.report.page") / "static" / name).read_text(encoding="utf-8")
