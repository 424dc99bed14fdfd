"""`detslice mistakes`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from detslice.cli import options as o
from detslice.cli import selecting as s
from detslice.cli.options import Text, option
from detslice.cli.pictures import say_if_blank
from detslice.cli.terminal import say, say_json, showing_progress, table
from detslice.model.wording import count

if TYPE_CHECKING:
    import polars as pl

    from detslice.project.night import Night
    from detslice.query.subject import Subject


def mistakes(
    evaluation: Annotated[Text, typer.Argument(metavar="[EVALUATION]", help=s.LATEST, show_default=False)] = None,
    witnesses: Annotated[
        Text, option("Other runs to consult, or none. Default: the dataset's latest nine.", "A,B", None, "--with")
    ] = None,
    results: o.ResultsFolder = None,
    dataset: o.OfDataset = None,
    limit: Annotated[int, typer.Option(min=1, max=10_000, metavar="N", help="The most rows to list.")] = 20,
    out: Annotated[Path | None, option("Also save an annotated image of each, in this folder.", "DIR")] = None,
    image_folder: s.ImageFolder = None,
    as_json: o.AsJson = False,
) -> None:
    """List the places where the labels are probably wrong. Those on which several runs agree come first."""
    with showing_progress():
        from detslice.explain.agreement import agreed
        from detslice.query import cases

        night = o.stored_night(results, evaluation, dataset)
        others = _witnesses(night, witnesses)
        ranked = agreed(night.tables.label_mistakes, [night.beside(other).tables.label_mistakes for other in others])
        shown = ranked.head(limit)
        blanks = _save(s.alone(night, image_folder), shown, out) if out else 0
    if as_json:
        say_json({"evaluation": night.id, "with": others, "places": len(ranked), "mistakes": shown.to_dicts()})
        return

    file_names = dict(night.catalog.images.select("id", "file_name").rows())
    together = f", ranked together with {count(len(others), 'other run')}" if others else ""
    say(f"{night.request.title}: {count(len(ranked), 'place')} where the labels may be wrong{together}", "bold")
    rows = [
        [
            str(row["rank"]),
            cases.mistake_caption(row),
            file_names[row["image_id"]] or row["image_id"],
            _corner(row),
            f"{row['suspicion']:.2f}",
        ]
        for row in shown.iter_rows(named=True)
    ]
    if rows:
        table(["", "mistake", "image", "at", "suspicion"], rows, left=3)
    if len(ranked) > limit:
        say(f"  And {len(ranked) - limit:,} more; --limit lists them.", "dim")
    if out and rows:
        say(f"Saved {count(len(rows), 'image')} in {out}.")
    say_if_blank(blanks)


def _save(subject: "Subject", rows: "pl.DataFrame", out: Path) -> int:
    """Returns how many have no image file."""
    from detslice.model.selection import Selection
    from detslice.report import galleries
    from detslice.report.saving import save_pictures

    gallery = galleries.gallery(subject, galleries.Chosen(Selection(outcome="mistakes"), rows, len(rows)))
    return save_pictures(subject, gallery, out).blanks


def _corner(row: dict[str, float]) -> str:
    return f"{row['x']:.4g}, {row['y']:.4g}" if 0 < row["w"] < 1 else f"{row['x']:.0f}, {row['y']:.0f}"


def _witnesses(night: "Night", names: str | None) -> list[str]:
    from detslice.store.baselines import run_names

    history, dataset = night.state.history, night.request.dataset
    if names is None:
        return night.dataset_witnesses()
    return (
        [] if names == "none" else night.other_runs(history.find(name, dataset) for name in run_names(history, names))
    )
