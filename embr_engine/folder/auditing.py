"""Ranking a folder's existing labels by how far they lie from a model's candidates."""

import statistics
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import partial

from embr_engine.base.progress import Progress, in_fold, in_stage, no_progress
from embr_engine.base.workers import Compute, Workers, naming
from embr_engine.fewshot.audit import doubts
from embr_engine.fewshot.close_look import MIN_SIZE, size_of
from embr_engine.fewshot.learner import Detector
from embr_engine.folder.examples import (
    balanced,
    example_of,
    known_objects,
    photo_of,
    read_examples,
    readable_photos,
    shuffled,
    summarise,
)
from embr_engine.folder.pose_auditing import audit_poses
from embr_engine.folder.prelabelling import NothingToLearnError, learn_examples
from embr_engine.folder.second_opinion import reconsidered
from embr_engine.networks.cues import DeepCues
from embr_engine.project.audit import SUSPECT_RISK, Audit, Suspect, box_of, save_audit
from embr_engine.project.document import Document
from embr_engine.project.objects import StoredSegment
from embr_engine.project.opening import open_folder
from embr_engine.project.store import Store
from embr_engine.project.summary import Summary

MAX_SUSPECTS = 10_000  # that are kept for the window
_TRUSTED = 0.7  # the share of labels that a model must confirm, for its doubts to be enough
_MANY_PHOTOS = 12  # then half of them teach nearly as much as two thirds


@dataclass
class AuditReport:
    ranked: list[Suspect] = field(default_factory=list)  # every label, the riskiest first
    photos: int = 0
    lines: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    confirmed: int = 0  # labels that the models found too
    sizes: list[float] = field(default_factory=list)  # of each label, as SAM would see it

    @property
    def suspects(self) -> list[Suspect]:
        return [each for each in self.ranked if each.risk >= SUSPECT_RISK]


def audit_folder(
    store: Store, cues: DeepCues | None, workers: Workers, progress: Progress = no_progress
) -> AuditReport:
    """Each photo is judged by a model that learned from other photos. No label is changed."""
    opened = open_folder(store, progress)
    report = AuditReport(lines=opened.notes())
    summaries = summarise(store, opened.keys, progress)
    report.problems += [summary.problem for summary in summaries.values() if summary.problem]
    labelled = {key: summary for key, summary in summaries.items() if _is_labelled(summary)}
    # Photos with objects come first, so that they are dealt evenly.
    keys = sorted(shuffled(labelled), key=lambda key: not labelled[key].labels)
    poses = audit_poses(store, summaries, cues, workers, report.problems, progress)
    has_masks = sum(bool(summary.labels) for summary in labelled.values()) >= 2
    if not (has_masks or poses):
        raise NothingToLearnError(
            "An audit needs labels on two photos at least, since each is judged by what the others "
            "teach. Label or import some first."
        )
    folds = min(len(keys), 2 if len(keys) >= _MANY_PHOTOS else 3)
    for fold in range(folds if has_masks else 0):
        judged = keys[fold::folds]
        others = {key: labelled[key] for key in labelled.keys() - judged}
        _audit_fold(store, judged, others, cues, workers, report, in_fold(progress, fold, folds))
    if cues and _needs_second_opinion(report):
        report.ranked = reconsidered(store, report.ranked, cues, workers, report.problems, progress)
    report.ranked += [suspect for suspects in poses.values() for suspect in suspects]
    report.photos += len(poses.keys() - (labelled if has_masks else ()))
    report.ranked.sort(key=lambda each: (-each.risk, each.key, each.box))
    report.problems = list(dict.fromkeys(report.problems))
    if store.is_writable:
        save_audit(store, Audit(suspects=tuple(report.suspects[:MAX_SUSPECTS])))
    return report


def still_holds(suspect: Suspect, document: Document) -> bool:
    """False once its object has been changed, or a missing one has been labelled."""
    if suspect.pose:
        return suspect.pose.holds(document, suspect.object_id, suspect.label)
    if not all(part.mask.fits(document.shape) for part in suspect.fix):
        return False
    labels = known_objects(document)
    if suspect.object_id is None:
        mask = suspect.fix[0].mask
        return all(2 * mask.shared_area(known.mask) < mask.area for _, known in labels)
    now = ((number, known.label, box_of(known.mask)) for number, known in labels)
    return (suspect.object_id, suspect.label, suspect.box) in now


def _is_labelled(summary: Summary) -> bool:
    if summary.problem or summary.prelabelled or (summary.poses == len(summary.labels) > 0):
        return False
    return summary.status == "accepted" or bool(summary.labels)


def _needs_second_opinion(report: AuditReport) -> bool:
    is_weak = report.confirmed < _TRUSTED * len(report.sizes)
    return is_weak and statistics.median(report.sizes) >= MIN_SIZE


def _audit_fold(
    store: Store,
    judged: list[str],
    others: Mapping[str, Summary],
    cues: DeepCues | None,
    workers: Workers,
    report: AuditReport,
    progress: Progress,
) -> None:
    examples = read_examples(store, balanced(others), report.problems)
    learned = {known.label for example in examples.values() for known in example.objects}
    if not learned:
        report.problems += [f"{key} was not audited: no other photo has objects." for key in judged]
        return
    detector, _ = learn_examples(store, examples, readable_photos(store, judged), cues, progress)
    items = [partial(_audit_photo, store, key, detector, learned) for key in judged]
    photos, failures = workers.collect(items, in_stage(progress, "Auditing"))
    report.problems += failures
    report.photos += len(photos)
    for photo in photos.values():
        report.ranked += photo.ranked
        report.confirmed += photo.confirmed
        report.sizes += photo.sizes


def _audit_photo(
    store: Store, key: str, detector: Detector, learned: Collection[str], compute: Compute
) -> AuditReport:
    document = store.open(key).document
    example, labels = example_of(photo_of(store, key), document), known_objects(document)
    image = example.photo()
    with naming(store.photo_path(key)):
        findings = compute(partial(detector.detect, image))
    report = AuditReport(sizes=[size_of(known.mask, image.shape) for _, known in labels])
    for doubt in doubts(example.objects, findings, learned, example.ignored):
        number, item = (None, doubt.fix[0]) if doubt.index is None else labels[doubt.index]
        risk = round(min(max(float(doubt.risk), 0), 1), 4)
        fix = (StoredSegment(label=f.label, mask=f.mask, score=f.score) for f in doubt.fix)
        report.confirmed += doubt.is_confirmed
        report.ranked.append(
            Suspect(
                key=key,
                object_id=number,
                label=item.label,
                box=box_of(item.mask),
                fault=doubt.fault,
                risk=risk,
                fix=tuple(fix) if risk >= SUSPECT_RISK or number is None else (),
            )
        )
    return report
