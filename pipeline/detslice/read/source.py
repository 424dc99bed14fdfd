"""A file or folder, with the looks at it that recognising and reading share."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from detslice.read.files import Location, files_in, read_json, read_text, suffix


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
    def text_files(self) -> list[Location]:
        return files_in(self.path, ".txt") if self.path.is_dir() else []

    @cached_property
    def first_lines(self) -> list[list[str]]:
        """The words of the first lines in a folder of text files."""
        lines = (line.split() for path in self.text_files for line in read_text(path).splitlines())
        return list(islice(filter(None, lines), 50))
