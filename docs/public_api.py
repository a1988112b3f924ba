"""The public API: the exported objects, and those of their members that the manual uses."""

import functools
import importlib
import inspect
import re
from pathlib import Path

ROOT = Path(__file__).parent.parent

# None stands for the module's __all__.
PUBLIC_MODULES = {
    "prodsys": None,
    "prodsys.lsystems": None,
    "prodsys.ifs.datasets": ["write_dataset"],
    "prodsys.evolution": None,
    "prodsys.evolution.targets": None,
    "prodsys.classifiers": None,
    "prodsys.classifiers.parts": None,
    "prodsys.environments": None,
    "prodsys.automata": None,
    "prodsys.compression": None,
    "prodsys.studio": None,
    "prodsys.core.expressions": ["parse_expression"],
    "prodsys.core.kernels": ["inner", "kernel"],
    "prodsys.core.randomness": ["StepRng", "next_below", "next_normal", "next_uniform"],
    "prodsys.core.selection": ["by_auction", "by_priority", "by_vote", "by_weight", "every"],
}


@functools.cache
def find_documented_members():
    """Return the names that the manual's code or an example accesses, defines or quotes."""
    texts = [path.read_text(encoding="utf-8") for path in ROOT.glob("examples/**/*.py")]
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        texts += re.findall(r"```.*?```|`[^`\n]+`", page.read_text(encoding="utf-8"), re.DOTALL)
    return set(re.findall(r"(?:[.`]|def )(\w+)", " ".join(texts)))


def iterate_exports():
    """Yield the module name, name and value of each public class and function, once each."""
    seen_ids = set()
    for module_name, names in PUBLIC_MODULES.items():
        module = importlib.import_module(module_name)
        for name in names or module.__all__:
            value = getattr(module, name)
            if (inspect.isclass(value) or inspect.isfunction(value)) and id(value) not in seen_ids:
                seen_ids.add(id(value))
                yield module_name, name, value


def find_public_members(cls):
    """Return the defining class of each documented method and property of `cls`, by name."""
    members = {}
    for base in reversed(cls.__mro__):
        for name, member in vars(base).items():
            is_code = inspect.isfunction(member) or hasattr(member, "__func__")
            is_code |= isinstance(member, property | functools.cached_property)
            is_code |= hasattr(member, "__wrapped__")
            is_public = not name.startswith("_") and name in find_documented_members()
            if is_code and is_public and base.__module__.startswith("prodsys"):
                members[name] = base
    return members
