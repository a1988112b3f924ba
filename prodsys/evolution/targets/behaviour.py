"""The target of a classifier's performance on a task."""

from typing import Any

import numpy as np

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.systems import System
from prodsys.environments.base import Environment
from prodsys.environments.maze import Maze
from prodsys.environments.supervised import SupervisedEnvironment, Table
from prodsys.evolution.targets.base import Target, compute_digest

_MIN_ERROR_REDUCTION = 0.1  # relative to the error of the best constant prediction
_MIN_MAZE_SCORE = 0.5  # twice the optimal number of steps


class Behaviour(Target):
    """A classifier's score in an environment or on a table.

    The score is the accuracy for classification, R² for regression, and in a maze the optimal
    number of steps divided by the number taken. A result gets a warning if it removes less than
    a tenth of a constant prediction's error, or takes more than twice the optimal number of steps.

    Parameters
    ----------
    task : Environment or array-like of shape (rows, columns)
        An environment or, with `labels`, the rows of a table.
    labels : array-like of shape (rows,), optional
        The class or number to predict for each row.

    Raises
    ------
    ProdsysError
        If `task` is not an environment and `labels` is missing, or the table is invalid.
    """

    def __init__(self, task: Any, labels: Any = None) -> None:
        if labels is None and not isinstance(task, Environment):
            raise ProdsysError(
                "task must be an environment, or rows with their labels, "
                f"got {format_excerpt(task)}"
            )
        self.task: Environment = task if labels is None else Table(task, labels)
        self.max_score = self.task.perfect_score
        self.min_acceptable_score = _MIN_MAZE_SCORE if isinstance(self.task, Maze) else None

    def __call__(self, system: System[Any, Any, Any]) -> float:
        return self.task.score(system)

    def diagnose_result(self, system: System[Any, Any, Any], score: Any) -> str | None:
        if not isinstance(task := self.task, SupervisedEnvironment):
            return super().diagnose_result(system, score)
        answers = task.cases[1]
        baseline = np.unique_counts(answers).counts.max() / len(answers) if task.actions else 0
        if score >= baseline + _MIN_ERROR_REDUCTION * (1 - baseline):
            return None
        return (
            f"the result is a poor fit: its score is {score:.3g}, and a constant prediction scores "
            f"{baseline:.3g}; try a larger budget, or check that the inputs determine the label"
        )

    def compute_fingerprint(self) -> str:
        task = self.task
        if isinstance(task, SupervisedEnvironment):
            content: tuple[object, ...] = task.cases
        elif isinstance(task, Maze):
            content = (task.observations, task.leads_to)
        else:
            content = (type(task).__name__, task.sample(64))
        columns = [(column.name, column.categories) for column in task.inputs]
        return compute_digest(*content, columns, task.actions, task.max_steps)

    def __repr__(self) -> str:
        return f"<Behaviour target of a {type(self.task).__name__}>"
