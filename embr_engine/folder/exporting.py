"""Writing a folder's annotations in another tool's format."""

import os
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import reduce
from pathlib import Path

from embr_engine.base.errors import EmbrError, check_choice
from embr_engine.base.files import UnwritableError
from embr_engine.base.outputs import Outputs, read_record
from embr_engine.base.progress import Cancelled, Progress, no_progress
from embr_engine.base.wording import first_few
from embr_engine.folder.export_choice import ExportChoice, HeldBack, bare_boxes, confidence
from embr_engine.formats import coco, labelme, voc, yolo
from embr_engine.formats.exchange import Instance, Labelled, Report, survey_photos, writing
from embr_engine.formats.target import Target, Writer, distinct_stems, folded
from embr_engine.imaging.image import load_image
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.networks.cues import kind_of
from embr_engine.project.classes import PERSON_CLASS, ClassList
from embr_engine.project.document import Document
from embr_engine.project.mask_settings import mask_settings
from embr_engine.project.scan import ANNOTATIONS_FOLDER, EXPORT_JOB, exported_without_digests
from embr_engine.project.scenes import shown_segments
from embr_engine.project.store import Store
from embr_engine.project.summary import Summary
from embr_engine.tasks.masks.task import MASKS, complete, exact_mask, needs_solver
from embr_engine.tasks.poses.task import POSES

MASK_WRITERS = {
    "coco": coco.WRITER,
    "voc": voc.WRITER,
    "labelme": labelme.WRITER,
    "yolo": yolo.WRITER,
}
POSE_WRITERS = {"coco-keypoints": coco.POSE_WRITER, "yolo-pose": yolo.POSE_WRITER}
WRITERS = MASK_WRITERS | POSE_WRITERS

_ONE_FILE_WRITERS = coco.WRITER, coco.POSE_WRITER
_OTHER_KIND_NOTE = "Objects left out, of a kind that no format holds"
_EMPTY_NOTE = "Objects left out because they cover no pixel"


def export_annotations(
    store: Store,
    format_name: str,
    out: Path | str,
    accepted_only: bool = False,
    progress: Progress = no_progress,
    *,
    include_unreviewed: bool = False,
) -> Report:
    """Export what people made, accepted or imported into ``out``, in a format of ``WRITERS``.

    Raises EmbrError, before anything is written, if there is nothing to export or a file is in
    the way. What an earlier export in this format wrote, and this one does not, is removed.
    The folder's own annotations are only read, but for what ``survey_photos`` does.
    """
    check_choice("format", format_name, tuple(WRITERS))
    writer = WRITERS[format_name]
    # The two kinds of YOLO write the same files, so one replaces the other.
    job = f"{EXPORT_JOB} --format {'yolo' if writer is yolo.POSE_WRITER else format_name}"
    report = Report("Exported", writer.name)
    keys = survey_photos(store, report, progress)
    choice = ExportChoice(
        of_poses=format_name in POSE_WRITERS,
        include_unreviewed=include_unreviewed,
        holds_boxes=writer in (coco.WRITER, labelme.WRITER),
    )
    summaries = _annotated(store, keys, accepted_only, choice.of_poses, report)
    choice, summaries = _sift(store, summaries, choice, writer is yolo.WRITER, report)
    if not summaries:
        lines = _why_nothing(store, accepted_only, choice.of_poses, report)
        raise EmbrError("\n".join([*lines, *_stale_warning(Path(out), job)]))
    target = _plan(store, summaries, Path(out).resolve(), choice.of_poses, report)
    photos = {store.photo_path(key) for key in keys}
    with ExitStack() as held:
        try:
            planned = _checked_paths(target, writer.planned_files(target), photos)
            outputs = Outputs(target.out, job, planned, advice="export to another folder")
            held.enter_context(outputs)
        except EmbrError as refusal:  # labels may have followed their photos by now
            raise type(refusal)("\n".join([str(refusal), *report.remark_lines()])) from refusal
        try:
            _write(store, writer, target, choice, progress)
        except (Cancelled, UnwritableError) as error:
            if writer in _ONE_FILE_WRITERS:
                report = Report("Exported", writer.name, problems=report.problems)
            if isinstance(error, UnwritableError):
                report.stop(error)
            else:
                report.cancelled = True
        else:
            with report.attempt():
                _remove_stale(outputs, job, photos, report)
    return report


