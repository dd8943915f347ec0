"""Every animal on a frame, or the one in a box, as scores for the tree."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
from scipy.ndimage import gaussian_filter

from embr_engine.base.progress import Checkpoint, no_progress
from embr_engine.base.threads import single_threaded_blas
from embr_engine.imaging.image import as_rgb
from embr_engine.imaging.skeleton import Box
from embr_engine.tasks.poses.inference import Messages
from embr_engine.tasks.poses.learned.finder import Sighting, find_sightings
from embr_engine.tasks.poses.learned.looks import CELL, Look
from embr_engine.tasks.poses.learned.pyramid import Pyramid
from embr_engine.tasks.poses.model import LearnedModel
from embr_engine.tasks.poses.placement import Placement, as_complex, as_pairs, fitted, moved
from embr_engine.tasks.poses.prepared import PreparedPerson

MAX_ANIMALS = 200

NAT = 0.01  # in a score, shared among the joints: so the usual λ and T suit this model too
SPRING_WEIGHT = 0.7  # the network has seen the other joints already
IN_VIEW = 0.2  # the chance below which a joint is left out
SHIFT_SPREAD = 1.0
_EXTRA_SHARE = 0.7  # of the surest's presence, for more animals than any labelled frame had

_WORTH_A_LOOK, _FAINTEST = -3.0, -8.0  # the finder's log-odds
PRESENCE_UNIT = 3  # in log-odds
_SURE_HEADING, _SURE_FIT = 0.6, 1.0
_USUAL_AXIS = 0.25  # within this share of it, an upright animal has the usual heading and size
_SETTLED = 0.05  # a placement that a look moves by less needs no further look
_SAME_ANIMAL = 0.12  # the median distance between two sightings' joints, in sizes
_LEAST_CHANCE = 1e-6
_RIVAL_ODDS = (2, 15)  # how much less likely the animal is to face the other way
_PART_SIDE = 5
_BOX_MARGIN, _LEAST_REACH = 0.15, 20  # in sizes, and in pixels from the centre


@dataclass(frozen=True, eq=False, kw_only=True)
class PreparedAnimal(PreparedPerson):
    """Its levels are two looks: as the animal seems to face, and the other way round."""

    model: LearnedModel
    looks: tuple[Look, ...]
    shifts: np.ndarray  # levels × P × rows × columns × 2: from a cell to the peak that it is on
    in_view: np.ndarray  # for each joint
    view_chances: np.ndarray  # that it is
    presence: float  # below 0, no animal is seen here
    at_pins: Callable[[tuple[complex, ...]], "PreparedAnimal"] | None = None

    @property
    def size(self) -> float:
        return self.looks[0].placement.size

    @property
    def box(self) -> Box:
        """In which ``prepare_animal`` finds it again. It is centred on the mean shape."""
        placement = self.looks[0].placement
        reach = np.abs(as_pairs(placement.axis * self.model.shape)).max(axis=0)
        reach = np.maximum(reach + _BOX_MARGIN * self.size, _LEAST_REACH)
        centre = as_pairs(placement.centre) + 0.5
        left, top, right, bottom = np.rint([*centre - reach, *centre + reach]).tolist()
        return left, top, right, bottom

    def part_points(self, labellings: np.ndarray) -> np.ndarray:
        levels, _, x, y = np.moveaxis(labellings, -1, 0)
        shifts = self.shifts[levels, np.arange(labellings.shape[-2]), y, x]
        return self.cell_points(labellings[..., 2:] + shifts, levels)

    def joints(self, labellings: np.ndarray) -> np.ndarray:
        return np.where(self.in_view[:, None], super().joints(labellings), np.nan)

    def reaching(self, points: np.ndarray) -> PreparedPerson:
        """Itself, or a fresh look if most pins are so far off that they are on another animal."""
        pinned = points[~np.isnan(points[:, 0])]
        cells = self.cell_points(self.nearest_cells(pinned, 0), 0)
        is_far = np.linalg.norm(pinned - cells, axis=1) > 0.15 * self.size
        if self.at_pins is None or not len(pinned) or (is_far.mean() <= 0.5 and self.presence >= 0):
            return self
        # Rounded, so that a drag does not need a look at each of its steps.
        step = 0.1 * self.size
        rounded = as_complex(step * np.rint(points / step))
        return self.at_pins(tuple(np.where(np.isnan(rounded), np.inf, rounded).tolist()))


def find_animals(
    image: np.ndarray, model: LearnedModel, checkpoint: Checkpoint = no_progress, least: float = 0
) -> list[PreparedAnimal]:
    """The surest first. ``least`` is the presence that one must have.

    More than any labelled frame had must be nearly as sure as the first, since a reflection in a
    wall that no frame showed looks much like an animal.
    """
    frame, found = _frame_of(image, model), list[PreparedAnimal]()
    with single_threaded_blas():
        for sighting in find_sightings(frame, model, _WORTH_A_LOOK)[:MAX_ANIMALS]:
            checkpoint()
            look = _settled(frame, model, sighting)
            if _presence(sighting, look) < least - 1:
                continue
            if not any(_is_same(model, look, other.looks[0]) for other in found):
                animal = _prepared(frame, model, sighting, look)
                found += [animal] * (animal.presence >= least)
    found.sort(key=lambda animal: -animal.presence)
    for rank in range(model.counts[1], len(found)):
        presence = found[rank].presence - _EXTRA_SHARE * max(found[0].presence, 0)
        found[rank] = replace(found[rank], presence=presence)
    return [animal for animal in found if animal.presence >= least]


def prepare_animal(image: np.ndarray, model: LearnedModel, box: Box | None) -> PreparedAnimal:
    """The surest animal of the frame, or the one that best fills the box. There is always one."""
    frame = _frame_of(image, model)
    region = np.reshape(box or (0, 0, *frame.size), (2, 2))
    with single_threaded_blas():
        sightings = find_sightings(frame, model, _FAINTEST, region)
        centre, usual = complex(*region.mean(axis=0) - 0.5), complex(np.mean(model.sizes))
        sightings.append(Sighting(Placement(centre, usual), _FAINTEST, 0))
        best = max(sightings, key=partial(_suitability, region) if box else lambda each: each.odds)
        if box and _suitability(region, best) < _FAINTEST / 2 and not model.upright:
            # Nothing is seen, perhaps because it is larger or smaller than any that was learned.
            size = float(np.ptp(region, axis=0).max())
            best = Sighting(Placement(centre, complex(size)), _FAINTEST, 0)
        animal = _prepared(frame, model, best, _settled(frame, model, best))
    return replace(animal, at_pins=lru_cache(maxsize=2)(partial(_at_pins, frame, model)))


def prepared_from(
    model: LearnedModel, looks: tuple[Look, ...], presence: float, holds: np.ndarray
) -> PreparedAnimal:
    """``holds`` is levels × rows × columns: whether a cell lies on the frame."""
    order, unit = np.argsort(model.joint_parts), np.float32(NAT / len(model.joint_parts))
    weight = np.float32(SPRING_WEIGHT) * unit
    tree = model.tree._replace(
        springs=model.tree.springs * weight, biases=model.tree.biases * weight
    )
    levels, shifts = [], []
    for look, on_frame in zip(looks, holds, strict=True):
        chances = look.chances[order] * on_frame
        elsewhere = (1 - chances.sum(axis=(1, 2), keepdims=True)).clip(0) / on_frame.size
        scores = np.log(chances + on_frame * elsewhere + np.float32(_LEAST_CHANCE))
        if look is not looks[0]:
            scores[0] -= np.clip(looks[0].odds - look.odds, *_RIVAL_ODDS)
        levels.append(Messages(tree, np.repeat(unit * scores[:, None], tree.anchors.shape[1], 1)))
        shifts.append(_mean_shifts(chances))
    is_known = model.steadiness > 0
    view_chances = is_known * (looks[0].chances * holds[0]).sum(axis=(1, 2)).clip(0, 1)
    in_view = view_chances >= IN_VIEW
    corner = model.window.grid(CELL)[0, 0] + CELL * model.window.pitch * np.array([0, 1, 1j])
    points = as_pairs(np.array([look.placement.to_photo(corner) for look in looks]))
    return PreparedAnimal(
        model=model,
        levels=tuple(levels),
        origins=points[:, 0],
        steps=points[:, 1:] - points[:, :1],
        part_side=_PART_SIDE,
        looks=looks,
        shifts=np.stack(shifts),
        in_view=in_view if presence >= 0 and in_view.any() else is_known,
        view_chances=view_chances,
        presence=presence,
    )


def _frame_of(image: np.ndarray, model: LearnedModel) -> Pyramid:
    return Pyramid(as_rgb(image), model.channels, 0.8 * model.window.pitch * model.sizes[0])


def _suitability(region: np.ndarray, sighting: Sighting) -> float:
    """A box may hold part of a neighbour, so the middle counts."""
    offset = as_pairs(sighting.placement.centre) - region.mean(axis=0)
    sides = np.ptp(region, axis=0).clip(0.7 * sighting.placement.size)
    return min(sighting.odds, 2) - 16 * float(np.square(offset / sides).sum())


def _at_pins(frame: Pyramid, model: LearnedModel, pins: tuple[complex, ...]) -> PreparedAnimal:
    points = np.where(np.isfinite(pins), pins, np.nan)
    size, middle = model.sizes[1], as_pairs(complex(np.nanmean(points)))

    def misfit(sighting: Sighting) -> float:
        gaps = np.abs(sighting.placement.from_photo(points) - model.shape)
        return float(np.nanmean(gaps)) - 0.02 * min(sighting.odds, 0)

    guess = moved(model.shape, model.steadiness, points, complex(size))
    if not model.upright:
        guess = fitted(model.shape, model.steadiness, points) or guess
    with single_threaded_blas():
        region = np.array([middle - size, middle + size])
        sightings = find_sightings(frame, model, _WORTH_A_LOOK, region)
        best = min([*sightings, Sighting(guess, 2 * _FAINTEST, 1)], key=misfit)
        return _prepared(frame, model, best, _settled(frame, model, best))


def _settled(frame: Pyramid, model: LearnedModel, sighting: Sighting) -> Look:
    """A quick look, from where the joints of earlier ones have put the animal."""
    start = sighting.placement
    if model.upright and abs(start.axis / model.upright - 1) < _USUAL_AXIS:
        start = start._replace(axis=model.upright)
    (look,) = Look.several(frame, model, [start])
    is_in_doubt = sighting.agreement < _SURE_HEADING or look.odds < _SURE_FIT
    if is_in_doubt and (sighting.odds > _WORTH_A_LOOK / 2 or not sighting.agreement):
        turns = np.exp(2j * np.pi * np.arange(1, 6) / 6)
        others = Look.several(frame, model, [start.changed(turn) for turn in turns])
        handicaps = 2 * sighting.agreement * (1 - np.append(1, turns).real)
        look = [look, *others][np.argmax([each.odds for each in (look, *others)] - handicaps)]
    placement = look.refitted(model)
    if look.placement.gap(placement) < _SETTLED:
        return look
    (again,) = Look.several(frame, model, [placement])
    return again if again.odds > look.odds - 2 else look


def _prepared(
    frame: Pyramid, model: LearnedModel, sighting: Sighting, quick: Look
) -> PreparedAnimal:
    placement = quick.refitted(model)
    if quick.placement.gap(placement) > 2 * _SETTLED:
        placement = quick.placement
    look = Look.thorough(frame, model, placement)
    looks = look, *Look.several(frame, model, [placement.changed(-1)])
    cells = model.window.grid(CELL)
    holds = [frame.holds(each.placement.to_photo(cells), margin=1) for each in looks]
    return prepared_from(model, looks, _presence(sighting, look), np.array(holds))


def _presence(sighting: Sighting, look: Look) -> float:
    """Most views that the second network learned from were right, so its odds start high."""
    return (sighting.odds + 0.5 * (look.odds - 1)) / PRESENCE_UNIT


def _is_same(model: LearnedModel, one: Look, other: Look) -> bool:
    """Or the same body, taken the other way round."""
    size, gaps = other.placement.size, np.abs(one.peaks(model) - other.peaks(model))
    is_shared = np.minimum(one.in_view, other.in_view) >= IN_VIEW
    if is_shared.any() and np.mean(gaps[is_shared] < _SAME_ANIMAL * size) >= 0.5:
        return True
    return abs(one.placement.centre - other.placement.centre) < _SAME_ANIMAL * size


def _mean_shifts(chances: np.ndarray) -> np.ndarray:
    """P × rows × columns × 2: a cell on the flank of a peak stands for a point near its top."""
    rows, columns = np.indices(chances.shape[1:], np.float32)
    weights = np.square(chances) + np.float32(_LEAST_CHANCE**2)
    total, x, y = gaussian_filter(
        np.stack([weights, weights * columns, weights * rows]),
        SHIFT_SPREAD,
        mode="constant",
        truncate=3,
        axes=(2, 3),
    )
    return np.stack([x / total - columns, y / total - rows], axis=3)
