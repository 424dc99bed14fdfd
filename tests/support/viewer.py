"""The viewer on loopback, in this process, and pages in the browser."""

import contextlib
import http.client
import json
import socket
import threading
from typing import NamedTuple
from urllib.parse import urlencode

from detslice.store.folder import Store
from detslice.viewer.nights import Nights
from detslice.viewer.server import application, server

HOSTILE = "</script><img src=x onerror=\"window.hacked=1\"> {{7*7}} '+alert(1)+' #&=%"


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: dict

    @property
    def text(self):
        return self.body.decode()


class Viewer(NamedTuple):
    port: int

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def get(self, path, headers=None, **parameters):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("GET", f"{path}?{urlencode(parameters)}", headers=headers or {})
            response = connection.getresponse()
            return Reply(response.status, response.read(), dict(response.headers))

    def ask(self, night, question, **parameters):
        reply = self.get(f"/night/{night.id}/ask/{question}", **parameters)
        assert reply.status == 200, reply.text
        return json.loads(reply.body)


@contextlib.contextmanager
def viewing(results, more_hosts=()):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, running = listener.getsockname()[1], server(application(Nights(Store(results)), more_hosts))
        thread = threading.Thread(target=running.run, args=([listener],))
        thread.start()
        try:
            yield Viewer(port)
        finally:
            running.should_exit = True
            thread.join()


@contextlib.contextmanager
def pages(browser, own_addresses, **options):
    """A function that opens an address. A script error, or a request for any but our own addresses, fails the test."""
    trouble, context = [], browser.new_context(viewport={"width": 1400, "height": 900}, **options)
    context.set_default_timeout(20_000)

    def visit(address):
        page = context.new_page()
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("request", lambda sent: sent.url.startswith(own_addresses) or trouble.append(sent.url))
        page.goto(address)
        return page

    yield visit
    context.close()
    assert trouble == []


def cell(page, name):
    return page.locator(f"#heat [data-name={json.dumps(name)}]")


def natural_width(image):
    """Of the pixels that an SVG image element has loaded."""
    return image.evaluate(
        "async (element) => { const copy = new Image(); copy.src = element.getAttribute('href');"
        " await copy.decode(); return copy.naturalWidth; }"
    )
