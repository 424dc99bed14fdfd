"""What the stages are called in Dagster."""

from dataclasses import dataclass

import dagster as dg

from detslice.model.tables import VERDICT_TABLES
from detslice.project.night_stages import NIGHT_STAGES

NIGHTS = dg.DynamicPartitionsDefinition(name="detslice_evaluations")
STORED_STAGES = [stage.name for stage in NIGHT_STAGES.values() if stage.makes]


def assets_of(stage: str) -> tuple[str, ...]:
    """Each stored stage is one asset of its name, but the verdict is two tables."""
    return VERDICT_TABLES if stage == "verdict" else (stage,)


@dataclass(frozen=True)
class Naming:
    prefix: str = ""  # such as `detslice`, or `vision/detslice`

    @property
    def _parts(self) -> list[str]:
        return self.prefix.split("/") if self.prefix else []

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([*self._parts, asset])

    def keys(self, *stages: str) -> list[dg.AssetKey]:
        return [self.key(asset) for stage in stages for asset in assets_of(stage)]

    def op(self, name: str) -> str:
        """Ops, too, must have names of their own in a code location."""
        return "__".join([*self._parts, name])
