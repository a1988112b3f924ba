"""Boolean benchmark functions, with their optimal rule sets."""

import functools
import itertools
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import FloatRows, Floats, Ints
from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.jit.classes import verb
from prodsys.core.kernels import inner
from prodsys.core.randomness import create_generator, next_bits, next_uniform
from prodsys.core.validation import check_integer, check_positive
from prodsys.environments.base import EVALUATION_STREAM, Episode, Evaluation
from prodsys.environments.features import Inputs
from prodsys.environments.policies import Policy
from prodsys.environments.supervised import SupervisedEnvironment, finish_episode

_MAX_TEST_CASES = 4096
_MAX_OPTIMAL_CONDITIONS = 20_000


class BooleanFunction(SupervisedEnvironment):
    """A function that is scored on all inputs up to 12 bits, and otherwise on 4,096 fixed ones."""

    @verb
    @abstractmethod
    def _compute_answer(self, row: Floats) -> int:
        """Evaluate the function on one row."""

    @abstractmethod
    def _iterate_optimal_conditions(self) -> Iterator[tuple[str, int]]:
        """Yield the items of `optimal_conditions`."""

    @functools.cached_property
    def optimal_conditions(self) -> dict[str, int] | None:
        """The accurate, maximally general schemata of the optimal population, with their answers.

        It is None if the inputs are real numbers, or there are over 20,000 schemata.
        """
        items = itertools.islice(self._iterate_optimal_conditions(), _MAX_OPTIMAL_CONDITIONS + 1)
        conditions = dict(items) if self.inputs.are_bits else {}
        return conditions if 0 < len(conditions) <= _MAX_OPTIMAL_CONDITIONS else None

    @verb
    def reset(self, episode: Episode) -> None:
        _sample_bits(episode)
        episode.answer = self._compute_answer(episode.observation)

    @verb
    def _fill_answers(self, rows: FloatRows, answers: Ints) -> None:
        for index in range(len(rows)):
            answers[index] = self._compute_answer(rows[index])

    def answers(self, rows: Any) -> Ints:
        """Evaluate the function.

        Parameters
        ----------
        rows : array-like of shape (row_count, input_count)
            The inputs.

        Returns
        -------
        ndarray of shape (row_count,)
            The correct actions.
        """
        rows = np.array(self.inputs.encode(rows))
        self._fill_answers(rows, answers := np.zeros(len(rows), dtype=np.int64))
        return answers

    def sample(self, count: int, seed: int = 0) -> FloatRows:
        rows = create_generator(seed, EVALUATION_STREAM).random((count, len(self.inputs)))
        return rows.round() if self.inputs.are_bits else rows

    @functools.cached_property
    def cases(self) -> tuple[FloatRows, NDArray[Any]]:
        """The test rows, and their correct actions."""
        size = len(self.inputs)
        if self.inputs.are_bits and 2**size <= _MAX_TEST_CASES:
            rows = (np.arange(2**size)[:, None] >> np.arange(size)[::-1] & 1).astype(np.float64)
        else:
            rows = self.sample(_MAX_TEST_CASES)
        return rows, self.answers(rows)

    def evaluate(self, policy: Policy, episodes: int = 0, seed: int = 0) -> Evaluation:
        """Measure a policy's accuracy.

        Parameters
        ----------
        policy : learner, Classifier or callable
            The policy, which acts greedily.
        episodes : int, default 0
            The number of random inputs to test. With 0, the test set is `cases`.
        seed : int, default 0
            The seed of the random inputs.

        Returns
        -------
        Evaluation
        """
        if not check_integer("episodes", episodes):
            return self._evaluate_cases(policy, *self.cases)
        rows = self.sample(episodes, seed)
        return self._evaluate_cases(policy, rows, self.answers(rows))


@inner
def _sample_bits(episode: Episode) -> None:
    observation = episode.observation
    for start in range(0, len(observation), 64):
        bits, chunk = np.int64(next_bits(episode.draws)), observation[start : start + 64]
        for index in range(len(chunk)):
            chunk[index] = bits >> index & 1


