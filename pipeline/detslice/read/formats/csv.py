"""CSV with a header, or any one text file whose columns the user lists in order."""

from detslice.model.errors import InputError
from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.read import delimited, flat, lines, names
from detslice.read.formats import text
from detslice.read.guess import columns, unknown
from detslice.read.source import Source, first_words, is_number


def files(source: Source, options: Options) -> list[Location]:
    return [source.path]


def read(source: Source, options: Options) -> Reading:
    if isinstance(options.columns, list):
        frame = text.by_position(lines.boxes_in([source.path]), options.columns)
        return text.from_fields(frame, str(source), options, "csv", is_plain_text=source.suffix == ".txt")
    stated = list((options.columns or {}).values())

    def is_header(cells: list[str]) -> bool:
        return all(names.find(cells, column) for column in stated) if stated else columns.has_box(cells)

    try:
        rows = delimited.read_csv(source.path, is_header, "the mapped columns" if stated else _expected(options))
    except delimited.NoHeaderError:
        first_lines = [words for words in first_words([source.path], titles=True) if len(words) > 1]
        if first_lines and sum(map(is_number, first_lines[0])) >= 4:
            raise InputError(unknown.without_a_header(source, options, first_lines)) from None
        raise
    return flat.from_frame(rows, str(source), options, "csv")


def _expected(options: Options) -> str:
    mapping = dict.fromkeys(("x1", "y1", "x2", "y2"), "NAME")
    return f"box columns such as x1, y1, x2, y2. If yours have other names, use {options.advice('columns', mapping)}"
