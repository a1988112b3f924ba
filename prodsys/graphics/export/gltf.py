"""Encoding of instanced meshes as a binary glTF 2.0 file."""

import io
import json
import struct
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from prodsys.core.arrays import BoolArray, FloatArray
from prodsys.graphics.export.surfaces import flatten_instances
from prodsys.graphics.geometry import Instances, Mesh
from prodsys.graphics.materials import ResolvedMaterial
from prodsys.graphics.palettes import WHITE, format_color

INSTANCING_EXTENSION = "EXT_mesh_gpu_instancing"

_COMPONENT_TYPES = {"<i2": 5122, "<u2": 5123, "<u4": 5125, "<f4": 5126}
_VERTEX_BUFFER, _INDEX_BUFFER = 34962, 34963
_HEADER_BYTES = 12 + 2 * 8  # of the file and of its two chunks
_MIRROR = np.diag([-1.0, 1.0, 1.0, 1.0])


def encode_glb(
    groups: Sequence[Instances],
    materials: Sequence[ResolvedMaterial],
    instancing: str,
    scale: float,
    metadata: Mapping[str, object],
) -> bytes:
    """Encode `groups` below a root node that has the given `scale`.

    `instancing` is ``gpu`` for the extension, ``nodes`` for a node per instance, or ``none``.
    """
    document = _Document(materials, instancing)
    for group in groups:
        assert group.back_colors is not None
        keys = group.colors.astype(np.int64) * len(materials) + group.back_colors
        for key in np.unique(keys).tolist():
            sides = divmod(key, len(materials))
            document.add_instances(group.mesh, group.transforms[keys == key], sides)
    return document.encode(scale, metadata)


