"""Recalling what the engine's slow, pure functions gave for equal inputs.

The monkey returns to the same few photos thousands of times. Each recalled result is a new copy
from the disk, so the window and the oracle share no object, and one that leaks still costs memory.
"""

import io
import pickle
import random
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from embr_engine.base.cache import cache_key
from embr_engine.base.interruption import interruption_point
from embr_engine.fewshot import teaching
from embr_engine.networks.loading import load_network
from embr_engine.networks.sam_decoder import Embedding, SamDecoder, SamPrompt
from embr_engine.tasks.masks import photo
from embr_engine.tasks.poses import detection, person
from embr_engine.tasks.poses.model import LearnedModel, PoseModel
from embr_engine.tasks.scenes import prepared

MAX_BYTES = 1e9
SLOW_SHARE = 0.04  # of the calls compute even so, or no move would meet them under way

Inputs = tuple[Sequence[object], Sequence[object]] | None
"""What tells calls apart, and the models that a result refers to. None if it is not recalled."""


class Results:
    def __init__(self, folder: Path) -> None:
        self._folder, self._lock, self._dice = folder, threading.Lock(), random.Random(0)
        self._sizes: dict[str, int] = {}  # the most recently used is last
        self.is_closed = False  # a module that was imported meanwhile keeps what it found
        folder.mkdir(exist_ok=True)

    def recalling(self, compute: Callable, inputs_of: Callable[..., Inputs]) -> Callable:
        def recall(*arguments: Any, **named: Any) -> Any:
            if self.is_closed or (inputs := inputs_of(*arguments, **named)) is None:
                return compute(*arguments, **named)
            key, models = cache_key(compute.__qualname__, *inputs[0]), inputs[1]
            if self._dice.random() > SLOW_SHARE and (stored := self._read(key)):
                interruption_point()
                return _unpacked(stored, models)
            result = compute(*arguments, **named)
            self._write(key, _packed(result, models))
            return result

        return recall

    def _read(self, key: str) -> bytes | None:
        with self._lock:
            if key not in self._sizes:
                return None
            self._sizes[key] = self._sizes.pop(key)
            return (self._folder / key).read_bytes()

    def _write(self, key: str, stored: memoryview) -> None:
        with self._lock:
            self._sizes[key] = (self._folder / key).write_bytes(stored)
            while sum(self._sizes.values()) > MAX_BYTES:
                del self._sizes[oldest := next(iter(self._sizes))]
                (self._folder / oldest).unlink()


def _packed(result: object, models: Sequence[object]) -> memoryview:
    places = {id(model): place for place, model in enumerate(models)}

    class Packer(pickle.Pickler):
        def persistent_id(self, part: object) -> int | None:
            return places.get(id(part))

    Packer(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(result)
    return file.getbuffer()


def _unpacked(stored: bytes, models: Sequence[object]) -> Any:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, place: int) -> object:
            return models[place]

    return Unpacker(io.BytesIO(stored)).load()


def _of_photo(image: np.ndarray, model: object, cues: object = None) -> Inputs:
    return None if cues else ((image, model), (model,))


def _of_encoding(image: np.ndarray, superpixels: Any, cues: Any) -> Inputs:
    return (image, superpixels.regions.labels, cues), (load_network(cues.sam, "SAM 2").decoder,)


def _of_prompt(decoder: SamDecoder, embedding: Embedding, prompt: SamPrompt, rows: int) -> Inputs:
    cells = embedding["cells"][:, 0], embedding["positions"][:, 0]  # any channel tells them apart
    return (*cells, prompt.points, prompt.kinds, prompt.previous, rows), ()


def _of_person(image: np.ndarray, model: PoseModel, box: object = None) -> Inputs:
    if isinstance(model, LearnedModel):
        return None
    return (image, model.cues, model.tree.springs, model.tree.biases, box), (model,)


def _of_scene(image: np.ndarray, scorer: Any) -> Inputs:
    return (image, scorer.cues, scorer.weights), (scorer,)


@contextmanager
def recalling_results(folder: Path) -> Iterator[None]:
    results = Results(folder)
    with ExitStack() as stack:
        stack.callback(setattr, results, "is_closed", True)
        for owner, name, inputs_of in (
            (photo, "prepare_photo", _of_photo),
            (photo, "encode_photo", _of_encoding),
            (SamDecoder, "decode", _of_prompt),
            (person, "prepare_person", _of_person),
            (detection, "find_people", _of_person),
            (prepared, "prepare_scene", _of_scene),
            (teaching, "class_token", lambda *arguments: (arguments, ())),
        ):
            recall = results.recalling(getattr(owner, name), inputs_of)
            stack.enter_context(patch.object(owner, name, recall))
        yield
