"""Fractal compression at 50:1 against optimised JPEG of the same size, on photographs."""

import io

import numpy as np
from measure import measure_seconds, print_table
from PIL import Image
from skimage import data
from skimage.metrics import peak_signal_noise_ratio

from prodsys.compression import compress, decompress

# The codec's constants were chosen on grey versions of the first three.
PHOTOGRAPHS = ["camera", "astronaut", "coffee", "chelsea", "rocket", "immunohistochemistry"]
PHOTOGRAPHS += ["coins", "moon", "brick", "grass", "gravel"]
RATIO = 50


def compute_psnr(pixels, image):
    return peak_signal_noise_ratio(pixels, np.asarray(image))


def compute_jpeg_psnr(pixels, size):
    """Interpolate between the two qualities whose files are nearest in size."""
    curve = []
    for quality in range(1, 96):
        Image.fromarray(pixels).save(file := io.BytesIO(), "jpeg", quality=quality, optimize=True)
        curve.append((file.tell(), compute_psnr(pixels, Image.open(file))))
        if curve[-1][0] > size:
            break
    return float(np.interp(size, *zip(*sorted(curve), strict=True)))


def measure_image(name):
    pixels = getattr(data, name)()
    image, budget = Image.fromarray(pixels), pixels.size // RATIO
    file = compress(image, budget)
    psnrs = compute_psnr(pixels, decompress(file)), compute_jpeg_psnr(pixels, len(file))
    encode_seconds = measure_seconds(lambda: compress(image, budget, workers=1), repeats=1)
    decode_seconds = measure_seconds(lambda: decompress(file, workers=1), repeats=1)
    shape = "x".join(map(str, pixels.shape))
    return name, shape, len(file), *psnrs, encode_seconds, decode_seconds


if __name__ == "__main__":
    rows = [measure_image(name) for name in PHOTOGRAPHS]
    rows.append(("mean", "", "", *np.mean([row[3:] for row in rows], axis=0)))
    print_table(["Photograph", "Shape", "Bytes", "PSNR", "JPEG", "Encode s", "Decode s"], rows)
