"""The peer: OpenCV's grabCut, started from the same strokes."""

import cv2
import numpy as np

from embr_engine.imaging.hints import BACKGROUND, OBJECT

ITERATIONS = 5


def grabcut(image: np.ndarray, scribbles: np.ndarray) -> np.ndarray:
    labels = np.full(scribbles.shape, cv2.GC_PR_BGD, np.uint8)
    return advance_grabcut(image, labels, scribbles, ITERATIONS)


def advance_grabcut(
    image: np.ndarray, labels: np.ndarray, scribbles: np.ndarray, iterations: int
) -> np.ndarray:
    """``labels`` are grabCut's own four, and are updated in place."""
    labels[scribbles == OBJECT], labels[scribbles == BACKGROUND] = cv2.GC_FGD, cv2.GC_BGD
    cv2.setRNGSeed(0)
    colour_models = np.zeros((1, 65)), np.zeros((1, 65))
    cv2.grabCut(image, labels, (0, 0, 0, 0), *colour_models, iterations, cv2.GC_INIT_WITH_MASK)
    return (labels == cv2.GC_FGD) | (labels == cv2.GC_PR_FGD)
