"""Reading and writing of raster images and their metadata."""

import io
import math
import os
import struct
import threading
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, PngImagePlugin, UnidentifiedImageError

from prodsys.core.errors import ProdsysError, make_unknown_name_error, prefix_errors
from prodsys.core.files import PathLike, open_atomic_file, read_bytes
from prodsys.core.limits import check_limit, get_limits

RASTER_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp")
SUFFIXES_16_BIT = (".png", ".tif", ".tiff")

_MAX_SIDES = {".webp": 16_383, ".jpg": 65_500, ".jpeg": 65_500}
_METADATA_KEYS = ("rules", "seed", "steps")
_MAX_DESCRIPTION_BYTES = 60_000  # a JPEG marker holds 64 KiB
_MAX_COMPRESSED_TEXT_BYTES = 1_000_000  # Pillow refuses a PNG with a longer compressed chunk
_INCHES = 2  # the EXIF ResolutionUnit

_pillow_limit_lock = threading.Lock()


class Drawable(ABC):
    """Base class of systems that render an image, which notebooks display."""

    @abstractmethod
    def render(self, *args: Any, **options: Any) -> Image.Image:
        """Return an image of the system. Every implementation accepts `size` and `seed`."""

    def _repr_png_(self) -> bytes | None:
        try:
            image = self.render(size=384, seed=0)
        except ProdsysError:
            return None  # the notebook falls back to the text representation
        image.save(buffer := io.BytesIO(), "png", compress_level=1)
        return buffer.getvalue()


def attach_metadata(
    image: Image.Image, rules: str, seed: int | None, dpi: float | None, steps: float | None = None
) -> Image.Image:
    """Store the values that reproduce `image` in ``image.info``, and return `image`."""
    metadata = {"rules": rules, "seed": seed, "steps": steps}
    image.info.update({key: str(value) for key, value in metadata.items() if value is not None})
    if dpi:
        image.info["dpi"] = (dpi, dpi)
    return image


def save_image(image: Image.Image, path: PathLike) -> None:
    """Atomically write `image` and its metadata in the format that the suffix of `path` names."""
    suffix = Path(path).suffix.lower()
    if suffix not in RASTER_SUFFIXES:
        raise make_unknown_name_error("image format", suffix, RASTER_SUFFIXES)
    options: dict[str, Any] = {"dpi": image.info["dpi"]} if "dpi" in image.info else {}
    if suffix == ".png":
        options |= {"pnginfo": _build_png_info(image), "compress_level": 3}
    elif suffix != ".bmp":
        options["exif"] = build_exif(image)
    if suffix in (".jpg", ".jpeg", ".bmp") and image.mode == "RGBA":
        if image.getchannel("A").getextrema() != (255, 255):
            raise ProdsysError(f"a {suffix} file cannot be transparent; write a .png or a .webp")
        image = image.convert("RGB")
    if suffix in (".jpg", ".jpeg", ".webp"):
        options |= {"quality": 92, "subsampling": 0}
    write_encoded_image(image, path, options)


def save_16_bit_image(
    pixels: NDArray[np.uint16], path: PathLike, rules: str, seed: int, dpi: float | None
) -> None:
    """Atomically write RGB or RGBA `pixels` as PNG or TIFF. Pillow has no mode for them."""
    import tifffile

    metadata = attach_metadata(Image.Image(), rules, seed, dpi)
    with open_atomic_file(path) as file:
        if Path(path).suffix.lower() == ".png":
            _write_16_bit_png(file, pixels, _build_png_info(metadata), dpi)
            return
        tifffile.imwrite(
            file,
            pixels,
            photometric="rgb",
            extrasamples=["unassalpha"] * (pixels.shape[2] - 3),
            compression="zlib",
            predictor=True,
            description=format_description(metadata),
            resolution=(dpi, dpi) if dpi else None,
            metadata=None,
        )


def _write_16_bit_png(
    file: BinaryIO, pixels: NDArray[np.uint16], info: PngImagePlugin.PngInfo, dpi: float | None
) -> None:
    height, width, channel_count = pixels.shape
    color_type = 2 if channel_count == 3 else 6
    file.write(b"\x89PNG\r\n\x1a\n")
    PngImagePlugin.putchunk(file, b"IHDR", struct.pack(">IIBB3x", width, height, 16, color_type))
    if dpi:
        dots_per_meter = round(dpi / 0.0254)
        PngImagePlugin.putchunk(file, b"pHYs", struct.pack(">IIB", *[dots_per_meter] * 2, 1))
    for name, data, _ in info.chunks:
        PngImagePlugin.putchunk(file, name, data)
    compressor = zlib.compressobj(3)
    for row in pixels:  # each starts with its filter type, 0
        if data := compressor.compress(b"\0" + row.astype(">u2").tobytes()):
            PngImagePlugin.putchunk(file, b"IDAT", data)
    PngImagePlugin.putchunk(file, b"IDAT", compressor.flush())
    PngImagePlugin.putchunk(file, b"IEND")


