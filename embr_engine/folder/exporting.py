"""Writing a folder's annotations in another tool's format."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from embr_engine.base.errors import EmbrError, check_choice
from embr_engine.base.files import UnwritableError
from embr_engine.base.outputs import Outputs, read_record
from embr_engine.base.progress import Cancelled, Progress, no_progress
from embr_engine.base.wording import first_few
from embr_engine.folder.export_choice import ExportChoice
from embr_engine.folder.export_objects import exported_photo
from embr_engine.folder.export_plan import NOUNS, OTHER_KIND_NOTE, Survey, formats_of
from embr_engine.formats.exchange import Labelled, Report, survey_photos, writing
from embr_engine.formats.registry import WRITERS
from embr_engine.formats.splits import DEFAULT_VAL_SHARE
from embr_engine.formats.target import Target, folded
from embr_engine.imaging.image import write_frame
from embr_engine.project.scan import ANNOTATIONS_FOLDER, EXPORT_JOB, exported_without_digests
from embr_engine.project.store import Store

UNWRITTEN_FRAMES_NOTE = (
    "Frames without an image file, as their folder is read-only or full (YOLO formats copy them)"
)


def export_annotations(
    store: Store,
    format_name: str,
    out: Path | str,
    accepted_only: bool = False,
    progress: Progress = no_progress,
    *,
    include_unreviewed: bool = False,
    val_share: float = DEFAULT_VAL_SHARE,
) -> Report:
    """Export what people made, accepted or imported into ``out``, in a format of ``WRITERS``.

    In a format for training, ``val_share`` of the photos without a split go to validation.
    Raises EmbrError, before anything is written, if there is nothing to export or a file is in
    the way. What an earlier export in this format wrote, and this one does not, is removed.
    The folder's own annotations are only read, but for what ``survey_photos`` does.
    """
    check_choice("format", format_name, tuple(WRITERS))
    if not 0 <= val_share < 1:
        raise EmbrError(f"The validation share is {val_share:g}, and should be from 0 to below 1.")
    writer = WRITERS[format_name]
    job = f"{EXPORT_JOB} --format {writer.job or format_name}"
    report = Report("Exported", writer.name)
    keys = survey_photos(store, report, progress)
    survey = Survey(store, ExportChoice(writer, include_unreviewed), report)
    survey.read(keys, accepted_only)
    if not survey.photos:
        lines = _why_nothing(store, accepted_only, survey.left_out, report)
        raise EmbrError("\n".join([*lines, *_stale_warning(Path(out), job)]))
    target = survey.target(Path(out).resolve(), val_share)
    photos = {store.photo_path(key) for key in keys}
    with ExitStack() as held:
        try:
            planned = _checked_paths(target, writer.planned_files(target), photos)
            outputs = Outputs(target.out, job, planned, advice="export to another folder")
            held.enter_context(outputs)
        except EmbrError as refusal:  # labels may have followed their photos by now
            raise type(refusal)("\n".join([str(refusal), *report.remark_lines()])) from refusal
        try:
            _write(store, target, survey.choice, progress)
        except (Cancelled, UnwritableError) as error:
            if writer.is_one_file:
                report = Report("Exported", writer.name, problems=report.problems)
            if isinstance(error, UnwritableError):
                report.stop(error)
            else:
                report.cancelled = True
        else:
            with report.attempt():
                _remove_stale(outputs, job, photos, report)
    return report


def _why_nothing(
    store: Store, accepted_only: bool, left_out: Counter[str], report: Report
) -> list[str]:
    which = "accepted" if accepted_only else "annotated"
    nothing = f"{store.folder} has no {which} photos to export."
    if (report.problems or report.notes[OTHER_KIND_NOTE]) and not report.held_back:
        nothing = f"{store.folder} has no {which} photos that can be exported."
    elif report.held_back:
        nothing = f"Nothing was exported: every {which} photo in {store.folder} is held back."
    elif left_out:
        forms = [form for form, _ in left_out.most_common()]
        kinds = " and ".join(NOUNS[form] for form in forms)
        nothing = (
            f"The {which} photos in {store.folder} have only {kinds}. "
            f"Export {NOUNS[forms[0]]} in a format such as {formats_of(forms[0])}."
        )
    if others := report.notes[OTHER_KIND_NOTE]:
        nothing += f"\n{OTHER_KIND_NOTE}: {others:,}."
    return [nothing, *report.held_back_lines(), *report.remark_lines(), *report.problems]


def _stale_warning(out: Path, job: str) -> list[str]:
    files = (name for name, written in read_record(out).items() if written.job == job)
    if not any(os.path.lexists(out / name) for name in files):
        return []
    return [f"{out} still holds an earlier export, which is now out of date. Do not train on it."]


def _checked_paths(target: Target, names: list[str], photos: set[Path]) -> list[Path]:
    out = target.out
    if ANNOTATIONS_FOLDER in out.parts:
        raise EmbrError(f"{out} is where EMBR keeps its own files. Export to another folder.")
    if twice := [name for name, uses in Counter(map(folded, names)).items() if uses > 1]:
        raise EmbrError(f"Two photos would both be written as {first_few(twice)}. Rename one.")
    paths = [out / name for name in names]
    if taken := [name for name, path in zip(names, paths, strict=True) if path in photos]:
        raise EmbrError(
            f"Exporting would overwrite photos in {out}: {first_few(taken, 5)}. "
            "Export to another folder."
        )
    return paths


def _write(store: Store, target: Target, choice: ExportChoice, progress: Progress) -> None:
    report, labels = target.report, set(target.classes.names)
    copies_photos = choice.writer.job == "yolo" and not store.folder.is_relative_to(target.out)
    copies_photos |= choice.writer.brings_photos
    with choice.writer.open(target) as write:
        for done, key in enumerate(target.stems):
            progress(done, len(target.stems))
            with report.attempt():
                document = store.open(key).document
                if choice.held_back(document):
                    raise EmbrError(f"{key} was changed during the export. Export again.")
                notes: Counter[str] = Counter()
                photo = exported_photo(store, key, document, choice, notes)
                _check_planned(photo, labels, target, choice)
                with writing(), _trusting_records(photo):
                    write(photo)
                if not copies_photos:
                    _write_frame(store.photo_path(key), report)
                report.photos += 1
                report.objects += len(photo.objects)
                report.poses += len(photo.poses)
                notes["Flagged photos included"] += document.status == "flagged"
                report.notes.update(notes)
    with suppress(Cancelled):  # too late
        progress(len(target.stems), len(target.stems))


@contextmanager
def _trusting_records(photo: Labelled) -> Iterator[None]:
    """A writer takes what an import kept to be as the import left it, and fails where it is not."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        has_records = photo.imported or any(item.imported for item in photo.objects)
        if isinstance(error, EmbrError) or not has_records:
            raise
        raise EmbrError(
            f"{photo.key}: what its import kept seems damaged ({error!r:.80}). Import it again, "
            "or export in another format."
        ) from error


def _remove_stale(outputs: Outputs, job: str, photos: set[Path], report: Report) -> None:
    out = outputs.folder
    record = outputs.record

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


def _write_frame(photo: Path, report: Report) -> None:
    """The labels name a frame of a video or a stack by its path, so a trainer needs it there."""
    try:
        write_frame(photo)
    except UnwritableError:
        report.notes[UNWRITTEN_FRAMES_NOTE] += 1


def _check_planned(photo: Labelled, labels: set[str], target: Target, choice: ExportChoice) -> None:
    if not {item.label for item in photo.objects} <= labels:
        raise EmbrError(f"{photo.key} was given a new class during the export. Export again.")
    for item in photo.poses if target.skeletons else ():
        skeleton = target.skeletons.get(item.label)
        if not skeleton or not (
            choice.writer.person or None not in skeleton.places_of(item.skeleton.joints)
        ):
            raise EmbrError(
                f"{photo.key} was given a new kind of pose during the export. Export again."
            )
