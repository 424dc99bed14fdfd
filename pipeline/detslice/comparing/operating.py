"""At which scores runs are compared.

Usually each is taken at its own operating score, and with every prediction in its file. That is unfair to different
detectors: a score of 0.5 means something else in each, and a file that goes down to 0.001 finds more than one that
was cut at 0.1. Those are compared at equal numbers of false positives instead.
"""

import math
from dataclasses import dataclass, field

import torch
from torch import Tensor

from detslice.comparing.aligned import Aligned
from detslice.model.catalog import USUAL_SCORE, Catalog
from detslice.model.verdict import CompareOptions

# Files count as cut differently if both their lowest scores and their false positives differ by this factor.
# Scores that have only shrunk change the first alone, and under one cut they change the second alone.
CUT_FACTOR = 1.5
# The shorter file must also have this share of its predictions just above its cut, and the longer that share under it.
NEAR_THE_CUT, SHARE_NEAR, SHARE_UNDER = 1.1, 0.01, 0.1
ENOUGH_TO_SHOW_A_CUT = 100  # false positives. With fewer, a file's lowest score is no sign of where it was cut.
IN_USE_FACTOR = 3  # by which the predictions that different detectors keep at their operating scores may differ
AT_THE_OPERATING_SCORE = {"recall_at_score", "false_positives", "score"}


@dataclass(frozen=True)
class Operating:
    runs: list[Aligned]  # perhaps cut
    scores: Tensor | None  # [runs, classes]; None if the runs have no operating scores that can be compared
    same_scale: bool  # a score means the same in every run
    cautions: list[str] = field(default_factory=list)
    undecided: str = ""
    is_arbitrary: bool = False  # nobody chose these operating scores, so what happens at them must not gate


def operating_point(runs: list[Aligned], options: CompareOptions, *, same_model: bool) -> Operating:
    """The candidate is the last run. Nights of the `same_model` stay at their scores, as those are what is deployed."""
    catalogs = [run.catalog for run in runs]
    scores = _nominal_scores(catalogs, options)
    cautions = _change_of_scale(catalogs, scores)
    cuts = _different_cuts(runs) if not cautions else None
    by_itself = options.equal_false_positives is None and options.margin is None and not same_model
    if options.equal_false_positives or (by_itself and cuts and _are_all_in_use(runs, scores, cuts)):
        return _at_equal_false_positives(runs, scores, options, cuts)
    if cuts:
        cautions.append(f"{_cuts_in_words(cuts)} That alone changes AP, and recall at any score.")
    undecided = ""
    if scores is None and AT_THE_OPERATING_SCORE.intersection(options.metrics):
        undecided = (
            "Nothing could be tested at the operating score. Give each side its setting `score`, "
            "or compare at equal false positives."
        )
    same_scale = len({catalog.facts.unit_scores for catalog in catalogs}) == 1
    return Operating(runs, scores, same_scale, cautions, undecided)


def _are_all_in_use(runs: list[Aligned], scores: Tensor | None, cuts: list[float]) -> bool:
    """Whether each run works at its operating score. One that finds next to nothing there is broken, not different."""
    if scores is None or max(cuts) >= float(scores.min()):
        return False
    kept = [int((run.scores() >= own.median()).sum()) for run, own in zip(runs, scores, strict=True)]
    return max(kept) <= IN_USE_FACTOR * min(kept)


def _nominal_scores(catalogs: list[Catalog], options: CompareOptions) -> Tensor | None:
    usual = [_usual_score(catalog, catalogs, options) for catalog in catalogs]
    if None in usual:
        return None
    per_class = [
        [score if options.score is not None else catalog.settings.deployed.get(name, score) for name in catalog.classes]
        for catalog, score in zip(catalogs, usual, strict=True)
    ]
    return torch.tensor(per_class, dtype=torch.float64)


def _usual_score(catalog: Catalog, every: list[Catalog], options: CompareOptions) -> float | None:
    stated = catalog.settings.score
    if len({other.facts.unit_scores for other in every}) == 1:
        if options.score is not None:
            return options.score
        # Outside 0..1 it comes from the score grid, and must not follow the candidate's scores down.
        return catalog.usual_score if stated is not None or catalog.facts.unit_scores else every[0].usual_score
    if stated is not None:
        return stated
    share = USUAL_SCORE if options.score is None else options.score
    if share > 1:  # it was given in percent
        share /= 100
    if catalog.facts.unit_scores:
        return share
    return 100 * share if _may_be_percent(catalog) else None


