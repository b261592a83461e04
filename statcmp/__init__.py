"""statcmp tells whether one classifier is really better than another on your table."""

import lazy_loader

from statcmp.slow_imports import loading

__version__ = "0.3.0"

# The public names are listed in __init__.pyi and load on first use: torch alone takes seconds.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = loading()(_load)
