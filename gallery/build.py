"""Render the gallery's images and write its index: `make gallery`."""

import ast
import contextlib
import html
import os
import runpy
import shutil
import tempfile
from pathlib import Path

from PIL import Image

import prodsys as ps
from prodsys.formats.presets import find_presets

GALLERY_DIRECTORY = Path(__file__).resolve().parent
IMAGE_DIRECTORY = GALLERY_DIRECTORY / "pictures"
SIZE = 720

# An item is a preset's name, or a script that writes one picture.
SECTIONS = {
    "Plants": "lily spruce sunflower lilac lady-fern maple",
    "Growth, light and environment": """scripts/fern_growth.py scripts/path_traced_maple.py
        scripts/turntable.py ternary-tree ../examples/topiary.py
        ../examples/competing_for_light.py""",
    "Lines and curves": "plant compound-leaf dragon-curve gosper-curve hilbert-curve hilbert-cube",
    "Attractors": "fern galaxy levy-ifs koch-snowflake-ifs tetrahedron scripts/morph.py",
    "Flames": "apollonian-glow ember-fronds frost-star nautilus night-bloom silk",
    "Escape time and cells": "burning-ship seahorse-valley julia newton cell-snowflake rule-30",
    "A zoom": "scripts/fern_zoom.py",
    "Evolved: the target is on the left": """../examples/evolved_tree.py
        ../examples/evolve_fractal.py
        ../examples/evolve_grammar.py scripts/evolved_shape.py""",
    "Learned": "scripts/learning_curves.py scripts/maze_policy.py",
}
BANNER = ["night-bloom", "maple", "nautilus", "lily", "seahorse-valley"]


def render_preset(name):
    """Render a preset; return the picture's path, its caption and its source's path."""
    picture, source = IMAGE_DIRECTORY / f"{name}.webp", find_presets()[name]
    ps.export(ps.load(name), picture, size=SIZE, seed=1)
    [description] = [preset.description for preset in ps.list_presets() if preset.name == name]
    return picture, description, source


def run_script(name):
    """Run a script that writes one picture; return the same values as `render_preset`."""
    script = (GALLERY_DIRECTORY / name).resolve()
    picture = IMAGE_DIRECTORY / f"{script.stem.replace('_', '-')}.webp"
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        runpy.run_path(str(script), run_name="__main__")
        (output,) = (path for path in Path().rglob("*.*") if path.suffix != ".rules")
        if output.suffix == ".webp":
            shutil.copy(output, picture)
        else:
            with Image.open(output) as image:
                image.save(picture, quality=92)
    return picture, ast.get_docstring(ast.parse(script.read_text())).rstrip("."), script


def render_cell(item, column_count):
    picture, caption, source = run_script(item) if item.endswith(".py") else render_preset(item)
    link = Path(os.path.relpath(source, GALLERY_DIRECTORY)).as_posix()
    caption = html.escape(caption)
    return (
        f'<td width="{100 // column_count}%" valign="top">'
        f'<img src="pictures/{picture.name}" alt="{caption}" width="100%"><br>'
        f'{caption}. <a href="{link}">{source.name}</a></td>'
    )


def render_section(title, items):
    column_count = 1 if title.startswith("Evolved") else min(len(items), 3)
    cells = [render_cell(item, column_count) for item in items]
    rows = (
        "\n".join(cells[start : start + column_count])
        for start in range(0, len(cells), column_count)
    )
    body = "".join(f"<tr>\n{row}\n</tr>\n" for row in rows)
    return f"## {title}\n\n<table>\n{body}</table>\n"


def render_banner(side=320):
    banner = Image.new("RGB", (side * len(BANNER), side))
    for column, name in enumerate(BANNER):
        banner.paste(ps.load(name).render(size=side, seed=1), (side * column, 0))
    banner.save(IMAGE_DIRECTORY / "banner.webp", quality=92)


if __name__ == "__main__":
    IMAGE_DIRECTORY.mkdir(exist_ok=True)
    render_banner()
    introduction = (
        "# Gallery\n\nUnder each picture is the file that made it. A `.rules` file here is a "
        "preset, so\n`prodsys render nautilus --size 4000` draws a poster. `make gallery` "
        "rebuilds this page.\n"
    )
    sections = [render_section(title, items.split()) for title, items in SECTIONS.items()]
    (GALLERY_DIRECTORY / "README.md").write_text(
        "\n".join([introduction, *sections]), encoding="utf-8"
    )
