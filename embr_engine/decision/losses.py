"""Loss matrices over K stacked labellings, each scaled to 0–1."""

from collections.abc import Iterator

import numpy as np

from embr_engine.base.threads import single_threaded_blas


def iou_loss(masks: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """1 − IoU of K×N binary labellings whose variables cover ``sizes`` pixels each."""
    overlap, union = _overlap_and_union(masks, sizes)
    return np.divide(union - overlap, union, out=np.zeros_like(union), where=union > 0)


def hamming_loss(masks: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The share of all pixels on which two binary labellings differ."""
    overlap, union = _overlap_and_union(masks, sizes)
    return (union - overlap) / sizes.sum()


def mean_iou_loss(labellings: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """1 − the mean IoU of K×N class labellings, over the classes present in either of a pair."""
    total, in_both = np.zeros((2, len(labellings), len(labellings)))
    for pairs, overlap, union in _each_class(labellings, sizes):
        total[pairs] += overlap / union
        in_both[pairs] += 1
    classes = in_both.diagonal()[:, None] + in_both.diagonal() - in_both
    return 1 - np.divide(total, classes, out=np.ones_like(total), where=classes > 0)


def class_hamming_loss(labellings: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The share of all pixels on which two of K×N class labellings differ."""
    differing = np.full((len(labellings), len(labellings)), sizes.sum(), float)
    for pairs, overlap, _ in _each_class(labellings, sizes):
        differing[pairs] -= overlap
    return differing / sizes.sum()


def zero_one_loss(distinct: np.ndarray) -> np.ndarray:
    return 1 - np.eye(len(distinct))


def _each_class(
    labellings: np.ndarray, sizes: np.ndarray
) -> Iterator[tuple[tuple[np.ndarray, ...], np.ndarray, np.ndarray]]:
    """The pairs that both have the class, which are mostly few, with their overlaps and unions."""
    for label in np.unique(labellings):
        masks = labellings == label
        owners = np.flatnonzero((masks & (sizes > 0)).any(axis=1))
        yield np.ix_(owners, owners), *_overlap_and_union(masks[owners], sizes)


def _overlap_and_union(masks: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Most variables have one label throughout, and need no place in the product.
    always = masks.all(axis=0)
    disputed = masks.any(axis=0) & ~always
    varying = masks[:, disputed].astype(float)
    with single_threaded_blas():
        overlap = (varying * sizes[disputed]) @ varying.T + sizes[always].sum()
    areas = overlap.diagonal()
    return overlap, areas[:, None] + areas - overlap
