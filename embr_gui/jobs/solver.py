"""The jobs of the solver thread, and the searches that it keeps between them."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

from embr_engine.base.interruption import interruptible
from embr_engine.decision.candidates import Candidates, CandidateSearch
from embr_engine.decision.cards import cards_for
from embr_engine.decision.picking import settle
from embr_engine.decision.problem import Labelling, Problem
from embr_engine.decision.risk import Decision
from embr_engine.decision.steering import Steering
from embr_engine.tasks.answers import answer_fields
from embr_engine.tasks.task import Task
from embr_gui.canvas.pyramid import Pyramid
from embr_gui.jobs.photo_cache import PhotoCache
from embr_gui.jobs.requests import ProblemKey, SolveRequest
from embr_gui.jobs.worker import Job

BATCH_SECONDS = 0.12
DRAG_SECONDS = 0.045  # while a slider moves, a search that is not half done by then shows a part
PROMPT_SECONDS = 0.1  # after a longer wait for the problem, the first candidate alone gains little
PROBLEMS_KEPT = 3
POLL_SECONDS = 0.02


class Priority(IntEnum):
    """What the solver thread does first."""

    DRAG = -1
    SEARCH = 0
    PREVIEW = 1
    FINISH = 2
    LATER = 3  # an answer that must first wait for its task’s kernels to be compiled


@dataclass(frozen=True, eq=False)
class SearchResult:
    problem_key: ProblemKey
    search_key: tuple
    pyramid: Pyramid
    problem: Problem
    candidates: Candidates


@dataclass(eq=False)
class _Progress:
    problem_key: ProblemKey
    pyramid: Pyramid
    problem: Problem
    searches: dict[tuple, CandidateSearch] = field(default_factory=dict)
    last_search_result: SearchResult | None = None
    finished: dict[bytes, Mapping[str, Any]] = field(default_factory=dict)

    def search_for(self, steering: Steering) -> CandidateSearch:
        if steering.search_key not in self.searches:
            self.searches = {steering.search_key: CandidateSearch(self.problem, steering)}
        return self.searches[steering.search_key]

    def search_result(self, steering: Steering) -> SearchResult:
        search, key, last = self.search_for(steering), steering.search_key, self.last_search_result
        if last is None or (last.search_key, len(last.candidates)) != (key, len(search)):
            last = SearchResult(
                self.problem_key, key, self.pyramid, self.problem, search.snapshot()
            )
        self.last_search_result = last
        return last


class PickResult(NamedTuple):
    candidates: Candidates  # those that were weighed, which may end with a consensus
    decision: Decision
    is_narrowed: bool


def settle_within(
    search_result: SearchResult, steering: Steering, answers: tuple = ()
) -> PickResult:
    """Among the candidates that agree with the answers.

    After a slider has moved there may be none, and then all candidates count.
    """
    problem, candidates = search_result.problem, search_result.candidates
    if answers:
        allowed = search_result.problem_key.task.agreeing(problem, candidates, answers)
        if allowed[candidates.sequence[: steering.candidates]].any():
            return PickResult(*settle(problem, candidates, steering, allowed), True)
    return PickResult(*settle(problem, candidates, steering), False)


class SolverJobs:
    """To be called on the solver thread only."""

    def __init__(self, photos: PhotoCache) -> None:
        self.warming: set[Task] = set()  # these are being compiled on another thread
        self._photos = photos
        self._recent: list[_Progress] = []

    def search(
        self, problem_key: ProblemKey, steering: Steering, is_urgent: bool, job: Job
    ) -> SearchResult:
        """Publish candidates in batches. An urgent search publishes its first one at once."""
        is_urgent &= not problem_key.task.is_quick and steering.candidates > 1
        began, delay = time.monotonic(), DRAG_SECONDS

        def show_first(progress: _Progress) -> None:
            nonlocal is_urgent, delay
            if is_urgent and time.monotonic() - began < PROMPT_SECONDS:
                if not len(search := progress.search_for(steering)):
                    search.advance()
                job.publish(progress.search_result(steering))
                delay = BATCH_SECONDS
            is_urgent = False

        progress = self._progress(problem_key, job, show_first)
        show_first(progress)  # of a problem that was kept
        search, since = progress.search_for(steering), time.monotonic()
        while len(search) < steering.candidates:
            if 2 * len(search) > steering.candidates:
                delay = BATCH_SECONDS
            if len(search) and time.monotonic() - since >= delay:
                job.publish(progress.search_result(steering))
                since, delay = time.monotonic(), BATCH_SECONDS
            job.checkpoint()
            search.advance()
        return progress.search_result(steering)

    def fulfil(self, request: SolveRequest, job: Job) -> Mapping[str, Any]:
        """The fields that store the request's answer."""
        progress = self._progress(request.problem_key, job)
        estimates: Mapping[str, Any]
        if choice := request.overrides.choice:
            labelling, estimates = choice.labelling, choice.fields
        else:
            labelling, estimates = self._pick(progress, request, job)
        key = labelling.tobytes()
        if key not in progress.finished:
            fields = request.problem_key.task.finish(progress.problem, labelling, job.checkpoint)
            progress.finished = {key: fields}
        return {**progress.finished[key], **estimates, "cues": request.problem_key.model.cue_kind}

    def problem(self, problem_key: ProblemKey, job: Job) -> Problem:
        return self._progress(problem_key, job).problem

    def problem_to_zoom(self, problem_key: ProblemKey, job: Job) -> Problem | None:
        problem, encoding_key = self.problem(problem_key, job), problem_key.encoding_key
        return problem if encoding_key and problem_key.task.wants_zoom(problem) else None

    def _pick(
        self, progress: _Progress, request: SolveRequest, job: Job
    ) -> tuple[Labelling, Mapping[str, Any]]:
        steering = request.steering
        search = progress.search_for(steering)
        while len(search) < steering.candidates:
            job.checkpoint()
            search.advance()
        search_result = progress.search_result(steering)
        candidates, decision, _ = settle_within(search_result, steering, request.overrides.answers)
        weighed = search_result.problem, steering, candidates, decision
        if request.early_choice:
            labellings = candidates.labellings
            cards = {card.labelling: labellings[card.labelling] for card in cards_for(*weighed)}
            if (chosen := request.early_choice(search_result.problem, cards)) is not None:
                return labellings[chosen], {**answer_fields(*weighed, chosen), "state": "fixed"}
        return candidates[decision.pick], answer_fields(*weighed)

    def _progress(
        self, problem_key: ProblemKey, job: Job, show: Callable[[_Progress], None] | None = None
    ) -> _Progress:
        """``show`` may get that of a sketch of the problem first."""
        while problem_key.task in self.warming:  # a compiler cannot be interrupted, but this can
            job.checkpoint()
            time.sleep(POLL_SECONDS)
        pyramid = self._photos.load(problem_key.path)
        for progress in self._recent:
            if progress.pyramid is pyramid and progress.problem_key == problem_key:
                return progress
        made: list[_Progress] = []

        def note(problem: Problem) -> None:
            if not (made and made[0].problem is problem):
                made.insert(0, _Progress(problem_key, pyramid, problem))
                if show:
                    show(made[0])

        with interruptible(job.checkpoint):
            note(self._make_problem(problem_key, job, note))
        self._recent = [made[0], *self._recent][:PROBLEMS_KEPT]
        return made[0]

    def _make_problem(
        self, problem_key: ProblemKey, job: Job, show: Callable[[Problem], None]
    ) -> Problem:
        """An encoding is in memory when it is requested. After an undo it may come from disk."""
        photos, encoding_key = self._photos, problem_key.encoding_key
        if encoding_key and problem_key.depth.is_zoomed:
            rough, zoom = problem_key.unzoomed, problem_key.task.zoom
            return photos.zoomed(rough) or zoom(self._make_problem(rough, job, lambda _: None))
        if encoding_key is None:
            prepared = photos.prepare(problem_key.path, problem_key.model)
        elif (prepared := photos.encoded(encoding_key)) is None:
            prepared = photos.encode(encoding_key)
        job.checkpoint()
        make = problem_key.task.make_problem_in_steps
        return make(prepared, problem_key.document, problem_key.object_id, show)
