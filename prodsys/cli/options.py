"""The options and checks that several commands share."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from prodsys.cli.console import print_message
from prodsys.core import files
from prodsys.core.errors import ProdsysError

SourceArgument = Annotated[str, Argument(metavar="SOURCE", help="A preset's name, or a file.")]
OutputOption = Annotated[Path, Option("--output", "-o", help="The file to write.")]
EntryOption = Annotated[
    str | None, Option("--entry", metavar="NAME", help="The name or index of a system in the file.")
]
SeedOption = Annotated[
    int | None, Option(help="The random seed. [default: a random one, which is printed]")
]
EncodingOption = Annotated[
    str | None, Option(metavar="NAME", help="The text encoding, such as shift_jis or cp1251.")
]
ViewFileOption = Annotated[
    Path | None,
    Option(metavar="FILE", help="A cpfg model's view. [default: the .v file beside it]"),
]
WorkersOption = Annotated[int | None, Option(help="Threads to use. [default: all cores]")]
SchedulerOption = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]


def make_option(metavar: str, help_text: str) -> Any:
    """Return an option whose value is called `metavar` in the help."""
    return Option(metavar=metavar, help=help_text)


def resolve_and_report_seed(seed: int | None) -> int:
    """Return `seed`, or choose a random one and print it."""
    from prodsys.core.randomness import resolve_seed

    resolved = resolve_seed(seed)
    if seed is None:
        print_message(f"seed: {resolved}")
    return resolved


def check_output(
    output: Path, *inputs: files.PathLike | None, suffixes: Collection[str] = ()
) -> None:
    """Reject an `output` that is one of the `inputs`, is unwritable, or has another suffix."""
    files.check_output(output)
    if suffixes and output.suffix.lower() not in suffixes:
        raise ProdsysError(f"cannot write {output}: its name must end in {' or '.join(suffixes)}")
    for path in filter(None, inputs):
        # Unlike those of Path, these functions accept a name that is too long for a file.
        both_exist = os.path.exists(path) and output.exists()  # noqa: PTH110
        is_same_file = both_exist and output.samefile(path)
        if is_same_file or os.path.realpath(output) == os.path.realpath(path):
            raise ProdsysError(
                f"cannot write {output}: this command also uses it as an input or another output"
            )


def check_outputs(
    inputs: Sequence[str], outputs: Sequence[Path | None], suffixes: Sequence[Collection[str]]
) -> None:
    """Check each given output against its allowed `suffixes`, the inputs and the other outputs."""
    for index, (output, allowed) in enumerate(zip(outputs, suffixes, strict=True)):
        if output:
            check_output(output, *inputs, *outputs[:index], suffixes=allowed)
