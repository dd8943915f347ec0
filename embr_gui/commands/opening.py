"""Opening photos, folders and the sample, and telling of photos that have changed since."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from PySide6.QtCore import QObject, QSettings, Signal
from PySide6.QtWidgets import QApplication

from embr_engine.base.errors import EmbrError
from embr_engine.base.guarded_file import can_write_in
from embr_engine.base.progress import Progress
from embr_engine.base.wording import counted, first_few
from embr_engine.imaging.clips import file_of
from embr_engine.imaging.image import image_size
from embr_engine.imaging.image_names import FORMAT_NAMES, is_image_name
from embr_engine.imaging.video import frames_folder, is_video, open_video
from embr_engine.project.document import Document
from embr_engine.project.journal import roll_back_unfinished
from embr_engine.project.moved_photos import PhotoChanges, follow_photos
from embr_engine.project.opening import OpenedFolder, list_folder
from embr_engine.project.places import suggested_place
from embr_engine.project.scan import with_frames
from embr_engine.project.store import Store, StoredDocument
from embr_engine.project.summary import Summary
from embr_gui.jobs.long_jobs import JobRunner
from embr_gui.jobs.photo_cache import PhotoCache
from embr_gui.jobs.worker import Job, Worker
from embr_gui.state.navigator import Listing, Navigator, PhotoFilter
from embr_gui.state.session import HistoryStep
from embr_gui.state.sessions import Sessions
from embr_gui.state.workspace import Workspace
from embr_gui.widgets.dialogs import show_message
from embr_gui.widgets.notices import Notices

MAX_RECENT = 12
MAX_FOLLOWED_FIRST = 500  # photos; in a larger folder, the first shows before renames are followed
WAITING = "Looking for renamed photos. This one can be edited in a moment."


class _Survey(NamedTuple):
    found: OpenedFolder
    beside: list[str] | None = None  # the folder's photos, if only some of them were asked for


class Opener(QObject):
    opened = Signal()
    video_opened = Signal()  # for the first time
    candidates_named = Signal(object)  # the path of a file that is no photo

    def __init__(
        self,
        workspace: Workspace,
        listing: Listing,
        navigator: Navigator,
        sessions: Sessions,
        photos: PhotoCache,
        worker: Worker,
        jobs: JobRunner,
        notices: Notices,
        settings: QSettings,
    ) -> None:
        super().__init__(workspace)
        self._workspace, self._listing = workspace, listing
        self._navigator, self._sessions, self._photos = navigator, sessions, photos
        self._worker, self._jobs, self._notices = worker, jobs, notices
        self._settings = settings
        navigator.moved.connect(self._remember_place)
        navigator.moved.connect(self._explain_waiting)

    @property
    def recent(self) -> dict[Path, str]:
        """The folders and photos opened lately, the latest first, each with the photo last seen."""
        lines = str(self._settings.value("recent", "")).splitlines()
        entries = (line.partition(" ") for line in lines)
        return {Path(_decoded(path)): _decoded(key) for path, _, key in entries}

    def open(self, paths: Sequence[Path]) -> None:
        """A folder, photos of one folder, a video or a candidates file."""
        if is_video(paths[0]):
            self.open_video(paths[0])
            return
        if paths[0].suffix.lower() == ".npz" and not paths[0].is_dir():
            self.candidates_named.emit(paths[0])
            return
        store = self._workspace.store
        may_interrupt = store and store.awaits_moves and not self._jobs.modal
        rank = -2 if may_interrupt else -1
        self._worker.submit("open", partial(_survey, paths), self._show, rank=rank)

    def open_video(self, video: Path) -> None:
        """As a folder of its frames, which is made the first time."""
        self._jobs.run_modal("Open the video", partial(_frames_of, video), self._open_frames)

    def _open_frames(self, folder: Path | None) -> None:
        def show(survey: _Survey) -> None:
            is_new = survey.found.store.folder not in self.recent
            self._show(survey)
            if is_new:
                self.video_opened.emit()

        if folder:
            self._worker.submit("open", partial(_survey, [folder]), show, rank=-1)

    def open_sample(self, path: Path, furnish: Callable[[Document], Document]) -> None:
        self._worker.cancel("open")
        self._worker.cancel("follow")
        session = self._sessions.open_unsaved(path)
        session.amend(HistoryStep(furnish(session.document)))
        session.selected = session.document.objects[-1].id
        self._enter(path.parent, None, [path.name], False)

    def _show(self, survey: _Survey) -> None:
        found = survey.found
        self._worker.cancel("follow")
        if is_early := found.store.awaits_moves:
            # At a modal job's rank and ahead of it, so that none sees the labels before they move.
            self._worker.submit(
                "follow", partial(_follow, survey), self._show_moves, self._give_up_moves, rank=-1
            )
        self._enter(found.store.folder, found.store, found.keys, survey.beside is None)
        if not is_early:
            self._report(found)

    def _show_moves(self, found: OpenedFolder) -> None:
        if self._navigator.is_waiting and (key := self._navigator.key):
            self._navigator.go_to(key)
        self._report(found)

    def _give_up_moves(self, error: Exception) -> None:
        assert self._workspace.store is not None
        self._workspace.store.awaits_moves = False  # it still refuses labels of another picture
        self._navigator.reread()
        self._notices.show_error(error)

    def _explain_waiting(self) -> None:
        if self._navigator.is_waiting:
            self._notices.show_news(WAITING, topic="waiting", stays=True)
        else:
            self._notices.withdraw("waiting")

    def _report(self, found: OpenedFolder) -> None:
        shown = self._navigator.key
        report_changes(self._workspace, shown, self._notices, found.changes, found.remarks)
        if found.problems:
            self._notices.show_error("\n".join(found.problems[:3]))
        stamp = partial(_add_stamps, found.store, found.changes.unstamped[::-1])
        self._worker.submit("stamps", stamp, rank=9)

    def _enter(self, folder: Path, store: Store | None, keys: list[str], is_whole: bool) -> None:
        self._photos.clear()  # a file may have changed since
        self._notices.clear()
        self._workspace.show(folder, store, keys, is_whole)
        self._listing.narrow(PhotoFilter())
        place = self.recent.get(folder, "")
        self._navigator.go_to(place if place in self._workspace.summaries else keys[0])
        self.opened.emit()

    def _remember_place(self) -> None:
        workspace, key = self._workspace, self._navigator.key
        if workspace.store is None or key is None:
            return
        path = workspace.folder
        if not workspace.is_whole_folder:
            path = file_of(path / workspace.keys[0])
        earlier = [pair for pair in self.recent.items() if pair[0] != path]
        pairs = [(path, key), *earlier][:MAX_RECENT]
        lines = (" ".join(quote(os.fsencode(part)) for part in pair) for pair in pairs)
        self._settings.setValue("recent", "\n".join(lines))


def _decoded(text: str) -> str:
    """Paths are stored percent-encoded, because they need not be valid Unicode."""
    return unquote(text, errors="surrogateescape")


def _frames_of(video: Path, progress: Progress) -> Path:
    """Beside the video, or among the user's data if that is read-only."""
    folder = frames_folder(video, video.absolute().parent)
    if not (folder.exists() or can_write_in(folder.parent)):
        folder = frames_folder(video, suggested_place(folder.parent))
    open_video(video, folder, progress)
    return folder


