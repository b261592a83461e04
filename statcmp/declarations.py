"""Parameters that are declared once, for the library, the notebooks, the command and batch files.

A declaration imports nothing heavy, so that the command checks its arguments at once.
"""

import inspect
import re
from collections.abc import Callable, Collection, Mapping
from functools import wraps
from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar, get_args

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    WrapValidator,
)

from statcmp.errors import InputError, unknown_name
from statcmp.slow_imports import loading

# Marks the parameters that name a file to read: it is never overwritten, and a batch tracks its hash.
INPUT = "input file"
# Marks the parameters that take several values on the command line.
MANY = "many values"
# The context in which a library function's keywords are checked.
IN_LIBRARY = frozenset({"(a call of the library)"})
Result = TypeVar("Result")


class _Decimal(str):
    """A decimal that ends in 0, as it was typed: the diagnosis 250.10 is not 250.1."""


class AsTypedLoader(yaml.SafeLoader):
    """Leaves as text the labels that YAML would turn into a date or another number: `010` into 8.

    Where a value cannot be a label, pass it through `with_numbers`.
    """

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """Both sides of a substitution are text: `Yes` is no truth value there."""
        mapping = super().construct_mapping(node, deep)
        for key, value in node.value:
            if key.value == "substitutions" and isinstance(value, yaml.MappingNode):
                mapping[key.value] = yaml.load(yaml.serialize(value), yaml.BaseLoader)
        return mapping

    def construct_number(self, node: yaml.ScalarNode) -> Any:
        if re.fullmatch(r"[-+]?(0|[1-9]\d*|[1-9]\d{0,2}(_\d{3})+)", node.value):
            return self.construct_yaml_int(node)
        if re.fullmatch(r"-?\d+\.\d+0", node.value):
            return _Decimal(node.value)
        is_decimal = node.tag.endswith("float") and ":" not in node.value
        return self.construct_yaml_float(node) if is_decimal else node.value


AsTypedLoader.add_constructor("tag:yaml.org,2002:int", AsTypedLoader.construct_number)

AsTypedLoader.add_constructor("tag:yaml.org,2002:float", AsTypedLoader.construct_number)

AsTypedLoader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def with_numbers(value: Any) -> Any:
    """Turn the decimals that `AsTypedLoader` left as text into numbers, except among a model's columns."""
    if isinstance(value, dict):
        return {
            with_numbers(key): item if key in ("predictors", "exclude") else with_numbers(item)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [with_numbers(item) for item in value]
    return float(value) if isinstance(value, _Decimal) else value


def _unless_in_library(value: Any, check: Callable[[Any], Any], info: ValidationInfo) -> Any:
    return value if info.context is IN_LIBRARY else check(value)


# Marks the parameters that the library takes as objects too, such as a DataFrame for a file.
AS_GIVEN = WrapValidator(_unless_in_library)


def _as_text(value: Any) -> Any:
    if isinstance(value, PathLike):
        return fspath(value)
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


def _name(value: Any) -> Any:
    if not isinstance(value, str | bool | int | float):
        raise ValueError(f"give one name, not {value!r}")
    return value


def _existing(path: str) -> str:
    file = Path(path).expanduser()
    if not file.is_file():
        raise ValueError(f"there is no file {path!r}")
    return str(file) if path.startswith("~") else path


def _unless_a_table(value: Any, check: Callable[[Any], Any]) -> Any:
    """A notebook's parameters cell may hold a DataFrame in place of a file."""
    return value if hasattr(value, "columns") else check(value)


def as_list(value: Any, info: ValidationInfo) -> Any:
    """One value, "a,b", "[a, b]" or a list. Text that the table itself holds is never split."""
    if value is None or isinstance(value, dict):
        return value
    whole = info.context or ()
    items: list[Any] = []
    for item in value if isinstance(value, list | tuple | range) else [value]:
        if not isinstance(item, str) or item in whole:
            items.append(item)
        elif item.lstrip().startswith(("[", "{")):
            items += _parsed(item)
        else:
            items += [part.strip() for part in item.split(",") if part.strip()]
    return items


def _parsed(text: str) -> list[Any]:
    try:
        parsed = yaml.load(text, AsTypedLoader)
    except yaml.YAMLError:
        return [text]
    return parsed if isinstance(parsed, list) else [parsed]


def one_of(kind: str, known: Collection[str]) -> AfterValidator:
    """For `Annotated[str, one_of(...)]`: any case is accepted, and a misspelling gets the near name."""

    def check(name: str) -> str:
        if str(name).casefold() not in known:
            raise unknown_name(kind, name, known)
        return name.casefold()

    return AfterValidator(check)


Many = BeforeValidator(lambda value, info: with_numbers(as_list(value, info)))

Text = Annotated[str, BeforeValidator(_as_text)]

# A column or label: papermill makes 2020 a number and YAML makes `no` False, so the data decide the match.
Name = Annotated[Any, AfterValidator(_name), AS_GIVEN]

Names = Annotated[list[Name] | None, BeforeValidator(as_list), AS_GIVEN, MANY]

InputFile = Annotated[
    Annotated[Text, AfterValidator(_existing)] | None, WrapValidator(_unless_a_table), AS_GIVEN, INPUT
]


def holds_names(annotation: Any) -> bool:
    """Whether a parameter of this type takes columns or labels."""
    return annotation == Name or any(map(holds_names, get_args(annotation)))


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
