"""A data set's candidates as one stack: its answers under any setting, and how good they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from embr_engine.base.cache import Arrays
from embr_engine.evaluation.kernels import rank_by_risk, weighted_apk
from embr_engine.imaging.mask_measures import mean_iou
from embr_engine.tasks.cases import APK, CORPUS_IOU

_DEFAULT_DETECTIONS = 4  # an image
_TIE_BREAK = 1e-9


@dataclass(frozen=True, eq=False)
class Answers:
    """S lists, in order of case. A case has one answer, or for APK as many as it has detections."""

    rows: np.ndarray  # S×D, each (λ's index · N + case) · K + labelling
    confidences: np.ndarray  # S×D
    lengths: np.ndarray  # S: how much of each list is in use

    @classmethod
    def single(cls, rows: np.ndarray, confidences: np.ndarray) -> Self:
        return cls(rows[None], confidences[None].astype(float), np.array([len(rows)]))


class Corpus:
    """From a list for each of L values of λ and each of N cases, as ``make_trials`` gives them."""

    def __init__(self, lists: Sequence[Sequence[Arrays]]) -> None:
        self.size = len(lists[0])
        self._lists = [trial for row in lists for trial in row]
        self._most = max(len(trial["losses"]) for trial in self._lists)
        self._sequences = self._stack("sequence", -1)
        self._scores = self._stack("scores")
        self._losses = np.ascontiguousarray(self._stack("losses").swapaxes(1, 2), float)
        self._facts = {
            name: self._stack(name)
            for name in self._lists[0].keys() - {"sequence", "scores", "losses"}
        }
        del self._lists

    def decisions(
        self,
        measure: str,
        diversity: int,
        temperature: float,
        counts: Sequence[int],
        alphas: Sequence[float],
    ) -> Answers:
        """EMBR's answers at the λ of that index, for each count and, within that, each α."""
        part = slice(diversity * self.size, (diversity + 1) * self.size)
        suppresses = (
            self._facts["suppresses"][part] if measure == APK else np.empty((0, 0, 0), bool)
        )
        lists = self._sequences[part], self._scores[part], self._losses[part], suppresses
        settings = float(temperature), np.array(counts), np.array(alphas, float)
        room = self.size * (_DEFAULT_DETECTIONS if measure == APK else 1)
        picks, gains, lengths = rank_by_risk(*lists, *settings, room)
        if lengths.max() > room:
            picks, gains, lengths = rank_by_risk(*lists, *settings, int(lengths.max()))
        if measure == APK:  # without rivals every gain is 1, and the photos' order must not decide
            gains += _TIE_BREAK * np.tanh(self._scores[part, 0])[picks // self._most]
        return Answers(picks + part.start * self._most, gains, lengths)

    def first_candidates(self) -> Answers:
        """The MAP, as sure as its score."""
        return Answers.single(np.arange(self.size) * self._most, self._scores[: self.size, 0])

    def oracle(self, instance_measure: str, diversity: int, count: int) -> Answers:
        """The best of the first candidates, as sure as it is right."""
        lists = diversity * self.size + np.arange(self.size)
        is_seen = np.arange(self._most) <= self._sequences[lists, :count].max(axis=1)[:, None]
        accuracies = np.where(is_seen, self._facts[instance_measure][lists], -1)
        return Answers.single(
            lists * self._most + accuracies.argmax(axis=1), accuracies.max(axis=1)
        )

    def spliced(self, answers: Sequence[Answers], source_of_case: np.ndarray) -> Answers:
        """One list, in which each case has its answers from one of these single lists.

        Gains under different settings do not compare, so each becomes its rank in its own list.
        """
        rows, confidences = [], []
        for source, each in enumerate(answers):
            order = np.argsort(-each.confidences[0, : each.lengths[0]], kind="stable")
            ranked = each.rows[0, order]
            ranks = np.flatnonzero(source_of_case[self._case_of(ranked)] == source)
            rows.append(ranked[ranks])
            confidences.append(-ranks)
        order = np.argsort(self._case_of(np.concatenate(rows)), kind="stable")
        return Answers.single(np.concatenate(rows)[order], np.concatenate(confidences)[order])

    def measure(self, name: str, answers: Answers, weights: np.ndarray) -> np.ndarray:
        """S×W figures from 0 to 1. ``weights`` (N×W) is how often each sample holds each case."""
        if name == APK:
            detections = answers.rows, self._case_of(answers.rows), answers.confidences
            truth = self._by_row("near"), self._facts["labelled"][: self.size]
            weights = np.ascontiguousarray(weights, float)
            return weighted_apk(*detections, answers.lengths, *truth, weights)
        if name != CORPUS_IOU:
            return self.accuracies(name, answers) @ weights / weights.sum(axis=0).clip(1)
        overlaps = self._by_row("overlaps")
        overlaps = overlaps.reshape(len(overlaps), -1)
        totals = np.array([overlaps[rows].T @ weights for rows in answers.rows])
        return mean_iou(*np.split(totals, 2, axis=1))

    def accuracies(self, instance_measure: str, answers: Answers) -> np.ndarray:
        """S×N, of answers that are one a case."""
        return self._by_row(instance_measure)[answers.rows]

    def _case_of(self, rows: np.ndarray) -> np.ndarray:
        return rows // self._most % self.size

    def _by_row(self, fact: str) -> np.ndarray:
        return self._facts[fact].reshape(-1, *self._facts[fact].shape[2:])

    def _stack(self, name: str, padding: int = 0) -> np.ndarray:
        arrays = [trial[name] for trial in self._lists]
        shape = np.max([array.shape for array in arrays], axis=0)
        stack = np.full((len(arrays), *shape), padding, arrays[0].dtype)
        for layer, array in zip(stack, arrays, strict=True):
            layer[tuple(map(slice, array.shape))] = array
        return stack