class _Document:
    """The JSON arrays and the binary buffer of a glTF file. An ``add`` method returns an index."""

    def __init__(self, materials: Sequence[ResolvedMaterial], instancing: str) -> None:
        self._materials, self._instancing = materials, instancing
        self._arrays: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        self._material_indices: dict[tuple[int, bool, bool], int] = {}
        self._texture_indices: dict[int, int] = {}  # by the id of the pixels
        self._buffer = bytearray()

    def add_instances(self, mesh: Mesh, transforms: FloatArray, sides: tuple[int, int]) -> None:
        """Add nodes for the copies of `mesh`, whose front and back have the materials `sides`."""
        is_shared = _find_decomposable_transforms(transforms)
        is_shared &= self._instancing != "none" and len(transforms) > 1
        if not is_shared.all():
            flattened = flatten_instances(mesh, transforms[~is_shared])
            self._append("nodes", self._add_mesh(flattened, sides))
        # GPU instances cannot reverse their winding order, so reflected copies get their own mesh.
        is_mirrored = np.linalg.det(transforms[:, :, :3]) < 0
        for reflection, mask in ((np.eye(4), ~is_mirrored), (_MIRROR, is_mirrored)):
            selected = transforms[is_shared & mask]
            if len(selected):
                # The mesh takes the largest size, so that equal copies need no scale.
                max_scales = np.linalg.norm(selected[:, :, :3], axis=1).max(axis=0)
                base = reflection * np.append(max_scales, 1)
                node = self._add_mesh(flatten_instances(mesh, base[None, :3]), sides)
                self._add_copies(node, selected / np.diagonal(base))

    def encode(self, scale: float, metadata: Mapping[str, object]) -> bytes:
        """Return the GLB file."""
        nodes = self._arrays["nodes"]
        root = {"name": "root", "scale": [scale] * 3, "children": list(range(len(nodes)))}
        extras = {key: str(value) for key, value in metadata.items()}
        tree = {
            **self._arrays,
            "asset": {"version": "2.0", "generator": "prodsys", "extras": extras},
            "nodes": [*nodes, root],
            "scenes": [{"nodes": [len(nodes)]}],
            "scene": 0,
            "buffers": [{"byteLength": len(self._buffer)}],
        }
        if any("extensions" in node for node in nodes):
            # Were it optional, a viewer without it would show a single leaf and report nothing.
            tree["extensionsUsed"] = tree["extensionsRequired"] = [INSTANCING_EXTENSION]
        text = json.dumps(tree, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 4)
        length = _HEADER_BYTES + len(text) + len(self._buffer)
        header = struct.pack("<4sIII4s", b"glTF", 2, length, len(text), b"JSON")
        buffer_header = struct.pack("<I4s", len(self._buffer), b"BIN\0")
        return b"".join([header, text, buffer_header, self._buffer])

    def _append(self, array_name: str, entry: dict[str, Any]) -> int:
        self._arrays[array_name].append(entry)
        return len(self._arrays[array_name]) - 1

    def _add_copies(self, node: dict[str, Any], transforms: FloatArray) -> None:
        from scipy.spatial.transform import Rotation

        translations, scales = transforms[:, :, 3], np.linalg.norm(transforms[:, :, :3], axis=1)
        rotations = Rotation.from_matrix(transforms[:, :, :3] / scales[:, None]).as_quat()
        if self._instancing == "nodes":
            poses = zip(translations.tolist(), rotations.tolist(), scales.tolist(), strict=True)
            for translation, rotation, scale in poses:
                pose = {"translation": translation, "rotation": rotation, "scale": scale}
                self._append("nodes", node | pose)
            return
        quantized_rotations = (rotations * np.iinfo(np.int16).max).round().astype("<i2")
        attributes = {
            "TRANSLATION": self._add_accessor(translations.astype("<f4")),
            "ROTATION": self._add_accessor(quantized_rotations, normalized=True),
        }
        if not np.allclose(scales, 1):
            attributes["SCALE"] = self._add_accessor(scales.astype("<f4"))
        extensions = {INSTANCING_EXTENSION: {"attributes": attributes}}
        self._append("nodes", node | {"extensions": extensions})

    def _add_mesh(self, mesh: Mesh, sides: tuple[int, int]) -> dict[str, Any]:
        """Return a node of `mesh`. glTF has no back material, so such a back is a second face."""
        front, back = sides
        primitives = [self._build_primitive(mesh, front, is_double_sided=front == back)]
        if front != back:
            reverse = replace(mesh, triangles=mesh.triangles[:, ::-1], normals=-mesh.normals)
            primitives.append(self._build_primitive(reverse, back, is_double_sided=False))
        name = f"{len(self._arrays['meshes']) + 1} {format_color(self._materials[front].color)}"
        index = self._append("meshes", {"name": name, "primitives": primitives})
        return {"name": name, "mesh": index}

    def _build_primitive(self, mesh: Mesh, material: int, is_double_sided: bool) -> dict[str, Any]:
        positions = mesh.vertices.astype("<f4")
        bounds = {"min": positions.min(axis=0).tolist(), "max": positions.max(axis=0).tolist()}
        flipped_uvs = mesh.uvs * (1, -1) + (0, 1)  # glTF's v points down
        arrays = {"NORMAL": mesh.normals, "TEXCOORD_0": flipped_uvs}
        if mesh.vertex_colors is not None:
            arrays["COLOR_0"] = _decode_srgb(mesh.vertex_colors)
        attributes = {"POSITION": self._add_accessor(positions, _VERTEX_BUFFER, **bounds)}
        for name, array in arrays.items():
            attributes[name] = self._add_accessor(array.astype("<f4"), _VERTEX_BUFFER)
        indices = mesh.triangles.astype("<u2" if len(positions) < 2**16 else "<u4").ravel()
        return {
            "attributes": attributes,
            "indices": self._add_accessor(indices, _INDEX_BUFFER),
            "material": self._add_material(material, is_double_sided, "COLOR_0" in arrays),
        }

    def _add_material(self, index: int, is_double_sided: bool, has_vertex_colors: bool) -> int:
        key = (index, is_double_sided, has_vertex_colors)
        if key in self._material_indices:
            return self._material_indices[key]
        material = self._materials[index]
        color, opacity = WHITE if has_vertex_colors else material.color, material.color[3] / 255
        parameters: dict[str, Any] = {
            "baseColorFactor": [*_decode_srgb(color[:3]).tolist(), opacity],
            "metallicFactor": 0.0,
            "roughnessFactor": material.roughness if material.specular else 1.0,
        }
        if material.texture is not None:
            parameters["baseColorTexture"] = {"index": self._add_texture(material.texture)}
        entry = {
            "name": format_color(material.color),
            "pbrMetallicRoughness": parameters,
            "emissiveFactor": _decode_srgb(material.emission[:3]).tolist(),
            "doubleSided": is_double_sided,
            "alphaMode": "BLEND" if opacity < 1 else "MASK" if material.has_holes else "OPAQUE",
        }
        return self._material_indices.setdefault(key, self._append("materials", entry))

    def _add_texture(self, pixels: NDArray[np.uint8]) -> int:
        if id(pixels) not in self._texture_indices:
            Image.fromarray(pixels).save(file := io.BytesIO(), "png")
            image = {"bufferView": self._add_buffer_view(file.getvalue()), "mimeType": "image/png"}
            texture = {"source": self._append("images", image)}
            self._texture_indices[id(pixels)] = self._append("textures", texture)
        return self._texture_indices[id(pixels)]

    def _add_accessor(self, array: NDArray[Any], target: int | None = None, **fields: Any) -> int:
        entry = {
            "bufferView": self._add_buffer_view(array.tobytes(), target),
            "componentType": _COMPONENT_TYPES[array.dtype.str],
            "count": len(array),
            "type": "SCALAR" if array.ndim == 1 else f"VEC{array.shape[1]}",
        }
        return self._append("accessors", entry | fields)

    def _add_buffer_view(self, data: bytes, target: int | None = None) -> int:
        entry = {"buffer": 0, "byteOffset": len(self._buffer), "byteLength": len(data)}
        self._buffer += data
        self._buffer += bytes(-len(data) % 4)
        return self._append("bufferViews", entry | ({"target": target} if target else {}))


def _find_decomposable_transforms(transforms: FloatArray) -> BoolArray:
    """Return the mask of transforms with orthogonal, nonzero axes, as glTF has no shear."""
    products = transforms[:, :, :3].mT @ transforms[:, :, :3]
    lengths = np.sqrt(np.diagonal(products, axis1=1, axis2=2))
    errors = np.abs(products[:, [0, 1, 2], [1, 2, 0]])
    return np.asarray((errors < 1e-5 * lengths * np.roll(lengths, -1, axis=1)).all(axis=1))


def _decode_srgb(channels: Any) -> FloatArray:
    """Convert 8-bit sRGB values to linear ones."""
    values: FloatArray = np.asarray(channels) / 255
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