def _foreign_note(of_poses: bool) -> str:
    kind, formats = ("Masks", MASK_WRITERS) if of_poses else ("Poses", POSE_WRITERS)
    return f"{kind} left out, which need one of the formats {', '.join(formats)}"


def _annotated(
    store: Store, keys: list[str], accepted_only: bool, of_poses: bool, report: Report
) -> dict[str, Summary]:
    """The photos that have objects of this kind, or are examples of having none."""
    summaries = {}
    for key in keys:
        summary = store.summary(key)
        if summary.problem:
            report.problems.append(summary.problem)
        elif accepted_only and summary.status != "accepted":
            report.notes["Photos left out as not accepted"] += summary.status != "new"
        elif summary.status != "new" or summary.labels:
            report.notes[_foreign_note(of_poses)] += summary.masks if of_poses else summary.poses
            report.notes[_OTHER_KIND_NOTE] += summary.others
            has_own = summary.poses if of_poses else summary.masks or summary.scene
            # A photo that has only other kinds is no example of an empty one.
            if has_own or not (summary.labels or summary.scene):
                summaries[key] = summary
            elif summary.others:
                report.notes["Photos left out, as this format holds none of their objects"] += 1
    return summaries


def _sift(
    store: Store, summaries: dict[str, Summary], choice: ExportChoice, is_yolo: bool, report: Report
) -> tuple[ExportChoice, dict[str, Summary]]:
    """The choice as it holds for this folder, and the photos that it does not hold back."""
    is_pending = any(summary.pending for summary in summaries.values())
    if is_pending and choice.include_unreviewed and not choice.of_poses:
        choice = replace(choice, can_solve_boxes=mask_settings(store).is_shipped)
    reasons: dict[str, HeldBack | None] = {}
    only_boxes, has_masks = [], False
    for key, summary in summaries.items():
        with report.attempt():
            document = store.open(key).document
            reasons[key] = choice.held_back(document)
            if reasons[key] is HeldBack.BOX and len(bare_boxes(document)) == summary.masks:
                only_boxes.append(key)
            has_masks |= reasons[key] is None and summary.masks > 0
    # YOLO's trainers read a data set of boxes, or one of masks, but misread a mixture.
    if is_yolo and not has_masks:
        choice = replace(choice, holds_boxes=True)
        reasons |= dict.fromkeys(only_boxes)
    report.held_back.update(reason.value for reason in reasons.values() if reason)
    if set(reasons.values()) - {None, HeldBack.UNSOLVED}:
        report.advice = (
            "Review them in the window, or export them too with --include-unreviewed "
            "(“Include unreviewed” in the window)."
        )
    return choice, {key: summaries[key] for key, reason in reasons.items() if reason is None}


def _why_nothing(store: Store, accepted_only: bool, of_poses: bool, report: Report) -> list[str]:
    which = "accepted" if accepted_only else "annotated"
    nothing = f"{store.folder} has no {which} photos to export."
    if (report.problems or report.notes[_OTHER_KIND_NOTE]) and not report.held_back:
        nothing = f"{store.folder} has no {which} photos that can be exported."
    elif report.held_back:
        nothing = f"Nothing was exported: every {which} photo in {store.folder} is held back."
    elif report.notes[_foreign_note(of_poses)]:
        kind, formats = ("masks", MASK_WRITERS) if of_poses else ("poses", POSE_WRITERS)
        nothing = (
            f"The {which} photos in {store.folder} have only {kind}. "
            f"Export those in one of the formats {', '.join(formats)}."
        )
    if others := report.notes[_OTHER_KIND_NOTE]:
        nothing += f"\n{_OTHER_KIND_NOTE}: {others:,}."
    return [nothing, *report.held_back_lines(), *report.remark_lines(), *report.problems]


