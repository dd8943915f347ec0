"""The pose task as tracking has it: unless told otherwise, one plain list a frame."""

from dataclasses import replace

from embr_engine.decision.steering import Steering
from embr_engine.tasks.poses.defaults import default_steering
from embr_engine.tasks.registry import POSES


def frame_steering(generator: str | None = None, deep: bool = False) -> Steering:
    return default_steering(generator or "divmbest", deep)


TRACKED_POSE = replace(POSES, default_steering=frame_steering)
