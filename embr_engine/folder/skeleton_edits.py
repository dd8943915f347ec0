"""Giving a class another skeleton in a whole folder, as one ``BulkEdit`` that keeps its labels."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from embr_engine.base.files import naming_failures
from embr_engine.base.progress import Progress, no_progress
from embr_engine.folder.bulk_edit import BulkEdit
from embr_engine.folder.class_edits import edit_everywhere
from embr_engine.imaging.skeleton import Skeleton, plain_name
from embr_engine.project.classes import ClassList
from embr_engine.project.document import Document
from embr_engine.project.objects import PoseObject, box_around_points
from embr_engine.project.store import Store
from embr_engine.tasks.poses.task import LEARNED_FILE, POSES
from embr_engine.tracking.track_file import track_path

EARLIER_FILE = "pose-model-earlier.npz"

JointChanges = Mapping[str, str | None]  # by a joint's old name, its new one; None removes it


def change_skeleton(
    store: Store,
    label: str,
    skeleton: Skeleton,
    changes: JointChanges,
    progress: Progress = no_progress,
) -> BulkEdit:
    """Joints that ``changes`` does not mention keep their names. The class is added if it is new.

    A track's candidates know joints by their old names, so a renaming drops them. The track keeps
    its poses, and can be searched again.
    """
    tracks = set[tuple[str, int]]()

    def change_document(key: str, document: Document) -> Document:
        for pose in document.poses:
            if pose.label == label:
                document = document.with_object(with_skeleton(pose, skeleton, changes))
                tracks.update([(key[: key.rfind("/") + 1], pose.track)] if pose.track else ())
        return document

    def change_list(key: str, classes: ClassList) -> ClassList:
        is_own = "/" not in key  # a subfolder's list changes only if it has the class
        return classes.with_names([label] * is_own).changed(label, skeleton=skeleton)

    edit = edit_everywhere(store, change_list, change_document, progress)
    if any(new and plain_name(new) != plain_name(old) for old, new in changes.items()):
        for directory, number in tracks:
            with naming_failures("remove", path := track_path(store, directory, number)):
                path.unlink(missing_ok=True)
    return edit


def with_skeleton(pose: PoseObject, skeleton: Skeleton, changes: JointChanges) -> PoseObject:
    """A labelled joint that the skeleton lacks, and that was not removed, stays as an extra one.

    A pose that has labels, and none of the old or new joints, is left as it is.
    """
    plain = {plain_name(old): new for old, new in changes.items()}
    olds = list(map(plain_name, pose.skeleton.joints))
    names = [plain.get(old, name) for old, name in zip(olds, pose.skeleton.joints, strict=True)]
    is_related = any(old in plain for old in olds) or set(skeleton.places_of(olds)) != {None}
    if pose.labelled and not is_related:
        return pose
    sources: dict[str, int] = {}  # by new name
    # A renamed joint has first claim to its name, and any other of that name gets a longer one.
    for joint in sorted(range(len(olds)), key=lambda joint: olds[joint] not in plain):
        if (name := names[joint]) is not None:
            while plain_name(name) in sources:
                name += "_2"
            sources[plain_name(name)], names[joint] = joint, name
    extra = [
        name
        for name, point in zip(names, pose.points, strict=True)
        if name and point and skeleton.places_of([name]) == [None]
    ]
    whole = skeleton.merged(Skeleton(joints=tuple(extra))) if extra else skeleton
    order = [sources.get(plain_name(name)) for name in whole.joints]

    def rearranged(values: tuple, new: object) -> tuple:
        return tuple(new if source is None else values[source] for source in order)

    fields: dict[str, Any] = {
        "skeleton": whole,
        "points": rearranged(pose.points, None),
        "visibility": rearranged(pose.visibility, "visible"),
        "start": pose.start and rearranged(pose.start, None),
        "pins": tuple(joint for joint, source in enumerate(order) if source in pose.pins),
    }
    if pose.box == box_around_points(filter(None, pose.points)):
        fields["box"] = box_around_points(filter(None, fields["points"]))
    if pose.state == "pending" and not whole.is_human:  # no model may be left to answer it
        fields["state"] = "picked"
    return pose.model_copy(update=fields)


def still_fits(learned: Skeleton, skeleton: Skeleton) -> bool:
    """Joints were only added. In another order, two of them may have exchanged their names."""
    places = skeleton.places_of(learned.joints)
    return None not in places and places == sorted(places)  # type: ignore[type-var]


def set_aside_learned(store: Store, labels: set[str]) -> None:
    """Take these classes out of the folder's learned model, whose file is kept under a new name."""
    from embr_engine.tasks.poses.model_file import save_pose_model

    if not ((kept := POSES.learned_model(store)) and kept.kept and kept.learned):
        return
    rest = [replace(each, others=()) for each in kept.learned.classes if each.label not in labels]
    if len(rest) < len(kept.learned.classes):
        with naming_failures("move", kept.kept):
            kept.kept.replace(kept.kept.with_name(EARLIER_FILE))
        if rest:
            model = replace(rest[0], others=tuple(rest[1:]))
            save_pose_model(store.place_to_keep(LEARNED_FILE), model)
