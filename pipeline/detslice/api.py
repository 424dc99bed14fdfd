"""The Python interface: `evaluate`, `load`, `compare`, `lost`, `judge`, `rank` and `label_mistakes`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from detslice import protocols
from detslice.attributes.pixels import ImageFiles
from detslice.comparing.ranking import Ranking, rank_models
from detslice.comparing.sides import Compared
from detslice.explain.agreement import agreed
from detslice.graph import Run
from detslice.model import advice, progress
from detslice.model.account import Account
from detslice.model.errors import InputError
from detslice.model.floors import require_checkable
from detslice.model.gate import Gate
from detslice.model.paths import locate
from detslice.model.pixels import pixel_notes
from detslice.model.rows import MemorySpool
from detslice.model.settings import Settings
from detslice.model.verdict import Baseline, CompareOptions, Criteria, NoBaseline, Verdict, require_run_count
from detslice.model.wording import printable, some
from detslice.ops.tensors import pick_device
from detslice.query.choosing import from_words
from detslice.query.evaluation import OWN_TABLES, Evaluation
from detslice.query.objects import selected
from detslice.query.subject import Shown, Subject
from detslice.read.image_files import ImagePlaces
from detslice.stages import STAGES
from detslice.store.folder import Store
from detslice.store.history import History

if TYPE_CHECKING:
    from detslice.project.night import Night
    from detslice.report.notebook import Chart, Page, Pictures

MOST_PICTURES = 10_000
_VALIDATED = ("valid_rows", "catalog")  # all other stages follow from these


class Result(Evaluation):
    """An evaluation's tables, as polars DataFrames. Each is computed when it is first asked for."""

    def __init__(self, run: Run) -> None:
        super().__init__(run.get("catalog"), run.get, run.get("evaluation"))
        self._run = run

    def __repr__(self) -> str:
        return f"<Result: {self.catalog.headline}>"

    @property
    def notes(self) -> list[str]:
        """Any suspicions of the files first, and then anything that was set aside, cut or assumed."""
        return list(map(advice.as_keywords, [*self._run.get("notes"), *pixel_notes(self.scan("pixels"))]))

    @property
    def account(self) -> Account | None:
        """What became of every row, and any `suspicions` of the files. Nights of format version 1 have none."""
        account = self.catalog.facts.account
        return account.spelled(advice.as_keywords) if account else None

    # What people look at. The libraries that draw are imported only then, so that `evaluate` need not wait for them.

    def _repr_html_(self) -> str:
        from detslice.report import notebook

        return notebook.overview(self._subject(None))

    def chart(
        self, name: str = "by_class", what: str = "all", *, iou: float | None = None, baseline: "Runs | None" = None
    ) -> "Chart":
        """`by_class`, `by_size`, `by_occlusion` or `by_threshold`; or the `curve` or `errors` of the slice `what`."""
        from detslice.report import notebook

        return notebook.chart(self._subject(baseline), name, what, iou)

    def objects(
        self, what: str = "all", outcome: str | None = None, *, baseline: "Runs | None" = None, **conditions: Any
    ) -> pl.DataFrame:
        """The rows behind a number, the worst first. The arguments are those of `detslice show`."""
        rows = selected(self._subject(baseline), from_words(self, what, outcome, **conditions))
        names = self.catalog.images.lazy().select("file_name", image_id="id")
        return rows.join(names, on="image_id", how="left", maintain_order="left").collect()

    def export(
        self,
        path: str | os.PathLike[str],
        what: str = "all",
        outcome: str | None = None,
        *,
        format: str | None = None,
        baseline: "Runs | None" = None,
        **conditions: Any,
    ) -> None:
        """Write those objects to a new file, as `detslice export` does. The default format goes by its ending."""
        from detslice.report import exports

        if os.path.lexists(path):
            raise InputError(f"{path} exists already. Choose another name, or delete it first.")
        subject, selection = self._subject(baseline), from_words(self, what, outcome, **conditions)
        with advice.spelled(advice.as_keywords):
            made = exports.export(subject, selection, format or exports.format_of(Path(path)))
        Path(path).write_bytes(made.content)

    def pictures(
        self,
        what: str = "all",
        outcome: str | None = None,
        *,
        limit: int = 12,
        baseline: "Runs | None" = None,
        **conditions: Any,
    ) -> "Pictures":
        """The first of those objects, one per image. A notebook shows them, and `save(folder)` writes them."""
        from detslice.report import notebook

        if not isinstance(limit, int) or not 0 < limit <= MOST_PICTURES:
            raise InputError(f"The limit must be a whole number from 1 to {MOST_PICTURES:,}.")
        return notebook.Pictures(self._subject(baseline), from_words(self, what, outcome, **conditions), limit)

    def report(self, path: str | os.PathLike[str] | None = None, *, baseline: "Runs | None" = None) -> "Page":
        """The HTML report. A notebook shows it, and with a `path` it is written there too."""
        from detslice.report import notebook
        from detslice.report.page.night import report_page

        page = notebook.Page(report_page(self._subject(baseline)).html)
        if path is not None:
            page.save(path)
        return page

    def _shown(self, title: str) -> Shown:
        return Shown(title, self, partial(self._run.get, "slicer"))

    def _subject(self, baseline: "Runs | None") -> Subject:
        runs = [] if baseline is None else _runs(baseline)
        verdict = _verdict(runs, self, CompareOptions()) if runs else Verdict.without_baseline(NoBaseline(""))
        return Subject(
            self._shown("This result"),
            runs[-1]._shown("the last run given" if len(runs) > 1 else "the result given") if runs else None,
            Gate(verdict),
            self._run.get("image_folder").places.folder(self.catalog),
            advice.as_keywords,
            lambda: self.notes,
            witnesses=lambda: [run.label_mistakes for run in runs if run is not self],
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the valid rows and the tables so far, but no tensor, so it opens on any machine."""
        values = self._run.values
        kept = {name: values[name] for name in (*_VALIDATED, "official_figures", *OWN_TABLES) if name in values}
        return _in_memory, (kept, values["image_files"], "cpu" if values["device"].type == "cpu" else "auto")


class _StoredResult(Result):
    """One that reads its tables from a results folder."""

    def __init__(self, night: "Night") -> None:
        super().__init__(night)
        self._night = night

    @property
    def notes(self) -> list[str]:
        return list(map(advice.as_keywords, self._night.unspelled_notes))

    def _shown(self, title: str) -> Shown:
        return self._night.shown()

    def _subject(self, baseline: "Runs | None") -> Subject:
        """Without a baseline, it is held against the one that it is stored with."""
        from detslice.project.pairs import latest_verdict

        own = self._night.subject(latest_verdict(self._night)) if baseline is None else super()._subject(baseline)
        return replace(own, spelling=advice.as_keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        return load, (str(self._night.store.root), self.id)


def _in_memory(values: dict[str, Any], image_files: ImageFiles, device: str) -> Result:
    sources: dict[str, Any] = {"evaluation": None, "model": None, "device": pick_device(device)}
    sources |= {"image_folder": image_files, "image_files": image_files}
    return Result(Run(STAGES, values["catalog"].settings, values | sources))


def evaluate(
    targets: Any,
    predictions: Any,
    *,
    images: Any = None,
    image_attributes: Any = None,
    image_folder: str | os.PathLike[str] | None = None,
    device: str = "auto",
    **settings: Any,
) -> Result:
    """Evaluate in memory. Nothing is written, and Dagster is not imported.

    Each side is a path, a polars or Arrow table, or a torchvision-style list with one dict per image.
    `images` limits the image set: a list of ids, a table, a folder or a list file. `image_attributes` is
    a table that adds properties to the images. `image_folder` holds their files, if those are not in their usual place.
    Other keywords are the settings in docs/settings.md. Raises `InputError` for anything that the caller can put right.
    """
    chosen = Settings.parse(settings)
    protocols.require_known(chosen.protocol)
    pick_device(device)  # a mistake in it should not wait for the reading
    if image_folder is not None and not (_as_path(image_folder) and locate(image_folder).is_dir()):
        raise InputError(f"`image_folder` {some([image_folder])} is not a folder.")
    image_files = ImageFiles(ImagePlaces(_as_path(image_folder), _as_path(images), _as_path(targets), chosen.split))
    sources = {
        "image_files": image_files,
        "given_targets": targets,
        "given_predictions": predictions,
        "given_images": images,
        "given_image_attributes": image_attributes,
        "spool": MemorySpool(),
    }
    reading = Run(STAGES, chosen, sources)
    with advice.spelled(advice.as_keywords):
        validated = {name: reading.get(name) for name in _VALIDATED}
    # A run of its own goes on from there, so that the result does not keep the inputs alive.
    result = _in_memory(validated, image_files, device)
    for suspicion in result.catalog.suspicions:
        progress.log.warning(printable(f"Check the files: {advice.as_keywords(suspicion)}"))
    return result


def _as_path(given: object) -> str | None:
    """In full, since the images are read later, perhaps from another working folder."""
    return str(locate(given).absolute()) if isinstance(given, str | os.PathLike) else None


def load(results: str | os.PathLike[str], name: str | None = None, *, dataset: str | None = None) -> Result:
    """A stored evaluation, by its id, by a model's name (its latest), or as MODEL@DATE. Default: the latest."""
    # A night also knows how to draw its report, with libraries that `evaluate` need not wait for.
    from detslice.project.night import Night
    from detslice.project.state import NightState

    store = Store(results)
    history = History(store)
    state = NightState.open(store, history.find(name, dataset), history)
    return _StoredResult(Night(state, writable=False))


Runs = Result | Sequence[Result]  # a baseline: one run, or several of one recipe


def compare(baseline: Runs, candidate: Result, **options: Any) -> pl.DataFrame:
    """The `comparisons` table, regressions first. The keywords are the options of a comparison in docs/settings.md.

    What the table cannot show, such as labels that were left out, is logged as a warning.
    """
    verdict = _verdict(baseline, candidate, CompareOptions.parse(options))
    for caution in filter(None, [*verdict.cautions, verdict.undecided]):
        progress.log.warning(printable(caution))
    return verdict.comparisons


def lost(baseline: Runs, candidate: Result, **options: Any) -> pl.DataFrame:
    """The targets that the baseline found and the candidate does not, outright or at the operating score."""
    return _verdict(baseline, candidate, CompareOptions.parse(options)).lost


def judge(baseline: Runs | None, candidate: Result, *, floors: Sequence[str] = (), **options: Any) -> Gate:
    """The gate, as `detslice compare` applies it. Its `answer` is PASSED, FAILED or CANNOT_TELL."""
    criteria = Criteria.parse({"options": CompareOptions.parse(options), "floors": floors})
    floor_results = _require_result(candidate)._run.compute(STAGES["floor_results"], floors=criteria.floors)
    require_checkable(floor_results)
    if baseline is None:
        return Gate(Verdict.without_baseline(NoBaseline(""), criteria.options.margin), floor_results)
    return Gate(_verdict(baseline, candidate, criteria.options), floor_results)


def rank(models: Mapping[str, Result], **options: Any) -> Ranking:
    """Order models by AP on the labels that they share. The keywords are those of `compare`."""
    if not isinstance(models, Mapping):
        raise InputError("Give the models as a dict from each one's name to its result.")
    return rank_models({name: _as_compared(result) for name, result in models.items()}, CompareOptions.parse(options))


def label_mistakes(runs: Sequence[Result]) -> pl.DataFrame:
    """The last run's `label_mistakes`, ranked by what all runs agree on. `runs` says how many suspect each place."""
    if not isinstance(runs, list | tuple) or not runs:
        raise InputError("Give a list of results. The last one's mistakes are listed, and the others are consulted.")
    *witnesses, own = (_require_result(run).label_mistakes for run in runs)
    return agreed(own, witnesses)


def _verdict(baseline: Runs, candidate: Result, options: CompareOptions) -> Verdict:
    bar = [_as_compared(run) for run in _runs(baseline)]
    verdict: Verdict = _require_result(candidate)._run.compute(
        STAGES["verdict"], baseline=Baseline(bar), options=options
    )
    return verdict


def _runs(baseline: Runs) -> list[Result]:
    runs = list(baseline) if isinstance(baseline, list | tuple) else [baseline]
    require_run_count(len(runs))
    return [_require_result(run) for run in runs]


def _as_compared(given: object) -> Compared:
    result = _require_result(given)
    return Compared(result.id, result._run.get("model"), result._run.get("rows"), result.scan("slice_ap"))


def _require_result(given: object) -> Result:
    if not isinstance(given, Result):
        raise InputError(f"Compare results of detslice.evaluate or detslice.load, not a {type(given).__name__}.")
    return given