def _add_stamps(store: Store, keys: list[str], job: Job) -> None:
    """For documents of earlier versions. It resumes where more urgent work interrupted it."""
    while keys:
        job.checkpoint()
        store.add_stamp(keys.pop())


def _survey(paths: Sequence[Path], job: Job) -> _Survey:
    first = paths[0].absolute()
    if not first.is_dir():
        image_size(first)  # refuses what is no photo, before anything is closed
        keys = [path.name for path in paths if path.parent == paths[0].parent and path.is_file()]
        damage: list[str] = []
        keys = with_frames(first.parent, keys, on_problem=damage.append)
        store, beside = Store(first.parent), []
        with suppress(OSError):
            beside = [path.name for path in first.parent.iterdir() if is_image_name(path.name)]
        problems = damage + roll_back_unfinished(store, keys)
        survey = _Survey(OpenedFolder(store, keys, PhotoChanges(), problems, []), beside)
    else:
        survey = _Survey(whole := list_folder(Store(first)))
        if not whole.keys:
            text = f"There are no photos in {first}. EMBR opens {FORMAT_NAMES}."
            raise EmbrError("\n".join([text, *whole.remarks[:3]]))
    if len(survey.beside or survey.found.keys) <= MAX_FOLLOWED_FIRST:
        return survey._replace(found=_follow(survey, job))
    survey.found.store.awaits_moves = True
    return survey


def _follow(survey: _Survey, job: Job) -> OpenedFolder:
    found, beside = survey
    if beside is None:
        changes = follow_photos(found.store, found.keys, checkpoint=job.checkpoint)
    else:
        changes = follow_photos(found.store, beside, False, job.checkpoint).concerning(found.keys)
    found.store.awaits_moves = False
    return replace(found, changes=changes)


def report_changes(
    workspace: Workspace,
    shown: str | None,
    notices: Notices,
    changes: PhotoChanges,
    skipped: Sequence[str],
) -> None:
    """In one notice, as only a few fit. ``skipped`` tells of each picture that was left out."""
    changed = {key: why for key, why in changes.changed.items() if key in workspace.summaries}
    if changed:
        workspace.set_summaries({key: Summary(problem=why) for key, why in changed.items()})
    changed.pop(shown or "", None)  # the photo on show has its own notice
    moves = changes.lines_on_moves()
    if len(moves) > 1:
        moves = [f"{len(moves):,} photos were renamed or moved, and keep their labels."]
    lines = [*moves, *changes.lines_on_tracks()]
    groups = {
        "Labels that have no photo": [stored.key for stored in changes.without_photo],
        "Labels that match more than one photo": [stored.key for stored, _ in changes.ambiguous],
        "Photos that have changed since they were labelled": list(changed),
    }
    lines += [f"{title}: {first_few(keys, 3)}." for title, keys in groups.items() if keys]
    if len(skipped) > 1:
        lines.append(f"{counted(len(skipped), 'picture')} left out. {skipped[0]}")
    else:
        lines += skipped
    if not lines:
        return
    text, details = "\n".join(lines), [*changes.lines(), *changes.changed.values(), *skipped]

    def show_details() -> None:
        show()
        parts = ["\n\n".join(details)] if len(details) <= 5 else [text, "\n".join(details)]
        show_message(QApplication.activeWindow(), "Changes in the folder", *parts)

    def show() -> None:
        notices.show_news(text, offers, topic="photos")

    offers = {"Details…": show_details}
    if (store := workspace.store) and changes.without_photo:
        set_aside = partial(_set_aside, store, changes.without_photo, notices)
        offers["Set aside the labels without a photo"] = set_aside
    show()


def _set_aside(store: Store, documents: Sequence[StoredDocument], notices: Notices) -> None:
    kept = [store.set_aside_stored(stored) for stored in documents]
    others = f", and those of {len(kept) - 1:,} more photos likewise" if len(kept) > 1 else ""
    notices.show_news(f"The labels are kept as {kept[0]}{others}.", topic="photos")
