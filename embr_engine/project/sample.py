"""A random sample of a folder's drafts, kept while a person judges it."""

import hashlib
from typing import Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from embr_engine.base.files import naming_failures, write_atomically
from embr_engine.base.guarded_file import locked, read_if_present
from embr_engine.base.record import Record, parse_stored
from embr_engine.project.document import Document
from embr_engine.project.store import Store

FILE = "sample.json"
_LABEL_FIELDS = {"label", "mask", "parts", "points", "visibility", "pinned", "pasted"}


class Sample(Record):
    """The photos' order and labels are frozen when it is drawn. A rank is a place in ``photos``."""

    version: Literal[1] = 1
    tolerance: float = Field(gt=0, lt=1)  # the share of wrong photos that the person can bear
    photos: tuple[tuple[str, str], ...]  # each key and its labels' digest, the least risky first
    limits: tuple[NonNegativeInt, ...]
    drawn: tuple[NonNegativeInt, ...]  # the ranks to judge, in a random order
    is_wrong: dict[int, bool] = Field(default={})  # the verdicts so far, by rank

    @model_validator(mode="after")
    def _check_ranks(self) -> Self:
        total = len(self.photos)
        if max(self.drawn, default=0) >= total or max(self.limits, default=0) > total:
            raise ValueError("a rank has no photo")
        if not self.is_wrong.keys() <= set(self.drawn):
            raise ValueError("a verdict is on a photo that was not drawn")
        return self

    @property
    def waiting(self) -> list[str]:
        """The keys that have yet to be judged."""
        return [self.photos[rank][0] for rank in self.drawn if rank not in self.is_wrong]

    def with_verdict(self, key: str, is_wrong: bool) -> Self:
        rank = {self.photos[rank][0]: rank for rank in self.drawn}[key]
        return self.model_copy(update={"is_wrong": self.is_wrong | {rank: is_wrong}})


def labels_digest(document: Document) -> str:
    """Changes with what an export would give, and not with accepting or hiding."""
    digest = hashlib.sha256()
    for item in document.objects:
        digest.update(item.model_dump_json(include=_LABEL_FIELDS).encode())
    return digest.hexdigest()[:16]


def open_sample(store: Store) -> Sample | None:
    path = store.place_to_keep(FILE)
    data = read_if_present(path)
    return None if data is None else parse_stored(Sample, data, path)


def save_sample(store: Store, sample: Sample) -> None:
    with locked(path := store.place_to_keep(FILE)):
        write_atomically(path, sample.model_dump_json().encode() + b"\n")


def discard_sample(store: Store) -> None:
    with naming_failures("delete", path := store.place_to_keep(FILE)):
        path.unlink(missing_ok=True)
