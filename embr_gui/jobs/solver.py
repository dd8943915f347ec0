"""The jobs of the solver thread, and the searches that it keeps between them."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

from embr_engine.decision.candidates import Candidates, CandidateSearch
from embr_engine.decision.picking import settle
from embr_engine.decision.problem import Labelling, Problem
from embr_engine.decision.risk import Decision
from embr_engine.decision.steering import Steering
from embr_engine.networks.cues import kind_of
from embr_engine.networks.interruption import interruptible
from embr_engine.tasks.answers import AnswerFields, answer_fields
from embr_gui.canvas.pyramid import Pyramid
from embr_gui.jobs.photo_cache import Photos
from embr_gui.jobs.requests import Order, Subject, Task
from embr_gui.jobs.worker import Job

BATCH_SECONDS = 0.12
DRAG_SECONDS = 0.045  # while a slider moves, a search that is not half done by then shows a part
SUBJECTS_KEPT = 3
POLL_SECONDS = 0.02


class Rank(IntEnum):
    """What the solver thread does first."""

    DRAG = -1
    SEARCH = 0
    PREVIEW = 1
    FINISH = 2


@dataclass(frozen=True, eq=False)
class Findings:
    subject: Subject
    search_key: tuple
    pyramid: Pyramid
    problem: Problem
    candidates: Candidates


@dataclass(eq=False)
class _Progress:
    subject: Subject
    pyramid: Pyramid
    problem: Problem
    searches: dict[tuple, CandidateSearch] = field(default_factory=dict)
    last_findings: Findings | None = None
    finished: dict[bytes, Mapping[str, Any]] = field(default_factory=dict)

    def search_for(self, steering: Steering) -> CandidateSearch:
        if steering.search_key not in self.searches:
            self.searches = {steering.search_key: CandidateSearch(self.problem, steering)}
        return self.searches[steering.search_key]

    def findings(self, steering: Steering) -> Findings:
        search, key, last = self.search_for(steering), steering.search_key, self.last_findings
        if last is None or (last.search_key, len(last.candidates)) != (key, len(search)):
            last = Findings(self.subject, key, self.pyramid, self.problem, search.snapshot())
        self.last_findings = last
        return last


class Verdict(NamedTuple):
    candidates: Candidates  # those that were weighed, which may end with a consensus
    decision: Decision
    is_narrowed: bool


def settle_within(findings: Findings, steering: Steering, answers: tuple = ()) -> Verdict:
    """Among the candidates that agree with the answers.

    After a slider has moved there may be none, and then all candidates count.
    """
    problem, candidates = findings.problem, findings.candidates
    if answers:
        allowed = findings.subject.task.agreeing(problem, candidates, answers)
        if allowed[candidates.sequence[: steering.candidates]].any():
            return Verdict(*settle(problem, candidates, steering, allowed), True)
    return Verdict(*settle(problem, candidates, steering), False)


class Solver:
    """To be called on the solver thread only."""

    def __init__(self, photos: Photos) -> None:
        self.warming: set[Task] = set()  # these are being compiled on another thread
        self._photos = photos
        self._recent: list[_Progress] = []

    def search(self, subject: Subject, steering: Steering, is_urgent: bool, job: Job) -> Findings:
        """Publish candidates in batches. An urgent search publishes its first one at once."""
        progress = self._progress(subject, job)
        search = progress.search_for(steering)
        is_urgent &= not getattr(subject.task, "is_quick", False)
        since, patience = time.monotonic(), 0 if is_urgent else DRAG_SECONDS
        while len(search) < steering.candidates:
            if 2 * len(search) > steering.candidates:
                patience = BATCH_SECONDS
            if len(search) and time.monotonic() - since >= patience:
                job.publish(progress.findings(steering))
                since, patience = time.monotonic(), BATCH_SECONDS
            job.checkpoint()
            search.advance()
        return progress.findings(steering)

    def fulfil(self, order: Order, job: Job) -> Mapping[str, Any]:
        """The fields that store the order's answer."""
        progress = self._progress(order.subject, job)
        if choice := order.wishes.choice:
            labelling, estimates = choice.labelling, choice.fields
        else:
            labelling, estimates = self._pick(progress, order, job)
        key = labelling.tobytes()
        if key not in progress.finished:
            fields = order.subject.task.finish(progress.problem, labelling, job.checkpoint)
            progress.finished = {key: fields}
        return {**progress.finished[key], **estimates, "cues": kind_of(order.subject.cues)}

    def problem(self, subject: Subject, job: Job) -> Problem:
        return self._progress(subject, job).problem

    def problem_to_zoom(self, subject: Subject, job: Job) -> Problem | None:
        problem, scope = self.problem(subject, job), subject.scope
        return problem if scope and scope.task.wants_zoom(problem) else None

    def _pick(self, progress: _Progress, order: Order, job: Job) -> tuple[Labelling, AnswerFields]:
        steering = order.steering
        search = progress.search_for(steering)
        while len(search) < steering.candidates:
            job.checkpoint()
            search.advance()
        findings = progress.findings(steering)
        candidates, decision, _ = settle_within(findings, steering, order.wishes.answers)
        fields = answer_fields(findings.problem, steering, candidates, decision)
        return candidates[decision.pick], fields

    def _progress(self, subject: Subject, job: Job) -> _Progress:
        while subject.task in self.warming:  # a compiler cannot be interrupted, but this can
            job.checkpoint()
            time.sleep(POLL_SECONDS)
        pyramid = self._photos.load(subject.path)
        for progress in self._recent:
            if progress.pyramid is pyramid and progress.subject == subject:
                return progress
        problem = self._make_problem(subject, job)
        self._recent = [_Progress(subject, pyramid, problem), *self._recent][:SUBJECTS_KEPT]
        return self._recent[0]

    def _make_problem(self, subject: Subject, job: Job) -> Problem:
        """A depth is in memory when it is ordered. Later, as after an undo, it comes from disk."""
        photos, scope = self._photos, subject.scope
        if scope and subject.depth.is_zoomed:
            rough = subject.unzoomed
            return photos.zoomed(rough) or scope.task.zoom(self._make_problem(rough, job))
        if scope is None:
            prepared = photos.prepare(subject.path, subject.task, subject.model)
        elif (prepared := photos.encoded(scope)) is None:
            with interruptible(job.checkpoint):
                prepared = photos.encode(scope)
        job.checkpoint()
        return subject.task.make_problem(prepared, subject.document, subject.object_id)
