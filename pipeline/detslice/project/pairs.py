"""Compare a night with any other, besides its own baseline."""

from detslice.model import progress
from detslice.model.errors import InputError
from detslice.model.verdict import CompareOptions, NoBaseline, Verdict
from detslice.project.night import Night
from detslice.store.migration import migrate


def named_baseline(night: Night, name: str) -> str:
    """On the command line, a model's name means its latest evaluation, of this dataset if it has one."""
    history, dataset = night.state.history, night.request.dataset
    if name != "previous":
        has_this_dataset = bool(history.nights(dataset, name.partition("@")[0]))
        return history.find(name, dataset if has_this_dataset else None)
    previous = history.baseline_of(night.request, name)
    if isinstance(previous, NoBaseline):
        raise InputError(previous.reason)
    return previous


def verdict_against(night: Night, baseline: str, options: CompareOptions) -> Verdict:
    """It is stored, unless the night's own verdict is of the same pair. Raises `InputError` if the labels differ."""
    state = night.state
    decided_by = state.decided_by("verdict")
    decided_by.update(baseline=baseline, options=options.model_dump(mode="json"))
    own, pair = state.verdict_place(), state.pair_place(baseline, decided_by)
    receipt = own.receipt() if own.exists() else None
    is_own_pair = receipt is not None and receipt.about["baseline"] == baseline
    if receipt and is_own_pair and receipt.decided_by == decided_by:
        return own.load()
    if pair.is_current():
        return pair.load()

    progress.log.info("Comparing with %s", baseline)
    verdict: Verdict = night.compute(
        night.graph["verdict"], baseline=night.beside(baseline).as_compared(), options=options
    )
    if night.writable and not is_own_pair:
        migrate(night.store)
        pair.save(verdict)
    return verdict


def latest_verdict(night: Night) -> Verdict:
    """The night's own verdict or, if that has no baseline, the last one that had the night as its candidate."""
    store, prefix = night.store, f"{night.id}+"
    pairs = [stem for stem in store.stems("comparisons") if stem.startswith(prefix)]
    if night.verdict.baseline or not pairs:
        return night.verdict
    latest = max(pairs, key=lambda stem: store.file("comparisons", stem).stat().st_mtime)
    place = night.state.pair_place(latest.removeprefix(prefix))
    return place.load() if place.exists() and place.receipt() else night.verdict
