"""Frame scheduling for every family, and the writer of animation files."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from prodsys.core import progress
from prodsys.core.errors import ProdsysError, make_unknown_name_error
from prodsys.core.executors import parallel_map
from prodsys.core.files import PathLike
from prodsys.core.limits import check_limit
from prodsys.core.validation import check_integer, check_positive, check_real
from prodsys.graphics.camera import DEFAULT_CAMERA, CameraAngles
from prodsys.graphics.images import build_exif, format_description, write_encoded_image
from prodsys.graphics.quantization import TRANSPARENT_INDEX, quantize_frames
from prodsys.graphics.spooling import open_frame_spool
from prodsys.graphics.style import Size, as_size
from prodsys.graphics.video import is_sequence_path, write_mp4, write_png_sequence

Item = TypeVar("Item")

ANIMATION_SUFFIXES = (".gif", ".webp", ".mp4")
ANIMATION_TYPES = ("growth", "turntable")
DEFAULT_FRAME_COUNT = 48
DEFAULT_FRAME_SIZE = 512
TURNTABLE_SECONDS = 3.84  # duration of one revolution

_MIN_FRAME_MILLISECONDS = 20  # browsers show shorter frames for 100 ms
_MAX_VIDEO_FPS = 240
_MAX_DEFAULT_VIDEO_FPS = 60
_RESTORE_BACKGROUND = 2  # the GIF disposal method that clears a frame before the next


def validate_frame_count(frames: object, size: Size, path: PathLike) -> int:
    """Return `frames` as an int. GIF and WebP store all frames, so the `pixels` limit applies."""
    frame_count = check_integer("frames", frames, 1, 10_000)
    width, height = as_size(size)
    if Path(path).suffix.lower() in (".gif", ".webp"):
        advice = "try fewer frames, or an .mp4 file"
        check_limit("pixels", frame_count * width * height, "the animation", advice)
    return frame_count


def compute_morph_fraction(phase: float) -> float:
    """Return the eased interpolation fraction: 0 at a `phase` of 0 or 1, and 1 at 0.5."""
    return (1 - math.cos(math.tau * phase)) / 2


def compute_turntable_cameras(camera: CameraAngles | None, frame_count: int) -> list[CameraAngles]:
    """Return the cameras of one revolution; the object turns counterclockwise seen from above."""
    azimuth, elevation = camera or DEFAULT_CAMERA
    return [(azimuth - 360 * index / frame_count, elevation) for index in range(frame_count)]


def render_frames(
    render_frame: Callable[[Item], Image.Image], items: Sequence[Item], workers: int | None = None
) -> Iterator[Image.Image]:
    """Yield ``render_frame(item)`` for each item in order, on `workers` threads, with progress."""
    with progress.track_task("Rendering frames", len(items)) as advance:
        for frame in parallel_map(render_frame, items, workers):
            advance()
            yield frame


def render_round_trip(
    render_frame: Callable[[float], Image.Image], frame_count: int, workers: int | None = None
) -> Iterator[Image.Image]:
    """Yield ``render_frame(phase)`` from phase 0 to 0.5, and then the same frames in reverse.

    The frames are spooled to a temporary file, so that memory does not grow with `frame_count`.
    """
    phases = np.linspace(0, 0.5, max(frame_count // 2 + 1, 2))[:frame_count].tolist()
    with open_frame_spool() as spool:
        for frame in render_frames(render_frame, phases, workers):
            spool.append(frame)
            yield frame
        for index in range(frame_count - len(phases), 0, -1):
            yield spool[index]


def save_animation(
    frames: Iterable[Image.Image],
    path: PathLike,
    seconds_per_frame: float | Sequence[float] = 0.06,
    fps: float | None = None,
) -> None:
    """Atomically write equally sized `frames`, with the metadata of the first frame.

    `fps` overrides `seconds_per_frame`. MP4 files and PNG sequences consume one frame at a time.
    """
    suffix = Path(path).suffix.lower()
    if fps is not None:
        max_fps = _MAX_VIDEO_FPS if suffix == ".mp4" else 1000 / _MIN_FRAME_MILLISECONDS
        seconds_per_frame = 1 / check_real("fps", fps, 0.01, max_fps)
    if is_sequence_path(path):
        write_png_sequence(frames, path)
    elif suffix == ".mp4":
        seconds = np.maximum(seconds_per_frame, 0 if fps else 1 / _MAX_DEFAULT_VIDEO_FPS)
        durations = seconds.tolist() if seconds.ndim else itertools.repeat(float(seconds))
        write_mp4(zip(frames, durations, strict=False), path, 1 / float(seconds.min()))
    elif suffix == ".gif":
        _write_gif(frames, path, seconds_per_frame)
    elif suffix == ".webp":
        _write_webp(frames, path, seconds_per_frame)
    else:
        raise make_unknown_name_error("animation format", suffix, ANIMATION_SUFFIXES)


def _write_gif(
    frames: Iterable[Image.Image], path: PathLike, seconds_per_frame: float | Sequence[float]
) -> None:
    with open_frame_spool() as spool:  # the palette depends on all frames
        for frame in _check_frames(frames):
            spool.append(frame)
        durations = _quantize_durations(seconds_per_frame, len(spool), tick_milliseconds=10)
        options: dict[str, Any] = {"duration": durations, "comment": format_description(spool[0])}
        if spool.has_transparency_data:
            options |= {"transparency": TRANSPARENT_INDEX, "disposal": _RESTORE_BACKGROUND}
        _write_loop(quantize_frames(spool), path, options | {"optimize": False})


def _write_webp(
    frames: Iterable[Image.Image], path: PathLike, seconds_per_frame: float | Sequence[float]
) -> None:
    images = list(_check_frames(frames))
    durations = _quantize_durations(seconds_per_frame, len(images), tick_milliseconds=1)
    options = {"duration": durations, "exif": build_exif(images[0]), "quality": 90, "method": 2}
    _write_loop(iter(images), path, options)


def _write_loop(frames: Iterator[Image.Image], path: PathLike, options: dict[str, Any]) -> None:
    """Write `frames` as an endless loop, with Pillow's save `options`."""
    options = options | {"save_all": True, "loop": 0, "append_images": frames}
    write_encoded_image(next(frames), path, options)


def _check_frames(frames: Iterable[Image.Image]) -> Iterator[Image.Image]:
    """Yield `frames`, which must be at least one, of one size and within the `pixels` limit."""
    size = None
    for count, frame in enumerate(frames, 1):
        size = size or frame.size
        if frame.size != size:
            raise ProdsysError(f"all frames must have the same size, got {size} and {frame.size}")
        check_limit("pixels", count * frame.width * frame.height, "the animation")
        yield frame
    if size is None:
        raise ProdsysError("an animation needs at least one frame")


def _quantize_durations(
    seconds_per_frame: float | Sequence[float], frame_count: int, tick_milliseconds: int
) -> list[int]:
    """Return milliseconds per frame. Rounding the end times keeps the total duration."""
    seconds = np.broadcast_to(seconds_per_frame, frame_count).tolist()
    milliseconds = [1000 * check_positive("seconds_per_frame", value, 600) for value in seconds]
    end_times = np.cumsum(np.maximum(milliseconds, _MIN_FRAME_MILLISECONDS))
    end_ticks = np.floor(end_times / tick_milliseconds + 0.5 + 1e-6)
    return [int(ticks) * tick_milliseconds for ticks in np.diff(end_ticks, prepend=0)]
