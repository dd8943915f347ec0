"""Asking SAM about one object's hints, and how far each of its masks is to be believed."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.special import expit

from embr_engine.imaging.hints import BACKGROUND, OBJECT, Hints
from embr_engine.networks.sam import BOTTOM_RIGHT, INSIDE, OUTSIDE, TOP_LEFT, SamImage, stability
from embr_engine.networks.sam_decoder import MASKS, SamPrompt
from embr_engine.tasks.masks.deep.encoding import Encoding
from embr_engine.tasks.masks.photo_features import PhotoFeatures

MAX_PIXELS = 2000  # of a stroke, to choose points among
MIN_GAP = 0.03  # between points: several on one dot would tell SAM that the object is tiny
MAX_CLICK = 0.05  # the width of a dot, as a share of the photo

ROUNDS = 3  # each gives SAM's single mask, then three alternatives, of which the first is the whole
MAX_OBJECTS = 4  # strokes that are asked about one by one


@dataclass(frozen=True, eq=False)
class Marks:
    """Hints as places (x, y) from 0 to 1."""

    inside: np.ndarray  # P×2, never empty
    strokes: np.ndarray  # P: the stroke that each of those lies on, from 0
    outside: np.ndarray
    box: np.ndarray | None  # two corners
    is_guessed: bool  # no stroke or mask says where the object is

    @property
    def is_click(self) -> bool:
        """Whether they are one dot on the object, and nothing else."""
        is_alone = self.box is None and not len(self.outside) and not self.is_guessed
        return is_alone and bool(np.ptp(self.inside, axis=0).max() < MAX_CLICK)


def read_marks(hints: Hints, seeded: np.ndarray) -> Marks:
    """``seeded`` flags the pixels of the object's seeds, which stand in for missing strokes."""
    pixels = hints.marks == OBJECT
    is_guessed = hints.start is None and not pixels.any()
    inside = places_of(seeded if is_guessed else pixels)
    if hints.start is not None:
        # A correction is small beside its mask, and needs as many places to be heard.
        kept = places_of(seeded & hints.start)
        inside = np.vstack([inside, kept[:: len(kept) // max(len(inside), 100) + 1]])
        inside = inside if len(inside) else places_of(seeded)
    strokes = np.zeros(len(inside), int)
    if hints.start is None and not is_guessed:
        columns, rows = (inside * pixels.shape[::-1]).astype(int).T
        numbers = ndimage.label(pixels, np.ones((3, 3)))[0][rows, columns]
        strokes = np.unique(numbers, return_inverse=True)[1]
    box = None if hints.box is None else np.reshape(hints.box, (2, 2)) / pixels.shape[::-1]
    return Marks(inside, strokes, places_of(hints.marks == BACKGROUND), box, is_guessed)


def make_prompt(
    inside: np.ndarray, outside: np.ndarray, box: np.ndarray | None = None
) -> SamPrompt:
    corners = np.empty((0, 2)) if box is None else box
    kinds = [TOP_LEFT, BOTTOM_RIGHT][: len(corners)]
    kinds += [INSIDE] * len(inside) + [OUTSIDE] * len(outside)
    return SamPrompt(np.vstack([corners, inside, outside]), np.array(kinds))


def places_of(pixels: np.ndarray) -> np.ndarray:
    """The (x, y), from 0 to 1, of an even sample of the flagged pixels."""
    flagged = np.flatnonzero(pixels)
    rows, columns = np.divmod(flagged[:: len(flagged) // MAX_PIXELS + 1], pixels.shape[1])
    return (np.stack([columns, rows], axis=1) + 0.5) / pixels.shape[::-1]


def spread_points(places: np.ndarray, count: int) -> np.ndarray:
    """Up to ``count`` of the places, each in the middle of its own stretch of the strokes."""
    if not len(places) or not count:
        return places[:0]
    centres = places[[_squares(places, places.mean(axis=0, keepdims=True)).argmax()]]
    while len(centres) < count:
        gaps = _squares(places, centres).min(axis=1)
        if gaps.max() < MIN_GAP**2:
            break
        centres = np.vstack([centres, places[gaps.argmax()]])
    for _ in range(4):
        members = _squares(places, centres).argmin(axis=1) == np.arange(len(centres))[:, None]
        centres = members @ places / np.maximum(members.sum(axis=1, keepdims=True), 1)
    return places[np.unique(_squares(places, centres).argmin(axis=0))]


def nearest_of(places: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each place, the index of about the nearest of the others."""
    step = len(others) // 200 + 1
    return step * KDTree(others[::step]).query(places)[1]


def _squares(places: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return (places[:, :1] - centres[:, 0]) ** 2 + (places[:, 1:] - centres[:, 1]) ** 2


Answer = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class SamProposals:
    logits: np.ndarray  # (ROUNDS · MASKS) × side × side
    qualities: np.ndarray  # the IoU that SAM expects of each


def ask_about_click(sam: SamImage, marks: Marks) -> Answer:
    prompt = make_prompt(marks.inside.mean(axis=0, keepdims=True), marks.outside[:0])
    return sam.all_masks(prompt.points, prompt.kinds)


def ask_about_strokes(sam: SamImage, marks: Marks) -> Answer:
    """The first round of ``propose``, which needs no other cue."""
    count = 0 if marks.is_guessed and marks.box is not None else 5
    prompt = make_prompt(spread_points(marks.inside, count), marks.outside[:0], marks.box)
    return sam.all_masks(prompt.points, prompt.kinds)


def propose(sam: SamImage, marks: Marks, guess: np.ndarray, first: Answer) -> SamProposals:
    """``guess`` holds each cell's chance of being the object, by the other cues.

    Points alone leave SAM unsure how far the object reaches, and a box settles that. So the second
    round adds the guess's box, and the third a box from all so far, for each stroke in turn.
    """
    answers = [first]

    def prompt_for(inside: np.ndarray, box: np.ndarray) -> SamPrompt:
        # Background points that SAM would respect anyway only make its masks worse.
        mistaken = np.zeros(len(marks.outside), bool)
        for logits, _ in answers:
            mistaken |= (values_at(logits[:2], marks.outside) > 0).any(axis=0)
        return make_prompt(spread_points(inside, 4), spread_points(marks.outside[mistaken], 3), box)

    # The middle of a box may miss its object, and SAM's mask is a safer place for points.
    if marks.is_guessed and marks.box is not None and len(found := places_of(first[0][0] > 2)):
        marks = replace(marks, inside=found, strokes=np.zeros(len(found), int))
    guessed = _box_around(np.vstack([_reached(guess > 0.5, marks.inside), marks.inside]))
    prompt = prompt_for(marks.inside, guessed)
    answers.append(sam.all_masks(prompt.points, prompt.kinds))

    wholes = answers[0][0][1], answers[1][0][0], answers[1][0][1]
    belief = (guess + expit(wholes).sum(axis=0)) / 4
    believed = _reached(belief > 0.4, marks.inside)
    groups = marks.strokes if marks.strokes.max() < MAX_OBJECTS else np.zeros_like(marks.strokes)
    owners = groups[nearest_of(believed, marks.inside)]
    each = []
    for group in np.unique(groups):
        own = marks.inside[groups == group]
        box = _box_around(np.vstack([believed[owners == group], own]))
        each.append(prompt_for(own, box))
    logits, qualities = sam.decode(each)
    answers.append((np.max(logits, axis=0), np.mean(qualities, axis=0)))
    return SamProposals(*map(np.concatenate, zip(*answers, strict=True)))


def values_at(maps: np.ndarray, places: np.ndarray) -> np.ndarray:
    """…×side×side maps -> …×P values at places (x, y) from 0 to 1."""
    columns, rows = (places * maps.shape[-1]).astype(int).T
    return maps[..., rows, columns]


def _reached(cells: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The places of the flagged cells that hang together with any of the given places."""
    pieces, _ = ndimage.label(cells)
    rows, columns = np.nonzero(cells & np.isin(pieces, values_at(pieces, places)))
    return (np.stack([columns, rows], axis=1) + 0.5) / len(cells)


def _box_around(places: np.ndarray) -> np.ndarray:
    return np.stack([places.min(axis=0) - 0.002, places.max(axis=0) + 0.002]).clip(0, 1)


def mask_measurements(
    proposals: SamProposals,
    marks: Marks,
    guess: np.ndarray,
    encoding: Encoding,
    scene: PhotoFeatures,
) -> np.ndarray:
    """K×D: how each mask fits the hints, the superpixels' guessed chances and the other masks."""
    logits, regions = proposals.logits, scene.superpixels.regions
    masks = logits > 0
    shares = regions.grid_means(masks)
    covered = shares * regions.sizes
    areas, guessed, shared = covered.sum(axis=1) + 1, guess @ regions.sizes + 1, covered @ guess
    overlaps = np.sqrt(covered) @ np.sqrt(covered).T
    ious = overlaps / (areas[:, None] + areas - overlaps)
    fits = shared / (areas + guessed - shared)
    outlines = np.abs(np.subtract(*shares.T[regions.edges.T])).T * regions.lengths
    lengths = outlines.sum(axis=1) + 1
    wrongly_in = values_at(masks, marks.outside).sum(axis=1) / max(len(marks.outside), 1)
    rounds, kinds = np.divmod(np.arange(len(masks)), MASKS)
    columns = [
        proposals.qualities,
        stability(logits, 1),
        np.log(1.02 - values_at(masks, marks.inside).mean(axis=1)),
        np.log(0.01 + wrongly_in),
        fits,
        fits - fits.max(),
        shared / areas,
        shared / guessed,
        np.log(areas / guessed).clip(-2, 2),
        ious[:, kinds < 2].mean(axis=1),
        outlines @ scene.boundaries / lengths,
        outlines @ encoding.changes / lengths,
        np.log(lengths / np.sqrt(areas) + 1),
        shares[:, scene.superpixels.on_frame].mean(axis=1),
        *(rounds == one for one in range(1, ROUNDS)),
        *(kinds == one for one in range(1, MASKS)),
        (rounds == ROUNDS - 1) & marks.strokes.any(),
        (rounds == 0) & (marks.box is not None),
    ]
    return np.array(columns, np.float32).T
