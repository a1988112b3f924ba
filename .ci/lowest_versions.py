"""Print each required dependency pinned to its declared lower bound."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
for requirement in project["dependencies"]:
    print(*re.match(r"([\w-]+)>=([\d.]+)", requirement).groups(), sep="==")
