"""Dynamic programming against the enumeration of every pose on tiny trees."""

from itertools import islice, product

import numpy as np
import pytest

from embr_engine.tasks.poses.enumeration import max_diverse, ranked
from embr_engine.tasks.poses.inference import FREE, Messages, PoseSolver, placement_score
from embr_engine.tasks.poses.model import Tree
from embr_engine.tasks.poses.prepared import PreparedPerson


def random_tree(random, parts, types, reach=2):
    springs = random.uniform((0.01, -0.2) * 2, (0.4, 0.2) * 2, (parts, types, 4))
    return Tree(
        np.array([-1, *(random.integers(part) for part in range(1, parts))]),
        random.integers(-reach, reach + 1, (parts, types, 2)),
        springs.astype(np.float32),
        random.normal(0, 0.3, (parts, types, types)).astype(np.float32),
    )


def all_scores(tree, unary, pinned, relations=None):
    """Every placement's score, with one axis for each part."""
    parts = len(unary)
    kinds, ys, xs = np.indices(unary.shape[1:]).reshape(3, -1)

    def along(part, values):
        return np.expand_dims(values, [axis for axis in range(parts) if axis != part])

    total = along(0, tree.biases[0, 0, kinds]).astype(float)
    for part, parent in enumerate(tree.parents):
        allowed = (pinned[part, 0] == FREE) | ((xs == pinned[part, 0]) & (ys == pinned[part, 1]))
        total = total + along(part, np.where(allowed, unary[part].ravel(), -np.inf))
        if part:
            dx = along(parent, xs) + along(part, tree.anchors[part, kinds, 0] - xs)
            dy = along(parent, ys) + along(part, tree.anchors[part, kinds, 1] - ys)
            a, b, c, d = (along(part, term) for term in tree.springs[part, kinds].T)
            total = total - (a * dx**2 + b * dx + c * dy**2 + d * dy)
            total = total + tree.biases[part, along(parent, kinds), along(part, kinds)]
            if relations is not None:
                chosen = along(part, kinds), along(parent, ys), along(parent, xs)
                total = total + relations[part][chosen]
    return total


def brute_force(tree, unary, pinned):
    scores = all_scores(tree, unary, pinned)
    states = np.unravel_index(scores.argmax(), scores.shape)
    kinds, ys, xs = np.unravel_index(states, unary.shape[1:])
    return np.stack([kinds, xs, ys], axis=1), scores.max()


def random_levels(random, parts, types, pin_share):
    unaries = [
        random.normal(size=(parts, types, *random.integers(1, 4, 2))).astype(np.float32)
        for _ in range(3)
    ]
    is_pinned = random.random((parts, 1)) < pin_share
    pins = [
        np.where(is_pinned, random.integers(unary.shape[:1:-1], size=(parts, 2)), FREE)
        for unary in unaries
    ]
    return unaries, pins


@pytest.mark.parametrize(("seed", "pin_share"), list(product(range(12), (0, 0.4))))
def test_divmbest_equals_brute_force(seed, pin_share):
    random = np.random.default_rng(seed)
    tree, strength = random_tree(random, 4, 2), random.choice([0.3, 5])
    unaries, pins = random_levels(random, 4, 2, pin_share)
    solver = PoseSolver([Messages(tree, unary) for unary in unaries], pins)
    penalised = [unary.copy() for unary in unaries]
    for _ in range(6):
        bests = [brute_force(tree, *level)[0] for level in zip(penalised, pins, strict=True)]
        level = np.argmax([placement_score(tree, *p) for p in zip(unaries, bests, strict=True)])
        labelling = solver.solve()
        assert labelling.tolist() == [[level, *row] for row in bests[level].tolist()]
        solver.penalise(labelling, strength)
        for part, (kind, x, y) in enumerate(bests[level]):
            penalised[level][part, kind, y, x] -= strength


@pytest.mark.parametrize("seed", range(8))
def test_noise_replaces_earlier_noise_and_keeps_pins(seed):
    random = np.random.default_rng(seed)
    tree = random_tree(random, 4, 2)
    unaries, pins = random_levels(random, 4, 2, 0.4)
    solver = PoseSolver([Messages(tree, unary) for unary in unaries], pins)
    for _ in range(3):
        noises = [random.gumbel(size=unary.shape) for unary in unaries]
        solver.perturb(lambda shape, noises=noises: np.concatenate(noises, None).reshape(shape))
        bests = [brute_force(tree, u + n, p) for u, n, p in zip(unaries, noises, pins, strict=True)]
        level = np.argmax([score for _, score in bests])
        assert solver.solve().tolist() == [[level, *row] for row in bests[level][0].tolist()]


