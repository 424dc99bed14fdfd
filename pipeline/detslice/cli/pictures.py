"""`detslice report` and `detslice show`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from detslice.cli import options as o
from detslice.cli.options import Text, option
from detslice.cli.terminal import say, showing_progress
from detslice.model import progress
from detslice.model.errors import InputError
from detslice.model.wording import count

if TYPE_CHECKING:
    from detslice.project.night import Night
    from detslice.query.cases import Case

LATEST = f"{o.WHICH} Default: the latest of all."
ImageFolder = Annotated[Text, option("Where the image files are. Default: the evaluation's.", "DIR")]


def report(
    evaluation: Annotated[Text, typer.Argument(metavar="[EVALUATION]", help=LATEST, show_default=False)] = None,
    results: o.ResultsFolder = None,
    out: Annotated[Path, option("Default: report.html.", "FILE")] = Path("report.html"),
    baseline: Annotated[Text, option("Default: its own, or else the one it was last compared with.", "NAME")] = None,
    dataset: o.OfDataset = None,
    image_folder: ImageFolder = None,
) -> None:
    """Write one HTML file that leads from the verdict to the pictures, and works offline."""
    if out.is_dir():
        raise InputError(f"--out {out} is a folder. Name a file, such as {out / 'report.html'}.")
    with showing_progress():
        from detslice.project import pairs

        night = o.stored_night(results, evaluation, dataset)
        folder = night.image_files_in(_checked_folder(image_folder))
        if baseline:
            verdict = pairs.verdict_against(
                night, pairs.named_baseline(night, baseline), night.request.criteria.options
            )
        else:
            verdict = pairs.latest_verdict(night)
        progress.log.info("Drawing the report")
        html = night.compute(night.graph["report"], verdict=verdict, image_folder=folder).html
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(html, encoding="utf-8")
    say(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB) for {night.request.title}.")


def show(
    where: Annotated[
        str, typer.Argument(metavar="[SLICE]", help="Such as 'pedestrian, heavy occlusion', or a finding's name.")
    ] = "all",
    outcome: Annotated[
        Text,
        option("missed, found, false, or a type such as duplicate. Default: missed, or false for a pocket.", "WHAT"),
    ] = None,
    evaluation: Annotated[Text, option(LATEST, "NAME")] = None,
    results: o.ResultsFolder = None,
    dataset: o.OfDataset = None,
    out: Annotated[Path, option("Default: ./pictures.", "DIR")] = Path("pictures"),
    limit: Annotated[int, typer.Option(min=1, max=10_000, metavar="N", help="The most images to save.")] = 20,
    image_folder: ImageFolder = None,
) -> None:
    """Save annotated images for one slice and outcome, the worst first."""
    with showing_progress():
        from detslice.model.slice_keys import slice_name
        from detslice.query import cases, selection

        night = o.stored_night(results, evaluation, dataset)
        key = selection.select(where, night.tables)
        is_a_pocket = len(night.tables.false_pockets.filter(**key)) > 0
        is_only_a_pocket = is_a_pocket and night.tables.weak_slices.filter(**key).is_empty()
        outcome = outcome or ("false" if is_only_a_pocket else "missed")
        if is_a_pocket and outcome == "false":
            chosen = cases.confident_false_positives(night.tables, key, limit)
        else:
            chosen = cases.by_outcome(night.tables, key, outcome, limit)
        names, blanks = save_pictures(night, chosen, out, [slice_name(key), outcome], image_folder)
    for name, case in zip(names, chosen, strict=True):
        say(f"  {name}  {case.caption}")
    say(f"Saved {count(len(chosen), 'image')} for '{slice_name(key)}', outcome {outcome}, of {night.request.title}.")
    say_if_blank(blanks)


def save_pictures(
    night: "Night", chosen: list["Case"], out: Path, words: list[str], image_folder: str | None
) -> tuple[list[Path], int]:
    """The files, whose names start with those words, and how many of them have no image behind their boxes."""
    from detslice.report.drawing import Painter

    places = night.image_files_in(_checked_folder(image_folder)).places
    painter = Painter(night.tables, chosen, places.folder(night.catalog))
    names = []
    for rank, case in enumerate(progress.counted(chosen, "Drawing"), 1):
        parts = (re.sub(r"[^\w=]+", "_", part)[:30] for part in (*words, f"{rank:03}", case.image_id))
        names.append(out / f"{'-'.join(parts)}.jpg")
        out.mkdir(parents=True, exist_ok=True)
        names[-1].write_bytes(painter.jpeg(case, whole=True))
    return names, painter.blanks


def say_if_blank(blanks: int) -> None:
    if blanks:
        say(f"No image file was found for {blanks:,} of them; name the folder with --image-folder.")


def _checked_folder(image_folder: str | None) -> str | None:
    from detslice.model.paths import locate

    if image_folder and not locate(image_folder).is_dir():
        raise InputError(f"--image-folder {image_folder} is not a folder.")
    return image_folder
