"""What people call a night: its date, dataset and model. Of its evaluations, the one last asked for stands for it."""

import datetime
import hashlib
import re
from typing import NamedTuple, Self
from urllib.parse import unquote

from detslice.model.errors import InputError

# What separates the parts here, and what Dagster reads as a list or a range of partitions or does not allow in one.
_RESERVED = re.compile(r'[%/,|"\[\]\x00-\x1f]|\.(?=\.)| $')
_WRITTEN = re.compile(r"(\d{4}-\d\d-\d\d) ([^/]+)/([^/]+)")


class NightKey(NamedTuple):
    date: datetime.date
    dataset: str
    model: str

    def __str__(self) -> str:
        """As Dagster's partition. The UI cuts the middle out of a long one, which leaves the date and the model."""
        return f"{self.date} {self.series}"

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _WRITTEN.fullmatch(text)
        try:
            if found:
                return cls(datetime.date.fromisoformat(found[1]), unquote(found[2]), unquote(found[3]))
        except ValueError:
            pass
        raise InputError(f"{text!r:.80} is not a night, such as '2026-06-01 street/yolo'.")

    @property
    def series(self) -> str:
        """DATASET/MODEL."""
        return f"{_escaped(self.dataset)}/{_escaped(self.model)}"

    @property
    def title(self) -> str:
        return f"{self.model} on {self.dataset}, {self.date}"

    @property
    def file_name(self) -> str:
        return f"{series_file_name(self.dataset, self.model)}-{self.date}"


def series_file_name(dataset: str, model: str) -> str:
    """DATASET-MODEL-DIGEST. The digest tells names apart that lose letters in a file's name."""
    digest = hashlib.sha256(repr([dataset, model]).encode()).hexdigest()[:8]
    return "-".join([*as_file_names(dataset, model), digest])


def as_file_names(*names: str) -> list[str]:
    """Without those of which nothing is left."""
    safe = (re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII).strip("._-")[:40] for name in names)
    return list(filter(None, safe))


def _escaped(name: str) -> str:
    return _RESERVED.sub(lambda found: f"%{ord(found[0]):02X}", name)
