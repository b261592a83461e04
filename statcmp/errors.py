"""The errors that a user can act on. Each reads as one line: the cause, then the remedy."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

MAX_NAMES_LISTED = 12


class StatcmpError(Exception):
    """Shown without a traceback, by the command and in notebooks."""

    def _render_traceback_(self) -> list[str]:
        return [f"{type(self).__name__}: {self}"]


class InputError(StatcmpError, ValueError):
    """A file, table or setting cannot be used as given."""


class UnknownName(InputError):
    """A parameter, column, model or label is not among the known ones."""


class FitError(StatcmpError, RuntimeError):
    """A model could not be fitted."""


def require(holds: bool, name: str, value: object, expected: str) -> None:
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
    """The error for a misspelt parameter, column, model or label, with the nearest known one."""
    by_folded = {str(candidate).casefold(): candidate for candidate in known}
    advice = did_you_mean(name, by_folded.values()) or f"Choose from {quoted(by_folded.values())}."
    return UnknownName(f"Unknown {kind} {str(name)!r}. {advice}")


def did_you_mean(name: object, known: Iterable[object]) -> str:
    """Return a sentence that suggests the nearest known name, or "" if none is near."""
    by_folded = {str(candidate).casefold(): candidate for candidate in known}
    near = get_close_matches(str(name).casefold(), by_folded, n=1)
    return f"Did you mean {str(by_folded[near[0]])!r}?" if near else ""
