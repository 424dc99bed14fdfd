"""What one model's files ask for: evaluations of its predictions, and runs of its checkpoints."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from detslice.model.errors import InputError
from detslice.model.request import Input, PredictRequest, Request
from detslice.project.arrivals import Arrival
from detslice.project.config import ModelEntry, Project
from detslice.project.inputs import CHECKPOINT
from detslice.project.lookout import Lookout, NotYet
from detslice.stages import RULES_VERSION
from detslice.store import predicted
from detslice.store.history import History


@dataclass
class ModelFiles:
    project: Project
    model: ModelEntry
    lookout: Lookout
    problems: list[str] = field(default_factory=list)  # a sentence for each file that cannot be used
    waiting: list[datetime.date | None] = field(default_factory=list)  # for each that is not ready: its night, if known

    def requests(self, arrivals: list[Arrival]) -> list[Request]:
        """One for each file of predictions. Raises `NotYet` while the labels are being written."""
        project, model = self.project, self.model
        dataset, settings = project.config.datasets[model.dataset], project.settings(model)
        paths = {"targets": dataset.targets, "images": dataset.images, "image_attributes": dataset.image_attributes}
        fields = {"dataset": model.dataset, "model": model.name, "settings": settings, "rules_version": RULES_VERSION}
        fields |= {
            role: self.lookout.input_at(project.path(path), role, settings) for role, path in paths.items() if path
        }
        fields |= project.beyond_the_id(model)
        return [
            Request.model_validate(fields | {"date": date or project.day_of(given.modified), "predictions": given})
            for date, given in self._inputs(self._predicted() if model.checkpoint else arrivals, "predictions")
        ]

    def to_predict(self, checkpoints: list[Arrival], history: History) -> list[PredictRequest]:
        """One for each checkpoint whose night has no predictions from it yet."""
        project, model = self.project, self.model
        by_date = {arrival.date: arrival for arrival in checkpoints}
        for arrival in checkpoints:
            if (other := by_date[arrival.date]) is not arrival:
                self.problems.append(f"{arrival.path} and {other.path} are of one day. Only the second is run.")
        rows = history.current.filter(dataset=model.dataset, model=model.name).select("date", "finished_at").rows()
        evaluated_at = {date: time.timestamp() for date, time in rows}
        # After `predict_output` has changed, a night that could not be evaluated under the old name is run again.
        done = {
            night.date: night.checkpoint
            for night in self._stored
            if self._has_output(night) or evaluated_at.get(night.date, 0) >= night.mark.modified
        }
        requests = []
        for date, checkpoint in self._inputs(list(by_date.values()), CHECKPOINT):
            last = max(done, default=datetime.date.min)
            # At a fixed path, the same content is the same night, and new content is never older than the last night.
            if done.get(date or last) != checkpoint.fingerprint:
                day = date or max(last, project.day_of(checkpoint.modified))
                fields = {"dataset": model.dataset, "model": model.name, "date": day, "checkpoint": checkpoint}
                requests.append(PredictRequest.model_validate(fields | project.for_alerts))
        return requests

    @cached_property
    def _stored(self) -> list[predicted.Predicted]:
        return list(predicted.stored(self.lookout.store, self.model.dataset, self.model.name).values())

    def _has_output(self, night: predicted.Predicted) -> bool:
        output = night.folder / self.model.predict_output
        return str(output) in self.lookout.known_paths or output.exists()

    def _predicted(self) -> list[Arrival]:
        nights = filter(self._has_output, self._stored)
        return [Arrival(night.folder / self.model.predict_output, night.date, night.mark.version) for night in nights]

    def _inputs(self, arrivals: list[Arrival], role: str) -> Iterator[tuple[datetime.date | None, Input]]:
        settings = self.project.settings(self.model)
        for arrival in arrivals:
            is_old = arrival is not arrivals[-1]
            try:
                yield arrival.date, self.lookout.input_at(arrival.path, role, settings, arrival.sign, is_old=is_old)
            except NotYet:
                self.waiting.append(arrival.date)
            except (InputError, OSError) as error:
                self.problems.append(
                    f"{self.model.name}: {predicted.with_way_out(self.lookout.store, arrival.path, error)}"
                )
