"""What the viewer's server answers, and what it refuses."""

import io
import os
import signal
import socket
import subprocess
import sys

import pytest
from PIL import Image

from detslice.project import prune
from tests.support.projects import DETSLICE, evaluated, free_port, listening, reported, running, wait_for
from tests.support.scenes import A, B, file, found, labels, save, target
from tests.support.small_project import bad, document, good
from tests.support.viewer import Viewer, viewing

WHOLE = {"part": "0,0,1,1", "side": 100}
FILE_NAMES = ["inside.png", "../secret.png", "link.png", "linked/secret.png", "not an image.png"]


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "images").mkdir()
    for path in ("secret.png", "images/inside.png", "images/unlisted.png"):
        Image.new("RGB", (400, 200), "#00ff00").save(folder / path)
    (folder / "images" / "link.png").symlink_to(folder / "secret.png")
    (folder / "images" / "linked").symlink_to(folder)
    file(folder / "images" / "not an image.png", "a password")
    images = [{"id": n, "file_name": name} for n, name in enumerate([*FILE_NAMES, str(folder / "secret.png")])]
    return evaluated(folder, save(folder, labels([target(A, 0), target(B, 0)], images), [found(A, 0.3, 0)]))


@pytest.fixture(scope="module")
def viewer(night):
    with viewing(night.store.root, ["viewer.example"]) as served:
        yield served


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("127.0.0.1", 200),
        ("localhost", 200),
        ("viewer.example", 200),
        ("other.example", 400),
        ("127.0.0.1.example", 400),
    ],
)
def test_it_answers_only_to_its_own_host_names(viewer, night, host, status):
    for path in ("/", f"/night/{night.id}", f"/night/{night.id}/ask/slices"):
        assert viewer.get(path, {"Host": f"{host}:{viewer.port}"}).status == status


def test_no_other_site_may_embed_an_image(viewer, night):
    assert (
        viewer.get(f"/night/{night.id}/pixels", image=0, **WHOLE).headers["cross-origin-resource-policy"]
        == "same-origin"
    )


@pytest.mark.parametrize("image", [1, 2, 3, 4, 5, "unlisted.png", "../secret.png"])
def test_it_opens_only_the_datasets_images_under_its_image_folder(viewer, night, image):
    assert viewer.get(f"/night/{night.id}/pixels", image=image, **WHOLE).status == 404


@pytest.mark.parametrize(("part", "size"), [("0,0,1,1", (100, 50)), ("0.5,0.5,0.6,0.6", (40, 20))])
def test_a_part_of_an_image_is_shrunk_to_the_side_and_never_enlarged(viewer, night, part, size):
    reply = viewer.get(f"/night/{night.id}/pixels", image=0, part=part, side=100)
    assert Image.open(io.BytesIO(reply.body)).size == size


def test_an_image_whose_size_no_label_gives_has_its_files(viewer, night):
    assert viewer.ask(night, "image", image=0, target=0)["size"] == [400, 200]


@pytest.mark.parametrize(
    ("path", "parameters", "status", "words"),
    [
        ("/night/..%2F..%2Fsecret", {}, 404, "Not Found"),
        ("/night/<b>", {}, 404, "no complete evaluation &#39;&lt;b&gt;&#39;"),
        ("/night/{id}", {"baseline": "nobody"}, 400, "no evaluation of"),
        ("/night/{id}/ask/everything", {}, 404, "no such question"),
        ("/night/{id}/ask/objects", {"outcome": "lucky"}, 400, "outcome"),
        ("/night/{id}/ask/objects", {"page": "0"}, 400, "page"),
        ("/night/{id}/ask/objects", {"score": "nan"}, 400, "score"),
        ("/night/{id}/ask/objects", {"outcome": "lost"}, 400, "needs a baseline"),
        ("/night/{id}/ask/objects", {"attribute": "a", "value": "b", "outcome": "false"}, 400, "no attribute"),
        ("/night/{id}/ask/counts", {"score": "0.123"}, 400, "not counted at the score 0.123"),
        ("/night/{id}/ask/curve", {"iou": "2"}, 400, "no IoU threshold 2"),
        ("/night/{id}/ask/image", {"image": "0", "target": "9"}, 400, "no such target"),
        ("/night/{id}/ask/image", {"image": "0", "target": "9" * 30}, 400, "target"),
        ("/night/{id}/ask/image", {"image": "none"}, 400, "no such target"),
        ("/night/{id}/pixels", {"image": "0", "part": "0,0,1,1", "side": "99999"}, 400, "side"),
        ("/night/{id}/export", {"format": "exe"}, 400, "Unknown format"),
    ],
)
def test_a_wrong_address_gets_a_message(viewer, night, path, parameters, status, words):
    reply = viewer.get(path.format(id=night.id), **parameters)
    assert (reply.status, words in reply.text) == (status, True), reply.text


