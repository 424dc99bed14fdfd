"""Alerts wait in the results folder until the webhook has taken them, so that none is lost.

An alert is named by its *topic*, such as a night, and its *cause*. A cause that has alerted leaves a mark, and does not
alert again until its topic forgets it.
"""

import hashlib
import time
from collections.abc import Collection
from contextlib import suppress

import filelock
from pydantic import BaseModel, ValidationError

from detslice.model.wording import count
from detslice.project import webhook
from detslice.store.folder import ALERTED, OUTBOX, Store

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 2, 900  # between attempts; each pause is twice the one before
LONGEST_RETRY_AFTER_SECONDS = 24 * 3600
MOST_SECONDS_SENDING = 20  # in one call, since a tick is cut off after a minute


class Alert(BaseModel):
    variable: str  # the name of the environment variable that holds the address
    subject: str
    lines: list[str]
    link: str | None = None
    raised_at: float
    attempts: int = 0
    due_at: float = 0
    refusal: webhook.Refusal | None = None  # of the last attempt


def add(
    store: Store, variable: str | None, topic: str, cause: str, subject: str, lines: list[str], link: str | None = None
) -> bool:
    """Store an alert, unless that cause has alerted already. Returns false if there is no webhook to tell."""
    if variable is None or not webhook.address(variable):
        return False
    name = _name(topic, cause)
    if not has_alerted(store, topic, cause):
        # The mark comes last: a kill in between repeats the alert, where the other order would lose it.
        _save(store, name, Alert(variable=variable, subject=subject, lines=lines, link=link, raised_at=time.time()))
        mark(store, topic, cause)
    return True


def has_alerted(store: Store, topic: str, cause: str) -> bool:
    return store.holds(ALERTED, _name(topic, cause))


def mark(store: Store, topic: str, cause: str) -> None:
    store.write_text(store.root / ALERTED / _name(topic, cause), "")


def forget(store: Store, topic: str, but: Collection[str] = ()) -> None:
    """Let the topic's causes alert again, but for those that still last."""
    lasting = {_name(topic, cause) for cause in but}
    for name in store.names(ALERTED) - lasting:
        if name.startswith(_digest(topic)):
            (store.root / ALERTED / name).unlink(missing_ok=True)


def deliver(store: Store, patience: float = 0) -> str | None:
    """Send the alerts that are due, oldest first, and wait that many seconds in all for any that are not yet.

    Returns a warning if some are left. While another process is sending, this one leaves them to it.
    """
    if not store.names(OUTBOX):
        return None
    deadline = time.time() + patience
    with suppress(filelock.Timeout), store.lock(OUTBOX).acquire(timeout=patience):
        while (waiting := _send_due(store)) and (due_at := _next_due(waiting)) <= deadline and patience:
            time.sleep(max(due_at - time.time(), 0))
        if waiting:
            reason = next((alert.refusal.reason for alert in waiting if alert.refusal), "")
            return f"{count(len(waiting), 'alert')} not delivered yet, and kept to be sent later. {reason}".strip()
    return None


def _next_due(waiting: list[Alert]) -> float:
    """No alert goes before an earlier one that the server has turned away."""
    due_at = float("inf")
    for alert in waiting:
        due_at = min(due_at, alert.due_at)
        if _holds_up_the_rest(alert):
            break
    return due_at


def _holds_up_the_rest(alert: Alert) -> bool:
    return alert.refusal is not None and alert.refusal.is_about_the_server


def _send_due(store: Store) -> list[Alert]:
    """Returns those that still wait."""
    started, waiting = time.time(), list[Alert]()
    for name, alert in _stored(store):
        is_held_up = any(map(_holds_up_the_rest, waiting)) or time.time() - started > MOST_SECONDS_SENDING
        if is_held_up or alert.due_at > time.time():
            waiting.append(alert)
        elif refusal := webhook.post(alert.variable, alert.subject, alert.lines, alert.link):
            waiting.append(_postponed(alert, refusal))
            with suppress(OSError):  # on a full disk the alert stays as it was, and is only tried again sooner
                _save(store, name, waiting[-1])
        else:
            (store.root / OUTBOX / name).unlink(missing_ok=True)
    return waiting


def _postponed(alert: Alert, refusal: webhook.Refusal) -> Alert:
    backed_off = min(FIRST_PAUSE_SECONDS * 2 ** min(alert.attempts, 30), LONGEST_PAUSE_SECONDS)
    pause = max(backed_off, min(refusal.retry_after, LONGEST_RETRY_AFTER_SECONDS))
    return alert.model_copy(update={"attempts": alert.attempts + 1, "due_at": time.time() + pause, "refusal": refusal})


def _stored(store: Store) -> list[tuple[str, Alert]]:
    """Oldest first. A damaged one is left for `store.damage` to name."""
    alerts = []
    for name in store.names(OUTBOX):
        with suppress(FileNotFoundError, ValidationError):
            alerts.append((name, Alert.model_validate_json((store.root / OUTBOX / name).read_bytes())))
    return sorted(alerts, key=lambda named: named[1].raised_at)


def _save(store: Store, name: str, alert: Alert) -> None:
    store.write_text(store.root / OUTBOX / name, alert.model_dump_json())


def _name(topic: str, cause: str) -> str:
    return f"{_digest(topic)}-{_digest(cause)}.json"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