def _stale_warning(out: Path, job: str) -> list[str]:
    files = (name for name, written in read_record(out).items() if written.job == job)
    if not any(os.path.lexists(out / name) for name in files):
        return []
    return [f"{out} still holds an earlier export, which is now out of date. Do not train on it."]


def _plan(
    store: Store, summaries: dict[str, Summary], out: Path, of_poses: bool, report: Report
) -> Target:
    classes, keys = ClassList(), list(summaries)
    with report.attempt():  # the objects carry their own class names
        classes = store.classes()
    classes = classes.with_names(label for each in summaries.values() for label in each.labels)
    skeletons = _skeletons(store, keys, classes, report) if of_poses else {}
    classes = classes.with_names(skeletons)
    coco_ids = {key: summary.coco_id for key, summary in summaries.items()}
    return Target(out, store.folder, distinct_stems(keys), coco_ids, classes, report, skeletons)


def _skeletons(
    store: Store, keys: list[str], classes: ClassList, report: Report
) -> dict[str, Skeleton]:
    """For each class of poses, one skeleton that has all their joints."""
    found = {entry.name: [entry.skeleton] for entry in classes.classes if entry.skeleton}
    for key in keys:
        with suppress(EmbrError):  # it is reported when its turn comes
            for item in store.open(key).document.poses:
                if item.skeleton not in found.setdefault(item.label, []):
                    found[item.label].append(item.skeleton)
    note = "Classes whose poses have different skeletons, which were merged"
    report.notes[note] = sum(len(skeletons) > 1 for skeletons in found.values())
    merged = {name: reduce(Skeleton.merged, found[name]) for name in classes.names if name in found}
    return merged or {PERSON_CLASS: POSES.default_model.skeleton}


def _checked_paths(target: Target, names: list[str], photos: set[Path]) -> list[Path]:
    out = target.out
    if ANNOTATIONS_FOLDER in out.parts:
        raise EmbrError(f"{out} is where EMBR keeps its own files. Export to another folder.")
    if twice := [name for name, uses in Counter(map(folded, names)).items() if uses > 1]:
        raise EmbrError(f"Two photos would both be written as {first_few(twice)}. Rename one.")
    if taken := [name for name in names if out / name in photos]:
        raise EmbrError(
            f"Exporting would overwrite photos in {out}: {first_few(taken, 5)}. "
            "Export to another folder."
        )
    return [out / name for name in names]


def _write(
    store: Store,
    writer: Writer,
    target: Target,
    choice: ExportChoice,
    progress: Progress,
) -> None:
    report = target.report
    with writer.open(target) as write:
        for done, key in enumerate(target.stems):
            progress(done, len(target.stems))
            with report.attempt():
                document = store.open(key).document
                if choice.held_back(document):
                    raise EmbrError(f"{key} was changed during the export. Export again.")
                notes: Counter[str] = Counter()
                if choice.of_poses:
                    photo = _poses(key, document, target, notes)
                else:
                    photo = _masks(store, key, document, target, choice, notes)
                if writer is not coco.WRITER:
                    kept = [item for item in photo.instances if not item.is_empty]
                    notes[_EMPTY_NOTE] += len(photo.instances) - len(kept)
                    photo = replace(photo, instances=kept)
                with writing():
                    write(photo)
                report.photos += 1
                report.objects += len(photo.instances) + len(photo.poses)
                report.poses += len(photo.poses)
                notes["Flagged photos included"] += document.status == "flagged"
                report.notes.update(notes)
    with suppress(Cancelled):  # too late
        progress(len(target.stems), len(target.stems))


