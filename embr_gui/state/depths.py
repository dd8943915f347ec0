"""Which cues are wanted, and how far they have got for a subject."""

from collections.abc import Hashable
from dataclasses import replace

from embr_engine.networks.cues import DeepCues
from embr_gui.jobs.photo_cache import PhotoCache
from embr_gui.jobs.requests import DeepTask, Depth, ProblemKey, WindowTask


class Depths:
    def __init__(self, photos: PhotoCache) -> None:
        self.cues: DeepCues | None = None  # the switch
        self.networks = DeepCues()  # what it holds whenever it is on
        self._photos = photos

    def wanted(self, task: WindowTask, model: Hashable) -> DeepCues | None:
        return task.cues_for(model, self.cues) if self.cues and isinstance(task, DeepTask) else None

    def deepest(self, problem_key: ProblemKey, held: Depth | None = None) -> ProblemKey:
        """At the greatest depth that needs no waiting, but no deeper than the user has held it."""
        wanted = self.wanted(problem_key.task, problem_key.model)
        if held and held.wanted != wanted:
            held = None
        deep = replace(problem_key, depth=Depth(cues=wanted, wanted=wanted))
        encoding_key = deep.encoding_key
        if (
            encoding_key is None
            or self._photos.encoded(encoding_key) is None
            or (held and held.cues is None)
        ):
            return replace(problem_key, depth=Depth(wanted=wanted))
        if self._photos.zoomed(deep) is None or (held and not held.is_zoomed):
            return deep
        return replace(deep, depth=replace(deep.depth, is_zoomed=True))

    def is_final(self, problem_key: ProblemKey) -> bool:
        """Whether no greater depth is to come."""
        if (encoding_key := problem_key.encoding_key) is None:
            return problem_key.depth.wanted is None
        may_zoom = encoding_key.task.zooms and not problem_key.depth.is_zoomed
        return not may_zoom or self._photos.needs_no_zoom(problem_key)
