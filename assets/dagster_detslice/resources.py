"""What the assets share: the partitions, and the results folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import dagster as dg

from detslice.model.errors import InputError
from detslice.steps.workspace import Workspace
from detslice.store.folder import Store

EVALUATIONS = dg.DynamicPartitionsDefinition(name="detslice_evaluations")
IO_KEY = "detslice_io"
BAD_INPUT = "bad_input"  # in a failure's metadata: the user can put this right


class ResultsFolder(dg.ConfigurableResource["ResultsFolder"]):
    """Where the tables, the requests and the work in progress are."""

    root: str

    @contextmanager
    def open(self, context: dg.AssetExecutionContext | dg.OpExecutionContext) -> Iterator[Workspace]:
        """The partition's evaluation. Errors that need no traceback become a failure with their message."""
        try:
            yield _workspace(self.root, context.partition_key, context.run.run_id)
        except InputError as error:
            raise dg.Failure(str(error), {BAD_INPUT: True}, allow_retries=False) from None
        except OSError as error:
            raise dg.Failure(f"Cannot use {self.root}: {error}. Running again resumes from here.") from None


@lru_cache(maxsize=1)
def _workspace(root: str, evaluation: str, run: str) -> Workspace:
    """Steps of one run in one process share what they have loaded."""
    return Workspace(Store(root), evaluation)


class NoValues(dg.IOManager):
    """Steps pass files, not values. So workers need no shared storage beyond the results folder."""

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        return None

    def load_input(self, context: dg.InputContext) -> None:
        return None