@pytest.mark.parametrize("seed", range(20))
def test_every_root_is_exact_where_springs_cut_the_search_short(seed):
    random = np.random.default_rng(seed)
    tree, shape = random_tree(random, 2, 2, reach=12), random.integers(1, 26, 2)
    unary = random.normal(0, random.choice([0.05, 1, 20]), (2, 2, *shape)).astype(np.float32)
    messages = Messages(tree, unary)
    expected = all_scores(tree, unary, np.full((2, 2), FREE)).max(axis=1)
    np.testing.assert_allclose(messages.root_scores.ravel(), expected, atol=1e-4)
    kinds, ys, xs = np.indices(unary.shape[1:]).reshape(3, -1)
    placements = messages.trace(np.stack([kinds, xs, ys], axis=1))
    scores = [placement_score(tree, unary, placement) for placement in placements]
    np.testing.assert_allclose(scores, expected, atol=1e-4)


def every_pose(seed, pin_share, coarse=False):
    """Levels, every second time with relations, their pins, and all labellings with scores."""
    random = np.random.default_rng(seed)
    tree = random_tree(random, 3 + seed % 3 // 2, 2)
    unaries, pins = random_levels(random, len(tree.parents), 2, pin_share)
    if coarse:  # many ties
        tree = tree._replace(springs=tree.springs * 0 + [1, 0, 1, 0], biases=tree.biases * 0)
        tree = tree._replace(springs=tree.springs.astype(np.float32))
        unaries = [unary.round() for unary in unaries]
    levels, labellings, scores = [], [], []
    for index, (unary, pinned) in enumerate(zip(unaries, pins, strict=True)):
        more = {"relations": random.normal(size=unary.shape).astype(np.float32)} if seed % 2 else {}
        levels.append(Messages(tree, unary, **more))
        table = all_scores(tree, unary, pinned, **more)
        kinds, ys, xs = np.unravel_index(np.argwhere(table > -np.inf), unary.shape[1:])
        labellings.append(np.stack([np.full_like(xs, index), kinds, xs, ys], axis=2))
        scores.append(table[table > -np.inf])
    return levels, pins, np.concatenate(labellings), np.concatenate(scores)


@pytest.mark.parametrize(("seed", "pin_share"), list(product(range(12), (0, 0.5))))
def test_m_best_equals_the_sorted_enumeration(seed, pin_share):
    levels, pins, labellings, scores = every_pose(seed, pin_share, coarse=seed % 4 == 0)
    found = list(islice(ranked(levels, pins), 300))
    assert len({labelling.tobytes() for labelling in found}) == min(len(labellings), 300)
    assert all((labellings == labelling).all(axis=(1, 2)).any() for labelling in found[::10])
    found_scores = [levels[labelling[0, 0]].score(labelling[:, 1:]) for labelling in found]
    np.testing.assert_allclose(found_scores, -np.sort(-scores)[:300], atol=1e-4)
    if seed % 4:
        assert (found[0] == PoseSolver(levels, pins).solve()).all()


@pytest.mark.parametrize(("seed", "pin_share"), list(product(range(12), (0, 0.4))))
def test_max_diversity_equals_the_greedy_enumeration(seed, pin_share):
    levels, pins, labellings, scores = every_pose(seed, pin_share)
    sizes, origins = np.array([1, 1.3, 2]), np.array([(0, 0), (0.2, 0.9), (-1, 0.4)])
    person = PreparedPerson(
        model=None,
        levels=levels,
        origins=origins,
        steps=sizes[:, None, None] * np.eye(2),
        part_side=1,
    )
    sides = sizes[labellings[..., 0]]
    centres = origins[labellings[..., 0]] + labellings[..., 2:] * sides[..., None]
    is_clear = np.broadcast_to(pins[0][:, 0] == FREE, sides.shape)
    expected, allowed = [], np.ones(len(scores), bool)
    while allowed.any():
        best = np.where(allowed, scores, -np.inf).argmax()
        expected.append(labellings[best].tolist())
        apart = np.abs(centres - centres[best]).max(axis=2)
        is_clear = is_clear & (apart > (sides + sides[best]) / 2 - 1e-9)
        allowed = is_clear.any(axis=1)
    assert [labelling.tolist() for labelling in max_diverse(person, pins)] == expected


@pytest.mark.parametrize("seed", (1, 3, 7, 9))
def test_a_penalty_with_a_reach_falls_on_every_type_nearby_and_can_be_undone(seed):
    levels, pins, labellings, scores = every_pose(seed, 0.2)
    first_level = labellings[:, 0, 0] == 0
    labellings, scores = labellings[first_level], scores[first_level]
    solver, earlier = PoseSolver(levels[:1], pins, reach=1), []
    for _ in range(4):
        earlier.append(solver.solve())
        assert (earlier[-1] == labellings[scores.argmax()]).all()
        solver.penalise(earlier[-1], 0.9)
        distances = np.linalg.norm(labellings[..., 2:] - earlier[-1][:, 2:], axis=2)
        scores = scores - 0.9 * (distances <= 1).sum(axis=1)
    for labelling in earlier:
        solver.penalise(labelling, -0.9)
    assert (solver.solve() == earlier[0]).all()
