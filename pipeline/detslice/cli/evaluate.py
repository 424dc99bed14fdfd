"""`detslice evaluate` and `detslice check`."""

import datetime
import os
from typing import Annotated

import typer

from detslice.cli import options as o
from detslice.cli.options import COUNTING, VERDICT, Text, option
from detslice.cli.terminal import say, say_json, showing_progress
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
    image_folder: o.ImageFolder = None,
    as_json: o.AsJson = False,
    shape: o.Shape = None,
    images: o.Images = None,
    image_attributes: o.ImageAttributes = None,
    split: o.Split = None,
    classes: o.Classes = None,
    on_invalid: o.OnInvalid = None,
    duplicates: o.Duplicates = None,
    target_format: o.TargetFormat = None,
    prediction_format: o.PredictionFormat = None,
    target_boxes: o.TargetBoxes = None,
    prediction_boxes: o.PredictionBoxes = None,
    target_angles: o.Angles = None,
    prediction_angles: o.Angles = None,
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
    sigmas: o.Sigmas = None,
    boundary_iou: Annotated[
        bool | None, option("Score masks by the bands along their edges.", None, COUNTING, "--boundary-iou")
    ] = None,
    iou: Annotated[
        float | None, option("The primary threshold of IoU, or of OKS. Default: 0.5.", "X", COUNTING)
    ] = None,
    score: Annotated[
        float | None, option("The score threshold at which the model runs. Default: 0.5.", "X", COUNTING)
    ] = None,
    deployed: Annotated[Text, option("That threshold, for single classes.", "A=X,B=Y", COUNTING)] = None,
    max_detections: Annotated[
        int | None, option("COCO's cap per image and class. Default: 100, or 20 for keypoints.", "N", COUNTING)
    ] = None,
    slices: o.Slices = None,
    shards: Annotated[int | None, option("Image shards. Default: by size.", "N", COUNTING)] = None,
    device: Annotated[str, option("auto (default), cpu or cuda.", "NAME", COUNTING)] = "auto",
    more: o.More = None,
    baseline: Annotated[
        Text,
        option("Compare with: accepted, previous, a model, MODEL@DATE, an id, or several as A,B,C.", "NAME", VERDICT),
    ] = None,
    gate: Annotated[
        bool,
        option(
            "Exit with 3 on a regression, and 4 if it cannot tell. Default baseline: accepted.", None, VERDICT, "--gate"
        ),
    ] = False,
    floors: o.Floors = None,
    margin: o.Margin = None,
    margin_on: o.MarginOn = None,
    metrics: o.Metrics = None,
    min_drop: o.MinDrop = None,
    false_alarms: o.FalseAlarms = None,
    equal_false_positives: o.EqualFalsePositives = None,
) -> None:
    """Evaluate one model's predictions, and write the slice tables."""
    with showing_progress(), o.advising_flags():
        from dagster_detslice.execution.launch import ensure_evaluated
        from detslice.cli import overview
        from detslice.cli.verdict import exit_with, gate_json, show_gate
        from detslice.model.floors import require_checkable
        from detslice.model.gate import Gate
        from detslice.model.paths import locate
        from detslice.model.request import Request
        from detslice.model.verdict import ACCEPTED, Criteria, NoBaseline, Verdict
        from detslice.project.changed_images import with_images_as_they_are
        from detslice.project.config import Execution, Project
        from detslice.project.inputs import input_at
        from detslice.project.night import Night
        from detslice.project.shape_series import in_its_series
        from detslice.project.submit import with_earlier_criteria, with_images_last_seen
        from detslice.stages import RULES_VERSION
        from detslice.store.folder import Store
        from detslice.store.history import History
        from detslice.store.migration import migrate

        settings = o.settings_from(context.params)
        gate = gate or margin is not None  # a margin is asked for only to be enforced
        options = o.compare_options(context.params | {"score": None})  # here --score is the setting
        asked = {"baseline": baseline or (ACCEPTED if gate else None), "floors": floors, "options": options}
        criteria = Criteria.parse(o.given(asked), "options")
        if results:
            store, execution, viewer = Store(results), Execution(), {}
        else:
            project = Project.load_if_any()
            store, execution = Store(project.results), Execution(key_prefix=project.config.execution.key_prefix)
            viewer = {"viewer_url": project.for_alerts["viewer_url"]}
        migrate(o.watched(store))

        paths = {"targets": targets, "predictions": predictions, "images": images, "image_attributes": image_attributes}
        fields = {
            **{role: input_at(path, role, settings, store) for role, path in paths.items() if path},
            "dataset": dataset or _name(targets),
            "model": model or _name(predictions),
            "date": _day(date),
            "settings": settings,
            "rules_version": RULES_VERSION,
            "criteria": criteria,
            "image_folder": str(locate(image_folder).absolute()) if image_folder else None,
            "shards": shards,
            "device": device,
            **viewer,
        }
        history = History(store)
        request = with_images_last_seen(history, in_its_series(history, Request.parse(fields, "options")))
        request = with_images_as_they_are(store, with_earlier_criteria(store, request))
        if criteria.floors and store.has("evaluations", request.id) and not store.is_pruned(request.id):
            require_checkable(Night.open(store, request.id).floor_results(criteria.floors))  # before they are saved
        night = ensure_evaluated(request, store, execution, even_if_pruned=True)
        verdict = night.verdict if criteria.baseline else Verdict.without_baseline(NoBaseline(""))
        outcome = Gate(verdict, night.floor_results(criteria.floors), night.state.is_accepted)

    if as_json:
        say_json(overview.evaluation_json(night) | gate_json(outcome))
    else:
        overview.show_evaluation(night)
        show_gate(outcome)
        overview.show_whereabouts(night)
    outcome.require_usable()
    if gate or outcome.failed_floors:
        exit_with([outcome])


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
    shape: o.Shape = None,
    images: o.Images = None,
    image_attributes: o.ImageAttributes = None,
    split: o.Split = None,
    classes: o.Classes = None,
    on_invalid: o.OnInvalid = None,
    duplicates: o.Duplicates = None,
    target_format: o.TargetFormat = None,
    prediction_format: o.PredictionFormat = None,
    target_boxes: o.TargetBoxes = None,
    prediction_boxes: o.PredictionBoxes = None,
    target_angles: o.Angles = None,
    prediction_angles: o.Angles = None,
    target_columns: o.Columns = None,
    prediction_columns: o.Columns = None,
    join: o.Join = None,
    class_ids: o.ClassIds = None,
    target_classes: o.ClassNames = None,
    prediction_classes: o.ClassNames = None,
    class_map: o.ClassMap = None,
    sigmas: o.Sigmas = None,
    slices: o.Slices = None,
    image_folder: o.ImageFolder = None,
    more: o.More = None,
) -> None:
    """Say what the files hold and how they are read, without evaluating or writing anything."""
    with showing_progress(), o.advising_flags():
        from detslice.report.inputs import describe_inputs

        sections, refusal = describe_inputs(
            targets, predictions, images, image_attributes, image_folder, o.settings_from(context.params)
        )
    for position, (title, lines) in enumerate(sections.items()):
        if position:
            say()
        say(title, "bold")
        for line in lines:
            say(f"  {line}")
    if refusal:
        raise InputError(refusal)
