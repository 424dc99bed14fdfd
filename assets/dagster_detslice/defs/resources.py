"""What the assets share: the results folder, and the way in which a step opens its night."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import dagster as dg

from dagster_detslice.defs.keys import Naming
from dagster_detslice.defs.step import Context, Step
from dagster_detslice.execution import cluster, tags
from dagster_detslice.execution.guard import guarded_step
from detslice.model import advice
from detslice.model.errors import InputError, RunError
from detslice.project import submit
from detslice.project.config import Project
from detslice.project.night import Night
from detslice.project.state import NightState
from detslice.store import damage, predicted
from detslice.store.folder import Store
from detslice.store.requests import load_request

IO_KEY = "detslice_io"
BAD_INPUT = "bad_input"  # in a failure's metadata: the user can put this right


class ResultsFolder(dg.ConfigurableResource["ResultsFolder"]):
    """Where the tables, the requests and the work in progress are."""

    root: str
    project_file: str | None = None  # if set, a night takes its baseline, floors and image folder from there

    @contextmanager
    def working(self, context: Context) -> Iterator[Store]:
        """With the partition's night locked. Errors that need no traceback become a failure with their message."""
        store, run_id = Store(self.root), context.run.run_id
        with _as_failures(store), guarded_step(context.instance, run_id, store):
            cluster.count_delivery(context.instance, run_id, context.get_step_execution_context().step.key)
            yield store

    @contextmanager
    def open(self, context: Context, naming: Naming) -> Iterator[Step]:
        """The same, with the evaluation that the run is for."""
        with self.working(context) as store:
            evaluation = tags.evaluation_of(context.run, store)
            if evaluation is None:
                raise InputError("This night has no usable predictions or labels yet. `detslice run` says why.")
            step = Step(context, naming, _night(self.root, self.project_file, evaluation, context.run.run_id))
            try:
                with advice.spelled(step.night.request.spelling):
                    yield step
            except InputError as error:
                raise InputError(predicted.with_way_out(store, step.night.request.predictions.path, error)) from None
            finally:
                step.report_earlier_stages()


@contextmanager
def _as_failures(store: Store) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise dg.Failure(str(error), {BAD_INPUT: True}, allow_retries=False) from None
    except RunError as error:
        raise dg.Failure(str(error), allow_retries=False) from None
    except damage.SIGNS as error:
        if damaged := damage.after(error, store):
            raise dg.Failure(" ".join([*damaged, "Running again rebuilds what it held."])) from None
        if isinstance(error, OSError) or damage.is_a_full_disk(error):
            raise dg.Failure(f"Cannot use {store.root}: {error}. Running again resumes from here.") from None
        raise


@lru_cache(maxsize=1)
def _night(root: str, project_file: str | None, evaluation: str, run: str) -> Night:
    """Steps of one run in one process share what they have loaded."""
    store = Store(root)
    saved = load_request(store, evaluation)
    request = Project.load(project_file).up_to_date(saved) if project_file else saved
    state = NightState(store, evaluation, request)
    if request != saved:
        submit.save(state)
    return Night(state)


class NoValues(dg.IOManager):
    """Steps pass files, not values. So workers need no shared storage beyond the results folder."""

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        return None

    def load_input(self, context: dg.InputContext) -> None:
        return None