class Multiplexer(BooleanFunction):
    """The multiplexer: k address bits, most significant first, select one of 2^k data bits.

    Parameters
    ----------
    size : int, default 6
        The number of inputs, k + 2^k: 3, 6, 11, 20, 37, 70, 135 and so on up to 1,034.
    real : bool, default False
        Whether the inputs are real numbers from 0 to 1.
    threshold : float, default 0.5
        The value from which a real input counts as 1.
    layered : bool, default False
        Whether the payoff also depends on the address and the data bit, as in Wilson (1995).
    reward : float, default 1000
        The reward for a correct answer.
    noise : float, default 0
        The standard deviation of Gaussian noise on each reward.

    Raises
    ------
    ProdsysError
        If `size` is not that of a multiplexer.
    """

    address_bits: int
    real: bool
    layered: bool
    threshold: float

    def __init__(
        self,
        size: int = 6,
        *,
        real: bool = False,
        threshold: float = 0.5,
        layered: bool = False,
        reward: float = 1000,
        noise: float = 0,
    ) -> None:
        self.address_bits = _count_address_bits("size", size)
        size = int(size)
        inputs = Inputs.from_bounds([0] * size, [1] * size) if real else size
        super().__init__(inputs, 2, reward, noise)
        self.real, self.layered = real, layered
        self.threshold = check_positive("threshold", threshold, 1)

    def _iterate_optimal_conditions(self) -> Iterator[tuple[str, int]]:
        return _iterate_multiplexer_conditions(self.address_bits)

    def answers(self, rows: Any) -> Ints:
        # With NumPy, scoring a policy compiles none of the environment's methods.
        bits = (self.inputs.encode(rows) >= self.threshold).astype(np.int64)
        addresses = bits[:, : self.address_bits] @ 2 ** np.arange(self.address_bits)[::-1]
        return np.asarray(bits[np.arange(len(bits)), self.address_bits + addresses])

    @verb
    def _compute_answer(self, row: Floats) -> int:
        return int(row[self.address_bits + _decode_address(self, row)] >= self.threshold)

    @verb
    def reset(self, episode: Episode) -> None:
        if self.real:
            for index in range(len(episode.observation)):
                episode.observation[index] = next_uniform(episode.draws)
        else:
            _sample_bits(episode)
        episode.answer = self._compute_answer(episode.observation)

    @verb
    def step(self, episode: Episode, action: float) -> None:
        level = 1.0 if action == episode.answer else 0.0
        if self.layered:
            address = _decode_address(self, episode.observation)
            level = 0.3 * level + 0.1 * (2 * address + episode.answer)
        finish_episode(self, episode, level * self.reward)


@inner
def _decode_address(task: Multiplexer, row: Floats) -> int:
    address = 0
    for index in range(task.address_bits):
        address = 2 * address + (row[index] >= task.threshold)
    return address


def _count_address_bits(name: str, size: int) -> int:
    sizes = [k + 2**k for k in range(1, 11)]
    if size not in sizes:
        choices = ", ".join(map(str, sizes))
        raise ProdsysError(
            f"{name}: a multiplexer has {choices} inputs, got {format_excerpt(size)}"
        )
    return sizes.index(size) + 1


def _iterate_multiplexer_conditions(address_bits: int) -> Iterator[tuple[str, int]]:
    for address, bit in itertools.product(range(2**address_bits), (0, 1)):
        data = f"{'#' * address}{bit}".ljust(2**address_bits, "#")
        yield f"{address:0{address_bits}b}{data}", bit


def _iterate_bit_strings(length: int) -> Iterator[str]:
    return (f"{value:0{length}b}" for value in range(2**length))


@inner
def _count_ones(bits: Floats) -> int:
    count = 0
    for bit in bits:
        count += int(bit)
    return count


class Parity(BooleanFunction):
    """The parity function: the answer is 1 if an odd number of the relevant bits are 1.

    Parameters
    ----------
    size : int, default 5
        The number of input bits.
    relevant : int, optional
        The number of leading bits that count; by default all.
    reward : float, default 1000
        The reward for a correct answer.
    noise : float, default 0
        The standard deviation of Gaussian noise on each reward.
    """

    relevant: int

    def __init__(
        self, size: int = 5, relevant: int | None = None, *, reward: float = 1000, noise: float = 0
    ) -> None:
        super().__init__(size, 2, reward, noise)
        self.relevant = check_integer("relevant", size if relevant is None else relevant, 1, size)

    def _iterate_optimal_conditions(self) -> Iterator[tuple[str, int]]:
        for bits in _iterate_bit_strings(self.relevant):
            yield bits.ljust(len(self.inputs), "#"), bits.count("1") % 2

    @verb
    def _compute_answer(self, row: Floats) -> int:
        return _count_ones(row[: self.relevant]) % 2