def write_encoded_image(image: Image.Image, path: PathLike, options: dict[str, Any]) -> None:
    """Encode `image` with Pillow's save `options` and write it atomically."""
    suffix = Path(path).suffix.lower()
    if max(image.size) > (max_side := _MAX_SIDES.get(suffix, math.inf)):
        raise ProdsysError(
            f"a {suffix} image is at most {max_side:,} pixels a side, got {max(image.size):,}"
        )
    with open_atomic_file(path) as file:
        # The lookup imports all of Pillow's plugins, which takes longer than writing a PNG.
        image_format = "PNG" if suffix == ".png" else Image.registered_extensions()[suffix]
        image.save(file, image_format, **options)


def format_description(image: Image.Image) -> bytes:
    """Format the metadata as ``.rules`` text, with the seed and the step count as comments."""
    metadata = _get_metadata(image)
    rules = metadata.pop("rules", "")
    comments = "".join(f"# {key}: {text}\n" for key, text in metadata.items())
    description = (comments + rules).encode()
    return description if len(description) < _MAX_DESCRIPTION_BYTES else comments.encode()


def build_exif(image: Image.Image) -> Image.Exif:
    """Return EXIF tags with the metadata and the resolution, which WebP stores nowhere else."""
    exif, tags = Image.Exif(), ExifTags.Base
    exif[tags.ImageDescription] = format_description(image)
    if "dpi" in image.info:
        exif[tags.XResolution], exif[tags.YResolution] = image.info["dpi"]
        exif[tags.ResolutionUnit] = _INCHES
    return exif


def _build_png_info(image: Image.Image) -> PngImagePlugin.PngInfo:
    chunks = PngImagePlugin.PngInfo()
    for key, text in _get_metadata(image).items():
        chunks.add_itxt(key, text, zip=1000 < len(text.encode()) < _MAX_COMPRESSED_TEXT_BYTES)
    return chunks


def _get_metadata(image: Image.Image) -> dict[str, str]:
    return {key: image.info[key] for key in _METADATA_KEYS if key in image.info}


def open_image(source: PathLike | Image.Image) -> Image.Image:
    """Load an image as 8-bit L, LA, RGB or RGBA, with its EXIF orientation applied."""
    if isinstance(source, Image.Image):
        return _normalize_image(source)
    if not isinstance(source, str | os.PathLike):
        raise ProdsysError(
            f"an image must be a path or a Pillow image, got {type(source).__name__}"
        )
    data = read_bytes(source)
    Image.init()
    formats = [name for name in Image.OPEN if name != "EPS"]  # Ghostscript would execute EPS
    with prefix_errors(str(source)), _suspend_pillow_limit():
        try:
            image = Image.open(io.BytesIO(data), formats=formats)
            check_limit("pixels", image.width * image.height, "the image")
            Image.MAX_IMAGE_PIXELS = get_limits().pixels  # for frames that grow while decoding
            return _normalize_image(image)
        except UnidentifiedImageError:
            raise ProdsysError("the file is not an image in a supported format") from None
        except (OSError, SyntaxError, Image.DecompressionBombError) as error:
            raise ProdsysError(f"cannot read the image: {error}") from error


@contextmanager
def _suspend_pillow_limit() -> Iterator[None]:
    """Suspend Pillow's global size limit, so that the `pixels` limit alone decides."""
    with _pillow_limit_lock:
        previous, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = previous


def _normalize_image(image: Image.Image) -> Image.Image:
    tiles = getattr(image, "tile", None)
    is_rgb16 = bool(tiles and tiles[0].args == "RGB;16B")
    image = ImageOps.exif_transpose(image)
    if image.mode == "F" or image.mode.startswith("I"):
        return _rescale_to_8_bits(image)
    if is_rgb16 and "transparency" in image.info:  # Pillow truncates the pixels but not this key
        image.info["transparency"] = tuple(value >> 8 for value in image.info["transparency"])
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    return image.convert(mode + "A" if image.has_transparency_data else mode)


def _rescale_to_8_bits(image: Image.Image) -> Image.Image:
    """Convert a greyscale image of high bit depth, which ``convert("L")`` would clip."""
    values = np.nan_to_num(np.asarray(image, dtype=np.float32)).clip(0)
    white_levels = (65_535 if image.mode.startswith("I;16") else 1, 255, 65_535)
    white = next((level for level in white_levels if values.max() <= level), values.max())
    result = Image.fromarray((values * (255 / white)).round().astype(np.uint8))
    if "transparency" in image.info:
        result.putalpha(Image.fromarray(values != image.info["transparency"]))
    return result
