"""Celery with Redis: the executor's settings, and the worker that goes with them."""

import os
import warnings
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import dagster as dg

from dagster_detslice.execution import tags
from detslice.model.errors import InputError, RunError
from detslice.project.config import Execution

BROKER_VARIABLE = "DETSLICE_BROKER_URL"  # by name only, because the address can hold a password
RESTORE_SECONDS = 5
MOST_DELIVERIES = 3  # of one step, which Celery would otherwise hand to one worker after another for ever
_IN_A_WORKER = "DETSLICE_IN_A_WORKER"


def _settings(execution: Execution) -> dict[str, Any]:
    if find_spec("dagster_celery") is None:
        raise InputError("The celery executor needs detslice's `celery` extra. Install it with pip.")
    return {
        # Without these two, a killed worker's step is lost and the run waits for ever.
        "task_acks_late": True,
        "task_reject_on_worker_lost": True,
        # When the whole worker dies, Redis knows only that the step was never acknowledged.
        "broker_transport_options": {"visibility_timeout": execution.redelivery_seconds, "max_retries": 3},
        "worker_prefetch_multiplier": 1,
    }


def broker() -> str:
    if not (address := os.environ.get(BROKER_VARIABLE)):
        raise InputError(
            f"Set ${BROKER_VARIABLE} to the Redis that the workers share, such as redis://localhost:6379/0."
        )
    return address


def executor(execution: Execution) -> tuple[dg.ExecutorDefinition, dict[str, Any]]:
    # Dagster registers its task again for every step, and Celery warns of that.
    warnings.filterwarnings("ignore", message="Task name .execute_plan. is already registered")
    address = {"env": BROKER_VARIABLE}
    config = {"broker": address, "backend": address, "config_source": _settings(execution)}
    return import_module("dagster_celery").celery_executor, config


def count_delivery(instance: dg.DagsterInstance, run_id: str, step: str) -> None:
    """In a worker, fail a step that has taken down too many workers already."""
    run = instance.get_run_by_id(run_id) if os.environ.get(_IN_A_WORKER) else None
    if run is None:
        return
    tag = tags.DELIVERIES + step
    deliveries = int(run.tags.get(tag, 0))
    if deliveries >= MOST_DELIVERIES:
        raise RunError(
            f"The step {step} was started {deliveries} times, and never ended. Do its workers run out of memory, or "
            "does it take longer than `redelivery_seconds`?"
        )
    instance.add_run_tags(run_id, {tag: str(deliveries + 1)})


def run_worker(execution: Execution, concurrency: int) -> None:
    settings = _settings(execution)
    from celery.signals import worker_ready
    from dagster_celery.executor import CeleryExecutor
    from dagster_celery.make_app import make_app
    from dagster_celery.tasks import create_task

    app = make_app(CeleryExecutor.for_cli(broker(), broker(), config_source=settings).app_args())
    create_task(app)
    os.environ[_IN_A_WORKER] = "1"

    def look_for_lost_steps(sender: Any, **_: Any) -> None:
        """Celery's own look comes only every 100 seconds."""
        sender.timer.call_repeatedly(
            RESTORE_SECONDS, lambda: sender.connection.default_channel.qos.restore_visible(interval=1)
        )

    worker_ready.connect(look_for_lost_steps)
    options = [f"--concurrency={concurrency}", f"--hostname=detslice-{os.getpid()}@%h", "--loglevel=WARNING"]
    app.worker_main(["--quiet", "worker", *options, "--without-mingle", "--without-gossip"])
