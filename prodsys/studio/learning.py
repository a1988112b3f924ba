"""The runs of the Learn screen on built-in tasks and on tables, and queries of their rules."""

import re
import shlex
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

import prodsys as ps
from prodsys import classifiers, environments
from prodsys.studio import storage
from prodsys.studio.jobs import collect_notices
from prodsys.studio.messages import format_count
from prodsys.studio.previews import encode_image
from prodsys.studio.runs import Run, Snapshot

MAX_LISTED_RULES = 200

_POINT_COUNT = 50  # of a task's learning curve
_MIN_POINT_SECONDS = 0.06  # small tasks would end before a curve could be seen to rise
_EXAMPLE_COUNT = 100  # the inputs that the user can try
_MAZE_CELL_PIXELS, _MAX_MAZE_PIXELS = 64, 900
_TEST_FRACTION = 0.2  # of a table's rows, which are held out to score the curve
_MIN_TEST_ROWS, _MIN_TRAINING_ROWS = 5, 10
_SUBSET_DIVISORS = (27, 9, 3, 1)  # each fit of the curve has three times the rows of the last

_NUMBER_FORMATS = {
    "prediction": "{:z,.1f}",
    "weight": "{:.3g}",
    "rows": "{:,.0f}",
    "right": "{:,.0f}",
}

# The fields that stand for the command's options, which the reader's messages name.
OPTION_LABELS = {
    "ignore": "Columns to ignore",
    "categorical": "Categorical columns",
    "decimal": "Decimal mark",
    "encoding": "Text encoding",
}

_parse_model = lru_cache(maxsize=4)(ps.parse)


def run_learning(run: Run) -> str:
    """Train on the `task` of the snapshot, or fit its table."""
    with ps.cancel_on(run.stop_event):
        return _fit_table(run) if "path" in run.snapshot else _train_agent(run)


def _train_agent(run: Run) -> str:
    """Train for `trials` more, from the snapshot's model if it has one."""
    settings, task = run.snapshot, environments.named(run.snapshot["task"])
    learner_class = getattr(classifiers, settings["learner"])
    if "model" in settings:
        agent = learner_class.from_system(ps.parse(settings["model"]))
    else:
        agent = learner_class(seed=settings["seed"])
    run.publish(**_describe_task(task))
    point_count = min(_POINT_COUNT, settings["trials"])
    for trial_count in np.diff(np.linspace(0, settings["trials"], point_count + 1).round()):
        start_time = time.monotonic()
        value, description = _evaluate_agent(agent.learn(task, int(trial_count)), task)
        status = format_count(agent.trials, "trial")
        run.publish(
            **_describe_model(agent.system),
            **description,
            curve=[*run.snapshot.get("curve", []), [agent.trials, value]],
            progress=run.snapshot["progress"] + trial_count / settings["trials"],
            status=status,
            trained_trials=agent.trials,
            can_continue=True,
        )
        if run.stop_event.wait(_MIN_POINT_SECONDS - (time.monotonic() - start_time)):
            return f"Stopped after {status}"
    return f"Finished after {status}"


def _describe_task(task: Any) -> Snapshot:
    """Return a task's example inputs and axis titles, and a maze's layout."""
    if not isinstance(task, environments.Maze):
        inputs = _describe_inputs(task.inputs, task.sample(_EXAMPLE_COUNT))
        return inputs | {"axis_titles": ["trials", "% correct"]}
    return _describe_inputs(task.inputs, task.observations) | {
        "axis_titles": ["trials", "steps to food"],
        "cells": task.cells.tolist(),
        "grid_shape": task.grid.shape,
        "cell_pixels": _compute_cell_pixels(task),
    }


def _evaluate_agent(agent: Any, task: Any) -> tuple[float, Snapshot]:
    """Return the curve's next value, with its `summary` and a maze's `policy` picture."""
    evaluation = task.evaluate(agent)
    if not isinstance(task, environments.Maze):
        percentage = round(100 * evaluation.score, 2)
        return percentage, {"summary": f"{percentage:g}% correct"}
    mean_steps = round(evaluation.mean_steps, 2)
    height, width = (_compute_cell_pixels(task) * side for side in task.grid.shape)
    return mean_steps, {
        "summary": f"{mean_steps:g} steps to food (optimum {task.optimal_steps:.2f})",
        "policy": encode_image(classifiers.draw_policy(task, agent, (width, height), margin=0)),
    }


