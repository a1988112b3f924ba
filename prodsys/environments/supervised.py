"""Single-step tasks with a correct answer: their base class, and tables."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prodsys.core.arrays import FloatRows, Floats, Ints
from prodsys.core.errors import ProdsysError, format_count, format_excerpt
from prodsys.core.jit.classes import verb
from prodsys.core.kernels import inner
from prodsys.core.randomness import create_generator, next_below, next_normal
from prodsys.core.validation import check_positive, check_real
from prodsys.environments.base import Environment, Episode, Evaluation
from prodsys.environments.cells.missing import is_missing
from prodsys.environments.cells.spelling import normalize_category
from prodsys.environments.features import EncodedRows, Input, Inputs
from prodsys.environments.policies import Action, Policy, query_policy

_MAX_CLASS_RATIO = 5  # between the sampling rates of a balanced table's classes
_MAX_OVERSAMPLING = 200  # of one row


class SupervisedEnvironment(Environment):
    """A task whose score is the accuracy on `cases` or, for regression, the R² on them."""

    reward: float  # for a correct answer; a wrong one earns 0
    noise: float  # the standard deviation of Gaussian noise on each reward
    supervised = True
    perfect_score = 1.0

    def __init__(self, inputs: Any, actions: Any, reward: float, noise: float) -> None:
        super().__init__(inputs, actions)
        self.reward, self.noise = check_positive("reward", reward), check_real("noise", noise, 0)

    @property
    @abstractmethod
    def cases(self) -> tuple[FloatRows, NDArray[Any]]:
        """The encoded test rows, and their action indices or regression targets."""

    @verb
    def step(self, episode: Episode, action: float) -> None:
        finish_episode(self, episode, self.reward if action == episode.answer else 0.0)

    def evaluate(self, policy: Policy, episodes: int = 0, seed: int = 0) -> Evaluation:
        return self._evaluate_cases(policy, *self.cases)

    def _evaluate_cases(self, policy: Policy, rows: FloatRows, answers: NDArray[Any]) -> Evaluation:
        outputs, _ = query_policy(policy, EncodedRows.from_array(rows, self.inputs), self.actions)
        if self.actions:
            accuracy = int(np.count_nonzero(outputs == answers)) / len(answers)
            return Evaluation(accuracy, accuracy * self.reward, 1.0, 0.0)
        errors = np.abs(outputs - answers)
        r_squared = 1 - np.mean(errors**2) / (np.var(answers) or 1)
        return Evaluation(float(r_squared), -float(errors.mean()), 1.0, 0.0)


@inner
def finish_episode(task: SupervisedEnvironment, episode: Episode, reward: float) -> None:
    """End the episode with `reward` plus the task's noise."""
    episode.reward = reward + task.noise * next_normal(episode.draws) if task.noise else reward
    episode.terminated = True


class Table(SupervisedEnvironment):
    """A labelled data set. Each trial is a random row, and the score is the accuracy or R².

    Parameters
    ----------
    rows : array-like or data frame of shape (row_count, input_count)
        Numbers, categories and missing values.
    labels : array-like of shape (row_count,)
        Classes or regression targets.
    names : sequence of str, optional
        The column names. By default those of the data frame, or ``x0``, ``x1`` ...
    regression : bool, optional
        Whether the labels are regression targets; by default, if any has a fractional part.
    balance : bool, default True
        Whether to oversample rare classes, toward a ratio of at most 5 to 1.
    inputs : iterable of Input, optional
        The features; by default inferred from `rows`. Give a saved learner's to continue it.
    actions : sequence of int or str, optional
        The classes; by default those in `labels`.
    reward : float, default 1000
        The reward for a correct class.
    noise : float, default 0
        The standard deviation of Gaussian noise on each reward.

    Raises
    ------
    ProdsysError
        If a row is invalid, or a label is missing or not among `actions`.
    """

    rows: FloatRows
    labels: Floats  # indices into `actions`, or the regression targets
    regression: bool
    _sampling_table: Ints  # row indices, in which oversampled rows are repeated

    def __init__(
        self,
        rows: Any,
        labels: Any,
        names: Sequence[str] | None = None,
        *,
        regression: bool | None = None,
        balance: bool = True,
        inputs: Iterable[Input] | None = None,
        actions: Sequence[Action] | None = None,
        reward: float = 1000,
        noise: float = 0,
    ) -> None:
        inputs = Inputs.from_data(rows, names) if inputs is None else Inputs.from_spec(inputs)
        self.rows = inputs.encode(rows).copy()
        labels = _check_labels(labels, len(self.rows))
        distinct = set(labels)
        if regression is None:
            regression = any(isinstance(label, float) and label % 1 for label in distinct)
        if actions is None:
            classes = set() if regression else set(map(_normalize_class, distinct))
            actions = sorted(classes, key=lambda label: (isinstance(label, str), label))
        super().__init__(inputs, actions, reward, noise)
        self.regression = not self.actions
        codes = {label: self._encode_label(label) for label in distinct}
        self.labels = np.array([codes[label] for label in labels], dtype=np.float64)
        repeats = _compute_oversampling(self.labels) if balance and self.actions else 1
        self._sampling_table = np.repeat(np.arange(len(labels)), repeats)

    def _encode_label(self, label: Any) -> float:
        if self.regression:
            return check_real("a label", label)
        if _normalize_class(label) not in self.actions:
            raise ProdsysError(f"the label {format_excerpt(label)} is not among the actions")
        return self.actions.index(_normalize_class(label))

    @property
    def cases(self) -> tuple[FloatRows, NDArray[Any]]:
        return self.rows, self.labels

    def sample(self, count: int, seed: int = 0) -> FloatRows:
        return self.rows[np.resize(create_generator(seed).permutation(len(self.rows)), count)]

    @verb
    def reset(self, episode: Episode) -> None:
        row = self._sampling_table[next_below(episode.draws, len(self._sampling_table))]
        for index in range(len(episode.observation)):
            episode.observation[index] = self.rows[row, index]
        episode.answer = self.labels[row]

    @verb
    def step(self, episode: Episode, action: float) -> None:
        if self.regression:
            finish_episode(self, episode, -abs(action - episode.answer))
        else:
            finish_episode(self, episode, self.reward if action == episode.answer else 0.0)


def _compute_oversampling(labels: Floats) -> Ints:
    """Return how often to repeat each row, so that no class is sampled much less than another."""
    classes = labels.astype(np.int64)
    class_sizes = np.bincount(classes)
    repeats = np.ceil(class_sizes.max() / _MAX_CLASS_RATIO / class_sizes[classes])
    return np.array(repeats.clip(1, _MAX_OVERSAMPLING), np.int64)


def _check_labels(labels: Any, row_count: int) -> list[Any]:
    cells = np.asarray(labels, dtype=object)
    if cells.shape not in ((row_count,), (row_count, 1)) or not row_count:
        rows = format_count(row_count, "row")
        raise ProdsysError(f"expected one label per row, got the shape {cells.shape} for {rows}")
    values: list[Any] = cells.ravel().tolist()
    if any(map(is_missing, set(values))):
        raise ProdsysError(f"row {[*map(is_missing, values)].index(True) + 1} has no label")
    return values


def _normalize_class(label: Any) -> Action:
    is_integer = isinstance(label, int | float | np.number | np.bool_) and float(label).is_integer()
    return int(label) if is_integer else normalize_category(label)
