"""The compiled automata against C (`cc -O3 -march=native`), NumPy and the reference step."""

from collections import deque
from functools import partial

import numpy as np
from measure import compile_c_library, measure_seconds, print_table

from prodsys.automata import Cellular, Circuit, FuzzyMachine, Society, StateMachine, Wiring

# One byte per cell, with a periodic halo. The compiler vectorizes the inner loop.
C_TEMPLATE = """
#include <string.h>
void run(unsigned char *a, unsigned char *b, int rows, int columns, int steps) {
    int w = columns + 2;
    for (; steps--; ) {
        for (int y = 1; y <= rows; y++) a[y*w] = a[y*w + columns], a[y*w + w - 1] = a[y*w + 1];
        if (rows > 1) memcpy(a, a + rows*w, w), memcpy(a + (rows + 1)*w, a + w, w);
        for (int y = 1; y <= rows; y++) {
            const unsigned char *restrict c = a + y*w, *restrict u = c - w, *restrict d = c + w;
            unsigned char *restrict next = b + y*w;
            for (int x = 1; x <= columns; x++) next[x] = %s;
        }
        unsigned char *swap = a; a = b; b = swap;
    }
}
"""
C_COUNT = "(unsigned char)(u[x-1] + u[x] + u[x+1] + c[x-1] + c[x+1] + d[x-1] + d[x] + d[x+1])"


def step_life(cells):
    column_sums = cells + np.roll(cells, 1, 0) + np.roll(cells, -1, 0)
    count = column_sums + np.roll(column_sums, 1, 1) + np.roll(column_sums, -1, 1) - cells
    return ((count | cells) == 3).view(np.uint8)


def step_rule_30(cells):
    return np.roll(cells, 1) ^ (cells | np.roll(cells, -1))


LIFE = (Cellular.life, f"({C_COUNT} | c[x]) == 3", step_life)
RULE_30 = (partial(Cellular.elementary, 30), "c[x-1] ^ (c[x] | c[x+1])", step_rule_30)
CELLULAR_CASES = [  # the step counts are even, so that the C result ends in its first buffer
    ("Life, 100 x 100", *LIFE, (100, 100), 5000),
    ("Life, 1000 x 1000", *LIFE, (1000, 1000), 500),
    ("Life, 4000 x 4000", *LIFE, (4000, 4000), 50),
    ("Rule 30, 100,000 cells", *RULE_30, (1, 100_000), 10_000),
]


def benchmark_cellular(name, create_system, c_expression, step_numpy, shape, steps):
    library = compile_c_library(C_TEMPLATE % c_expression)
    start = np.random.default_rng(1).integers(2, size=shape, dtype=np.uint8)

    def run_c():
        cells, buffer = np.pad(start, 1), np.pad(start, 1)
        library.run(cells.ctypes, buffer.ctypes, *shape, steps)
        return cells[1:-1, 1:-1]

    def run_numpy():
        cells = start
        for _ in range(steps):
            cells = step_numpy(cells)
        return cells

    run_prodsys = create_system(start=start, steps=steps).run
    assert (run_prodsys() == run_c()).all() and (run_prodsys() == run_numpy()).all()
    seconds, c_seconds, numpy_seconds = map(measure_seconds, (run_prodsys, run_c, run_numpy))
    return name, start.size * steps / seconds / 1e9, c_seconds / seconds, numpy_seconds / seconds


def generate_other_cases():
    """Yield a name, a system, and the step counts for the compiled and the reference run."""
    rng = np.random.default_rng(1)
    for machine_class in (StateMachine, FuzzyMachine):
        tape = rng.random((500_000, 4)).round(0 if machine_class is StateMachine else 3)
        template = machine_class(inputs=4, memory=4, start=tape)
        machine = template.with_rules([template.random_rule(rng) for _ in range(16)])
        yield f"{machine_class.__name__}, 16 rules", machine, len(tape), 2000
    inputs = rng.integers(1000, size=(1000, 2))
    wiring = Wiring(f"xor(s{a}, s{b}) -> s{index}" for index, (a, b) in enumerate(inputs))
    rules = ["xor(01) -> 1", "xor(10) -> 1", "xor(##) -> 0"]
    circuit = Circuit(rules, wiring, start=[f"s{index}" for index in range(500)])
    yield "Circuit, 1,000 gates", circuit, 20_000, 10
    yield "Society, 200 agents", Society(), 3000, 1


def benchmark_against_reference(name, system, steps, reference_steps):
    seconds = measure_seconds(lambda: system.run(steps, seed=1)) / steps
    reference = measure_seconds(lambda: deque(system.trace(reference_steps, seed=1), 0))
    return name, f"{1 / seconds:,.0f}", f"{reference / reference_steps / seconds:,.0f}"


if __name__ == "__main__":
    print_table(
        ["Cellular automaton", "Billion cells per CPU second", "Speedup over C", "Over NumPy"],
        (benchmark_cellular(*case) for case in CELLULAR_CASES),
    )
    print_table(
        ["System", "Steps per CPU second", "Speedup over the reference step"],
        (benchmark_against_reference(*case) for case in generate_other_cases()),
    )
