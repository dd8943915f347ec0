"""What pasting, removing and renaming a segment do to the document."""

from collections.abc import Sequence

from embr_engine.base.errors import EmbrError
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.document import Document
from embr_engine.project.objects import MaskObject, SceneObject, StoredSegment
from embr_engine.project.scenes import MAX_COVERED, shown_segments
from embr_engine.project.shapes import outlined_masks
from embr_engine.tasks.scenes.task import SCENES
from embr_gui.jobs.requests import NO_OVERRIDES
from embr_gui.modes.scenes.layout import Entry, middle_of
from embr_gui.modes.scenes.live import ClassColours, LiveScene
from embr_gui.state.editor import Editor

SAME_OBJECT = 0.5  # the IoU from which a new pin is a better outline of an earlier one


class SceneEdits:
    """A scene that follows the pick is solved again after each. A fixed one changes only there."""

    def __init__(self, editor: Editor, live: LiveScene, colours: ClassColours) -> None:
        self._editor, self._live, self._colours = editor, live, colours

    def start(self) -> None:
        if (document := self._editor.document) and document.scene is None:
            scene = SceneObject(id=document.next_id(), source="model")
            self._editor.edit("Label the scene", document.with_object(scene), select=scene.id)

    def paste(self, segment: StoredSegment) -> None:
        if (document := self._settled()) and (scene := document.scene):
            scene = _with_pin(scene, segment)
            on_top, mask = scene.pinned[scene.pinned.index(segment) :], segment.mask
            if len(on_top) > 1 or outlined_masks(
                document
            ):  # which takes a sheet of the photo's size
                alone = scene.model_copy(update={"pasted": (), "pinned": on_top})
                shown = dict(shown_segments(document.with_object(alone)))
                if segment not in shown:
                    raise EmbrError("Most of that proposal lies under segments that you have set.")
                mask = shown[segment]
            self._store(f"Paste {segment.label}", document, scene)
            self._live.aim_at(middle_of(mask))

    def toggle_pin(self, entry: Entry) -> None:
        document = self._settled()
        if document is None or (scene := document.scene) is None or entry.role == "object":
            return
        segment = entry.segment()
        scene = _without(scene, segment)
        if entry.role == "pinned":
            scene = scene.model_copy(update={"pasted": (*scene.pasted, segment)})
            self._store(f"Unpin {entry.label}", document, scene)
        else:
            self._store(f"Pin {entry.label}", document, _with_pin(scene, segment))

    def remove(self, entry: Entry) -> None:
        if (document := self._settled()) is None:
            return
        segment, scene = entry.segment(), document.scene
        if entry.object_id is not None:
            document = document.without_object(entry.object_id)
        self._live.aim_at(None)
        self._store(f"Remove {entry.label}", document, scene and _with_removal(scene, segment))

    def rename(self, entry: Entry, label: str) -> None:
        label, document = label.strip(), self._settled()
        if document is None or label in ("", entry.label):
            return
        self._colours.adopt([label])
        segment, scene = entry.segment(), document.scene
        renamed = StoredSegment(label=label, mask=segment.mask)
        if entry.role == "object":
            changes = {"label": label, "colour": self._colours.of(label)}
            for item in document.objects:
                if item.id == entry.object_id:
                    document = document.with_object(item.model_copy(update=changes))
        elif scene and segment in scene.pinned:
            pinned = tuple(renamed if pin == segment else pin for pin in scene.pinned)
            scene = scene.model_copy(update={"pinned": pinned})
        elif scene:
            scene = _with_pin(_without(scene, segment), renamed)
        self._store(f"Change {entry.label} to {label}", document, scene)

    def clear(self) -> None:
        document = self._editor.document
        if document and (scene := document.scene) and (scene.pinned or scene.removed):
            document = document.with_object(SceneObject(id=scene.id, source="model"))
            self._editor.edit("Clear the edits", document, overrides=NO_OVERRIDES, by_model=True)

    def discard(self) -> None:
        if (document := self._editor.document) and (scene := document.scene):
            self._editor.edit("Delete all segments", document.without_object(scene.id))

    def make_object(self, entry: Entry) -> int | None:
        """The id of the object that the segment has become. The photo's labels stay the same."""
        document = self._settled()
        if entry.role == "object" or document is None or (scene := document.scene) is None:
            return entry.object_id
        segment = entry.segment()
        mask = dict(shown_segments(document)).get(segment, segment.mask)
        self._colours.adopt([segment.label])
        item = MaskObject(
            id=document.next_id(),
            label=segment.label,
            colour=self._colours.of(segment.label),
            start=mask,
            mask=mask,
            state="fixed",
        )
        # As a removal, so that it is not pasted again if the object is trimmed or deleted.
        document = document.with_object(_with_removal(scene, segment)).with_object(item)
        is_done = self._editor.edit("Make an object", document, select=item.id, is_work=False)
        return item.id if is_done else None

    def _settled(self) -> Document | None:
        """With a chosen or accepted labelling as it is on show, if it is not stored yet."""
        editor, document, layout = self._editor, self._editor.document, self._live.layout
        scene = document.scene if document and editor.task is SCENES else None
        if document and scene and layout and scene.state == "pending" and not editor.follows_pick:
            answer = {"pasted": layout.pasted(), "state": "fixed"}
            return document.with_object(scene.model_copy(update=answer))
        return document

    def _store(self, text: str, document: Document, scene: SceneObject | None) -> None:
        if scene and self._editor.follows_pick:
            document = document.with_object(scene.model_copy(update={"state": "pending"}))
        elif scene:
            shown = dict(shown_segments(document.with_object(scene)))
            pasted = tuple(segment for segment in scene.pasted if segment in shown)
            fixed = {"pasted": pasted, "state": "fixed", "risk": None}
            document = document.with_object(scene.model_copy(update=fixed))
        self._editor.edit(text, document, overrides=NO_OVERRIDES)


def _without(scene: SceneObject, segment: StoredSegment) -> SceneObject:
    pinned, pasted = (
        tuple(each for each in segments if each != segment)
        for segments in (scene.pinned, scene.pasted)
    )
    return scene.model_copy(update={"pinned": pinned, "pasted": pasted})


def _with_removal(scene: SceneObject, segment: StoredSegment) -> SceneObject:
    removed = tuple(dict.fromkeys((*scene.removed, segment)))
    return _without(scene, segment).model_copy(update={"removed": removed})


def _with_pin(scene: SceneObject, new: StoredSegment) -> SceneObject:
    """In front, but behind the pins that it would hide: a horse goes under its rider."""
    kept = [pin for pin in scene.pinned if pin.mask.iou(new.mask) < SAME_OBJECT]
    place = _first_hidden(kept, new.mask)
    removed = tuple(each for each in scene.removed if each.mask != new.mask)
    pinned = *kept[:place], new, *kept[place:]
    return scene.model_copy(update={"pinned": pinned, "removed": removed})


def _first_hidden(pins: Sequence[StoredSegment], mask: PixelMask) -> int:
    for place, pin in enumerate(pins):
        if pin.mask.shared_area(mask) >= MAX_COVERED * pin.mask.area:
            return place
    return len(pins)
