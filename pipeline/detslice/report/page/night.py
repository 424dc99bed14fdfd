"""The page of one night, for the viewer or as the report."""

from typing import Any, NamedTuple, get_args

import polars as pl

from detslice.model.selection import Outcome, Selection
from detslice.model.shapes import Words
from detslice.model.slice_keys import ALL
from detslice.model.tables import JOINT_OUTCOMES
from detslice.model.wording import METRIC_NAMES, count
from detslice.protocols import AT_ONE_IOU
from detslice.query import choosing, misses
from detslice.query.evaluation import Evaluation
from detslice.query.subject import Subject
from detslice.report import headline, selections
from detslice.report.page import html
from detslice.report.page.leads import Overview, overview
from detslice.report.page.objects import PAGE
from detslice.report.page.offline import Offline, offline_answers
from detslice.report.page.terms import VERDICT_WORDS, terms_for

_SCRIPTS = (
    *("dom.js", "theme.js", "busy.js", "terms.js", "address.js", "source.js", "tables.js", "chart.js"),
    *("pictures.js", "lightbox.js", "objects.js"),
    *("details.js", "heat_cells.js", "heat_table.js", "heatmap.js", "confusions.js", "scores.js", "night.js"),
)


class Choice(NamedTuple):
    evaluation: str
    title: str


class Live(NamedTuple):
    """What the viewer adds to the page."""

    baseline: str | None  # as the address names it. None is the night's own.
    others: list[Choice]  # the nights that it can be compared with
    earlier: Choice | None
    later: Choice | None


class Page(NamedTuple):
    html: str
    offline: Offline


def live_page(subject: Subject, live: Live) -> str:
    return _render(subject, overview(subject), live, None)


def report_page(subject: Subject) -> Page:
    leads = overview(subject)
    failed_floors = [
        floor for floor, result in zip(leads.floors, subject.gate.floors, strict=True) if not result.passed
    ]
    offline = offline_answers(subject, [*leads.strips, *filter(None, failed_floors)])
    return Page(_render(subject, leads, None, offline), offline)


def _render(subject: Subject, leads: Overview, live: Live | None, offline: Offline | None) -> str:
    evaluation, has_objects = subject.evaluation, subject.candidate.has_objects
    context = {
        "subject": subject,
        "live": live,
        "offline": offline,
        "leads": leads,
        "figures": headline.figures(subject),
        "operating": selections.operating_words(subject.catalog),
        "errors": evaluation.scan("errors").filter(**headline.EVERYTHING).collect().to_dicts(),
        "causes": misses.counts(evaluation) if has_objects else None,
        "cause_words": subject.catalog.words.each_fitted(misses.CAUSES),
        "joints": evaluation.joint_errors.filter(class_name=ALL).to_dicts() if subject.catalog.facts.skeleton else [],
        "joint_outcomes": list(JOINT_OUTCOMES),
        "selection_title": selections.title,
        "verdict_words": VERDICT_WORDS,
        "thresholds": evaluation.thresholds.select("class_name", "score_threshold", "recall").rows_by_key("class_name"),
        "missing_images": _missing_images(subject, offline),
        "is_at_one_iou": subject.catalog.protocol in AT_ONE_IOU,
        "summary": _summary(evaluation),
        "baseline_summary": _baseline_summary(subject),
        "terms": terms_for(subject.catalog.words),
        "similarity": subject.catalog.words.similarity,
        "setup": _setup(subject, live, offline),
    }
    return html.render("night.html", _SCRIPTS, context)


def _missing_images(subject: Subject, offline: Offline | None) -> str:
    """A sentence, if any picture is known to have no image behind its boxes."""
    if offline and offline.blanks:
        which = count(offline.blanks, "picture")
    elif not offline and subject.image_folder is None and subject.candidate.has_objects:
        which = "the pictures"
    else:
        return ""
    return subject.spelling(f"No image file was found for {which}; name the folder with `image_folder`.")


def _setup(subject: Subject, live: Live | None, offline: Offline | None) -> dict[str, Any]:
    """What the scripts know from the start. Thresholds are text, so that they come back just as they were sent."""
    catalog = subject.catalog
    return {
        "evaluation": subject.evaluation.id,
        "baselines": ",".join(filter(None, subject.gate.verdict.bar)),
        "titles": {"candidate": subject.candidate.title, "baseline": subject.baseline and subject.baseline.title},
        "is_compared": subject.baseline is not None,
        "has_objects": subject.candidate.has_objects,
        "has_images": subject.image_folder is not None,
        "live": {"baseline": live.baseline} if live else None,
        "ious": [str(iou) for iou in (offline.ious if offline else catalog.settings.ious)],
        "primary_iou": str(catalog.settings.primary_iou),
        "scores": [str(score) for score in (offline.scores if offline else catalog.score_thresholds)],
        "score_scale": catalog.score_scale,
        "usual_score": catalog.usual_score,
        "operating": selections.operating_words(catalog),
        "has_deployed": bool(catalog.settings.deployed),
        "has_moved_scores": bool(subject.gate.verdict.scores),
        "page_size": PAGE,
        "outcomes": [_outcome(outcome, catalog.words) for outcome in get_args(Outcome)],
        "errors": {"targets": ["classification", "localization", "missed"], "predictions": choosing.FALSE_TYPES},
        "telling": choosing.TELLING,
        "causes": catalog.words.each_fitted(misses.CAUSES),
        "metrics": catalog.words.each_fitted(METRIC_NAMES),
        "similarity": catalog.words.similarity,
        "terms": terms_for(catalog.words),
        "verdicts": VERDICT_WORDS,
    }


def _outcome(outcome: Outcome, words: Words) -> dict[str, Any]:
    selection = Selection(outcome=outcome)
    return {
        "outcome": outcome,
        "name": words.fitted(selections.OUTCOMES[outcome][0]),
        "table": selection.table,
        "conditions": selection.conditions,
        "needs_baseline": selection.needs_baseline,
    }


def _summary(evaluation: Evaluation) -> pl.DataFrame:
    """The official figures, one column each, for class `all` and each class that has any."""
    summary = evaluation.summary.pivot("metric", index="class_name", values="value")
    has_figures = pl.any_horizontal(pl.exclude("class_name").is_not_null())
    return summary.filter(has_figures | (pl.col("class_name") == ALL))


def _baseline_summary(subject: Subject) -> dict[str, float | None] | None:
    """The baseline's figures for class `all`, unless they are lost or follow other rules."""
    baseline = subject.baseline
    if (
        baseline is None
        or baseline.lacks("summary")
        or baseline.evaluation.catalog.protocol != subject.catalog.protocol
    ):
        return None
    return dict(baseline.evaluation.summary.filter(class_name=ALL).select("metric", "value").rows())
