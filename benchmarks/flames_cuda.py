"""Flames on a CUDA device: speed, and the difference from the CPU's image.

    python benchmarks/flames_cuda.py [--quick] [--corpus DIRECTORY] [--count N] [PART ...]

It needs the `cuda` extra and a GPU. The corpus is a directory of directories of flame files.
"""

import argparse
import itertools
import multiprocessing
import random
import statistics
import time
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
from flames import BENCHMARK_DIRECTORY, FLAME_PATHS, compute_psnr
from measure import measure_seconds, print_table

import prodsys as ps

SIZE = (1920, 1080)


def set_quality(flame, quality):
    return flame.replace(quality=quality / 4**flame.settings.zoom)


def sample_flames(options):
    """Return a seeded sample of the corpus flames that load and are not blank."""
    flames = []
    for path in sorted(options.corpus.glob("*/*.flam*")) or FLAME_PATHS:
        with suppress(ps.ProdsysError):
            flames += [(path, name) for name in ps.entries(path)]
    random.Random(1).shuffle(flames)
    return list(itertools.islice(filter(None, map(load_drawable, flames)), options.count))


def load_drawable(entry):
    path, name = entry
    with suppress(ps.ProdsysError), warnings.catch_warnings(action="ignore"):
        flame = ps.load(path, name)
        set_quality(flame, 5).render(64, seed=1, workers=1)
        return f"{path.stem}:{name}", flame
    return None


def time_render(flame, quality, repeats=1, **options):
    flame = set_quality(flame, quality)
    return measure_seconds(
        lambda: flame.render(SIZE, seed=1, **options), repeats, time.perf_counter
    )


def benchmark_speed(options):
    def measure_row(name, flame):
        first_seconds = time_render(flame, 100, device="cuda")
        rates = (
            quality * np.prod(SIZE) / 1e9 / time_render(flame, quality, device=device)
            for quality, device in [(1000, "cuda"), (5000, "cuda"), (50, "cpu")]
        )
        return name, len(flame.rules), flame.settings.supersample, first_seconds, *rates

    print("1920 x 1080, the whole of `render`, in 10^9 iterations per second\n")
    header = ["flame", "xforms", "supersample", "first render, s"]
    header += ["GPU, quality 1000", "GPU, quality 5000", "all CPU cores, quality 50"]
    rows = []
    print_table(header, (rows.append(measure_row(*e)) or rows[-1] for e in sample_flames(options)))
    print_table(header, [("median", *map(statistics.median, list(zip(*rows, strict=True))[1:]))])


def compute_psnr_deficit(entry):
    """Return the PSNR between two CPU seeds minus the mean PSNR of the GPU's image to them."""
    name, flame = entry[0], set_quality(entry[1], 100)
    first, second = (flame.render((480, 270), seed=seed, workers=1) for seed in (1, 2))
    image = flame.render((480, 270), seed=3, device="cuda")
    mean_psnr = (compute_psnr(first, image) + compute_psnr(second, image)) / 2
    return name, compute_psnr(first, second) - mean_psnr


def benchmark_fidelity(options):
    print("480 x 270, quality 100\n")
    with multiprocessing.get_context("spawn").Pool() as pool:
        deficits = dict(pool.imap_unordered(compute_psnr_deficit, sample_flames(options)))
    outliers = [f"{name} ({deficit:.1f})" for name, deficit in deficits.items() if deficit > 1]
    counts = len(deficits), len(deficits) - len(outliers)
    row = *counts, statistics.median(deficits.values()), ", ".join(outliers)
    print_table(["compared", "within 1 dB", "median deficit, dB", "others"], [row])


def main():
    parts = {"speed": benchmark_speed, "fidelity": benchmark_fidelity}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--quick", action="store_const", const=2, dest="count", default=31)
    parser.add_argument("--count", type=int, default=31, help="the number of flames")
    parser.add_argument(
        "--corpus", type=Path, default=BENCHMARK_DIRECTORY.parents[1] / "shared/corpus/flame"
    )
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name](options)


if __name__ == "__main__":
    main()
