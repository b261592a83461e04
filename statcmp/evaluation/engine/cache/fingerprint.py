"""A digest of everything that decides what an object does.

An installed library counts by its name, version and source files. The user's own classes and functions count
by the code that is loaded, with the globals that it reads: a file may have changed, and a notebook has none.
"""

import copyreg
import hashlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from types import CellType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from statcmp.evaluation.engine.cache.code import globals_named_in_text, globals_read, modules_imported
from statcmp.evaluation.engine.cache.libraries import is_installed, library_version
from statcmp.models.folds import Fold

# What Python adds to a class or module by itself, sometimes only once it has been used.
BOOKKEEPING = {
    *("__dict__", "__weakref__", "__slotnames__", "__annotations__", "__doc__", "__firstlineno__"),
    *("__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__", "__warningregistry__"),
    *(
        "_abc_impl",
        "__dataclass_fields__",
        "__dataclass_params__",
        "__annotate_func__",
        "__annotations_cache__",
    ),
}
IMMUTABLE_TYPE = 1 << 8  # the flag of a compiled class
PLAIN = {type(None), type(...), bool, int, float, complex, str, bytes}
REACH_ANY_GLOBAL = {"globals", "eval", "exec"}


@dataclass(frozen=True)
class Fingerprint:
    digest: str | None  # None if some part cannot be read, as an open connection cannot
    own_modules: frozenset[str] = frozenset()
    # It imports the user's modules, or names globals in text, only once it runs: a worker would lack them.
    needs_this_process: bool = False

    @classmethod
    def of(cls, *values: Any) -> Self:
        reader = _Reader()
        try:
            reader.add(values)
        except Exception:  # whatever an object raises that cannot be taken apart
            return cls(None)
        return cls(reader.hash.hexdigest(), frozenset(reader.own_modules), reader.needs_this_process)


def digest_of_folds(prefix: str, folds: Sequence[Fold]) -> str:
    """A plan has hundreds of folds, which `Fingerprint` would take apart for longer than some fits take."""
    digest = hashlib.sha256(prefix.encode())
    for fold in folds:
        digest.update(f" {fold.seed} {len(fold.train)} {len(fold.test)} ".encode())
        digest.update(np.concatenate([fold.train, fold.test], dtype=np.int64).data)
    return digest.hexdigest()


