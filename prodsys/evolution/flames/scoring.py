"""Comparing the colours of a rendered flame with a picture."""

import math

import numpy as np
import PIL.Image

from prodsys.evolution.targets.image import Image
from prodsys.evolution.targets.pixels import scale_frame
from prodsys.ifs.flames import Flame

_SCORED_SIDE = 96
_MIN_MEAN_SQUARED_ERROR = 1e-10


def composite_over_white(picture: PIL.Image.Image) -> PIL.Image.Image:
    """Return `picture` in mode RGB, with white showing through its transparency."""
    backdrop = PIL.Image.new("RGBA", picture.size, "white")
    return PIL.Image.alpha_composite(backdrop, picture.convert("RGBA")).convert("RGB")


def convert_to_psnr(mean_squared_error: float) -> float:
    """Return the peak signal-to-noise ratio in dB, for levels from 0 to 1."""
    return -10 * math.log10(max(mean_squared_error, _MIN_MEAN_SQUARED_ERROR))


def score_flame(flame: Flame, target: Image) -> float:
    """Return the PSNR between `flame`'s render and `target`, at 96 pixels on the longer side."""
    size = scale_frame(target.shape, _SCORED_SIDE)
    expected = composite_over_white(target.original.resize(size, PIL.Image.Resampling.LANCZOS))
    actual = composite_over_white(flame.render(size=size, seed=0))
    differences = (np.asarray(actual, float) - np.asarray(expected, float)) / 255
    return convert_to_psnr(float(np.mean(differences**2)))
