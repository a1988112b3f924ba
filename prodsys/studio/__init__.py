"""The studio: a local web page to browse, edit, breed, evolve and learn. It needs NiceGUI."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
