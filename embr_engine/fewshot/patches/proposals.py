"""SAM's masks at the peaks of the classes' probabilities, on SAM's own square grid of cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from skimage.measure import label

from embr_engine.imaging.resample import stretched
from embr_engine.networks.sam import BOTTOM_RIGHT, INSIDE, TOP_LEFT, SamImage
from embr_engine.networks.sam_decoder import SamPrompt

SAM_SIDE = 512
CELLS = SAM_SIDE // 4
GRID = CELLS, CELLS
MIN_CELLS = 6
MIN_QUALITY = 0.25
SAME_MASK = 0.88  # IoU
MIN_PEAK = 0.12  # of the foreground's probability, to be worth a prompt
PIECE_LEVELS = 0.5, 0.2  # the foreground's probability, at a piece's outline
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

    def means(self, planes: np.ndarray) -> np.ndarray:
        """K×len(planes)."""
        return self.members @ planes.reshape(len(planes), -1).T / self.areas[:, None]


_Answer = tuple[np.ndarray, float, int]  # log-odds, quality, and a column of ``origins``
BOXED, PIECE = 3, 4


def propose(sam: SamImage, planes: np.ndarray, max_prompts: int) -> Proposals:
    """``planes`` are probabilities on the grid, the background's first."""
    foreground, answers = 1 - planes[0], list[_Answer]()
    boxed = 0
    for piece, level in _pieces(planes)[:max_prompts]:
        margin = ndimage.binary_dilation(piece)
        odds = _PIECE_SLOPE * (foreground - level)
        answers.append((np.where(piece, odds, np.where(margin, -abs(odds), -6)), 0, PIECE))
        if boxed < BOXED_SHARE * max_prompts:
            boxed += 1
            (masks,), (qualities,) = sam.decode([_box_and_core(piece)])
            answers += zip(masks, qualities, [BOXED] * len(masks), strict=True)

    need, points = ndimage.gaussian_filter(foreground, 2), list[int]()
    rows, columns = np.ogrid[:CELLS, :CELLS]
    while len(points) < max_prompts - boxed and need.max() > MIN_PEAK:
        points.append(int(need.argmax()))
        row, column = divmod(points[-1], CELLS)
        masks, qualities = sam.masks((np.array([[column, row]]) + 0.5) / CELLS, np.array([INSIDE]))
        by_area = np.argsort((masks > 0).sum(axis=(1, 2)))
        answers += [(masks[index], qualities[index], rank) for rank, index in enumerate(by_area)]
        # The largest mask may be several objects, so it lowers the need least.
        for index, kept in zip(by_area, (0.5, 0.7, 0.85), strict=True):
            need[ndimage.maximum_filter(masks[index] > 0, 3)] *= kept
        need *= 1 - np.exp(-((rows - row) ** 2 + (columns - column) ** 2) / 40)
    return _distinct(answers, points)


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


def _distinct(answers: Sequence[_Answer], points: Sequence[int]) -> Proposals:
    usable = [
        (log_odds, quality, origin)
        for log_odds, quality, origin in sorted(answers, key=lambda answer: -answer[1])
        if np.count_nonzero(log_odds > 0) >= MIN_CELLS
        and (quality > MIN_QUALITY or origin == PIECE)
    ]
    every = Proposals(
        np.array([answer[0] for answer in usable], np.float32).reshape(-1, *GRID),
        np.array([answer[1] for answer in usable], np.float32),
        np.eye(PIECE + 1, dtype=np.float32)[[answer[2] for answer in usable]],
        np.array(points, int),
    )
    kept: list[int] = []
    for index, ious in enumerate(every.ious):
        if ious[kept].max(initial=0) < SAME_MASK:
            kept.append(index)
        else:
            every.origins[kept[ious[kept].argmax()]] += every.origins[index]
    return Proposals(every.log_odds[kept], every.qualities[kept], every.origins[kept], every.points)


def on_grid(planes: np.ndarray) -> np.ndarray:
    return np.array([stretched(plane, GRID) for plane in planes])
