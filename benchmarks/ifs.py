"""Affine IFS compared with flam3 (Debian's flam3-utils), and the start-up time of `prodsys render`.

`--hits` also checks a pixel that receives more than 2^32 points, which takes ten seconds.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial

from measure import measure_seconds, print_table

import prodsys as ps

SIZE = 1024
POINTS = 200_000_000
FLAM3_QUALITY = 50


def format_flame_xml(system):
    """Return the same maps and view as flame XML, with flam3's cheapest filtering."""
    (left, bottom), (right, top) = system.bounds()
    scale = 0.92 * SIZE / max(right - left, top - bottom)
    xforms = "".join(
        f'<xform weight="{weight}" linear="1" coefs="{a} {-c} {-b} {d} {e} {-f}"/>'
        for (a, b, c, d, e, f), weight in zip(system.maps, system.weights, strict=True)
    )
    return (
        f'<flame size="{SIZE} {SIZE}" center="{(left + right) / 2} {-(bottom + top) / 2}" '
        f'scale="{scale}" quality="{FLAM3_QUALITY}" estimator_radius="0" temporal_samples="1" '
        f'palette="15">{xforms}</flame>'
    )


def run_command(*arguments, stdin="", **variables):
    environment = os.environ | variables
    subprocess.run(
        arguments, input=stdin, text=True, env=environment, capture_output=True, check=True
    )


def measure_throughput(name, system, directory):
    flam3 = partial(run_command, "flam3-render", out=f"{directory}/f.png", nthreads="1")
    flam3_rate = (
        FLAM3_QUALITY * SIZE**2 / measure_seconds(partial(flam3, stdin=format_flame_xml(system)), 1)
    )
    render = partial(system.render, SIZE, points=POINTS, seed=1)
    prodsys_rate = POINTS / measure_seconds(partial(render, workers=1))
    serial, parallel = (
        measure_seconds(partial(render, workers=n), clock=time.perf_counter) for n in (1, 2)
    )
    main_seconds = measure_seconds(partial(render, workers=2), clock=time.thread_time)
    default_seconds = measure_seconds(partial(system.render, SIZE, workers=1))
    return (
        name,
        round(flam3_rate / 1e6),
        round(prodsys_rate / 1e6),
        prodsys_rate / flam3_rate,
        serial / parallel,
        main_seconds * prodsys_rate / POINTS,
        default_seconds,
    )


def measure_zooms():
    fern = ps.load("fern")
    x, y = fern.points(1, seed=1)[0]
    for power in (0, 3, 6, 9):
        half_width = 5 / 10**power
        view = (x - half_width, y - half_width, x + half_width, y + half_width)
        yield f"10^{power}", measure_seconds(partial(fern.render, SIZE, view=view, workers=1))


def measure_startup(directory):
    render = partial(run_command, sys.executable, "-m", "prodsys", "render", "fern", "-o")
    render = partial(render, f"{directory}/fern.png", PRODSYS_CACHE=f"{directory}/cache")
    cold, warm = measure_seconds(render, 1), measure_seconds(render)
    import_seconds = measure_seconds(partial(run_command, sys.executable, "-c", "import numba"))
    return import_seconds, warm, warm / import_seconds, cold - warm


def main(directory):
    systems = {"fern": ps.load("fern"), "dragon": ps.load("dragon")}
    systems["random"] = ps.IFS.random(seed=7)
    header = ["System", "flam3, M points/s", "prodsys", "Ratio", "Two threads", "Serial fraction"]
    rows = (measure_throughput(name, system, directory) for name, system in systems.items())
    print_table([*header, "Default image, s"], rows)
    print_table(["Zoom into the fern", "CPU s"], measure_zooms())
    header = ["import numba, s", "render fern, s", "Ratio", "Compiling, s"]
    print_table(header, [measure_startup(directory)])
    if "--hits" in sys.argv:
        fraction = ps.load("sierpinski").density(1, points=2**32 + 2**28, seed=1)[0, 0]
        print(f"One pixel with 2^32 + 2^28 points has a measure of {fraction:.7f}; expected 1.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(directory)
