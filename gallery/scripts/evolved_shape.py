"""A shape that is no fractal, and the affine maps that evolution found for it."""

from PIL import Image, ImageDraw, ImageFont

import prodsys as ps

shape = Image.new("L", (256, 256), "white")
font = ImageFont.load_default(300)
ImageDraw.Draw(shape).text((128, 236), "&", font=font, anchor="ms", stroke_width=5)

result = ps.evolve(ps.IFS, ps.targets.Image(shape), seconds=40, seed=1)
result.compare("evolved-shape.png")
