"""The fern, magnified a thousand, a million and a billion times around one of its points."""

from PIL import Image

import prodsys as ps

fern = ps.load("fern")
x, y = fern.points(100, seed=3)[7]

strip = Image.new("RGB", (3 * 416 - 16, 400), "white")
for column, radius in enumerate([5e-3, 5e-6, 5e-9]):
    view = (x - radius, y - radius, x + radius, y + radius)
    strip.paste(fern.render(size=400, view=view, seed=1), (416 * column, 0))
strip.save("fern-zoom.png")
