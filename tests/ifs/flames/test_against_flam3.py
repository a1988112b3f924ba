"""Small images compared with flam3's, whose 8 x 8 block means are stored in flam3_blocks.json.

Run this file, with flam3-render installed, to regenerate them.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import prodsys as ps
from prodsys.ifs.flames.filters import FILTER_SHAPES
from prodsys.ifs.flames.variations import FLAM3_VARIATION_NAMES, get_variation

BLOCK_MEANS_PATH = Path(__file__).with_name("flam3_blocks.json")
MAX_LEVEL_ERROR = 2.5  # of a block mean, out of 255
PARAMETER_VALUES = [1.7, 0.6, 2.3, -0.8, 0.4, 1.2, 0.9, -0.3]  # arbitrary, and not defaults
PALETTE = "".join(
    f'<color index="{i}" rgb="{255 - i} {(i * 37) % 256} {40 + i // 2}"/>' for i in range(256)
)
TRIANGLE = """
    <xform weight="1" color="0" linear="1" coefs="0.5 0 0 0.5 -0.5 0.5" {first_attributes}/>
    <xform weight="2" color="0.5" linear="1" coefs="0.5 0.1 0 0.5 0.5 0.5"/>
    <xform weight="1" color="1" linear="1" coefs="0.5 0 0 0.5 0 -0.5"/>"""


def make_xml(body="", first_attributes="", palette=PALETTE, rules=TRIANGLE, **settings):
    settings = {"size": "32 32", "scale": 14, "quality": 400, "brightness": 2} | settings
    settings = {"gamma": 2, "estimator_radius": 0} | settings
    attributes = " ".join(f'{name}="{value}"' for name, value in settings.items())
    xforms = rules.format(first_attributes=first_attributes)
    return f"<flame {attributes}>{xforms}{body}{palette}</flame>"


def make_variation_xml(name):
    """Return a position-colored square with the variation as its final xform."""
    values = zip(get_variation(name).flam3_parameters, PARAMETER_VALUES, strict=False)
    parameters = " ".join(f'{name}_{key}="{value}"' for key, value in values)
    square = "".join(
        f'<xform weight="{1 + i}" color="{i / 3}" linear="1" coefs=".5 0 0 .5 {x} {y}"/>'
        for i, (x, y) in enumerate([(-0.5, -0.5), (0.5, -0.5), (-0.5, 0.5), (0.5, 0.5)])
    )
    final = (
        f'<finalxform color="0" color_speed="0" {name}="0.8" {parameters} '
        + ('linear="1" ' if name == "pre_blur" else "")
        + 'coefs="1.1 0.3 -0.4 0.9 0.35 -0.45"/>'
    )
    return make_xml(final, rules=square, scale=10)


DENSITY_ESTIMATION = {"estimator_radius": 9, "estimator_curve": 0.2}
CASES = {name: make_variation_xml(name) for name in FLAM3_VARIATION_NAMES}
# A uniform density keeps a filter's negative lobes from giving negative values,
# which flam3 renders as white.
UNIFORM_XFORM = '<xform weight="3" color="0.3" square="6" coefs="1 0 0 1 0 0"/>'
CASES |= {
    f"{shape} filter": make_xml(UNIFORM_XFORM, filter_shape=shape, filter=5, supersample=2)
    for shape in FILTER_SHAPES
}
CASES |= {
    "camera": make_xml(center="0.2 -0.1", rotate=30, zoom=0.5),
    "no filter": make_xml(filter=0, supersample=4),
    "estimation": make_xml(estimator_radius=9, estimator_curve=0.2),
    "estimation of cells": make_xml(estimator_radius=7, estimator_minimum=2, supersample=2),
    "passes": make_xml(passes=200),
    "threshold": make_xml(gamma_threshold=0.6, gamma=4, brightness=0.5),
    "vibrancy": make_xml(vibrancy=0.3, background="0.2 0.5 0.7"),
    "highlights": make_xml(highlight_power=1.5, brightness=30),
    "clipped highlights": make_xml(highlight_power=-0.4, brightness=30),
    "linear palette": make_xml(first_attributes='color_speed="1"', palette_mode="linear"),
    "xaos": make_xml(first_attributes='chaos="0 0.2 3"'),
    "post": make_xml(first_attributes='post="0.8 0.3 -0.3 0.8 0.4 -0.9" symmetry="0.5"'),
    "opacity": make_xml(first_attributes='opacity="0.7"'),
    "solo": make_xml(soloxform=1),
    "symmetry": make_xml('<symmetry kind="-3"/>'),
    "final at times": make_xml(
        '<finalxform color="1" swirl="0.6" opacity="0.4" coefs="1 0 0 1 0 0"/>'
    ),
    "escapes": make_xml('<xform weight="0.5" color="0" cylinder="1" coefs="1 0 0 1e12 0 0"/>'),
    "numbered variation": make_xml('<xform weight="1" color="0" var1="2" coefs="1 0 0 1 0 2"/>'),
    "sparse palette": make_xml(
        palette='<color index="40" rgb="255 0 0"/><color index="200" rgb="0 90 255"/>'
    ),
    "translucent palette": make_xml(
        palette=PALETTE.replace("rgb=", "rgba=").replace('"/', ' 128"/')
    ),
    "transparent": make_xml(brightness=1),
    "final default color": make_xml('<finalxform coefs="1 0 0 1 0 0" linear="1"/>'),
    "default color after final": make_xml(
        rules='<finalxform coefs="1 0 0 1 0 0" linear="1" color_speed="0"/>'
        + re.sub(r'color="[^"]*"', "", TRIANGLE)
    ),
    "var1 then name": make_xml(rules=TRIANGLE.replace('linear="1"', 'var1="3" swirl="0.5"')),
    "name then var1": make_xml(rules=TRIANGLE.replace('linear="1"', 'linear="1" var1="3"')),
    "single estimation kernel": make_xml(estimator_radius=3, estimator_minimum=3),
    "batches": make_xml(batches=200),
    "plotmode then opacity": make_xml(first_attributes='plotmode="off" opacity="1"'),
    "opacity then plotmode": make_xml(first_attributes='opacity="1" plotmode="off"'),
    "alpha attribute": make_xml(palette=PALETTE.replace("/>", ' a="60"/>'), **DENSITY_ESTIMATION),
    "alpha before rgb": make_xml(palette=PALETTE.replace("rgb=", 'a="60" rgb=')),
    "sparse alpha": make_xml(
        palette='<color index="0" rgb="255 0 0" a="20"/><color index="255" rgb="0 0 255"/>'
    ),
    "hexadecimal alpha": make_xml(
        palette=f'<palette count="256" format="RGBA">{"C0401060" * 256}</palette>',
        **DENSITY_ESTIMATION,
    ),
}


def compute_block_means(image):
    channels = np.moveaxis(np.asarray(image, float), 2, 0)
    if image.mode == "RGBA":
        channels[:3] *= channels[3] / 255
    return channels.reshape(-1, 4, 8, 4, 8).mean(axis=(2, 4)).ravel()


@pytest.fixture(scope="module")
def expected_means():
    return json.loads(BLOCK_MEANS_PATH.read_text())


@pytest.mark.parametrize("name", CASES)
def test_block_means_match_flam3(name, expected_means):
    background = "transparent" if name == "transparent" else None
    image = ps.parse(CASES[name]).render(seed=1, workers=1, background=background)
    assert np.abs(compute_block_means(image) - expected_means[name]).max() < MAX_LEVEL_ERROR


@pytest.mark.skipif(not shutil.which("flam3-render"), reason="flam3 is not installed")
@pytest.mark.parametrize(
    "options",
    [
        {"estimator_curve": 0},
        {"estimator_curve": 0.05, "supersample": 2},
        {"estimator_minimum": 4},
        {"estimator_curve": 0.005},
        {"estimator_curve": 0.08, "estimator_radius": 9},
        {"estimator_curve": 0.13, "estimator_radius": 9},
    ],
)
def test_flam3_renders_exported_estimator_settings(options, tmp_path):
    flame = ps.parse(make_xml(**{"estimator_radius": 3} | options))
    ps.export(flame, path := tmp_path / "exported.flame")
    expected = render_flam3_block_means(path.read_text())
    assert np.abs(compute_block_means(flame.render(seed=1)) - expected).max() < MAX_LEVEL_ERROR


def render_flam3_block_means(xml, is_transparent=False):
    with tempfile.TemporaryDirectory() as directory:
        path = f"{directory}/flame.png"
        settings = {
            "out": path,
            "isaac_seed": "a",
            "verbose": "0",
            "transparency": str(int(is_transparent)),
        }
        environment = os.environ | settings | {"nthreads": "1"}
        subprocess.run("flam3-render", input=xml.encode(), env=environment, check=True)
        image = Image.open(path).convert("RGBA" if is_transparent else "RGB")
    return compute_block_means(image).round().astype(int)


if __name__ == "__main__":
    means = {name: render_flam3_block_means(CASES[name], name == "transparent") for name in CASES}
    rows = (f'"{name}": {means[name].tolist()}'.replace(", ", ",") for name in CASES)
    BLOCK_MEANS_PATH.write_text("{\n" + ",\n".join(rows) + "\n}\n")
