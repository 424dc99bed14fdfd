"""A gate's answer, as the terminal shows it and as the exit status gives it."""

from typing import Any

import typer

from detslice.cli.terminal import heading, say, warn
from detslice.model.floors import FloorResult
from detslice.model.gate import Answer, Gate
from detslice.model.slice_keys import slice_name
from detslice.model.verdict import Verdict
from detslice.model.wording import count
from detslice.report import words

MOST_LISTED, MOST_IMAGES = 5, 6
_COLOURS = {Answer.PASSED: "green", Answer.FAILED: "red", Answer.CANNOT_TELL: "yellow"}


def show_gate(gate: Gate, *, most: int = MOST_LISTED) -> None:
    verdict = gate.verdict
    if verdict.bar:
        heading(words.headline(gate), _COLOURS[gate.answer])
        say(f"  {words.against(verdict)}")
        for caution in filter(None, [*words.cautions(verdict), gate.doubt]):
            say(f"  {caution}", "yellow")
        _show_findings(verdict, "regressed", most)
        _show_findings(verdict, "improved", most)
        for shift in words.shifts(verdict.comparisons):
            say(f"  Shifted, which does not gate: {shift}")
    elif verdict.reason:
        heading(f"Not compared: {verdict.reason}", "yellow" if verdict.failed else "")
    if gate.floors and not verdict.bar:
        heading(words.headline(gate), _COLOURS[gate.answer])
    for result in gate.floors:
        say(f"  Floor {result}", "" if result.passed else "bold red")
    if verdict.bar:
        say(f"  {words.method(verdict)}", "dim")


def _show_findings(verdict: Verdict, kind: str, most: int) -> None:
    found, worse = words.findings(verdict.comparisons, kind), kind == "regressed"
    for row in found[:most]:
        say(f"  {'Worse' if worse else 'Better'}: {slice_name(row)}: {words.change(row)}", "bold" if worse else "")
        say(f"    {words.evidence(row)}")
        lost = verdict.lost.filter(finding=row["finding"])
        if worse and row["metric"] != "false_positives" and len(lost):
            images = lost["image_id"].unique(maintain_order=True)
            more = ", ..." if len(images) > MOST_IMAGES else ""
            say(f"    {count(len(lost), 'target')} lost, in images {', '.join(images.head(MOST_IMAGES))}{more}")
    if len(found) > most:
        say(f"  And {len(found) - most} more in the table `comparisons`.")


def gate_json(gate: Gate) -> dict[str, Any]:
    verdict = gate.verdict
    return {
        "answer": str(gate.answer),
        "headline": words.headline(gate),
        "cannot_tell": gate.doubt if gate.answer == Answer.CANNOT_TELL else None,
        "baseline": verdict.baseline,
        "baseline_runs": verdict.bar,
        "noise_runs": verdict.noise_runs if verdict.bar else None,
        "not_compared": verdict.reason or None,
        "set_aside": verdict.set_aside or None,
        "cautions": verdict.cautions,
        "regressions": words.findings(verdict.comparisons, "regressed"),
        "improvements": words.findings(verdict.comparisons, "improved"),
        "gates": [_floor_json(result) for result in gate.floors],
    }


def _floor_json(result: FloorResult) -> dict[str, Any]:
    fields = result._asdict()
    return {"gate": fields.pop("floor"), **fields}


def exit_with(gates: list[Gate], untested: list[str] | None = None) -> None:
    """A failure outranks a doubt. `untested` are reasons for doubt besides those of the gates."""
    doubts = [*(untested or []), *(gate.doubt for gate in gates if gate.answer == Answer.CANNOT_TELL)]
    for doubt in dict.fromkeys(doubts):
        warn("Cannot tell: ", doubt)
    if any(gate.answer == Answer.FAILED for gate in gates):
        raise typer.Exit(Answer.FAILED.value)
    if doubts:
        raise typer.Exit(Answer.CANNOT_TELL.value)
