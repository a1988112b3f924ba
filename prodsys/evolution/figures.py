"""Writing Matplotlib figures."""

from pathlib import Path
from typing import TYPE_CHECKING

from prodsys.core.errors import make_unknown_name_error
from prodsys.core.files import PathLike, open_atomic_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def save_figure(figure: "Figure", path: PathLike | None) -> None:
    """Write `figure` atomically in the format of the suffix of `path`, unless that is None."""
    if path is None:
        return
    if (suffix := Path(path).suffix.lower()) not in PLOT_SUFFIXES:
        raise make_unknown_name_error("plot format", suffix, PLOT_SUFFIXES)
    with open_atomic_file(path) as file:
        figure.savefig(file, format=suffix[1:])
