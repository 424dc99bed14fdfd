"""One Dagster step's work on a night: make stages, and tell Dagster of all that was made."""

from collections.abc import Iterator

import dagster as dg

from dagster_detslice.defs import checks, describe
from dagster_detslice.defs.keys import Naming, assets_of
from dagster_detslice.execution import tags
from detslice.model import progress
from detslice.model.errors import InvalidRowsError
from detslice.project import alerts
from detslice.project.night import Night
from detslice.report import words
from detslice.slices.views import VIEWS

Context = dg.AssetExecutionContext | dg.OpExecutionContext
Event = dg.MaterializeResult[None] | dg.AssetCheckResult


class Step:
    def __init__(self, context: Context, naming: Naming, night: Night) -> None:
        self.context, self.naming, self.night = context, naming, night

    def make(self, stage: str) -> None:
        """Store a stage that this step will report itself. Any earlier one that was missing is reported here."""
        if stage in VIEWS:  # it is shown with the verdict
            self.night.make("verdict")
        # The report is always drawn again: its pictures come from image files, which have no fingerprint.
        self.night.make(stage, again=stage == "report")
        if stage in self.night.made:
            self.night.made.remove(stage)
        self.report_earlier_stages()

    def materialize(self, stage: str) -> Iterator[Event]:
        """Make the stage, and yield the results for those of its assets and checks that the run has selected."""
        try:
            self.make(stage)
        except InvalidRowsError as error:
            yield from self._deliver(
                checks.of_rules(self.naming, error.rejected, self.night.request.spelling, stops=True)
            )
            raise
        for asset in assets_of(stage):
            key = self.naming.key(asset)
            if key in self.context.selected_asset_keys:
                yield dg.MaterializeResult(asset_key=key, metadata=describe.metadata(self.night, asset))
            else:
                self._log_materialization(stage, asset)
        yield from self._deliver(self._checks(stage))
        if stage == "report":
            if not self._run_has(self.naming.key("comparisons")):  # the report shows floors that no step has checked
                self._report_checks(self._checks("verdict"))
            self.night.clear_work()

    def report_earlier_stages(self) -> None:
        """An asset that is materialized alone first makes what it lacks. Dagster must hear of those too."""
        while self.night.made:
            stage = self.night.made.pop(0)
            for asset in assets_of(stage):
                self._log_materialization(stage, asset)
            self._report_checks(self._checks(stage))

    def _checks(self, stage: str) -> list[dg.AssetCheckResult]:
        """The results of that stage's checks. A verdict's bad news also goes to the webhook."""
        if stage != "verdict":
            return checks.of_stage(self.naming, self.night, stage)
        gate = self.night.gate()
        self.report_earlier_stages()
        self.context.instance.add_run_tags(self.context.run.run_id, {tags.VERDICT: words.in_a_word(gate)})
        if problem := alerts.tell_bad_news(self.night, gate):
            self.context.log.warning(problem)
            progress.log.warning(problem)
        return checks.of_gate(self.naming, self.night.request, gate)

    def _run_has(self, key: dg.AssetKey) -> bool:
        return key in self.context.job_def.asset_layer.selected_asset_keys

    def _deliver(self, results: list[dg.AssetCheckResult]) -> Iterator[Event]:
        """A step may yield only the checks that were selected for it."""
        selected = {(key.asset_key, key.name) for key in self.context.selected_asset_check_keys}
        for result in results:
            if (result.asset_key, result.check_name) in selected:
                yield result
            else:
                self._report_checks([result])

    def _report_checks(self, results: list[dg.AssetCheckResult]) -> None:
        for result in results:
            # It takes these too, though its type leaves them out.
            self.context.log_event(checks.for_partition(result, self.context.partition_key))  # type: ignore[arg-type]

    def _log_materialization(self, stage: str, asset: str) -> None:
        shown = describe.metadata(self.night, asset)
        self.context.log_event(describe.materialization(self.naming, self.night, stage, asset, shown))
