"""What a stage is, and how a graph of them runs in memory. `stages` declares the graph."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from detslice.match.shard import Shard
from detslice.model.settings import Settings
from detslice.model.tables import TABLES


@dataclass(frozen=True)
class Stage:
    """One thing that can be computed. Its function gets its inputs and its settings, and nothing else."""

    name: str
    function: Callable[..., Any]
    # The function's keywords. Each is an earlier stage, or a *source*, which whoever runs the graph supplies.
    inputs: tuple[str, ...]
    # The type of its value, which also decides how it is stored. None for a value that is quicker to make again.
    # A pl.DataFrame is the table of this name; the function may yield it in pieces, and later stages get it lazily.
    makes: type | None
    about: str = ""  # tables describe themselves
    group: str = ""  # in the Dagster UI
    settings: tuple[str, ...] = ()  # passed as the keyword `settings`, if there are any
    version: int = 1  # raise it when the same inputs would give another value
    # If set, this runs on each shard with the settings, and `function` merges the results, given as `parts`.
    per_shard: Callable[[Shard, Settings], Any] | None = None
    part: type | None = None  # the type of those results
    after: tuple[str, ...] = ()  # stages that must be stored first, though it does not read them
    quotes_paths: bool = False  # its value names the input files, so it depends on where they lie

    @property
    def is_table(self) -> bool:
        return self.makes is pl.DataFrame


class Graph(Mapping[str, Stage]):
    """Stages by name, each after its inputs."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        self._stages = {stage.name: stage for stage in stages}
        self._upstream: dict[str, list[str]] = {}
        for stage in stages:
            further = [name for given in stage.inputs if given in self for name in self._upstream[given]]
            self._upstream[stage.name] = list(dict.fromkeys([*further, *stage.inputs]))

    def __getitem__(self, name: str) -> Stage:
        return self._stages[name]

    def __contains__(self, name: object) -> bool:
        return name in self._stages

    def __iter__(self) -> Iterator[str]:
        return iter(self._stages)

    def __len__(self) -> int:
        return len(self._stages)

    def upstream(self, name: str) -> list[str]:
        """Every stage and source that has a say in this stage's value."""
        return self._upstream[name]

    def stored_inputs(self, name: str) -> list[str]:
        """The stored stages that this one reads, itself or through stages that are not stored."""
        found: list[str] = []
        for given in self[name].inputs:
            if given in self:
                found += [given] if self[given].makes else self.stored_inputs(given)
        return list(dict.fromkeys(found))


class Run:
    """One evaluation's way through a graph, in memory. Each stage is computed once, when it is first asked for."""

    def __init__(self, graph: Graph, settings: Settings, sources: Mapping[str, Any]) -> None:
        self.graph, self.settings = graph, settings
        self.values = dict(sources)

    def get(self, name: str) -> Any:
        """The value of a stage or a source."""
        if name not in self.values:
            self.values[name] = self._obtain(self.graph[name]) if name in self.graph else self._source(name)
        return self.values[name]

    def compute(self, stage: Stage, **instead: Any) -> Any:
        """Call the stage's function, with the given values in place of those inputs."""
        keywords = {name: instead[name] if name in instead else self.get(name) for name in stage.inputs}
        if stage.per_shard:
            keywords["parts"] = self._parts(stage)
        elif stage.settings:
            keywords["settings"] = self.settings.only(stage.settings)
        return stage.function(**keywords)

    def compute_part(self, stage: Stage, shard: Shard) -> Any:
        assert stage.per_shard is not None
        return stage.per_shard(shard, self.settings.only(stage.settings))

    def _obtain(self, stage: Stage) -> Any:
        value = self.compute(stage)
        return pl.concat(TABLES[stage.name].pieces(value)).lazy() if stage.is_table else value

    def _source(self, name: str) -> Any:
        raise LookupError(f"This run has no source '{name}'.")

    def _parts(self, stage: Stage) -> list[Any]:
        return [self.compute_part(stage, self._one_shard)]

    @cached_property
    def _one_shard(self) -> Shard:
        """All images. The stages that work per shard share it, and so rank the predictions only once."""
        rows = self.get("valid_rows")
        return Shard(rows, range(len(rows.inventory.images)), self.get("device"))
