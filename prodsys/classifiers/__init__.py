"""Classifier systems: rules that answer, and learners that find them.

The names are listed in `__init__.pyi` and load on first use.
"""

import lazy_loader

import prodsys.classifiers.fuzzy.system

# These define kinds of System, which loading a file must know.
import prodsys.classifiers.holland.organizations.system
import prodsys.classifiers.relational.system
import prodsys.classifiers.system  # noqa: F401

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
