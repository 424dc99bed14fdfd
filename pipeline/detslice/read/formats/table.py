"""Parquet and Arrow files with one box a row, or a folder of them, partitioned or not. Predictions are streamed."""

from dataclasses import replace

import polars as pl

from detslice.model.errors import InputError
from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.model.wording import count, some
from detslice.read import arrow_files, flat, names, splits
from detslice.read.source import Source

# Partitions by these hold whole sets of predictions, and not parts of one.
_OF_RUNS = ("model", "model_name", "run", "run_id", "epoch", "step", "checkpoint", "version", "experiment")


def files(source: Source, options: Options) -> list[Location]:
    return splits.of_one_split(arrow_files.tables_under(source), source.path, options.split)[0]


def read(source: Source, options: Options) -> Reading:
    root = source.path
    paths, notes = splits.of_one_split(arrow_files.tables_under(source), root, options.split)
    _require_one_run(paths, source)
    if options.side == "targets":  # whole, because what `occluded` means depends on the whole column
        whole = pl.concat(arrow_files.frames(paths, root), how="diagonal_relaxed")
        reading = flat.from_frame(whole, str(source), options)
    else:
        reading = flat.from_parts(lambda: arrow_files.frames(paths, root), str(source), options)

    below = ["/".join(arrow_files.folders_between(root, path)) for path in paths]
    folders = sorted(set(filter(None, below)))
    if folders:
        notes.append(f"Read {count(len(paths), 'file')} of {source} as one table, with the folders {some(folders, 3)}.")
    strays = [folder for folder in folders if "=" not in folder] if "" in below else []
    suspicion = (
        f"{source} has files of its own and in {some(strays, 3)}, and all were read as one table. "
        "If a folder holds another run, move it out."
    )
    return replace(reading, notes=reading.notes + notes, suspicions=[suspicion] if strays else [])


def _require_one_run(paths: list[Location], source: Source) -> None:
    partitions = [arrow_files.partition_of(source.path, path) for path in paths]
    for key in {key for partition in partitions for key in partition if names.find([key], *_OF_RUNS)}:
        folders = sorted({f"{key}={partition[key]}" for partition in partitions if key in partition})
        if len(folders) > 1:
            raise InputError(f"{source} holds several runs: {some(folders)}. Give the folder of one.")
