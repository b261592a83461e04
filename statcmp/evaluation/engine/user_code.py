"""Pickling the user's own classes and functions as they are loaded, for the workers and the cache.

A worker that imported them instead might not find their module, or might find it edited since.
"""

import io
import sys
import sysconfig
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import RLock
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_registry_lock = RLock()  # cloudpickle has one register of modules for all threads


def is_installed(module: str) -> bool:
    """Return whether a loaded module is statcmp's, Python's or in site-packages, and so not the user's."""
    package = module.partition(".")[0]
    loaded = getattr(sys.modules.get(package), "__dict__", {})
    location = loaded.get("__file__") or next(iter(loaded.get("__path__", ())), None)
    if package in ("statcmp", "__main__") or not location:
        return package == "statcmp" or package in sys.stdlib_module_names
    if package in sys.stdlib_module_names and Path(location).is_relative_to(STANDARD_LIBRARY):
        return True
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(location).parts)


def was_edited_since(timestamp: float) -> bool:
    """Return whether the file of one of the user's loaded modules has changed since a time."""
    modules = sys.modules.copy()
    own = {package for package in modules if "." not in package and not is_installed(package)}
    for name, module in modules.items():
        with suppress(KeyError, OSError, TypeError):  # it has no file
            if name.partition(".")[0] in own and Path(vars(module)["__file__"]).stat().st_mtime > timestamp:
                return True
    return False


class UserCodePickler(cloudpickle.Pickler):
    """Pickles the user's modules by value, as cloudpickle does a notebook's code, and libraries by name."""

    def __init__(self, file: Any) -> None:
        super().__init__(file)
        self.is_library: dict[str, bool] = {}  # for each module that the pickle draws on
        self._registered = ExitStack()

    def dump(self, value: Any) -> None:
        with _registry_lock, self._registered:
            super().dump(value)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            self._note_module(value.__name__)
        elif isinstance(value, type | FunctionType):
            self._note_module(value.__module__ or "__main__")
        return super().reducer_override(value)

    def _note_module(self, name: str) -> None:
        if name in self.is_library:
            return
        self.is_library[name] = is_installed(name)
        is_registered = name in cloudpickle.list_registry_pickle_by_value()
        if not (self.is_library[name] or is_registered) and (module := sys.modules.get(name)):
            cloudpickle.register_pickle_by_value(module)
            self._registered.callback(cloudpickle.unregister_pickle_by_value, module)


def make_portable(function: Callable[..., Any]) -> Callable[..., Any] | None:
    """Return the function in a form that can be sent to a worker, or None if it cannot be pickled.

    If it holds the user's code and fails in a worker, it returns None there, and should be called again in
    this process. It may need something that no pickle carries, such as a global named in `DataFrame.query`.
    """
    pickler = UserCodePickler(file := io.BytesIO())
    try:
        pickler.dump(function)
    except Exception:  # an object that cannot be pickled may raise anything
        return None
    return function if all(pickler.is_library.values()) else _PortableFunction(function, file.getvalue())


@dataclass(frozen=True, eq=False)
class _PortableFunction:
    """Calls the original function in this process, and its pickled copy in any other."""

    function: Callable[..., Any]
    pickled: bytes

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (_call_pickled, self.pickled)


def _call_pickled(pickled: bytes, *arguments: Any) -> Any:
    with suppress(Exception):
        return cloudpickle.loads(pickled)(*arguments)
    return None
