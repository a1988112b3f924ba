"""The ``name { body }`` syntax that Fractint's `.ifs`, `.l`, `.frm` and `.par` files share."""

import re
from collections.abc import Iterator
from typing import NamedTuple


class Block(NamedTuple):
    """One entry of a file."""

    header: str  # the text before the brace: the name, and `(3D)` or a formula's options
    body: str  # without comments; its first line is the remainder of the brace's line
    line: int  # of the opening brace, from 1
    is_closed: bool  # False if the file is truncated


def iter_blocks(text: str) -> Iterator[Block]:
    """Yield each named block in file order, skipping comment blocks and text between blocks."""
    text = re.sub(r";.*", "", text.partition("\x1a")[0])  # Ctrl-Z ends a DOS file
    line, previous_start, previous_end = 1, 0, 0
    for match in re.finditer(r"\{([^}]*)(\}?)", text):
        line += text.count("\n", previous_start, match.start())
        header = _extract_header(text[previous_end : match.start()])
        previous_start, previous_end = match.span()
        if header and header.lower() != "comment":
            yield Block(header, match[1], line, bool(match[2]))


def _extract_header(preceding_text: str) -> str:
    """Return the text on the brace's line or, if there is none, a single name on the line above."""
    earlier_lines, _, same_line = preceding_text.rpartition("\n")
    line_above = earlier_lines.rpartition("\n")[2].strip()
    is_name = re.fullmatch(r"[^\s(]+\s*(\(\w*\))?", line_above)
    return same_line.strip() or (line_above if is_name else "")