class CountOnes(BooleanFunction):
    """The count-ones function: the answer is 1 if more than half of the relevant bits are 1.

    Parameters
    ----------
    size : int, default 20
        The number of input bits.
    relevant : int, optional
        The number of leading bits that count; by default 7, or `size` if that is smaller.
    reward : float, default 1000
        The reward for a correct answer.
    noise : float, default 0
        The standard deviation of Gaussian noise on each reward.
    """

    relevant: int

    def __init__(
        self, size: int = 20, relevant: int | None = None, *, reward: float = 1000, noise: float = 0
    ) -> None:
        super().__init__(size, 2, reward, noise)
        relevant = min(size, 7) if relevant is None else relevant
        self.relevant = check_integer("relevant", relevant, 1, size)

    def _iterate_optimal_conditions(self) -> Iterator[tuple[str, int]]:
        for bit, count in enumerate([(self.relevant + 1) // 2, self.relevant // 2 + 1]):
            for indices in map(set, itertools.combinations(range(self.relevant), count)):
                symbols = (str(bit) if i in indices else "#" for i in range(len(self.inputs)))
                yield "".join(symbols), bit

    @verb
    def _compute_answer(self, row: Floats) -> int:
        return int(2 * _count_ones(row[: self.relevant]) > self.relevant)


class MajorityOn(CountOnes):
    """The majority-on function: the answer is 1 if more than half of all bits are 1.

    Parameters
    ----------
    size : int, default 7
        The number of input bits.
    reward : float, default 1000
        The reward for a correct answer.
    noise : float, default 0
        The standard deviation of Gaussian noise on each reward.
    """

    def __init__(self, size: int = 7, *, reward: float = 1000, noise: float = 0) -> None:
        super().__init__(size, size, reward=reward, noise=noise)


class Carry(BooleanFunction):
    """The carry function: the answer is 1 if adding the two halves of the input overflows.

    Parameters
    ----------
    size : int, default 6
        The number of input bits: two numbers of equal length, most significant bit first.
    reward : float, default 1000
        The reward for a correct answer.
    noise : float, default 0
        The standard deviation of Gaussian noise on each reward.

    Raises
    ------
    ProdsysError
        If `size` is odd.
    """

    def __init__(self, size: int = 6, *, reward: float = 1000, noise: float = 0) -> None:
        if check_integer("size", size, 2) % 2:
            raise ProdsysError(f"size must be even, got {size}")
        super().__init__(size, 2, reward, noise)

    def _iterate_optimal_conditions(self) -> Iterator[tuple[str, int]]:
        # Both digits at one position equal the answer, and so does one at each higher position.
        length = len(self.inputs) // 2
        for position, bit in itertools.product(range(length), "01"):
            single = [bit + "#", "#" + bit]
            last = single if (position, bit) == (length - 1, "0") else [bit + bit]
            for pairs in itertools.product(*[single] * position, last):
                digits = "".join(pairs).ljust(2 * length, "#")
                yield digits[::2] + digits[1::2], int(bit)

    @verb
    def _compute_answer(self, row: Floats) -> int:
        length = len(row) // 2
        for index in range(length):
            if row[index] == row[length + index]:
                return int(row[index])
        return 0


class ParityMultiplexer(BooleanFunction):
    """The hierarchical parity-multiplexer: a multiplexer over the parities of blocks of bits.

    Parameters
    ----------
    block_count : int, default 6
        The number of inputs of the multiplexer: 3, 6, 11 and so on.
    block_size : int, default 3
        The number of consecutive bits in a block, up to 16.
    reward : float, default 1000
        The reward for a correct answer.
    noise : float, default 0
        The standard deviation of Gaussian noise on each reward.

    Raises
    ------
    ProdsysError
        If `block_count` is not the size of a multiplexer.
    """

    address_bits: int
    block_size: int

    def __init__(
        self, block_count: int = 6, block_size: int = 3, *, reward: float = 1000, noise: float = 0
    ) -> None:
        self.address_bits = _count_address_bits("block_count", block_count)
        self.block_size = check_integer("block_size", block_size, 1, 16)
        super().__init__(int(block_count) * self.block_size, 2, reward, noise)

    def _iterate_optimal_conditions(self) -> Iterator[tuple[str, int]]:
        blocks = {"0": [], "1": [], "#": ["#" * self.block_size]}
        for bits in _iterate_bit_strings(self.block_size):
            blocks[str(bits.count("1") % 2)].append(bits)
        for pattern, answer in _iterate_multiplexer_conditions(self.address_bits):
            for parts in itertools.product(*(blocks[symbol] for symbol in pattern)):
                yield "".join(parts), answer

    @verb
    def _compute_answer(self, row: Floats) -> int:
        address, size = 0, self.block_size
        for block in range(self.address_bits):
            address = 2 * address + _count_ones(row[block * size : (block + 1) * size]) % 2
        start = (self.address_bits + address) * size
        return _count_ones(row[start : start + size]) % 2
