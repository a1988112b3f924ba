import numpy as np
import pytest
from PIL import Image, ImageDraw

BROWN, GREEN = (100, 60, 30), (40, 150, 50)


def draw_taper(draw, start, end, start_radius, end_radius, color):
    for t in np.linspace(0, 1, 200):
        center = 3 * (start + t * (end - start))
        draw.circle(
            (center.real, center.imag), 3 * (start_radius + t * (end_radius - start_radius)), color
        )


@pytest.fixture(scope="session")
def tree_picture():
    """A brown tree with green twigs, off centre in 300 x 240 pixels. Its base is at (120, 220)."""
    picture = Image.new("RGB", (900, 720), "ivory")
    draw, rng = ImageDraw.Draw(picture), np.random.default_rng(3)

    def draw_branch(start, offset, radius, depth):
        end_radius = radius * (0.7 if depth else 0.3)
        draw_taper(draw, start, start + offset, radius, end_radius, BROWN if depth else GREEN)
        for angle in (-0.5, 0.55) if depth else ():
            turn = rng.uniform(0.6, 0.8) * np.exp(1j * (angle + rng.normal(0, 0.1)))
            draw_branch(start + offset, offset * turn, end_radius, depth - 1)

    draw_branch(120 + 220j, -75j, 10, 3)
    return picture.reduce(3)


@pytest.fixture(scope="session")
def frond_picture():
    """A stem with twelve detached, forked leaflets that are copies or mirror images of one."""
    picture = Image.new("L", (720, 900), "white")
    draw = ImageDraw.Draw(picture)
    draw_taper(draw, 120 + 290j, 120 + 20j, 7, 2, 0)
    for index in range(6):
        for side in (-1, 1):
            base, scale = 120 + 13 * side + (255 - 42 * index) * 1j, 1 - 0.09 * index
            fork = base + scale * (45 * side - 12j)
            draw_taper(draw, base, fork, 2 * scale, 6 * scale, 0)
            for offset in (45 * side + 4j, 22 * side - 22j):
                draw_taper(draw, fork, fork + scale * offset, 6 * scale, 1, 0)
    return picture.reduce(3)
