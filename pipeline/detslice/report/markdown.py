"""Markdown for pull requests and for the Dagster UI. Names from the user's files stay text."""

import re
from collections.abc import Iterable, Sequence

import polars as pl

from detslice.model.slice_keys import slice_name
from detslice.model.wording import printable
from detslice.report import words

_ACTIVE = re.compile(r"[\\`*_\[\]|~$!]|(?<=www)\.|:(?=\S)")
# A backslash does not stop mentions or issue links, so these get a zero-width space after them.
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@&#8203;", "#": "\\#&#8203;"})


def text(value: object) -> str:
    return _ACTIVE.sub(r"\\\g<0>", printable(" ".join(str(value).split()))).translate(_ENTITIES)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [[*header], ["---"] * len(header), *([text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def comparison(comparisons: pl.DataFrame, candidate: str, baseline: str, set_aside: str, most: int = 10) -> str:
    parts = [f"### {words.headline(comparisons)}: {text(candidate)} against {text(baseline)}"]
    for verdict in ("regressed", "improved"):
        if found := words.findings(comparisons, verdict):
            header = [
                f"{verdict.capitalize()} slice",
                "Metric",
                "Baseline",
                "Candidate",
                "Change (interval)",
                "Targets",
            ]
            rows = ([slice_name(row), *words.figures(row), f"{row['targets']:,}"] for row in found[:most])
            parts.append(table(header, rows))
            parts += [f"And {len(found) - most} more."] * (len(found) > most)
    parts.append(
        table(["All objects", "Baseline", "Candidate", "Change (interval)", "Verdict"], words.overall(comparisons))
    )
    return "\n\n".join([*parts, f"{words.method(comparisons)} {words.NOT_COVERED} {set_aside}".strip()])