def _compute_cell_pixels(maze: environments.Maze) -> int:
    return int(min(_MAZE_CELL_PIXELS, _MAX_MAZE_PIXELS // max(maze.grid.shape)))


def _fit_table(run: Run) -> str:
    """Score fits of growing subsets on held-out rows. Then fit all rows, as the command does."""
    settings = run.snapshot
    with collect_notices() as notices, _reword_errors():
        table = ps.read_table(settings["path"], settings["label"], **settings["csv_options"])
    order = np.random.default_rng(settings["seed"]).permutation(len(table.rows))
    test_indices, training_indices = np.split(order, [int(_TEST_FRACTION * len(order))])
    subset_sizes = _list_subset_sizes(len(training_indices), len(test_indices))
    unit = "% correct" if table.actions else "% of the variance"
    run.publish(
        **_describe_inputs(table.inputs, table.rows[order[:_EXAMPLE_COUNT]]),
        notices=[*map(_replace_option_names, notices)],
        axis_titles=["training rows", unit],
        summary="Learning curve" if subset_sizes else "Too few rows to hold some out",
    )

    def fit_model(subset: environments.Table) -> Any:
        run.publish(status=f"Learning from {len(subset.rows):,} rows")
        return classifiers.fit_rules(subset, settings["seed"], compact=settings["compact"]).system

    for size in subset_sizes:
        model = fit_model(_select_rows(table, training_indices[:size]))
        value = round(100 * _select_rows(table, test_indices).score(model), 1)
        run.publish(
            **_describe_model(model),
            curve=[*run.snapshot.get("curve", []), [size, value]],
            summary=f"{value:g}{unit} on {len(test_indices):,} held-out rows",
            progress=run.snapshot["progress"] + size / (sum(subset_sizes) + len(order)),
        )
    run.publish(**_describe_model(fit_model(table)))
    return f"Finished: the rules are fitted to all {len(order):,} rows"


def _list_subset_sizes(training_row_count: int, test_row_count: int) -> list[int]:
    """Return the number of training rows at each point of a table's curve."""
    if test_row_count < _MIN_TEST_ROWS:
        return []
    sizes = (training_row_count // divisor for divisor in _SUBSET_DIVISORS)
    return [size for size in sizes if size >= _MIN_TRAINING_ROWS]


def _select_rows(table: environments.Table, indices: Any) -> environments.Table:
    """Return some rows of `table`, with all its inputs and classes."""
    rows, labels = [*map(table.inputs.decode, table.rows[indices])], table.labels[indices]
    if table.actions:
        labels = np.array(table.actions, object)[labels.astype(int)]
    return environments.Table(rows, labels, inputs=table.inputs, actions=table.actions)


def _describe_inputs(inputs: environments.Inputs, rows: Iterable[Any]) -> Snapshot:
    fields = [{"name": x.name, "is_bit": x.bit, "categories": x.categories} for x in inputs]
    return {"fields": fields, "examples": [*map(inputs.decode, rows)]}


def _describe_model(model: ps.Classifier) -> Snapshot:
    return {
        "model": model.to_text(),
        "rules": _tabulate_rules(model, range(len(model.rules))) + _tabulate_default(model),
        "rule_count": len(model.rules),
        "used_names": sorted(model.used_input_names),
    }


def _tabulate_rules(model: ps.Classifier, indices: Iterable[int]) -> list[dict[str, Any]]:
    rows = []
    for index in [*indices][:MAX_LISTED_RULES]:
        rule = model.rules[index]
        values: dict[str, Any] = {"weight": rule.weight} | dict(rule.attributes)
        names = [name for name in _NUMBER_FORMATS if values.get(name) is not None]
        rows.append(
            {"number": index + 1, "condition": str(rule.condition), "action": str(rule.result)}
            | {name: _NUMBER_FORMATS[name].format(float(values[name])) for name in names}
        )
    return rows


def _tabulate_default(model: ps.Classifier) -> list[dict[str, Any]]:
    row = {"number": "", "condition": "otherwise", "action": str(model.default)}
    return [row] if model.decision == "first" else []


def compute_match_set(model_text: str, row: list[Any]) -> tuple[Any, int, list[dict[str, Any]]]:
    """Return the prediction for `row`, the number of matching rules, and the first of them."""
    model = _parse_model(model_text)
    indices = np.flatnonzero(model.matches([row], gaps=True)[0]).tolist()
    prediction = model.predict([row], gaps=True).tolist()[0]
    if model.decision != "first":  # the action set leads
        indices.sort(key=lambda index: model.rules[index].result != prediction)
    rules = _tabulate_rules(model, indices)
    return prediction, len(indices), rules or _tabulate_default(model)


def read_column_names(path: Path, encoding: str | None) -> list[str]:
    """Return the names in the header of the CSV file at `path`."""
    with _reword_errors():
        names = ps.read_column_names(path, encoding=encoding)
    if len(names) < 2:
        raise ps.ProdsysError(f"a table needs two named columns, and {path.name} has {len(names)}")
    return names


def _replace_option_names(message: str) -> str:
    pattern = rf"(?<= )--({'|'.join(OPTION_LABELS)})\b"
    return re.sub(pattern, lambda match: f"“{OPTION_LABELS[match[1]]}”", message)


@contextmanager
def _reword_errors() -> Iterator[None]:
    try:
        yield
    except ps.ProdsysError as error:
        raise ps.ProdsysError(_replace_option_names(str(error))) from error


def store_sample_table() -> Path:
    """Write a synthetic table of loan decisions, which follow two rules with 3% noise."""
    rng, lines = np.random.default_rng(1), ["age,income,home,granted"]
    for _ in range(600):
        age, income = rng.integers(18, 70), 1000 * rng.integers(15, 90)
        home = rng.choice(["owns", "rents", "shares"])
        is_granted = (income > 65_000 or (age > 30 and home == "owns")) != (rng.random() < 0.03)
        lines.append(f"{age},{income},{home},{'yes' if is_granted else 'no'}")
    return storage.store_files({"loans.csv": "\n".join(lines).encode()})[0]


def format_code(snapshot: Snapshot) -> dict[str, str]:
    """Return the command and the Python of a run, by title."""
    if "path" in snapshot:
        return _format_table_code(snapshot)
    seed = snapshot["seed"]
    learner, task, trials = snapshot["learner"], snapshot["task"], snapshot["trained_trials"]
    return {
        "Command": f"prodsys learn {learner.lower()} {task} --trials {trials} --seed {seed} "
        "-o model.rules",
        "Python": f"from prodsys.classifiers import {learner}\n"
        "from prodsys.environments import named\n\n"
        f'agent = {learner}(seed={seed}).learn(named("{task}"), trials={trials})\n'
        'agent.save("model.rules")',
    }


def _format_table_code(snapshot: Snapshot) -> dict[str, str]:
    name, seed, compact = Path(snapshot["path"]).name, snapshot["seed"], snapshot["compact"]
    options = {"label": snapshot["label"]}
    options |= {key: value for key, value in snapshot["csv_options"].items() if value}
    arguments = [f"./{name}"]
    for key, value in options.items():
        arguments += [f"--{key}={item}" for item in (value if isinstance(value, list) else [value])]
    if compact:
        arguments.append("--compact")
    keywords = ", ".join(f"{key}={value!r}" for key, value in options.items())
    return {
        "Command": f"prodsys learn xcs {shlex.join(arguments)} --seed {seed} -o model.rules",
        "Python": "import prodsys as ps\nfrom prodsys.classifiers import fit_rules\n\n"
        f"table = ps.read_table({name!r}, {keywords})\n"
        f'fit_rules(table, seed={seed}, compact={compact}).system.save("model.rules")',
    }
