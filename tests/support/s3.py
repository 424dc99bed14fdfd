"""A real S3-compatible server on loopback, behind a proxy that notes every request."""

import contextlib
import http.client
import http.server
import json
import re
import threading
from typing import NamedTuple

from tests.support.projects import free_port, listening, running, wait_for

SECRET = "s3cr3t-k3y"
USERS = ("tester", "other")


class Seen(NamedTuple):
    method: str
    path: str
    user: str
    region: str
    agent: str


@contextlib.contextmanager
def server(weed, folder):
    """Its address, and the list of the requests that it gets."""
    identities = [
        {"name": user, "credentials": [{"accessKey": user, "secretKey": SECRET}], "actions": ["Admin"]}
        for user in USERS
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    command = [weed, "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1", f"-dir={folder}"]
    command += [f"-s3.config={folder / 's3.json'}", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64"]
    command += ["-master.telemetry=false", *(f"-{name}={port}" for name, port in ports.items())]
    with running(command, folder / "log", cwd=folder), _proxy(ports["s3.port"]) as proxy:
        wait_for(lambda: listening(ports["s3.port"]))
        yield proxy


@contextlib.contextmanager
def _proxy(port):
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def forward(self):
            user, region = re.search(r"Credential=(\w+)/\d+/([\w-]+)", self.headers["Authorization"]).groups()
            requests.append(Seen(self.command, self.path, user, region, self.headers["User-Agent"]))
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
                connection.request(self.command, self.path, body, dict(self.headers))
                answer = connection.getresponse()
                content = answer.read()
            headers = {name: value for name, value in answer.getheaders() if name != "Transfer-Encoding"}
            self.send_response_only(answer.status)
            for name, value in ({"Content-Length": len(content)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}", requests
        proxy.shutdown()
