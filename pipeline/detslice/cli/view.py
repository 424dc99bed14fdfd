"""`detslice view`."""

import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlsplit

import typer

from detslice.cli import options as o
from detslice.cli import selecting as s
from detslice.cli.terminal import say
from detslice.model.errors import InputError

TRIED_PORTS = 20  # from the usual one on, so that several projects can be open at once

Port = Annotated[
    int | None,
    typer.Option(
        min=1, max=65535, metavar="N", help="The viewer's, on 127.0.0.1. Default: 3001, or the next free one."
    ),
]


def view(
    results: o.ResultsFolder = None,
    config: o.ConfigFile = None,
    port: Port = None,
    image_folder: s.ImageFolder = None,
    inherited: Annotated[int | None, typer.Option(hidden=True)] = None,  # see `start_beside`
) -> None:
    """Look at every stored night in the browser, from any number down to its pictures."""
    from detslice.project.config import Project
    from detslice.store.folder import Store

    project = Project.load_if_any(config)
    store, folder = Store(results or project.results), s.checked_folder(image_folder)
    if inherited is None:
        if not store.root.is_dir():
            raise InputError(f"{store.root} does not exist. Name the results folder with --results.")
        listener = viewer_listener(port)
        say(f"The viewer is at {address_of(listener)}. Stop it with Ctrl-C.")
        sys.stdout.flush()
    else:
        listener = socket.socket(fileno=inherited)
        threading.Thread(target=_end_with_the_parent, daemon=True).start()

    # A browser that comes while these load waits on the socket.
    from detslice.viewer.nights import Nights
    from detslice.viewer.server import application, server

    proxy = urlsplit(project.config.nightly.viewer_url).hostname
    server(application(Nights(store, folder), [proxy] if proxy else [])).run([listener])


def listen(port: int, flag: str) -> socket.socket:
    from detslice.model.links import HOST

    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Choose another with {flag}.") from None


def viewer_listener(port: int | None, flag: str = "--port") -> socket.socket:
    from detslice.model.links import VIEWER_PORT

    if port is None:
        for usual in range(VIEWER_PORT, VIEWER_PORT + TRIED_PORTS):
            with suppress(InputError):
                return listen(usual, flag)
    return listen(port or VIEWER_PORT, flag)


def address_of(listener: socket.socket) -> str:
    return "http://{}:{}".format(*listener.getsockname())


def start_beside(listener: socket.socket, results: str, environment: dict[str, str]) -> None:
    """A viewer in a process of its own, which takes over the socket, and ends when this process does.

    Its standard input is a pipe that nothing writes to. Our end stays open through an `exec`, and closes however
    this process ends.
    """
    theirs, ours = os.pipe()
    os.set_inheritable(ours, True)
    command = [sys.executable, "-m", "detslice", "view", "--results", results, "--inherited", str(listener.fileno())]
    subprocess.Popen(command, stdin=theirs, pass_fds=[listener.fileno()], env=environment)
    os.close(theirs)
    listener.close()


def _end_with_the_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    signal.raise_signal(signal.SIGTERM)
