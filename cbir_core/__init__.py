"""Content-based image retrieval. `__init__.pyi` lists all that programs, plugins and the app may use.

Each name is imported when it is first used, so that a worker process starts without HDF5.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
