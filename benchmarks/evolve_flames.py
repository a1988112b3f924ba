"""Evolving a flame toward colour pictures, against a thumbnail that holds about as many numbers.

    python benchmarks/evolve_flames.py [PICTURE ...] [--seconds 60] [--output-directory DIRECTORY]

A picture is a file, or the name of one of scikit-image's. Budgets are CPU seconds on one worker.
The score is the PSNR of the saved and reloaded flame's render, at 96 px and over white.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from measure import flatten_picture, print_table
from PIL import Image
from skimage import data, metrics

import prodsys as ps
from prodsys.evolution import budget

PICTURES = ["rocket", "coffee", "logo", "retina", "camera"]
LANCZOS = Image.Resampling.LANCZOS


def score_picture(name, options):
    picture = Image.open(name) if Path(name).suffix else Image.fromarray(getattr(data, name)())
    result = ps.evolve(
        ps.Flame, ps.targets.Image(picture), seconds=options.seconds, seed=1, workers=1
    )
    flame = ps.parse(result.best.to_text())
    if options.output_directory:
        flame.save(options.output_directory / f"{Path(name).stem}.rules")
    size = [round(96 * side / max(picture.size)) for side in picture.size]
    expected = flatten_picture(picture).resize(size, LANCZOS)
    candidates = (
        flame.render(size=size, seed=1),
        flame.render(size=[4 * side for side in size], seed=1).resize(size, LANCZOS),
        expected.resize((14, 14), LANCZOS).resize(size, LANCZOS),
    )
    scores = [
        metrics.peak_signal_noise_ratio(np.asarray(expected), np.asarray(c)) for c in candidates
    ]
    return Path(name).stem, len(flame.rules), *scores


def generate_rows(options):
    scores = []
    for name in options.pictures:
        yield (row := score_picture(name, options))
        scores.append(row[2:])
    yield "mean", "", *np.mean(scores, axis=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", nargs="*", default=PICTURES)
    parser.add_argument("--seconds", type=float, default=60, help="for each picture")
    parser.add_argument("--output-directory", type=Path, help="where to save the flames")
    parser.add_argument("--quick", action="store_true", help="two pictures, 3 seconds each")
    options = parser.parse_args()
    if options.quick:
        options.pictures, options.seconds = options.pictures[:2], 3
    budget.time_source.set(time.process_time)
    header = ["Picture", "Xforms", "Flame, dB", "Rendered at 384 px, dB", "Thumbnail, dB"]
    print_table(header, generate_rows(options))
