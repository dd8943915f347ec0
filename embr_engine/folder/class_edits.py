"""Renaming, merging, recolouring and deleting a class in a whole folder, as one ``BulkEdit``.

Every stored document counts, even one whose photo is missing or has changed, so that the old class
does not come back with it. Statuses, sources and the other classes' numbers stay as they are.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Progress, no_progress
from embr_engine.base.record import parse_stored
from embr_engine.folder.bulk_edit import BulkEdit, edit_files
from embr_engine.project.classes import ClassList, clean_name
from embr_engine.project.document import Document
from embr_engine.project.journal import FileChange
from embr_engine.project.objects import AnyObject, NamedObject, SceneObject, StoredSegment
from embr_engine.project.store import CLASSES_KEY, Store, serialised

Labelled = NamedObject | StoredSegment
Relabel = Callable[[Labelled], Labelled | None]  # None deletes it
Stored = TypeVar("Stored", Document, ClassList)


def rename_class(store: Store, old: str, new: str, progress: Progress = no_progress) -> BulkEdit:
    """If another class is called ``new``, the two are merged into that one."""
    classes = store.classes()
    if not clean_name(new):
        raise EmbrError("A class needs a name.")
    new = classes.without([old]).spelling(new)
    survivor = classes.find(new)

    def relabel(item: Labelled) -> Labelled:
        colour = {"colour": survivor.colour} if survivor and isinstance(item, NamedObject) else {}
        return item.model_copy(update={"label": new, **colour})

    def change_list(listed: ClassList) -> ClassList:
        if not (kept := listed.find(new)):
            return listed.changed(old, name=new)
        skeleton = kept.skeleton or listed.skeleton_of(old)
        return listed.without([old]).changed(new, skeleton=skeleton)

    if new == old:
        return edit_files(store, (), 0, progress)
    return _edit_class(store, old, relabel, change_list, progress)


def recolour_class(
    store: Store, name: str, colour: str, progress: Progress = no_progress
) -> BulkEdit:
    """An object that was given a colour of its own keeps it."""
    earlier = store.classes().colour_of(name)

    def relabel(item: Labelled) -> Labelled:
        follows = isinstance(item, NamedObject) and item.colour == earlier
        return item.model_copy(update={"colour": colour}) if follows else item

    return _edit_class(store, name, relabel, lambda old: old.changed(name, colour=colour), progress)


def delete_class(store: Store, name: str, progress: Progress = no_progress) -> BulkEdit:
    """With its objects and segments."""
    return _edit_class(store, name, lambda _: None, lambda old: old.without([name]), progress)


def _edit_class(
    store: Store,
    name: str,
    relabel: Relabel,
    change_list: Callable[[ClassList], ClassList],
    progress: Progress,
) -> BulkEdit:
    return edit_everywhere(
        store,
        lambda _, classes: change_list(classes),
        lambda _, document: _relabelled(name, relabel, document),
        progress,
    )


def edit_everywhere(
    store: Store,
    change_list: Callable[[str, ClassList], ClassList],
    change_document: Callable[[str, Document], Document],
    progress: Progress,
) -> BulkEdit:
    """Every class list and every stored document. Each change gets the file's key."""
    store.classes()  # a damaged list stops the edit, where a damaged document is only left out
    lists = dict.fromkeys([CLASSES_KEY, *store.class_lists()])
    plans = [partial(_plan, store, key, ClassList, change_list) for key in lists]
    plans += [
        partial(_plan, store, stored.file_key, Document, change_document)
        for stored in store.stored_documents()
    ]
    return edit_files(store, plans, len(plans), progress)


def _plan(
    store: Store, key: str, kind: type[Stored], change: Callable[[str, Stored], Stored]
) -> FileChange | None:
    path, data = store.read(key)
    if data is None and kind is not ClassList:
        return None
    stored = kind.model_construct() if data is None else parse_stored(kind, data, path)
    changed = change(key, stored)
    return None if changed == stored else FileChange(key, data, serialised(changed, path))


def _relabelled(name: str, relabel: Relabel, document: Document) -> Document:
    def changed(item: AnyObject) -> object:
        if isinstance(item, SceneObject):
            roles = {role: getattr(item, role) for role in ("pinned", "removed", "pasted")}
            return item.model_copy(update={role: each_of(roles[role]) for role in roles})
        return relabel(item) if isinstance(item, Labelled) and item.label == name else item

    def each_of(items: tuple) -> tuple:
        return tuple(filter(None, map(changed, items)))

    objects = each_of(document.objects)
    update = {"objects": objects, "by_sample": document.by_sample}
    if (prelabel := document.prelabel) and (gone := len(document.objects) - len(objects)):
        left = max(0, prelabel.objects - gone)  # or it would count as corrected by a person
        update["prelabel"] = prelabel.model_copy(update={"objects": left})
    return document.model_copy(update=update)
