"""Options of pen plots and of meshes."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.settings import Settings, declare_field
from prodsys.core.validation import check_real

MESH_SUFFIXES = (".glb", ".obj", ".ply", ".stl")

PageSize = tuple[float, float]

_MILLIMETRES_PER_UNIT = {"mm": 1.0, "cm": 10.0, "in": 25.4}
_STANDARD_SIZES = {
    "a0": "841x1189",
    "a1": "594x841",
    "a2": "420x594",
    "a3": "297x420",
    "a4": "210x297",
    "a5": "148x210",
    "a6": "105x148",
    "letter": "8.5x11in",
    "legal": "8.5x14in",
    "tabloid": "11x17in",
}
_NAME = re.compile(rf"({'|'.join(_STANDARD_SIZES)})[ ,_-]*(landscape|portrait)?")
_LENGTH = re.compile(r"(\d+\.?\d*|\.\d+) *(mm|cm|in)?")
_DIMENSIONS = re.compile(r"(\d+\.?\d*) *(mm|cm|in)? *[x×] *(\d+\.?\d*) *(mm|cm|in)?")


def as_paper(paper: str | PageSize) -> PageSize:
    """Convert a paper name or its dimensions to width and height in millimetres.

    >>> as_paper("A4 landscape"), as_paper("20x15cm")
    ((297.0, 210.0), (200.0, 150.0))
    """
    text = "x".join(map(str, paper)) if isinstance(paper, tuple | list) else str(paper)
    if match := _NAME.fullmatch(text := text.strip().lower()):
        width, height = as_paper(_STANDARD_SIZES[match[1]])
        return (height, width) if match[2] == "landscape" else (width, height)
    if not (match := _DIMENSIONS.fullmatch(text)):
        raise ProdsysError(
            f"unknown paper {format_excerpt(paper)}; give a size such as 200x150mm or 9x12in, "
            f"or one of {', '.join(_STANDARD_SIZES)}, optionally with -landscape"
        )
    width = float(match[1]) * _MILLIMETRES_PER_UNIT[match[2] or match[4] or "mm"]
    height = float(match[3]) * _MILLIMETRES_PER_UNIT[match[4] or match[2] or "mm"]
    width, height = (check_real("paper, in mm,", side, 1, 100_000) for side in (width, height))
    return round(width, 6), round(height, 6)


def _check_length(name: str, length: Any, minimum: float) -> float:
    """Convert millimetres, or text with a unit such as ``0.5in``, to millimetres."""
    if isinstance(length, str):
        if not (match := _LENGTH.fullmatch(length.strip().lower())):
            raise ProdsysError(
                f"{name} must be a length such as 0.3, 2cm or 0.5in, got {format_excerpt(length)}"
            )
        length = float(match[1]) * _MILLIMETRES_PER_UNIT[match[2] or "mm"]
    return check_real(f"{name}, in mm,", length, minimum, 100_000)


@dataclass(frozen=True)
class PlotSettings(Settings):
    """Options of an SVG file for a pen plotter."""

    paper: PageSize | None = declare_field(
        None,
        "`a0` to `a6`, `letter`, `legal` or `tabloid`, optionally with `-landscape`, or a size "
        "such as `200x150mm`, `30x40cm` or `9x12in`. The other options need it.",
        convert=lambda _, value: as_paper(value),
    )
    paper_margin: float | None = declare_field(
        None,
        "The border that no ink enters, in millimetres or with a unit; it replaces `margin`.",
        convert=partial(_check_length, minimum=0),
    )
    pen_width: float | None = declare_field(
        None,
        "In millimetres or with a unit. By default 0.35, or the line width of a drawing that "
        "has only one.",
        convert=partial(_check_length, minimum=0.001),
    )
    pens: int | None = declare_field(
        None,
        "The largest number of layers: colours of similar hue share a pen. By default, one per "
        "colour.",
        minimum=1,
    )
    hidden_lines: str = declare_field(
        "remove",
        "What happens to lines behind a branch, a polygon or an organ.",
        choices=("remove", "keep"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.paper is None:
            for name in self.to_dict(omit_defaults=True):
                raise ProdsysError(f"{name} applies only to a plot: give paper too, such as a4")
        elif 2 * (self.paper_margin or 0) + (self.pen_width or 0) > 0.98 * min(self.paper):
            raise ProdsysError(
                f"paper_margin {self.paper_margin or 0:g} mm and pen_width {self.pen_width or 0:g} "
                f"mm leave no room on paper of {self.paper[0]:g} x {self.paper[1]:g} mm"
            )


@dataclass(frozen=True)
class MeshSettings(Settings):
    """Options of the export of a mesh."""

    unit_length: float | None = declare_field(
        None, "The length of a turtle unit in metres.", minimum=1e-12, maximum=1e12
    )
    height: float | None = declare_field(
        None,
        "The height of the whole model in metres, in place of `unit_length`.",
        minimum=1e-12,
        maximum=1e12,
    )
    instancing: str | None = declare_field(
        None,
        "How a GLB file repeats an organ. By default `nodes` up to 1,000 organs, and `gpu` beyond.",
        choices=("nodes", "gpu", "none"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.unit_length and self.height:
            raise ProdsysError("give either unit_length or height, not both")
