"""The executor: one of Dagster's, with one run per evaluation at a time, and one alert if the run fails."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
import filelock

from dagster_detslice import cluster, runs
from detslice.model import progress
from detslice.project import alerts
from detslice.project.config import Execution
from detslice.store.folder import Store
from detslice.store.request import Request


def failure_message(event: dg.DagsterEvent) -> str:
    data = event.step_failure_data
    if data.user_failure_data and data.user_failure_data.description:
        return data.user_failure_data.description
    return f"The step {event.step_key} failed.\n{data.error.to_string() if data.error else ''}"


def run_failure_message(event: dg.DagsterEvent) -> str:
    error = event.job_failure_data.error
    return error.message.strip() if error else event.message or ""


class Guarded(dg.Executor):
    def __init__(self, inner: dg.Executor, results: Store) -> None:
        self.inner, self.results = inner, results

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
        request, failures = Request.load(self.results, evaluation), []
        lock = runs.lock(self.results, evaluation)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            progress.log.info("Waiting for another run of this evaluation")
            lock.acquire()
        try:
            instance.add_run_tags(run.run_id, {runs.LOCKED_TAG: runs.lock_owner(self.results)})
            for event in self.inner.execute(plan_context, execution_plan):
                failures += [failure_message(event)] if event.is_step_failure else []
                yield event
            news = ["The run failed.", failures[0]] if failures else []
            if problem := alerts.post(request.webhook_variable, request.title, news):
                plan_context.log.warning(problem)
                progress.log.warning(problem)
            instance.add_run_tags(run.run_id, {runs.LOCKED_TAG: ""})  # or it would look killed until it is closed
        finally:
            lock.release()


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
