"""Joining a folder's classes with those of imported files, and of folders above and below."""

from collections.abc import Mapping, Sequence

from embr_engine.formats.provenance import Header, checksum
from embr_engine.project.classes import ClassList, LabelClass, palette_colour
from embr_engine.project.store import Store


def classes_in_use(store: Store) -> ClassList:
    """The folder's list or, if it has none, those under which its photos were labelled."""
    for folder in (store.folder, *store.folder.parents):
        if (classes := store.of_folder(folder).classes()).classes:
            return classes
    for key in store.class_lists():
        below = store.of_folder(store.photo_path(key).parent).classes()
        classes = with_declared(classes, below.classes) if classes.classes else below
    return classes


def with_declared(classes: ClassList, declared: Sequence[LabelClass]) -> ClassList:
    """Classes keep their place and colour, and take ids or a skeleton where they have none."""
    colours = {entry.name: entry.colour for entry in declared if entry.colour != palette_colour(0)}
    classes = classes.with_names((entry.name for entry in declared), colours)
    merged = {entry.name: entry for entry in classes.classes}
    for entry in declared:
        known = merged[entry.name]
        changes: dict[str, object] = {
            "skeleton": known.skeleton or entry.skeleton,
            "imported": entry.imported | known.imported,
        }
        if known.coco_id is None and entry.coco_id is not None:
            changes |= {"coco_id": entry.coco_id, "supercategory": entry.supercategory}
        merged[entry.name] = known.model_copy(update=changes)
    return classes.with_classes(merged.values())


def with_headers(
    classes: ClassList, headers: Sequence[Header], labels_now: Mapping[str, set[str]]
) -> ClassList:
    """With the classes of imports that were made while another folder was open, in their order.

    ``labels_now`` has the present classes of the objects that each checksum of a name once had.
    """
    records = {record for entry in classes.numbered for record in entry.imported.items()}
    declared = [entry for header in headers for entry in header.classes]
    names, own = {entry.name for entry in declared}, set(classes.names)
    lacking = []
    for entry in declared:
        if records.intersection(entry.imported.items()):  # it may be renamed or deleted
            continue
        now = labels_now.get(checksum(entry.name), set())
        if entry.name not in own and len(now) == 1 and not now & names:
            entry = entry.model_copy(update={"name": min(now)})
        if entry.imported or not now - {entry.name}:
            lacking.append(entry)
    if records or not any(entry.imported for entry in lacking):
        return with_declared(classes, lacking) if lacking else classes
    return with_declared(with_declared(ClassList(), lacking), classes.classes)
