"""Train the network that gives a thin line's expected IoU. It sees only generated pictures."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from rich.progress import track
from scipy import ndimage
from scipy.special import expit

from benchmarks.crack_strokes import HANDS, Crack
from benchmarks.measures import mask_iou
from benchmarks.training.cues import ship
from benchmarks.training.readings import fit
from embr_engine.imaging.hints import Hints
from embr_engine.imaging.ridges import stamp_discs
from embr_engine.tasks.masks.lines import find_trail, read_line
from embr_engine.tasks.masks.model import ScribbleModel
from embr_engine.tasks.masks.photo import prepare_photo

PICTURES, HANDS_A_PICTURE = 150, 2
SHAPE = 120, 260
# How far a person who outlines a line strays from its middle, and from its edge, in pixels.
OFF_THE_MIDDLE, OFF_THE_EDGE = 0.6, 0.5


def line_picture(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """(image, the line as a person might outline it). Most are fine, jagged and uneven."""

    def noise(shape: int | tuple[int, int], scale: float) -> np.ndarray:
        field = ndimage.gaussian_filter(rng.normal(size=shape), scale, mode="wrap")
        return field / field.std()

    columns = np.arange(20, SHAPE[1] - 20, 0.5)
    steps, roughness = len(columns), rng.random()
    radius = np.exp(rng.uniform(np.log(0.6), np.log(2.5 if rng.random() < 0.6 else 7)))
    bends = 10 * noise(steps, 50)
    rows = SHAPE[0] / 2 + bends - bends.mean() + 2 * roughness * noise(steps, 6)
    radii = radius * np.exp(0.35 * roughness * noise(steps, 12))
    reach, nearest = ndimage.distance_transform_edt(
        ~_stamped(rows, columns, np.full(steps, 0.75)), return_indices=True
    )
    along = (2 * (nearest[1] - 20)).clip(0, steps - 1)
    depths = np.exp(0.5 * roughness * noise(steps, 20))
    line = (radii[along] - reach).clip(0, 1) * depths[along]
    grain = rng.uniform(1, 12)
    contrast = min(grain * np.exp(rng.uniform(np.log(2), np.log(15))), 100) * rng.choice([-1, 1])
    greys = 128 + contrast * ndimage.gaussian_filter(line, rng.uniform(0.4, 1 + radius / 6))
    greys += grain * (noise(SHAPE, rng.uniform(0.5, 1.5)) + rng.random() * noise(SHAPE, 8))
    slips = OFF_THE_MIDDLE * noise(steps, 10)
    widening = OFF_THE_EDGE * (rng.normal() + noise(steps, 10)) / np.sqrt(2)
    truth = _stamped(rows + slips, columns, np.maximum(radii + widening, 0.75))
    return np.dstack(3 * [greys.clip(0, 255).astype(np.uint8)]), truth


def _stamped(rows: np.ndarray, columns: np.ndarray, radii: np.ndarray) -> np.ndarray:
    mask = np.zeros(SHAPE, bool)
    stamp_discs(mask, np.column_stack([rows, columns]), radii)
    return mask


def examples() -> Iterator[np.ndarray]:
    """A found line's IoU, and then its measurements."""
    rng = np.random.default_rng(0)
    for number in track(range(PICTURES), "Lines"):
        image, truth = line_picture(rng)
        photo = prepare_photo(image, ScribbleModel(superpixels=100))  # a line needs none
        crack = Crack(Path(str(number)), truth, np.zeros_like(truth))
        no_area = np.zeros(len(photo.scene.superpixels), bool)
        for hand in rng.choice(len(HANDS), HANDS_A_PICTURE, replace=False):
            trail = find_trail(image, hints := Hints(crack.strokes(HANDS[hand])))
            if trail and (line := read_line(photo, hints, trail, no_area)):
                yield np.append(mask_iou(line.mask, truth, crack.ignored), line.measurements)


def main() -> None:
    rows = np.array(list(examples()))
    ious, table = rows[:, 0], rows[:, 1:]
    network = fit([table], [ious], [np.ones(len(ious))], 4, 0.002, 150)
    likeness = np.corrcoef(expit(network(table)), ious)[0, 1]
    print(f"{len(ious)} lines, of mean IoU {ious.mean():.2f}; r {likeness:.2f} on those")
    ship("scribble", line=network)


if __name__ == "__main__":
    main()
