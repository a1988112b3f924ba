"""Flames compared with flam3: speed, fidelity, threads, memory and compilation time.

    python benchmarks/flames.py [--quick] [--corpus DIRECTORY] [--cache DIRECTORY] [PART ...]

It needs Debian's flam3-utils. The corpus is a directory of directories of flame files.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import flam3_peer as flam3
import numpy as np
from measure import measure_seconds, print_table

import prodsys as ps

BENCHMARK_DIRECTORY = Path(__file__).parent
FLAME_PATHS = sorted((BENCHMARK_DIRECTORY / "flame_files").glob("*.flam3"))


def time_flame(name, xml, cache):
    """Return the CPU seconds from XML to image for both; flam3 writes its fastest format."""
    flam3_seconds = measure_seconds(lambda: flam3.render_file(xml, cache / "timed.ppm"), repeats=1)
    prodsys_seconds = measure_seconds(lambda: ps.parse(xml).render(seed=1, workers=1), repeats=2)
    return name, flam3_seconds, prodsys_seconds, flam3_seconds / prodsys_seconds


def is_supported(xml):
    """Return False for a flame that prodsys rejects, and that flam3 renders only in part."""
    try:
        return bool(ps.parse(xml))
    except ps.ProdsysError:
        return False


def benchmark_speed(options):
    print("1024 px, quality 50, one thread\n")
    paths = FLAME_PATHS[:1] if options.quick else FLAME_PATHS
    rows = (time_flame(path.stem, path.read_text(), options.cache) for path in paths)
    print_table(["flame", "flam3, CPU s", "prodsys, CPU s", "ratio"], rows)


def benchmark_corpus(options):
    flames = [
        (name, flame)
        for name, flame in flam3.load_corpus_flames(options.corpus)
        if is_supported(xml := flam3.format_resized_xml(flame, 16, 1))
        and flam3.render_file(xml, options.cache / "timed.ppm")
    ]
    sample = random.Random(1).sample(flames, min(len(flames), 2 if options.quick else 15))
    rows = [
        time_flame(name, flam3.format_resized_xml(flame, 1024, 50), options.cache)
        for name, flame in sample
    ]
    if rows:
        print(f"{len(rows)} of {len(flames)} flames, 1024 px on the longer side, quality 50\n")
        medians = map(statistics.median, list(zip(*rows, strict=True))[1:])
        header = ["flame", "flam3, CPU s", "prodsys, CPU s", "ratio"]
        print_table(header, [*rows, ("median", *medians)])


def compute_psnr(first, second):
    """Return the PSNR in dB after downscaling both images by 4."""
    a, b = (np.asarray(image.reduce(4), float) for image in (first, second))
    return 10 * np.log10(255**2 / max(np.mean((a - b) ** 2), 1e-3))


def iter_psnr_deficits(flames, cache):
    """Yield the PSNR between two flam3 seeds minus the mean PSNR of our image to them."""
    for name, flame in flames:
        xml = flam3.format_resized_xml(flame, 192, 50)
        if is_supported(xml) and (first := flam3.render_reference(xml, "a", cache)):
            second = flam3.render_reference(xml, "b", cache)
            try:
                image = ps.parse(xml).render(seed=1, workers=1)
            except ps.EvaluationError:  # a blank image
                image = first.point(lambda level: 0)
            mean_psnr = (compute_psnr(first, image) + compute_psnr(second, image)) / 2
            yield name, compute_psnr(first, second) - mean_psnr


def benchmark_fidelity(options):
    print("192 px, quality 50\n")
    sets = {
        "corpus": flam3.load_corpus_flames(options.corpus),
        "flam3-genome": flam3.generate_genome_flames(100, options.cache),
    }
    rows = []
    for title, flames in sets.items():
        sample = flames[:: 25 if options.quick else 1]
        if deficits := dict(iter_psnr_deficits(sample, options.cache)):
            outliers = [
                f"{name} ({deficit:.1f})" for name, deficit in deficits.items() if deficit > 1
            ]
            median = statistics.median(deficits.values())
            rows.append(
                (title, len(deficits), len(deficits) - len(outliers), median, ", ".join(outliers))
            )
    print_table(["flames", "compared", "within 1 dB", "median deficit, dB", "others"], rows)


def benchmark_threads(options):
    def measure_row(path):
        flame = ps.load(path)
        serial, parallel = (
            measure_seconds(lambda n=n: flame.render(seed=1, workers=n), 5, time.perf_counter)
            for n in (1, 2)
        )
        return path.stem, serial, parallel, serial / parallel

    print_table(["flame", "one thread, s", "two, s", "ratio"], map(measure_row, FLAME_PATHS))


def run_in_subprocess(code, **environment):
    """Run `code` in a new interpreter, and return the numbers that it prints."""
    command = [sys.executable, "-c", f"import resource, time, prodsys as ps\n{code}"]
    output = subprocess.check_output(command, env=os.environ | environment)
    return [float(word) for word in output.split()]


def benchmark_memory(options):
    def measure_row(supersample):
        return supersample, *run_in_subprocess(
            f"ps.load({str(FLAME_PATHS[1])!r}).render((7680, 4320), quality=2, estimator_radius=9, "
            f"supersample={supersample}, workers=2, seed=1)\n"
            "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024e-9)"
        )

    print("7680 x 4320, two threads\n")
    print_table(["supersample", "peak GB"], map(measure_row, [1] if options.quick else [1, 2, 4]))


def benchmark_compilation(options):
    with tempfile.TemporaryDirectory() as empty_cache:
        seconds = run_in_subprocess(
            f"for path in {[str(path) for path in FLAME_PATHS[:2]]}:\n"
            "    flame, start = ps.load(path), time.process_time()\n"
            "    flame.render(64, workers=1)\n"
            "    print(time.process_time() - start)",
            PRODSYS_CACHE=empty_cache,
        )
    print_table(["first flame ever, CPU s", "another flame, CPU s"], [seconds])


def main():
    parts = {
        "speed": benchmark_speed,
        "corpus": benchmark_corpus,
        "fidelity": benchmark_fidelity,
        "threads": benchmark_threads,
        "memory": benchmark_memory,
        "compilation": benchmark_compilation,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--quick", action="store_true")
    parser.add_argument(
        "--corpus", type=Path, default=BENCHMARK_DIRECTORY.parents[1] / "shared/corpus/flame"
    )
    parser.add_argument("--cache", type=Path, help="where to keep flam3's images between runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options.cache = options.cache or Path(scratch)
        options.cache.mkdir(exist_ok=True)
        for name in options.parts or parts:
            parts[name](options)


if __name__ == "__main__":
    main()
