"""The jobs of the encoder thread. Only these wait for a download, for torch or for a network."""

import gc
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from embr_engine.decision.problem import Problem
from embr_engine.imaging.image import load_image
from embr_engine.networks.interruption import interruptible, pausing_imports
from embr_engine.networks.loading import load_network
from embr_engine.networks.weights import fetch_weights
from embr_gui.canvas.pyramid import Pyramid
from embr_gui.jobs.photo_cache import PhotoCache
from embr_gui.jobs.requests import EncoderInput, EncodingKey
from embr_gui.jobs.worker import Job, wait_for_screen

FAMILIES = {"sam": "SAM 2", "dino": "DINOv2"}  # by the field of DeepCues
POLL_SECONDS = 0.01
MAX_PAUSE_SECONDS = 2.0  # while the solver works without a break


@dataclass(frozen=True)
class NetworkName:
    name: str
    family: str


@dataclass(frozen=True)
class Download:
    name: str
    done: int
    total: int  # bytes; 0 while it is not known


class EncoderJobs:
    """Each stands still while strokes are being solved, which then have every core."""

    def __init__(self, photos: PhotoCache, is_solving: Callable[[], bool]) -> None:
        self._photos, self._is_solving = photos, is_solving
        self._pause_ends: float | None = None

    def fetch(self, network: NetworkName, job: Job) -> None:
        def report(done: int, total: int) -> None:
            job.checkpoint()
            job.publish(Download(network.name, done, total))

        fetch_weights(network.name, report)

    def load(self, network: NetworkName, job: Job) -> None:
        self._give_way(job)
        # Collections would walk all that torch imports again and again, and stall every thread.
        gc.disable()
        try:
            with pausing_imports(self._pause):
                load_network(network.name, network.family)
        finally:
            gc.freeze()
            gc.enable()

    def encode(self, encoding_key: EncodingKey, job: Job) -> tuple[Pyramid, Any]:
        pyramid = self._photos.load(encoding_key.path)
        return pyramid, self.run(lambda _: self._photos.encode(encoding_key), job)

    def encode_to_disk(self, encoding_key: EncodingKey, job: Job) -> None:
        """For a photo further ahead than those in memory: only the disk cache keeps the result."""
        self._give_way(job)
        image = load_image(encoding_key.path)
        classic = partial(encoding_key.task.prepare, image, encoding_key.model)
        source = EncoderInput(
            image, encoding_key.model, encoding_key.cues, encoding_key.focus, classic
        )
        self.run(lambda _: encoding_key.task.encode(source), job)

    def zoom(self, encoding_key: EncodingKey, problem: Problem, job: Job) -> Problem:
        return self.run(lambda _: encoding_key.task.zoom(problem), job)

    def run(self, work: Callable[[Job], Any], job: Job) -> Any:
        self._give_way(job)
        with interruptible(partial(self._give_way, job)):
            return work(job)

    def _give_way(self, job: Job) -> None:
        self._pause()
        job.checkpoint()

    def _pause(self) -> None:
        wait_for_screen()
        while self._is_solving():
            self._pause_ends = self._pause_ends or time.monotonic() + MAX_PAUSE_SECONDS
            if time.monotonic() > self._pause_ends:
                return
            time.sleep(POLL_SECONDS)
        self._pause_ends = None
