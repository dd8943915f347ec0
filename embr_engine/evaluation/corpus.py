"""A data set's candidates as one stack: its answers under any setting, and how good they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from embr_engine.base.cache import Arrays
from embr_engine.base.compiled import kernel
from embr_engine.decision.risk import TIE_TOLERANCE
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


@kernel
def _weight(gap: float, temperature: float) -> float:
    if gap == 0:
        return 1.0
    return np.exp(gap / temperature) if temperature > 0 else 0.0


@kernel
def rank_by_risk(
    sequences: np.ndarray,
    scores: np.ndarray,
    losses: np.ndarray,
    suppresses: np.ndarray,
    temperature: float,
    counts: np.ndarray,
    alphas: np.ndarray,
    room: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What ``decide`` picks in each of N cases, for each count and α. One more candidate only adds
    a column to the risks, so every M together costs as much as the largest.

    Takes N×M ``sequences`` (−1 after the end) and ``scores``, and N×K×K ``losses`` by truth first.
    Where ``suppresses`` (N×K×K) is not empty, what the pick does not suppress is picked from again.
    Returns for each setting the picks as case·K + labelling, their gains, and how many there are;
    those past ``room`` are counted but not kept.
    """
    cases, most = losses.shape[:2]
    settings = len(counts) * len(alphas)
    picks, gains = np.zeros((settings, room), np.int64), np.zeros((settings, room))
    lengths = np.zeros(settings, np.int64)
    sums, risks = np.empty((len(alphas), most)), np.empty(most)
    for case in range(cases):
        sums[:] = 0
        total, best, seen, taken = 0.0, scores[case, 0], 0, 0
        distinct = sequences[case].max() + 1
        for c, count in enumerate(counts):
            while taken < count and sequences[case, taken] >= 0:
                score, truth = scores[case, taken], sequences[case, taken]
                if score > best:  # greedy solvers can better their first answer
                    fading = _weight(best - score, temperature)
                    sums *= fading
                    total, best = total * fading, score
                weight, column = _weight(score - best, temperature), losses[case, truth]
                total, seen, taken = total + weight, max(seen, truth + 1), taken + 1
                if weight > 1e-30:  # less changes no sum, and is slow where it is subnormal
                    for a, alpha in enumerate(alphas):
                        for k in range(distinct):
                            sums[a, k] += weight * min(column[k], alpha)
            for a in range(len(alphas)):
                setting, least = c * len(alphas) + a, np.inf
                for k in range(seen):
                    risks[k] = sums[a, k]
                    least = min(least, risks[k])
                while least < np.inf:
                    pick = 0
                    while risks[pick] > least + TIE_TOLERANCE * total:
                        pick += 1
                    if lengths[setting] < room:
                        picks[setting, lengths[setting]] = case * most + pick
                        gains[setting, lengths[setting]] = 1 - risks[pick] / total
                    lengths[setting] += 1
                    least, risks[pick] = np.inf, np.inf
                    if len(suppresses):
                        for k in range(seen):
                            risks[k] = np.inf if suppresses[case, pick, k] else risks[k]
                            least = min(least, risks[k])
    return picks, gains, lengths


@kernel
def weighted_apk(
    rows: np.ndarray,
    cases: np.ndarray,
    confidences: np.ndarray,
    lengths: np.ndarray,
    near: np.ndarray,
    labelled: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """S×W: APK, the joints’ mean, for S lists of detections, in W samples of the cases.

    A detection has a row of ``near``, which flags its right joints, and a case. ``labelled`` is
    N×J, and ``weights`` (N×W) says how often each sample holds each case.
    """
    joints, samples = labelled.shape[1], weights.shape[1]
    truths = np.zeros((joints, samples))
    for case, joint in np.argwhere(labelled):
        truths[joint] += weights[case]
    figures = np.zeros((len(rows), samples))
    precisions, hit_cases = np.empty((len(weights), samples)), np.empty(len(weights), np.int64)
    matched = np.empty(len(weights), np.bool_)
    judged, right = np.empty(samples), np.empty(samples)
    for s in range(len(rows)):
        order = np.argsort(-confidences[s, : lengths[s]], kind="mergesort")
        for joint in range(joints):
            matched[:], judged[:], right[:], hits = False, 0, 0, 0
            for detection in order:
                case = cases[s, detection]
                if not labelled[case, joint]:
                    continue
                for w in range(samples):
                    judged[w] += weights[case, w]
                if near[rows[s, detection], joint] and not matched[case]:
                    for w in range(samples):
                        right[w] += weights[case, w]
                        precisions[hits, w] = right[w] / max(judged[w], 1.0)
                    matched[case], hit_cases[hits], hits = True, case, hits + 1
            highest, area = judged, right
            highest[:], area[:] = 0, 0
            for hit in range(hits - 1, -1, -1):
                for w in range(samples):
                    highest[w] = max(highest[w], precisions[hit, w])
                    area[w] += weights[hit_cases[hit], w] * highest[w]
            figures[s] += area / np.maximum(truths[joint], 1.0) / joints
    return figures
