"""The class of a new object, from its likeness to those drawn before it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject, Signal

from embr_engine.project.marks import Stroke
from embr_engine.project.objects import MaskObject
from embr_engine.project.reshaping import Region, region_box
from embr_gui.jobs.photo_cache import PhotoCache
from embr_gui.state.editor import Editor
from embr_gui.state.workspace import Workspace

if TYPE_CHECKING:
    from embr_engine.tasks.masks.photo import PreparedPhoto

MAX_EXAMPLES = 500
# Cosines. A guess must be this alike, and by this margin more so than the last class.
MIN_LIKENESS, MIN_MARGIN = 0.3, 0.05
_INSIDE_A_BOX = np.array([(x, y) for x in (0.35, 0.5, 0.65) for y in (0.35, 0.5, 0.65)])


@dataclass(eq=False)
class Example:
    look: np.ndarray  # a unit vector
    label: str  # as it is now; empty once the object is gone
    carried: str  # the class that carried over to it
    guess: str


def guess_class(look: np.ndarray, carried: str, examples: list[Example]) -> str:
    """That of the nearest example, unless the carried class fits about as well."""
    likeness: dict[str, float] = {}
    for each in examples:
        likeness[each.label] = max(float(each.look @ look), likeness.get(each.label, -1))
    if carried not in likeness:
        return carried
    best = max(likeness, key=likeness.__getitem__)
    return best if likeness[best] >= max(MIN_LIKENESS, likeness[carried] + MIN_MARGIN) else carried


def guesses_lead(examples: list[Example]) -> bool:
    """Whether guessing would so far have been right more often than carrying over."""
    return sum((each.guess == each.label) - (each.carried == each.label) for each in examples) > 0


class ClassGuesser(QObject):
    """It guesses in silence until the user's own names bear it out.

    So classes that the network cannot tell apart, such as two grades of one thing, carry over.
    """

    began = Signal(str)  # the first guess in this folder was put to use

    def __init__(self, editor: Editor, workspace: Workspace, photos: PhotoCache) -> None:
        super().__init__(editor)
        self._editor, self._workspace, self._photos = editor, workspace, photos
        self._examples: dict[tuple[Path, int], Example] = {}
        self._has_begun = False
        editor.changed.connect(self._follow_labels)
        workspace.store_changed.connect(self._forget)

    def note(self, item: Region, may_guess: bool) -> str:
        """Learn from an object that has just been drawn, and give the class that it should get."""
        session = self._editor.session
        assert session is not None
        place, carried = (session.path, item.id), item.label
        self._examples.pop(place, None)
        if (look := self._look_of(item, session.document.shape)) is None:
            return carried
        names = set(self._workspace.classes.names)
        known = [
            e for e in self._examples.values() if e.label in names and len(e.look) == len(look)
        ]
        guess = guess_class(look, carried, known) if may_guess else carried
        label = guess if guesses_lead(known) else carried
        self._examples[place] = Example(look, label, carried, guess)
        if len(self._examples) > MAX_EXAMPLES:
            del self._examples[next(iter(self._examples))]
        if label != carried and not self._has_begun:
            self._has_begun = True
            self.began.emit(label)
        return label

    def follow_rename(self, old: str, new: str) -> None:
        for each in self._examples.values():
            names = each.label, each.carried, each.guess
            each.label, each.carried, each.guess = (new if n == old else n for n in names)

    def _look_of(self, item: Region, shape: tuple[int, int]) -> np.ndarray | None:
        """None until the networks have seen the photo."""
        photo, points = self._encoded_photo(), _points_on(item)
        if not (photo and photo.encoding and len(points)):
            return None
        return photo.encoding.look_at((points / shape[::-1]).clip(0, 1 - 1e-6))

    def _encoded_photo(self) -> "PreparedPhoto | None":
        editor, session = self._editor, self._editor.session
        key = session and editor.wanted_encoding_key(session.path, session.document, None)
        return self._photos.encoded(key) if key else None

    def _follow_labels(self) -> None:
        editor = self._editor
        if (session := editor.session) and editor.kind == "mask":
            for (path, object_id), example in self._examples.items():
                if path == session.path:
                    example.label = item.label if (item := editor.find(object_id)) else ""

    def _forget(self) -> None:
        self._examples, self._has_begun = {}, False


def _points_on(item: Region) -> np.ndarray:
    if isinstance(item, MaskObject) and not (item.box or item.mask):
        strokes = [m for m in item.marks if isinstance(m, Stroke) and m.ink == "object"]
        return np.array(strokes[0].points if strokes else ())
    box = (isinstance(item, MaskObject) and item.box) or region_box(item)
    if box is None:
        return np.array(())
    return np.array(box[:2]) + _INSIDE_A_BOX * np.subtract(box[2:], box[:2])
