"""The first pass of an export: which photos it takes, and their classes, skeletons and splits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sized
from dataclasses import dataclass, replace
from functools import cache, reduce
from pathlib import Path

from embr_engine.base.errors import EmbrError
from embr_engine.folder.export_choice import ExportChoice, HeldBack, form_of
from embr_engine.folder.imported_classes import classes_in_use, with_headers
from embr_engine.formats.exchange import Report
from embr_engine.formats.provenance import Header, had_label, header_digests, load_header
from embr_engine.formats.registry import WRITERS
from embr_engine.formats.splits import assign_splits, split_of_folders
from embr_engine.formats.target import AREAS, Target, distinct_stems
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.imaging.video import MANIFEST
from embr_engine.project.classes import IGNORE, PERSON_CLASS, ClassList
from embr_engine.project.document import Document, Status
from embr_engine.project.mask_settings import mask_settings
from embr_engine.project.objects import AnyObject, NamedObject, PoseObject, SceneObject
from embr_engine.project.store import Store
from embr_engine.project.summary import labels_of
from embr_engine.tasks.poses.task import POSES

OTHER_KIND_NOTE = "Objects left out, of a kind that no format holds"
NOUNS = {
    **{"mask": "masks", "box": "boxes", "oriented_box": "oriented boxes", "polygon": "polygons"},
    **{"polyline": "lines", "point": "points", "pose": "poses"},
}


@dataclass(frozen=True, slots=True)
class _Photo:
    """What the plan needs of a document, which is too large to keep."""

    reason: HeldBack | None
    reason_among_boxes: HeldBack | None  # if the export should have no outline
    has_outlines: bool
    labels: tuple[str, ...]
    skeletons: tuple[tuple[str, Skeleton], ...]
    split: str | None
    headers: tuple[str, ...]
    is_tracked: bool


def formats_of(form: str) -> str:
    """The best known that hold it."""
    return " or ".join([name for name, writer in WRITERS.items() if form in writer.holds][:2])


class Survey:
    """The photos that have objects for the format, or are examples of having none."""

    def __init__(self, store: Store, choice: ExportChoice, report: Report) -> None:
        self._store, self._report, self.choice = store, report, choice
        self.photos: dict[str, _Photo] = {}
        self.left_out: Counter[str] = Counter()  # objects, by their form
        self._labels_now: dict[str, set[str]] = defaultdict(set)  # by ``had_label``
        self._skeletons: dict[Skeleton, Skeleton] = {}  # so that equal ones share their memory
        self._own_files: dict[str, bool] = {}  # by the digests of their headers
        self._has_settings = False

    def read(self, keys: list[str], accepted_only: bool) -> None:
        report = self._report
        for key in keys:
            with report.attempt():
                if document := self._wanted(key, accepted_only):
                    self._add(key, document)
        for form, count in self.left_out.items():
            which = f"{NOUNS[form].capitalize()} left out, which need a format such as"
            report.notes[f"{which} {formats_of(form)}"] += count
        self._hold_back()

    def _wanted(self, key: str, accepted_only: bool) -> Document | None:
        """A photo that cannot be opened is a problem only if it would have been exported."""
        try:
            document = self._store.open(key).document
        except EmbrError:
            summary = self._store.summary(key)
            if summary.problem or self._is_wanted(summary.status, summary.labels, accepted_only):
                raise
            return None
        return (
            document if self._is_wanted(document.status, document.objects, accepted_only) else None
        )

    def _is_wanted(self, status: Status, objects: Sized, accepted_only: bool) -> bool:
        if accepted_only and status != "accepted":
            self._report.notes["Photos left out as not accepted"] += status != "new"
            return False
        return status != "new" or len(objects) > 0

    def _add(self, key: str, document: Document) -> None:
        own = [item for item in document.objects if self._is_written(item)]
        # A photo that has only other kinds is no example of an empty one.
        has_only_others = not own and not all(map(self.choice.is_void, document.objects))
        if has_only_others and not any(self._is_own_file(key, d) for d in header_digests(document)):
            self._report.notes["Photos left out, as this format holds none of their objects"] += 1
            return
        choice = self.choice
        if not self._has_settings and any(choice.fate(item) == "unsolved" for item in own):
            can_solve = not choice.include_unreviewed or mask_settings(self._store).is_shipped
            choice = self.choice = replace(choice, can_solve_boxes=can_solve)
            self._has_settings = True
        for item in document.objects:
            if isinstance(item, NamedObject) and item.imported:
                self._labels_now[had_label(item)].add(item.label)
        poses = [item for item in own if isinstance(item, PoseObject)]
        reason = choice.held_back(document)
        self.photos[key] = _Photo(
            reason,
            replace(choice, has_only_boxes=True).held_back(document) if reason else None,
            any(form_of(item) in AREAS - {"box"} for item in own),
            tuple(dict.fromkeys(label for item in own for label in labels_of(item))),
            tuple((p.label, self._skeletons.setdefault(p.skeleton, p.skeleton)) for p in poses),
            document.split,
            tuple(header_digests(document)),
            any(getattr(item, "track", None) for item in own),
        )

    def _is_own_file(self, key: str, digest: str) -> bool:
        if digest not in self._own_files:
            header = load_header(self._store, key, digest)
            self._own_files[digest] = bool(header and self.choice.writer.is_own_file(header))
        return self._own_files[digest]

    def _is_written(self, item: AnyObject) -> bool:
        if self.choice.fate(item) != "left out":
            return True
        if self.choice.is_void(item):
            note = f"Regions labelled {item.label} left out, as they are no objects"
            self._report.notes[note] += 1
        elif (form := form_of(item)) in NOUNS:
            self.left_out[form] += (
                len(item.pasted + item.pinned) if isinstance(item, SceneObject) else 1
            )
        else:
            self._report.notes[OTHER_KIND_NOTE] += 1
        return False

    def _hold_back(self) -> None:
        reasons = {key: photo.reason for key, photo in self.photos.items()}
        # YOLO's trainers read a data set of boxes, or one of outlines, but misread a mixture.
        if self.choice.writer.holds_boxes_alone and not any(
            photo.has_outlines and not photo.reason_among_boxes for photo in self.photos.values()
        ):
            self.choice = replace(self.choice, has_only_boxes=True)
            reasons = {key: photo.reason_among_boxes for key, photo in self.photos.items()}
        self._report.held_back.update(reason.value for reason in reasons.values() if reason)
        if set(reasons.values()) - {None, HeldBack.UNSOLVED}:
            self._report.advice = (
                "Review them in the window, or export them too with --include-unreviewed "
                "(“Include unreviewed” in the window)."
            )
        self.photos = {key: photo for key, photo in self.photos.items() if not reasons[key]}

    def target(self, out: Path, val_share: float) -> Target:
        store, report, writer = self._store, self._report, self.choice.writer
        headers, classes = self._headers(), ClassList()
        with report.attempt():  # the objects carry their own class names
            classes = classes_in_use(store)
        classes = with_headers(classes, [header for header, _ in headers], self._labels_now)
        labels = dict.fromkeys(label for photo in self.photos.values() for label in photo.labels)
        if IGNORE not in labels and (void := classes.find(IGNORE)) and not void.imported:
            classes = classes.without([IGNORE])
        classes = classes.with_names(labels)
        skeletons = self._merged_skeletons(classes) if self.choice.of_poses else {}
        splits = {key: photo.split for key, photo in self.photos.items() if photo.split}
        if writer.needs_splits:
            splits = self._all_splits(val_share)
        own = [(header, keys) for header, keys in headers if header.format == writer.format]
        stems, classes = distinct_stems(list(self.photos)), classes.with_names(skeletons)
        return Target(out, store.folder, stems, classes, report, skeletons, splits, own)

    def _headers(self) -> list[tuple[Header, list[str]]]:
        keys = defaultdict(list)
        for key, photo in self.photos.items():
            for digest in photo.headers:
                keys[digest].append(key)
        found = []
        for digest, own in keys.items():
            with self._report.attempt():
                beside = {key.rpartition("/")[0]: key for key in own}.values()
                loaded = (load_header(self._store, key, digest) for key in beside)
                if header := next(filter(None, loaded), None):
                    found.append((header, own))
                else:
                    note = (
                        f"Imported files whose licences and classes (import-{digest}.json) are gone"
                    )
                    self._report.notes[note] += 1
        return found

    def _merged_skeletons(self, classes: ClassList) -> dict[str, Skeleton]:
        """For each class of poses, one skeleton that has all their joints."""
        found = {entry.name: {entry.skeleton: None} for entry in classes.classes if entry.skeleton}
        for photo in self.photos.values():
            for label, skeleton in photo.skeletons:
                found.setdefault(label, {})[skeleton] = None
        if person := self.choice.writer.person:
            people = [name for name, own in found.items() if any(each.is_human for each in own)]
            return dict.fromkeys(people or [PERSON_CLASS], person)
        note = "Classes whose poses have different skeletons, which were merged"
        self._report.notes[note] = sum(len(skeletons) > 1 for skeletons in found.values())
        names = [name for name in classes.names if name in found]
        merged = {name: reduce(Skeleton.merged, found[name]) for name in names}
        return merged or {PERSON_CLASS: POSES.default_model.skeleton}

    def _all_splits(self, val_share: float) -> dict[str, str]:
        """Beside imported splits, a photo in a folder such as ``val`` belongs to that one."""
        photos, root = self.photos, self._store.folder
        has_splits = any(photo.split for photo in photos.values())
        imported = {
            key: photo.split or (split_of_folders(key.split("/")[:-1]) if has_splits else None)
            for key, photo in photos.items()
        }
        tracked = set(_folders(key for key, photo in photos.items() if photo.is_tracked))

        @cache
        def is_video(folder: str) -> bool:
            path = root / folder
            return folder in tracked or path.suffix == ".frames" or (path / MANIFEST).exists()

        folders = zip(photos, _folders(photos), strict=True)
        videos = {key: f"{folder}/" for key, folder in folders if is_video(folder)}
        return assign_splits(imported, videos, val_share, self._report.notes)


def _folders(keys: Iterable[str]) -> list[str]:
    return [key.rpartition("/")[0] for key in keys]
