"""The pixel learner's U-Net.

Each 2×2 block of its inputs and outputs is folded into channels, so that all its work is in matrix
products wide enough to fill the processor's vectors.
"""

from embr_engine.training.unet import Shapes, UNet

NETWORK = UNet(stem_side=3, stem_step=1, coarse_blocks=("coarse_in", "coarse_out"))
STRIDE = 8  # heights and widths are multiples of this
REACH = 48  # no output depends on a pixel further away
CHANNELS, WIDTHS = 4, (16, 32, 48)


def layer_shapes(outputs: int) -> Shapes:
    return NETWORK.shapes(4 * CHANNELS, WIDTHS, 4 * outputs)
