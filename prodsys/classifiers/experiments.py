"""Repeated training runs on one task, with their learning curves."""

import copy
import csv
import inspect
import io
import threading
from collections.abc import Iterable
from concurrent.futures import as_completed
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from prodsys.classifiers.agents import Agent
from prodsys.classifiers.michigan import Learner
from prodsys.classifiers.parts import Ternary
from prodsys.classifiers.training import MAX_TRIALS
from prodsys.core import progress
from prodsys.core.arrays import FloatRows
from prodsys.core.errors import ProdsysError, format_excerpt, make_unknown_name_error
from prodsys.core.executors import open_executor
from prodsys.core.files import PathLike, check_output, write_text
from prodsys.core.notation import format_value
from prodsys.core.validation import check_integer
from prodsys.environments.base import Environment
from prodsys.graphics.style import Size, as_size

_INTERMEDIATE_EPISODES = 10  # per evaluation of an uncompiled environment, except the last
_FIGURE_WIDTH = 12  # inches, which sets the relative size of the text
_LINE_STYLES = ("-", "--", ":", "-.")  # one for each round of the colour cycle
_COLOR_CYCLE_LENGTH = 10
_LEGEND_WIDTH, _LEGEND_ENTRY_PADDING = 140, 10  # in characters
_TITLES = {
    "score": "Greedy score", "error": "Prediction error", "rules": "Rules",
    "optimal": "Optimal rules found",
}  # fmt: skip


class CurvePoint(NamedTuple):
    """One measurement of a run. The fields from `score` to `capped` are those of `Evaluation`."""

    seed: int
    trials: int
    score: float
    mean_return: float
    mean_steps: float
    capped: float
    error: float  # the mean system error since the previous point, relative to the payoff range
    rules: int
    optimal: float | None  # the fraction of the optimal rules that are present, %[O], if known


