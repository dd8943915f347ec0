"""What the labels alone teach: the mean shape, each animal's placement, and the tree's springs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from embr_engine.imaging.skeleton import Skeleton, plain_name
from embr_engine.tasks.poses.learned.network import STRIDE
from embr_engine.tasks.poses.model import Tree
from embr_engine.tasks.poses.placement import Placement, Window, as_pairs, fitted, moved

MIN_SIZE = 16  # pixels
_LONE_POINT_SIZE = 0.1  # of the frame: the surroundings by which a single joint is known
_USUAL_SPREAD = 0.05  # of a joint, in sizes: a steadier one gets no more say in a placement
_STEADY = 0.15  # an offset that varies by less of its length shows that the animal never turns
_FARTHEST = 1.2  # from the centre, in sizes: a joint beyond it is taken for a slip
_MARGIN, _UPRIGHT_MARGIN = 0.2, 0.12
_NO_MIRROR = np.zeros(0, np.int64)
_WINDOW_SIDES, _WINDOW_ZOOM = (64, 144), 0.65


@dataclass(frozen=True, eq=False)
class Shapes:
    mean: np.ndarray  # J, in the own frame
    steadiness: np.ndarray  # J: each joint's weight in a placement
    mirror: np.ndarray  # each joint's counterpart; empty if the mirror image is no such animal
    placements: list[Placement]
    is_aligned: np.ndarray  # for each animal: did its joints settle its heading and size?
    own: np.ndarray  # N × J: the joints in the own frame
    is_upright: bool  # all have one heading and size

    @property
    def sizes(self) -> np.ndarray:
        return np.array([each.size for each in self.placements])

    @property
    def typical(self) -> np.ndarray:
        """The shapes to learn the layout from, with their mirror images."""
        own = self.own[self.is_aligned] if self.is_aligned.any() else self.own
        own = np.where(np.abs(own) <= _FARTHEST, own, np.nan)
        return np.concatenate([own, own[:, self.mirror].conj()]) if len(self.mirror) else own


def learn_shapes(poses: np.ndarray, mirror_order: Sequence[int], frame_side: float) -> Shapes:
    """``poses`` is N × J complex, NaN where unlabelled."""
    diameters = np.array([_diameter(pose) for pose in poses])
    has_extent = diameters.max() >= 2
    size = float(np.median(diameters[diameters >= 2])) if has_extent else 0
    size = max(size or _LONE_POINT_SIZE * frame_side, MIN_SIZE)
    mean, steadiness = _mean_shape(poses, size)
    own = _placed(mean, steadiness, poses, size)[2]
    mean, mirror = _oriented(mean, own, np.array(mirror_order))
    has_sides = (mirror != np.arange(len(mirror))).any()
    if not has_sides and _is_upright(poses, size):
        return _upright_shapes(poses, size)
    if len(mirror):
        steadiness = (steadiness + steadiness[mirror]) / 2
    return Shapes(mean, steadiness, mirror, *_placed(mean, steadiness, poses, size), False)


def window_for(shapes: Shapes, frame_sizes: np.ndarray) -> Window:
    """It holds every joint, with more room for those that move more. A larger animal gets more
    pixels, within what can be learned soon. ``frame_sizes`` has each animal's width + i · height.
    """
    points = as_pairs(np.vstack([shapes.typical, shapes.mean]))
    points[np.isnan(points[..., 0])] = np.nan
    margins = (_UPRIGHT_MARGIN if shapes.is_upright else _MARGIN) + np.nanstd(points, axis=0) / 2
    low, high = np.nanmin(points - margins, axis=(0, 1)), np.nanmax(points + margins, axis=(0, 1))
    if shapes.is_upright:  # nothing lies far beyond the frames
        centres, axes = np.array(shapes.placements).T
        low = np.maximum(low, as_pairs(-centres / axes).min(axis=0) - _USUAL_SPREAD)
        high = np.minimum(
            high, as_pairs((frame_sizes - centres) / axes).max(axis=0) + _USUAL_SPREAD
        )
    extent = np.maximum(high - low, (1, 0.6))
    side = math.sqrt(extent.prod())
    pixels = np.clip(_WINDOW_ZOOM * side * np.median(shapes.sizes), *_WINDOW_SIDES)
    counts = np.rint(extent / side * pixels / STRIDE).clip(2).astype(int) * STRIDE
    pitch = float((extent / counts).max())
    left, top = (low + high - pitch * counts) / 2
    return Window(complex(left, top), pitch, int(counts[1]), int(counts[0]))


def learn_tree(shapes: Shapes, cell: float) -> tuple[Tree, np.ndarray]:
    """Chow and Liu's tree, in nats, and each joint's part. ``cell`` is in the own frame's units.

    Joints are joined where their offset varies least, whichever limbs were drawn. An edge has two
    types for its usual offsets, and a slack one for those that the few frames did not show.
    """
    cells = as_pairs(shapes.typical / cell)
    cells[np.isnan(cells[..., 0])] = np.nan
    count, floor = cells.shape[1], max(0.025 / cell, 0.7)
    seen = np.count_nonzero(~np.isnan(cells[..., 0]), axis=0)
    order, parents = [int(np.argmax(seen * shapes.steadiness))], [-1]
    costs, nearest = np.full(count, np.inf), np.zeros(count, int)
    while len(order) < count:
        spreads = _moments(cells - cells[:, order[-1], None], floor, 0.4 / cell)[1]
        offers = np.log(spreads).sum(axis=1)
        nearest[offers < costs] = len(order) - 1
        costs = np.minimum(costs, offers)
        joint = int(np.argmin(np.where(np.isin(np.arange(count), order), np.inf, costs)))
        order.append(joint)
        parents.append(int(nearest[joint]))
    tree = Tree(
        np.array(parents, np.int64),
        np.zeros((count, 3, 2), np.int64),
        np.zeros((count, 3, 4), np.float32),
        np.zeros((count, 3, 3), np.float32),
    )
    for part in range(1, count):
        offsets = cells[:, order[part]] - cells[:, order[parents[part]]]
        types = _types(offsets[~np.isnan(offsets[:, 0])], floor, 0.4 / cell)
        for kind, (share, rest, spread) in enumerate(types):
            anchor, stiffness = np.rint(rest), 0.5 / spread**2
            tree.anchors[part, kind] = anchor
            tree.springs[part, kind] = np.c_[stiffness, 2 * stiffness * (rest - anchor)].ravel()
            height = math.log(share / spread.prod())
            tree.biases[part, :, kind] = height - stiffness @ (rest - anchor) ** 2
        tree.biases[part] -= tree.biases[part].max()
    tree.biases[0, 0, 1:] = -30  # the root has no edge, and so no use for types
    return tree, np.argsort(order)


def _types(
    offsets: np.ndarray, floor: float, unknown: float
) -> list[tuple[float, np.ndarray, np.ndarray]]:
    """The share, the mean and the spread of each."""
    rest, spread = _moments(offsets, floor, unknown)
    slack = 0.1, rest, np.maximum(2.5 * spread, 3 * floor)
    if len(offsets) < 8:
        return [(0.45, rest, spread), (0.45, rest, spread), slack]
    along = (offsets - rest) @ np.linalg.svd(offsets - rest, full_matrices=False)[2][0]
    if min((along > 0).sum(), (along <= 0).sum()) < 3:
        return [(0.45, rest, spread), (0.45, rest, spread), slack]
    halves = offsets[along > 0], offsets[along <= 0]
    widest = float(spread.max())
    return [(0.9 * len(h) / len(offsets), *_moments(h, floor, widest)) for h in halves] + [slack]


def _moments(offsets: np.ndarray, floor: float, unknown: float) -> tuple[np.ndarray, np.ndarray]:
    """Over the first axis. The fewer were seen, the nearer the spread is to ``unknown``."""
    seen = np.count_nonzero(~np.isnan(offsets), axis=0)
    mean = np.nansum(offsets, axis=0) / seen.clip(1)
    squares = np.nansum((offsets - mean) ** 2, axis=0) / (seen - 1).clip(1)
    return mean, np.sqrt(squares + floor**2 + (unknown / seen.clip(1)) ** 2)


def likely_mirror_order(skeleton: Skeleton) -> list[int]:
    """With further pairs whose names differ in just one L and R, as in "forelegL4"."""
    order = list(skeleton.mirror_order)
    places = {plain_name(name): place for place, name in enumerate(skeleton.joints)}
    for name, place in places.items():
        for at in (at for at, letter in enumerate(name) if letter == "l"):
            other = places.get(f"{name[:at]}r{name[at + 1 :]}")
            if other is not None and order[place] == place and order[other] == other:
                order[place], order[other] = other, place
    return order


def _is_upright(poses: np.ndarray, size: float) -> bool:
    """Two joints that lie well apart keep their offset, as in a rig before a fixed camera."""
    for joint in range(poses.shape[1]):
        offsets = poses - poses[:, joint, None]
        usual, seen = _means(offsets), np.count_nonzero(~np.isnan(offsets), axis=0)
        is_steady = np.sqrt(_means(np.abs(offsets - usual) ** 2)) < _STEADY * np.abs(usual)
        if (is_steady & (seen >= max(len(poses) / 2, 4)) & (np.abs(usual) > size / 4)).any():
            return True
    return False


def _upright_shapes(poses: np.ndarray, size: float) -> Shapes:
    """Only moved into place. To turn them too, by joints that move freely, would add variety."""
    mean = _means(poses)
    axis = complex(max(_diameter(mean), size))
    mean, steadiness = mean / axis, np.ones(len(mean))
    for _ in range(8):
        mean = np.nan_to_num(mean - _box_centre(mean))
        placements = [moved(mean, steadiness, pose, axis) for pose in poses]
        own = (poses - np.array([each.centre for each in placements])[:, None]) / axis
        mean, steadiness = _means(own), _steadiness(own)
    everyone = np.ones(len(poses), bool)
    return Shapes(np.nan_to_num(mean), steadiness, _NO_MIRROR, placements, everyone, own, True)


def _mean_shape(poses: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    """Generalised Procrustes analysis, from the fullest pose. Steady joints count for more."""
    fullest = poses[np.count_nonzero(~np.isnan(poses), axis=1).argmax()]
    mean = (fullest - _box_centre(fullest)) / max(_diameter(fullest), size / 2)
    steadiness = 1.0 * ~np.isnan(mean)
    for _ in range(8):
        _, is_aligned, own = _placed(np.nan_to_num(mean), steadiness, poses, size)
        own = own[is_aligned] if is_aligned.any() else own
        mean, steadiness = _means(own), _steadiness(own)
        mean = (mean - _box_centre(mean)) / (_diameter(mean) or 1)
    return np.nan_to_num(mean), steadiness


def _placed(
    mean: np.ndarray, steadiness: np.ndarray, poses: np.ndarray, size: float
) -> tuple[list[Placement], np.ndarray, np.ndarray]:
    fits = [fitted(mean, steadiness, pose) for pose in poses]
    axes = np.array([fit.axis for fit in fits if fit] or [size], complex)
    usual = np.median(np.abs(axes)) * np.exp(1j * np.angle(axes.sum()))
    placements = [
        fit or moved(mean, steadiness, pose, complex(usual))
        for fit, pose in zip(fits, poses, strict=True)
    ]
    own = np.array([each.from_photo(pose) for each, pose in zip(placements, poses, strict=True)])
    return placements, np.array([fit is not None for fit in fits]), own


def _oriented(
    mean: np.ndarray, own: np.ndarray, order: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Along x. It is mirrored only if the labels bear that out, since names may hide a pair."""
    turn = np.exp(-0.5j * np.angle((mean * mean[order]).sum()))
    turned, spread = mean * turn, np.sqrt(np.nan_to_num(_means(np.abs(own - mean) ** 2)))
    mirrored = turned[order].conj()
    misfits = np.abs((turned - turned.mean()) - (mirrored - mirrored.mean())[:, None])
    own_misfit, is_single = misfits.diagonal(), order == np.arange(len(order))
    # A joint without a counterpart whose mirror image falls on another such joint has one.
    hides_pair = (misfits < own_misfit / 2) & (own_misfit > 0.04) & is_single & is_single[:, None]
    is_seen = ~np.isnan(own).all(axis=0)
    limits = np.maximum(2 * spread, np.where(is_single, 0.1, 0.25))
    fits = (own_misfit < limits).all() and (is_seen == is_seen[order]).all()
    if fits and not hides_pair.any() and len(mean) > 1:
        symmetric = (turned + mirrored) / 2
        return symmetric - _box_centre(symmetric), order.astype(np.int64)
    turned = mean * np.exp(-0.5j * np.angle(((mean - mean.mean()) ** 2).sum()))
    return turned - _box_centre(turned), _NO_MIRROR


def _steadiness(own: np.ndarray) -> np.ndarray:
    variances = _means(np.abs(own - _means(own)) ** 2)
    seen = np.count_nonzero(~np.isnan(own), axis=0)
    return np.nan_to_num(seen / (seen + 2) / (1 + variances / _USUAL_SPREAD**2))


def _means(values: np.ndarray) -> np.ndarray:
    """NaN for a joint that is never labelled."""
    seen = np.count_nonzero(~np.isnan(values), axis=0)
    return np.where(seen > 0, np.nansum(values, axis=0) / seen.clip(1), np.nan)


def _diameter(points: np.ndarray) -> float:
    points = points[~np.isnan(points)]
    return float(np.abs(points - points[:, None]).max(initial=0))


def _box_centre(points: np.ndarray) -> complex:
    pairs = as_pairs(points[~np.isnan(points)])
    return complex(*(pairs.min(axis=0) + pairs.max(axis=0)) / 2)
