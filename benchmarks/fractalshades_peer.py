"""Print the CPU seconds that fractalshades takes for one location. Run in its own environment."""

import sys
import tempfile
import time

import fractalshades
import fractalshades.models
import mpmath


def compute_location(real, imaginary, zoom, steps, width, height):
    with tempfile.TemporaryDirectory() as directory:
        fractal = fractalshades.models.Perturbation_mandelbrot(directory)
        fractal.zoom(
            precision=int(mpmath.log10(mpmath.mpf(zoom))) + 20,
            x=real,
            y=imaginary,
            dx=str(4 / mpmath.mpf(zoom) * width / height),
            nx=width,
            xy_ratio=width / height,
            theta_deg=0.0,
        )
        fractal.calc_std_div(
            calc_name="counts",
            subset=None,
            max_iter=steps,
            M_divergence=256.0,
            epsilon_stationnary=1e-3,
            calc_dzndc=False,
        )
        fractal.calc_raw("counts")


if __name__ == "__main__":
    fractalshades.settings.enable_multithreading = False
    fractalshades.settings.verbosity = 0
    real, imaginary, zoom = sys.argv[1:4]
    steps, width, height = map(int, sys.argv[4:7])
    compute_location(real, imaginary, zoom, steps, 8, 6)  # compiles the kernels
    start = time.process_time()
    compute_location(real, imaginary, zoom, steps, width, height)
    print(time.process_time() - start)
