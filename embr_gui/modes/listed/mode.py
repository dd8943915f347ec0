"""Opening a candidates file, and the little that can be done with one."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PySide6.QtCore import Qt

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, open_atomically
from embr_engine.decision.picks import PLAIN_PICKS
from embr_engine.decision.problem import Labelling
from embr_engine.formats.voc import VOID
from embr_engine.imaging.pose_measures import pck, pcp
from embr_engine.project.classes import BACKGROUND
from embr_engine.project.document import Document
from embr_gui.canvas.raster import resize_labels
from embr_gui.canvas.tool import Tool
from embr_gui.jobs.solver import SearchResult
from embr_gui.jobs.worker import Job
from embr_gui.modes.adapter import (
    Adapter,
    CardJudge,
    Reference,
    class_map,
    nearest_mask,
    nearest_pose,
)
from embr_gui.modes.base import Mode, ModeContext
from embr_gui.modes.listed.overlay import ListedCards, ListedOverlay
from embr_gui.modes.listed.task import (
    LISTED,
    NO_FILE,
    CandidateList,
    ListedModel,
    ListedObject,
    check_photo,
    find_photo,
    list_of,
    read_list,
)
from embr_gui.panels.mode import Controls, GeneratorChoice, Wording
from embr_gui.widgets import dialogs
from embr_gui.widgets.actions import make_action

if TYPE_CHECKING:
    from embr_engine.tasks.listed.problem import ListedProblem


FILES = "Candidates (*.npz);;All files (*)"
ARRAYS = "NumPy arrays (*.npy)"
HINT = "A candidates file, read-only. Point at a card to see it, or drag T, M and α."
GENERATORS = [GeneratorChoice(NO_FILE.generator, "The file", "It lists the candidates.", None)]
WORDING = Wording(
    title="File",
    noun="candidate",
    invitation="The candidates of a file appear here.",
    welcome=HINT,
)


class _Look(Tool):
    hint = HINT
    cursor = Qt.CursorShape.ArrowCursor


class ListedAdapter(Adapter):
    def judge(self, search_result: SearchResult, reference: Reference, loss: str) -> CardJudge:
        source = list_of(search_result)
        measure, rate = _rating(source, reference, loss)
        accuracy = cache(lambda card: rate(source.answer(card)))
        return CardJudge(
            measure, lambda found: np.array([accuracy(int(each)) for (each,) in found])
        )

    def answer(self, problem: "ListedProblem", labelling: Labelling) -> np.ndarray:
        return problem.answer(labelling)

    def details(self, search_result: SearchResult) -> dict[str, Any]:
        return list_of(search_result).details


class ListedMode(Mode):
    """It has no tab until a file is open."""

    task = LISTED
    wording = WORDING
    adapter = ListedAdapter()
    is_editable = False
    overlay: ListedOverlay

    def __init__(self, context: ModeContext) -> None:
        super().__init__(context)
        self._opener = opener = context.commands.opener
        self._photo = Path()
        self.controls = Controls(LISTED, GENERATORS, LISTED.temperature_range, picks=PLAIN_PICKS)
        self.cards = ListedCards()
        self.overlay = ListedOverlay(self._editor, context.app.search, context.canvas)
        self.set_tools(("Look", "", "", _Look()))
        self.file_actions = [make_action(self, "Save this one…", self._ask_to_save, "Ctrl+Shift+S")]
        opener.candidates_named.connect(self.open)
        opener.opened.connect(self._release_photo)

    def ask_file(self) -> None:
        if path := dialogs.ask_file(self._canvas, "Open a candidates file", Path.home(), FILES):
            self.open(path)

    def open(self, path: Path) -> None:
        workspace, session = self._app.workspace, self._app.editor.session
        folder, keys, shown = workspace.folder, workspace.keys, [session.path] if session else []

        def read(job: Job) -> tuple[CandidateList, Path | None]:
            source = read_list(path.absolute())
            open_photos = [*shown, *(folder / key for key in keys)]
            return source, find_photo(source, open_photos)

        self._notices.show_news(f"Reading {path.name}…", topic="listed")
        fail = partial(self._notices.show_error, topic="listed")
        # In the opener's slot, so that what was asked for last is what opens.
        self._app.workers.folder.submit("open", read, self._place, fail, rank=-1)

    def _ask_to_save(self) -> None:
        if shown := self.overlay.drawing:
            suggestion = shown.source.path.with_name(f"{shown.source.path.stem}-pick.npy")
            if path := dialogs.ask_to_save(self._canvas, "Save the candidate", suggestion, ARRAYS):
                save = partial(_save_array, path, shown.source.answer(shown.card))
                self._app.workers.pictures.submit(
                    path, save, lambda _: self._notices.show_news(f"Saved {path}.")
                )

    def _release_photo(self) -> None:
        """In its folder, the photo has its own document again."""
        workspace, sessions = self._app.workspace, self._app.sessions
        session = sessions.get(self._photo)
        if workspace.store and session and not session.file and (key := workspace.key_of(session)):
            with suppress(EmbrError):  # it is reported when that photo is next shown
                sessions.open(workspace.store, key)

    def _place(self, found: tuple[CandidateList, Path | None]) -> None:
        source, photo = found
        self._notices.withdraw("listed")
        title = f"Choose the photo of {source.path.name}{source.image and f', {source.image}'}"
        photo = photo or dialogs.ask_file(self._canvas, title, source.path.parent, dialogs.IMAGES)
        if photo:
            show = partial(self._show, source, photo.absolute())
            self._app.jobs.when_settled(partial(self._notices.guard, show))

    def _show(self, source: CandidateList, photo: Path) -> None:
        check_photo(source, photo)
        app, editor, kind = self._app, self._app.editor, LISTED.kind

        def furnish(document: Document) -> Document:
            item = ListedObject(
                label=source.path.name.encode(errors="replace").decode(), file=source
            )
            return document.model_copy(update={"objects": (item,)})

        editor.open(None)
        app.workspace.show(photo.parent, None, [])  # a folder must not remember this mode
        count = source.steering.candidates
        self.controls = Controls(LISTED, GENERATORS, source.temperature_range, count, PLAIN_PICKS)
        self.cards = ListedCards(source)
        self._photo = photo
        editor.settings[kind].use(ListedModel(steering=source.steering), None)
        editor.settings[kind].steering = source.steering
        editor.set_kind(kind)
        self.replaced.emit()
        self._opener.open_sample(photo, furnish)


def _save_array(path: Path, array: np.ndarray, job: Job) -> None:
    with naming_failures("write", path), open_atomically(path) as file:
        np.save(file, array)


def _rating(
    source: CandidateList, reference: Reference, loss: str
) -> tuple[str, Callable[[np.ndarray], float]]:
    from embr_engine.tasks.listed.pixel_losses import PixelMaps

    first = source.answer(0)
    if source.kind == "poses":
        joints = nearest_pose(reference, first, source.problem.skeleton)
        measure = pcp if loss == "pcp" else pck
        return measure.__name__.upper(), lambda pose: float(measure(pose, joints))
    if source.kind == "masks":
        truth = nearest_mask(reference, first).astype(np.uint8)
    else:
        truth = class_map(reference, (BACKGROUND, *source.classes) if source.classes else ())
    if reference.void is not None:
        truth = np.where(reference.void, VOID, truth)
    truth = resize_labels(truth, first.shape)

    def rate(answer: np.ndarray) -> float:
        pair = PixelMaps([answer.view(np.uint8) if answer.dtype == bool else answer, truth], False)
        return 1 - (pair.iou_loss() if source.kind == "masks" else pair.mean_iou_loss())[0, 1]

    return "IoU" if source.kind == "masks" else "mIoU", rate
