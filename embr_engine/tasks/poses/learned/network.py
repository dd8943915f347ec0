"""The U-Net of both steps, which answers for cells of 4×4 pixels."""

from embr_engine.training.unet import UNet

CELL = 4  # pixels
STRIDE = 16  # heights and widths are multiples of this
NETWORK = UNet(2 * CELL, CELL, ("coarse_0", "coarse_1", "coarse_2"), rates_whole=True)
