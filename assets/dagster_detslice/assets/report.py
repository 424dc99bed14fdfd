"""The HTML report, with its first screen and a few of its pictures in the UI."""

import dagster as dg

from dagster_detslice.assets import describe
from dagster_detslice.resources import EVALUATIONS, ResultsFolder
from detslice.model.slice_keys import slice_name
from detslice.report import markdown, words
from detslice.report.galleries import Gallery
from detslice.steps.report import publish_report
from detslice.steps.verdict import own_verdict
from detslice.steps.workspace import Workspace


@dg.asset(
    deps=["evaluations"],
    group_name="report",
    partitions_def=EVALUATIONS,
    kinds={"html"},
    description="One HTML file that leads from the verdict to the pictures, and works offline.",
)
def report(context: dg.AssetExecutionContext, detslice_results: ResultsFolder) -> dg.MaterializeResult[None]:
    with detslice_results.open(context) as space:
        galleries = publish_report(space)
        return dg.MaterializeResult(
            metadata={
                "path": dg.MetadataValue.path(str(space.results.report(space.id))),
                "summary": dg.MetadataValue.md(_summary(space)),
                "pictures": dg.MetadataValue.md(_pictures(galleries[0])),
            }
        )


def _summary(space: Workspace) -> str:
    verdict = own_verdict(space)
    parts = (
        [markdown.comparison(verdict.comparisons, space.request.title, verdict.baseline, verdict.set_aside)]
        if verdict.baseline
        else []
    )
    weak = (
        f"- {markdown.text(slice_name(r))}: {words.weakness(r)}" for r in space.result.weak_slices.head(5).to_dicts()
    )
    return "\n\n".join([*parts, "### Weakest slices", "\n".join(weak) or "None stands out."])


def _pictures(gallery: Gallery) -> str:
    lines = [f"### {markdown.text(gallery.title)}" + " (baseline, then candidate)" * gallery.paired]
    for picture in gallery.pictures[:3]:
        panes = " ".join(describe.image(jpeg, "jpeg", "crop") for jpeg in (picture.baseline, picture.candidate) if jpeg)
        lines += [panes, markdown.text(f"{picture.case.caption}, image {picture.case.image_id}")]
    return "\n\n".join(lines)


ASSETS = [report]
