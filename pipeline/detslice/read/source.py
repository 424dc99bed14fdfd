"""A file or folder, with the looks at it that recognising and reading share."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from xml.etree.ElementTree import Element

import polars as pl

from detslice.model.errors import InputError
from detslice.model.paths import Location, files_in, folders_in, suffix
from detslice.read import lines
from detslice.read.files import JSON_LINES, read_json, read_json_lines, read_text, read_xml

# Text files that lie among label files and are not labels.
_MAYBE_NOT_LABELS = re.compile(r"(?i)(classes|labels|train|val|valid|test|license|readme(\.\w+)?)\.txt")
SAMPLE_LINES, SAMPLE_RECORDS = 60, 1000


@dataclass
class Source:
    path: Location

    def __str__(self) -> str:
        return str(self.path)

    @cached_property
    def suffix(self) -> str:
        """A file's ending; empty for a folder."""
        return "" if self.path.is_dir() else suffix(self.path)

    @cached_property
    def json(self) -> Any:
        """The parsed document of a .json file, else None."""
        return read_json(self.path) if self.suffix == ".json" else None

    @cached_property
    def xml(self) -> Element | None:
        return read_xml(self.path) if self.suffix == ".xml" else None

    def files(self, *endings: str) -> list[Location]:
        """A folder's files with those endings, or the file itself if it has one."""
        if self.path.is_dir():
            return files_in(self.path, *endings)
        return [self.path] if self.suffix in endings else []

    @cached_property
    def text_files(self) -> list[Location]:
        found = self.files(".txt")
        return found if self.suffix else [path for path in found if _may_hold_boxes(path)]

    @cached_property
    def folders(self) -> list[Location]:
        return folders_in(self.path) if self.path.is_dir() else []

    @property
    def is_empty_folder(self) -> bool:
        return self.path.is_dir() and not self.text_files and all(p.name.startswith(".") for p in self.path.iterdir())

    def require_flat(self, ending: str = ".txt") -> None:
        """One file per image leaves no room for subfolders, whose boxes would go unread."""
        for inner in map(Source, self.folders):
            if inner.holds_boxes() if ending == ".txt" else inner.files(ending):
                raise InputError(f"{self} holds label files, and so does {inner} inside it. Put them in one folder.")

    def holds_boxes(self) -> bool:
        """Whether its text files look like any format's, and not like notes or plots."""
        try:
            return self.mostly(lambda words: len(words) >= 5 and sum(map(is_number, words)) >= 4)
        except InputError:
            return False

    def lines(self) -> pl.DataFrame:
        """The lines of all its text files, as `lines.boxes_in` gives them."""
        self.require_flat()
        return lines.boxes_in(self.text_files)

    @cached_property
    def first_records(self) -> list[dict[str, Any]]:
        """The first objects of a JSON or JSON Lines file, or of a folder's first such file."""
        found = self.files(".json", *JSON_LINES)[:1]
        if not found:
            return []
        if suffix(found[0]) in JSON_LINES:
            document: Any = list(read_json_lines(found[0], SAMPLE_RECORDS).values())
        else:
            document = self.json if self.suffix else read_json(found[0])
        entries = document[:SAMPLE_RECORDS] if isinstance(document, list) else [document]
        return [entry for entry in entries if isinstance(entry, dict)]

    @cached_property
    def first_lines(self) -> list[list[str]]:
        """The words of the first lines of the text files."""
        return first_words(self.text_files)

    def mostly(self, fits: Callable[[list[str]], bool]) -> bool:
        """Whether at least half of the first lines fit. A damaged line is then reported by the format's reader."""
        fitting = sum(map(fits, self.first_lines))
        return bool(self.first_lines) and 2 * fitting >= len(self.first_lines)


def first_words(paths: list[Location], *, titles: bool = False) -> list[list[str]]:
    """The words of the first lines of the first files that are not empty."""
    texts: list[tuple[str, str]] = []
    for path in paths:
        text = "\n".join(read_text(path)[:1_000_000].splitlines()[:SAMPLE_LINES]).strip()
        if text:
            texts.append((str(path), text))
        if len(texts) >= 10:
            break
    rows = lines.split_lines(pl.DataFrame(texts, {"file": pl.String, "text": pl.String}, orient="row"))
    return (rows if titles else lines.without_titles(rows))["words"].to_list()


def _may_hold_boxes(path: Location) -> bool:
    """An image may be called test.jpg, so the content decides."""
    if not _MAYBE_NOT_LABELS.fullmatch(path.name):
        return True
    words = re.split(r"[\s,;]+", read_text(path).strip().partition("\n")[0].strip())
    return words == [""] or sum(map(is_number, words)) >= 4


def as_float(word: str) -> float:
    return float(word.replace(",", "."))


def is_number(word: str, low: float = -float("inf"), high: float = float("inf")) -> bool:
    """Whether the word is a number within the bounds. NaN is outside no bounds, so it passes."""
    try:
        value = as_float(word)
    except ValueError:
        return False
    return not (value < low or value > high)
