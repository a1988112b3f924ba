"""The `prodsys dataset` command, which writes labelled images of random fractals."""

from pathlib import Path
from typing import Annotated

from typer import Option

from prodsys.cli.console import print_message
from prodsys.cli.options import SchedulerOption, SeedOption, WorkersOption, resolve_and_report_seed
from prodsys.core.errors import format_count


def generate_dataset(
    output: Annotated[Path, Option("--output", "-o", help="A new or empty directory.")],
    classes: Annotated[int, Option(help="The number of random systems.")] = 100,
    images: Annotated[int, Option(help="The number of images per system.")] = 100,
    size: Annotated[str, Option(metavar="N|WxH", help="In pixels.")] = "224",
    color: Annotated[bool, Option("--color", help="Random colours instead of grey.")] = False,
    seed: SeedOption = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Write labelled images of random fractals, for pre-training vision models."""
    from prodsys.ifs.datasets import write_dataset

    write_dataset(
        output,
        classes,
        images,
        size=size,
        color=color,
        seed=resolve_and_report_seed(seed),
        workers=workers,
        scheduler=scheduler,
    )
    print_message(f"wrote {format_count(classes * images, 'image')} in {output}")
