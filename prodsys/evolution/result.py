"""The result of a run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from PIL import Image

from prodsys.core.files import PathLike
from prodsys.core.validation import check_integer
from prodsys.evolution.targets.base import Target
from prodsys.evolution.visualization import plot_run, render_comparison, save_progress_animation
from prodsys.graphics.images import attach_metadata, save_image

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PANEL_SIZE_RANGE = (64, 8192)


class Candidate(NamedTuple):
    """A member of `Result.front`.

    Attributes
    ----------
    system : System
        The evolved system.
    score : float or tuple of float
        The target's score for it.
    size : int
        Its number of rules; for an L-system, of symbols.
    """

    system: Any
    score: Any
    size: int


@dataclass(frozen=True, eq=False)
class Result:
    """What `evolve` found.

    Attributes
    ----------
    best : System
        The best system, refined and without redundant rules.
    score : float or tuple of float
        The target's score for `best`, on seeds that the search never used.
    front : list of Candidate
        The Pareto front of score against size, best first. With several objectives, up to 100
        members of their Pareto set; `best` leads on the first objective.
    history : deap.tools.Logbook
        `generation`, `evaluations`, `failures`, `best`, `mean` and `size` for each generation.
        Its scores are the search's fitness, which may be a surrogate for the target's score.
    seed : int
        The seed that repeats the run.
    generations, evaluations, failures : int
        Totals for the run.
    stopped_by : str
        "seconds", "generations", "evaluations", "solved", "callback", "cancel", "interrupt" or
        "error"; "caller" for a result of `Optimizer.get_result`.
    target : Target
        The target of the run.
    improvements : list of (int, System)
        The generation and the new best system, for up to 120 changes of the best.
    warning : str or None
        Why the result should not be trusted, such as a poor fit; None if no reason is known.
    archive : GridArchive, deap.tools.HallOfFame or None
        The `archive` argument of the run, filled.
    """

    best: Any
    score: Any
    front: Sequence[Candidate] = field(repr=False)
    history: Any = field(repr=False)
    seed: int
    generations: int
    evaluations: int
    failures: int
    stopped_by: str
    target: Target = field(repr=False)
    improvements: Sequence[tuple[int, Any]] = field(repr=False)
    warning: str | None = None
    archive: Any = field(default=None, repr=False)

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Plot the fitness by generation beside the front.

        Parameters
        ----------
        path : path-like, optional
            A PNG, SVG or PDF file to write.

        Returns
        -------
        matplotlib.figure.Figure
            The two plots.

        Raises
        ------
        ProdsysError
            If the file has another format or cannot be written.
        """
        return plot_run(self.target, self.history, self.front, self.best, path)

    def compare(self, path: PathLike | None = None, size: int = 512) -> Image.Image:
        """Draw the target beside the best system.

        Parameters
        ----------
        path : path-like, optional
            An image file to write.
        size : int
            The side of each panel, in pixels.

        Returns
        -------
        PIL.Image.Image
            The panels side by side.

        Raises
        ------
        ProdsysError
            If the system cannot be drawn, or the file cannot be written.
        """
        size = check_integer("size", size, *_PANEL_SIZE_RANGE)
        picture = render_comparison(self.target, self.best, self.score, size)
        attach_metadata(picture, self.best.to_text(), self.seed, None)
        if path is not None:
            save_image(picture, path)
        return picture

    def animate(self, path: PathLike, size: int = 320, frames: int = 40) -> None:
        """Write an animation of the best system by generation, beside the target.

        Parameters
        ----------
        path : path-like
            A GIF, WebP or MP4 file to write.
        size : int
            The side of each panel, in pixels.
        frames : int
            The maximum number of distinct frames.

        Raises
        ------
        ProdsysError
            If the system cannot be drawn, or the file cannot be written.
        """
        size = check_integer("size", size, *_PANEL_SIZE_RANGE)
        final_frame = render_comparison(self.target, self.best, self.score, size)
        save_progress_animation(self.target, self.improvements, final_frame, path, size, frames)
