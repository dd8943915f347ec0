"""The CRF as a sum of terms, so that its score is linear in a learned model's weights.

The hand-set unary is a sigmoid and its edge an exponential. Each is kept whole, as the first term.
"""

from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass, fields, replace

import numpy as np

from embr_engine.tasks.masks.cues import Cues
from embr_engine.tasks.masks.model import CueMix, EdgeMix, LearnedModel, ScribbleModel
from embr_engine.tasks.masks.potts import PottsCrf

CUE_TERMS, EDGE_TERMS = (tuple(each.name for each in fields(mix)) for mix in (CueMix, EdgeMix))
HAND_SET = np.array([*astuple(CueMix()), *astuple(EdgeMix())])

_GEODESIC_RANGE = 8.0  # of log-odds, over which that term is nearly straight
_PLAIN_PRICE = 0.3  # brings the prices that lack a cue near the hand-set one, on outlines


@dataclass(frozen=True, eq=False)
class Terms:
    """A vector of weights has the cue terms' and then the edge terms'."""

    gains: np.ndarray  # N × CUE_TERMS
    prices: np.ndarray  # E × EDGE_TERMS, none negative
    edges: np.ndarray
    clamps: np.ndarray
    sizes: np.ndarray

    def crf(self, weights: np.ndarray, bonus: np.ndarray | float = 0.0) -> PottsCrf:
        """``bonus`` is added to what each variable gains by being the object."""
        gains = self.gains @ weights[: len(CUE_TERMS)] + bonus
        unary = np.stack([1 - gains, 1 + gains], axis=1) / 2
        prices = self.prices @ weights[len(CUE_TERMS) :]
        return PottsCrf(unary, self.edges, prices, self.clamps, self.sizes)

    def joint_features(self, labelling: np.ndarray) -> np.ndarray:
        """Their product with the weights is the labelling's score, less the empty mask's."""
        is_cut = np.not_equal(*labelling.take(self.edges).T)
        gained = self.gains.compress(labelling, axis=0).sum(axis=0, dtype=float)
        return np.append(gained, -self.prices.compress(is_cut, axis=0).sum(axis=0, dtype=float))


def weights_of(model: LearnedModel) -> np.ndarray:
    return np.array([*astuple(model.cue_mix), *astuple(model.edge_mix)])


def with_weights(model: LearnedModel, weights: np.ndarray) -> LearnedModel:
    values = iter(weights.tolist())
    cue_mix = CueMix(**{name: next(values) for name in CUE_TERMS})
    edge_mix = EdgeMix(**{name: next(values) for name in EDGE_TERMS})
    return replace(model, cue_mix=cue_mix, edge_mix=edge_mix)


def mix_terms(
    crf: PottsCrf,
    model: ScribbleModel,
    cues: Cues,
    parents: np.ndarray,
    layers: Mapping[str, np.ndarray],
    edge_prices: Callable[[ScribbleModel], np.ndarray],
) -> tuple[PottsCrf, Terms | None]:
    """The hand-set ``crf`` as it is, unless the model was learned on its kind of cues."""
    kind = "deep" if "sam" in layers else "classic"
    if not isinstance(model, LearnedModel) or model.learned_on != kind:
        return crf, None
    gain = crf.unary[:, 1] - crf.unary[:, 0]
    gains = {
        "hand_set": gain,
        # A cue that is turned off stays off.
        "svm": np.tanh(cues.svm[parents]) * (model.svm > 0),
        "geodesic": np.tanh(cues.geodesic[parents] / _GEODESIC_RANGE) * (model.geodesic > 0),
        **{name: 2 * layers.get(name, 0.5) - 1 for name in ("dino", "sam")},
        "bias": 0.5,
        "doubt": 0.5 * (1 - gain**2),
    }
    prices = {
        "hand_set": crf.weights,
        "length": _PLAIN_PRICE * edge_prices(replace(model, contrast=0, boundary=0)),
        "contrast": _PLAIN_PRICE * edge_prices(replace(model, boundary=0)),
        "boundary": _PLAIN_PRICE * edge_prices(replace(model, contrast=0)),
    }
    terms = Terms(
        np.stack(np.broadcast_arrays(*(gains[name] for name in CUE_TERMS)), axis=1),
        np.stack([prices[name] for name in EDGE_TERMS], axis=1),
        crf.edges,
        crf.clamps,
        crf.sizes,
    )
    return terms.crf(weights_of(model)), terms
