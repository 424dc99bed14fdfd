"""Gather what the report shows, and write it."""

from detslice.model import progress
from detslice.model.wording import count
from detslice.report import page
from detslice.report.explorer import explorer_data
from detslice.report.galleries import Gallery, galleries
from detslice.report.image_files import image_folder
from detslice.steps import finish, shards, tables
from detslice.steps.verdict import Verdict, floor_results, own_verdict
from detslice.steps.workspace import Workspace
from detslice.store.scan import history


def build_report(space: Workspace, verdict: Verdict) -> tuple[str, list[Gallery]]:
    """The page, and the galleries in it."""
    for table in tables.EVERY_TABLE:
        tables.build(space, table)
    progress.log.info("Drawing the report")
    request, result = space.request, space.result
    earlier = Workspace(space.results, verdict.baseline) if verdict.baseline else None
    baseline = earlier.result if earlier and earlier.has(*shards.OBJECT_TABLES) else None
    shown, blanks = galleries(result, baseline, verdict.comparisons, verdict.lost, image_folder(request, space.catalog))
    notes = finish.notes(space)
    if blanks:
        notes.append(f"No image file was found for {count(blanks, 'picture')}; name the folder with --image-folder.")
    nights = history(space.results, "slice_ap", request.dataset, request.model, request.date, space.id)
    contents = page.Contents(
        title=request.title,
        result=result,
        comparisons=verdict.comparisons,
        baseline=earlier.request.title if earlier else None,
        not_compared=verdict.reason,
        gates=floor_results(space, request.checks.gates),
        notes=notes,
        galleries=shown,
        explorer=explorer_data(result, verdict.comparisons, nights),
    )
    return page.render(contents), shown


def publish_report(space: Workspace) -> list[Gallery]:
    html, shown = build_report(space, own_verdict(space))
    space.results.write_text(space.results.report(space.id), html)
    return shown
