"""Fractal flames: iterated function systems with nonlinear maps and log-density display."""

from prodsys.ifs.flames.system import Flame
from prodsys.ifs.flames.variations import register_variation

__all__ = ["Flame", "register_variation"]
