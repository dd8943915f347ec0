"""Finding a person with the deep model: a wide crop, and then close ones of what it found."""

import math
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.special import log_softmax

from embr_engine.networks.cues import DeepCues
from embr_engine.networks.dino import check_backbone
from embr_engine.networks.dino_encoder import PATCH
from embr_engine.tasks.poses.deep.backbone import encode_cached
from embr_engine.tasks.poses.deep.facing import chance_of_swap, odds_from_behind
from embr_engine.tasks.poses.deep.framing import Crop, close_frame
from embr_engine.tasks.poses.deep.head import PARTS, apply_head
from embr_engine.tasks.poses.deep.relations import MIRRORED_TYPES, TYPES, resized, rest_offsets
from embr_engine.tasks.poses.inference import Messages
from embr_engine.tasks.poses.model import DEEP_CELL, FULL_BODY_MIRROR, DeepModel, Tree
from embr_engine.tasks.poses.prepared import PreparedPerson

_PART_SIDE = 3  # cells: about the distance within which a joint counts as right
_BORDER = 2  # cells around the frame, where a part may lie out of view
# Being out of view has log odds 0, which some hundreds of cells share. The neck must be in view.
_OUT_OF_VIEW = np.where(np.arange(PARTS) == 1, -20.0, -6.0).astype(np.float32)

_WIDE_PATCHES = 300
LONGEST_WIDE, _LONGEST_AROUND_BOX, LONGEST_DISTANT = 34, 19, 11  # patches
_WIDE_SCALES = (0.4, 0.7, 1.2)  # of a person in a wide look, against one in a close look
_WIDE_FIRMNESS = 5  # or a pose would take one side from each of two people
_LEG_CELLS = 16
_MARGIN = 26  # pixels around the joints in a close look
_TILE_SIDE = 0.6  # of the photo's
_SCORE = attrgetter("best_score")


@dataclass(frozen=True, eq=False)
class DeepLevel:
    model: DeepModel
    frame: Crop
    odds: np.ndarray  # P × rows × columns
    relations: np.ndarray  # 2 × P × T × rows × columns log-probabilities; see apply_head
    behind_odds: float | None = None  # that the person in view faces away, if it can tell

    def prepared(self, scale: float = 1.0, below: int = 0, firmness: float = 1.0) -> PreparedPerson:
        """For a person ``scale`` times CLOSE_SIZE, who may go on ``below`` cells past the frame."""
        tree, weight = resized(self.model.tree, scale, firmness), self.model.relation_weight / PARTS
        border = (_BORDER, _BORDER + below), (_BORDER, _BORDER)
        odds = np.pad(self.odds, ((0, 0), *border), constant_values=np.nan)
        odds = np.where(np.isnan(odds), _OUT_OF_VIEW[:, None, None], odds)
        from_child, from_parent = np.pad(
            weight * self.relations,
            ((0, 0),) * 3 + border,
            constant_values=-weight * np.log(TYPES),
        )
        from_child[0] = 0
        unary = odds[:, None] / PARTS + from_child
        level = Messages(tree, unary, relations=_best_agreeing(tree, from_parent))
        cells = np.array([(0, 0), (1, 0), (0, 1)]) + 0.5 - _BORDER
        points = self.frame.to_photo(DEEP_CELL * cells) - 0.5
        return PreparedPerson(
            model=self.model,
            levels=(level,),
            origins=points[None, 0],
            steps=(points[1:] - points[0])[None],
            part_side=_PART_SIDE,
            nudges=np.stack([_towards_peak(odds, 2), _towards_peak(odds, 1)], axis=3),
        )

    def at_best_size(self) -> PreparedPerson:
        """A wide look, prepared for the size of person that fits it best."""
        sizes = (self.prepared(s, round(s * _LEG_CELLS), _WIDE_FIRMNESS) for s in _WIDE_SCALES)
        return max(sizes, key=_SCORE)


def take_look(
    photo: Image.Image, frame: Crop, model: DeepModel, mirror_too: bool = False
) -> DeepLevel:
    """``mirror_too`` takes twice as long, and averages with a look at the mirror image."""
    check_backbone(model.cues.dino, model.backbone_signature, "pose")
    picture = frame.render(photo)
    pictures = [picture, picture[:, ::-1]] if mirror_too else [picture]
    patches = encode_cached(pictures, model.cues.dino)
    odds, logits = apply_head(model.head, patches)
    can_tell = mirror_too and model.cues.dino == DeepCues.dino  # only a final look is mirrored
    behind_odds = odds_from_behind(patches, odds) if can_tell else None
    if mirror_too:
        odds[1] = odds[1][FULL_BODY_MIRROR, :, ::-1]
        logits[1] = logits[1][:, FULL_BODY_MIRROR[:, None], MIRRORED_TYPES, :, ::-1]
    relations = log_softmax(logits.mean(axis=0), axis=2)
    return DeepLevel(model, frame, odds.mean(axis=0), relations, behind_odds)


