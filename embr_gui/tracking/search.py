"""Searching a track's frames in the background: on to the last, and then back to the first."""

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal

from embr_engine.base.wording import counted
from embr_engine.decision.steering import Steering
from embr_engine.imaging.image import load_image
from embr_engine.imaging.skeleton import Box
from embr_engine.project.objects import box_around_points
from embr_engine.tasks.poses.task import POSES
from embr_engine.tasks.task import Model
from embr_engine.tracking.defaults import check_length, frame_steering
from embr_engine.tracking.following import NO_COLOURS, Follower, FollowStep, colours_of
from embr_engine.tracking.frame import FrameCandidates, search_frame
from embr_gui.jobs.long_jobs import JobRunner
from embr_gui.jobs.worker import Job
from embr_gui.state.editor import Editor
from embr_gui.tracking.state import TrackState
from embr_gui.tracking.writer import TrackWriter
from embr_gui.widgets.notices import Notices

TITLE = "Tracking"
SOONEST_SOLVE_MS = 500
PAUSE_OVER_SOLVE = 20  # so a long track spends little of its time solving what it has so far
SAVE_SECONDS = 20


@dataclass(frozen=True)
class _SearchSettings:
    model: Model
    steering: Steering


@dataclass(frozen=True, eq=False)
class _Anchor:
    """A follower that is yet to read its frame."""

    path: Path
    pose: np.ndarray
    box: Box | None
    last_seen: Path | None  # the nearest frame that shows the person, at ``pose``


class TrackSearch(QObject):
    changed = Signal()

    def __init__(
        self, editor: Editor, jobs: JobRunner, writer: TrackWriter, notices: Notices
    ) -> None:
        super().__init__(editor)
        self.state: TrackState | None = None  # the one being searched
        self._editor, self._jobs = editor, jobs
        self._writer, self._notices = writer, notices
        self._settings: _SearchSettings | None = None
        self._first: tuple[str, Box | None] = "", None
        self._follower: tuple[str, Follower] | None = None  # and the frame that it stands at
        self._failures: dict[str, str] = {}
        self._save_due = 0.0
        self._solve_soon = QTimer(self, singleShot=True, interval=SOONEST_SOLVE_MS)
        self._solve_soon.timeout.connect(self._solve)
        editor.cues_changed.connect(self._follow_cues)

    def start(self, state: TrackState, name: str, box: Box | None) -> None:
        """An empty track begins on this frame, in this box. Any other goes on from its ends."""
        settings = self.settings_for(len(state.sequence.names))
        self.stop()
        self.state, self._settings, self._first, self._failures = state, settings, (name, box), {}
        self._save_due = time.monotonic() + SAVE_SECONDS
        self._job = self._jobs.start(TITLE, self.stop)
        self._next()

    def settings_for(self, frames: int) -> _SearchSettings:
        """Raises EmbrError if the track would be too large."""
        editor = self._editor
        setting = editor.settings[POSES.kind]
        model = setting.wanted
        steering = setting.steering_for(model)
        if steering == model.default_steering():
            steering = frame_steering(None, model.is_deep)
        check_length(frames, steering.candidates)
        return _SearchSettings(model, steering)

    def stop(self) -> None:
        """What was found is kept."""
        if self.state:
            self._job.end()
            self._save_due = 0
            self._solve()
            self.state = self._follower = None
            self.changed.emit()

    def _follow_cues(self) -> None:
        if state := self.state:
            self.stop()
            self._notices.guard(partial(self.start, state, *self._first))

    def _next(self) -> None:
        state, settings = self.state, self._settings
        assert state is not None and settings is not None
        if (coming := self._coming(state)) is None:
            self._finish()
            return
        name, end, backwards = coming
        start = self._first[1] if end is None else self._follower_at(state, end)
        run = partial(_step, settings, state.sequence.path(name), start, backwards)
        keep, skip = partial(self._keep, name, backwards), partial(self._pass_over, name)
        self._job.progress = TITLE, len(state.track), len(state.sequence.names)
        self._job.step(run, keep, skip, uses_networks=settings.model.is_deep)
        self.changed.emit()

    def _coming(self, state: TrackState) -> tuple[str, str | None, bool] | None:
        """The next frame, the end of the track that it joins, and whether that is the first."""
        if not state.track:
            return None if self._failures else (self._first[0], None, False)
        names, places = state.sequence.names, state.sequence.places
        for end, offset in ((state.track.names[-1], 1), (state.track.names[0], -1)):
            place = places.get(end, -2) + offset
            while 0 <= place < len(names):
                if names[place] not in self._failures:
                    return names[place], end, offset < 0
                place += offset
        return None

    def _follower_at(self, state: TrackState, name: str) -> Follower | _Anchor:
        """A mend says where the person is, whatever the search made of that frame."""
        keyframe = state.keyframes.get(name)
        if self._follower and self._follower[0] == name and not keyframe:
            return self._follower[1]
        self._solve()
        names = state.track.names
        inwards = names if name == names[0] else reversed(names)
        seen = next(filter(state.shows_person, inwards), None)
        placing, path = state.placings[seen or name], state.sequence.path
        joints = placing.pose[~np.isnan(placing.pose[:, 0])]
        box = box_around_points(map(tuple, joints)) if keyframe else placing.frame.box
        return _Anchor(path(name), placing.pose, box, path(seen) if seen else None)

    def _keep(self, name: str, backwards: bool, step: FollowStep) -> None:
        assert self.state is not None
        track = self.state.track
        (track.prepend if backwards else track.append)(name, step.frame, step.motion)
        self.state.fresh.add(name)
        if self.state.marks.get(name) == "absent":
            del self.state.marks[name]
        self._follower = name, step.follower
        if not self._solve_soon.isActive():
            self._solve_soon.start()
        self._next()

    def _pass_over(self, name: str, error: Exception) -> None:
        self._failures[name] = str(error)
        self._next()

    def _solve(self) -> None:
        self._solve_soon.stop()
        if (state := self.state) is None:
            return
        began = time.monotonic()
        if began > self._save_due:
            state.is_saved, self._save_due = False, began + SAVE_SECONDS
        self._writer.solve(state, rests=False)
        pause = round(1000 * PAUSE_OVER_SOLVE * (time.monotonic() - began))
        self._solve_soon.setInterval(max(pause, SOONEST_SOLVE_MS))

    def _finish(self) -> None:
        state = self.state
        self.stop()
        if state and state.placings and not any(map(state.shows_person, state.placings)):
            text = "Found nobody on any frame. If someone is there, box them and press T."
            self._notices.show_news(text, topic=TITLE)
        if failures := list(self._failures.values()):
            text = f"{counted(len(failures), 'frame')} could not be tracked. {failures[0]}"
            self._notices.show_error(text, topic=TITLE)


def _step(
    settings: _SearchSettings,
    path: Path,
    start: Follower | _Anchor | Box | None,
    backwards: bool,
    job: Job,
) -> FollowStep:
    model, image = settings.model.parameters, load_image(path)

    def find(image: np.ndarray, box: Box | None) -> FrameCandidates:
        job.checkpoint()
        return search_frame(image, model, settings.steering, box, job.checkpoint).frame

    if isinstance(start, _Anchor):
        colours = (
            colours_of(load_image(start.last_seen), start.pose) if start.last_seen else NO_COLOURS
        )
        start = Follower(load_image(start.path), start.pose, start.box, colours)
    if isinstance(start, Follower):
        return start.step(image, find, backwards)
    frame = find(image, start).forced() if start else find(image, None)
    return FollowStep(frame, None, Follower.at(image, frame))
