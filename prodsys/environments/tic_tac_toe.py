"""Tic-tac-toe against a random or a minimax player. A player's marks are a 9-bit mask."""

import functools

import numpy as np

from prodsys.core.arrays import Ints
from prodsys.core.jit.classes import verb
from prodsys.core.kernels import inner
from prodsys.core.randomness import next_below, next_uniform
from prodsys.core.validation import check_choice, check_real
from prodsys.environments.base import Environment, Episode
from prodsys.environments.features import EncodedRows
from prodsys.environments.policies import Policy, check_stateless, query_policy

# Each octal digit is a row of the board, so these are the rows, the columns and the diagonals.
_LINES = (0o007, 0o070, 0o700, 0o111, 0o222, 0o444, 0o421, 0o124)
_FULL_BOARD = 0o777
_RANDOM_MOVE_PROBABILITIES = {"perfect": 0.0, "mixed": 0.5, "random": 1.0}
_OPPONENT_FIRST_PROBABILITIES = {"agent": 0.0, "either": 0.5, "opponent": 1.0}


class TicTacToe(Environment):
    """Tic-tac-toe. The score is the mean return.

    Inputs 0 to 8 are the agent's marks, row by row, and 9 to 17 the opponent's. An action is a
    cell; choosing an occupied cell loses the game.

    Parameters
    ----------
    opponent : {"perfect", "random", "mixed"}, default "perfect"
        Any minimax move, any legal move, or either with equal probability at each turn.
    first : {"agent", "opponent", "either"}, default "either"
        Who moves first.
    win, draw, loss : float, default 1, 0 and -1
        The final rewards.
    """

    random_move_probability: float
    opponent_first_probability: float
    win: float
    draw: float
    loss: float
    best_moves: Ints  # masks, indexed by the marks of the player to move | the other's << 9
    state_size = 2

    def __init__(
        self,
        opponent: str = "perfect",
        first: str = "either",
        *,
        win: float = 1,
        draw: float = 0,
        loss: float = -1,
    ) -> None:
        super().__init__(18, 9, max_steps=5)
        opponent = check_choice("opponent", opponent, _RANDOM_MOVE_PROBABILITIES)
        first = check_choice("first player", first, _OPPONENT_FIRST_PROBABILITIES)
        self.random_move_probability = _RANDOM_MOVE_PROBABILITIES[opponent]
        self.opponent_first_probability = _OPPONENT_FIRST_PROBABILITIES[first]
        self.win, self.draw = check_real("win", win), check_real("draw", draw)
        self.loss, self.best_moves = check_real("loss", loss), _compute_best_moves()

    def losses(self, policy: Policy) -> int:
        """Play every game that the opponent could play against a policy.

        Parameters
        ----------
        policy : learner, Classifier or callable
            A policy without memory, which acts greedily.

        Returns
        -------
        int
            The number of games that the policy loses.

        Raises
        ------
        ProdsysError
            If the policy has memory.
        """
        check_stateless("policy", policy)
        # Search breadth-first over the (agent, opponent) marks at each of the agent's turns.
        boards = [(0, 0)] if self.opponent_first_probability < 1 else []
        boards += [(0, 1 << cell) for cell in range(9) if self.opponent_first_probability > 0]
        loss_count = 0
        while boards:
            codes = np.array([agent | opponent << 9 for agent, opponent in boards])
            rows = EncodedRows.from_array(codes[:, None] >> np.arange(18) & 1, self.inputs)
            moves, next_boards = query_policy(policy, rows, self.actions)[0].tolist(), []
            for (previous, opponent), move in zip(boards, moves, strict=True):
                if (previous | opponent) >> move & 1:  # an occupied cell
                    loss_count += 1
                elif not _has_line(agent := previous | 1 << move):
                    for cell in _list_cells(_get_candidate_moves(self, agent, opponent, 0.0)):
                        if _has_line(reply := opponent | 1 << cell):
                            loss_count += 1
                        elif agent | reply != _FULL_BOARD:
                            next_boards.append((agent, reply))
            boards = next_boards
        return loss_count

    @verb
    def reset(self, episode: Episode) -> None:
        opponent_starts = next_uniform(episode.draws) < self.opponent_first_probability
        _set_board(episode, 0, self._sample_reply(episode, 0, 0) if opponent_starts else 0)

    @verb
    def step(self, episode: Episode, action: float) -> None:
        agent, opponent, move = int(episode.state[0]), int(episode.state[1]), 1 << int(action)
        episode.reward, episode.terminated = self.loss, True  # unless overwritten below
        if (agent | opponent) & move:
            return
        agent |= move
        if _has_line(agent):
            episode.reward = self.win
            return
        opponent |= self._sample_reply(episode, agent, opponent)
        if not _has_line(opponent):
            episode.terminated = agent | opponent == _FULL_BOARD
            episode.reward = self.draw if episode.terminated else 0.0
        _set_board(episode, agent, opponent)

    @verb
    def _sample_reply(self, episode: Episode, agent: int, opponent: int) -> int:
        """Return the opponent's next mark as a mask, or 0 if the board is full."""
        candidates = _get_candidate_moves(self, agent, opponent, next_uniform(episode.draws))
        while candidates:  # rejection sampling of one set bit
            mark = 1 << next_below(episode.draws, 9)
            if candidates & mark:
                return mark
        return 0


@inner
def _get_candidate_moves(game: TicTacToe, agent: int, opponent: int, uniform: float) -> int:
    """Return the mask of the opponent's replies: all legal ones or the best, by `uniform`."""
    if uniform < game.random_move_probability:
        return _FULL_BOARD & ~(agent | opponent)
    return int(game.best_moves[opponent | agent << 9])


@inner
def _has_line(marks: int) -> bool:
    has_line = False
    for line in _LINES:
        has_line |= marks & line == line
    return has_line


@inner
def _set_board(episode: Episode, agent: int, opponent: int) -> None:
    episode.state[0], episode.state[1] = agent, opponent
    for index in range(18):
        episode.observation[index] = (agent | opponent << 9) >> index & 1


def _list_cells(marks: int) -> list[int]:
    return [cell for cell in range(9) if marks >> cell & 1]


@functools.cache
def _compute_best_moves() -> Ints:
    """Solve the game by negamax, and return the table `TicTacToe.best_moves`."""
    best_moves = np.zeros(1 << 18, dtype=np.int64)

    @functools.cache
    def compute_value(mover: int, other: int) -> int:
        if _has_line(other):
            return -1
        free_cells = _list_cells(_FULL_BOARD & ~(mover | other))
        values = {cell: -compute_value(other, mover | 1 << cell) for cell in free_cells}
        best = max(values.values(), default=0)
        best_moves[mover | other << 9] = sum(1 << cell for cell in values if values[cell] == best)
        return best

    compute_value(0, 0)
    return best_moves
