"""Deep zooms compared with fractalshades, and with a direct multiprecision iteration.

Usage: python benchmarks/deep_zoom.py PYTHON LOCATION...
PYTHON is the interpreter of an environment with fractalshades, which needs numpy<2.4.
"""

import math
import subprocess
import sys
from pathlib import Path

import gmpy2
import numpy as np
from measure import measure_seconds, print_table

import prodsys as ps

WIDTH, HEIGHT = 640, 480
SAMPLE_COUNT = 20


def iterate_directly(system, row, column):
    real, imaginary, zoom = map(str, (*system.location.center, system.location.zoom))
    with gmpy2.context(precision=4 * system.location.zoom.adjusted() + 100):
        offset = gmpy2.mpc(column - (WIDTH - 1) / 2, (HEIGHT - 1) / 2 - row)
        z, c = 0, gmpy2.mpc(f"({real} {imaginary})") + offset * 4 / gmpy2.mpfr(zoom) / HEIGHT
        for count in range(1, system.steps + 1):
            if abs(complex(z := z * z + c)) > 256:
                return count
    return math.inf


def compare_location(python, path):
    system = ps.load(path)
    arguments = [*system.location.center, system.location.zoom, system.steps, WIDTH, HEIGHT]
    command = [python, Path(__file__).with_name("fractalshades_peer.py"), *map(str, arguments)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    peer_seconds = float(output.split()[-1])
    counts = system.times((WIDTH, HEIGHT), workers=1)
    seconds = measure_seconds(lambda: system.times((WIDTH, HEIGHT), workers=1), repeats=1)
    pixels = np.random.default_rng(1).integers(0, (HEIGHT, WIDTH), (SAMPLE_COUNT, 2)).tolist()
    equal_count = sum(counts[*pixel] == iterate_directly(system, *pixel) for pixel in pixels)
    accuracy = f"{equal_count} of {SAMPLE_COUNT}"
    return Path(path).stem, peer_seconds, seconds, peer_seconds / seconds, accuracy


if __name__ == "__main__":
    header = ["Location", "fractalshades, CPU s", "prodsys", "Ratio", "Exact pixels"]
    print_table(header, (compare_location(sys.argv[1], path) for path in sys.argv[2:]))
