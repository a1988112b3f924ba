"""The `.pifs` container format. docs/compression.md specifies the layout."""

import struct
import zlib
from collections.abc import Callable, Sequence

import numpy as np

from prodsys.compression.block_maps import QUANTIZER_SCALE_STEP, BlockMaps
from prodsys.compression.color_planes import compute_plane_shapes
from prodsys.compression.symbols import from_symbols, to_symbols
from prodsys.core.arrays import ByteArray
from prodsys.core.errors import ProdsysError, prefix_errors
from prodsys.core.limits import check_limit

MAGIC = b"PIFS"
VERSION = 1

# magic, version, planes, width, height, quantizer_scale in eighths
_HEADER = struct.Struct(">4sBBHHH")
_CHECKSUM = struct.Struct(">I")
_RAW_DEFLATE = -15


def serialize_maps(planes: Sequence[BlockMaps]) -> bytes:
    """Return the file contents for the maps of all planes."""
    first = planes[0]
    eighths = round(first.quantizer_scale / QUANTIZER_SCALE_STEP)
    header = _HEADER.pack(MAGIC, VERSION, len(planes), first.width, first.height, eighths)
    nodes, residuals, bits = map(np.hstack, zip(*map(to_symbols, planes), strict=True))
    streams = _encode_huffman(nodes), _encode_huffman(residuals), np.packbits(bits).tobytes()
    body = header + b"".join(streams)
    return body + _CHECKSUM.pack(zlib.crc32(body))


def deserialize_maps(data: bytes) -> list[BlockMaps]:
    """Return the maps of each plane, or raise `ProdsysError` if `data` is damaged."""
    if not data.startswith(MAGIC):
        raise ProdsysError("the data is not a .pifs file")
    body, checksum = data[: -_CHECKSUM.size], data[-_CHECKSUM.size :]
    if len(body) < _HEADER.size or _CHECKSUM.pack(zlib.crc32(body)) != checksum:
        raise ProdsysError("the file is damaged or truncated: its checksum is wrong")
    _, version, plane_count, width, height, eighths = _HEADER.unpack_from(body)
    if version != VERSION:
        raise ProdsysError(f"this release reads version {VERSION}; the file has version {version}")
    check_limit("pixels", width * height, "the image")
    with prefix_errors("the file is damaged"):
        if not (1 <= plane_count <= 4 and width and height):
            raise ProdsysError("the plane count, width or height is out of range")
        max_length = 8 * len(body)  # a Huffman code spends at least a bit on a symbol
        nodes, rest = _inflate(body[_HEADER.size :], max_length)
        residuals, rest = _inflate(rest, max_length)
        bits = np.unpackbits(np.frombuffer(rest, np.uint8))
        readers = [_make_reader(symbols) for symbols in (nodes, residuals, bits)]
        shapes = compute_plane_shapes(plane_count, height, width)
        scale = eighths * QUANTIZER_SCALE_STEP
        return [from_symbols(columns, rows, scale, *readers) for rows, columns in shapes]


def _encode_huffman(symbols: ByteArray) -> bytes:
    coder = zlib.compressobj(wbits=_RAW_DEFLATE, memLevel=9, strategy=zlib.Z_HUFFMAN_ONLY)
    return coder.compress(symbols.tobytes()) + coder.flush()


def _inflate(data: bytes, max_length: int) -> tuple[ByteArray, bytes]:
    """Return the symbols of the DEFLATE stream at the start of `data`, and the remaining bytes."""
    decoder = zlib.decompressobj(_RAW_DEFLATE)
    try:
        return np.frombuffer(decoder.decompress(data, max_length), np.uint8), decoder.unused_data
    except zlib.error as error:
        raise ProdsysError(str(error)) from None


def _make_reader(symbols: ByteArray) -> Callable[[int], ByteArray]:
    def read_symbols(count: int) -> ByteArray:
        nonlocal symbols
        taken, symbols = symbols[:count], symbols[count:]
        if len(taken) < count:
            raise ProdsysError("a symbol stream is truncated")
        return taken

    return read_symbols
