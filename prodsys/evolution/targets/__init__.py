"""What `evolve` can aim at, beside any function of a system. See `__init__.pyi` for the names."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
