"""The 256-entry palette that is stored with a flame."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import numpy as np

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.notation import format_value, parse_numbers
from prodsys.core.validation import check_real
from prodsys.graphics.palettes import as_color, format_color

PALETTE_SIZE = 256


class FlamePalette(tuple[tuple[float, ...], ...]):
    """256 RGBA colors with straight alpha and fractional channels.

    Alpha is in [0, 256], and so are the other channels after multiplication by alpha / 255.
    """

    @classmethod
    def from_sparse(cls, entries: Mapping[int, Sequence[float]]) -> Self:
        """Create a palette from RGB or RGBA colors by index; gaps are interpolated cyclically."""
        known = np.array([_check_color(entry) for entry in entries.values()])
        alphas = known[:, 3:]
        if is_premultiplied := np.ptp(alphas) > 0 and len(known) < PALETTE_SIZE:
            known[:, :3] *= alphas  # flam3 interpolates premultiplied colors
        indices = np.arange(PALETTE_SIZE)
        colors = np.column_stack(
            [np.interp(indices, list(entries), channel, period=PALETTE_SIZE) for channel in known.T]
        )
        if is_premultiplied:
            colors[:, :3] /= np.maximum(colors[:, 3:], 1e-9)
        return cls(map(tuple, colors.tolist()))

    @classmethod
    def from_colors(cls, colors: Sequence[Sequence[float]]) -> Self:
        """Create a palette from exactly 256 RGB or RGBA colors."""
        if len(colors) != PALETTE_SIZE:
            raise ProdsysError(
                f"expected {PALETTE_SIZE} colors, got {len(colors)}; "
                "for a gradient through a few colors, use the setting `palette`"
            )
        return cls.from_sparse(dict(enumerate(colors)))

    @classmethod
    def from_lines(cls, lines: Iterable[str]) -> Self:
        """Parse the ``[palette]`` section of a `.rules` file."""
        tokens = re.sub(r", (?=[\d.])", ",", " ".join(lines)).split()
        colors = [
            parse_numbers(token) if token[0].isdigit() else as_color(token.strip(","))
            for token in tokens
        ]
        return cls.from_colors(colors)

    def to_lines(self) -> list[str]:
        """Format the ``[palette]`` section of a `.rules` file."""
        tokens = [_format_entry(entry) for entry in self]
        return [" ".join(tokens[start : start + 8]) for start in range(0, PALETTE_SIZE, 8)]


def _check_color(color: Sequence[float]) -> list[float]:
    """Return `color` as RGBA, within the ranges that `FlamePalette` states."""
    if len(color) not in (3, 4):
        raise ProdsysError(
            f"a color must be 3 or 4 numbers, got {format_excerpt(format_value(color))}"
        )
    alpha = check_real("a color's alpha", [*color, 255][3], 0, 256)
    maximum = 256 * 255 / alpha if 0 < alpha < 255 else 256
    return [*(check_real("a color's channel", value, 0, maximum) for value in color[:3]), alpha]


def _format_entry(color: Sequence[float]) -> str:
    if all(channel.is_integer() and channel < 256 for channel in color):
        red, green, blue, alpha = map(int, color)
        return format_color((red, green, blue, alpha))
    return format_value(color[:3] if color[3] == 255 else color)
