"""Keeping a saved picture from replacing a photo."""

import re
from pathlib import Path

from embr_engine.base.errors import EmbrError
from embr_engine.project.store import Store
from embr_gui.state.session import Session
from embr_gui.state.workspace import Workspace

# Files saved here earlier are listed among the photos, and may be replaced.
_OUR_NAME = re.compile(r"-(mask|cutout|strokes|labels)(-\d+)?$")


def refuse_photo(path: Path, session: Session, workspace: Workspace) -> None:
    if not path.exists():
        return
    path = path.resolve()
    is_listed = path.is_relative_to(workspace.folder) and (
        path.relative_to(workspace.folder).as_posix() in workspace.summaries
    )
    if (
        (is_listed and not _OUR_NAME.search(path.stem))
        or Store(path.parent).summary(path.name).status != "new"
        or (session.path.exists() and path.samefile(session.path))
    ):
        raise EmbrError(f"{path} is one of your photos. Choose another name.")
