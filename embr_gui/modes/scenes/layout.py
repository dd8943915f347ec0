"""A labelling as the canvas and the list show it: its segments, and which owns each pixel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from embr_engine.decision.problem import Labelling
from embr_engine.imaging.pixel_mask import PixelMask, parse_runs
from embr_engine.project.document import Document
from embr_engine.project.objects import StoredSegment
from embr_engine.project.scenes import shown_segments
from embr_engine.project.shapes import outlined_masks
from embr_engine.tasks.scenes.task import stored_segments
from embr_gui.canvas.raster import Raster

if TYPE_CHECKING:
    from embr_engine.tasks.scenes.problem import Pasted, SceneProblem

SKETCH_SIDE = 32  # a segment's middle is sought at this size

Role = Literal["pasted", "pinned", "object"]
Point = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Entry:
    role: Role
    label: str
    score: float | None
    segment: Callable[[], StoredSegment]  # a candidate's is enlarged only when it is edited
    object_id: int | None = None


@dataclass(frozen=True, eq=False)
class Layout:
    entries: Sequence[Entry]  # from back to front
    owners: Raster  # n where ``entries[n - 1]`` shows
    middles: dict[Entry, Point]  # of those that show at all
    pasted: Callable[[], tuple[StoredSegment, ...]]

    def at(self, x: float, y: float) -> Entry | None:
        owners = self.owners
        row, column = int(y // owners.cell_height), int(x // owners.cell_width)
        is_inside = 0 <= row < owners.values.shape[0] and 0 <= column < owners.values.shape[1]
        number = int(owners.values[row, column]) if is_inside else 0
        return self.entries[number - 1] if number else None


def stored_layout(document: Document, checkpoint: Callable[[], None]) -> Layout:
    scene, held = document.scene, _held_entries(document)
    pasted = scene.pasted if scene else ()
    layers = [
        (held.get((segment.label, segment.mask)) or _entry("pasted", segment), mask)
        for segment, mask in shown_segments(document)
    ]
    layers += [
        (held[item.label, item.mask], item.mask) for item in outlined_masks(document) if item.mask
    ]
    owners = _blank(document.shape, len(layers))
    for number, (_, mask) in enumerate(layers, 1):
        checkpoint()
        np.copyto(owners[mask.window], number, where=mask.crop())
    entries, windows = [entry for entry, _ in layers], [mask.window for _, mask in layers]
    return _layout(entries, owners, windows, document.shape, lambda: pasted)


def candidate_layout(problem: "SceneProblem", labelling: Labelling, document: Document) -> Layout:
    """At the working size, which is quick enough to follow a slider."""
    from scipy import ndimage

    from embr_engine.tasks.scenes.proposals import shrunk

    pasted, pins, proposals = problem.pasted(labelling), problem.edits.pinned, problem.proposals
    classes = problem.region_classes(labelling)
    numbers = _blank(len(classes), len(pasted) + len(pins))
    for number, item in enumerate(pasted, 1):
        numbers[proposals.members[item.proposal] & (classes == labelling[item.proposal])] = number
    owners = numbers.take(proposals.regions)
    for number, pin in enumerate(pins, len(pasted) + 1):
        mask = shrunk(pin.mask, document.shape, owners.shape)
        np.copyto(owners[mask.window], number, where=mask.crop())

    def enlarge(item: "Pasted") -> StoredSegment:
        masks = {each: segment.mask for each, segment in problem.segments(labelling)}
        mask = masks.get(item) or problem.scene.proposal_mask(item.proposal)
        return StoredSegment(label=item.label, mask=mask, score=round(item.score, 3))

    held = _held_entries(document)
    entries = [
        Entry("pasted", each.label, each.score, cache(partial(enlarge, each))) for each in pasted
    ]
    entries += [held[pin.label, pin.mask] for pin in pins]
    windows = ndimage.find_objects(owners, len(entries)) if entries else []
    stored = partial(stored_segments, problem, labelling)
    return _layout(entries, owners, windows, document.shape, stored)


def middle_of(mask: PixelMask) -> Point:
    """Decodes only a sketch of it, unless that misses it."""
    step = max(mask.width, mask.height) // SKETCH_SIDE + 1
    places = np.arange(0, mask.height, step)[:, None] + mask.height * np.arange(0, mask.width, step)
    sketch = parse_runs(mask.counts).cumsum().searchsorted(places, "right") % 2
    if not sketch.any():
        sketch, step = mask.crop(), 1
    row, column = _middle(sketch, 1) or (0, 0)
    return mask.left + step * column + 0.5, mask.top + step * row + 0.5


def _entry(role: Role, segment: StoredSegment, object_id: int | None = None) -> Entry:
    return Entry(role, segment.label, segment.score, lambda: segment, object_id)


def _held_entries(document: Document) -> dict[object, Entry]:
    """Those that no solve changes, by class and mask."""
    entries = [_entry("pinned", pin) for pin in (document.scene.pinned if document.scene else ())]
    entries += [
        _entry("object", StoredSegment(label=item.label, mask=item.mask), item.id)
        for item in outlined_masks(document)
        if item.mask
    ]
    return {(entry.label, entry.segment().mask): entry for entry in entries}


def _blank(shape: int | tuple[int, int], count: int) -> np.ndarray:
    """Wide enough for the doubling in draw_labels, and in the order that masks are decoded."""
    return np.zeros(shape, np.min_scalar_type(2 * count + 1), order="F")


def _layout(
    entries: Sequence[Entry],
    owners: np.ndarray,
    windows: Sequence[tuple[slice, slice] | None],  # around each entry's pixels
    shape: tuple[int, int],
    pasted: Callable[[], tuple[StoredSegment, ...]],
) -> Layout:
    height, width = shape[0] / owners.shape[0], shape[1] / owners.shape[1]
    middles = {}
    for number, (entry, window) in enumerate(zip(entries, windows, strict=True), 1):
        if window and (middle := _middle(owners[window], number)):
            row, column = window[0].start + middle[0], window[1].start + middle[1]
            middles[entry] = (column + 0.5) * width, (row + 0.5) * height
    return Layout(entries, Raster(owners, 0, 0, width, height), middles, pasted)


def _middle(owners: np.ndarray, number: int) -> tuple[int, int] | None:
    """The row and column that lie deepest inside the number, if it is there at all."""
    from scipy import ndimage

    for step in (max(owners.shape) // SKETCH_SIDE + 1, 1):
        if (inside := owners[::step, ::step] == number).any():
            if step == 1 and max(inside.shape) > SKETCH_SIDE:  # a sliver: any of its pixels will do
                return divmod(int(inside.argmax()), inside.shape[1])
            depths = ndimage.distance_transform_edt(np.pad(inside, 1))
            row, column = divmod(int(depths.argmax()), depths.shape[1])
            return (row - 1) * step, (column - 1) * step
    return None
