"""The errors that a user can act on. Each reads as one line: the cause, then the remedy."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

MAX_NAMES_LISTED = 12


class StatcmpError(Exception):
    """The base class of statcmp's errors, which the command and notebooks show without a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [f"{type(self).__name__}: {self}"]


class InputError(StatcmpError, ValueError):
    """A file, table or setting cannot be used as given.

    It is a ``ValueError``. Its message names the cause and the remedy, and the command exits with status 2.
    """


class UnknownName(InputError):
    """A parameter, column, model or label is not among the known ones."""


class FitError(StatcmpError, RuntimeError):
    """A model could not be fitted.

    It is a ``RuntimeError``, and the command exits with status 1.
    """


def require(holds: bool, name: str, value: object, expected: str) -> None:
    """Raise an `InputError` about the parameter `name` unless the condition `holds`."""
    if not holds:
        raise InputError(f"`{name}` must be {expected}, not {value!r}.")


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise unknown_name(name, value, choices)


def quoted(names: Iterable[object]) -> str:
    """List names in a message, cutting a long list short."""
    shown = [repr(str(name)) for name in names]
    rest = len(shown) - MAX_NAMES_LISTED
    return ", ".join(shown[:MAX_NAMES_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")


def unknown_name(kind: str, name: object, known: Iterable[object]) -> UnknownName:
    """Return the error for a misspelt parameter, column, model or label, suggesting the nearest name."""
    by_folded = {str(candidate).casefold(): candidate for candidate in known}
    advice = did_you_mean(name, by_folded.values()) or f"Choose from {quoted(by_folded.values())}."
    return UnknownName(f"Unknown {kind} {str(name)!r}. {advice}")


def did_you_mean(name: object, known: Iterable[object]) -> str:
    """Return a sentence that suggests the nearest known name, or "" if none is near."""
    by_folded = {str(candidate).casefold(): candidate for candidate in known}
    near = get_close_matches(str(name).casefold(), by_folded, n=1)
    return f"Did you mean {str(by_folded[near[0]])!r}?" if near else ""
