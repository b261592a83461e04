"""Parameters that are declared once, for the library, the notebooks, the command and batch files.

A declaration imports nothing heavy, so that the command checks its arguments at once.
"""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import wraps
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from statcmp.errors import InputError, unknown_name
from statcmp.parameter_types import IN_LIBRARY
from statcmp.slow_imports import loading

Result = TypeVar("Result")


class Declaration(BaseModel):
    """Parameters with their defaults, limits and descriptions."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def check(cls, values: Mapping[str, Any], whole: Collection[str] = ()) -> Self:
        """Validate, raising a one-line InputError. Text in `whole` is not split at its commas."""
        for name in values:
            if name not in cls.model_fields:
                raise unknown_name("parameter", name, cls.model_fields)
        try:
            return cls.model_validate(dict(values), context=whole)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first.get("ctx", {}).get("error")
            if isinstance(cause, InputError):
                raise cause from None
            reason = cause or f"{first['msg'][:1].lower()}{first['msg'][1:]}, not {first['input']!r}"
            raise InputError(
                f"Parameter {first['loc'][0]!r}: {reason}." if first["loc"] else str(reason)
            ) from None

    def part(self, declaration: type["Declaration"]) -> dict[str, Any]:
        """The values of the parameters that `declaration` has too, to pass on as keywords."""
        return {name: value for name, value in self if name in declaration.model_fields}


def declared(declaration: type[Declaration]) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Give a function a keyword for each declared parameter; it receives them, checked, as `settings`.

    Its signature and docstring list them. Its other arguments, `**more` among them, pass through.
    """

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        signature = inspect.signature(function)
        own = [parameter for name, parameter in signature.parameters.items() if name != "settings"]
        takes_more = any(parameter.kind == parameter.VAR_KEYWORD for parameter in own)

        @wraps(function)
        @loading()
        def call(*arguments: Any, **keywords: Any) -> Result:
            others = {
                name: keywords.pop(name)
                for name in list(keywords)
                if name not in declaration.model_fields and (takes_more or name in signature.parameters)
            }
            return function(*arguments, settings=declaration.check(keywords, IN_LIBRARY), **others)

        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.default)
            for name, field in declaration.model_fields.items()
        ]
        parameters = sorted([*added, *own], key=lambda parameter: parameter.kind)
        call.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        call.__doc__ = _with_parameters(inspect.getdoc(function) or "", declaration)
        return call

    return decorate


def _with_parameters(docstring: str, declaration: type[Declaration]) -> str:
    entries = (f"{name} : {field.description}" for name, field in declaration.model_fields.items())
    section = "\n".join(["Other Parameters", "----------------", *entries])
    before, heading, examples = docstring.partition("Examples\n--------")
    return f"{before.rstrip()}\n\n{section}\n\n{heading}{examples}".rstrip()
