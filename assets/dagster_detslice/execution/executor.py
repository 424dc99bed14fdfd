"""The executor: one of Dagster's, with the lock and the alert of `guard` around the whole run."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from dagster_detslice.execution import cluster, guard, runs
from detslice.model import progress
from detslice.project.config import Execution
from detslice.store.folder import Store
from detslice.store.requests import load_request


def failure_message(event: dg.DagsterEvent) -> str:
    data = event.step_failure_data
    if data.user_failure_data and data.user_failure_data.description:
        return data.user_failure_data.description
    return f"The step {event.step_key} failed.\n{data.error.to_string() if data.error else ''}"


def run_failure_message(event: dg.DagsterEvent) -> str:
    error = event.job_failure_data.error
    return error.message.strip() if error else event.message or ""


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
        evaluation = run.tags.get(runs.PARTITION_TAG)
        if evaluation is None:
            raise dg.Failure("Choose a partition: each is one evaluation.")
        load_request(self.store, evaluation)  # refuses a partition that is not of this folder
        with guard.holding_lock(self.store, evaluation):
            instance.add_run_tags(run.run_id, {guard.RUN_LOCK_TAG: guard.run_lock_mark(self.store, run.run_id)})
            failures = []
            for event in self.inner.execute(plan_context, execution_plan):
                if event.is_step_failure:
                    failures.append(failure_message(event))
                yield event
            if failures and (problem := guard.alert_failure(self.store, evaluation, ["The run failed.", failures[0]])):
                plan_context.log.warning(problem)
                progress.log.warning(problem)
            instance.add_run_tags(run.run_id, {guard.RUN_LOCK_TAG: ""})  # or it would look killed until it is closed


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
        start = {"forkserver": {"preload_modules": ["dagster_detslice.build"]}}
        return dg.multiprocess_executor, {"max_concurrent": execution.workers, "start_method": start}
    return cluster.executor(execution)
