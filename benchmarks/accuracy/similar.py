"""The rest of a photo's nuclei from two of them, on the photos that `fewshot_pixels` holds out.

The two are drawn from those that the photo's edge does not cut. F1 is of the others, at the
slider's default, and a mean over photos and draws.
"""

import argparse
import time

import numpy as np

from benchmarks.accuracy.fewshot_pixels import read_cases
from benchmarks.table import at_least, beside, figure, print_table
from embr_engine.fewshot.learner import DEFAULT_LIKENESS, Known
from embr_engine.fewshot.matching import instance_f1
from embr_engine.fewshot.similar import SimilarSearch
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.cues import DeepCues


def find_the_rest(kind: str, draw: int, cues: DeepCues) -> list[tuple[float, float, float, float]]:
    """A photo's F1 of the others, then after three rejections; the first wait, and a later one."""
    rng, rows = np.random.default_rng(draw), []
    for case in read_cases(kind)[1]:
        inner = case.image.shape[0] - 1, case.image.shape[1] - 1
        whole = [mask for mask in case.truth if mask.left and mask.top and mask.fits(inner)]
        if len(whole) < 3:
            continue
        given = [Known("it", whole[number]) for number in rng.permutation(len(whole))[:2]]
        rest = [mask for mask in case.truth if all(mask is not one.mask for one in given)]
        search, f1s, waits = SimilarSearch(case.image, cues), [], []
        rejected: list[PixelMask] = []
        for _ in range(4):
            start = time.process_time()
            found = search.find(given, rejected)
            waits.append(time.process_time() - start)
            shown = [one.mask for one in found if one.score >= DEFAULT_LIKENESS]
            f1s.append(instance_f1(rest, shown))
            rejected += [mask for mask in shown if not instance_f1(rest, [mask])][:1]
        rows.append((f1s[0], f1s[-1], waits[0], waits[-1]))
    return rows


def print_rest(results: dict[str, np.ndarray]) -> None:
    rows = []
    for kind, table in {"all nuclei": np.vstack([*results.values()]), **results}.items():
        first, later, wait, next_wait = table.mean(axis=0)
        target = None if kind in results else at_least(75)
        times = f"{wait:.2f} s", f"{next_wait:.3f} s"
        rows.append(
            (
                kind,
                str(len(table)),
                *beside(100 * first, "{:.1f}", target),
                figure(100 * later),
                *times,
            )
        )
    heading = "the rest, from 2 objects", "trials", "F1", "target", "after 3 rejections"
    print_table(rows, (*heading, "first answer, CPU", "after a rejection"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=3)
    draws, cues = range(parser.parse_args().draws), DeepCues()
    print_rest(
        {
            kind: np.vstack([find_the_rest(kind, draw, cues) for draw in draws])
            for kind in ("fluorescent", "stained")
        }
    )


if __name__ == "__main__":
    main()
