"""Writing of a triangle mesh with vertex colours as a binary PLY file."""

from pathlib import Path

import numpy as np

from prodsys.core.arrays import ByteArray, FloatArray, Int32Array

_HEADER = """\
ply
format binary_little_endian 1.0
element vertex {vertex_count}
property float x
property float y
property float z
property uchar red
property uchar green
property uchar blue
property uchar alpha
element face {face_count}
property list uchar int vertex_indices
end_header
"""

# Each field is opaque bytes, which NumPy copies several times faster than a subarray.
_VERTEX_RECORD = np.dtype([("position", "V12"), ("color", "V4")])
_FACE_RECORD = np.dtype([("corner_count", "u1"), ("corners", "V12")])


def write_ply(path: Path, vertices: FloatArray, triangles: Int32Array, colors: ByteArray) -> None:
    """Write `vertices` (v, 3), their RGBA `colors` (v, 4) and `triangles` (t, 3) to `path`."""
    vertex_records = np.empty(len(vertices), _VERTEX_RECORD)
    vertex_records["position"] = np.ascontiguousarray(vertices, "<f4").view("V12").ravel()
    vertex_records["color"] = np.ascontiguousarray(colors).view("V4").ravel()
    face_records = np.empty(len(triangles), _FACE_RECORD)
    face_records["corner_count"] = 3
    face_records["corners"] = np.ascontiguousarray(triangles, "<i4").view("V12").ravel()
    with path.open("wb") as file:
        file.write(_HEADER.format(vertex_count=len(vertices), face_count=len(triangles)).encode())
        file.write(vertex_records.data)
        file.write(face_records.data)
