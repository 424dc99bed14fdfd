"""One tick's work: look at the project's files, and turn what is pending into requests for runs."""

from dataclasses import dataclass

import dagster as dg

from dagster_detslice.defs import partitions
from dagster_detslice.defs.keys import Naming
from dagster_detslice.execution import dead_runs, runs, tags
from detslice.model.errors import InputError
from detslice.model.request import NightRequest, PredictRequest, Request
from detslice.project import alerts, submit
from detslice.project.config import Project
from detslice.project.lookout import Watch
from detslice.project.pending import Survey, Waiting, survey, wanted_stages
from detslice.project.predicting import attempt
from detslice.project.state import NightState
from detslice.store import predicted
from detslice.store.folder import Store

MOST_FAILURES = 3  # of one checkpoint under one command, each of which may hold up the queue until its time limit
NEEDS_A_RESTART = "detslice.toml has gained its first `checkpoint`. Restart Dagster, or reload its definitions."
OUT_OF_TIME = "There are more new files than one tick can read. The sensor goes on with them."


@dataclass(frozen=True)
class Setup:
    """What the definitions were built for."""

    project: Project
    store: Store
    naming: Naming
    predicts: bool  # they have the asset that runs checkpoints


class Tick:
    def __init__(self, setup: Setup, instance: dg.DagsterInstance, *, look_for_damage: bool = False) -> None:
        self.project, self.store, self._naming, self._instance = setup.project, setup.store, setup.naming, instance
        self._watch = Watch(self.store, self.project.config.nightly.quiet_seconds)
        dead_runs.close(instance, self.store)
        # Before the survey, or a run that ends during it would seem to have left its night pending.
        self._busy = runs.under_way(instance)
        self.found = Survey()
        try:
            if self.project.file.exists():  # it is read again at each tick, so a new model needs no restart
                self.project = Project.load(self.project.file)
                self.found = survey(self.project, self.store, self._watch, look_for_damage=look_for_damage)
        except InputError as error:
            self.found.problems.append(str(error))
        self._busy |= runs.under_way(instance)
        if self.found.to_predict and not setup.predicts:
            self.found.to_predict, self.found.problems = [], [*self.found.problems, NEEDS_A_RESTART]
        self.lasting_problems = self._watch.lasting(self.found.problems)
        self._watch.remember()

    @property
    def status(self) -> list[str]:
        found = self.found
        waiting = [OUT_OF_TIME] if self._watch.has_left_some else list(map(str, found.waiting))
        return [*found.problems, *found.untested, *waiting]

    def evaluations(self, nights: list[NightState], checkpoints: list[PredictRequest]) -> dict[str, dg.RunRequest]:
        """For those of the nights that can run now, by their evaluation. `checkpoints` are about to be run."""
        predicting = [*checkpoints, *(each for each in self.found.to_predict if self._is_busy(each))]
        to_come = {*self.found.waiting, *(Waiting(each.dataset, each.model, each.date) for each in predicting)}
        new = (night.request for night in self.found.pending if not night.is_complete)
        with_new_nights = {request.night.series for request in new if self._is_busy(request)}
        requests = {}
        for night in nights:
            request = night.request
            if self._watch.has_left_some or not self._watch.has_time:  # its baseline may be among what is left
                break
            if self._is_busy(request):
                continue
            if night.is_complete:
                # It is judged again only once its model's new nights are there, which may be its baseline.
                if request.night.series not in with_new_nights:
                    requests[night.id] = self._evaluation(night)
            elif _awaits_its_baseline(request, to_come) or not self._watch.confirms(request):
                to_come.add(Waiting(request.dataset, request.model, request.date))
            else:
                requests[night.id] = self._evaluation(night)
                with_new_nights.add(request.night.series)
        if nights:  # confirming them may have found changes
            self._watch.remember()
        return requests

    def _is_busy(self, request: NightRequest) -> bool:
        return str(request.night) in self._busy

    def _evaluation(self, night: NightState) -> dg.RunRequest:
        """The partition is added here, because only a sensor can return a request for one."""
        selection, key = runs.selection(night, wanted_stages(night), self._naming), night.request.night
        with alerts.telling_of_a_full_disk(self.store, night.request):
            submit.save(NightState(self.store, night.id, night.request, night.history))
            partitions.add(self._instance, [key])
        run_tags = tags.of_night(key) | {tags.EVALUATION: night.id}
        return dg.RunRequest(partition_key=str(key), job_name=tags.JOB, tags=run_tags, asset_selection=selection)

    def checkpoints(self) -> dict[str, PredictRequest]:
        """Those that are pending and have tries left, by their attempt."""

        def failures(name: str) -> int:
            failed = dg.RunsFilter(tags={tags.ATTEMPT: name}, statuses=[dg.DagsterRunStatus.FAILURE])
            return self._instance.get_runs_count(failed)

        pending = {attempt(self.project, request): request for request in self.found.to_predict}
        return {name: request for name, request in pending.items() if failures(name) < MOST_FAILURES}

    def predictions(self, checkpoints: list[PredictRequest]) -> dict[str, dg.RunRequest]:
        """For those of the checkpoints that can run now, by their attempt."""
        requests = {}
        for request in checkpoints:
            if not self._is_busy(request) and self._watch.has_time:
                with alerts.telling_of_a_full_disk(self.store, request):
                    predicted.save_request(self.store, request)
                    partitions.add(self._instance, [request.night])
                name = attempt(self.project, request)
                run_tags = tags.of_night(request.night) | {tags.ATTEMPT: name}
                requests[name] = dg.RunRequest(
                    partition_key=str(request.night), job_name=tags.PREDICT_JOB, tags=run_tags
                )
        return requests


def _awaits_its_baseline(request: Request, to_come: set[Waiting]) -> bool:
    """Another model's night of the same day, or of a day that is not known yet."""
    baseline = request.criteria.baseline or ""
    return any(Waiting(request.dataset, baseline, date) in to_come for date in (request.date, None))
