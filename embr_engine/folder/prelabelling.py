"""Learning from a folder's accepted photos, and labelling those that nobody has worked on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from embr_engine.base import fingerprints
from embr_engine.base.cache import cache_key, recall, remember
from embr_engine.base.errors import EmbrError
from embr_engine.base.files import UnwritableError
from embr_engine.base.progress import Checkpoint, Progress, in_stage, no_progress
from embr_engine.base.wording import counted, first_few
from embr_engine.base.workers import Compute, Workers, naming
from embr_engine.fewshot.learner import Detector, Example, Findings, Found, Photo
from embr_engine.folder.examples import balanced, read_examples, readable_photos, summarise
from embr_engine.folder.next_photos import taught_by
from embr_engine.folder.pose_learning import (
    FindingsWithPoses,
    LearnedPoses,
    first_frames_advice,
    learn_folder_poses,
)
from embr_engine.imaging.clips import photo_digest
from embr_engine.imaging.image import load_image
from embr_engine.networks.cues import DeepCues, kind_of
from embr_engine.project.classes import ClassList
from embr_engine.project.document import Document, Prelabel
from embr_engine.project.objects import MaskObject, NamedObject
from embr_engine.project.opening import open_folder
from embr_engine.project.sample import open_sample
from embr_engine.project.store import ConflictError, DocumentFile, Store
from embr_engine.project.summary import Summary

FEW_OBJECTS = 3  # of a class: with fewer, the user is asked for more
MIN_PHOTOS_TO_RATE = 3  # from fewer, a risk ranks objects but is not shown as their error


class NothingToLearnError(EmbrError):
    """Too little is labelled or accepted."""


@dataclass(frozen=True)
class Learned:
    detector: Detector | None  # of masks
    digest: str  # of all that it was learned from
    cues: DeepCues | None
    photos: int
    counts: Mapping[str, int]  # the objects of each class
    unlearned: Sequence[str]  # classes of the folder's list that no accepted photo has
    poses: LearnedPoses | None = None

    def label(self, image: np.ndarray, checkpoint: Checkpoint = no_progress) -> Findings:
        masks = self.detector.detect(image, checkpoint) if self.detector else Findings((), 0)
        return self.poses.added_to(masks, image, checkpoint) if self.poses else masks

    def lines(self) -> list[str]:
        classes = "1 class" if len(self.counts) == 1 else f"{len(self.counts):,} classes"
        objects, photos = (
            counted(sum(self.counts.values()), "object"),
            counted(self.photos, "photo"),
        )
        lines = [f"Learned {classes} from {objects} on {photos}."]
        if few := [name for name, count in self.counts.items() if count < FEW_OBJECTS]:
            lines.append(f"These have few examples, so label more of them next: {first_few(few)}.")
        if self.unlearned:
            lines.append(
                f"These will not be found until you accept a photo of each: "
                f"{first_few(self.unlearned)}."
            )
        return lines + (self.poses.lines() if self.poses else [])


@dataclass
class PrelabelReport:
    risks: dict[str, float] = field(default_factory=dict)  # of each photo labelled in this run
    objects: int = 0
    kept: int = 0  # photos that had this model's labels already
    lines: list[str] = field(default_factory=list)  # for the user
    problems: list[str] = field(default_factory=list)


def prelabel_folder(
    store: Store, cues: DeepCues | None, workers: Workers, progress: Progress = no_progress
) -> PrelabelReport:
    """Each photo is saved as it is done, and one that has this model's labels is passed over."""
    opened = open_folder(store, progress)
    if not store.is_writable:
        raise EmbrError(f"{store.folder} is read-only. Name another place with --annotations DIR.")
    report = PrelabelReport(lines=opened.notes())
    summaries = summarise(store, opened.keys, progress)
    report.problems += [summary.problem for summary in summaries.values() if summary.problem]
    try:
        learned = learn_folder(store, summaries, cues, report.problems, progress)
    except NothingToLearnError as error:
        advice = _where_to_start(summaries), first_frames_advice(store, summaries, progress)
        said = str(error), *filter(None, advice), *report.problems[:1]
        raise NothingToLearnError(" ".join(said)) from None
    report.lines += learned.lines()
    keys, classes = keys_to_label(store, summaries), store.classes()
    items = [partial(_label_photo, store, key, learned, classes) for key in keys]
    with closing(workers.attempt(items)) as outcomes:
        for done, (index, outcome) in enumerate(outcomes, 1):
            if isinstance(outcome, UnwritableError):
                raise outcome
            if isinstance(outcome, EmbrError):
                report.problems.append(str(outcome))
            elif isinstance(outcome, Prelabel):
                report.risks[keys[index]] = outcome.risk
                report.objects += outcome.objects
            else:
                report.kept += outcome
            progress(done, len(keys), "Pre-labelling")
    report.lines += _outcome_lines(report, is_frozen=open_sample(store) is not None)
    return report


