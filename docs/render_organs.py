"""Render the pictures of plants.md."""

import re
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

import prodsys as ps
from prodsys.lsystems.organs.catalog import SHAPES

DOCS_DIRECTORY = Path(__file__).resolve().parent
BACKGROUND = "#f4f1e8"
PITCHES = {"tepal": 35, "flower": 55, "rose": 45, "bell": 140, "trumpet": 55, "pear": 180}
CYLINDERS = {
    "texture=bark": "!(0.6)F[+(50)!(0.3)F-(30)F]-(15)!(0.45)F+(25)!(0.3)F[-(30)!(0.2)F]!(0.2)F",
    "contour=star twist=yes\nprofile=1,0.8,0": "'(3)" + "F(0.5)/(25)" * 8,
    "contour=fluted\nprofile=0.6,1,1,0.7": "'(1)FFF",
    "contour=square": "'(5)!(0.5)F+(30)F-(30)F",
    "contour=keel\nprofile=0.4,1,0.8,0": "!(0.8)/(50)F&(10)F&(20)F&(30)F&(40)F",
}


def save_sheet(name, systems, column_count, side):
    """Save a grid of the `systems`, each above its label."""
    row_height = side + 44
    sheet = Image.new(
        "RGB", (column_count * side, -(-len(systems) // column_count) * row_height), BACKGROUND
    )
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(16)
    for index, (label, system) in enumerate(systems.items()):
        x, y = index % column_count * side, index // column_count * row_height
        sheet.paste(system.render(side, camera=(20, 10), background=BACKGROUND), (x, y))
        draw.text((x + side / 2, y + side), label, "#333", font, anchor="ma", align="center")
    sheet.save(DOCS_DIRECTORY / "images" / f"organ-{name}.webp", quality=88)


if __name__ == "__main__":
    shapes = {
        name: ps.LSystem(f"^({PITCHES.get(name, 10)})X", steps=0, organs={"X": name})
        for name in SHAPES
        if name not in ("bezier", "mesh", "cylinder")
    }
    save_sheet("shapes", shapes, 9, 170)
    cylinders = {
        text: ps.LSystem(f"X{word}", steps=0, organs={"X": f"cylinder {text}"})
        for text, word in CYLINDERS.items()
    }
    save_sheet("cylinders", cylinders, 5, 240)
    page = (DOCS_DIRECTORY / "plants.md").read_text(encoding="utf-8")
    lily = ps.parse(re.search(r"```rules\n(.*?)```", page, re.DOTALL)[1])
    lily.render((480, 600)).save(DOCS_DIRECTORY / "images" / "organ-lily.webp", quality=88)
