"""Searching for people's poses in the background: on to the last frame, then back to the first."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QTimer

from embr_engine.base.errors import EmbrError
from embr_engine.decision.steering import Steering
from embr_engine.imaging.image import load_image
from embr_engine.imaging.skeleton import Box, Skeleton
from embr_engine.networks.sam_video import SamVideo
from embr_engine.project.objects import PoseObject, box_around_points
from embr_engine.tasks.poses.task import POSES, PoseModelFile, model_for
from embr_engine.tasks.task import Model
from embr_engine.tracking.defaults import check_length, frame_steering
from embr_engine.tracking.following import NO_COLOURS, Follower, colours_of
from embr_engine.tracking.frame import FrameCandidates, search_frame
from embr_engine.tracking.people import Found, People
from embr_engine.tracking.track_file import Person
from embr_gui.jobs.long_jobs import JobRunner
from embr_gui.jobs.worker import Job
from embr_gui.modes.poses.placing import solved_skeleton
from embr_gui.state.editor import Editor
from embr_gui.tracking.pose_state import PoseState
from embr_gui.tracking.search import TOPIC, Search, stamp_ahead
from embr_gui.tracking.track_set import TrackSet
from embr_gui.tracking.writer import TrackWriter
from embr_gui.widgets.notices import Notices

SOONEST_SOLVE_MS = 500
PAUSE_OVER_SOLVE = 20  # so a long track spends little of its time solving what it has so far

Start = tuple[str, Box | None]  # where a track that has no frame yet begins


@dataclass(frozen=True)
class _SearchSettings:
    model: Model
    steering: Steering
    sam: str | None  # the network that tells people apart


class _Move(NamedTuple):
    name: str
    end: str | None  # of the track, which that frame joins
    backwards: bool


@dataclass(frozen=True, eq=False)
class _Anchor:
    """A follower that is yet to read its frame."""

    pose: np.ndarray
    skeleton: Skeleton
    box: Box | None
    last_seen: Path | None  # the nearest frame that shows the person, at ``pose``


class PoseSearch(Search):
    """People whose tracks end on the same frame step together, and so keep apart."""

    title = "Tracking poses"

    def __init__(
        self, editor: Editor, jobs: JobRunner, writer: TrackWriter, notices: Notices
    ) -> None:
        super().__init__(editor, jobs, writer, notices)
        self.wanted: dict[PoseState, Start] = {}
        self._settings: _SearchSettings | None = None
        self._people: tuple[_Move, People] | None = None  # and the move that brought them there
        self._failures: dict[str, str] = {}
        self._unsolved: set[PoseState] = set()
        self._solve_soon = QTimer(self, singleShot=True, interval=SOONEST_SOLVE_MS)
        self._solve_soon.timeout.connect(self._solve)
        editor.cues_changed.connect(self._follow_cues)

    def follow(self, tracks: TrackSet, wanted: Mapping[PoseState, Start]) -> None:
        """An empty track begins at its start. Any other goes on from its ends."""
        self._settings = self.settings_for(len(tracks.sequence.names))
        for state in wanted:
            self.check(state)
        self._begin(tracks)
        self.wanted, self._failures, self._people = self.wanted | dict(wanted), {}, None
        self._next()

    def settings_for(self, frames: int) -> _SearchSettings:
        """Raises EmbrError if the track would be too large."""
        setting = self._editor.settings[POSES.kind]
        model = setting.wanted
        steering = setting.steering_for(model)
        if steering == model.default_steering():
            steering = frame_steering(None, model.is_deep)
        check_length(frames, steering.candidates)
        cues = self._editor.depths.cues
        return _SearchSettings(model, steering, cues.sam if cues and model.is_deep else None)

    def can_extend(self, state: PoseState) -> bool:
        return _fits(state, self._editor.settings[POSES.kind].model)

    def check_class(self, of: PoseObject | Person) -> None:
        if _skeleton_for(of, self._editor.settings[POSES.kind].model) is None:
            raise EmbrError(
                f"Nothing can track “{of.label}” until Pre-label the folder has learned it."
            )

    def check(self, state: PoseState) -> None:
        self.check_class(state.person)
        if not self.can_extend(state):
            raise EmbrError(
                f"Track {state.number} was found by a model of other joints. Load that model "
                "again, or remove the track and press T."
            )

    def stop(self) -> None:
        # A track that was cut short, to be searched again, may have got no new frame.
        self._unsolved.update(s for s in self.wanted if s.placings.keys() - set(s.track.names))
        self.wanted, self._people = {}, None
        super().stop()

    def _follow_cues(self) -> None:
        if tracks := self._tracks:
            wanted = self.wanted
            self.stop()
            self._notices.guard(partial(self.follow, tracks, wanted))

    def _next(self) -> None:
        tracks, settings = self._tracks, self._settings
        assert tracks and settings and self._job
        fitting = (each for each in self.wanted if _fits(each, settings.model))  # unless renamed
        moves = {state: move for state in fitting if (move := self._coming(state))}
        if not moves:
            self._finish()
            return
        places = tracks.sequence.places
        # Whoever is furthest behind goes first, so that they meet.
        move = min(
            moves.values(), key=lambda m: (m.backwards, places[m.name] * (-1) ** m.backwards)
        )
        group = [state for state, own in moves.items() if own == move]
        person = group[0].person
        if isinstance(settings.model, PoseModelFile) and settings.model.learned:
            kind = person.label, person.skeleton  # which choose the model
            group = [each for each in group if (each.person.label, each.person.skeleton) == kind]
        path = tracks.sequence.path
        end = None if move.end is None else path(move.end)
        run = partial(
            _step, settings, person, path(move.name), end, self._start(group, move), move.backwards
        )
        keep, skip = partial(self._keep, group, move), partial(self._pass_over, move.name)
        self._show_progress(group)
        self._job.step(run, keep, skip, uses_networks=settings.model.is_deep)

    def _coming(self, state: PoseState) -> _Move | None:
        if not state.track:
            name = self.wanted[state][0]
            return None if name in self._failures else _Move(name, None, False)
        names, places = state.sequence.names, state.sequence.places
        for end, offset in ((state.track.names[-1], 1), (state.track.names[0], -1)):
            place = places[end] + offset
            while 0 <= place < len(names):
                if names[place] not in self._failures:
                    return _Move(names[place], end, offset < 0)
                place += offset
        return None

    def _start(
        self, group: list[PoseState], move: _Move
    ) -> People | dict[int, _Anchor] | dict[int, Box | None]:
        """A keyframe says where the person is, whatever the search made of that frame."""
        if (end := move.end) is None:
            return {state.number: self.wanted[state][1] for state in group}
        if self._people and not any(state.keyframe(end) for state in group):
            last, people = self._people
            if last.name == end and people.followers.keys() == {state.number for state in group}:
                return people
        self._solve()
        return {state.number: _anchor(state, end) for state in group}

    def _keep(self, group: list[PoseState], move: _Move, step: tuple[Found, People]) -> None:
        found, people = step
        for state in group:
            (state.track.prepend if move.backwards else state.track.append)(
                move.name, *found[state.number]
            )
            state.fresh.add(move.name)
            if state.marks.get(move.name) == "absent":
                del state.marks[move.name]
        self._people = move, people
        self._unsolved.update(group)
        if not self._solve_soon.isActive():
            self._solve_soon.start()
        self._next()

    def _pass_over(self, name: str, error: Exception) -> None:
        self._failures[name] = str(error)
        self._next()

    def _solve(self) -> None:
        if self._tracks:
            self._store(self._tracks)

    def _store(self, tracks: TrackSet) -> None:
        self._solve_soon.stop()
        began, unsolved, self._unsolved = time.monotonic(), self._unsolved, set()
        self._save_if_due(unsolved)
        self._writer.solve(tracks, dict.fromkeys(unsolved), rests=False)
        pause = round(1000 * PAUSE_OVER_SOLVE * (time.monotonic() - began))
        self._solve_soon.setInterval(max(pause, SOONEST_SOLVE_MS))

    def _finish(self) -> None:
        wanted = self.wanted
        self.stop()
        if any(s.placings and not any(map(s.shows_person, s.placings)) for s in wanted):
            text = "Found nobody on any frame. If someone is there, box them and press T."
            self._notices.show_news(text, topic=TOPIC)
        self._tell_of(list(self._failures.values()))
        for state in wanted:  # its class may have changed meanwhile
            self._notices.guard(partial(self.check, state))


def _skeleton_for(of: PoseObject | Person, model: Model) -> Skeleton | None:
    return solved_skeleton(PoseObject.blank(0, of.label, of.colour, of.skeleton), model)


def _fits(state: PoseState, model: Model) -> bool:
    skeleton = _skeleton_for(state.person, model)
    return skeleton is not None and (not state.track or state.track.skeleton == skeleton)


def _anchor(state: PoseState, name: str) -> _Anchor:
    names = state.track.names
    seen = next(filter(state.shows_person, names if name == names[0] else reversed(names)), None)
    placing = state.placings[seen or name]
    joints = placing.pose[~np.isnan(placing.pose[:, 0])]
    is_given = state.keyframe(seen or name)
    box = box_around_points(map(tuple, joints)) if is_given else placing.frame.box
    last_seen = state.sequence.path(seen) if seen else None
    return _Anchor(placing.pose, placing.frame.skeleton, box, last_seen)


def _step(
    settings: _SearchSettings,
    person: Person,
    path: Path,
    end: Path | None,
    start: People | dict,
    backwards: bool,
    job: Job,
) -> tuple[Found, People]:
    model, image = settings.model, load_image(path)
    parameters = model_for(model.parameters, person.label, person.skeleton)
    stamp_ahead(path)

    def find(image: np.ndarray, box: Box | None) -> FrameCandidates:
        job.checkpoint()
        return search_frame(image, parameters, settings.steering, box, job.checkpoint).frame

    if isinstance(start, dict):
        sam = SamVideo.load(settings.sam) if settings.sam else None
        if end is None:
            return People.boxed(image, find, start, sam)
        read = cache(load_image)
        start = People.of({n: _follower(each, end, read) for n, each in start.items()}, sam)
    return start.step(image, find, backwards)


def _follower(anchor: _Anchor, end: Path, read: Callable[[Path], np.ndarray]) -> Follower:
    image = read(anchor.last_seen or end)
    colours = colours_of(image, anchor.pose, anchor.skeleton) if anchor.last_seen else NO_COLOURS
    return Follower(image, anchor.pose, anchor.box, colours, is_waiting=anchor.last_seen != end)
