"""Whether files can be made in a folder."""

import os
import secrets
from contextlib import suppress
from pathlib import Path


def can_write_in(folder: Path) -> bool:
    """Tries it, in the nearest folder above if this one is yet to be made.

    On Windows ``os.access`` ignores a folder's permissions. ``tempfile`` relies on it there, and
    so takes a refusal for a name that is in use, and tries up to ``TMP_MAX`` others.
    """
    folder = folder.absolute()
    nearest = next((path for path in (folder, *folder.parents) if os.path.lexists(path)), folder)
    probe = nearest / f".embr-{secrets.token_hex(8)}.tmp"
    try:
        probe.touch(exist_ok=False)
    except OSError:
        return False
    with suppress(OSError):
        probe.unlink()
    return True