def _may_be_percent(catalog: Catalog) -> bool:
    low, high = catalog.score_scale
    return low == 0 and 10 < high <= 100


def _change_of_scale(catalogs: list[Catalog], scores: Tensor | None) -> list[str]:
    candidate = catalogs[-1]
    other = next((n for n, catalog in enumerate(catalogs) if catalog.score_scale != candidate.score_scale), None)
    if other is None:
        return []
    before, now = ("{:g} to {:g}".format(*catalog.score_scale) for catalog in (catalogs[other], candidate))
    text = f"The scale of the scores has changed: the baseline's run from {before}, and the candidate's from {now}."
    if scores is None or not scores.numel():
        return [text]
    return [f"{text} They were compared at the scores {scores[other].median():g} and {scores[-1].median():g}."]


def _different_cuts(runs: list[Aligned]) -> list[float] | None:
    """Each file's lowest score, if the files were cut differently."""
    lowest = [_lowest(run.scores()) for run in runs]
    cut = max(lowest)
    if not 0 <= min(lowest) * CUT_FACTOR < cut < math.inf:
        return None
    # Scores that merely thin out end somewhere too. A cut goes through the thick of them.
    shortest, longest = (runs[lowest.index(end)].scores() for end in (cut, min(lowest)))
    if (shortest < NEAR_THE_CUT * cut).double().mean() < SHARE_NEAR or (longest < cut).double().mean() < SHARE_UNDER:
        return None
    false = [run.scores(only_false=True) for run in runs]
    if min(map(_depth, false)) < ENOUGH_TO_SHOW_A_CUT:
        return None
    lengths, depths = [len(own) for own in false], [_depth(own) for own in false]
    return lowest if any(max(sizes) > CUT_FACTOR * min(sizes) for sizes in (lengths, depths)) else None


def _lowest(scores: Tensor) -> float:
    return float(scores.min()) if len(scores) else math.inf


def _depth(false_scores: Tensor) -> int:
    """How many false positives a threshold can reach. Some files end in a heap of predictions at score 0."""
    return int((false_scores > _lowest(false_scores)).sum())


def _cuts_in_words(cuts: list[float]) -> str:
    return f"The files were cut at different scores, from {min(cuts):.2g} to {max(cuts):.2g}."


def _at_equal_false_positives(
    runs: list[Aligned], nominal: Tensor | None, options: CompareOptions, cuts: list[float] | None
) -> Operating:
    """Cut every file to the false positives of the shortest, and move unstated operating scores to equal numbers too.

    That number is the most that any run has at its own operating score, so the order of the runs has no say.
    """
    false = [run.scores(only_false=True).sort(descending=True).values for run in runs]
    images, depth = len(runs[0].catalog.images), min(map(_depth, false))
    cautions = [_cuts_in_words(cuts)] if cuts else []
    budget = max(int((own >= _own_score(run, options)).sum()) for run, own in zip(runs, false, strict=True))
    if depth >= ENOUGH_TO_SHOW_A_CUT:
        runs = [run.cut_at(_score_for(own, depth)) for run, own in zip(runs, false, strict=True)]
        budget = min(budget, depth)
        cautions.append(
            f"AP and recall at any score count each file down to {depth / images:.3g} false positives per image."
        )

    stated = options.score is not None or any(run.settings.score is not None or run.settings.deployed for run in runs)
    if stated and not options.equal_false_positives:
        return Operating(runs, nominal, same_scale=False, cautions=[" ".join(cautions)])
    matched = [_score_for(own, budget) for own in false]
    listed = ", ".join("any" if math.isinf(score) else f"{score:.3g}" for score in matched)
    cautions.append(
        f"The operating scores used here ({listed}) allow each {budget / images:.3g} false positives per image."
    )
    is_arbitrary = not options.equal_false_positives
    if is_arbitrary:
        cautions.append("Nobody chose those scores, so what happens at them does not gate.")
    scores = torch.tensor(matched, dtype=torch.float64)[:, None].expand(-1, runs[0].classes)
    return Operating(runs, scores, same_scale=False, cautions=[" ".join(cautions)], is_arbitrary=is_arbitrary)


def _own_score(run: Aligned, options: CompareOptions) -> float:
    return run.catalog.usual_score if options.score is None else options.score


def _score_for(false_scores: Tensor, most: int) -> float:
    """The lowest threshold that lets no more than `most` of these falling scores through."""
    return math.nextafter(float(false_scores[most]), math.inf) if most < len(false_scores) else -math.inf
