"""Markdown for pull requests and for the Dagster UI. Names from the user's files stay text."""

import base64
import re
from collections.abc import Iterable, Sequence

from detslice.model.account import Account
from detslice.model.gate import Gate
from detslice.model.slice_keys import slice_name
from detslice.model.wording import printable
from detslice.report import words

_ACTIVE = re.compile(r"[\\`*_\[\]|~$!]|(?<=www)\.|:(?=\S)")
# A backslash does not stop mentions or issue links, so these get a zero-width space after them.
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@&#8203;", "#": "\\#&#8203;"})
_FIGURES = ("Baseline", "Candidate", "Change (interval)")


def text(value: object) -> str:
    return _ACTIVE.sub(r"\\\g<0>", printable(" ".join(str(value).split()))).translate(_ENTITIES)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [[*header], ["---"] * len(header), *([text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def image(content: bytes, kind: str, caption: str) -> str:
    """The Dagster UI shows no files, so a picture goes inline."""
    return f"![{caption}](data:image/{kind};base64,{base64.b64encode(content).decode()})"


def suspicions(sentences: Sequence[str]) -> str:
    return "\n\n".join(f"**Check the files.** {text(sentence)}" for sentence in sentences)


def account(kept: Account) -> str:
    lines = "\n".join(f"- {text(line)}" for line in kept.lines)
    return "\n\n".join(filter(None, [suspicions(kept.suspicions), lines]))


def comparison(gate: Gate, candidate: str, baseline: str | None = None, most: int = 10) -> str:
    """`baseline` is what to call the bar's latest run, in place of its id."""
    verdict, comparisons = gate.verdict, gate.verdict.comparisons
    subject = f"{candidate} {words.against(verdict, baseline)}" if verdict.bar else candidate
    parts = [f"### {text(words.headline(gate))}", text(subject)]
    parts += map(text, filter(None, [*words.cautions(verdict), gate.doubt]))
    parts.append("\n".join(f"- Floor {text(result)}" for result in gate.floors))
    for kind in ("regressed", "improved"):
        found = words.findings(comparisons, kind)
        if found:
            rows = ([slice_name(row), *words.figures(row), f"{row['targets']:,}"] for row in found[:most])
            parts.append(table([f"{kind.capitalize()} slice", "Metric", *_FIGURES, "Targets"], rows))
        if len(found) > most:
            parts.append(f"And {len(found) - most} more.")
    if verdict.bar:
        parts.append(table(["All objects", *_FIGURES, "Verdict"], words.overall(comparisons)))
        parts.append(words.method(verdict))
    return "\n\n".join(filter(None, parts))
