"""`detslice report` and `detslice show`."""

from pathlib import Path
from typing import Annotated

import typer

from detslice.cli import options as o
from detslice.cli import selecting as s
from detslice.cli.options import Text, option
from detslice.cli.terminal import say, showing_progress
from detslice.model import progress
from detslice.model.errors import InputError
from detslice.model.wording import count


def report(
    evaluation: Annotated[Text, typer.Argument(metavar="[EVALUATION]", help=s.LATEST, show_default=False)] = None,
    results: o.ResultsFolder = None,
    out: Annotated[Path, option("Default: report.html.", "FILE")] = Path("report.html"),
    baseline: s.Baseline = None,
    dataset: o.OfDataset = None,
    image_folder: s.ImageFolder = None,
) -> None:
    """Write one HTML file that leads from the verdict to the pictures, and works offline."""
    if out.is_dir():
        raise InputError(f"--out {out} is a folder. Name a file, such as {out / 'report.html'}.")
    with showing_progress():
        from detslice.report.page.night import report_page

        subject = s.compared(o.stored_night(results, evaluation, dataset), baseline, image_folder)
        progress.log.info("Drawing the report")
        html = report_page(subject).html
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(html, encoding="utf-8")
    say(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB) for {subject.candidate.title}.")


def show(
    context: typer.Context,
    what: Annotated[str, typer.Argument(metavar="[WHAT]", help=s.WHAT)] = "all",
    evaluation: s.Evaluation = None,
    baseline: s.Baseline = None,
    results: o.ResultsFolder = None,
    dataset: o.OfDataset = None,
    out: Annotated[Path, option("Default: ./pictures.", "DIR")] = Path("pictures"),
    limit: Annotated[int, typer.Option(min=1, max=10_000, metavar="N", help="The most images to save.")] = 20,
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
    """Save annotated images of some objects, the worst first, and one object per image."""
    with showing_progress(), o.advising_flags():
        from detslice.report import galleries, selections
        from detslice.report.saving import save_pictures

        subject, selection = s.chosen(what, context.params)
        gallery = galleries.gallery(
            subject, galleries.worst(subject, selection, limit), paired=selection.needs_baseline
        )
        saved = save_pictures(subject, gallery, out)
    say(f"{selections.title(selection)}, of {subject.candidate.title}", "bold")
    say(selections.about(selection, subject.catalog), "dim")
    for path, picture in zip(saved.files, gallery.pictures, strict=True):
        say(f"  {path}  {picture.case.caption}")
    say(f"Saved {count(len(saved.files), 'image')}. The selection has {count(gallery.total, 'object')}.")
    say_if_blank(saved.blanks)


def say_if_blank(blanks: int) -> None:
    if blanks:
        say(f"No image file was found for {blanks:,} of them; name the folder with --image-folder.")
