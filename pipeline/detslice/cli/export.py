"""`detslice export`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from detslice.cli import options as o
from detslice.cli import selecting as s
from detslice.cli.options import Text, option
from detslice.cli.terminal import say, showing_progress
from detslice.model.errors import InputError
from detslice.model.wording import count


def export(
    context: typer.Context,
    what: Annotated[str, typer.Argument(metavar="WHAT", help=s.WHAT, show_default=False)],
    format: Annotated[
        Text, option("coco, cvat, label-studio or csv. Default: by --out's ending, or csv.", "NAME")
    ] = None,
    out: Annotated[Text, option("A file, or a folder for it. Default: this folder.", "PATH")] = None,
    evaluation: s.Evaluation = None,
    baseline: s.Baseline = None,
    results: o.ResultsFolder = None,
    dataset: o.OfDataset = None,
    image_folder: s.ImageFolder = None,
    outcome: s.Outcome = None,
    iou: s.Iou = None,
    score: s.Score = None,
    below: s.Below = None,
    error: s.Error = None,
    cause: s.Cause = None,
    file: s.File = None,
    sort: s.Sort = None,
) -> None:
    """Write some objects as CSV, or the labels of their images for a labelling tool."""
    path = Path(out or ".")
    with showing_progress(), o.advising_flags():
        from detslice.report import exports, selections

        subject, selection = s.chosen(what, context.params)
        made = exports.export(subject, selection, format or exports.format_of(path))
    if path.is_dir() or (out or "").endswith(("/", os.sep)):
        path /= made.file_name
    _require_no_input(path, context.params["results"])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(made.content)
    say(f"{selections.title(selection)}, of {subject.candidate.title}", "bold")
    say(f"Wrote {count(made.objects, 'object')} in {count(made.images, 'image')} to {path}.")


def _require_no_input(path: Path, results: str | None) -> None:
    """An export holds only some images, so over the labels it would lose all the others."""
    from detslice.store.history import History

    if not path.exists():
        return
    inputs = History(o.results_folder(results)).every.select("targets_path", "predictions_path").unpivot()["value"]
    if any(path.resolve().is_relative_to(Path(given).resolve()) for given in inputs.unique()):
        raise InputError(f"{path} holds labels or predictions that were evaluated. Choose another --out.")