def learn_folder(
    store: Store,
    summaries: Mapping[str, Summary],
    cues: DeepCues | None,
    problems: list[str],
    progress: Progress = no_progress,
) -> Learned:
    """Photos that a sample accepted are not learned from, since nobody has seen them."""
    accepted = {key: summaries[key] for key in taught_by(summaries)}
    examples = read_examples(store, balanced(accepted), problems)
    counts = Counter(known.label for example in examples.values() for known in example.objects)
    poses = learn_folder_poses(store, accepted, cues, problems, progress)
    problems[:] = dict.fromkeys(problems)
    if not (counts or poses):
        raise NothingToLearnError(_why_not(summaries))
    detector, digest, photos = None, "", set(examples)
    if counts:
        others = readable_photos(store, summaries.keys() - accepted.keys())
        detector, digest = learn_examples(store, examples, others, cues, progress)
    if poses:
        counts.update(poses.counts)
        digest, photos = cache_key(digest, poses.labeller.digest), photos | poses.photos
    unlearned = [name for name in store.classes().names if name not in counts]
    return Learned(detector, digest, cues, len(photos), counts, unlearned, poses)


def learn_examples(
    store: Store,
    examples: Mapping[str, Example],
    unlabelled: Sequence[Photo],
    cues: DeepCues | None,
    progress: Progress,
) -> tuple[Detector, str]:
    """With a digest of what it learned from. The cache keeps it, for a run that is resumed."""
    from embr_engine.fewshot.choice import LEARNERS, choose_learner
    from embr_engine.networks.loading import fingerprint

    networks = [fingerprint(cues.sam), fingerprint(cues.dino)] if cues else []
    taught = [
        (photo_digest(store.photo_path(key)), example.objects, example.ignored)
        for key, example in examples.items()
    ]
    digest = cache_key("prelabel", fingerprints.of_engine(), networks, taught)
    if arrays := dict(recall(digest) or {}):
        return LEARNERS[str(arrays.pop("chosen_learner"))].from_arrays(arrays, cues), digest
    chosen = list(examples.values())
    learner = choose_learner(chosen, cues, progress)
    detector = learner.learn(chosen, unlabelled, cues, in_stage(progress, "Learning"))
    remember(digest, detector.to_arrays() | {"chosen_learner": np.array(learner.name)})
    return detector, digest


def keys_to_label(store: Store, summaries: Mapping[str, Summary]) -> list[str]:
    """Only a document can say for sure: see ``is_free``. An open sample freezes its photos."""
    sample = open_sample(store)
    frozen = {key for key, _ in sample.photos} if sample else set()
    return [
        key
        for key, summary in summaries.items()
        if summary.status in ("new", "draft") and not summary.problem and key not in frozen
    ]


def is_free(document: Document) -> bool:
    """Whether nobody has worked on its labels."""
    return document.is_prelabelled or (document.status == "new" and not document.objects)


def _has_labels_of(document: Document, learned: Learned) -> bool:
    return document.prelabel is not None and document.prelabel.model == learned.digest


