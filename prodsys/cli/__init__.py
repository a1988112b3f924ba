"""The `prodsys` command. It parses, calls the public API and prints."""

import atexit
import gc
import io
import os
import sys

_GC_THRESHOLD = 50_000  # allocations between two collections


def main() -> None:
    """Run the command line of this process, and exit."""
    # prodsys has its own thread pool; idle BLAS threads only slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports create many objects and no garbage, so collecting often or at exit only takes time.
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)
    from prodsys.cli.app import run_command

    for stream in (sys.stdout, sys.stderr):
        # Rules may contain any symbol, and a legacy code page would lose it.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    sys.exit(run_command(sys.argv[1:]))
