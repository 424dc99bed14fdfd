"""Post to a webhook, in the form that Slack accepts. The address is a secret: it is never logged or stored."""

import html
import json
import os
import urllib.error
import urllib.request

TIMEOUT_SECONDS = 10


def address(variable: str | None) -> str:
    return os.environ.get(variable or "", "").strip()


def post(variable: str | None, subject: str, lines: list[str]) -> str | None:
    """Send to the address in that environment variable. Returns what went wrong, since that must not fail a run."""
    target = address(variable)
    if not target or not lines:
        return None
    if not target.startswith(("https://", "http://")):
        return f"${variable} is not an http or https address."
    text = "\n".join([f"detslice: {subject}", *lines])[:3000]
    # With &, < and > escaped and markup off, a class name cannot mention anyone or make a link.
    body = json.dumps({"text": html.escape(text, quote=False), "mrkdwn": False}).encode()
    try:
        message = urllib.request.Request(target, body, {"Content-Type": "application/json"})
        with urllib.request.urlopen(message, timeout=TIMEOUT_SECONDS):
            return None
    except urllib.error.HTTPError as error:
        return f"The webhook answered the alert with HTTP {error.code}."
    except Exception as error:  # its text can hold the address, so only its type may be shown
        return f"The alert could not be sent ({type(error).__name__})."
