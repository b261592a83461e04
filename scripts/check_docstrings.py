"""Validate the public callables with numpydoc: `python scripts/check_docstrings.py [NAME...]`."""

import inspect
import sys
from collections.abc import Iterator

from numpydoc.validate import validate

import statcmp

# An extended summary, "See Also" and examples are optional. A summary starts on the first line.
WAIVED = {"ES01", "SA01", "EX01", "GL01"}


def public_callables() -> Iterator[str]:
    """Yield the public functions and classes, and the public methods that statcmp gives them."""
    for module in (statcmp, statcmp.stats):
        for name in module.__all__:
            member = getattr(module, name)
            if not (inspect.isfunction(member) or inspect.isclass(member)):
                continue
            yield f"{module.__name__}.{name}"
            for own, method in (
                inspect.getmembers(member, inspect.isroutine) if inspect.isclass(member) else ()
            ):
                if not own.startswith("_") and getattr(method, "__module__", "").startswith("statcmp"):
                    yield f"{module.__name__}.{name}.{own}"


def main() -> int:
    names = [
        name for name in public_callables() if not sys.argv[1:] or set(sys.argv[1:]) & set(name.split("."))
    ]
    faults = [
        (name, *error) for name in names for error in validate(name)["errors"] if error[0] not in WAIVED
    ]
    for name, code, message in faults:
        print(f"{name}: {code} {message}")
    print(f"{len(faults)} faults in the docstrings of {len(names)} public callables.")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
