"""SAM's masks at the peaks of the classes' probabilities, on SAM's own square grid of cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from skimage.measure import label

from embr_engine.imaging.resample import stretched
from embr_engine.networks.sam import BOTTOM_RIGHT, INSIDE, TOP_LEFT, SamImage, stability
from embr_engine.networks.sam_decoder import SamPrompt

SAM_SIDE = 512
CELLS = SAM_SIDE // 4
GRID = CELLS, CELLS
MIN_CELLS = 6
MIN_QUALITY = 0.25
SAME_MASK = 0.88  # IoU
MIN_PEAK = 0.12  # of the foreground's probability, to be worth a prompt
PIECE_LEVELS = 0.5, 0.2  # the foreground's probability, at a piece's outline
MAX_PIECES = 20
BOXED_SHARE = 0.25  # of the prompts, at most
_PIECE_SLOPE = 12  # from a probability to something like SAM's log-odds


@dataclass(frozen=True, eq=False)
class Proposals:
    log_odds: np.ndarray  # K×CELLS×CELLS, of distinct masks
    qualities: np.ndarray  # the IoU that SAM expects
    # K×5: how often it came as a point's smallest, middle or largest mask, for a box, or as a piece
    origins: np.ndarray
    points: np.ndarray  # the cells that were prompted

    def __len__(self) -> int:
        return len(self.log_odds)

    @cached_property
    def members(self) -> np.ndarray:
        """K×CELLS², as float32 for products."""
        return (self.log_odds > 0).reshape(len(self), CELLS**2).astype(np.float32)

    @cached_property
    def areas(self) -> np.ndarray:
        return self.members.sum(axis=1)

    @cached_property
    def shared(self) -> np.ndarray:
        """K×K: the cells that two have in common."""
        return self.members @ self.members.T

    @cached_property
    def ious(self) -> np.ndarray:
        return self.shared / (self.areas[:, None] + self.areas - self.shared)

    @cached_property
    def stabilities(self) -> np.ndarray:
        return stability(self.log_odds, 1)

    def means(self, planes: np.ndarray) -> np.ndarray:
        """K×len(planes)."""
        return self.members @ planes.reshape(len(planes), -1).T / self.areas[:, None]


_Answer = tuple[np.ndarray, float, int]  # log-odds, quality, and a column of ``origins``
BOXED, PIECE = 3, 4


def propose(sam: SamImage, planes: np.ndarray, max_prompts: int) -> Proposals:
    """``planes`` are probabilities on the grid, the background's first."""
    answers, pieces = list[_Answer](), _pieces(planes)[: int(BOXED_SHARE * max_prompts)]
    for piece, _ in pieces:
        (masks,), (qualities,) = sam.decode([_box_and_core(piece)])
        answers += zip(masks, qualities, [BOXED] * len(masks), strict=True)

    need, points = ndimage.gaussian_filter(1 - planes[0], 2), list[int]()
    rows, columns = np.ogrid[:CELLS, :CELLS]
    while len(points) < max_prompts - len(pieces) and need.max() > MIN_PEAK:
        points.append(int(need.argmax()))
        row, column = divmod(points[-1], CELLS)
        masks, qualities = sam.masks((np.array([[column, row]]) + 0.5) / CELLS, np.array([INSIDE]))
        by_area = np.argsort((masks > 0).sum(axis=(1, 2)))
        answers += [(masks[index], qualities[index], rank) for rank, index in enumerate(by_area)]
        # The largest mask may be several objects, so it lowers the need least.
        for index, kept in zip(by_area, (0.5, 0.7, 0.85), strict=True):
            need[ndimage.maximum_filter(masks[index] > 0, 3)] *= kept
        need *= 1 - np.exp(-((rows - row) ** 2 + (columns - column) ** 2) / 40)
    answers.sort(key=lambda answer: -answer[1])
    sound = [answer for answer in answers if answer[1] > MIN_QUALITY]
    return _distinct(_stacked(sound, np.array(points, int)))


def with_pieces(proposals: Proposals, planes: np.ndarray) -> Proposals:
    """Adds the classes' own connected pieces, for objects that SAM gives only in parts."""
    answers = []
    for piece, level in _pieces(planes)[:MAX_PIECES]:
        odds = _PIECE_SLOPE * (1 - planes[0] - level)
        outside = np.where(ndimage.maximum_filter(piece, 3), -abs(odds), -_PIECE_SLOPE)
        answers.append((np.where(piece, odds, outside), 0.0, PIECE))
    added = _stacked(answers, proposals.points)
    return _distinct(
        Proposals(
            np.concatenate([proposals.log_odds, added.log_odds]),
            np.concatenate([proposals.qualities, added.qualities]),
            np.concatenate([proposals.origins, added.origins]),
            proposals.points,
        )
    )


def _pieces(planes: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """Connected cells of one likeliest class, and the level that bounds them; the surest first."""
    foreground, classes = 1 - planes[0], 1 + planes[1:].argmax(axis=0)
    found = []
    for level in PIECE_LEVELS:
        numbers = label(classes * (foreground > level), connectivity=1)
        masses = np.bincount(numbers.ravel(), foreground.ravel())[1:]
        for index in np.flatnonzero(masses >= MIN_CELLS):
            piece = numbers == index + 1
            if level == PIECE_LEVELS[0] or foreground[piece].max() <= PIECE_LEVELS[0]:
                found.append((masses[index], piece, level))
    return [(piece, level) for _, piece, level in sorted(found, key=lambda each: -each[0])]


def _box_and_core(piece: np.ndarray) -> SamPrompt:
    rows, columns = window = ndimage.find_objects(piece.view(np.uint8))[0]
    depths = ndimage.distance_transform_cdt(np.pad(piece[window], 1))
    down, across = np.unravel_index(depths.argmax(), depths.shape)
    core = columns.start + across - 0.5, rows.start + down - 0.5
    points = np.array([(columns.start, rows.start), (columns.stop, rows.stop), core]) / CELLS
    return SamPrompt(points, np.array([TOP_LEFT, BOTTOM_RIGHT, INSIDE]))


def _stacked(answers: Sequence[_Answer], points: np.ndarray) -> Proposals:
    usable = [answer for answer in answers if np.count_nonzero(answer[0] > 0) >= MIN_CELLS]
    return Proposals(
        np.array([answer[0] for answer in usable], np.float32).reshape(-1, *GRID),
        np.array([answer[1] for answer in usable], np.float32),
        np.eye(PIECE + 1, dtype=np.float32)[[answer[2] for answer in usable]],
        points,
    )


def _distinct(every: Proposals) -> Proposals:
    """Of masks that are nearly the same the first stays, and takes over the others' origins."""
    kept, origins = list[int](), every.origins.copy()
    for index, ious in enumerate(every.ious):
        if ious[kept].max(initial=0) < SAME_MASK:
            kept.append(index)
        else:
            origins[kept[ious[kept].argmax()]] += origins[index]
    return Proposals(every.log_odds[kept], every.qualities[kept], origins[kept], every.points)


def on_grid(planes: np.ndarray) -> np.ndarray:
    return np.array([stretched(plane, GRID) for plane in planes])
