"""Post to a webhook, in the form that Slack accepts. The address is a secret: it is never logged or stored."""

import html
import json
import os
import urllib.error
import urllib.request

from detslice.comparing.floors import FloorResult
from detslice.report import words
from detslice.steps.verdict import Verdict

TIMEOUT_SECONDS = 10


def bad_news(verdict: Verdict, gates: list[FloorResult]) -> list[str]:
    """The lines of an alert; none if all is well."""
    lines = [words.finding(row) for row in words.findings(verdict.comparisons, "regressed")[:5]]
    head = [f"{words.headline(verdict.comparisons)} against {verdict.baseline}"] if lines else []
    head += [f"Not compared: {verdict.reason}"] if verdict.failed else []
    news = [*head, *lines, *(f"Gate {gate}" for gate in gates if not gate.passed)]
    return [*news, verdict.set_aside] if news and verdict.set_aside else news


def post(variable: str | None, subject: str, lines: list[str]) -> str | None:
    """Send to the address in that environment variable. Returns what went wrong, since that must not fail a run."""
    address = os.environ.get(variable or "", "").strip()
    if not address or not lines:
        return None
    if not address.startswith(("https://", "http://")):
        return f"${variable} is not an http or https address."
    text = "\n".join([f"detslice: {subject}", *lines])[:3000]
    # With &, < and > escaped and markup off, a class name cannot mention anyone or make a link.
    body = json.dumps({"text": html.escape(text, quote=False), "mrkdwn": False}).encode()
    try:
        message = urllib.request.Request(address, body, {"Content-Type": "application/json"})
        with urllib.request.urlopen(message, timeout=TIMEOUT_SECONDS):
            return None
    except urllib.error.HTTPError as error:
        return f"The webhook answered the alert with HTTP {error.code}."
    except Exception as error:  # its text can hold the address, so only its type may be shown
        return f"The alert could not be sent ({type(error).__name__})."
