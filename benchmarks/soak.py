"""Sixty nights on the real daemon, with faults at random. They must end as an undisturbed project's do.

Each night's file arrives whole, late, or cut short and then healed. Meanwhile runs are killed, the whole service is
stopped or killed, stored tables are cut short, and the webhook turns alerts away.
"""

import argparse
import contextlib
import datetime
import json
import os
import random
import signal
import subprocess
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

from polars.testing import assert_frame_equal

import detslice
from detslice.model.tables import TABLES
from detslice.project.config import Project
from detslice.project.pending import survey
from detslice.store.folder import OUTBOX
from tests.support import small_project
from tests.support.projects import DETSLICE, wait_for, webhook
from tests.support.service import Service

FIRST_DAY = datetime.date(2026, 1, 1)
FAULTS = {"none": 6, "late": 2, "truncated": 2, "run killed": 3, "service killed": 1, "service stopped": 1, "damage": 1}
BAD_NIGHTS = 0.15  # the share that miss every hidden target
REFUSALS = (429, 500, 503, 302)
_TIMES = ("requested_at", "finished_at", "seconds")
_UNFINISHED = ("QUEUED", "STARTING", "STARTED", "CANCELING")


def set_up(folder):
    (folder / "predictions").mkdir(parents=True)
    config = small_project.configure(folder, 'gates = ["heavy occlusion: recall >= 0.5"]\noverdue_hours = 0')
    config.write_text(config.read_text().replace("quiet_seconds = 0", "quiet_seconds = 2\npoll_seconds = 2"))
    return folder


def nights_files(rng, nights):
    """Each night's name and content. A retrained model misses a few other targets each time."""
    files = {}
    for night in range(nights):
        predictions = small_project.bad() if night > 4 and rng.random() < BAD_NIGHTS else small_project.good()
        kept = [each | {"score": round(rng.uniform(0.6, 1), 3)} for each in predictions if rng.random() > 0.03]
        files[f"{FIRST_DAY + datetime.timedelta(night)}.json"] = json.dumps(kept)
    return files


def has_evaluated(service, date):
    return any(date in stem for stem in service.store.stems("evaluations"))


def is_at_rest(service):
    time.sleep(5)
    if service.runs(*_UNFINISHED) or service.store.names(OUTBOX):
        return False
    return not survey(Project.load(service.folder / "detslice.toml"), service.store).pending


def disturb(service, files, rng):
    """Deliver the files, and return how often each fault was dealt."""
    dealt, late = Counter(), []
    for number, (name, content) in enumerate(files.items(), 1):
        (fault,) = rng.choices(list(FAULTS), list(FAULTS.values())) if number > 1 else ["none"]
        path, date = service.folder / "predictions" / name, name.removesuffix(".json")
        print(f"{time.strftime('%X')} night {number}: {fault}", flush=True)
        dealt[fault] += 1
        if fault == "late":
            late.append((path, content))
            continue
        if fault == "truncated":
            path.write_text(content[: rng.randrange(1, len(content))])
            wait_for(partial(service.runs, "FAILURE", date=date), 900)
        if fault == "damage":  # of a table that every tick reads. The others wait for the schedule, once a day.
            victim = rng.choice(sorted((service.store.root / "evaluations").iterdir()))
            os.truncate(victim, victim.stat().st_size // 2)
        path.write_text(content)
        if fault.startswith(("run", "service")):
            interrupt(service, date, fault, rng)
        for late_path, late_content in late:
            late_path.write_text(late_content)
        late.clear()
        wait_for(partial(has_evaluated, service, date), 900)
    for late_path, late_content in late:
        late_path.write_text(late_content)
    return dealt


def interrupt(service, date, fault, rng):
    victim = wait_for(partial(service.working_process, date), 900)
    time.sleep(rng.uniform(0, 1.5))
    if fault == "run killed":
        with contextlib.suppress(ProcessLookupError):
            os.kill(victim, signal.SIGKILL)
    else:
        service.stop(signal.SIGKILL if fault == "service killed" else signal.SIGTERM)
        service.start()


def assert_same_tables(results, expected):
    for table in TABLES:
        own, wanted = (detslice.scan(folder, table).collect() for folder in (results, expected))
        differing = [name for name in own.columns if name in _TIMES or name.endswith("_path")]
        assert_frame_equal(own.drop(differing), wanted.drop(differing), check_exact=True)


def lost_alerts(service, received, expected):
    """The undisturbed project's alerts that never came, and the failed runs of which none told."""
    texts = [alert["text"] for alert in received]

    def is_told(date, words):
        return any(date in text.splitlines()[0] and words in text for text in texts)

    lost = []
    for alert in expected:
        subject, *lines = alert["text"].splitlines()
        causes = [words for words in ("regression", "Floor") if any(words in line for line in lines)]
        lost += [f"{subject}: {words}" for words in causes if not is_told(subject[-10:], words)]
    dates = sorted({run.tags["detslice/date"] for run in service.runs("FAILURE")})
    return lost + [f"{date}: a failed run" for date in dates if not is_told(date, "The run failed")]


def soak(folder, nights, seed):
    rng, started = random.Random(seed), time.monotonic()
    files = nights_files(rng, nights)
    calm, disturbed = set_up(folder / "undisturbed"), set_up(folder / "disturbed")
    for name, content in files.items():
        (calm / "predictions" / name).write_text(content)
    with webhook() as (address, expected):
        environment = {**os.environ, "DETSLICE_WEBHOOK_URL": address}
        subprocess.run([*DETSLICE, "run"], cwd=calm, env=environment, check=True, capture_output=True)

    answers = [rng.choice(REFUSALS) if rng.random() < 0.4 else 200 for _ in range(100 * nights)]
    failing = webhook(*answers, headers={"Retry-After": "3", "Location": "/"})
    with failing as (address, received), Service(disturbed, address) as service:
        dealt = disturb(service, files, rng)
        wait_for(partial(is_at_rest, service), 1800)
    (folder / "alerts.json").write_text(json.dumps({"undisturbed": expected, "disturbed": received}, indent=2))

    print(f"{nights} nights in {(time.monotonic() - started) / 60:.0f} minutes. Faults: {dict(dealt)}.")
    print(f"Runs: {dict(Counter(run.status.value for run in service.runs()))}.")
    print(f"Alerts: {len(expected)} undisturbed, and {len(received)} here.")
    assert_same_tables(disturbed / "results", calm / "results")
    assert expected, "no night regressed, so no alert could be lost"
    assert not (lost := lost_alerts(service, received, expected)), lost
    print(f"All {len(TABLES)} tables equal the undisturbed project's, and no alert was lost.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, help="where to leave both projects and the service's log")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        soak(arguments.folder or Path(scratch), arguments.nights, arguments.seed)
