import struct
import warnings
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

import prodsys as ps
from prodsys.graphics.images import attach_metadata, open_image, save_image

LEVELS = np.array([0, 60, 120, 180, 240, 255], np.uint8)
LEVEL_INDICES = np.kron(np.arange(6, dtype=np.uint8).reshape(2, 3), np.ones((8, 8), np.uint8))
GREYS = LEVELS[LEVEL_INDICES]


def make_indexed_image():
    image = Image.fromarray(LEVEL_INDICES)
    image.putpalette(LEVELS.repeat(3).tobytes())
    return image


def make_rotated_image():
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    return Image.fromarray(np.rot90(GREYS)), {"exif": exif}


def encode_16_bit_png(pixels, transparent_color):
    """Encode one row of grey or RGB pixels; Pillow cannot write 16-bit RGB."""
    color_type = 2 if len(transparent_color) == 3 else 0
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", len(pixels), 1, 16, color_type, 0, 0, 0),
        b"tRNS": np.array(transparent_color, ">u2").tobytes(),
        b"IDAT": zlib.compress(b"\0" + np.array(pixels, ">u2").tobytes()),
        b"IEND": b"",
    }
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks.items()
    )


@pytest.mark.parametrize(
    ("suffix", "image", "options"),
    [
        (".png", make_indexed_image(), {}),
        (".png", Image.fromarray(GREYS.astype(np.uint16) * 257), {}),
        (".tif", Image.fromarray(GREYS.astype(np.float32) / 255), {}),
        (".jpg", Image.fromarray(GREYS).convert("CMYK"), {"quality": 100}),
        (".jpg", *make_rotated_image()),
    ],
)
def test_every_mode_loads_as_the_same_pixels(tmp_path, suffix, image, options):
    image.save(path := tmp_path / f"a{suffix}", **options)
    assert np.abs(np.asarray(open_image(path).convert("L"), int) - GREYS).max() <= 3


def test_transparent_palette_entry_becomes_alpha(tmp_path):
    make_indexed_image().save(tmp_path / "a.gif", transparency=0)
    assert np.array_equal(np.asarray(open_image(tmp_path / "a.gif"))[..., -1] == 0, GREYS == 0)


@pytest.mark.parametrize("transparent_color", [[0x1234], [0x1234, 0x5678, 0xFF00]])
def test_transparent_color_of_a_16_bit_png_becomes_alpha(tmp_path, transparent_color):
    pixels = [transparent_color, [0x8000] * len(transparent_color)]
    (tmp_path / "a.png").write_bytes(encode_16_bit_png(pixels, transparent_color))
    assert np.asarray(open_image(tmp_path / "a.png").convert("RGBA"))[0, :, 3].tolist() == [0, 255]


def test_pixels_limit_replaces_the_pillow_limit(tmp_path, monkeypatch):
    Image.fromarray(GREYS).save(path := tmp_path / "a.tif")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    with warnings.catch_warnings(action="error"):
        assert open_image(path).size == (24, 16)
    with ps.limits(pixels=100), pytest.raises(ps.LimitError, match="384 pixels"):
        open_image(path)
    assert Image.MAX_IMAGE_PIXELS == 10


@pytest.mark.parametrize("length", [0, 20, 60])
def test_truncated_image_is_rejected(tmp_path, length):
    Image.fromarray(GREYS).save(path := tmp_path / "a.png")
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(ps.ProdsysError, match=r"a\.png"):
        open_image(path)


def test_metadata_is_saved(tmp_path):
    image = attach_metadata(Image.fromarray(GREYS), "F → FF", seed=0, dpi=300)
    for name in ("a.png", "a.JPG", "a.tif", "a.webp"):
        save_image(image, tmp_path / name)
    for name in ("a.png", "a.JPG", "a.tif"):
        assert round(open_image(tmp_path / name).info["dpi"][0]) == 300
    info = open_image(tmp_path / "a.png").info
    assert (info["rules"], info["seed"]) == ("F → FF", "0")
    assert "# seed: 0\nF → FF".encode() in (tmp_path / "a.JPG").read_bytes()
    with Image.open(tmp_path / "a.webp") as webp:
        assert webp.getexif()[ExifTags.Base.XResolution] == 300


def test_opaque_format_rejects_transparency(tmp_path):
    with pytest.raises(ps.ProdsysError, match="transparent"):
        save_image(Image.new("RGBA", (2, 2)), tmp_path / "a.jpg")
    assert not list(tmp_path.iterdir())
