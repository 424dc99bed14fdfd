"""Celery with Redis: the executor's settings, and the worker that goes with them."""

from typing import Any

import dagster as dg

from detslice.problems import InputError

BROKER_VARIABLE = "DETSLICE_BROKER_URL"
QUEUE = "dagster"
SETTINGS = {
    # Without these two, a killed worker's step is lost and the run waits for ever.
    "task_acks_late": True,
    "task_reject_on_worker_lost": True,
    "worker_prefetch_multiplier": 1,  # a worker holds only the step that it is running
}


def _celery() -> Any:
    try:
        import dagster_celery
    except ImportError:
        raise InputError("The celery executor needs the extra: pip install 'detslice[celery]'.") from None
    return dagster_celery


def executor() -> tuple[dg.ExecutorDefinition, dict[str, Any]]:
    broker = {"env": BROKER_VARIABLE}  # by name, because the address can hold a password
    return _celery().celery_executor, {"broker": broker, "backend": broker, "config_source": SETTINGS}
