"""A wrapper for Debian's flam3-utils, and the flames to run it on."""

import copy
import hashlib
import os
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from PIL import Image


def parse_flame_elements(text):
    """Return the <flame> elements of a file, without using the reader under test."""
    text = re.sub(r"<\?xml.*?>", "", text)
    try:
        return list(ElementTree.fromstring(f"<all>{text}</all>").iter("flame"))
    except ElementTree.ParseError:  # JWildfire can write invalid XML, which flam3 rejects too
        return []


def load_corpus_flames(directory):
    return [
        (f"{path.name}:{index}", flame)
        for path in sorted(Path(directory).glob("*/*.flam*"))
        for index, flame in enumerate(parse_flame_elements(path.read_text(errors="replace")))
        if "cam_zoom" not in flame.attrib  # JWildfire's, which flam3 ignores without a warning
    ]


def generate_genome_flames(count, cache):
    """Return `count` random flames from flam3-genome."""
    path = cache / f"genome-{count}.flam3"
    if not path.exists():
        settings = {"repeat": str(count), "isaac_seed": "genome", "seed": "1", "noedits": "1"}
        path.write_text(_run_program("flam3-genome", "", **settings).stdout)
    return [
        (f"genome:{index}", flame)
        for index, flame in enumerate(parse_flame_elements(path.read_text()))
    ]


def format_resized_xml(flame, side, quality):
    """Return the flame's XML, with the same view and `side` pixels on the longer side."""
    flame = copy.deepcopy(flame)
    for xform in [*flame.iter("xform"), *flame.iter("finalxform")]:
        for name in ("name", "var_color", "flatten"):  # no effect, but flam3 warns
            xform.attrib.pop(name, None)
    width, height = map(float, flame.get("size").split())
    factor = side / max(width, height)
    flame.set("size", f"{4 * round(width * factor / 4)} {4 * round(height * factor / 4)}")
    flame.set("scale", str(float(flame.get("scale")) * factor))
    flame.set("quality", str(quality / 4 ** float(flame.get("zoom", 0))))
    return ElementTree.tostring(flame, encoding="unicode")


def render_file(xml, path, seed="a", **settings):
    """Write flam3's image, and return whether flam3 recognized every attribute."""
    settings = {"format": path.suffix[1:], "nthreads": "1", "verbose": "0"} | settings
    process = _run_program("flam3-render", xml, out=str(path), isaac_seed=seed, **settings)
    return process.returncode == 0 and "unrecognized" not in process.stderr.lower()


def render_reference(xml, seed, cache):
    """Return flam3's image, cached in the directory `cache`; None if it ignores an attribute."""
    path = cache / f"{hashlib.sha256((xml + seed).encode()).hexdigest()[:20]}.png"
    if not path.exists() and not render_file(xml, path, seed):
        path.write_bytes(b"")
    return Image.open(path).convert("RGB") if path.stat().st_size else None


def _run_program(program, text, **settings):
    return subprocess.run(
        [program], input=text, env=os.environ | settings, capture_output=True, text=True
    )