def _best_agreeing(tree: Tree, from_parent: np.ndarray) -> np.ndarray:
    """The parent picks a type of its own for the edge, and pays that type's spring for the
    distance to where the child's type rests. So an edge needs T distance transforms, not T²."""
    rest = rest_offsets(tree)
    apart = np.square(rest[:, :, None] - rest[:, None])
    costs = (tree.springs[:, :, None, ::2] * apart).sum(axis=3).astype(np.float32)
    best = np.full_like(from_parent, -np.inf)
    for kind in range(TYPES):
        np.maximum(best, from_parent[:, kind, None] - costs[:, kind, :, None, None], out=best)
    return best


def _towards_peak(odds: np.ndarray, axis: int) -> np.ndarray:
    """Within each cell, the top of the parabola through it and its two neighbours."""
    before, after = np.roll(odds, 1, axis), np.roll(odds, -1, axis)
    bend = np.maximum(2 * odds - before - after, 0.3)
    return ((after - before) / (2 * bend)).clip(-0.5, 0.5)


def prepare_deep(
    image: np.ndarray, model: DeepModel, region: np.ndarray | None = None
) -> PreparedPerson:
    """``region`` is 2×2: the corners of the part of the photo to start from."""
    photo = Image.fromarray(image)
    wide = first_sight(photo, model, region)
    close = close_in(photo, wide)
    odds = close.look.behind_odds
    from_behind = 0 if odds is None else chance_of_swap(odds, close.joints)
    return replace(close.person, surroundings=wide, from_behind=from_behind)


def first_sight(
    photo: Image.Image, model: DeepModel, region: np.ndarray | None = None
) -> PreparedPerson:
    """The best of the wide looks. If the first shows nobody, the person may be too large for it,
    as in a portrait, or too small."""
    if region is None:
        (region, *tiles), longest = regions_of(photo), LONGEST_WIDE
    else:
        tiles, longest = [], _LONGEST_AROUND_BOX
    best = wide_look(photo, model, region, longest)
    if best.best_score >= model.threshold:
        return best
    distant = wide_look(photo, model, region, LONGEST_DISTANT)
    return max(best, distant, *(wide_look(photo, model, tile) for tile in tiles), key=_SCORE)


def regions_of(photo: Image.Image) -> list[np.ndarray]:
    """The whole photo, and then four tiles that overlap."""
    size = np.array(photo.size, float)
    starts = [(1 - _TILE_SIDE) * size * corner for corner in np.ndindex(2, 2)]
    return [np.array([(0, 0), size]), *(np.array([at, at + _TILE_SIDE * size]) for at in starts)]


def wide_look(
    photo: Image.Image, model: DeepModel, region: np.ndarray, longest: int = LONGEST_WIDE
) -> PreparedPerson:
    return take_look(photo, wide_frame(photo, region, longest), model).at_best_size()


def wide_frame(photo: Image.Image, region: np.ndarray, longest: int) -> Crop:
    extent = region[1] - region[0]
    zoom = PATCH * min(math.sqrt(_WIDE_PATCHES / extent.prod()), longest / extent.max())
    start, end = zoom * region
    return Crop.over(zoom * np.eye(2), start, end, photo.size)


class Localisation(NamedTuple):
    look: DeepLevel
    below: int  # cells of room for legs that the photo cuts off
    person: PreparedPerson

    @property
    def score(self) -> float:
        return self.person.best_score

    @property
    def joints(self) -> np.ndarray:
        return best_joints(self.person)


def close_in(photo: Image.Image, wide: PreparedPerson, mirror_too: bool = True) -> Localisation:
    """Look again if the first close look shows that its frame did not suit the person."""
    first = _close_look(photo, wide, best_joints(wide), mirror_too)
    if _is_alike(first.look.frame, _frame_for(photo, wide, first.joints)):
        return first
    return _close_look(photo, wide, first.joints, mirror_too)


def _close_look(
    photo: Image.Image, wide: PreparedPerson, joints: np.ndarray, mirror_too: bool
) -> Localisation:
    assert isinstance(wide.model, DeepModel)
    frame = _frame_for(photo, wide, joints)
    look = take_look(photo, frame, wide.model, mirror_too)
    overhang = frame.from_photo(joints)[:, 1].max() + _MARGIN - frame.size[1]
    below = int(np.clip(overhang / DEEP_CELL, 0, 2 * _LEG_CELLS))
    return Localisation(look, below, look.prepared(below=below))


def best_joints(person: PreparedPerson) -> np.ndarray:
    return person.joints(np.insert(person.levels[0].best(), 0, 0, axis=1))


def _frame_for(photo: Image.Image, wide: PreparedPerson, joints: np.ndarray) -> Crop:
    # A pose that has collapsed to a point must not make the zoom endless.
    most_zoom = 6 * DEEP_CELL / wide.cell_sizes[0, 0]
    return close_frame(joints + 0.5, photo.size, _MARGIN, most_zoom)


def _is_alike(taken: Crop, wanted: Crop) -> bool:
    """Of about the same size and turn, and with little missing."""
    change = wanted.linear @ np.linalg.inv(taken.linear) - np.eye(2)
    edges = np.array([(0, 0.5), (1, 0.5), (0.5, 0), (0.5, 1)]) * wanted.size
    seen = taken.from_photo(wanted.to_photo(edges))
    missing = np.maximum(-seen, seen - taken.size).max()
    return bool(math.hypot(*change[0]) < 0.3 and missing < _MARGIN)
