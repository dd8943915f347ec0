"""Adding, naming, ordering and removing objects, and their attributes."""

from collections.abc import Callable
from functools import partial
from operator import is_not
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import JsonValue

from embr_engine.base.precedence import taking_precedence
from embr_engine.imaging.skeleton import BODY
from embr_engine.project.classes import PERSON_CLASS, palette_colour, read_class_names
from embr_engine.project.document import Document
from embr_engine.project.objects import (
    AnyObject,
    Attributes,
    MaskObject,
    NamedObject,
    PoseObject,
    ShapeForm,
)
from embr_engine.project.reshaping import Region
from embr_engine.project.review import kept
from embr_gui.state.class_guesser import ClassGuesser
from embr_gui.state.editor import Editor
from embr_gui.state.session import Session
from embr_gui.state.workspace import Workspace

FORM_NAMES: dict[ShapeForm, str] = {
    "box": "box",
    "oriented_box": "oriented box",
    "polygon": "polygon",
    "polyline": "line",
    "point": "point",
}
ObjectChange = Callable[[AnyObject], AnyObject | None]  # None deletes it
Drawn = TypeVar("Drawn", bound=Region)


class ObjectCommands:
    def __init__(self, editor: Editor, workspace: Workspace, guesser: ClassGuesser) -> None:
        self._editor, self._workspace, self._guesser = editor, workspace, guesser
        self._is_told = False  # the user has said what the next object is
        self._unnamed: tuple[Session | None, int] | None = None
        self._last_labels: dict[str, str] = {}  # by kind
        self._finished: int | None = None  # the object that was selected before nothing was
        editor.selected.connect(self._note_label)
        editor.switched.connect(self._forget_unnamed)

    @property
    def label(self) -> str:
        """The selected object's class, or else the one that a new object gets."""
        return item.label if (item := self._editor.item) else self.next_label

    @property
    def next_label(self) -> str:
        """The class that was last given or selected, on whichever photo."""
        editor, classes = self._editor, self._workspace.classes
        last = self._last_labels.get(editor.kind, "")
        if classes.find(last):
            return last
        return item.label if (item := editor.item) else editor.task.first_label(classes)

    @property
    def is_unnamed(self) -> bool:
        """Whether the selected object has just been drawn, and the user has not said its class."""
        editor, item = self._editor, self._editor.item
        is_new = item is not None and self._unnamed == (editor.session, item.id)
        return is_new and len(editor.selection) == 1

    def colour_for(self, label: str, object_id: int = 0) -> str:
        """Objects that are not named yet differ in colour."""
        entry = self._workspace.classes.find(label)
        return entry.colour if entry else palette_colour(object_id)

    def fresh_object(self, document: Document) -> AnyObject:
        object_id, label = document.next_id(), self.next_label
        colour = self.colour_for(label, object_id)
        return self._editor.task.new_object(object_id, label, colour, self._workspace.classes)

    def drawn(self, item: Drawn) -> Drawn:
        """Call with what a drawing makes of an object. A new one may get another class."""
        editor, earlier = self._editor, self._editor.find(item.id)
        if not is_blank(earlier) or is_blank(item):
            return item
        is_open, self._is_told = earlier is None and not self._is_told, False
        self._unnamed = (editor.session, item.id) if is_open else None
        if (label := self._guesser.note(item, may_guess=is_open)) == item.label:
            return item
        self._last_labels[editor.kind] = label
        fields = {"label": label, "colour": self.colour_for(label)}
        return cast(Drawn, item.model_copy(update=fields))

    def add(self) -> None:
        if document := self._editor.document:
            item, seen = self.fresh_object(document), self._editor.item
            if seen and seen.source == "person":  # going on to the next keeps its pick
                document = document.with_object(kept(seen))
            self._editor.edit("New object", document.with_object(item), select=item.id)

    def delete(self) -> None:
        self._change_selected("Delete object", lambda _: None)

    def rename(self, label: str) -> None:
        """A pose cannot become one of other joints: the next object gets that class."""
        if not (label := self._take_label(label)):
            return
        self._is_told, self._unnamed = self._editor.kind == "mask" and not self._editor.item, None
        if self._editor.kind == "pose" and not self._may_rename_poses(label):
            self.start_with(label)
        else:
            fields = {"label": label, "colour": self.colour_for(label), "source": "person"}
            self._change_selected("Rename object", partial(self._named, fields))

    def start_with(self, label: str) -> None:
        """Leave the selected object as it is, and make the next one of this class."""
        editor = self._editor
        self._last_labels[editor.kind] = label
        editor.suggest_again()
        if editor.is_suggesting:
            editor.select(None)
        else:
            editor.deselect()

    def rename_and_finish(self, label: str) -> None:
        self.rename(label)
        self.finish()

    def finish(self) -> None:
        """The next click then starts another object of the class."""
        editor, session, item = self._editor, self._editor.session, self._editor.item
        if item is None or editor.kind != "mask" or is_blank(item):
            return
        if session and item.source == "person" and kept(item) != item:  # as with ``add``
            session.amend_document(session.document.with_object(kept(item)))
        self._note_label()
        self._finished = item.id
        editor.deselect()

    def follow_rename(self, old: str, new: str) -> None:
        """A class has another name throughout the folder."""
        labels = self._last_labels
        labels.update({kind: new for kind, label in labels.items() if label == old})
        self._guesser.follow_rename(old, new)

    def recolour(self, colour: str) -> None:
        self._change_selected("Change colour", _setting(colour=colour), is_work=False)

    def toggle_hidden(self, object_id: int | None = None) -> None:
        editor = self._editor
        if item := editor.item if object_id is None else editor.find(object_id):
            text = "Show object" if item.hidden else "Hide object"
            ids = {item.id} if object_id is not None else {each.id for each in editor.selection}
            self._change(text, ids, _setting(hidden=not item.hidden), is_work=False)

    def set_attribute(self, is_of_photo: bool, name: str, value: JsonValue) -> None:
        self._change_attributes("Set attribute", is_of_photo, lambda old: {**old, name: value})

    def remove_attribute(self, is_of_photo: bool, name: str) -> None:
        def without(old: Attributes) -> Attributes:
            return {key: value for key, value in old.items() if key != name}

        self._change_attributes("Remove attribute", is_of_photo, without)

    def set_split(self, split: str | None) -> None:
        """That is no labelling, so the photo keeps its status and takes in no suggestion."""
        editor, session = self._editor, self._editor.session
        if session and session.document.split != split:
            document = session.document.model_copy(update={"split": split})
            if editor.is_suggesting and not session.obstacle:
                session.push_status(document, "Set split")
            else:
                editor.edit("Set split", document, is_work=False)

    def select_all(self) -> None:
        if objects := self._editor.objects:
            self._editor.select((self._editor.item or objects[-1]).id, *(o.id for o in objects))

    def move(self, offset: int) -> None:
        """Towards the front by ``offset`` places."""
        document, item, passed = self._editor.document, self._editor.item, self._neighbour(offset)
        if document and item and passed:
            objects = list(document.objects)
            ids = [each.id for each in objects]
            objects.insert(ids.index(passed.id), objects.pop(ids.index(item.id)))
            reordered = document.model_copy(update={"objects": tuple(objects)})
            self._editor.edit("Reorder objects", reordered)

    def select_neighbour(self, offset: int) -> None:
        """With nothing selected, from the object that was finished last, or else in front."""
        editor = self._editor
        if neighbour := self._neighbour(offset):
            editor.select(neighbour.id)
        elif editor.item is None:
            editor.select(self._finished)

    def load_classes(self, path: Path) -> int:
        """Returns how many the file names."""
        names = read_class_names(path)
        self._workspace.add_classes(map(self._workspace.classes.spelling, names))
        return len(names)

    def _neighbour(self, offset: int) -> AnyObject | None:
        objects, ids = self._editor.objects, [each.id for each in self._editor.objects]
        start = item.id if (item := self._editor.item) else self._finished
        if start not in ids:
            return None
        place = ids.index(start) + offset
        return objects[place] if 0 <= place < len(objects) else None

    def _forget_unnamed(self) -> None:
        if not self.is_unnamed:
            self._unnamed = None

    def _note_label(self) -> None:
        if (item := self._editor.item) and self._workspace.classes.find(item.label):
            self._last_labels[self._editor.kind] = item.label

    def _take_label(self, label: str) -> str:
        if label := self._workspace.classes.spelling(label):
            self._last_labels[self._editor.kind] = label
            self._workspace.add_classes([label])
        return label

    def _named(self, fields: dict[str, str], item: AnyObject) -> AnyObject:
        if item.label == fields["label"]:
            return item
        if isinstance(item, PoseObject):
            item = self._in_skeleton_of(item, fields["label"])
        return item.model_copy(update=fields)

    def _may_rename_poses(self, label: str) -> bool:
        skeleton = self._workspace.classes.skeleton_of(label)
        skeleton = skeleton or (BODY if label == PERSON_CLASS else None)

        def fits(pose: PoseObject) -> bool:
            if self._editor.is_suggesting:
                return (skeleton or BODY) == pose.skeleton
            if skeleton is None or pose.label == label:
                return True
            are_people = skeleton.is_human and pose.skeleton.is_human
            return are_people or None not in skeleton.places_of(pose.labelled)

        poses = [item for item in self._editor.selection if isinstance(item, PoseObject)]
        return bool(poses) and all(map(fits, poses))

    def _in_skeleton_of(self, pose: PoseObject, label: str) -> PoseObject:
        """A class that has no skeleton takes that of a pose which is no person's."""
        from embr_engine.folder.skeleton_edits import with_skeleton

        skeleton = self._workspace.classes.skeleton_of(label)
        if skeleton is None and label != PERSON_CLASS and not pose.skeleton.is_human:
            self._workspace.change_classes(lambda old: old.changed(label, skeleton=pose.skeleton))
            return pose
        are_people = (skeleton or BODY).is_human and pose.skeleton.is_human
        is_kept = are_people and (pose.box or pose.labelled)
        return pose if is_kept else with_skeleton(pose, skeleton or BODY, {})

    def _change_attributes(
        self, text: str, is_of_photo: bool, change: Callable[[Attributes], Attributes]
    ) -> None:
        def changed(owner: Any) -> Any:
            if not isinstance(owner, NamedObject | Document):
                return owner
            attributes = change(owner.attributes)
            is_same = repr(attributes) == repr(owner.attributes)  # to ``==``, 1 is True
            return owner if is_same else owner.model_copy(update={"attributes": attributes})

        document = self._editor.document
        if not is_of_photo:
            self._change_selected(text, changed)
        elif document and (edited := changed(document)) is not document:
            self._editor.edit(text, edited)

    def _change_selected(self, text: str, change: ObjectChange, is_work: bool = True) -> None:
        self._change(text, {item.id for item in self._editor.selection}, change, is_work)

    @taking_precedence()
    def _change(self, text: str, ids: set[int], change: ObjectChange, is_work: bool) -> None:
        if (document := self._editor.document) is None:
            return
        changed = [change(item) if item.id in ids else item for item in document.objects]
        if any(map(is_not, changed, document.objects)):
            objects = tuple(item for item in changed if item is not None)
            text += "s" if len(ids) > 1 and text.endswith("object") else ""
            self._editor.edit(
                text, document.model_copy(update={"objects": objects}), is_work=is_work
            )


def _setting(**fields: object) -> Callable[[AnyObject], AnyObject]:
    def change(item: AnyObject) -> AnyObject:
        is_same = all(getattr(item, name) == value for name, value in fields.items())
        return item if is_same else item.model_copy(update=fields)

    return change


def is_blank(item: object) -> bool:
    """Whether there is no object, or one that nothing is drawn on yet."""
    if not isinstance(item, MaskObject):
        return item is None
    return not (item.marks or item.box or item.start or item.mask)
