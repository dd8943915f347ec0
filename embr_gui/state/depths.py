"""Which cues are wanted, and how far they have got for a subject."""

from collections.abc import Hashable
from dataclasses import replace

from embr_engine.networks.cues import DeepCues
from embr_gui.jobs.photo_cache import Photos
from embr_gui.jobs.requests import DeepTask, Depth, Subject, Task


class Depths:
    def __init__(self, photos: Photos) -> None:
        self.cues: DeepCues | None = None  # the switch
        self.networks = DeepCues()  # what it holds whenever it is on
        self._photos = photos

    def wanted(self, task: Task, model: Hashable) -> DeepCues | None:
        return task.cues_for(model, self.cues) if self.cues and isinstance(task, DeepTask) else None

    def deepest(self, subject: Subject, held: Depth | None = None) -> Subject:
        """At the greatest depth that needs no waiting, but no deeper than the user has held it."""
        wanted = self.wanted(subject.task, subject.model)
        if held and held.wanted != wanted:
            held = None
        deep = replace(subject, depth=Depth(cues=wanted, wanted=wanted))
        scope = deep.scope
        if scope is None or self._photos.encoded(scope) is None or (held and held.cues is None):
            return replace(subject, depth=Depth(wanted=wanted))
        if self._photos.zoomed(deep) is None or (held and not held.is_zoomed):
            return deep
        return replace(deep, depth=replace(deep.depth, is_zoomed=True))

    def is_final(self, subject: Subject) -> bool:
        """Whether no greater depth is to come."""
        if (scope := subject.scope) is None:
            return subject.depth.wanted is None
        may_zoom = scope.task.zooms and not subject.depth.is_zoomed
        return not may_zoom or self._photos.needs_no_zoom(subject)