@dataclass(frozen=True)
class Experiment:
    """The result of `experiment`.

    Attributes
    ----------
    learners : list
        The trained learners.
    runs : list of list of CurvePoint
        The measurements of each learner.
    """

    learners: list[Agent[Any, Any]]
    runs: list[list[CurvePoint]]

    @property
    def best(self) -> Agent[Any, Any]:
        """The learner with the highest final score."""
        return self.learners[int(self.curves("score")[:, -1].argmax())]

    @property
    def groups(self) -> dict[str, "Experiment"]:
        """The runs that differ only in their seeds, by a label such as ``"population=400"``."""
        groups: dict[str, Experiment] = {}
        differences = _find_differences(self.learners)
        for learner, run, settings in zip(self.learners, self.runs, differences, strict=True):
            group = groups.setdefault(_format_label(settings), Experiment([], []))
            group.learners.append(learner)
            group.runs.append(run)
        return groups

    def curves(self, measure: str) -> FloatRows:
        """Return one measure at every point of every run.

        Parameters
        ----------
        measure : str
            One of "seed", "trials", "score", "mean_return", "mean_steps", "capped", "error",
            "rules" and "optimal". The last is NaN unless the task has `optimal_conditions` and
            the learner has ternary conditions.

        Returns
        -------
        ndarray of shape (run_count, point_count)

        Raises
        ------
        ProdsysError
            If `measure` is unknown.
        """
        if measure not in CurvePoint._fields:
            raise make_unknown_name_error("measure", measure, CurvePoint._fields)
        return np.array([[getattr(point, measure) for point in run] for run in self.runs], float)

    def band(self, measure: str) -> FloatRows:
        """Compute the mean of a measure over each group of runs, with its 95% confidence interval.

        Parameters
        ----------
        measure : str
            As in `curves`.

        Returns
        -------
        ndarray of shape (3, point_count) or (3, group_count, point_count)
            The lower bound, the mean and the upper bound, by Student's t distribution. If the
            learners' settings differ, each has a row for every item of `groups`.
        """
        from scipy.special import stdtrit

        if len(groups := self.groups) > 1:
            return np.stack([group.band(measure) for group in groups.values()], axis=1)
        curves, count = self.curves(measure), len(self.runs)
        mean = curves.mean(axis=0)
        radius = stdtrit(count - 1, 0.975) * curves.std(0, ddof=1) / count**0.5 if count > 1 else 0
        return np.array([mean - radius, mean, mean + radius])

    def plot(self, size: Size = (1200, 400)) -> Image.Image:
        """Plot each group's score, error, rule count and %[O], with their confidence intervals.

        Parameters
        ----------
        size : int or tuple of int, default (1200, 400)
            The image size in pixels.

        Returns
        -------
        PIL.Image.Image
        """
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        width, height = as_size(size)
        inches = _FIGURE_WIDTH, _FIGURE_WIDTH * height / width
        figure = Figure(inches, dpi=width / _FIGURE_WIDTH, layout="constrained")
        groups = self.groups
        measures = [measure for measure in _TITLES if not np.isnan(self.curves(measure)).all()]
        for axes, measure in zip(figure.subplots(1, len(measures)), measures, strict=True):
            _plot_measure(axes, measure, groups)
        if len(groups) > 1:
            entry_width = _LEGEND_ENTRY_PADDING + max(map(len, groups))
            column_count = max(_LEGEND_WIDTH // entry_width, 1)
            lines = figure.axes[0].lines
            figure.legend(
                handles=lines, loc="outside lower center", ncols=column_count, frameon=False
            )
        canvas: Any = FigureCanvasAgg(figure)
        canvas.draw()
        return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _plot_measure(axes: Any, measure: str, groups: dict[str, Experiment]) -> None:
    """Draw each group's mean curve and confidence band on Matplotlib axes."""
    from matplotlib.ticker import EngFormatter

    for index, (label, group) in enumerate(groups.items()):
        trials = group.curves("trials").mean(axis=0)
        low, mean, high = group.band(measure)
        line_style = _LINE_STYLES[index // _COLOR_CYCLE_LENGTH % len(_LINE_STYLES)]
        axes.fill_between(trials, low, high, color=f"C{index}", alpha=0.2, linewidth=0)
        axes.plot(trials, mean, color=f"C{index}", linestyle=line_style, label=label)
    axes.set(title=_TITLES[measure], xlabel="Trials", xlim=(0, None))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


def experiment(
    learners: Iterable[Agent[Any, Any]],
    environment: Environment,
    trials: int | None = None,
    *,
    points: int = 50,
    csv: PathLike | None = None,
    workers: int | None = None,
) -> Experiment:
    """Train several learners in parallel, and record their learning curves.

    Parameters
    ----------
    learners : iterable of learner
        One for each run, such as ``[XCS(seed=seed) for seed in range(10)]``. They are trained in
        place. Those whose classes, settings or parts differ are summarized separately.
    environment : Environment
        The task.
    trials : int, optional
        The episodes in each run; by default the first learner's `default_trials`.
    points : int, default 50
        The number of evenly spaced measurements in each run.
    csv : str or path-like, optional
        A file for the curves, which is rewritten after each run. If the learners differ, it also
        has a ``group`` column and a column for each setting in which they do.
    workers : int, optional
        The number of threads. It does not affect the results.

    Returns
    -------
    Experiment

    Raises
    ------
    ProdsysError
        If `learners` is empty or lists a learner twice, or `csv` cannot be written.
    """
    learners = list(learners)
    if not learners or not all(isinstance(learner, Agent) for learner in learners):
        raise ProdsysError(
            "learners must be a list such as [XCS(seed=seed) for seed in range(10)], "
            f"got {format_excerpt(learners)}"
        )
    if len(set(map(id, learners))) < len(learners):
        raise ProdsysError("learners lists the same learner twice")
    if csv is not None:
        check_output(csv)
    for learner in learners:  # reports invalid settings before any run starts
        learner.learn(environment, 0)
    default_trials, differences = learners[0].default_trials, _find_differences(learners)
    trials = default_trials if trials is None else check_integer("trials", trials, 1, MAX_TRIALS)
    points = min(check_integer("points", points, 1, 100_000), trials)
    intervals = np.diff([trials * point // points for point in range(points + 1)]).tolist()
    runs: list[list[CurvePoint]] = [[] for _ in learners]
    with (
        progress.track_task("Learning", trials * len(learners)) as report_progress,
        open_executor(workers) as executor,
    ):
        listener = _RunListener(report_progress)
        try:
            futures = [
                executor.submit(_record_run, learner, environment, intervals, listener)
                for learner in learners
            ]
            for future in as_completed(futures):
                runs[futures.index(future)] = future.result()
                if csv is not None:
                    _write_curves(csv, runs, differences)
        finally:
            listener.cancelled.set()
    return Experiment(learners, runs)


class _RunListener(progress.Listener):
    """Merges the progress of all runs into one task, and stops them once `cancelled` is set."""

    def __init__(self, report_progress: progress.ProgressCallback) -> None:
        self.report_progress, self.cancelled = report_progress, threading.Event()

    def track_task(
        self, description: str, total: float | None
    ) -> AbstractContextManager[progress.ProgressCallback]:
        return nullcontext(self._forward_progress)

    def _forward_progress(self, amount: float = 1, status: str = "") -> None:
        if self.cancelled.is_set():
            raise InterruptedError
        self.report_progress(amount, status)


def _record_run(
    learner: Agent[Any, Any], environment: Environment, intervals: list[int], listener: _RunListener
) -> list[CurvePoint]:
    if not environment.compiled:  # it may keep episode state on itself
        environment = copy.deepcopy(environment)
    engine, points = learner.engine, []
    with progress.use_listener(listener):
        for point_number, trial_count in enumerate(intervals, 1):
            previous_error, previous_steps = engine.cumulative_error, learner.steps
            learner.learn(environment, trial_count)
            if environment.compiled or point_number == len(intervals):
                evaluation = environment.evaluate(learner)
            else:
                evaluation = environment.evaluate(learner, episodes=_INTERMEDIATE_EPISODES)
            error = (engine.cumulative_error - previous_error) / (learner.steps - previous_steps)
            optimal = _measure_optimal_fraction(learner, environment)
            points.append(
                CurvePoint(learner.seed, learner.trials, *evaluation, error, learner.size, optimal)
            )
    return points


def _measure_optimal_fraction(learner: Agent[Any, Any], environment: Environment) -> float | None:
    """Return %[O], the fraction of the optimal rules that are present, or None if it is unknown.

    With payoff predictions each optimal condition needs both actions, and otherwise the answer.
    """
    if not isinstance(learner, Learner) or learner.memory:
        return None
    pool = learner.engine.pool
    optimal = getattr(environment, "optimal_conditions", None)
    if not optimal or not isinstance(conditions := pool.conditions, Ternary):
        return None
    slots = np.flatnonzero(pool.population.numerosity[: pool.population.nursery])
    present = {(conditions.words[slot].tobytes(), pool.population.choice[slot]) for slot in slots}
    is_present = [
        (conditions.encode_pattern(pattern).tobytes(), action) in present
        for pattern, answer in optimal.items()
        for action in ((0, 1) if pool.credit.decision == "payoff" else (answer,))
    ]
    return sum(is_present) / len(is_present)


def _find_differences(learners: list[Agent[Any, Any]]) -> list[dict[str, str]]:
    """Return each learner's values of the options in which the learners differ.

    A default that differs only because the class or another setting does is omitted.
    """
    options = [_describe_options(learner) for learner in learners]
    option_names = [name for learner in learners for name in learner._option_names]
    names = [
        name
        for name in dict.fromkeys(["learner", *option_names])
        if len({values.get(name) for values in options}) > 1
    ]
    return [{name: values.get(name, "") for name in names} for values in options]


def _describe_options(learner: Agent[Any, Any]) -> dict[str, str]:
    options = {
        name: format_value(getattr(learner.settings, name)) for name in learner.setting_names
    }
    for role, part in getattr(learner, "parts", {}).items():
        values = [getattr(part, name, None) for name in inspect.signature(type(part)).parameters]
        arguments = [
            format_value(value) for value in values if isinstance(value, int | float | str)
        ]
        options[role] = part.stored_name + (f"({', '.join(arguments)})" if arguments else "")
    return options | {"learner": learner.name}


def _format_label(settings: dict[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items() if value)


def _write_curves(
    path: PathLike, runs: list[list[CurvePoint]], differences: list[dict[str, str]]
) -> None:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow([*CurvePoint._fields, *(["group", *differences[0]] if differences[0] else [])])
    for run, settings in zip(runs, differences, strict=True):
        labels = [_format_label(settings), *settings.values()] if settings else []
        for point in run:
            writer.writerow([*("" if x is None else format_value(x) for x in point), *labels])
    write_text(path, text.getvalue())
