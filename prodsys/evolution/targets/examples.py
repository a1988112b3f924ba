"""The target for pictures of several plants of one species."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageOps
from scipy import ndimage

from prodsys.core.arrays import BoolArray, FloatArray
from prodsys.core.errors import EvaluationError, ProdsysError, format_count
from prodsys.core.systems import System
from prodsys.evolution.targets.base import Target, compute_digest
from prodsys.evolution.targets.image import Image, ImageSource
from prodsys.evolution.targets.pixels import find_bounding_box, measure_extent, resize_array
from prodsys.evolution.targets.segmentation import remove_fringe
from prodsys.evolution.targets.skeleton import Skeleton
from prodsys.graphics.style import DEFAULT_MARGIN
from prodsys.lsystems import LSystem

MAX_PICTURE_COUNT = 64

_SAMPLE_COUNT = 16
_MAX_SIDE = 512  # plants are measured at no more than this many pixels
_MIN_LOG_SCALE = 0.2  # resampling by less would disturb thin lines more than it helps
_MIN_COVERAGE = 0.2  # of a drawing's darkest pixel
_DETAIL_SIGMA = 3  # thumbnail pixels; the coarser shape is common to the species
_THUMBNAIL_SIDE = 64
_MAX_SIMILARITY = 0.7  # of two thumbnails; above it, a sample counts partly as a copy
# Of the entries of `_compute_descriptors`.
_DESCRIPTOR_WEIGHTS = np.array([1, 1, 1, 0.5, 0.5])


class Examples(Target):
    """Pictures of one species, to evolve a stochastic L-system that draws more plants like them.

    The score, from 0 to 1, compares the mean aspect ratio, foreground area, number of tips,
    skeleton length and centroid height of 16 renders with those of the pictures. It falls to 0 as
    the renders become copies of each other or of the pictures.

    Parameters
    ----------
    pictures : iterable of path, PIL.Image.Image or ndarray
        From 1 to 64 pictures with one plant each, in any form that `Image` reads. A single
        picture need not be in a list.
    dark : bool, optional
        Whether the plants are darker than the background. By default this is inferred.

    Attributes
    ----------
    images : list of Image
        The pictures.

    Raises
    ------
    ProdsysError
        If there are no pictures or too many, or one is unreadable or blank.
    """

    max_score = 1.0
    min_acceptable_score = 0.7

    def __init__(
        self, pictures: ImageSource | Iterable[ImageSource], *, dark: bool | None = None
    ) -> None:
        is_single = isinstance(pictures, str | np.ndarray) or not isinstance(pictures, Iterable)
        sources: list[Any] = [pictures] if is_single else list(pictures)  # type: ignore[arg-type]
        if not 1 <= len(sources) <= MAX_PICTURE_COUNT:
            raise ProdsysError(
                f"pictures must hold 1 to {MAX_PICTURE_COUNT} pictures, got {len(sources)}"
            )
        self.images = [Image(source, dark=dark) for source in sources]
        extent = float(np.median([measure_extent(image.mask) for image in self.images]))
        self._side = min(max(round(extent), _THUMBNAIL_SIDE), _MAX_SIDE)

    @cached_property
    def _statistics(self) -> tuple[FloatArray, FloatArray]:
        """The mean descriptors and the thumbnails of the pictures."""
        masks = [self._rescale_mask(image.mask) for image in self.images]
        descriptors = np.mean([_compute_descriptors(mask) for mask in masks], axis=0)
        return descriptors, np.array([_make_thumbnail(mask) for mask in masks])

    def _rescale_mask(self, mask: BoolArray) -> BoolArray:
        mask = mask[find_bounding_box(mask)]
        scale = self._side / max(mask.shape)
        if abs(math.log(scale)) < _MIN_LOG_SCALE:
            return mask
        return _threshold_coverage(resize_array(mask, np.multiply(mask.shape, scale)))

    def __call__(self, system: System[Any, Any, Any]) -> float:
        """Score the renders of an L-system with the seeds 0 to 15."""
        if not isinstance(system, LSystem):
            raise ProdsysError(f"Examples scores L-systems, got a system of kind {system.kind}")
        return self.score_samples(system, range(_SAMPLE_COUNT))

    def score_samples(self, system: LSystem, seeds: Iterable[int]) -> float:
        """Score the renders of an L-system with the given seeds.

        Parameters
        ----------
        system : LSystem
            The grammar.
        seeds : iterable of int
            One seed for each render.

        Returns
        -------
        float
            The score, from 0 to 1.
        """
        system = system.replace(background="transparent")
        size = round(self._side / (1 - 2 * DEFAULT_MARGIN))
        pictures = (system.render(size, seed=seed).convert("RGBA") for seed in seeds)
        alphas = (np.asarray(picture.getchannel("A")) / np.float32(255) for picture in pictures)
        masks = [_threshold_coverage(alpha) for alpha in alphas]

        # Fidelity: the log ratio of each mean descriptor to that of the examples.
        expected, example_thumbnails = self._statistics
        errors = np.log(np.mean([_compute_descriptors(mask) for mask in masks], axis=0) / expected)

        # Novelty: each render's dissimilarity to the nearest other render or example.
        thumbnails = np.array([_make_thumbnail(mask) for mask in masks])
        similarities = thumbnails @ np.concatenate([thumbnails, example_thumbnails]).T
        np.fill_diagonal(similarities, 0)
        novelty = np.clip((1 - similarities.max(axis=1)) / (1 - _MAX_SIMILARITY), 0, 1).mean()
        return float(novelty * np.exp(-np.linalg.norm(_DESCRIPTOR_WEIGHTS * errors)))

    def compute_fingerprint(self) -> str:
        return compute_digest(*(image.compute_fingerprint() for image in self.images))

    def picture(self) -> PIL.Image.Image:
        """Arrange the first nine pictures in a grid.

        Returns
        -------
        PIL.Image.Image
            In mode RGBA, 1024 pixels wide.
        """
        return _make_grid([image.original for image in self.images[:9]], 1024)

    def render_system(self, system: System[Any, Any, Any], size: int) -> PIL.Image.Image | None:
        if not isinstance(system, LSystem):
            return None
        columns = 2 if len(self.images) <= 4 else 3
        samples = [system.render(max(size // columns, 1), seed=seed) for seed in range(columns**2)]
        return _make_grid(samples, size)

    def __repr__(self) -> str:
        return f"<Examples target of {format_count(len(self.images), 'picture')}>"


def _threshold_coverage(coverage: Any) -> BoolArray:
    """Return the cropped mask of an antialiased drawing."""
    if not coverage.any():
        raise EvaluationError("a render is blank")
    mask = remove_fringe(coverage, coverage >= _MIN_COVERAGE * coverage.max())
    return mask[find_bounding_box(mask)]


def _compute_descriptors(mask: BoolArray) -> FloatArray:
    """Return the aspect ratio, area, tip count, skeleton length and centroid height."""
    height, width = mask.shape
    degrees = Skeleton(np.pad(mask, 1)).degrees
    side = max(height, width)
    centroid = np.average(np.arange(height, 0, -1), weights=mask.sum(axis=1)) / height
    tip_count = max(np.count_nonzero(degrees <= 1), 1)
    return np.array(
        [width / height, mask.sum() / side**2, tip_count, len(degrees) / side, centroid]
    )


def _make_thumbnail(mask: BoolArray) -> FloatArray:
    """Return the band-passed shape as a unit vector, so that a dot product compares its detail."""
    values = resize_array(mask, (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE)).astype(float)
    detail = (values - ndimage.gaussian_filter(values, _DETAIL_SIGMA, mode="constant")).ravel()
    return np.asarray(detail / np.linalg.norm(detail))


def _make_grid(pictures: Sequence[PIL.Image.Image], size: int) -> PIL.Image.Image:
    columns = math.ceil(math.sqrt(len(pictures)))
    cell = max(size // columns, 1)
    grid = PIL.Image.new("RGBA", (columns * cell, math.ceil(len(pictures) / columns) * cell))
    for index, picture in enumerate(pictures):
        row, column = divmod(index, columns)
        grid.paste(
            PIL.ImageOps.pad(picture.convert("RGBA"), (cell, cell)), (column * cell, row * cell)
        )
    return grid
