"""The encoder's rate control, and the public functions of the codec."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
from PIL import Image

from prodsys.compression.block_maps import BlockMaps
from prodsys.compression.color_planes import decode_image, split_planes
from prodsys.compression.container import deserialize_maps, serialize_maps
from prodsys.compression.decoder import decode_plane
from prodsys.compression.domain_search import LevelMatches, search_domains
from prodsys.compression.domains import BLOCK_SIDES
from prodsys.compression.quadtree import build_quadtree
from prodsys.core import progress
from prodsys.core.arrays import Float32Array
from prodsys.core.errors import ProdsysError, prefix_errors
from prodsys.core.executors import limit_threads, parallel_map
from prodsys.core.files import PathLike, read_bytes
from prodsys.core.limits import check_limit
from prodsys.core.validation import check_integer, check_positive
from prodsys.graphics.images import open_image
from prodsys.graphics.style import as_size

DEFAULT_RATIO = 25
_MIN_DEFAULT_BYTES = 2000
_MAX_SCALE = 65_535

# The range of the *bit cost*, a Lagrange multiplier: the squared error that one bit must remove.
_MIN_BIT_COST, _MAX_BIT_COST = 0.25, 4e6
_SATURATED_BIT_COST = 1.01 * _MIN_BIT_COST  # below it, the budget exceeds what the maps can use
# The factor within which each of the three passes finds the bit cost.
_ESTIMATE_TOLERANCE, _DRAFT_TOLERANCE, _FINAL_TOLERANCE = 1.5, 1.2, 1.003
_MAX_UNBLENDED_SIDE = 2  # larger blocks overlap their neighbors


def compress(
    picture: PathLike | Image.Image, max_bytes: int | None = None, *, workers: int | None = None
) -> bytes:
    """Compress an image into a partitioned IFS.

    Parameters
    ----------
    picture : str, path-like or PIL.Image.Image
        A grayscale or color image, with or without alpha.
    max_bytes : int, optional
        The largest allowed file size. By default 1/25 of the raw size, and at least 2,000.
    workers : int, optional
        The number of threads; by default one per core. It does not change the result.

    Returns
    -------
    bytes
        The contents of a `.pifs` file.

    Raises
    ------
    ProdsysError
        If the image cannot be read, or does not fit in `max_bytes`.
    """
    picture = open_image(picture)
    as_size(picture.size)  # checks the limits on an image's size
    planes = split_planes(picture)
    if max_bytes is None:
        raw_size = picture.width * picture.height * len(planes)
        max_bytes = max(raw_size // DEFAULT_RATIO, _MIN_DEFAULT_BYTES)
    budget = check_integer("max_bytes", max_bytes, 1)
    with (
        limit_threads(workers),
        progress.track_task("Compressing", 2 * len(planes) * len(BLOCK_SIDES)) as advance,
    ):
        maps = _encode_planes(planes, budget, advance)
    return serialize_maps(maps)


def decompress(
    source: bytes | PathLike, scale: float = 1, *, workers: int | None = None
) -> Image.Image:
    """Decode a compressed image at any scale.

    Parameters
    ----------
    source : bytes, str or path-like
        The result of `compress`, or the path of a `.pifs` file.
    scale : float, default 1
        The output size relative to the original.
    workers : int, optional
        The number of threads; by default one per core. It does not change the result.

    Returns
    -------
    PIL.Image.Image
        The image, in mode L, LA, RGB or RGBA.

    Raises
    ------
    ProdsysError
        If the data is damaged, or the output exceeds the ``pixels`` limit.
    """
    scale = check_positive("scale", scale, _MAX_SCALE)
    data = bytes(source) if isinstance(source, bytes | bytearray) else read_bytes(source)
    with prefix_errors("" if isinstance(source, bytes | bytearray) else str(source)):
        planes = deserialize_maps(data)
    width, height, integer_scale = planes[0].width, planes[0].height, math.ceil(scale)
    check_limit("pixels", width * height * integer_scale**2, f"the image at scale {scale:g}")
    size = as_size((max(round(width * scale), 1), max(round(height * scale), 1)))
    return decode_image(planes, integer_scale, workers).resize(size, Image.Resampling.LANCZOS)


def _encode_planes(
    planes: Sequence[Float32Array], budget: int, advance: progress.ProgressCallback
) -> list[BlockMaps]:
    """Return the maps of each plane that have the least error within `budget` bytes."""
    # A pass with flat blocks only estimates the bit cost, which prunes most of the search.
    flat_matches = _search_planes(planes, planes, math.inf)
    _, bit_cost = _fit_budget(planes, flat_matches, budget, _ESTIMATE_TOLERANCE)

    matches = _search_planes(planes, planes, bit_cost / 2, advance)
    maps, bit_cost = _fit_budget(planes, matches, budget, _DRAFT_TOLERANCE)

    # The decoder's domains come from the decoded image, so search again in a blend of both.
    pairs = zip(planes, map(decode_plane, maps), strict=True)
    sources = [(plane + decoded) / 2 for plane, decoded in pairs]
    matches = _search_planes(planes, sources, bit_cost, advance)
    maps, bit_cost = _fit_budget(planes, matches, budget, _FINAL_TOLERANCE)

    # Blending and inexact domains leave errors that the quadtree's cost omits. Small flat blocks
    # have neither, so they may be better if there are bytes to spare.
    if bit_cost < _SATURATED_BIT_COST:
        flat_maps = _build_maps(planes, flat_matches, _MIN_BIT_COST, _MAX_UNBLENDED_SIDE)
        if len(serialize_maps(flat_maps)) <= budget:
            return min(maps, flat_maps, key=lambda option: _compute_error(planes, option))
    return maps


def _compute_error(planes: Sequence[Float32Array], maps: Sequence[BlockMaps]) -> float:
    pairs = zip(planes, map(decode_plane, maps), strict=True)
    return sum(float(np.square(plane - decoded).sum()) for plane, decoded in pairs)


def _search_planes(
    planes: Sequence[Float32Array],
    sources: Sequence[Float32Array],
    bit_cost: float,
    advance: progress.ProgressCallback | None = None,
) -> list[list[LevelMatches]]:
    """Match each plane's blocks with domains from its source, at every quadtree level."""

    def search_level(job: tuple[int, int]) -> LevelMatches:
        index, level = job
        level_matches = search_domains(planes[index], sources[index], level, bit_cost)
        if advance:
            advance()
        return level_matches

    matches = parallel_map(search_level, product(range(len(planes)), range(len(BLOCK_SIDES))))
    return [[next(matches) for _ in BLOCK_SIDES] for _ in planes]


def _build_maps(
    planes: Sequence[Float32Array],
    matches: Sequence[Sequence[LevelMatches]],
    bit_cost: float,
    max_side: int = BLOCK_SIDES[0],
) -> list[BlockMaps]:
    pairs = zip(planes, matches, strict=True)
    return [build_quadtree(levels, plane.shape, bit_cost, max_side) for plane, levels in pairs]


def _fit_budget(
    planes: Sequence[Float32Array],
    matches: Sequence[Sequence[LevelMatches]],
    budget: int,
    tolerance: float,
) -> tuple[list[BlockMaps], float]:
    """Bisect for the lowest bit cost, to within the factor `tolerance`, that fits `budget`."""
    low, high = _MIN_BIT_COST, _MAX_BIT_COST
    best = _build_maps(planes, matches, high)
    if (min_bytes := len(serialize_maps(best))) > budget:
        raise ProdsysError(f"the image needs at least {min_bytes:,} bytes; max_bytes is {budget:,}")
    while high / low > tolerance:
        bit_cost = math.sqrt(low * high)
        maps = _build_maps(planes, matches, bit_cost)
        if len(serialize_maps(maps)) <= budget:
            best, high = maps, bit_cost
        else:
            low = bit_cost
    return best, high
