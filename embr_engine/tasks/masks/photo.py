"""All that is computed once for a photo."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from embr_engine.base.threads import single_threaded_blas
from embr_engine.imaging.resample import Shape, shrink_photo, working_shape
from embr_engine.imaging.superpixels import find_superpixels
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.perceptron import shipped_network
from embr_engine.tasks.masks.deep.encoding import Encoding, encode_photo
from embr_engine.tasks.masks.model import DEFAULT_MODEL, ScribbleModel
from embr_engine.tasks.masks.photo_features import PhotoFeatures, describe_scene
from embr_engine.tasks.masks.refine import EdgePyramid, build_pyramid


@dataclass(frozen=True, eq=False)
class PreparedPhoto:
    model: ScribbleModel
    pyramid: EdgePyramid
    scene: PhotoFeatures
    encoding: Encoding | None = None
    # The crop of the latest zoomed pass, by its place, since the next stroke mostly wants it too.
    last_crop: dict[object, "PreparedPhoto"] = field(default_factory=dict, init=False, repr=False)

    @property
    def cues(self) -> DeepCues | None:
        return None if self.encoding is None else self.encoding.cues

    def with_cues(self, cues: DeepCues | None) -> Self:
        """The same photo for other cues. Slow where the encoders' results are not in the cache."""
        if cues == self.cues:
            return self
        encoding = None if cues is None else encode_photo(self.image, self.scene.superpixels, cues)
        return replace(self, encoding=encoding)

    @property
    def image(self) -> np.ndarray:
        return self.pyramid.levels[-1]

    @property
    def shape(self) -> Shape:
        return self.image.shape[0], self.image.shape[1]


def prepare_photo(
    image: np.ndarray, model: ScribbleModel = DEFAULT_MODEL, cues: DeepCues | None = None
) -> PreparedPhoto:
    """``image`` is H×W×3 uint8."""
    with single_threaded_blas():
        pyramid = build_pyramid(image)
        shape = working_shape(image.shape[:2])
        source = next(level for level in pyramid.levels if len(level) >= shape[0])
        superpixels = find_superpixels(shrink_photo(source, shape), model.superpixels)
        scene = describe_scene(superpixels, model, shipped_network("boundary"))
    return PreparedPhoto(model, pyramid, scene).with_cues(cues)
