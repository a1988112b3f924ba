"""Three trees compete for light: an environment function computes the light at every bud."""

from pathlib import Path

import numpy as np

import prodsys as ps


def compute_daylight(queries):
    """Return each bud's light in [0, 1]. A bud shades a cone below it, less with distance."""
    x, y, _ = queries.positions.T
    dx, dy = x - x[:, None], y - y[:, None]
    in_cone = (dy > 0) & (abs(dx) < 0.8 * dy + 0.5)
    shade = (in_cone * 0.35 * 0.72 ** abs(dy)).sum(axis=1)
    return np.exp(-shade) * (y > 2.5)  # no light reaches the undergrowth


grove = ps.LSystem(
    "[T(0)] -(90)f(15)+(90) [T(0)] -(90)f(11)+(90) [T(6)]",
    [
        "T(wait) : wait > 0 -> T(wait - 1)",
        "T(wait) -> S(0)S(0)S(0)Bud?E(1)",
        # A bud branches in full light, elongates in partial shade, and is shed in deep shade.
        "Bud > ?E(light) : ran(1) < 0.35*light^2 -> S(0)[+S(0)Bud?E(1)]-(14)Bud",
        "Bud > ?E(light) : ran(1) < 0.45*light^2 -> S(0)[-S(0)Bud?E(1)]+(14)Bud",
        "Bud > ?E(light) : light > 0.45 -> S(0)+(nran(0, 7))Bud",
        "Bud > ?E(light) : light < 0.08 -> %",
        "S(age) -> S(age + 1)",
    ],
    modules="Bud",
    interpretation=[
        "S(age) -> !(2 + age^2/40)F",
        "Bud > ?E(light) -> ['(1 + 2.9*light){-f(0.6)++f(0.6)|--f(0.6)++f(0.6)}]",
    ],
    environment=compute_daylight,
    angle=40,
    tropism=(0, 1, 0),
    elasticity=0.05,
    steps=24,
    palette="#5e4634 #24521f #4f993a #a9cf4f",
    line_width=12,
)

Path("output").mkdir(exist_ok=True)
ps.export(grove, "output/competing-for-light.png", size=(1280, 800), seed=1)
print("wrote output/competing-for-light.png")
