"""The Pittsburgh approach to classifiers: an individual is a whole list of rules."""

from typing import Any

from prodsys.classifiers import Classifier
from prodsys.classifiers.decision_lists.predicates import is_decision_list
from prodsys.classifiers.pruning import restore_inputs
from prodsys.environments.maze import Maze
from prodsys.environments.supervised import SupervisedEnvironment, Table
from prodsys.evolution.pittsburgh.base import ClassifierRuleSearch
from prodsys.evolution.pittsburgh.cases import MazeCases, SupervisedCases
from prodsys.evolution.pittsburgh.regression import RegressionSearch
from prodsys.evolution.pittsburgh.search import ListSearch
from prodsys.evolution.search import Problem, Search
from prodsys.evolution.targets.behaviour import Behaviour

__all__ = ["create_search"]


def create_search(problem: Problem) -> Search[Any] | None:
    """Return a bitset search if the task is a finite set of cases, or else a simulating one."""
    if not isinstance(problem.target, Behaviour):
        return None
    task = problem.target.task
    if isinstance(task, Table) and problem.starts:
        first, *others = (restore_inputs(system, task.inputs) for system in problem.starts)  # type: ignore[arg-type]
        problem = problem._replace(start=first, other_starts=tuple(others))
    start = problem.start
    has_cases = isinstance(task, Maze | SupervisedEnvironment) and task.actions
    is_unfrozen = not (problem.frozen_rules or problem.frozen_settings)
    if has_cases and is_unfrozen and (start is None or is_decision_list(start, task)):
        cases = MazeCases(task) if isinstance(task, Maze) else SupervisedCases(task)  # type: ignore[arg-type]
        return ListSearch(problem, cases)
    if start is None and isinstance(task, SupervisedEnvironment):
        return RegressionSearch(problem, task)
    if start is None:
        start = Classifier([], task.inputs, task.actions, decision="first")
    return ClassifierRuleSearch(problem._replace(start=start))
