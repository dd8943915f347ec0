"""Downloads, by the hub's real client from a server on the loopback."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import constants

from embr_engine.base.errors import EmbrError
from embr_engine.networks import weights
from embr_engine.networks.weights import (
    CONFIG,
    WEIGHTS,
    Pin,
    UnreachableError,
    fetch_weights,
    local_weights,
)

NAME = "someone/network"
FILES = {CONFIG: b"{}", WEIGHTS: bytes(range(256)) * 8192}
SIZE = len(FILES[WEIGHTS])


def sha256(content):
    return hashlib.sha256(content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests += 1
        name, _, rest = self.path[1:].partition("/resolve/")
        revision, _, file = rest.partition("/")
        files = self.server.files if revision == "main" else self.server.commits.get(revision, {})
        whole = files.get(file) if name == NAME else None
        asked = self.headers.get("Range") if self.server.takes_ranges else None
        start = int(asked.removeprefix("bytes=").rstrip("-")) if asked else 0
        content = (whole or b"")[start:]
        self.send_response(404 if whole is None else 206 if start else self.server.status)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", sha256(whole or b""))
        self.send_header("Content-Length", len(content))
        self.end_headers()
        return content

    def do_GET(self):
        content = self.do_HEAD()
        self.server.sizes.append(len(content))
        self.wfile.write(content[: SIZE // 2])
        if len(content) > SIZE // 2 and not self.server.breaks_off:
            self.server.second_half.wait(30)
            self.wfile.write(content[SIZE // 2 :])

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """It falls silent half way through the weights, until ``second_half`` is set."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.requests, server.second_half = dict(FILES), 0, threading.Event()
    server.status, server.handle_error = 200, lambda *_: None
    server.commits, server.sizes, server.takes_ranges, server.breaks_off = {}, [], True, False
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    for setting, value in {
        "ENDPOINT": address,
        "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "cache"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        "HF_HUB_DISABLE_TELEMETRY": True,
    }.items():
        monkeypatch.setattr(constants, setting, value)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    yield server
    server.second_half.set()
    wait_for_downloads()
    server.shutdown()
    server.server_close()


def wait_for_downloads():
    for thread in threading.enumerate():
        if thread.name == "weights":
            thread.join()


def test_a_download_reports_its_progress_and_is_made_once(hub):
    reports = []

    def note(done, total):
        reports.append((done, total))
        if done == SIZE // 2:
            hub.second_half.set()

    assert local_weights(NAME) is None
    folder = fetch_weights(NAME, note)
    assert {file: (folder / file).read_bytes() for file in FILES} == FILES
    assert reports == sorted(reports) and {(SIZE // 2, SIZE), (SIZE, SIZE)} <= set(reports)
    hub.requests = 0
    assert fetch_weights(NAME) == local_weights(NAME) == folder and not hub.requests


@pytest.mark.parametrize("takes_ranges", [True, False])
def test_a_silent_download_can_be_cancelled_and_goes_on_where_it_stopped(hub, takes_ranges):
    def cancel(done, total):
        if done == SIZE // 2:
            raise KeyboardInterrupt

    hub.takes_ranges = takes_ranges
    with pytest.raises(KeyboardInterrupt):
        fetch_weights(NAME, cancel)
    hub.second_half.set()
    wait_for_downloads()
    assert local_weights(NAME) is None
    assert (fetch_weights(NAME) / WEIGHTS).read_bytes() == FILES[WEIGHTS]
    assert hub.sizes[-1] <= SIZE // 2 if takes_ranges else hub.sizes[-1] == SIZE


def test_a_broken_connection_is_taken_up_again(hub):
    hub.breaks_off = True
    assert (fetch_weights(NAME) / WEIGHTS).read_bytes() == FILES[WEIGHTS]
    assert hub.sizes[-2:] == [SIZE, SIZE // 2]


@pytest.fixture
def pinned(hub, monkeypatch):
    hub.second_half.set()
    pin = Pin("b" * 40, {file: sha256(content) for file, content in FILES.items()})
    monkeypatch.setitem(weights.PINS, NAME, pin)
    return pin


def test_pinned_files_come_through_a_mirror_of_main_and_are_hashed_once(pinned, monkeypatch):
    folder = fetch_weights(NAME)
    monkeypatch.delattr(weights, "file_sha256")
    assert local_weights(NAME) == folder and (folder / WEIGHTS).read_bytes() == FILES[WEIGHTS]


@pytest.mark.parametrize("file", FILES)
def test_when_main_moves_on_only_the_pinned_commit_will_do(hub, pinned, file):
    hub.files[file] = b"newer"
    with pytest.raises(UnreachableError, match="wrong checksum"):
        fetch_weights(NAME)
    assert local_weights(NAME) is None
    hub.commits[pinned.commit] = FILES
    assert (fetch_weights(NAME) / file).read_bytes() == FILES[file]


def test_what_the_hubs_client_downloaded_is_used_unless_it_is_damaged(hub, pinned):
    from huggingface_hub import hf_hub_download

    paths = [Path(hf_hub_download(NAME, file)) for file in FILES]
    assert local_weights(NAME) == paths[0].parent
    paths[1].write_bytes(b"damaged")
    assert local_weights(NAME) is None
    assert (fetch_weights(NAME) / WEIGHTS).read_bytes() == FILES[WEIGHTS]


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        ("hangs up", "may be offline"),
        *((status, f"answers {status}") for status in (401, 403, 404, 503)),
        ("is forbidden", "HF_HUB_OFFLINE"),
        ("has no place", "cannot be stored"),
    ],
)
def test_offline_with_no_cache_says_why(hub, tmp_path, monkeypatch, trouble, words):
    if trouble == "hangs up":
        hub.verify_request = lambda *_: False
    elif isinstance(trouble, int):
        hub.status = trouble
    elif trouble == "is forbidden":
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    else:
        (tmp_path / "cache").touch()
    with pytest.raises(UnreachableError, match=f"{NAME} is not on this computer, and .*{words}"):
        fetch_weights(NAME)


@pytest.mark.parametrize("name", [NAME, "someone/else"])
def test_a_wrong_name_or_a_model_without_safetensors_is_not_found(hub, name):
    del hub.files[WEIGHTS]
    with pytest.raises(EmbrError, match="404: it has no model of that name"):
        fetch_weights(name)


def test_a_folder_needs_both_files_and_no_hub(hub, tmp_path):
    with pytest.raises(EmbrError, match="neither a folder nor a name"):
        fetch_weights(str(tmp_path / "gone"))
    for file in FILES:
        with pytest.raises(EmbrError, match=f"it lacks {file}"):
            fetch_weights(str(tmp_path))
        (tmp_path / file).touch()
    assert fetch_weights(str(tmp_path)) == tmp_path and not hub.requests
