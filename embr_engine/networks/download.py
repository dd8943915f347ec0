"""Downloading a file from the Hugging Face hub, going on where an earlier attempt stopped.

The hub's client supplies the address, the token and the proxy. Its own download starts afresh
after every interruption, and cannot be cancelled.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

CHUNK_BYTES = 1 << 18


class ChecksumError(Exception):
    """The bytes that arrived are not the file that was asked for."""


@dataclass(frozen=True)
class RemoteFile:
    url: str
    commit: str
    size: int
    etag: str


def look_up(repository: str, file: str, revision: str) -> RemoteFile:
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url

    constants.HF_HUB_DISABLE_TELEMETRY = True  # or each request describes this computer's software
    url = hf_hub_url(repository, file, revision=revision)
    found = get_hf_file_metadata(url)
    # The commit and the tag become names of files.
    if not (found.size and (found.commit_hash or "").isalnum() and found.etag):
        raise ConnectionError("the answer is not that of a hub")
    return RemoteFile(url, str(found.commit_hash), found.size, found.etag)


def download(
    remote: RemoteFile, partial: Path, sha256: str | None, on_bytes: Callable[[int], None]
) -> None:
    """Completes ``partial``. One with the wrong checksum is removed, and any other is kept."""
    partial.touch()
    if partial.stat().st_size > remote.size:
        partial.write_bytes(b"")
    while (before := partial.stat().st_size) < remote.size:
        try:
            _append(remote, partial, on_bytes)
        except Exception:  # a connection that broke after some progress is worth another
            if partial.stat().st_size <= before:
                raise
        if partial.stat().st_size <= before:
            raise ConnectionError("the download makes no progress")
    if partial.stat().st_size != remote.size or (sha256 and file_sha256(partial) != sha256):
        partial.unlink()
        raise ChecksumError


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _append(remote: RemoteFile, partial: Path, on_bytes: Callable[[int], None]) -> None:
    from huggingface_hub import constants, get_session
    from huggingface_hub.utils import build_hf_headers, hf_raise_for_status

    headers = build_hf_headers() | {"Accept-Encoding": "identity"}
    if done := partial.stat().st_size:
        headers["Range"] = f"bytes={done}-"
    with get_session().stream(
        "GET",
        remote.url,
        headers=headers,
        follow_redirects=True,
        timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT,
    ) as response:
        hf_raise_for_status(response)
        is_resumed = response.status_code == HTTPStatus.PARTIAL_CONTENT
        with partial.open("ab" if is_resumed else "wb") as file:
            for chunk in response.iter_bytes(CHUNK_BYTES):
                file.write(chunk)
                on_bytes(file.tell())
                if file.tell() > remote.size:
                    return
