"""`detslice evaluate` and `detslice check`."""

import datetime
import os
from typing import Annotated

import typer

from detslice.cli import options as o
from detslice.cli.options import COUNTING, VERDICT, Text, option
from detslice.cli.terminal import heading, say, say_json, showing_progress
from detslice.model.errors import InputError

Targets = Annotated[str, typer.Argument(metavar="TARGETS", help="The labels: a file or folder.", show_default=False)]


def evaluate(
    context: typer.Context,
    targets: Targets,
    predictions: Annotated[str, typer.Argument(metavar="PREDICTIONS", help="The model's output.", show_default=False)],
    results: o.ResultsFolder = None,
    dataset: Annotated[Text, option("Default: the name of TARGETS.", "NAME")] = None,
    model: Annotated[Text, option("Default: the name of PREDICTIONS.", "NAME")] = None,
    date: Annotated[Text, option("The night, as YYYY-MM-DD. Default: today.", "DAY")] = None,
    image_folder: Annotated[Text, option("Where the image files are, for pictures.", "DIR")] = None,
    as_json: o.AsJson = False,
    images: o.Images = None,
    image_attributes: o.ImageAttributes = None,
    split: o.Split = None,
    classes: o.Classes = None,
    on_invalid: o.OnInvalid = None,
    target_format: o.TargetFormat = None,
    prediction_format: o.PredictionFormat = None,
    target_boxes: o.TargetBoxes = None,
    prediction_boxes: o.PredictionBoxes = None,
    target_columns: o.Columns = None,
    prediction_columns: o.Columns = None,
    join: o.Join = None,
    class_ids: o.ClassIds = None,
    target_classes: o.ClassNames = None,
    prediction_classes: o.ClassNames = None,
    class_map: o.ClassMap = None,
    protocol: Annotated[
        Text, option("The rules of the official figures. Default: the format's.", "NAME", COUNTING)
    ] = None,
    iou: Annotated[float | None, option("The primary IoU threshold. Default: 0.5.", "X", COUNTING)] = None,
    score: Annotated[
        float | None, option("The score threshold at which the model runs. Default: 0.5.", "X", COUNTING)
    ] = None,
    deployed: Annotated[Text, option("That threshold, for single classes.", "A=X,B=Y", COUNTING)] = None,
    max_detections: Annotated[
        int | None, option("COCO's cap per image and class. Default: 100.", "N", COUNTING)
    ] = None,
    shards: Annotated[int | None, option("Image shards. Default: by size.", "N", COUNTING)] = None,
    device: Annotated[str, option("auto (default), cpu or cuda.", "NAME", COUNTING)] = "auto",
    more: o.More = None,
    baseline: Annotated[Text, option("Compare with: previous, a model, MODEL@DATE or an id.", "NAME", VERDICT)] = None,
    gate: Annotated[bool, option("Exit with 3 on a regression. Implies a baseline.", None, VERDICT, "--gate")] = False,
    floors: o.Floors = None,
    min_drop: o.MinDrop = None,
) -> None:
    """Evaluate one model's predictions, and write the slice tables."""
    with showing_progress():
        from dagster_detslice.launch import ensure_evaluated
        from detslice.cli import overview
        from detslice.model.paths import locate
        from detslice.model.reading import Options
        from detslice.model.settings import Checks
        from detslice.project.config import Execution
        from detslice.steps import verdict as verdicts
        from detslice.store.request import Input, Request

        settings, store = o.settings_from(context.params), o.results_folder(results)
        wanted = {"baseline": baseline or ("previous" if gate else None), "gates": floors, "min_drop": min_drop}
        checks = Checks.parse(o.given(wanted), "options")
        inputs = {
            "targets": Input.at(targets, Options.of(settings, "targets"), store),
            "predictions": Input.at(predictions, Options.of(settings, "predictions"), store),
            "images": images and Input.at(images, None, store),
            "image_attributes": image_attributes and Input.at(image_attributes, None, store),
        }
        names = {
            "dataset": dataset or _name(targets),
            "model": model or _name(predictions),
            "date": _day(date),
            "image_folder": image_folder and str(locate(image_folder).absolute()),
        }
        running = {"settings": settings, "shards": shards, "device": device, "checks": checks}
        space = ensure_evaluated(Request.parse(inputs | names | running, "options"), store, Execution())
        verdict, gates = verdicts.verdict_for(space, checks), verdicts.floor_results(space, checks.gates)

    if as_json:
        say_json(overview.evaluation_json(space) | overview.verdict_json(verdict, gates))
    else:
        overview.show_evaluation(space)
        overview.show_verdict(verdict, gates)
        overview.show_whereabouts(space, verdict)
    if problems := [*filter(None, (result.problem for result in gates)), *[verdict.reason] * verdict.failed]:
        raise InputError(problems[0])
    if (gate and verdict.regressed) or not all(result.passed for result in gates):
        raise typer.Exit(o.REGRESSION)


def _name(given: str) -> str:
    """A file's stem or a folder's name. Every YOLO dataset has a data.yaml, so that goes by its folder."""
    from detslice.model.paths import locate, stem

    path = locate(given if "://" in given else os.path.abspath(os.path.expanduser(given)))
    return path.name if path.is_dir() else path.parent.name if path.name == "data.yaml" else stem(path)


def _day(text: str | None) -> datetime.date:
    try:
        return datetime.date.today() if text is None else datetime.date.fromisoformat(text.replace("/", "-"))
    except ValueError:
        raise InputError(f"--date '{text}' is not a day written as YYYY-MM-DD.") from None


def check(
    context: typer.Context,
    targets: Targets,
    predictions: Annotated[Text, typer.Argument(metavar="[PREDICTIONS]", help="The model's output.")] = None,
    images: o.Images = None,
    image_attributes: o.ImageAttributes = None,
    split: o.Split = None,
    classes: o.Classes = None,
    on_invalid: o.OnInvalid = None,
    target_format: o.TargetFormat = None,
    prediction_format: o.PredictionFormat = None,
    target_boxes: o.TargetBoxes = None,
    prediction_boxes: o.PredictionBoxes = None,
    target_columns: o.Columns = None,
    prediction_columns: o.Columns = None,
    join: o.Join = None,
    class_ids: o.ClassIds = None,
    target_classes: o.ClassNames = None,
    prediction_classes: o.ClassNames = None,
    class_map: o.ClassMap = None,
    more: o.More = None,
) -> None:
    """Say what the files hold and how they are read, without evaluating or writing anything."""
    with showing_progress():
        from detslice.validate.describe import describe_inputs

        sections, refusal = describe_inputs(
            targets, predictions, images, image_attributes, o.settings_from(context.params)
        )
    for position, (title, lines) in enumerate(sections.items()):
        heading(title) if position else say(title, "bold")
        for line in lines:
            say(f"  {line}")
    if refusal:
        raise InputError(refusal)