def _remove_stale(outputs: Outputs, job: str, photos: set[Path], report: Report) -> None:
    out = outputs.folder
    record = read_record(out)

    def is_in_use(path: Path) -> bool:
        """An exported copy of a photo may since have been opened and labelled."""
        document = path.parent / ANNOTATIONS_FOLDER / f"{path.name}.json"
        return path in photos or os.path.lexists(document)

    if changed := outputs.remove_stale(keep=is_in_use):
        names = first_few([path.relative_to(out).as_posix() for path in changed], 5)
        note = f"Files of an earlier export that stay in {out}, as they were edited ({names})"
        report.notes[note] += len(changed)
    others = {
        name for name, by in record.items() if by.job != job and by.job.startswith(EXPORT_JOB)
    }
    report.notes[f"Files of an export in another format that stay in {out}"] += sum(
        os.path.lexists(out / name) for name in others
    )
    report.notes[f"Files that an earlier EMBR exported to {out}, for you to delete"] += sum(
        os.path.lexists(out / name) for name in exported_without_digests(out).difference(record)
    )


def _poses(key: str, document: Document, target: Target, notes: Counter[str]) -> Labelled:
    for item in document.poses:
        skeleton = target.skeletons.get(item.label)
        if skeleton is None or None in skeleton.places_of(item.skeleton.joints):
            raise EmbrError(f"{key} was given a new kind of pose during the export. Export again.")
    poses = [item for item in document.poses if item.labelled or item.start]
    notes["Poses left out because they have no labelled joint"] += len(document.poses) - len(poses)
    unreviewed = {item.id for item in document.unreviewed}
    scores = {item.id: confidence(item) for item in poses if item.id in unreviewed}
    notes["Unreviewed machine labels included"] += len(scores)
    return Labelled(key, document.shape, [], poses=poses, pose_scores=scores)


def _masks(
    store: Store,
    key: str,
    document: Document,
    target: Target,
    choice: ExportChoice,
    notes: Counter[str],
) -> Labelled:
    boxes = {item.id for item in bare_boxes(document)}
    unreviewed = boxes | {item.id for item in document.unreviewed}
    document = _with_masks(store, key, document, choice.include_unreviewed, notes)
    instances = []
    for segment, mask in shown_segments(document):
        instances.append(Instance(segment.label, mask))
        if document.scene and document.scene.id in unreviewed:
            score = confidence(document.scene) if segment.score is None else segment.score
            instances[-1] = replace(instances[-1], score=score and min(max(score, 0), 1))
            notes["Unreviewed machine labels included"] += 1
    for item in document.masks:
        if item.id in boxes and not choice.include_unreviewed:
            instances.append(Instance(item.label, None, item.crowd, item.box))
            notes["Imported boxes written as boxes, as nobody has reviewed a mask for them"] += 1
        # An imported object is kept even if it came empty, so that COCO's count is the same.
        elif item.mask and (not item.mask.is_empty or item.mask == item.start):
            score = confidence(item) if item.id in unreviewed else None
            instances.append(Instance(item.label, item.mask, item.crowd, score=score))
            notes["Unreviewed machine labels included"] += item.id in unreviewed
        else:
            notes[_EMPTY_NOTE] += 1
    if not {item.label for item in instances} <= set(target.classes.names):
        raise EmbrError(f"{key} was given a new class during the export. Export again.")
    return Labelled(key, document.shape, instances)


def _with_masks(
    store: Store, key: str, document: Document, solves_boxes: bool, notes: Counter[str]
) -> Document:
    """Of what needs the solver only imported boxes get here: the rest holds its photo back."""
    pending = [item for item in document.masks if item.state == "pending"]
    if solves_boxes and (count := sum(map(needs_solver, pending))):
        cues = mask_settings(store).cues
        image = load_image(store.photo_path(key))
        try:
            document = complete(document, image, MASKS.default_model.with_cues(cues))
        except EmbrError as error:
            raise EmbrError(
                f"{key} needs {kind_of(cues)} cues for the masks of its boxes. {error}"
            ) from error
        notes[f"Masks made just now from imported boxes, with {kind_of(cues)} cues"] += count
        return document
    for item in pending:
        if not needs_solver(item):
            mask = exact_mask(item, document.shape)
            document = document.with_object(item.model_copy(update={"mask": mask}))
    return document
