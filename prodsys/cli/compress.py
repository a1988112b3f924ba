"""The `prodsys compress` and `prodsys decompress` commands, for fractal image compression."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from prodsys.cli.console import print_message
from prodsys.cli.options import OutputOption, WorkersOption, check_output
from prodsys.core.errors import ProdsysError
from prodsys.core.files import open_atomic_file


def compress_image(
    image: Annotated[Path, Argument(help="A grayscale or color image.")],
    output: OutputOption,
    max_bytes: Annotated[
        int | None,
        Option("--bytes", help="The maximum file size. [default: a 25th of the raw size]"),
    ] = None,
    workers: WorkersOption = None,
) -> None:
    """Compress an image into a partitioned IFS."""
    from prodsys import compression
    from prodsys.graphics.images import RASTER_SUFFIXES

    check_output(output, image)
    if output.suffix.lower() in RASTER_SUFFIXES:
        raise ProdsysError(
            f"cannot write {output}: the suffix is that of an image format; use .pifs"
        )
    data = compression.compress(image, max_bytes, workers=workers)
    with open_atomic_file(output) as file:
        file.write(data)
    print_message(f"wrote {output} ({len(data):,} bytes)")


def decompress_image(
    file: Annotated[Path, Argument(help="A .pifs file.")],
    output: OutputOption,
    scale: Annotated[float, Option(help="The output size relative to the original.")] = 1,
    workers: WorkersOption = None,
) -> None:
    """Decode a compressed image at any scale."""
    from prodsys import compression
    from prodsys.graphics.images import RASTER_SUFFIXES, save_image

    check_output(output, file, suffixes=RASTER_SUFFIXES)
    save_image(compression.decompress(file, scale, workers=workers), output)
    print_message(f"wrote {output}")
