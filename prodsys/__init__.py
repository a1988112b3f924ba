"""Generative production systems: rules that make fractals, plants and behaviour.

The names are listed in `__init__.pyi` and load on first use, so this import costs almost nothing.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