class _Reader:
    """Takes objects apart much as pickle does, but gives equal ones equal bytes."""

    def __init__(self) -> None:
        self.own_modules: set[str] = set()
        self.needs_this_process = False
        self.hash = hashlib.sha256()
        self._open: list[int] = []  # the objects being read, to which a part may lead back
        self._definitions: dict[int, tuple[int, Any]] = {}

    def _write(self, *words: object) -> None:
        self.hash.update(ascii(words).encode())

    def add(self, value: Any) -> None:
        if type(value) in PLAIN:
            self._write(value)
        elif isinstance(value, type | FunctionType | ModuleType):
            is_new = id(value) not in self._definitions
            self._write(self._definitions.setdefault(id(value), (len(self._definitions), value))[0])
            if is_new:
                self._add_definition(value)
        elif id(value) in self._open:
            self._write("back", self._open.index(id(value)))
        else:
            self._open.append(id(value))
            self._add_object(value)
            self._open.pop()

    def _add_all(self, kind: str, values: Any) -> None:
        if PLAIN.issuperset(map(type, values)):
            self._write(kind, list(values))
            return
        self._write(kind, len(values))
        for value in values:
            self.add(value)

    def _add_object(self, value: Any) -> None:
        kind = type(value)
        if kind in (list, tuple):
            self._add_all(kind.__name__, value)
        elif kind in (dict, MappingProxyType):
            self._add_all("dict", list(value.items()))
        elif kind in (set, frozenset):
            self._add_all("set", sorted(value, key=repr))
        elif kind is np.ndarray:
            self._write("array", value.dtype, value.shape)
            if value.dtype.hasobject:
                self.add(value.tolist())
            else:
                self.hash.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        elif kind is pd.DataFrame:
            self.add((value.index, [column for _, column in value.items()]))
        elif kind is pd.Series:
            # pandas' own integers would become floats, and lose digits.
            cells = value.to_numpy() if isinstance(value.dtype, np.dtype) else value.to_numpy(object)
            self.add((value.name, value.dtype, value.index, cells))
        elif kind is CodeType:
            arguments = (value.co_argcount, value.co_kwonlyargcount, value.co_varnames, value.co_freevars)
            self.add((value.co_code, value.co_exceptiontable, value.co_consts, value.co_names, arguments))
        elif (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            self.add((kind, value.requires_grad, value.detach().cpu().numpy()))
        elif kind is TypeVar:
            self._write(repr(value))
        elif isinstance(value, property):
            self.add((value.fget, value.fset))
        elif isinstance(value, cached_property):
            self.add(value.func)
        elif isinstance(value, staticmethod | classmethod) or kind.__name__ == "_lru_cache_wrapper":
            self.add((kind, value.__wrapped__))
        else:
            self._add_as_pickled(value)

    def _add_as_pickled(self, value: Any) -> None:
        reduce = copyreg.dispatch_table.get(type(value))
        recipe = reduce(value) if reduce else value.__reduce_ex__(4)
        if isinstance(recipe, str):  # the name of something compiled
            module = getattr(value, "__module__", None) or type(value).__module__
            # np.frompyfunc passes the user's function off as NumPy's.
            if not is_installed(module) or recipe.endswith("(vectorized)"):
                raise TypeError(f"{recipe} has neither code to read nor a version")
            self._add_library(module, recipe)
        else:
            self.add([_settled(part, type(value)) for part in recipe])

    def _add_definition(self, value: Any) -> None:
        if isinstance(value, FunctionType):
            self._add_function(value)
            return
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__
        if not is_installed(module):
            self.own_modules.add(module)
        elif not _is_made_at_run_time(value):
            self._add_library(module, getattr(value, "__qualname__", ""))
            return
        members = {name: member for name, member in vars(value).items() if name not in BOOKKEEPING}
        self.add((value.__name__, getattr(value, "__bases__", ()), members))

    def _add_function(self, function: FunctionType) -> None:
        # A decorator's function bears the name of the one that it wraps, but has its own globals.
        module = function.__globals__.get("__name__", "__main__")
        cells = [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]
        if is_installed(module):
            self._add_library(module, function.__code__.co_qualname)
            if "<locals>" in function.__code__.co_qualname:
                self.add((cells, function.__defaults__, function.__kwdefaults__))
            return
        self.own_modules.add(module)
        code, namespace = function.__code__, function.__globals__
        in_code, in_text = globals_read(code), globals_named_in_text(function)
        if REACH_ANY_GLOBAL.intersection(in_code) - namespace.keys():
            raise TypeError(f"{function.__name__} may read any global")
        self.needs_this_process |= not set(in_text) <= set(in_code)
        read = {name: namespace[name] for name in (*in_code, *in_text) if name in namespace}
        self.add((code, cells, function.__defaults__, function.__kwdefaults__, vars(function), read))
        for name in modules_imported(code, namespace.get("__package__")):
            self._add_import(name)

    def _add_import(self, name: str) -> None:
        if is_installed(name):
            self._add_library(name, "")
            return
        with suppress(ImportError):
            self.add(import_module(name))
            self.needs_this_process = True

    def _add_library(self, module: str, name: str) -> None:
        self._write(module, name, library_version(module.partition(".")[0]))


def _settled(part: Any, kind: type) -> Any:
    """A part of a pickle's recipe, less the attributes that appear only once they have been asked for."""
    if type(part) is dict:
        return {k: v for k, v in part.items() if not isinstance(getattr(kind, str(k), None), cached_property)}
    return list(part) if isinstance(part, Iterator) else part


def _is_made_at_run_time(value: Any) -> bool:
    """A class from `exec` or from a factory bears the name of a module that does not hold it."""
    if not isinstance(value, type) or value.__flags__ & IMMUTABLE_TYPE:
        return False
    holder = sys.modules.get(value.__module__)
    return getattr(holder, value.__qualname__.partition(".")[0], None) is None or "<" in value.__qualname__
