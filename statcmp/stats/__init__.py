"""Tests, intervals and metrics, as pure functions on arrays."""

import lazy_loader

# The public names are listed in __init__.pyi and load on first use: workers need only the metrics.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
