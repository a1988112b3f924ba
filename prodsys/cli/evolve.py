"""The `prodsys evolve` command: it loads a target, calls `prodsys.evolve` and saves the result."""

import os
import signal
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import prodsys as ps
from prodsys.cli.console import print_message
from prodsys.cli.options import (
    EncodingOption,
    OutputOption,
    SchedulerOption,
    SeedOption,
    WorkersOption,
    check_outputs,
    make_option,
)
from prodsys.cli.tables import (
    CategoricalOption,
    DecimalOption,
    IgnoreOption,
    LabelOption,
    load_task,
)
from prodsys.core.errors import ProdsysError, format_count, make_unknown_name_error
from prodsys.core.files import write_text
from prodsys.core.interrupts import defer_interrupts

if TYPE_CHECKING:
    from prodsys.evolution import Result

_CLASS_NAMES = {"ifs": "IFS", "lsystem": "LSystem", "flame": "Flame", "classifier": "Classifier"}
_WORD_FILE_SUFFIXES = (".txt", ".csv", ".tsv", "")
_STOP_VERBS = {"solved": "solved", "interrupt": "interrupted", "error": "stopped"}


def evolve(
    kind: Annotated[str, Argument(metavar="KIND", help="ifs, lsystem, flame or classifier.")],
    sources: Annotated[
        list[str],
        Argument(
            metavar="TARGET...",
            help="A picture, a .npy density, a .txt of words, traits (light,height) or a task. "
            "Several pictures of one species give a stochastic lsystem.",
        ),
    ],
    output: OutputOption,
    seconds: Annotated[float | None, Option(help="The budget in seconds. [default: 30]")] = None,
    generations: Annotated[int | None, Option(help="The budget in generations.")] = None,
    evaluations: Annotated[int | None, Option(help="The budget in evaluations.")] = None,
    seed: SeedOption = None,
    start: Annotated[
        list[str] | None, Option(metavar="SOURCE", help="A system to start from; repeatable.")
    ] = None,
    freeze: Annotated[
        list[str] | None, Option(metavar="PART", help="Keep a rule or a setting of the start.")
    ] = None,
    compare: Annotated[
        Path | None, make_option("FILE", "Draw the target beside the result.")
    ] = None,
    plot: Annotated[Path | None, make_option("FILE", "Plot the scores and the front.")] = None,
    animate: Annotated[
        Path | None, make_option("FILE", "Animate the run, as GIF, WebP or MP4.")
    ] = None,
    checkpoint: Annotated[
        Path | None, make_option("FILE", "Store the run in this file, and resume from it.")
    ] = None,
    dark: Annotated[
        bool | None, Option("--dark/--light", help="The shape's tone, if it is ambiguous.")
    ] = None,
    label: LabelOption = None,
    ignore: IgnoreOption = None,
    categorical: CategoricalOption = None,
    decimal: DecimalOption = None,
    encoding: EncodingOption = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Evolve rules for pictures, a list of words or a task. Ctrl-C keeps the best so far."""
    start_time = time.monotonic()
    kind = _parse_kind(kind)
    starts = [_load_start(source, kind) for source in start or ()]
    _check_outputs([*sources, *(start or ())], output, compare, plot, animate, checkpoint)
    if len(sources) > 1 and (kind != "lsystem" or any(map(_is_word_file, sources))):
        raise ProdsysError(
            f"only the pictures of an lsystem can be several targets, got {', '.join(sources[:3])}"
        )
    table_options: dict[str, Any] = {
        "ignore": ignore,
        "categorical": categorical,
        "decimal": decimal,
    }
    if kind == "classifier":
        task = load_task(sources[0], label, encoding=encoding, **table_options)
        target = ps.targets.Behaviour(task)
    elif label or any(table_options.values()):
        raise ProdsysError("--label and the other options of a table need the kind classifier")
    else:
        target = _load_target(kind, sources, dark, encoding)
    is_segmented = kind != "flame" and isinstance(target, ps.targets.Image | ps.targets.Examples)
    if dark is not None and not is_segmented:
        raise ProdsysError("--dark and --light are for a picture, and the kind ifs or lsystem")

    if seconds is not None and seconds > 0:  # loading the target counts toward the budget
        seconds -= min(time.monotonic() - start_time, seconds / 2)
    result = _evolve_and_save(
        starts or getattr(ps, _CLASS_NAMES[kind]),
        target,
        output,
        seconds=seconds,
        generations=generations,
        evaluations=evaluations,
        seed=seed,
        frozen=freeze,
        checkpoint=checkpoint,
        workers=workers,
        scheduler=scheduler,
    )
    for path, write in ((plot, result.plot), (compare, result.compare), (animate, result.animate)):
        if path:
            write(path)
            print_message(f"wrote {path}")
    if result.stopped_by == "interrupt":
        raise Exit(128 + signal.SIGINT)


def _parse_kind(text: str) -> str:
    if (kind := text.lower().replace("-", "")) not in _CLASS_NAMES:
        raise make_unknown_name_error("kind", text, _CLASS_NAMES)
    return kind


def _load_start(source: str, kind: str) -> Any:
    if (system := ps.load(source)).kind != kind:
        raise ProdsysError(f"{source} is of kind {system.kind}, not {kind}")
    return system


def _check_outputs(inputs: list[str], *outputs: Path | None) -> None:
    """Check the paths of the rules, comparison, plot, animation and checkpoint, in that order."""
    from prodsys.evolution.figures import PLOT_SUFFIXES
    from prodsys.graphics.animation import ANIMATION_SUFFIXES
    from prodsys.graphics.images import RASTER_SUFFIXES

    formats = ([".rules"], RASTER_SUFFIXES, PLOT_SUFFIXES, ANIMATION_SUFFIXES, ())
    check_outputs(inputs, outputs, formats)


def _is_word_file(source: str) -> bool:
    return Path(source).suffix.lower() in _WORD_FILE_SUFFIXES


def _load_target(kind: str, sources: list[str], dark: bool | None, encoding: str | None) -> Any:
    from prodsys.evolution.targets.density import read_array

    source = sources[0]
    # Unlike Path.exists, os.path.exists does not raise on an overlong name.
    names_traits = kind == "lsystem" and not (Path(source).suffix or os.path.exists(source))  # noqa: PTH110
    if kind == "lsystem" and _is_word_file(source) and not names_traits:
        return ps.targets.Words.read(source, encoding)
    if encoding:
        raise ProdsysError("--encoding is for a table or a file of words")
    if names_traits:
        return ps.targets.Traits(*source.split(","))
    pictures: list[Any] = [
        read_array(path) if path.lower().endswith(".npy") else path for path in sources
    ]
    if len(pictures) > 1:
        return ps.targets.Examples(pictures, dark=dark)
    if kind == "ifs" and not isinstance(pictures[0], str):
        return ps.targets.Density(pictures[0])
    image = ps.targets.Image(pictures[0], dark=dark)
    if kind != "flame":  # a flame fits the whole picture, which may have no foreground
        print_message(f"the shape covers {image.touched.mean():.1%} of the picture")
    return image


def _evolve_and_save(start: Any, target: Any, output: Path, **options: Any) -> "Result":
    """Call `prodsys.evolve`, and save the best system even if the run ends with an error."""
    with defer_interrupts():  # no signal may fall between the end of the run and the save
        try:
            result = ps.evolve(start, target, **options)
        except Exception as error:
            if hasattr(error, "result"):
                _save_result(error.result, output)
            raise
        _save_result(result, output)
    return result


def _save_result(result: "Result", output: Path) -> None:
    """Write the best system with its seed and score as comments, and print a summary."""
    from prodsys.core.documents import END_MARK
    from prodsys.evolution.targets.base import format_score

    score, end = f"score {format_score(result.score)}", f"{END_MARK}\n"
    warning = f"# Warning: {result.warning}\n" if result.warning else ""
    comment = f"# Evolved with seed {result.seed}: {score}\n{warning}"
    write_text(output, f"{result.best.to_text().removesuffix(end)}{comment}{end}")
    work = f"generation {result.generations:,} and {format_count(result.evaluations, 'evaluation')}"
    failures = f" ({result.failures:,} failed)" if result.failures else ""
    print_message(f"{_STOP_VERBS.get(result.stopped_by, 'finished')} after {work}{failures}")
    print_message(f"wrote {output}")
    print(f"{score}, rules: {len(result.best.rules)}", flush=True)
    if result.warning:
        print_message(f"warning: {result.warning}")