def two_nights(folder, **options):
    return [
        reported(folder, save(folder, document(), predictions), day, **options)
        for day, predictions in enumerate((good(), bad()), 1)
    ]


def test_comparing_two_nights_writes_nothing(tmp_path):
    old, new = two_nights(tmp_path)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    with viewing(new.store.root) as viewer:
        assert "1 regression" in viewer.get(f"/night/{new.id}", baseline=old.id).text
        assert viewer.ask(new, "objects", outcome="lost", baseline=old.id)["total"] == 60
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


def test_the_home_page_has_the_verdict_of_a_comparison_made_afterwards(tmp_path, cli):
    old, new = two_nights(tmp_path)
    cli("compare", old.id, new.id)
    with viewing(new.store.root) as viewer:
        assert '<span class="badge regressed">regressed</span>' in viewer.get("/").text


def test_a_night_that_comes_later_is_there_on_reloading(tmp_path):
    with viewing(tmp_path / "results") as viewer:
        assert "no complete evaluation yet" in viewer.get("/").text
        night = evaluated(tmp_path, save(tmp_path, labels([target(A)]), []))
        assert viewer.get(f"/night/{night.id}").status == 200


def test_a_night_that_is_accepted_meanwhile_says_so_on_reloading(tmp_path, cli):
    _, new = two_nights(tmp_path, baseline="previous")
    with viewing(new.store.root) as viewer:
        viewer.get(f"/night/{new.id}")
        cli("accept", new.id)
        assert "1 regression (accepted)" in viewer.get(f"/night/{new.id}").text


def test_a_pruned_night_keeps_its_figures_verdict_and_floors(tmp_path):
    _, new = two_nights(tmp_path, baseline="previous", floors=["recall >= 0.75"])
    evaluated(tmp_path, save(tmp_path, document(), good(0.8)), 3)
    prune.remove(prune.prunable(new.store, keep=1).paths)
    with viewing(new.store.root) as viewer:
        assert "1 regression and 1 failed floor" in viewer.get(f"/night/{new.id}").text
        assert viewer.ask(new, "counts")["recall"][0] == 0.5
        assert "was pruned" in viewer.get(f"/night/{new.id}/ask/objects").text


def test_a_damaged_table_gets_a_message(tmp_path):
    night = evaluated(tmp_path, save(tmp_path, labels([target(A)]), []))
    night.store.file("slices", night.id).write_bytes(b"cut")
    with viewing(night.store.root) as viewer:
        assert "`detslice run` rebuilds" in viewer.get(f"/night/{night.id}").text


def test_a_port_that_is_taken_is_named(night, cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = cli("view", "--results", night.store.root, "--port", taken.getsockname()[1])
    assert (outcome.status, "Choose another with --port" in outcome.err) == (2, True)


def test_without_a_port_it_takes_the_next_free_one(monkeypatch):
    from detslice.cli.view import viewer_listener

    with socket.create_server(("127.0.0.1", 0)) as taken:
        usual = taken.getsockname()[1]
        monkeypatch.setattr("detslice.model.links.VIEWER_PORT", usual)
        with viewer_listener(None) as listener:
            host, port = listener.getsockname()
    assert (host, usual < port < usual + 20) == ("127.0.0.1", True)


def test_the_command_serves_until_ctrl_c(night, tmp_path):
    port = free_port()
    with running([*DETSLICE, "view", "--results", night.store.root, "--port", str(port)], tmp_path / "log") as process:
        wait_for(lambda: listening(port))
        assert night.id in Viewer(port).get("/").text
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130
    assert (tmp_path / "log").read_text() == f"The viewer is at http://127.0.0.1:{port}. Stop it with Ctrl-C.\n"


def test_a_viewer_beside_another_process_ends_when_that_is_killed(night, tmp_path):
    port = free_port()
    script = (
        "import os, time; from detslice.cli import view;"
        f"view.start_beside(view.listen({port}, ''), {str(night.store.root)!r}, dict(os.environ)); time.sleep(300)"
    )
    with running([sys.executable, "-c", script], tmp_path / "log", stdin=subprocess.DEVNULL) as parent:
        wait_for(lambda: listening(port))
        assert Viewer(port).get("/").status == 200
        os.kill(parent.pid, signal.SIGKILL)
        wait_for(lambda: not listening(port), 20)
