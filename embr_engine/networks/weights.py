"""Finding a network's files: in a folder, in the hub's cache, or by download.

Only safetensors weights are taken, because the other kinds are pickles.
"""

import hashlib
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock

from embr_engine.base.cache import cache_key, cached
from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, write_atomically
from embr_engine.networks.checkpoint import CONFIG, WEIGHTS
from embr_engine.networks.download import ChecksumError, download, file_sha256, look_up

REPORT_SECONDS = 0.1

OnBytes = Callable[[int, int], None]
"""Called often with the bytes done and in all (0 until that is known). It may raise, to cancel."""


@dataclass(frozen=True)
class Pin:
    """The files that the shipped models were fitted to, and a commit that holds them."""

    commit: str
    sha256: dict[str, str]


PINS = {
    "facebook/sam2.1-hiera-tiny": Pin(
        "de431c4043854a71d8101e17995dfe596bf101a5",
        {
            CONFIG: "860aff9751b139d83a4ad7df1e5535416fded533e0ead02625edbefcb9953cce",
            WEIGHTS: "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
        },
    ),
    "facebook/dinov2-small": Pin(
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        {
            CONFIG: "1809f83e3bdb1609a501a610ad4a742f4fd8ae44d72ca4aa0df52d1f2ac8628d",
            WEIGHTS: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        },
    ),
}


class UnreachableError(EmbrError):
    """The weights are not on this computer, and cannot be downloaded now."""


class _Cancelled(BaseException):
    """Not an Exception, so that no handler takes it for a fault and tries again."""


def normal_name(text: str) -> str:
    """What the user typed or pasted, as a name that means the same from any working folder."""
    name = text.strip().strip("\"'")
    return str(folder.absolute()) if (folder := _as_folder(name)) else name


def local_weights(name: str) -> Path | None:
    """The folder that holds the network, or None if it must be downloaded first."""
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    if folder := _as_folder(name):
        with naming_failures("read", folder):
            missing = [file for file in (CONFIG, WEIGHTS) if not (folder / file).is_file()]
        if missing:
            raise EmbrError(f"The folder {folder} holds no network: it lacks {missing[0]}.")
        return folder
    pin = PINS.get(name)
    for revision in _revisions(name):
        try:
            paths = [
                try_to_load_from_cache(name, file, revision=revision) for file in (CONFIG, WEIGHTS)
            ]
        except HFValidationError as error:
            raise EmbrError(f"{name} is neither a folder nor a name on the hub.") from error
        found = [Path(path) for path in paths if isinstance(path, str)]
        if len(found) == len(paths) and (
            pin is None or all(checksum(path) == pin.sha256[path.name] for path in found)
        ):
            return found[0].parent
    return None


def checksum(path: Path) -> str:
    """A file's SHA-256, which is computed again only when the file has changed."""
    with naming_failures("read", path):
        status = path.stat()
        key = cache_key("sha256", str(path.resolve()), status.st_size, status.st_mtime_ns)
        return str(cached(key, lambda: {"sha256": np.array(file_sha256(path))})["sha256"])


def fetch_weights(name: str, on_bytes: OnBytes = lambda done, total: None) -> Path:
    """The network's folder. The hub is asked only if the files are not here."""
    if folder := local_weights(name):
        return folder
    thread = _Download(name)
    thread.start()
    try:
        while thread.is_alive():
            on_bytes(thread.done, thread.total)
            thread.join(REPORT_SECONDS)
    finally:
        thread.is_cancelled = True
    if isinstance(thread.outcome, Exception):
        raise UnreachableError(
            f"{name} is not on this computer, and {_cause(thread.outcome)}."
        ) from thread.outcome
    on_bytes(thread.total, thread.total)
    return thread.outcome


def _revisions(name: str) -> list[str]:
    """A mirror may serve only the main branch, whose files do as well if their checksums agree."""
    return [PINS[name].commit, "main"] if name in PINS else ["main"]


def _as_folder(name: str) -> Path | None:
    with suppress(OSError, RuntimeError):  # too long for a path, or the home of an unknown ~user
        if name and (folder := Path(name).expanduser()).is_dir():
            return folder
    return None


class _Download(threading.Thread):
    """On a thread of its own, since a silent connection must not hold up a cancel or an exit."""

    outcome: Path | Exception

    def __init__(self, model: str) -> None:
        super().__init__(name="weights", daemon=True)
        self.model, self.done, self.total, self.is_cancelled = model, 0, 0, False

    def run(self) -> None:
        for revision in _revisions(self.model):
            try:
                self.outcome = self._fetch(revision)
            except _Cancelled:
                return
            except Exception as error:  # the client's transports raise many kinds
                self.outcome = error
                if _status(error):
                    continue
            return

    def _fetch(self, revision: str) -> Path:
        """Into the hub's own cache, laid out as its client does where there are no links."""
        from huggingface_hub import constants

        pin = PINS.get(self.model)
        remotes = {file: look_up(self.model, file, revision) for file in (CONFIG, WEIGHTS)}
        self.total = remotes[WEIGHTS].size
        root = Path(constants.HF_HUB_CACHE, "--".join(["models", *self.model.split("/")]))
        folder = root / "snapshots" / (pin.commit if pin else remotes[WEIGHTS].commit)
        for part in (folder, root / "blobs", root / "refs"):
            part.mkdir(parents=True, exist_ok=True)
        with FileLock(root / "blobs" / "embr.lock"):
            if found := local_weights(self.model):  # another process was quicker
                return found
            for file, remote in remotes.items():
                self._reach(0)
                # The hub's tag for a large file is its SHA-256.
                stated = remote.etag if re.fullmatch("[0-9a-f]{64}", remote.etag) else None
                tag = hashlib.sha256(remote.etag.encode()).hexdigest()[:32]
                partial = root / "blobs" / f"embr-{tag}.incomplete"
                on_bytes = self._reach if file == WEIGHTS else lambda _: None
                download(remote, partial, pin.sha256[file] if pin else stated, on_bytes)
                partial.replace(folder / file)
            if pin is None:
                write_atomically(root / "refs" / "main", folder.name.encode())
        return local_weights(self.model) or folder  # which notes the checksums for later starts

    def _reach(self, done: int) -> None:
        self.done = done
        if self.is_cancelled:
            raise _Cancelled


def _status(error: Exception) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _cause(error: Exception) -> str:
    from huggingface_hub.errors import OfflineModeIsEnabled

    if status := _status(error):
        meaning = {
            401: "it has no open model of that name, or does not accept the token",
            403: "access is refused",
            404: f"it has no model of that name with {CONFIG} and {WEIGHTS}",
        }.get(status, "try again later")
        return f"the Hugging Face hub answers {status}: {meaning}"
    if isinstance(error, ChecksumError):
        return "the files that the hub sent have the wrong checksum"
    if isinstance(error, OfflineModeIsEnabled):
        return "HF_HUB_OFFLINE keeps the program offline"
    if isinstance(error, OSError) and error.strerror and not isinstance(error, ConnectionError):
        return f"it cannot be stored ({error.strerror})"
    return "the Hugging Face hub cannot be reached: this computer may be offline"
