"""The jobs of the encoder thread. They wait while strokes are being solved."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from embr_engine.decision.problem import Problem
from embr_engine.imaging.image import load_image
from embr_engine.networks.loading import load_network
from embr_engine.networks.weights import fetch_weights
from embr_gui.canvas.pyramid import Pyramid
from embr_gui.jobs.photo_cache import PhotoCache
from embr_gui.jobs.requests import EncodingKey
from embr_gui.jobs.worker import Job

FAMILIES = {"sam": "SAM 2", "dino": "DINOv2"}  # by the field of DeepCues


@dataclass(frozen=True)
class NetworkName:
    name: str
    family: str


@dataclass(frozen=True)
class Download:
    name: str
    done: int
    total: int  # bytes; 0 while it is not known


def fetch(network: NetworkName, job: Job) -> None:
    def report(done: int, total: int) -> None:
        job.checkpoint()
        job.publish(Download(network.name, done, total))

    fetch_weights(network.name, report)


def load(network: NetworkName, job: Job) -> None:
    load_network(network.name, network.family)


def encode(photos: PhotoCache, key: EncodingKey, job: Job) -> tuple[Pyramid, Any]:
    pyramid = photos.load(key.path)
    job.checkpoint()
    return pyramid, photos.encode(key)


def encode_to_disk(key: EncodingKey, job: Job) -> None:
    """For a photo further ahead than those in memory: only the disk cache keeps the result."""
    image = load_image(key.path)
    prepared = partial(key.model.task.prepare, image, key.model.stand_in)
    job.checkpoint()
    key.model.task.encode(image, key.model, key.focus, prepared)


def zoom(key: EncodingKey, problem: Problem, job: Job) -> Problem:
    return key.model.task.zoom(problem)
