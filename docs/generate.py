"""Rewrite the manual's settings tables from the `Settings` classes that declare them."""

import pkgutil
import re
from dataclasses import MISSING
from pathlib import Path

TABLE = re.compile(r"(<!-- settings: ([\w.]+(?: own)?) -->\n).*?(<!-- /settings -->)", re.DOTALL)


def format_table(marker):
    """Return a Markdown table of the settings of a class; with ` own`, without inherited ones."""
    settings_class = pkgutil.resolve_name(marker.removesuffix(" own"))
    inherited = settings_class.__base__.get_specs() if marker.endswith(" own") else ()
    rows = [("Setting", "Values", "Default", "Meaning"), ("---",) * 4]
    for name, spec in settings_class.get_specs().items():
        if name in inherited:
            continue
        default = "" if spec.default in (None, MISSING, "", ()) else f"`{spec.default!r}`"
        domain = re.sub(r"'([^']*)'", r"`\1`", spec.format_domain())
        rows.append((f"`{name}`", domain, default, spec.description.replace("``", "`")))
    columns = [column for column in zip(*rows, strict=True) if any(column[2:])]
    lines = (" | ".join(c.replace("|", r"\|") for c in row) for row in zip(*columns, strict=True))
    return "".join(f"| {line} |\n" for line in lines)


def fill_tables(text):
    """Return `text` with each marked settings table regenerated."""
    return TABLE.sub(lambda match: f"{match[1]}\n{format_table(match[2])}\n{match[3]}", text)


if __name__ == "__main__":
    for page in Path(__file__).parent.glob("*.md"):
        text = page.read_text(encoding="utf-8")
        if (filled := fill_tables(text)) != text:
            page.write_text(filled, encoding="utf-8")
            print(f"updated {page.name}")
