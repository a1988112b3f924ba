"""Locating the files of a model, which must lie in its directory tree."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from prodsys.core.errors import ProdsysError, format_excerpt
from prodsys.core.files import read_text, resolve_local_path

# The files in which vlab, L-studio or a user records the command line, in lower case.
_COMMAND_FILES = ("specifications", "lsspecifications", "command.txt")
_CONTROL_PANEL_STEM = "panel"  # vlab's `panel.v` edits a view, and is none itself


class MissingFileError(ProdsysError):
    """A model or a view names a file that does not exist."""


@dataclass(frozen=True)
class ModelFiles:
    """The files beside a model or a view. `path` is None for a model given as text."""

    path: Path | None

    def resolve_name(self, name: str) -> Path:
        """Return the file that a model or a view calls `name`, in any letter case."""
        if self.path is None:
            raise ProdsysError(
                f"the file {format_excerpt(name)} is needed; load the model from its directory"
            )
        path = resolve_local_path(name, root := self.path.parent)
        with suppress(OSError):  # such as a name that is too long
            if not path.exists():
                siblings = sorted(path.parent.iterdir())
                path = next((p for p in siblings if p.name.lower() == path.name.lower()), path)
                path = resolve_local_path(str(path), root)
            if path.is_file():
                return path
        raise MissingFileError(f"there is no file {format_excerpt(name)} in {root.resolve()}")

    def find_companions(self, *suffixes: str) -> list[Path]:
        """Return the candidates for the model's file with one of `suffixes`.

        They are those in its command line, or else those with its stem, or else all.
        """
        if self.path is None:
            return []
        paths = [path for path in self._siblings if path.suffix.lower() in suffixes]
        arguments = [word.lower() for word in self.command]
        paths = (
            [path for path in paths if path.name.lower() in arguments]
            or [path for path in paths if path.stem.lower() == self.path.stem.lower()]
            or [path for path in paths if path.stem.lower() != _CONTROL_PANEL_STEM]
        )
        return [self.resolve_name(path.name) for path in paths]

    @cached_property
    def command(self) -> list[str]:
        """The words of the recorded command line that runs cpfg on the model, if there is one."""
        for path in self._siblings:
            if self.path and path.name.lower() in _COMMAND_FILES:
                for line in read_text(self.resolve_name(path.name)).splitlines():
                    if "cpfg" in line and self.path.name in line.split():
                        return line.split()
        return []

    @cached_property
    def _siblings(self) -> list[Path]:
        paths = self.path.parent.glob("[!.]*") if self.path else []
        return sorted(path for path in paths if path.is_file())
