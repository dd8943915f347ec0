"""The two loops that a full grid spends its time in."""

import numpy as np

from embr_engine.base.compiled import kernel
from embr_engine.decision.risk import TIE_TOLERANCE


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
    """S×W: the mean of ``pose_measures.apk`` for S lists of detections, in W samples of the cases.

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
