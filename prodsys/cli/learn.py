"""The `prodsys learn` command, which trains on an environment or fits a table."""

import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from prodsys.cli.console import print_message
from prodsys.cli.options import (
    EncodingOption,
    OutputOption,
    SeedOption,
    WorkersOption,
    check_outputs,
    make_option,
    resolve_and_report_seed,
)
from prodsys.cli.tables import (
    TABLE_LEARNERS,
    CategoricalOption,
    DecimalOption,
    IgnoreOption,
    LabelOption,
    fit_table,
    load_task,
)
from prodsys.core.errors import ProdsysError, format_count, format_excerpt, prefix_errors
from prodsys.core.validation import check_integer

if TYPE_CHECKING:
    from prodsys.classifiers import Experiment
    from prodsys.classifiers.agents import Agent
    from prodsys.environments import Environment

_CURVE_POINT_COUNT = 50
_MAX_RUN_COUNT = 10_000


def train_learner(
    learner: Annotated[
        str,
        Argument(
            metavar="LEARNER",
            help="xcs, xcsf, ucs, zcs, holland, scs, gcs, foxcs, neural, fuzzy, elf, "
            "published (Butz and Wilson's XCS), or a saved model to resume.",
        ),
    ],
    task: Annotated[
        str, Argument(metavar="TASK", help="mux11, maze4, a maze's file, a CSV, CartPole-v1 ...")
    ],
    output: OutputOption,
    trials: Annotated[int | None, Option(help="Episodes. [default: by the task's size]")] = None,
    runs: Annotated[int, Option(help="The number of seeds to run. The best is saved.")] = 1,
    seed: SeedOption = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="A setting or a part.")
    ] = None,
    curves: Annotated[Path | None, make_option("FILE", "A CSV of the learning curves.")] = None,
    plot: Annotated[Path | None, make_option("FILE", "A picture of the learning curves.")] = None,
    policy: Annotated[
        Path | None, make_option("FILE", "A picture of the moves learned in a maze.")
    ] = None,
    label: LabelOption = None,
    compact: Annotated[
        bool, Option("--compact", help="For a table, fit a short decision list.")
    ] = False,
    ignore: IgnoreOption = None,
    categorical: CategoricalOption = None,
    decimal: DecimalOption = None,
    encoding: EncodingOption = None,
    workers: WorkersOption = None,
) -> None:
    """Train a classifier system on a task, and save its rules. Ctrl-C saves them too."""
    from prodsys.classifiers import draw_policy
    from prodsys.environments import Maze
    from prodsys.graphics.images import RASTER_SUFFIXES, save_image

    # Check the outputs first, so that a bad path does not waste a training run.
    outputs = output, curves, plot, policy
    check_outputs(
        [learner, task], outputs, ([".rules"], [".csv"], RASTER_SUFFIXES, RASTER_SUFFIXES)
    )
    options = dict(map(_parse_setting, settings or []))
    regression = TABLE_LEARNERS.get(learner.lower())
    environment = load_task(
        task,
        label,
        regression,
        ignore=ignore,
        categorical=categorical,
        decimal=decimal,
        encoding=encoding,
    )
    if label is not None and learner.lower() in TABLE_LEARNERS:
        if runs != 1 or curves or plot or policy:
            raise ProdsysError(
                "a table is fitted once, with no --runs, --curves, --plot or --policy"
            )
        fit_table(environment, output, seed, options, compact=compact, trials=trials)
        return
    if compact:
        raise ProdsysError("--compact is for a table with --label, and xcs, ucs or xcsf")
    if policy and not isinstance(environment, Maze):
        raise ProdsysError("--policy draws a maze, and the task is not one")

    learners = _create_learners(learner, runs, seed, options)
    point_count = _CURVE_POINT_COUNT if curves or plot else 1
    result = _train_and_save(
        learners,
        environment,
        output,
        trials=trials,
        points=point_count,
        csv=curves,
        workers=workers,
    )
    if plot:
        save_image(result.plot(), plot)
    if policy and isinstance(environment, Maze):
        save_image(draw_policy(environment, result.best), policy)


def _parse_setting(assignment: str) -> tuple[str, Any]:
    """Parse NAME=VALUE, where the value is a Boolean, the name of a part, or a number."""
    from prodsys.core.expressions.evaluator import parse_number
    from prodsys.core.notation import parse_bool

    name, _, value = (part.strip() for part in assignment.partition("="))
    if not value or name.lower() == "seed":
        raise ProdsysError(
            f"--set takes NAME=VALUE, such as memory=1, not {format_excerpt(assignment)}"
        )
    key = name.lower().replace("-", "_")
    with prefix_errors(name):
        if value.lower() in ("yes", "no", "true", "false"):
            return key, parse_bool(value)
        return key, value if value.isalpha() else parse_number(value)


def _create_learners(
    name: str, runs: int, seed: int | None, options: dict[str, Any]
) -> list["Agent[Any, Any]"]:
    from prodsys.classifiers.agents import LEARNER_CLASSES, Agent

    if name.isalnum():  # the path of a saved model has a suffix
        learner_class, first_seed = LEARNER_CLASSES.lookup(name), resolve_and_report_seed(seed)
        return [
            learner_class(seed=first_seed + index, **options)
            for index in range(check_integer("runs", runs, 1, _MAX_RUN_COUNT))
        ]
    if runs != 1 or seed is not None:
        raise ProdsysError("a saved model has its own random state, and takes no --seed or --runs")
    return [Agent.load(name, **options)]


def _train_and_save(
    learners: list["Agent[Any, Any]"], environment: "Environment", output: Path, **options: Any
) -> "Experiment":
    """Run the experiment, and save the best learner or, after Ctrl-C, the most trained one."""
    from prodsys.classifiers import experiment

    try:
        result = experiment(learners, environment, **options)
    except KeyboardInterrupt:
        most_trained = max(learners, key=lambda learner: learner.trials)
        if most_trained.trials:
            most_trained.save(output)
            trials = format_count(most_trained.trials, "trial")
            print_message(f"interrupted after {trials}; wrote {output}, which can resume")
        raise Exit(128 + signal.SIGINT) from None
    result.best.save(output)
    _print_summary(result, environment)
    note = f" (the best run, seed {result.best.seed})" if len(learners) > 1 else ""
    print_message(f"wrote {output}{note}")
    return result


def _print_summary(result: "Experiment", environment: "Environment") -> None:
    for *_, last in result.runs:
        summary = [format_count(last.trials, "trial"), format_count(last.rules, "rule")]
        if environment.supervised and environment.actions:
            summary.append(f"{last.score:.2%} correct")
        else:
            summary.append(f"score {last.score:.4g}")
        if environment.max_steps > 1:
            summary.append(f"{last.mean_steps:.4g} steps per episode")
            summary.append(f"{last.capped:.0%} truncated at {environment.max_steps} steps")
        print(f"seed {last.seed}: {', '.join(summary)}")
