"""Following masks and boxes in the background, from their tracks' open ends."""

from collections.abc import Callable, Mapping
from functools import partial

from embr_engine.imaging.image import load_image
from embr_engine.networks.sam_video import SamVideo
from embr_engine.tracking.mask_following import MaskFollower
from embr_engine.tracking.mask_track import MaskTrack
from embr_engine.tracking.sweeps import Steps, Sweeps
from embr_gui.jobs.worker import Job
from embr_gui.tracking.mask_state import MaskState
from embr_gui.tracking.search import Search, stamp_ahead
from embr_gui.tracking.sequence import FrameSequence
from embr_gui.tracking.track_set import Changes, TrackSet


class _Run:
    """The worker's half. It has its own copies of the tracks."""

    def __init__(
        self,
        network: str,
        tracks: Mapping[int, MaskTrack],
        sequence: FrameSequence,
        near: str | None,
    ) -> None:
        self._network, self._sequence = network, sequence
        self._make: Callable[[MaskFollower], Sweeps] = partial(
            Sweeps,
            tracks=tracks,
            names=sequence.names,
            read=lambda name: load_image(sequence.path(name)),
            near=near,
        )
        self.sweeps: Sweeps | None = None

    def step(self, job: Job) -> Steps | None:
        if self.sweeps is None:
            self.sweeps = self._make(MaskFollower(SamVideo.load(self._network)))
        steps = next(self.sweeps, None)
        for name in {step.name for step in (steps or {}).values() if step.frame}:
            stamp_ahead(self._sequence.path(name))
        return steps


class MaskSearch(Search):
    title = "Tracking"
    _run: _Run | None = None

    def follow(self, tracks: TrackSet) -> None:
        """Start, or start afresh after a correction. What is near the open frame comes first."""
        cues, due = self._editor.depths.cues, [state for state in tracks.masks if state.due]
        for state in tracks.masks:
            state.is_corrected = False
        if cues is None or not due:
            for state in due:
                state.held = set(state.track.open_ends)
            if tracks is self._tracks:
                self.stop()
            return
        copies = {state.number: state.track.copy() for state in due}
        for state in due:
            copies[state.number].open_ends = state.due
        session = self._editor.session
        near = tracks.sequence.name_at(session.path) if session else None
        self._begin(tracks)
        self._unsaved.update(due)
        self._run = _Run(cues.sam, copies, tracks.sequence, near)
        self._show_progress(due)
        self._next(self._run, due)

    def interrupt(self, tracks: TrackSet) -> None:
        """A correction has outdated the step under way. Call ``follow`` next."""
        if tracks is self._tracks:
            self._run = None

    def stop(self) -> None:
        if tracks := self._tracks:
            recalled = [state for state in tracks.masks if state.recall_forgotten()]
            tracks.solve(dict.fromkeys(recalled))
            self._unsaved.update(recalled)
        self.pause()

    def pause(self) -> None:
        """As ``stop``, but frames that are to be followed anew stay so."""
        for state in self._tracks.masks if self._tracks else ():
            state.held = set(state.track.open_ends)
        self._run = None
        super().stop()

    def _next(self, run: _Run, followed: list[MaskState]) -> None:
        assert self._job is not None
        self._job.step(run.step, partial(self._keep, run, followed), self._fail, uses_networks=True)

    def _keep(self, run: _Run, followed: list[MaskState], steps: Steps | None) -> None:
        tracks = self._tracks
        if not (run is self._run and tracks and run.sweeps):
            return
        if steps is None:
            self._tell_of(list(run.sweeps.failures.values()))
            self.stop()
            return
        states = {state.number: state for state in followed}
        for number, step in steps.items():
            states[number].track.apply(step)
            states[number].held.discard(step.closed)
        self._next(run, followed)
        self._save_if_due(states[number] for number in steps)
        changes: Changes = {states[n]: (step.name,) for n, step in steps.items() if step.frame}
        self._writer.solve(tracks, changes, rests=False)
        self._show_progress(followed)

    def _store(self, tracks: TrackSet) -> None:
        self._save_if_due(())
        self._writer.solve(tracks, {}, rests=False)
