"""Streaming writers of MP4 files and PNG sequences, which hold one frame at a time."""

import importlib.util
import re
import tempfile
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image

from prodsys.core import progress
from prodsys.core.errors import ProdsysError
from prodsys.core.executors import resolve_worker_count
from prodsys.core.files import PathLike, check_output, open_atomic_path
from prodsys.graphics.images import format_description, save_image

_FRAME_NUMBER = re.compile(r"%0[1-9]d(?=.*\.png$)|%d(?=\.png$)", re.IGNORECASE)
_BT709 = 1  # FFmpeg's code for the matrix, the primaries and the transfer function
_CONSTANT_RATE_FACTOR = "17"


def is_sequence_path(path: PathLike) -> bool:
    """Return whether `path` names numbered PNG files, as ``frame-%04d.png`` does."""
    return bool(_FRAME_NUMBER.search(Path(path).name))


def check_video_support() -> None:
    """Raise `ProdsysError` unless PyAV is installed."""
    if importlib.util.find_spec("av") is None:
        raise ProdsysError("an .mp4 file needs an extra; in the clone, run: pip install '.[video]'")


def write_png_sequence(frames: Iterable[Image.Image], pattern: PathLike) -> None:
    """Write `frames`, numbered from 0. No file is created or replaced until all are encoded."""
    directory, name = Path(pattern).parent, Path(pattern).name

    def format_name(index: int) -> str:
        return _FRAME_NUMBER.sub(lambda match: match[0].lower() % index, name, count=1)

    check_output(pattern)
    frame_count = 0
    with tempfile.TemporaryDirectory(prefix=".tmp-", dir=directory) as staging_directory:
        for frame in frames:
            check_output(directory / format_name(frame_count))
            save_image(frame, Path(staging_directory, format_name(frame_count)))
            frame_count += 1
        for frame_name in map(format_name, range(frame_count)):
            Path(staging_directory, frame_name).replace(directory / frame_name)
    if (stale_path := directory / format_name(frame_count)).exists():
        progress.show_notice(f"{stale_path} and any later frames remain from an earlier sequence.")


def write_mp4(frames: Iterable[tuple[Image.Image, float]], path: PathLike, rate: float) -> None:
    """Atomically write (image, seconds) pairs as H.264 at `rate`; a longer frame is repeated."""
    check_video_support()
    import av

    with open_atomic_path(path) as temporary_path:
        try:
            options = {"movflags": "+faststart"}
            with av.open(str(temporary_path), "w", "mp4", options=options) as container:
                stream = container.add_stream("libx264", Fraction(rate).limit_denominator(1001))
                codec = stream.codec_context
                codec.pix_fmt, codec.options = "yuv420p", {"crf": _CONSTANT_RATE_FACTOR}
                codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
                codec.thread_count = resolve_worker_count()
                for index, (image, seconds) in enumerate(frames):
                    frame = av.VideoFrame.from_image(_prepare_frame(image))
                    frame = frame.reformat(format="yuv420p", dst_colorspace="ITU709")
                    if index == 0:
                        codec.width, codec.height = frame.width, frame.height
                        container.metadata["comment"] = format_description(image).decode()
                    for _ in range(round(seconds * rate)):
                        frame.pts = None  # the encoder numbers it
                        container.mux(stream.encode(frame))
                container.mux(stream.encode(None))
        except av.FFmpegError as error:
            raise ProdsysError(f"cannot write {path}: {error.strerror}") from error


def _prepare_frame(image: Image.Image) -> Image.Image:
    """Return `image` as RGB, with its last row or column repeated to the even size of 4:2:0."""
    if image.has_transparency_data and np.asarray(image.convert("RGBA"))[..., 3].min() < 255:
        raise ProdsysError("an .mp4 file cannot be transparent; write a .webp or frame-%04d.png")
    padding = [(0, image.height % 2), (0, image.width % 2), (0, 0)]
    return Image.fromarray(np.pad(np.asarray(image.convert("RGB")), padding, mode="edge"))
