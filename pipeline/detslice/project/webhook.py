"""Post to a webhook, in the form that Slack accepts. The address is a secret: it is never logged or stored."""

import email.utils
import html
import json
import os
import time
import urllib.error
import urllib.request
from contextlib import suppress
from typing import NamedTuple

TIMEOUT_SECONDS = 10
MAX_CHARACTERS = 3000


class Refusal(NamedTuple):
    """Why a post did not arrive."""

    reason: str
    is_about_the_server: bool = True  # so that the next post would fare no better
    retry_after: float = 0  # in seconds, as the server asks


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect turns a POST into a GET, whose success says nothing. Slack answers a mistyped address with one."""

    def redirect_request(self, *_: object) -> None:
        return None


def address(variable: str | None) -> str:
    return os.environ.get(variable or "", "").strip()


def post(variable: str, subject: str, lines: list[str], link: str | None = None) -> Refusal | None:
    """Send to the address in that environment variable. This never raises, since an alert must not fail a run."""
    target = address(variable)
    if not target.startswith(("https://", "http://")):
        return Refusal(f"${variable} is not an http or https address.", is_about_the_server=False)
    text = "\n".join([f"detslice: {subject}", *lines])[:MAX_CHARACTERS]
    # With &, < and > escaped and markup off, a class name cannot mention anyone or make a link.
    escaped = "\n".join(filter(None, [html.escape(text, quote=False), link]))
    body = json.dumps({"text": escaped, "mrkdwn": False}).encode()
    try:
        message = urllib.request.Request(target, body, {"Content-Type": "application/json"})
        with urllib.request.build_opener(_NoRedirects).open(message, timeout=TIMEOUT_SECONDS):
            return None
    except urllib.error.HTTPError as error:
        hint = f" Is ${variable} mistyped?" if error.code < 400 or error.code in (401, 403, 404, 410) else ""
        return Refusal(
            f"The webhook answered with HTTP {error.code}.{hint}",
            is_about_the_server=error.code not in (400, 413, 422),
            retry_after=_seconds(error.headers.get("Retry-After", "")),
        )
    except Exception as error:  # its text can hold the address, so only its type may be shown
        return Refusal(f"The webhook could not be reached ({type(error).__name__}).")


def _seconds(retry_after: str) -> float:
    """The header holds a number of seconds, or a date."""
    if retry_after.strip().isdecimal():
        return float(retry_after)
    with suppress(ValueError):
        return email.utils.parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0
