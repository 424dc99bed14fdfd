"""Compare a night with any other, besides its own baseline."""

from detslice.model import progress
from detslice.model.errors import InputError
from detslice.model.verdict import ACCEPTED, PREVIOUS, Baseline, CompareOptions, NoBaseline, Verdict, require_run_count
from detslice.project.night import Night
from detslice.store import format1
from detslice.store.baselines import last_compared_with, run_names
from detslice.store.migration import migrate


def named_baseline(night: Night, text: str) -> Baseline[str] | NoBaseline:
    """On the command line, a model's name means its latest evaluation, of this dataset if it has one."""
    if text in (ACCEPTED, PREVIOUS):
        own = night.state.named_baseline(text)
        if isinstance(own, NoBaseline) and own.failed:
            raise InputError(own.reason)
        return own
    history, dataset = night.state.history, night.request.dataset
    names = run_names(history, text)
    require_run_count(len(names))
    runs = [history.find(name, dataset if history.nights(dataset, name.partition("@")[0]) else None) for name in names]
    if len(runs) > 1 and night.id in runs:
        raise InputError(f"The candidate {night.id} is one of the baseline's runs, and would hide its own change.")
    return Baseline(list(dict.fromkeys(runs)))


def verdict_against(night: Night, baseline: Baseline[str] | NoBaseline, options: CompareOptions) -> Verdict:
    """It is stored under the baseline's latest run, unless the night's own verdict already names that one."""
    if isinstance(baseline, NoBaseline):
        return Verdict.without_baseline(baseline, options.margin)
    state = night.state
    decided_by = state.verdict_decided_by(baseline, options)
    own, pair = state.verdict_place(), state.pair_place(baseline.latest, decided_by)
    receipt = own.receipt() if own.exists() else None
    if receipt and receipt.decided_by == decided_by:
        return own.load()
    if pair.is_current():
        return pair.load()

    progress.log.info("Comparing with %s", baseline.latest)
    verdict: Verdict = night.compute(night.graph["verdict"], baseline=night.opened(baseline), options=options)
    is_own_pair = receipt is not None and receipt.about["bar"][-1:] == [baseline.latest]
    if night.writable and not is_own_pair and not format1.wrote(night.store, "comparisons", pair.stem):
        migrate(night.store)
        pair.save(verdict)
    return verdict


def latest_verdict(night: Night) -> Verdict:
    """The night's own verdict or, if that has no baseline, the last one that had the night as its candidate.

    A night that cannot be written to gives its own as it is stored, which is the one that its checks have shown.
    """
    own_place = night.state.verdict_place()
    as_stored = not night.writable and own_place.exists() and own_place.receipt()
    own = own_place.load() if as_stored else night.verdict
    other = None if own.baseline else last_compared_with(night.store, night.id)
    place = night.state.pair_place(other) if other else None
    return place.load() if place and place.exists() and place.receipt() else own


def chosen_verdict(night: Night, baseline: str | None) -> Verdict:
    """Against the baseline of that name, under the night's own options. Without a name, the latest."""
    if not baseline:
        return latest_verdict(night)
    return verdict_against(night, named_baseline(night, baseline), night.request.criteria.options)
