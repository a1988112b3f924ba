"""Temporary storage of the frames of an animation, so that memory does not grow with them."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from PIL import Image

_MAX_MEMORY_BYTES = 1 << 26  # a smaller animation never reaches the disk


class FrameSpool:
    """A list of images whose pixels are stored in `file`."""

    def __init__(self, file: IO[bytes]) -> None:
        self.has_transparency_data = False  # whether any frame has
        self._file = file
        self._offsets = [0]  # frame k lies between the offsets k and k + 1
        self._headers: list[tuple[str, tuple[int, int], dict[Any, Any]]] = []  # mode, size and info

    def append(self, frame: Image.Image) -> None:
        """Store `frame` and its metadata."""
        if frame.mode == "P":  # the pixels alone would lack the palette
            frame = frame.convert()
        self._file.seek(self._offsets[-1])
        self._file.write(frame.tobytes())
        self._offsets.append(self._file.tell())
        self._headers.append((frame.mode, frame.size, frame.info))
        self.has_transparency_data |= frame.has_transparency_data

    def __len__(self) -> int:
        return len(self._headers)

    def __getitem__(self, index: int) -> Image.Image:
        mode, size, info = self._headers[index]
        self._file.seek(self._offsets[index])
        data = self._file.read(self._offsets[index + 1] - self._offsets[index])
        frame = Image.frombytes(mode, size, data)
        frame.info = info
        return frame


@contextmanager
def open_frame_spool() -> Iterator[FrameSpool]:
    """Yield an empty spool, whose temporary file is deleted on exit."""
    with tempfile.SpooledTemporaryFile(_MAX_MEMORY_BYTES) as file:
        yield FrameSpool(file)
