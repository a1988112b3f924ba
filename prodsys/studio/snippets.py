"""The Python code and the shell command that reproduce an export."""

import json
import re
import shlex
from collections.abc import Mapping
from typing import Any

from prodsys.studio.documents import Document, is_preset


def create_file_name(document: Document, suffix: str) -> str:
    """Return a file name for `document` that needs no quoting and is not an option."""
    return (re.sub(r"[^\w-]+", "-", document.name)[:60].strip("-") or "untitled") + suffix


def format_python(document: Document, suffix: str, options: Mapping[str, Any]) -> str:
    """Return a script that exports `document` with `options`."""
    if is_preset(document):
        loading = f'ps.load("{document.name}")'
    else:
        text = document.text.removesuffix("\n").replace("\\", "\\\\").replace('"""', r"\"\"\"")
        loading = f'ps.parse("""\\\n{text}\n""")'
    keywords = "".join(f", {name}={json.dumps(value)}" for name, value in options.items())
    export = f'ps.export(system, "{create_file_name(document, suffix)}"{keywords})'
    return f"import prodsys as ps\n\nsystem = {loading}\n{export}\n"


def format_command(document: Document, suffix: str, options: Mapping[str, Any]) -> str:
    """Return a POSIX shell command that exports `document`, and writes no other file."""
    source = document.name if is_preset(document) else "/dev/stdin"
    words = ["prodsys", "render", source, "-o", create_file_name(document, suffix)]
    for name, value in options.items():
        words += [f"--{name.replace('_', '-')}", str(value)]
    if is_preset(document):
        return shlex.join(words)
    text, delimiter = document.text.removesuffix("\n"), "RULES"
    while delimiter in text:
        delimiter += "_END"
    return f"{shlex.join(words)} <<'{delimiter}'\n{text}\n{delimiter}\n"