def learned_draft(
    learned: Learned, classes: ClassList, file: DocumentFile, compute: Compute
) -> Document | None:
    """None if somebody has worked on the photo, or it has this model's labels."""
    if not is_free(file.document) or _has_labels_of(file.document, learned):
        return None
    image = load_image(file.photo)
    with naming(file.photo):
        findings = compute(partial(learned.label, image))
    return prelabelled(file.document, findings, learned, classes)


def prelabelled(
    document: Document, findings: Findings, learned: Learned, classes: ClassList
) -> Document:
    """A free document, with these objects in the place of any earlier guess."""
    is_rated = learned.photos >= MIN_PHOTOS_TO_RATE
    objects: tuple[NamedObject, ...] = tuple(
        found_object(found, number, classes, learned.cues, is_rated)
        for number, found in enumerate(findings.objects, 1)
    )
    if isinstance(findings, FindingsWithPoses):
        objects += tuple(findings.pose_objects(classes))
    left = Prelabel(model=learned.digest, objects=len(objects), risk=_share(findings.risk))
    return document.model_copy(update={"status": "draft", "objects": objects, "prelabel": left})


def found_object(
    found: Found, object_id: int, classes: ClassList, cues: DeepCues | None, is_rated: bool = False
) -> MaskObject:
    return MaskObject(
        id=object_id,
        label=found.label,
        colour=classes.colour_of(found.label),
        source="model",
        state="picked",
        cues=kind_of(cues),
        start=found.mask,
        mask=found.mask,
        cards=found.cards,
        score=_share(found.score),
        risk=_share(found.risk),
        accuracy=_share(1 - found.risk),
        checked=is_rated,
    )


def _share(value: float) -> float:
    return round(min(max(float(value), 0), 1), 4)


def _label_photo(
    store: Store, key: str, learned: Learned, classes: ClassList, compute: Compute
) -> Prelabel | bool:
    """What it left, or else whether the photo had this model's labels already."""
    file = store.open(key)
    if (document := learned_draft(learned, classes, file, compute)) is None:
        return is_free(file.document)
    try:
        file.save(document)
    except ConflictError:  # somebody began work on it meanwhile
        return False
    return document.prelabel or False


def _has_unaccepted_work(summaries: Mapping[str, Summary]) -> bool:
    return any(s.status == "draft" and s.labels and not s.prelabelled for s in summaries.values())


def _why_not(summaries: Mapping[str, Summary]) -> str:
    if not summaries:
        return "There are no photos in this folder."
    if _has_unaccepted_work(summaries):
        return "There is nothing to learn from, since no labelled photo is accepted."
    return "There is nothing to learn from yet."


def _where_to_start(summaries: Mapping[str, Summary]) -> str:
    if not (keys := list(summaries)):
        return ""
    if _has_unaccepted_work(summaries):
        return "Accept those that are complete (Enter in the window), or import them with --accept."
    spread = list(dict.fromkeys(keys[len(keys) * n // 10] for n in (1, 3, 5, 7, 9)))
    return (
        "Label every object on about five photos, and accept each (Enter in the window). "
        f"Start with {first_few(spread)}."
    )


def _outcome_lines(report: PrelabelReport, is_frozen: bool) -> list[str]:
    risks, lines = report.risks, []
    if risks:
        found, photos = counted(report.objects, "object"), counted(len(risks), "photo")
        riskiest = sorted(risks, key=risks.__getitem__, reverse=True)[:5]
        lines.append(f"Pre-labelled {photos} with {found}. Review first: {first_few(riskiest)}.")
    if report.kept:
        lines.append(f"Kept this model's earlier labels on {counted(report.kept, 'photo')}.")
    if is_frozen:
        lines.append("Drafts stay as they are until their sample is judged or discarded.")
    elif not (lines or report.problems):
        lines.append("Every photo has a person's work on it, so none was pre-labelled.")
    return lines
