"""The MAP-Elites archive."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from prodsys.core.errors import ProdsysError, format_count, format_excerpt, prefix_errors
from prodsys.core.files import PathLike
from prodsys.core.limits import check_limit
from prodsys.core.randomness import use_default_seeds
from prodsys.core.validation import check_integer, check_real
from prodsys.evolution.archive_plot import plot_grid
from prodsys.evolution.evaluation import CANDIDATE_ERRORS, to_objectives
from prodsys.evolution.search import AnySystem
from prodsys.evolution.variation import DeapIndividual

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Cell = tuple[int, ...]


class Axis(NamedTuple):
    """One behaviour descriptor, with the range that its bins divide evenly."""

    name: str
    function: Callable[[Any], Any]
    minimum: float
    maximum: float
    bin_count: int

    def evaluate(self, system: AnySystem) -> float:
        """Return the descriptor of a system."""
        with prefix_errors(f"descriptor {self.name!r}"):
            value, *others = to_objectives(self.function(system))
            if others:
                raise ProdsysError(f"it must return one number, got {1 + len(others)}")
        return value

    def find_bin(self, value: float) -> int:
        """Return the bin of a value; values out of range go to the nearest bin."""
        position = (value - self.minimum) * self.bin_count / (self.maximum - self.minimum)
        return int(min(max(position, 0), self.bin_count - 1))


def compute_cell(axes: Sequence[Axis], system: AnySystem) -> tuple[Cell, tuple[float, ...]]:
    """Return the grid cell and the descriptors of a system."""
    descriptors = tuple(axis.evaluate(system) for axis in axes)
    return tuple(map(Axis.find_bin, axes, descriptors)), descriptors


class Elite(NamedTuple):
    """The best system of one cell.

    Attributes
    ----------
    system : System
        The system.
    score : float
        Its score.
    descriptors : dict of str to float
        Its behaviour descriptors, by name.
    """

    system: Any
    score: float
    descriptors: dict[str, float]


class GridArchive:
    """A MAP-Elites archive: the best system in each cell of a grid of behaviour descriptors.

    With `evolve(..., archive=archive)` the archive is the population, and parents are drawn
    uniformly from its cells. The run replaces the archive's contents. It also serves as the
    `halloffame` of a DEAP algorithm.

    Parameters
    ----------
    descriptors : dict of str to (callable, float, float)
        For each axis, by name: a function from a system to a number, and the minimum and maximum
        of the grid. A value outside that range counts toward the nearest cell.
    bins : int or sequence of int
        The number of cells along every axis, or along each.

    Raises
    ------
    ProdsysError
        If a descriptor, a range or `bins` is invalid.

    References
    ----------
    .. [1] J.-B. Mouret and J. Clune, "Illuminating search spaces by mapping elites",
       arXiv:1504.04909, 2015.
    """

    def __init__(
        self,
        descriptors: Mapping[str, tuple[Callable[[Any], float], float, float]],
        bins: int | Sequence[int] = 8,
    ) -> None:
        if not isinstance(descriptors, Mapping) or not descriptors:
            raise ProdsysError(
                "descriptors must be a dict such as {'height': (function, 0, 40)}, "
                f"got {format_excerpt(descriptors)}"
            )
        bin_counts = list(bins) if isinstance(bins, Iterable) else [bins] * len(descriptors)
        if len(bin_counts) != len(descriptors):
            expected = format_count(len(descriptors), "value")
            raise ProdsysError(f"bins must have {expected}, got {len(bin_counts)}")
        self.axes = tuple(map(_create_axis, descriptors, descriptors.values(), bin_counts))
        check_limit("rules", math.prod(self.shape), "the grid")
        self._cells: dict[Cell, tuple[DeapIndividual, tuple[float, ...]]] = {}

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of cells along each axis."""
        return tuple(axis.bin_count for axis in self.axes)

    @property
    def elites(self) -> dict[Cell, Elite]:
        """The elite of each occupied cell, keyed by the cell's index along each axis."""
        names = [axis.name for axis in self.axes]
        return {
            cell: Elite(individual.system, individual.score, dict(zip(names, values, strict=True)))
            for cell, (individual, values) in sorted(self._cells.items())
        }

    @property
    def scores(self) -> np.ndarray[Any, np.dtype[np.float64]]:
        """The elites' scores as an array of `shape`, with NaN in the empty cells."""
        scores = np.full(self.shape, np.nan)
        for cell, (individual, _) in self._cells.items():
            scores[cell] = individual.score
        return scores

    @property
    def coverage(self) -> float:
        """The fraction of cells that are occupied."""
        return len(self._cells) / math.prod(self.shape)

    def __len__(self) -> int:
        return len(self._cells)

    def __repr__(self) -> str:
        shape = " x ".join(map(str, self.shape))
        return f"<GridArchive of {format_count(len(self), 'elite')} in {shape} cells>"

    def update(self, population: Iterable[DeapIndividual]) -> None:
        """Insert each individual that is fitter than the elite of its cell.

        Parameters
        ----------
        population : iterable of individuals
            Evaluated individuals from `prodsys.evolution.toolbox`. Failed ones are skipped.

        Raises
        ------
        ProdsysError
            If the fitness has several objectives.
        """
        for individual in population:
            evaluator = individual.operators.evaluator
            with (
                suppress(*CANDIDATE_ERRORS),
                evaluator.sandbox(),
                use_default_seeds(evaluator.evaluation_seed),
            ):
                to_objectives(individual.fitness.values)
                self._insert(deepcopy(individual), *compute_cell(self.axes, individual.system))

    def clear(self) -> None:
        """Remove all elites."""
        self._cells = {}

    def _insert(self, individual: DeapIndividual, cell: Any, values: tuple[float, ...]) -> None:
        if (count := len(individual.fitness.values)) > 1:
            raise ProdsysError(f"a GridArchive needs a target with one objective, got {count}")
        if cell not in self._cells or individual.score > self._cells[cell][0].score:
            self._cells[cell] = individual, values

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Plot the grid, with each cell coloured by score and showing its elite.

        With more than two descriptors, a cell shows the best elite along the other axes.

        Parameters
        ----------
        path : path-like, optional
            A PNG, SVG or PDF file to write.

        Returns
        -------
        matplotlib.figure.Figure
            The plot.

        Raises
        ------
        ProdsysError
            If the archive is empty, or the file has another format or cannot be written.
        """
        if not self._cells:
            raise ProdsysError("the archive is empty; pass it to evolve as archive=")
        ranked = sorted(self._cells.items(), key=lambda item: item[1][0].score)
        visible = {(*cell, 0)[:2]: individual for cell, (individual, _) in ranked}
        return plot_grid(self.axes[:2], visible, path)


def _create_axis(name: str, descriptor: Any, bin_count: int) -> Axis:
    with prefix_errors(f"descriptor {name!r}"):
        is_triple = isinstance(descriptor, tuple | list) and len(descriptor) == 3
        if not is_triple or isinstance(descriptor[0], type) or not callable(descriptor[0]):
            raise ProdsysError(
                f"it must be (function, minimum, maximum), got {format_excerpt(descriptor)}"
            )
        minimum, maximum = map(check_real, ("minimum", "maximum"), descriptor[1:])
        if minimum >= maximum:
            raise ProdsysError(f"minimum must be below maximum, got {minimum:g} and {maximum:g}")
    return Axis(str(name), descriptor[0], minimum, maximum, check_integer("bins", bin_count, 1))
