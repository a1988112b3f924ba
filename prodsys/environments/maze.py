"""Grid worlds in which an animat that observes its eight neighbours searches for food."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import BoolArray, FloatRows, IntRows, Ints
from prodsys.core.errors import ProdsysError, make_unknown_name_error, prefix_errors
from prodsys.core.files import PathLike, read_text
from prodsys.core.jit.classes import verb
from prodsys.core.randomness import next_below
from prodsys.core.registry import normalize_name
from prodsys.core.validation import check_real
from prodsys.environments.base import Environment, Episode, Evaluation
from prodsys.environments.features import EncodedRows
from prodsys.environments.maze_parser import parse_grid
from prodsys.environments.policies import Policy, get_memory_bits, query_policy

# The (row, column) offset of each action, clockwise from north.
MOVES = np.array([(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)])
FOOD = -1  # stands for food where the index of a free cell is expected

_MAX_ENUMERATED_MEMORY_BITS = 8
_MIN_STEP_LIMIT = 50  # by default
_STEP_LIMIT_FACTOR = 3  # by default, relative to the longest shortest path
_LAYOUT_DIRECTORY = Path(__file__).parent / "layouts"
_SENSOR_CODES = {".": (0, 0, 0), "O": (1, 0, 0), "Q": (1, 0, 1), "F": (1, 1, 0), "G": (1, 1, 1)}


class Maze(Environment):
    """A toroidal grid world, such as Woods1 or Maze4.

    Actions 0 to 7 move north, north-east and so on clockwise; a blocked move still takes a step.
    The observation has two bits for each neighbour in the same order, or three if the maze has a
    ``Q`` or a ``G``. The score is `optimal_steps` divided by `mean_steps`.

    Parameters
    ----------
    text : str
        One line for each row: ``.`` is free, ``O`` is an obstacle and ``F`` is food. ``Q`` and
        ``G`` are a second type of obstacle and of food.
    reward : float, default 1000
        The reward for reaching food.
    step_reward : float, default 0
        The reward added at every step.
    max_steps : int, optional
        The step limit; by default three times the longest shortest path, and at least 50.

    Attributes
    ----------
    cells : ndarray of shape (cell_count, 2)
        The row and column of each free cell.
    observations : ndarray of shape (cell_count, input_count)
        The observation in each free cell.
    leads_to : ndarray of shape (cell_count, 8)
        The transition table: the next free cell, or -1 for food.

    Raises
    ------
    ProdsysError
        If the text is ragged or has an unknown symbol, or food is unreachable from a free cell.
    """

    observations: FloatRows
    leads_to: IntRows
    reward: float
    step_reward: float
    state_size = 1
    perfect_score = 1.0

    def __init__(
        self,
        text: str,
        *,
        reward: float = 1000,
        step_reward: float = 0,
        max_steps: int | None = None,
    ) -> None:
        self.grid = parse_grid(text)
        self.cells = np.argwhere(self.grid == ".")
        self.leads_to = self._compute_transitions()
        self.observations = self._compute_observations()
        self.distances = self._compute_distances()
        if max_steps is None:
            max_steps = max(_MIN_STEP_LIMIT, _STEP_LIMIT_FACTOR * int(self.distances.max()))
        super().__init__(self.observations.shape[1], len(MOVES), max_steps)
        self.reward = check_real("reward", reward)
        self.step_reward = check_real("step_reward", step_reward)

    @classmethod
    def names(cls) -> list[str]:
        """List the standard mazes.

        Returns
        -------
        list of str
            The names that `named` accepts.
        """
        return sorted(path.stem for path in _LAYOUT_DIRECTORY.glob("*.txt"))

    @classmethod
    def named(
        cls,
        name: str,
        *,
        reward: float = 1000,
        step_reward: float = 0,
        max_steps: int | None = None,
    ) -> Self:
        """Create a standard maze.

        Parameters
        ----------
        name : str
            One of `names`, such as "woods1" or "maze4".
        reward, step_reward, max_steps
            As in `Maze`.

        Returns
        -------
        Maze

        Raises
        ------
        ProdsysError
            If the name is unknown.
        """
        if normalize_name(name) not in cls.names():
            raise make_unknown_name_error("maze", name, cls.names())
        path = _LAYOUT_DIRECTORY / f"{normalize_name(name)}.txt"
        return cls.load(path, reward=reward, step_reward=step_reward, max_steps=max_steps)

    @classmethod
    def load(
        cls,
        path: PathLike,
        *,
        reward: float = 1000,
        step_reward: float = 0,
        max_steps: int | None = None,
    ) -> Self:
        """Read a maze from a text file.

        Parameters
        ----------
        path : str or path-like
            The file.
        reward, step_reward, max_steps
            As in `Maze`.

        Returns
        -------
        Maze

        Raises
        ------
        ProdsysError
            If the file cannot be read or is not a maze.
        """
        text = read_text(path)
        with prefix_errors(str(path)):
            return cls(text, reward=reward, step_reward=step_reward, max_steps=max_steps)

    def __str__(self) -> str:
        return "\n".join(map("".join, self.grid))

    @property
    def optimal_steps(self) -> float:
        """The mean length of a shortest path to food, over all free cells."""
        return float(self.distances.mean())

    def mean_steps(self, policy: Policy) -> float:
        """Compute a policy's exact mean episode length over all free cells.

        Parameters
        ----------
        policy : learner, Classifier or callable
            The policy, which acts greedily.

        Returns
        -------
        float
            An episode that does not reach food counts as `max_steps`.
        """
        return self.evaluate(policy).mean_steps

    def evaluate(self, policy: Policy, episodes: int = 0, seed: int = 0) -> Evaluation:
        step_counts, has_arrived = self.simulate_episodes(policy)
        mean_steps, success_rate = float(step_counts.mean()), float(has_arrived.mean())
        mean_return = success_rate * self.reward + mean_steps * self.step_reward
        score = self.optimal_steps / mean_steps
        return Evaluation(score, mean_return, mean_steps, 1 - success_rate)

    def simulate_episodes(self, policy: Policy) -> tuple[Ints, BoolArray]:
        """Run one episode from every free cell.

        Parameters
        ----------
        policy : learner, Classifier or callable
            The policy, which acts greedily.

        Returns
        -------
        step_counts : ndarray of shape (cell_count,)
            The length of each episode.
        has_arrived : ndarray of shape (cell_count,)
            Whether it reached food.
        """
        if get_memory_bits(policy) > _MAX_ENUMERATED_MEMORY_BITS:
            return self._simulate_in_lockstep(policy)
        cell_count = len(self.cells)
        registers, cells = np.divmod(np.arange(cell_count << get_memory_bits(policy)), cell_count)
        next_cells, registers = self._apply_policy(policy, cells, registers)
        # Pointer jumping over the (register, cell) states, with food as an absorbing last state.
        next_states = np.where(next_cells == FOOD, FOOD, registers * cell_count + next_cells)
        successors, costs = np.append(next_states, FOOD), np.append(np.ones_like(next_cells), 0)
        for _ in range(self.max_steps.bit_length()):
            costs, successors = costs + costs[successors], successors[successors]
        step_counts = costs[:cell_count]
        has_arrived = (successors[:cell_count] == FOOD) & (step_counts <= self.max_steps)
        return np.minimum(step_counts, self.max_steps), has_arrived

    def _simulate_in_lockstep(self, policy: Policy) -> tuple[Ints, BoolArray]:
        cells, registers = np.arange(len(self.cells)), None
        step_counts = np.zeros_like(cells)
        for _ in range(self.max_steps):
            if not len(active := np.flatnonzero(cells != FOOD)):
                break
            cells[active], registers = self._apply_policy(policy, cells[active], registers)
            registers = registers[cells[active] != FOOD]
            step_counts[active] += 1
        return step_counts, cells == FOOD

    def _apply_policy(self, policy: Policy, cells: Ints, registers: Any) -> tuple[Ints, Ints]:
        """Return the next cells and the next registers."""
        rows = EncodedRows.from_array(self.observations[cells], self.inputs)
        moves, registers = query_policy(policy, rows, self.actions, registers)
        return self.leads_to[cells, moves], registers

    def _gather_neighbors(self, grid: NDArray[Any]) -> NDArray[Any]:
        """Return the values of `grid` around each free cell, shape (cell_count, 8)."""
        coordinates = (self.cells[:, None] + MOVES) % self.grid.shape
        return np.asarray(grid[coordinates[..., 0], coordinates[..., 1]])

    def _compute_transitions(self) -> IntRows:
        cell_indices, index_grid = np.arange(len(self.cells)), np.full(self.grid.shape, FOOD)
        index_grid[self.grid == "."] = cell_indices
        is_blocked = self._gather_neighbors(np.isin(self.grid, ["O", "Q"]))
        return np.where(is_blocked, cell_indices[:, None], self._gather_neighbors(index_grid))

    def _compute_observations(self) -> FloatRows:
        bit_count = 3 if np.isin(self.grid, ["Q", "G"]).any() else 2
        codes = np.zeros((*self.grid.shape, bit_count))
        for symbol, code in _SENSOR_CODES.items():
            codes[self.grid == symbol] = code[:bit_count]
        return self._gather_neighbors(codes).reshape(len(self.cells), -1)

    def _compute_distances(self) -> Ints:
        """Search breadth-first from the food. Moves between free cells are reversible."""
        distances = np.zeros(len(self.cells), dtype=np.int64)
        frontier, distance = np.flatnonzero((self.leads_to == FOOD).any(axis=1)), 1
        while len(frontier):
            distances[frontier] = distance
            adjacent = np.unique(self.leads_to[frontier])
            frontier = adjacent[(adjacent != FOOD) & (distances[adjacent] == 0)]
            distance += 1
        if not distances.all():
            row, column = self.cells[distances.argmin()]
            raise ProdsysError(f"food is unreachable from row {row + 1}, column {column + 1}")
        return distances

    @verb
    def reset(self, episode: Episode) -> None:
        self._enter_cell(episode, next_below(episode.draws, len(self.observations)))

    @verb
    def step(self, episode: Episode, action: float) -> None:
        cell = self.leads_to[int(episode.state[0]), int(action)]
        episode.terminated = cell == FOOD
        episode.reward = self.step_reward + (self.reward if cell == FOOD else 0.0)
        if cell != FOOD:
            self._enter_cell(episode, cell)

    @verb
    def _enter_cell(self, episode: Episode, cell: int) -> None:
        episode.state[0] = cell
        for index in range(len(episode.observation)):
            episode.observation[index] = self.observations[cell, index]
