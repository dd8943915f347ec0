"""Offering the photo that will teach the model most."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from embr_gui.jobs.long_jobs import PRELABELLING
from embr_gui.jobs.worker import Job
from embr_gui.prelabel.showing import show_object
from embr_gui.state.app_state import AppState
from embr_gui.widgets.notices import Notices

if TYPE_CHECKING:
    from embr_engine.folder.next_photos import Descriptors

TITLE = "Choosing a photo"


class Teacher:
    def __init__(self, app: AppState, notices: Notices) -> None:
        self._app, self._notices = app, notices
        self._known: Descriptors = {}
        app.workspace.store_changed.connect(self._forget)

    def go(self) -> None:
        def show(key: str | None) -> None:
            if key:
                self._notices.withdraw(PRELABELLING)
                show_object(self._app, key)
            else:
                self._notices.show_news("Every other photo has a person’s work on it.", topic=TITLE)

        self._choose(show, but=self._app.navigator.key)

    def offer(self, news: str, offers: Mapping[str, Callable]) -> None:
        """Add it to the news of a round."""

        def show(key: str | None) -> None:
            if key:
                text = f"{news}\nCorrect and accept {key} next: it will teach the model most."
                go = partial(show_object, self._app, key)
                self._notices.show_news(text, {"Open that photo": go, **offers}, PRELABELLING)

        self._choose(show)

    def stop(self) -> None:
        self._app.jobs.end(TITLE)

    def _forget(self) -> None:
        self._known = {}

    def _choose(self, use: Callable[[str | None], None], but: str | None = None) -> None:
        app, known = self._app, self._known
        if (store := app.workspace.store) is None:
            return
        cues = app.editor.depths.cues if app.encoder.has_networks else None
        summaries = {
            key: summary
            for key, summary in app.workspace.summaries.items()
            if key != but or summary.status == "accepted"
        }

        def work(handle: Job) -> str | None:
            from embr_engine.folder.next_photos import most_instructive

            return most_instructive(store, summaries, cues, known, partial(job.report, handle))

        def deliver(key: str | None) -> None:
            job.end()
            use(key)

        job = app.jobs.start(TITLE)
        job.step(work, deliver, uses_networks=cues is not None)
