"""The command table, and the conversion of errors to messages and exit codes."""

import io
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

import prodsys as ps
from prodsys.cli import browse, compress, dataset, evolve, learn, predict, render, studio
from prodsys.cli.console import TerminalListener, print_message
from prodsys.core.interrupts import handle_interrupts
from prodsys.core.progress import use_listener

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

app.command("list")(browse.list_names)
app.command("show")(browse.show_system)
app.command("render")(render.render_system)
app.command("studio")(studio.open_studio)
app.command()(evolve.evolve)
app.command("learn")(learn.train_learner)
app.command("predict")(predict.predict_table)
app.command("dataset")(dataset.generate_dataset)
app.command("compress")(compress.compress_image)
app.command("decompress")(compress.decompress_image)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"prodsys {ps.__version__}")
        raise typer.Exit


@app.callback()
def parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Render fractals and plants, evolve their rules, and train classifier systems.

    Any command takes --limit NAME=N, which raises or lowers a size limit.
    """


def run_command(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit code."""
    listener = TerminalListener()
    try:
        arguments, limits = _extract_limits(arguments)
        with (
            ps.limits(**limits),
            use_listener(listener),
            warnings.catch_warnings(),
            handle_interrupts(),
        ):
            warnings.showwarning = lambda message, *_: listener.show_notice(f"warning: {message}")
            try:
                app(arguments, prog_name="prodsys", obj=limits)
            finally:
                sys.stdout.flush()
    except ps.ProdsysError as error:
        print_message(f"error: {error}")
        return 1
    except OSError as error:  # standard output is a full disk or a closed pipe
        if not isinstance(error, BrokenPipeError):
            print_message(f"error: {error}")
        sys.stdout = io.StringIO()  # so that Python does not flush it again at exit
        return 1
    except MemoryError:
        print_message("error: out of memory; try a smaller size or fewer steps")
        return 1
    except SystemExit as exit_request:
        return int(exit_request.code or 0)
    return 0


def _extract_limits(arguments: Sequence[str]) -> tuple[list[str], dict[str, float]]:
    """Remove each ``--limit``, which may precede or follow the command name, and parse it."""
    remaining, limits = [], {}
    tokens = iter(arguments)
    for token in tokens:
        option, _, assignment = token.partition("=")
        if option != "--limit":
            remaining.append(token)
            continue
        name, _, number = (assignment or next(tokens, "")).partition("=")
        try:
            limits[name] = float(number)
        except ValueError:
            raise ps.ProdsysError("--limit takes NAME=N, as in --limit modules=1e9") from None
    return remaining, limits
