"""Escape-time iteration compared with a scalar C loop, built with `cc -O3 -march=native`."""

import ctypes
from functools import partial

import numpy as np
from measure import compile_c_library, measure_seconds, print_table

import prodsys as ps

SIZE = 512
C_TEMPLATE = """
#include <complex.h>
#include <math.h>
void compute_counts(double *out, int size, int steps, double left, double top, double pitch) {
    for (int n = 0; n < size * size; n++) {
        double x = left + (n %% size + .5) * pitch, y = top - (n / size + .5) * pitch;
        double complex pixel = CMPLX(x, y);
        double complex z = %s;
        out[n] = INFINITY;
        for (int count = 1; count <= steps; count++) {
            z = %s;
            if (!(creal(z) * creal(z) + cimag(z) * cimag(z) <= 16)) { out[n] = count; break; }
        }
    }
}
"""

# Name, initial z, rule in our notation and in C, the view's left, top and side, max iterations.
CASES = [
    ("Mandelbrot", "0", "z^2 + pixel", "z*z + pixel", -2, 1.25, 2.5, 1000),
    ("Seahorse valley", "0", "z^2 + pixel", "z*z + pixel", -0.7481, 0.1155, 0.0056, 2000),
    ("Julia", "pixel", "z^2 + (-0.8, 0.156)", "z*z + CMPLX(-.8, .156)", -1.6, 1.6, 3.2, 1000),
    ("Julia detail", "pixel", "z^2 + (-0.8, 0.156)", "z*z + CMPLX(-.8, .156)", 0, 0.5, 0.5, 1000),
    ("Quartic", "0", "z^4 - z/2 + pixel", "z*z*z*z - z/2 + pixel", -1.5, 1.5, 3, 256),
    ("Rational", "pixel", "z^2 + pixel/(z + 2)", "z*z + pixel/(z + 2)", -2, 2, 4, 256),
    ("Sine", "pixel", "pixel*sin(z)", "pixel*csin(z)", -4, 4, 8, 64),
]


def compare_case(name, initial_z, rule, c_rule, left, top, side, steps):
    library = compile_c_library(C_TEMPLATE % (initial_z, c_rule), "-fcx-limited-range")
    c_counts, geometry = np.empty((SIZE, SIZE)), map(ctypes.c_double, (left, top, side / SIZE))
    run_c = partial(library.compute_counts, c_counts.ctypes, SIZE, steps, *geometry)
    rules, initializers = [f"z -> {rule}"], [f"z -> {initial_z}"]
    view = (left, top - side, left + side, top)
    system = ps.EscapeTime(rules, initializers, "norm(z) <= 16", steps, view=view)
    run_prodsys = partial(system.times, SIZE, workers=1)
    c_seconds, seconds = measure_seconds(run_c), measure_seconds(run_prodsys)
    equal_fraction = (run_prodsys() == c_counts).mean()
    return name, c_seconds, seconds, c_seconds / seconds, f"{equal_fraction:.2%}"


if __name__ == "__main__":
    header = ["Formula", "C, CPU s", "prodsys", "Ratio", "Equal pixels"]
    print_table(header, (compare_case(*case) for case in CASES))
