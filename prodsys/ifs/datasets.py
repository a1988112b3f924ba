"""Labeled images of random attractors, for pre-training vision models."""

import colorsys
import io
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from prodsys.core import progress
from prodsys.core.errors import ProdsysError
from prodsys.core.executors import limit_threads, map_ordered, open_executor, resolve_worker_count
from prodsys.core.files import PathLike, write_text
from prodsys.core.randomness import create_generator, resolve_seed
from prodsys.core.validation import check_integer
from prodsys.graphics.style import Size, as_size
from prodsys.ifs.affine import AffineMap, perturb_affine_map
from prodsys.ifs.system import IFS

_BATCH_SIZE = 32  # images per task
_MAX_IMAGE_COUNT = 100_000_000
_COEFFICIENT_SIGMA = 0.025  # variation within a class
_POINTS_PER_PIXEL = 8
_MARGIN_RANGE = (0.02, 0.15)
_HUE_SIGMA = 0.15  # in turns, among the colors of one image
_LIGHTNESSES = (0.08, 0.45, 0.8)  # of the background and of the palette's two colors
_SATURATION = 0.8
_MAX_PENDING_CLUSTER_TASKS = 256


class _RenderTask(NamedTuple):
    """A batch of images of one class."""

    label: int
    image_indices: range
    size: tuple[int, int]
    color: bool
    seed: int


def write_dataset(
    output_directory: PathLike,
    classes: int = 100,
    images: int = 100,
    *,
    size: Size = 224,
    color: bool = False,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> None:
    """Write an image classification data set in which each class is a random IFS.

    Each image is a perturbed, rotated and possibly reflected instance of its class. The files are
    ``images/CLASS/N.png``, ``rules/CLASS.rules`` and ``labels.csv``, which is written last and so
    marks a complete data set.

    Parameters
    ----------
    output_directory : path-like
        A new or empty directory.
    classes : int
        The number of classes.
    images : int
        The number of images per class.
    size : int, tuple of int or str
        The image size in pixels: ``N``, ``(width, height)`` or ``"WxH"``.
    color : bool
        Use random colors instead of grayscale.
    seed : int, optional
        An image depends only on the seed, its class and its index.
    workers : int, optional
        The number of threads; by default, one per core.
    scheduler : str, optional
        The address of a Dask scheduler to render on.

    Raises
    ------
    ProdsysError
        If an argument is invalid, or the directory is not empty or not writable.
    """
    classes = check_integer("classes", classes, 1, 1_000_000)
    images = check_integer("images", images, 1, min(1_000_000, _MAX_IMAGE_COUNT // classes))
    size, seed, directory = as_size(size), resolve_seed(seed), Path(output_directory)
    batches = [range(i, min(i + _BATCH_SIZE, images)) for i in range(0, images, _BATCH_SIZE)]

    def iter_tasks() -> Iterator[_RenderTask]:
        for label, batch in itertools.product(range(classes), batches):
            yield _RenderTask(label, batch, size, color, seed)

    max_pending = _MAX_PENDING_CLUSTER_TASKS if scheduler else 2 * resolve_worker_count(workers)
    with limit_threads(workers), open_executor(workers, scheduler) as executor:
        try:
            if directory.exists() and any(directory.iterdir()):
                raise ProdsysError(f"cannot write {directory}: the directory is not empty")
            directory.mkdir(exist_ok=True)
            with progress.track_task("Rendering", classes * images) as advance:
                results = map_ordered(_render_batch, iter_tasks(), executor, max_pending)
                for task, result in zip(iter_tasks(), results, strict=True):
                    _write_batch(directory, task, *result)
                    advance(len(task.image_indices))
        except OSError as error:
            raise ProdsysError(f"cannot write {directory}: {error.strerror or error}") from error
    pairs = itertools.product(range(classes), range(images))
    rows = "".join(f"{_format_image_path(label, index)},{label}\n" for label, index in pairs)
    write_text(directory / "labels.csv", f"file,label\n{rows}")


def _format_image_path(label: int, index: int) -> str:
    return f"images/{label:06}/{index:06}.png"


def _write_batch(directory: Path, task: _RenderTask, rules: str, png_files: list[bytes]) -> None:
    for path in (directory / "rules", (directory / _format_image_path(task.label, 0)).parent):
        path.mkdir(parents=True, exist_ok=True)
    (directory / "rules" / f"{task.label:06}.rules").write_text(rules, encoding="utf-8")
    for index, data in zip(task.image_indices, png_files, strict=True):
        (directory / _format_image_path(task.label, index)).write_bytes(data)


def _render_batch(task: _RenderTask) -> tuple[str, list[bytes]]:
    """Return the class's rules and PNG data, so that a remote worker needs no file access."""
    system = IFS.random(seed=int(create_generator(task.seed, task.label).integers(2**62)))
    png_files = []
    for index in task.image_indices:
        image = _render_instance(system, task, create_generator(task.seed, task.label, index))
        with io.BytesIO() as buffer:
            image.save(buffer, "png", compress_level=1)
            png_files.append(buffer.getvalue())
    return system.to_text(), png_files


def _render_instance(system: IFS, task: _RenderTask, rng: np.random.Generator) -> Image.Image:
    """Render `system` with perturbed maps, in a random orientation and with a random margin."""
    basis = np.linalg.qr(rng.normal(size=(2, 2)))[0] * rng.choice([-1, 1], 2)  # orthogonal
    maps = []
    for rule in system.rules:
        affine = perturb_affine_map(rule.result, rng, np.zeros(2), 1, _COEFFICIENT_SIGMA)
        linear = basis @ affine.linear @ basis.T
        maps.append(AffineMap.from_parts(linear, basis @ affine.translation))
    colors = _sample_colors(rng)  # also for grayscale, so that `color` does not change the shape
    background, *palette = colors if task.color else ("black", "gray", "white")
    image = IFS(maps).render(
        task.size,
        points=_POINTS_PER_PIXEL * task.size[0] * task.size[1],
        seed=int(rng.integers(2**62)),
        workers=1,
        background=background,
        palette=palette,
        margin=rng.uniform(*_MARGIN_RANGE),
    )
    return image if task.color else image.getchannel("G")


def _sample_colors(rng: np.random.Generator) -> list[list[int]]:
    """Sample a dark, a medium and a light RGB color with similar hues."""
    hues = (rng.random() + rng.normal(0, _HUE_SIGMA, len(_LIGHTNESSES))) % 1
    colors = map(colorsys.hls_to_rgb, hues, _LIGHTNESSES, itertools.repeat(_SATURATION))
    return [[round(255 * channel) for channel in color] for color in colors]
