"""A fixed list of candidates as a problem: checked, its repeats merged, and with its losses.

The losses of translations, 1 − BLEU and 1 − chrF, have the hypothesis in the row.
They equal sacrebleu's ``sentence_bleu`` and ``sentence_chrf`` over 100, and use its tokeniser and
n-grams. Calling those for each pair would take seconds for every 100-best list, so the matches of
all pairs are counted in one product.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NoReturn

import numpy as np
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.metrics.helpers import extract_char_ngrams, extract_word_ngrams
from scipy import sparse

from embr_engine.base.errors import EmbrError
from embr_engine.decision.candidates import Candidates
from embr_engine.decision.losses import zero_one_loss
from embr_engine.decision.problem import Labelling, Loss
from embr_engine.imaging.pose_measures import pck_loss, pcp_loss, stick_joints
from embr_engine.imaging.skeleton import MAX_JOINTS, Skeleton, skeleton_of_size
from embr_engine.tasks.listed.pixel_losses import PixelMaps, are_masks, as_bits

_BLEU = BLEU(effective_order=True)

MAX_LISTED = 5000
LOSSES = ("iou", "hamming", "mean-iou", "pck", "pcp", "zero-one", "bleu", "chrf")

_SPELLINGS = {name.replace("-", ""): name for name in LOSSES} | {
    "jaccard": "iou",
    "miou": "mean-iou",
    "01": "zero-one",
    "sentencebleu": "bleu",
    "sentbleu": "bleu",
}
# The first is the default.
_LOSSES_OF_KIND = {
    "masks": ("iou", "hamming", "mean-iou", "zero-one"),
    "label maps": ("mean-iou", "hamming", "zero-one"),
    "poses": ("pck", "pcp", "zero-one"),
    "sentences": ("bleu", "chrf", "zero-one"),
}


def bleu_loss(sentences: Sequence[str]) -> np.ndarray:
    words = [_BLEU.tokenizer(sentence.rstrip()).split() for sentence in sentences]
    log_precisions, orders, misses = np.zeros((3, len(words), len(words)))
    for order in range(1, _BLEU.max_ngram_order + 1):
        matches = _matches([extract_word_ngrams(tokens, order) for tokens in words])
        totals = matches.diagonal()[:, None]
        misses += matches == 0
        smoothed = np.where(matches > 0, matches, 0.5**misses)
        log_precisions += (totals > 0) * np.log(smoothed / np.maximum(totals, 1))
        orders += totals > 0
    lengths = np.array([max(len(tokens), 1) for tokens in words])
    log_brevity = np.minimum(1 - lengths / lengths[:, None], 0)
    bleu = np.exp(log_brevity + log_precisions / np.maximum(orders, 1))
    return 1 - np.where(misses < _BLEU.max_ngram_order, bleu, 0)


def chrf_loss(sentences: Sequence[str]) -> np.ndarray:
    precision, orders = np.zeros((2, len(sentences), len(sentences)))
    for order in range(1, CHRF.CHAR_ORDER + 1):
        matches = _matches([extract_char_ngrams(sentence, order) for sentence in sentences])
        totals = matches.diagonal()
        precision += matches / np.maximum(totals, 1)[:, None]
        orders += np.outer(totals, totals) > 0
    precision /= np.maximum(orders, 1)
    recall, factor = precision.T, CHRF.BETA**2
    mean = factor * precision + recall
    return 1 - (1 + factor) * precision * recall / np.where(mean > 0, mean, 1)


def _matches(ngrams: list[Counter]) -> np.ndarray:
    """K×K clipped matches. Each repeat of an n-gram has its own column, which does the clipping."""
    column_of: dict[tuple[str, int], int] = {}
    columns = [
        column_of.setdefault((ngram, repeat), len(column_of))
        for counts in ngrams
        for ngram, count in counts.items()
        for repeat in range(count)
    ]
    starts = np.cumsum([0, *(counts.total() for counts in ngrams)])
    shape = len(ngrams), len(column_of)
    table = sparse.csr_array((np.ones(len(columns)), columns, starts), shape)
    return (table @ table.T).toarray()


def loss_named(spelling: str) -> str:
    """The name of a loss, from such spellings as "mIoU", "mean_iou" and "0/1"."""
    letters = "".join(c for c in spelling.casefold() if c not in " -_/")
    if letters not in _SPELLINGS:
        raise EmbrError(f"loss must be one of {', '.join(LOSSES)}, not {spelling!r}.")
    return _SPELLINGS[letters]


class ListedProblem:
    """A labelling is one number: which of the distinct candidates it is.

    Candidates are repeats when they are equal, and have the same ``identities`` if those are given.
    """

    def __init__(self, candidates: Any, scores: Any, identities: np.ndarray | None = None) -> None:
        self._candidates = _checked_candidates(candidates)
        self._scores = checked_scores(scores, len(self._candidates))
        identities = np.zeros(len(self._scores)) if identities is None else identities
        if identities.shape != self._scores.shape:
            raise EmbrError(f"There are {len(self._scores)} scores, but not as many identities.")
        index_of: dict[tuple, int] = {}
        keys = zip(self._keys(), identities.tolist(), strict=True)
        self._sequence = np.array([index_of.setdefault(key, len(index_of)) for key in keys])
        self._firsts = np.unique(self._sequence, return_index=True)[1]
        self._matrices: dict[str, np.ndarray] = {}

    @cached_property
    def kind(self) -> str:
        """One of "masks", "label maps", "poses" and "sentences"."""
        if self._candidates.dtype.kind == "U":
            return "sentences"
        if are_masks(self._candidates):
            return "masks"
        return "poses" if self._has_points else "label maps"

    @property
    def skeleton(self) -> Skeleton:
        """Of a list of poses."""
        return skeleton_of_size(self._candidates.shape[1])

    @property
    def default_loss(self) -> str:
        return _LOSSES_OF_KIND[self.kind][0]

    @property
    def losses(self) -> Mapping[str, Loss]:
        names = set(_LOSSES_OF_KIND[self.kind])
        if self.kind == "poses" and not _has_sticks(self._candidates):
            names.remove("pcp")
        return {name: partial(self._losses_among, name) for name in LOSSES if name in names}

    def listed(self) -> Iterator[tuple[Labelling, float]]:
        return zip(self._sequence[:, None], self._scores.tolist(), strict=True)

    def open_solver(self) -> NoReturn:
        raise EmbrError("A list of candidates has no model from which to make more.")

    def score(self, labelling: Labelling) -> float:
        return float(self._scores[self._firsts[labelling[0]]])

    def answer(self, labelling: Labelling) -> np.ndarray:
        """The bool mask, label map, pose or sentence that a labelling stands for."""
        candidate = self._candidates[self._firsts[labelling[0]]]
        return candidate != 0 if self.kind == "masks" else candidate

    def candidates(self, loss: str) -> Candidates:
        """The whole list at once."""
        labellings = np.arange(len(self._firsts))[:, None]
        return Candidates(labellings, self._sequence, self._scores, self._loss_matrix(loss))

    def _loss_matrix(self, loss: str) -> np.ndarray:
        if loss not in self._matrices:
            self._matrices[loss] = self._measure(loss, [self._candidates[i] for i in self._firsts])
        return self._matrices[loss]

    @property
    def _has_points(self) -> bool:
        return self._candidates.ndim == 3 and self._candidates.shape[2] == 2

    def _keys(self) -> Iterator[bytes | str]:
        if self.kind == "sentences":
            return iter(self._candidates.tolist())
        if self.kind == "masks":
            return (np.packbits(as_bits(mask)).tobytes() for mask in self._candidates)
        return ((one + 0).tobytes() for one in self._candidates)  # adding 0 turns −0.0 into 0.0

    def _losses_among(self, loss: str, labellings: np.ndarray) -> np.ndarray:
        return self._loss_matrix(loss)[np.ix_(labellings[:, 0], labellings[:, 0])]

    def _measure(self, loss: str, distinct: list[np.ndarray]) -> np.ndarray:
        if loss == "zero-one":
            return zero_one_loss(self._firsts)
        if self.kind == "sentences" and loss in ("bleu", "chrf"):
            return (bleu_loss if loss == "bleu" else chrf_loss)(list(map(str, distinct)))
        if self._has_points and loss in ("pck", "pcp"):
            return _pose_loss(loss, np.array(distinct, float))
        if self.kind != "sentences" and loss in ("iou", "hamming", "mean-iou"):
            maps = PixelMaps(distinct, self.kind == "masks")
            if loss == "iou":
                return maps.iou_loss()
            return maps.hamming_loss() if loss == "hamming" else maps.mean_iou_loss()
        wanted = "poses of shape M×J×2" if loss in ("pck", "pcp") else "masks or label maps"
        raise EmbrError(
            f"The loss {loss} is for {'sentences' if loss in ('bleu', 'chrf') else wanted}, but "
            f"the candidates have shape {self._candidates.shape} and look like {self.kind}. "
            f"For those, use one of {', '.join(self.losses)}."
        )


def checked_scores(scores: Any, count: int) -> np.ndarray:
    """One finite float for each of ``count`` candidates."""
    if not count:
        raise EmbrError("The list of candidates is empty.")
    if count > MAX_LISTED:
        raise EmbrError(f"There are {count:,} candidates, past the limit of {MAX_LISTED:,}.")
    scores = _one_array(scores, "scores")
    if scores.dtype.kind not in "biuf":
        raise EmbrError(f"The scores must be real numbers, not {scores.dtype.name}.")
    if scores.size != count or scores.squeeze().ndim > 1:
        raise EmbrError(
            f"The shapes do not match: there are {count} candidates, but the scores have shape "
            f"{scores.shape}. Give one score for each, with the candidates along the first axis."
        )
    scores = scores.astype(float).ravel()
    for fault, is_faulty in ("NaN", np.isnan(scores)), ("infinite", np.abs(scores) > 1e300):
        if is_faulty.any():
            raise EmbrError(
                f"The score of candidate {is_faulty.argmax()} is {fault}. Scores must be finite."
            )
    return scores


def _checked_candidates(candidates: Any) -> np.ndarray:
    array = _one_array(candidates, "candidates")
    if array.ndim and not len(array):
        return array  # checked_scores names this cause
    is_text = array.dtype.kind == "U"
    if array.dtype.kind not in "biufU":
        raise EmbrError(f"The candidates must be numbers or text, not {array.dtype.name}.")
    if array.ndim != 1 if is_text else array.ndim < 2 or not array.size:
        raise EmbrError(
            f"The candidates have shape {array.shape}. Give M masks or label maps that are not "
            "empty, M×J×2 poses, or M sentences."
        )
    return np.ascontiguousarray(array)


def _one_array(values: Any, name: str) -> np.ndarray:
    try:
        return np.asarray(values)
    except ValueError as error:
        raise EmbrError(f"The {name} must all have the same shape.") from error


def _has_sticks(poses: np.ndarray) -> bool:
    count = poses.shape[1]
    return count <= MAX_JOINTS and stick_joints(skeleton_of_size(count)) is not None


def _pose_loss(loss: str, poses: np.ndarray) -> np.ndarray:
    is_faulty = np.isinf(poses).any(axis=(1, 2)) | np.isnan(poses).all(axis=(1, 2))
    if is_faulty.any():
        raise EmbrError(f"Pose {is_faulty.argmax()} has an infinite coordinate, or only NaN.")
    if loss == "pcp" and not _has_sticks(poses):
        raise EmbrError(
            f"The loss pcp needs the 14 joints of LSP to know the limbs, but these "
            f"poses have {poses.shape[1]}. Use pck."
        )
    return pck_loss(poses) if loss == "pck" else pcp_loss(poses)
