"""The lookup of the formula, IFS or L-system that a `.par` entry names."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.files import read_text
from prodsys.formats.fractint import formulas
from prodsys.formats.fractint.blocks import Block, iter_blocks
from prodsys.formats.fractint.parameter_set import ParameterSet, is_parameter_set

_SAVED_NAME_LENGTH = 18  # Fractint saves only the first characters of a name


def find_definition(
    parameters: ParameterSet, embedded: list[Block], name_key: str, file_key: str, suffix: str
) -> Block:
    """Search the named file, then the `.par` file itself, then its neighbors with `suffix`."""
    name, file_name = parameters.take(name_key), parameters.take(file_key)
    if not name:
        raise ProdsysError(f"the setting {name_key} is missing")

    def iter_file_blocks(path: Path | None) -> Iterator[Block]:
        yield from iter_blocks(read_text(path)) if path else ()

    named = iter_file_blocks(parameters.find_file(file_name, suffix) if file_name else None)
    neighbors = chain.from_iterable(map(iter_file_blocks, parameters.iter_files(suffix)))
    for block in chain(named, embedded, neighbors):
        full_name = formulas.get_name(block).lower()
        if name in (full_name, full_name[:_SAVED_NAME_LENGTH]) and not is_parameter_set(block):
            return block
    raise ProdsysError(
        f"cannot find {name_key} {format_excerpt(name)}; put "
        f"{format_excerpt(file_name) if file_name else f'its {suffix} file'} next to the .par file"
    )
