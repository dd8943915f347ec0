"""The selected object's mask and strokes as PNG files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from embr_engine.base.errors import EmbrError
from embr_engine.formats import masks
from embr_engine.imaging.hints import BACKGROUND, OBJECT
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.document import Document
from embr_engine.project.marks import Ink, Patch
from embr_engine.project.objects import MaskObject
from embr_engine.tasks.masks.task import hints_for
from embr_gui.commands.saving import refuse_photo
from embr_gui.modes.masks.edits import MaskEdits
from embr_gui.state.app_state import AppState
from embr_gui.state.session import Session
from embr_gui.widgets.notices import Notices

Writer = Callable[[Path, Session, Document, MaskObject], None]


class MaskFiles:
    def __init__(self, app: AppState, edits: MaskEdits, notices: Notices) -> None:
        self._app, self._edits, self._notices = app, edits, notices

    def save_mask(self, path: Path) -> None:
        self._save(path, _write_mask)

    def save_cutout(self, path: Path) -> None:
        self._save(path, self._write_cutout)

    def save_strokes(self, path: Path) -> None:
        self._save(path, _write_strokes)

    def load_strokes(self, path: Path) -> None:
        self._load(partial(_read_strokes, path), partial(self._edits.add_marks, "Load strokes"))

    def load_mask(self, path: Path) -> None:
        self._load(partial(_read_mask, path), self._edits.start_from)

    def _save(self, path: Path, write: Writer) -> None:
        app = self._app
        session, item = app.editor.session, app.editor.item
        if session is None or item is None:
            return
        refuse_photo(path, session, app.workspace)

        def start() -> None:
            document = session.document
            if settled := next((each for each in document.masks if each.id == item.id), None):
                app.workers.pictures.submit(
                    path,
                    lambda _: write(path, session, document, settled),
                    lambda _: self._notices.show_news(f"Saved {path}"),
                )

        app.answer_queue.when_settled(session, start)

    def _load(self, read: Callable[[tuple[int, int]], object], use: Callable) -> None:
        editor = self._app.editor
        if session := editor.session:
            shape = session.document.shape
            self._app.workers.pictures.submit(
                "load",
                lambda _: read(shape),
                lambda content: use(content) if editor.session is session else None,
            )

    def _write_cutout(
        self, path: Path, session: Session, document: Document, item: MaskObject
    ) -> None:
        image = self._app.photos.load(session.path).image
        masks.save_cutout(path, image, _finished_mask(item).to_array(document.shape))


def _finished_mask(item: MaskObject) -> PixelMask:
    if item.mask is None or item.state == "pending":
        raise EmbrError("This object has no mask to save yet. Draw on it first.")
    return item.mask


def _write_mask(path: Path, session: Session, document: Document, item: MaskObject) -> None:
    masks.save_mask(path, _finished_mask(item).to_array(document.shape))


def _write_strokes(path: Path, session: Session, document: Document, item: MaskObject) -> None:
    masks.save_scribbles(path, hints_for(document, item.id).marks)


def _read_strokes(path: Path, shape: tuple[int, int]) -> list[Patch]:
    scribbles = masks.load_scribbles(path, shape)
    values: dict[Ink, int] = {"object": OBJECT, "background": BACKGROUND}
    patches = [
        Patch(ink=ink, pixels=pixels)
        for ink, value in values.items()
        if not (pixels := PixelMask.from_array(scribbles == value)).is_empty
    ]
    if not patches:
        raise EmbrError(f"{path} holds no strokes: 1 marks the object, and 2 the background.")
    return patches


def _read_mask(path: Path, shape: tuple[int, int]) -> PixelMask:
    mask = PixelMask.from_array(masks.load_mask(path, shape))
    if mask.is_empty:
        raise EmbrError(f"{path} is an empty mask.")
    return mask
