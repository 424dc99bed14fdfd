"""The executor: one of Dagster's, with the lock and the alert of `guard` around the whole run."""

import multiprocessing
from collections.abc import Iterator
from typing import Any

import dagster as dg

from dagster_detslice.defs.resources import BAD_INPUT
from dagster_detslice.execution import cluster, guard, runs, tags
from detslice.model import progress
from detslice.model.request import NightRequest
from detslice.project import alerts
from detslice.project.config import Execution
from detslice.store.folder import Store

INTERRUPTS = (KeyboardInterrupt, dg.DagsterExecutionInterruptedError)


def failure_message(event: dg.DagsterEvent) -> str:
    data = event.step_failure_data
    if data.user_failure_data and data.user_failure_data.description:
        return data.user_failure_data.description
    return f"The step {event.step_key} failed.\n{data.error.to_string() if data.error else ''}"


def is_bad_input(event: dg.DagsterEvent) -> bool:
    """Whether the step failed for a reason that the user can put right."""
    known = event.step_failure_data.user_failure_data
    return known is not None and BAD_INPUT in known.metadata


def run_failure_message(event: dg.DagsterEvent) -> str:
    error = event.job_failure_data.error
    return error.message.strip() if error else event.message or ""


def was_interrupted(event: dg.DagsterEvent) -> bool:
    """Dagster turns Ctrl-C into a failure."""
    error = getattr(event.event_specific_data, "error", None)
    return error is not None and error.cls_name in [kind.__name__ for kind in INTERRUPTS]


class Guarded(dg.Executor):
    def __init__(self, inner: dg.Executor, store: Store) -> None:
        self.inner, self.store = inner, store

    @property
    def retries(self) -> Any:
        return self.inner.retries

    def __getattr__(self, name: str) -> Any:
        return getattr(self.inner, name)  # Celery's loop asks the run's executor for its settings

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        run, instance = plan_context.dagster_run, plan_context.instance
        request = tags.request_of(run, self.store)
        with guard.holding_lock(self.store, request.night):
            instance.add_run_tags(run.run_id, {tags.RUN_LOCK: guard.run_lock_mark(self.store, run.run_id)})
            try:
                yield from self._with_alerts(plan_context, execution_plan, request)
            finally:  # or it would look killed until it is closed
                instance.add_run_tags(run.run_id, {tags.RUN_LOCK: ""})

    def _with_alerts(self, context: Any, plan: Any, request: NightRequest) -> Iterator[dg.DagsterEvent]:
        """An executor yields an event for a step that fails, but raises if a process dies or the broker goes away."""
        failures: list[dg.DagsterEvent] = []
        try:
            for event in self.inner.execute(context, plan):
                if event.is_step_failure:
                    failures.append(event)
                yield event
        except (Exception, *INTERRUPTS) as error:
            is_cancelled = context.instance.get_run_by_id(context.run_id).status == dg.DagsterRunStatus.CANCELING
            if not is_cancelled:  # whoever cancels a run in the UI knows of it, and does not want it started again
                self._failed(context, request, _ending(error), is_interrupted=True)
            raise
        if not failures:
            alerts.forget_failures(self.store, request)
            return
        self._failed(context, request, failure_message(failures[0]), is_interrupted=not is_bad_input(failures[0]))

    def _failed(self, context: Any, request: NightRequest, reason: str, *, is_interrupted: bool) -> None:
        if warning := alerts.tell_of_failure(self.store, request, reason):
            context.log.warning(warning)
            progress.log.warning(warning)
        if is_interrupted:
            context.instance.add_run_tags(context.run_id, {tags.INTERRUPTED: runs.work_of(request)})


def _ending(error: BaseException) -> str:
    """Only the error's type is named, because a broker's errors can hold its address."""
    if isinstance(error, INTERRUPTS):
        return runs.STOPPED
    return f"A worker's process died, or the broker could not be reached ({type(error).__name__}). {runs.RESUMES}"


def guarded_executor(results: str, execution: Execution) -> dg.ExecutorDefinition:
    inner, config = _chosen(execution)

    @dg.executor(name=f"detslice_{execution.executor}", config_schema=inner.config_schema.as_field())
    def guarded(context: dg.InitExecutorContext) -> dg.Executor:
        assert inner.executor_creation_fn is not None
        return Guarded(inner.executor_creation_fn(context), Store(results))

    return guarded.configured(config, name=guarded.name)


def _chosen(execution: Execution) -> tuple[dg.ExecutorDefinition, dict[str, Any]]:
    if execution.executor == "in_process":
        return dg.in_process_executor, {}
    if execution.executor == "multiprocess":
        # Each step is a new process. Forked from one that has torch loaded, it starts several times sooner.
        forked: dict[str, Any] = {"forkserver": {"preload_modules": ["dagster_detslice.build"]}}
        start = forked if "forkserver" in multiprocessing.get_all_start_methods() else {"spawn": {}}  # as on Windows
        return dg.multiprocess_executor, {"max_concurrent": execution.workers, "start_method": start}
    return cluster.executor(execution)
