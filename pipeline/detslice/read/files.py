"""Open the user's files, with the limits that every reader shares."""

import gzip
import io
import os
import zlib
from functools import partial
from itertools import islice
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

import pydantic_core
import yaml

from detslice.model.errors import InputError
from detslice.model.paths import Location

MAX_BYTES = 2 << 30  # of one text file, unpacked. Larger inputs belong in Parquet, which is streamed.
MAX_YAML_BYTES = 1 << 20
JSON_LINES = (".jsonl", ".ndjson", ".odgt")
YAML = (".yaml", ".yml")
_PIECE = 1 << 16


def read_bytes(path: Location) -> bytes:
    try:
        with path.open("rb") as file:
            if path.name.lower().endswith(".gz"):
                data = b"".join(
                    islice(iter(partial(gzip.GzipFile(fileobj=file).read, _PIECE), b""), MAX_BYTES // _PIECE + 1)
                )
                size = len(data)
            else:
                size = file.seek(0, os.SEEK_END)
                file.seek(0)
                data = file.read() if size <= MAX_BYTES else b""
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
    if size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 30} GiB. Save it as Parquet.")
    return data


def read_text(path: Location) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None


def read_names(path: Location) -> list[str]:
    """The lines that are not blank."""
    return [name for line in read_text(path).splitlines() if (name := line.strip())]


def read_xml(path: Location) -> Element:
    data = read_bytes(path).lstrip()
    # Without the zero bytes, UTF-16 spells the word as every other encoding that XML's parser reads does.
    if b"<!ENTITY" in data.replace(b"\0", b""):
        raise InputError(f"{path} declares XML entities, which are never expanded. Labels need none.")
    try:
        return fromstring(data)
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path} is not valid XML: {error}. Is it cut short?") from None


def read_json(path: Location) -> Any:
    """Accepts the NaN that Python writes, so that validation can name its row. Nesting stops at 200."""
    text = read_text(path)
    if not text or text.isspace():
        raise InputError(f"{path} is empty. A file with no predictions holds [].")
    try:
        return pydantic_core.from_json(text, allow_inf_nan=True)
    except ValueError as error:
        hint = " Is it cut short, or still being written?" if "EOF" in str(error) else ""
        raise InputError(f"{path} is not valid JSON: {error}.{hint}") from None


def read_json_lines(path: Location, most: int | None = None) -> dict[int, Any]:
    """Each record by its line number, from the first `most` lines."""
    records: dict[int, Any] = {}
    for number, line in enumerate(islice(io.StringIO(read_text(path), newline=None), most), 1):
        if line.isspace():
            continue
        try:
            records[number] = pydantic_core.from_json(line, allow_inf_nan=True)
        except ValueError as error:
            raise InputError(f"{path}, line {number} is not valid JSON: {str(error).split(' at line')[0]}.") from None
    return records


def read_yaml(path: Location) -> Any:
    """Data only, with every value as text, so that a class named `no` or `007` stays what it is."""
    text = read_text(path)
    if len(text) > MAX_YAML_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_YAML_BYTES >> 20} MiB for a YAML file.")
    try:
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split()):.200}") from None
