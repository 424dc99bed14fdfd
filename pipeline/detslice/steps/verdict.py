"""Hold an evaluation against its baseline and its gates."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from detslice.comparing.floors import FloorResult, check_floor
from detslice.comparing.verdicts import Comparison
from detslice.model import progress
from detslice.model.errors import InputError
from detslice.model.paths import Location
from detslice.model.settings import Checks
from detslice.model.tables import TABLES
from detslice.steps import shards, tables
from detslice.steps.workspace import Workspace
from detslice.store.folder import metadata, scan_files
from detslice.store.scan import current, find
from detslice.store.stored import open_result

PAIR_TABLES = ("lost", "comparisons")  # in the order of writing
_ABOUT = ("baseline", "reason", "failed", "set_aside")  # kept in their files' metadata


class FirstNightError(InputError):
    """There is no previous night yet."""


@dataclass(frozen=True)
class Verdict:
    baseline: str | None  # its evaluation id; None if there was no comparison
    reason: str  # why not
    comparisons: pl.DataFrame
    lost: pl.DataFrame
    failed: bool = False  # there should have been a comparison: this is more than a first night
    set_aside: str = ""  # a sentence, if either side dropped invalid rows

    @property
    def regressed(self) -> bool:
        return "regressed" in self.comparisons["verdict"]


def own_verdict(space: Workspace) -> Verdict:
    """The comparison that the request asks for. It is made once, and belongs to the evaluation."""
    if not space.has(*PAIR_TABLES):
        checks = space.request.checks
        _save(space, space.id, _attempt(space, checks, _compare), checks)
    return _load(space, space.id)


def verdict_for(space: Workspace, checks: Checks) -> Verdict:
    """The comparison that `checks` ask for, of an evaluation that may have been made with others."""
    return _attempt(space, checks, verdict_against)


def _attempt(space: Workspace, checks: Checks, compare: Callable[[Workspace, str, Checks], Verdict]) -> Verdict:
    try:
        return compare(space, baseline_of(space, checks.baseline), checks) if checks.baseline else _none("")
    except InputError as error:  # the evaluation is still right, and tomorrow's needs it as its baseline
        return _none(str(error), failed=not isinstance(error, FirstNightError))


def verdict_against(space: Workspace, baseline: str, checks: Checks) -> Verdict:
    """Any pair's comparison. It is stored, unless the evaluation's own is of the same pair."""
    pair, is_own = f"{space.id}+{baseline}", False
    for name in (space.id, pair):
        if _path(space, "comparisons", name).exists():
            about = json.loads(metadata(_path(space, "comparisons", name))[1])
            if about["baseline"] == baseline and about["options"] == _options(checks):
                return _load(space, name)
            is_own |= about["baseline"] == baseline and name == space.id
    verdict = _compare(space, baseline, checks)
    if not is_own:
        _save(space, pair, verdict, checks)
    return verdict


def latest_verdict(space: Workspace) -> Verdict:
    """The evaluation's own comparison or, if it has none, the one last made with it as the candidate."""
    own = own_verdict(space)
    others = [path for path in space.results.files("comparisons") if path.name.startswith(f"{space.id}+")]
    if own.baseline or not others:
        return own
    return _load(space, max(others, key=lambda path: path.stat().st_mtime).stem)


def floor_results(space: Workspace, gates: list[str]) -> list[FloorResult]:
    """A gate that names no slice fails: a floor that can never trip is worse than none."""
    results = []
    for gate in gates:
        for table in ("slices", "slice_ap"):
            tables.build(space, table)
        try:
            results.append(check_floor(space.result, gate))
        except InputError as error:
            results.append(FloorResult(gate, None, 0, passed=False, problem=str(error)))
    return results


def named_baseline(space: Workspace, name: str) -> str:
    """On the command line, a model's name means its latest evaluation, of this dataset if it has one."""
    if name == "previous":
        return baseline_of(space, name)
    same_dataset = name.partition("@")[0] in current(space.results).filter(dataset=space.request.dataset)["model"]
    return find(space.results, name, space.request.dataset if same_dataset else None)


def baseline_of(space: Workspace, name: str) -> str:
    request = space.request
    if "@" in name or name in space.results.complete():
        return find(space.results, name, request.dataset)
    nights = current(space.results).filter(pl.col("evaluation") != space.id, dataset=request.dataset)
    if name in ("previous", request.model):
        nights = nights.filter(pl.col("date") < request.date, model=request.model)
        if nights.is_empty():
            raise FirstNightError(f"'{request.model}' has no earlier night to compare with.")
    else:
        nights = nights.filter(pl.col("date") <= request.date, model=name)
        if nights.is_empty():
            raise InputError(f"The baseline '{name}' has no evaluation on '{request.dataset}' by {request.date}.")
    return str(nights["evaluation"][-1])


def _compare(space: Workspace, baseline: str, checks: Checks) -> Verdict:
    for table in (*shards.OBJECT_TABLES, "slice_ap"):
        tables.build(space, table)
    progress.log.info("Comparing with %s", baseline)
    comparison = Comparison(open_result(space.results, baseline), space.result, checks)
    before, now = (side.catalog.facts.rejected for side in (comparison.baseline, comparison.candidate))
    set_aside = f"Invalid rows set aside: {before:,} of the baseline, {now:,} of the candidate." * bool(before or now)
    return Verdict(baseline, "", comparison.verdicts, comparison.lost, set_aside=set_aside)


def _none(reason: str, *, failed: bool = False) -> Verdict:
    return Verdict(None, reason, TABLES["comparisons"].schema.to_frame(), TABLES["lost"].schema.to_frame(), failed)


def _options(checks: Checks) -> dict[str, object]:
    return checks.model_dump(exclude={"baseline", "gates"})


def _path(space: Workspace, table: str, name: str) -> Location:
    return space.results.file(table, space.id).with_name(f"{name}.parquet")


def _save(space: Workspace, name: str, verdict: Verdict, checks: Checks) -> None:
    about = json.dumps({name: getattr(verdict, name) for name in _ABOUT} | {"options": _options(checks)})
    for table in PAIR_TABLES:
        rows = space.keyed(table, getattr(verdict, table))
        space.results.write_table(_path(space, table, name), [rows], space.id if name == space.id else None, about)


def _load(space: Workspace, name: str) -> Verdict:
    about = json.loads(metadata(_path(space, "comparisons", name))[1])
    rows: dict[str, Any] = {
        table: TABLES[table].conform(scan_files([_path(space, table, name)]).collect()) for table in PAIR_TABLES
    }
    return Verdict(**{name: about[name] for name in _ABOUT}, **rows)
