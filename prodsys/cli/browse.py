"""The `prodsys list` and `prodsys show` commands, which print presets and files."""

from typing import Annotated

from typer import Argument

import prodsys as ps
from prodsys.cli.options import EncodingOption, EntryOption, SourceArgument, ViewFileOption


def list_names(
    file: Annotated[str | None, Argument(metavar="[FILE]")] = None, encoding: EncodingOption = None
) -> None:
    """List the presets, or the entries of a file."""
    if file is not None:
        print(*ps.entries(file, encoding=encoding), sep="\n")
        return
    presets = ps.list_presets()
    width = max(len(preset.name) for preset in presets)
    for preset in presets:
        print(f"{preset.name:{width}}  {preset.kind:10}  {preset.description}")


def show_system(
    source: SourceArgument,
    entry: EntryOption = None,
    encoding: EncodingOption = None,
    view_file: ViewFileOption = None,
) -> None:
    """Print a system's rules, followed by a summary as comments."""
    system = ps.load(source, entry, encoding=encoding, view_file=view_file)
    print(system.to_text())
    for name, value in system.facts().items():
        print(f"# {name}: {value}".replace("\n", "\n# "))  # as comments, so that the output loads
