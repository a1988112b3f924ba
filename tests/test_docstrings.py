"""The public API has complete numpydoc docstrings, and names its keywords."""

import inspect

import pytest
from numpydoc.docscrape import NumpyDocString

from docs.public_api import find_public_members, iterate_exports

# These take names that are defined at run time: constants, variations, a format's or Numba's
# options.
OPEN_KEYWORDS = ("replace", "export", "limits", "load", "from_system", "kernel")


def collect_callables():
    callables = {}
    for module_name, name, value in iterate_exports():
        callables[f"{module_name}.{name}"] = value
        members = find_public_members(value) if inspect.isclass(value) else {}
        callables |= {f"{cls.__name__}.{key}": getattr(cls, key) for key, cls in members.items()}
    return callables


CALLABLES = collect_callables()


def find_documented_parameters(docstring):
    entries = [*docstring["Parameters"], *docstring["Other Parameters"], *docstring["Attributes"]]
    return {name.strip(" *\\") for entry in entries for name in entry.name.split(",")}


@pytest.mark.parametrize("name", CALLABLES)
def test_docstring_is_complete(name):
    value = CALLABLES[name]
    assert inspect.getdoc(value), "the docstring is missing"
    if not callable(value) or (inspect.isclass(value) and issubclass(value, BaseException)):
        return
    docstring, signature = NumpyDocString(inspect.getdoc(value)), inspect.signature(value)
    has_default_init = inspect.isclass(value) and value.__init__ is object.__init__
    if has_default_init and not issubclass(value, tuple):
        return
    assert signature.parameters.keys() - {"self"} <= find_documented_parameters(docstring)
    if not inspect.isclass(value) and signature.return_annotation not in (None, signature.empty):
        assert docstring["Returns"] or docstring["Yields"]
    if not name.endswith(OPEN_KEYWORDS):
        assert not [p for p in signature.parameters.values() if p.kind is p.VAR_KEYWORD]
