"""One run at a time works on a night, and a run that fails sends an alert.

Under our executor the whole run is guarded. Under any other, as when a team's own code location materializes
a single asset, each step guards itself.
"""

import hashlib
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
import filelock

from dagster_detslice.execution import tags
from detslice.model import progress
from detslice.model.errors import InputError
from detslice.model.night_key import NightKey
from detslice.project import alerts
from detslice.store.folder import Store


def lock(store: Store, night: NightKey) -> filelock.BaseFileLock:
    return store.lock(night.file_name)


def lock_owner(store: Store) -> str:
    """Who shares these locks: all who share a results folder, but for an object store only this machine."""
    host = "" if isinstance(store.root, Path) else socket.gethostname()
    return hashlib.sha256(f"{host}{store.root}".encode()).hexdigest()[:16]


def run_lock_mark(store: Store, run_id: str) -> str:
    """With the run's id, because a re-execution inherits its parent's tags."""
    return f"{lock_owner(store)}:{run_id}"


@contextmanager
def holding_lock(store: Store, night: NightKey) -> Iterator[None]:
    held = lock(store, night)
    try:
        held.acquire(blocking=False)
    except filelock.Timeout:
        progress.log.info("Waiting for another run of this night")
        held.acquire()
    try:
        yield
    finally:
        held.release()


@contextmanager
def guarded_step(instance: dg.DagsterInstance, run_id: str, store: Store) -> Iterator[None]:
    run = instance.get_run_by_id(run_id)
    assert run is not None
    if run.tags.get(tags.RUN_LOCK, "").endswith(run_id):
        yield
        return
    request = tags.request_of(run, store)
    with holding_lock(store, request.night):
        instance.add_run_tags(run_id, {tags.STEP_LOCK: lock_owner(store)})
        try:
            yield
        except Exception as error:
            reason = str(error) if isinstance(error, InputError | OSError) else repr(error)
            if warning := alerts.tell_of_failure(store, request, reason):
                progress.log.warning(warning)
            raise
        finally:
            instance.add_run_tags(run_id, {tags.STEP_LOCK: ""})
