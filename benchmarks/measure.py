"""Timing, reporting and other helpers for the benchmarks."""

import ctypes
import resource
import subprocess
import tempfile
import time

from PIL import Image


def get_cpu_seconds():
    """Return the CPU seconds used by this process and its terminated children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def measure_seconds(function, repeats=3, clock=get_cpu_seconds):
    """Return the minimum duration of `function()`, which excludes noise and compilation."""
    durations = []
    for _ in range(repeats):
        start = clock()
        function()
        durations.append(clock() - start)
    return min(durations)


def print_table(header, rows):
    """Print a Markdown table, each row as soon as it is measured."""
    print("| " + " | ".join(header) + " |\n|" + " --- |" * len(header), flush=True)
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
    print()


def compile_c_library(source, *extra_flags):
    """Compile C source with `cc -O3 -march=native`, and load the result."""
    with tempfile.TemporaryDirectory() as directory:
        path = f"{directory}/library.so"
        flags = ["-O3", "-march=native", *extra_flags, "-shared", "-fPIC", "-xc", "-", "-lm"]
        subprocess.run(["cc", *flags, "-o", path], input=source, text=True, check=True)
        return ctypes.CDLL(path)


def flatten_picture(picture):
    """Return the picture in RGB, composited over white."""
    white = Image.new("RGBA", picture.size, "white")
    return Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")
