"""Listing the frames that are most worth labelling by hand."""

from functools import partial

from PySide6.QtCore import QObject

from embr_engine.base.wording import counted
from embr_engine.folder.frames_to_label import FIRST_FRAMES, suggest_frames
from embr_gui.state.app_state import AppState
from embr_gui.state.navigator import PhotoFilter
from embr_gui.widgets.notices import Notices

TITLE = "Choosing frames"


class FrameSuggester(QObject):
    def __init__(self, app: AppState, notices: Notices) -> None:
        super().__init__(app)
        self._app, self._notices = app, notices
        app.workspace.store_changed.connect(self._forget)

    def start(self, count: int = FIRST_FRAMES) -> None:
        workspace = self._app.workspace
        if store := workspace.store:
            job, summaries = self._app.jobs.start(TITLE), dict(workspace.summaries)
            job.step(
                lambda handle: suggest_frames(store, summaries, count, partial(job.report, handle)),
                partial(self._show, count),
            )

    def _show(self, count: int, keys: list[str]) -> None:
        """A frame that the user has begun is finished first."""
        app, here = self._app, self._app.navigator.key
        app.jobs.end(TITLE)
        if not keys:
            self._notices.show_news("Every frame has been worked on.", topic=TITLE)
            return
        document = session.document if (session := app.editor.session) else None
        objects = document.objects if document and document.status == "draft" else ()
        if here and any(item.source == "person" for item in objects):
            keys = list(dict.fromkeys([here, *keys]))[:count]
        app.listing.suggested = keys
        app.listing.narrow(PhotoFilter(status="suggested"))
        if keys[0] != here:
            app.navigator.go_to(keys[0])
        text = f"The list has {counted(len(keys), 'frame')} to label. Enter goes through them."
        self._notices.show_news(text, topic=TITLE)

    def _forget(self) -> None:
        self._app.listing.suggested = ()
