"""What the shape tools, and the commands on whole objects, do to the document."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar, cast

from PySide6.QtCore import QTimer

from embr_engine.base.errors import EmbrError
from embr_engine.base.wording import counted
from embr_engine.folder.export_choice import form_of
from embr_engine.project.document import Document
from embr_engine.project.objects import MaskObject, NamedObject, Point, ShapeForm, ShapeObject
from embr_engine.project.reshaping import (
    Region,
    as_box_object,
    as_hinted_mask,
    as_pieces,
    copy_for,
    merged,
    region_box,
    region_mask,
    shift_within,
    shifted,
    split_mask,
    with_replaced,
)
from embr_engine.project.review import kept
from embr_engine.project.shapes import AREA_FORMS, as_polygon_object, as_shape_object, shape_rings
from embr_gui.commands.objects import FORM_NAMES, ObjectCommands, is_blank
from embr_gui.modes.masks.layer import ObjectLayer
from embr_gui.state.app_state import AppState
from embr_gui.widgets.notices import Notices

TOPIC = "shapes"
NUDGE = "Nudge"
OVERTAKEN = "The object changed meanwhile, so nothing was done. Try again."
MAX_INSTANT_PIXELS = 700_000  # in the objects' boxes: work on more would stall the window
Result = TypeVar("Result")


class ShapeEdits:
    def __init__(
        self, app: AppState, objects: ObjectCommands, layer: ObjectLayer, notices: Notices
    ) -> None:
        self._app, self._editor = app, app.editor
        self._objects, self._layer, self._notices = objects, layer, notices

    def add(self, form: ShapeForm, points: Sequence[Point]) -> None:
        """A new object, or the blank one that is selected."""
        editor, item = self._editor, self._editor.item
        if (document := editor.document) is None:
            return
        if item is None or not is_blank(item):
            if item and item.source == "person":  # going on to the next keeps its pick
                document = document.with_object(kept(item))
            item = self._objects.fresh_object(document)
        shape = as_shape_object(cast(NamedObject, item), form, [points])
        shape = self._objects.drawn(shape.model_copy(update={"hidden": False}))
        editor.edit(f"Draw {FORM_NAMES[form]}", document.with_object(shape), select=shape.id)

    def replace(self, text: str, old: Region, new: Region) -> None:
        """Unless it has changed since the drag began."""
        if new != old and self._editor.find(old.id) == old:
            self._apply(text, {old.id: [new]})

    def move(self, shift: Point, text: str = "Move") -> None:
        if changes := self._shifted(shift):
            self._apply(text, changes)

    def nudge(self, shift: Point, is_repeat: bool) -> None:
        """A key that is held down makes one undo step."""
        session = self._editor.session
        history = session.history if session and is_repeat else None
        if session and history and history.undoText() == NUDGE and not history.canRedo():
            session.amend_document(with_replaced(session.document, self._shifted(shift)))
        else:
            self.move(shift, NUDGE)

    def to_masks(self) -> None:
        if document := self._editor.document:
            shapes = [item for item in self._selection if isinstance(item, ShapeObject)]
            self._convert("mask", shapes, partial(as_hinted_mask, shape=document.shape))

    def to_polygons(self) -> None:
        self._once_solved(lambda: self._convert("polygon", self._selection, _as_polygon))

    def to_boxes(self) -> None:
        self._once_solved(lambda: self._convert("box", self._selection, as_box_object))

    def split(self, stroke: Sequence[Point]) -> None:
        self._once_solved(partial(self._split, stroke))

    def merge(self) -> None:
        self._once_solved(self._merge)

    def copy_to_next(self) -> None:
        self._once_solved(self._copy_to_next)

    @property
    def _selection(self) -> list[Region]:
        return cast(list[Region], self._editor.selection)

    def _once_solved(self, do: Callable[[], None]) -> None:
        """A stored mask lags its last stroke for a moment."""
        editor, guarded = self._editor, partial(self._notices.guard, do)
        session, asked_in, asked_of = editor.session, editor.context, _hints(self._selection)

        def resume() -> None:
            if editor.context != asked_in:
                return
            if _hints(self._selection) == asked_of:
                guarded()
            else:
                self._say(OVERTAKEN)

        if session and session.step.requests.keys() & asked_of.keys():
            later = partial(QTimer.singleShot, 0, editor, resume)
            self._app.answer_queue.when_settled(session, later)
        else:
            guarded()

    def _shifted(self, shift: Point) -> dict[int, list[Region]]:
        items, document = self._selection, self._editor.document
        if document is None or not any(shift := shift_within(items, shift, document.shape)):
            return {}
        return {item.id: [shifted(item, shift)] for item in items}

    def _work_out(
        self,
        title: str,
        items: Sequence[Region],
        work: Callable[[], Result],
        use: Callable[[Result], None],
    ) -> None:
        """Large objects are worked on in another thread, while the window takes no edit."""
        editor, session = self._editor, self._editor.session
        boxes = filter(None, map(region_box, items))
        pixels = sum((right - left) * (bottom - top) for left, top, right, bottom in boxes)

        def finish(found: list[Result] | None) -> None:
            # The networks may have caught up meanwhile, and redone a mask.
            is_same = editor.session is session and all(editor.find(i.id) == i for i in items)
            if found and is_same:
                self._notices.guard(partial(use, *found))
            elif found:
                self._say(OVERTAKEN)

        if pixels <= MAX_INSTANT_PIXELS:
            use(work())
        else:
            self._app.jobs.run_modal(title, lambda _: [work()], finish)

    def _convert(self, name: str, items: Sequence[Region], convert: Callable) -> None:
        def use(made: list[tuple[Region, Region | None]]) -> None:
            if changes := {old.id: [new] for old, new in made if new and new != old}:
                self._apply(text, changes)
            elif any(new is None for _, new in made):
                self._say(f"This object covers no pixel of the photo, so it cannot be a {name}.")

        text = f"Turn into a {name}"
        # Only tracing a mask and filling a polygon take time.
        slow = [item for item in items if {name, form_of(item)} == {"mask", "polygon"}]
        self._work_out(text, slow, lambda: [(item, convert(item)) for item in items], use)

    def _split(self, stroke: Sequence[Point]) -> None:
        """The selected objects if it cuts any, and otherwise all that it cuts."""
        if (document := self._editor.document) is None:
            return
        xs, ys = zip(*stroke, strict=True)
        items = [each.item for each in self._layer.touching((min(xs), min(ys), max(xs), max(ys)))]
        selected = [item for item in items if self._editor.is_selected(item.id)]
        others = [item for item in items if not self._editor.is_selected(item.id)]

        def work() -> dict[int, list[Region]]:
            return _pieces(document, selected, stroke) or _pieces(document, others, stroke)

        def use(changes: dict[int, list[Region]]) -> None:
            if changes:
                self._apply("Split", changes, select=next(iter(changes)))
            else:
                self._say("That split nothing. Draw from one side of an object to the other.")

        self._work_out("Split", items, work, use)

    def _merge(self) -> None:
        document, first = self._editor.document, cast(Region | None, self._editor.item)
        others = [item for item in self._selection if item is not first]
        if not (document and first and others):
            self._say("Select two or more objects first: press Z, and Shift+click each.")
            return

        def use(whole: Region) -> None:
            changes = {first.id: [whole]} | {item.id: list[Region]() for item in others}
            self._apply("Merge", changes, select=first.id)

        work = partial(merged, first, others, document.shape)
        self._work_out("Merge", self._selection, work, use)

    def _copy_to_next(self) -> None:
        editor, source = self._editor, self._editor.document
        items = [item for item in self._selection if region_box(item)]
        if source is None or not items:
            raise EmbrError("This object has nothing to copy yet. Draw on it first.")
        if not self._app.navigator.step(1):
            self._say("This is the last photo in the list.")
        elif (document := editor.document) is not None:
            copies = [
                copy_for(item, source.shape, document.shape, number)
                for number, item in enumerate(items, document.next_id())
            ]
            if editor.edit("Copy from the last photo", _with_added(document, copies)):
                editor.select(*(item.id for item in copies))
                self._say(f"Copied {counted(len(copies), 'object')} to this photo.")

    def _apply(
        self, text: str, changes: Mapping[int, Sequence[Region]], select: int | None = None
    ) -> None:
        if document := self._editor.document:
            self._notices.withdraw(TOPIC)
            if self._editor.edit(text, with_replaced(document, changes), select=select) and select:
                self._editor.select(select)

    def _say(self, text: str) -> None:
        self._notices.show_news(text, topic=TOPIC)


def _pieces(
    document: Document, items: Sequence[Region], stroke: Sequence[Point]
) -> dict[int, list[Region]]:
    """What takes the place of each object that the stroke cuts."""
    changes: dict[int, list[Region]] = {}
    next_id = document.next_id()
    for item in items:
        if masks := split_mask(region_mask(item, document.shape), stroke):
            changes[item.id] = as_pieces(item, masks, next_id)
            next_id += len(masks) - 1
    return changes


def _as_polygon(item: Region) -> ShapeObject | None:
    if isinstance(item, MaskObject):
        return as_polygon_object(item)
    return as_shape_object(item, "polygon", shape_rings(item)) if item.form in AREA_FORMS else None


def _with_added(document: Document, items: Sequence[Region]) -> Document:
    return document.model_copy(update={"objects": (*document.objects, *items)})


def _hints(items: Sequence[Region]) -> dict[int, object]:
    """What each is made from, which the arrival of its answer leaves as it is."""
    return {
        item.id: (item.marks, item.box, item.start) if isinstance(item, MaskObject) else item.parts
        for item in items
    }
