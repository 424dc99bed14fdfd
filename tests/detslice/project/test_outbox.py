"""An alert is kept until a real server on loopback has taken it."""

import email.utils
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from detslice.project import outbox
from detslice.project.webhook import post
from detslice.store.folder import Store
from tests.support.projects import free_port, webhook


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


@pytest.fixture
def serve(monkeypatch):
    with ExitStack() as stack:

        def start(*refusals, headers=None):
            address, received = stack.enter_context(webhook(*refusals, headers=headers))
            monkeypatch.setenv("HOOK", address)
            return received

        yield start


@pytest.fixture
def clock(monkeypatch):
    """The outbox's time, which passes only when it sleeps or a test moves it."""
    own = SimpleNamespace(now=time.time(), pauses=[])

    def sleep(seconds):
        own.pauses.append(round(seconds))
        own.now += seconds

    monkeypatch.setattr(outbox, "time", SimpleNamespace(time=lambda: own.now, sleep=sleep))
    return own


def add(store, cause, topic="night"):
    return outbox.add(store, "HOOK", topic, cause, "m", [cause])


def causes(received):
    return [body["text"].splitlines()[1] for body in received]


@pytest.mark.parametrize("status", [302, 404, 429, 500, 503])
def test_an_alert_that_is_turned_away_is_kept_and_sent_later(store, serve, clock, status):
    received = serve(status, headers={"Location": "/"})
    add(store, "a")
    assert (f"HTTP {status}" in outbox.deliver(store), received) == (True, [])
    clock.now += 3
    assert (outbox.deliver(store), outbox.deliver(store), causes(received)) == (None, None, ["a"])


def test_the_pause_doubles_up_to_a_quarter_of_an_hour(store, serve, clock):
    received = serve(*[503] * 11)
    add(store, "a")
    outbox.deliver(store, patience=9999)
    assert (clock.pauses, len(received)) == ([2, 4, 8, 16, 32, 64, 128, 256, 512, 900, 900], 1)


@pytest.mark.parametrize("spell", [str, lambda seconds: email.utils.formatdate(time.time() + seconds, usegmt=True)])
def test_retry_after_holds_up_every_alert_and_their_order_is_kept(store, serve, clock, spell):
    received = serve(429, headers={"Retry-After": spell(600)})
    for cause in "abc":
        add(store, cause)
        clock.now += 1
    outbox.deliver(store)
    clock.now += 590
    assert ("3 alerts" in outbox.deliver(store), received) == (True, [])
    clock.now += 11
    assert (outbox.deliver(store), causes(received)) == (None, ["a", "b", "c"])


def test_an_alert_that_the_server_finds_fault_with_does_not_hold_up_the_next(store, serve, clock):
    received = serve(400)
    for cause in "ab":
        add(store, cause)
        clock.now += 1
    assert ("1 alert" in outbox.deliver(store), causes(received)) == (True, ["b"])


def test_an_alert_for_a_variable_that_is_gone_does_not_hold_up_the_next(store, serve, monkeypatch):
    received = serve()
    with monkeypatch.context() as patch:
        patch.setenv("OLD", "http://127.0.0.1:1/")
        outbox.add(store, "OLD", "night", "a", "m", ["a"])
    add(store, "b")
    assert ("$OLD" in outbox.deliver(store), causes(received)) == (True, ["b"])


def test_a_cause_alerts_once_until_its_topic_forgets_it(store, serve):
    received = serve()
    for lasting in (["a", "b"], ["b"], []):
        add(store, "a"), add(store, "b"), add(store, "c", "other")
        outbox.deliver(store)
        outbox.forget(store, "night", but=lasting)
    assert causes(received) == ["a", "b", "c", "a"]


def test_processes_that_deliver_together_send_each_alert_once(store, serve):
    received = serve()
    for cause in "abcdef":
        add(store, cause)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(outbox.deliver, [store] * 4))
    assert causes(received) == list("abcdef")


def test_without_a_webhook_nothing_piles_up(store, tmp_path):
    assert (add(store, "a"), list(tmp_path.iterdir())) == (False, [])


def test_names_stay_text(serve):
    received = serve()
    assert post("HOOK", "m", ["<!channel> & co"]) is None
    assert received == [{"text": "detslice: m\n&lt;!channel&gt; &amp; co", "mrkdwn": False}]


@pytest.mark.parametrize("address", ["http://127.0.0.1:{port}/s3cr3t", "http://127.0.0.1:s3cr3t/", "file:///s3cr3t"])
def test_the_address_is_never_shown_or_stored(store, tmp_path, monkeypatch, address):
    monkeypatch.setenv("HOOK", address.format(port=free_port()))
    add(store, "a")
    kept = [outbox.deliver(store), *(path.read_text() for path in tmp_path.rglob("*") if path.is_file())]
    assert "s3cr3t" not in "".join(kept)
