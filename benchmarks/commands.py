"""Every command as a user runs it: the first time, again, and on ten times the work.

The peer is `python -c "import numba"`, the least that any program on Numba takes to start.
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
from measure import print_table

# A command, the options of a usual job, and those of a job ten times as large.
COMMANDS = [
    ("--help", "", ""),
    ("show plant", "", ""),
    ("render fern -o fern.png", "", "--size 3240"),
    ("render plant -o plant.png", "", "--size 3240 --steps 8"),
    ("render plant -o plant.svg", "", "--steps 8"),
    ("render ternary-tree -o tree.png", "", "--size 3240"),
    ("render leafy-bush -o bush.glb", "", "--steps 9"),
    ("render leafy-bush -o bush.gif", "", "--size 1620"),
    ("render nautilus -o flame.png", "", "--size 3240"),
    ("render mandelbrot -o set.png", "", "--size 3240"),
    ("render life-acorn -o life.png", "", "--size 3240"),
    ("compress -o set.pifs", "small-fern.png", ""),
    ("decompress set.pifs -o set2.png", "", "--scale 3.2"),
    ("dataset", "--classes 2 --images 50 -o set{run}", "--classes 20 --images 50 -o large"),
    ("evolve ifs small-fern.png -o a.rules", "--generations 5", ""),
    ("evolve lsystem small-sprig.png -o b.rules", "--generations 5", ""),
    ("evolve classifier mux11 -o c.rules", "--generations 20", ""),
    ("learn xcs mux20 -o d.rules", "--trials 100000", "--trials 1000000"),
    ("learn xcs maze5 -o e.rules", "--trials 5000", "--trials 50000"),
    ("learn xcs --label y -o f.rules", "2000.csv", "20000.csv"),
    ("predict f.rules", "2000.csv", "20000.csv"),
]


def time_process(arguments, directory, cache):
    """Return the wall time in seconds and the peak memory in megabytes of one process."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments],
        cwd=directory,
        env=os.environ | {"PRODSYS_CACHE": cache},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(arguments)}")
    return time.perf_counter() - start, usage.ru_maxrss // 1024


def time_command(line, directory, cache):
    return time_process(["-m", "prodsys", *line.split()], directory, cache)


def create_inputs(directory):
    for name in ("fern", "sprig"):
        line = f"render {name} -o small-{name}.png --size 400 --seed 1"
        time_command(line, directory, f"{directory}/cache")
    header = ",".join("abcdefghijy")
    for count in (2000, 20000):
        rows = np.random.default_rng(count).random((count, 10))
        table = np.c_[rows, rows[:, 0] + rows[:, 1] * rows[:, 2] > 0.7]
        np.savetxt(f"{directory}/{count}.csv", table, "%.4g", ",", header=header, comments="")


def measure_command(command, default_options, large_options, directory, import_seconds):
    lines = [f"{command} {default_options.format(run=run)}" for run in range(3)]
    with tempfile.TemporaryDirectory() as cache:
        cold, *warm = (time_command(line, directory, cache) for line in lines)
        large_run = "", ""
        if large_options:
            large_run = time_command(f"{command} {large_options}", directory, cache)
    seconds, megabytes = min(warm)
    return f"`{command}`", cold[0], seconds, seconds / import_seconds, megabytes, *large_run


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        create_inputs(directory)
        imports = [time_process(["-c", "import numba"], directory, directory) for _ in range(5)]
        import_seconds, _ = min(imports)
        print(f"import numba: {import_seconds:.2f} s\n")
        header = ["Command", "Cold, s", "Warm, s", "Times the import", "MB", "Tenfold, s", "MB"]
        selected = [row for row in COMMANDS if all(word in row[0] for word in sys.argv[1:])]
        print_table(header, (measure_command(*row, directory, import_seconds) for row in selected))
