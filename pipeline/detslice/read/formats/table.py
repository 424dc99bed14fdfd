"""Parquet and Arrow files with one box a row, or a folder of them, partitioned or not. Predictions are streamed."""

from dataclasses import replace

import polars as pl

from detslice.model.errors import InputError
from detslice.model.paths import Location, folders_between
from detslice.model.reading import Options, Reading
from detslice.model.wording import count, some
from detslice.read import arrow_files, flat, names, splits
from detslice.read.guess import runs
from detslice.read.source import Source


def files(source: Source, options: Options) -> list[Location]:
    return splits.files_of_one_split(arrow_files.tables_under(source), source.path, options)[0]


def read(source: Source, options: Options) -> Reading:
    root = source.path
    paths, notes = splits.files_of_one_split(arrow_files.tables_under(source), root, options)
    overlap = options.side == "predictions" and _begin_with_two_runs(paths, root)
    _require_one_run(paths, source, (*runs.OF_RUNS, *(runs.MAYBE_OF_RUNS if overlap else ())))
    if options.side == "targets":  # whole, because what `occluded` means depends on the whole column
        whole = pl.concat(arrow_files.frames(paths, root), how="diagonal_relaxed")
        reading = flat.from_frame(whole, str(source), options)
    else:
        reading = flat.from_parts(lambda: arrow_files.frames(paths, root), str(source), options)

    below = ["/".join(folders_between(root, path)) for path in paths]
    folders = sorted(set(filter(None, below)))
    if folders:
        notes.append(f"Read {count(len(paths), 'file')} of {source} as one table, with the folders {some(folders, 3)}.")
    strays = [folder for folder in folders if "=" not in folder] if "" in below else []
    if overlap:
        strays = folders or [path.name for path in paths]
    suspicion = (
        f"{source} was read as one table, but {some(strays, 3)} may hold other runs. "
        "If so, give the file or folder of one run, with no other inside it."
    )
    return replace(reading, notes=reading.notes + notes, suspicions=[suspicion] if strays else reading.suspicions)


def _begin_with_two_runs(paths: list[Location], root: Location) -> bool:
    """Of the first two folders, or else the first two files. Spark deals the rows of one run out to its parts."""
    first_in_folder = list({path.parent: path for path in reversed(paths)}.values())[::-1]
    pair = first_in_folder[:2] if len(first_in_folder) > 1 else [path for path in paths[:2] if path.name[:5] != "part-"]
    return len(pair) == 2 and runs.are_two_runs(*(next(arrow_files.frames([path], root)) for path in pair))


def _require_one_run(paths: list[Location], source: Source, of_runs: tuple[str, ...]) -> None:
    partitions = [arrow_files.partition_of(source.path, path) for path in paths]
    for key in {key for partition in partitions for key in partition if names.find([key], *of_runs)}:
        folders = sorted({f"{key}={partition[key]}" for partition in partitions if key in partition})
        if len(folders) > 1:
            raise InputError(f"{source} holds several runs: {some(folders)}. Give the folder of one.")
