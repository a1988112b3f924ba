"""Flames from other editors: how many load, and how many match JWildfire's renders.

    python benchmarks/flame_editors.py [--shared DIRECTORY] [--output DIRECTORY] [PART ...]

The shared directory holds corpus/flame and oracles/flame-renders.
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
from measure import print_table
from PIL import Image
from scipy.ndimage import gaussian_filter

import prodsys as ps
from prodsys.core.files import read_text

MIN_CORRELATION = 0.97
EDITOR_PATTERNS = {
    "Apophysis and Fractorium": r'version="(Apo|EMBER)',
    "JWildfire": r'version="JWildfire|cam_zoom=',
    "flam3 and others": "",
}


def iter_corpus_flames(directory):
    """Yield the editor, the path and the index of each flame."""
    for path in sorted(directory.glob("*/*")):
        text = read_text(path)
        editor = next(name for name, pattern in EDITOR_PATTERNS.items() if re.search(pattern, text))
        for index in range(len(ps.entries(path))):
            yield editor, path, index


def benchmark_loading(options):
    totals, loaded, lossless = Counter(), Counter(), Counter()
    for editor, path, index in iter_corpus_flames(options.shared / "corpus/flame"):
        totals.update([editor, "all"])
        try:
            flame = ps.load(path, index)
        except ps.ProdsysError as error:
            if options.output:
                print(f"{path.name} {index}: {error.args[0][-150:]}")
            continue
        loaded.update([editor, "all"])
        lossless.update([editor, "all"] * (ps.parse(flame.to_text()) == flame))
    rows = [
        (name, totals[name], loaded[name], 100 * loaded[name] / totals[name], lossless[name])
        for name in [*EDITOR_PATTERNS, "all"]
    ]
    print_table(["editor", "flames", "load", "%", "equal after .rules"], rows)


def compute_correlation(first, second):
    """Return the Pearson correlation of two images' luminance, after a blur of 1.5 pixels."""
    planes = [
        gaussian_filter(np.asarray(image.convert("RGB"), float) @ [0.299, 0.587, 0.114], 1.5)
        for image in (first, second)
    ]
    return np.corrcoef(planes[0].ravel(), planes[1].ravel())[0, 1]


def benchmark_renders(options):
    directory, correlations = options.shared / "oracles/flame-renders", {}
    cases = json.loads((directory / "index.json").read_text())["images"]
    for case in cases:
        try:
            flame = ps.load(options.shared / "corpus/flame" / case["file"], case["entry"])
            image = flame.render(tuple(case["size"]), quality=100, supersample=1, seed=1, workers=1)
        except ps.ProdsysError:
            continue
        correlations[case["image"]] = compute_correlation(
            image, Image.open(directory / case["image"])
        )
        if options.output:
            image.save(options.output / case["image"])
    others = [
        f"{name} ({value:.2f})" for name, value in correlations.items() if value < MIN_CORRELATION
    ]
    match_count, median = len(correlations) - len(others), np.median(list(correlations.values()))
    counts = len(cases), len(correlations), match_count
    header = ["renders", "rendered", "match", "%", "median correlation", "others"]
    print_table(header, [(*counts, 100 * match_count / len(cases), median, ", ".join(others))])


def main():
    parts = {"loading": benchmark_loading, "renders": benchmark_renders}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--output", type=Path, help="save the images here, and list load errors")
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name](options)


if __name__ == "__main__":
    main()
