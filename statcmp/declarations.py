"""Parameters that are declared once, for the library, the notebooks, the command and batch files.

A `Declaration` is a pydantic model whose fields give each parameter's type, default and description.
Modules that declare parameters import nothing heavy, so that the command checks its arguments at once.
"""

import inspect
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import wraps
from os import PathLike, fspath
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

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
# The validation context of a library function's keywords, as opposed to a notebook's or a command's.
IN_LIBRARY = frozenset({"(a call of the library)"})


class _DecimalText(str):
    """A decimal that ends in 0, kept as it was typed: the diagnosis 250.10 is not 250.1."""


class AsTypedLoader(yaml.SafeLoader):
    """A YAML loader that keeps labels as text where YAML would change them, as it turns `010` into 8.

    Where a value cannot be a label, pass it through `with_numbers`.
    """

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """Read a mapping, with both sides of `substitutions` as text, so that `Yes` does not become True."""
        mapping = super().construct_mapping(node, deep)
        for key, value in node.value:
            if key.value == "substitutions" and isinstance(value, yaml.MappingNode):
                mapping[key.value] = yaml.load(yaml.serialize(value), yaml.BaseLoader)
        return mapping

    def construct_number(self, node: yaml.ScalarNode) -> Any:
        """Read a number only if it is plainly one: not octal, not a time, and with no trailing zero."""
        if re.fullmatch(r"[-+]?(0|[1-9]\d*|[1-9]\d{0,2}(_\d{3})+)", node.value):
            return self.construct_yaml_int(node)
        if re.fullmatch(r"-?\d+\.\d+0", node.value):
            return _DecimalText(node.value)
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
    return float(value) if isinstance(value, _DecimalText) else value


@dataclass(frozen=True)
class TypeName:
    """Names a parameter's type in docstrings, where its annotation is `Any` or would mislead."""

    text: str


def _unless_in_library(value: Any, check: Callable[[Any], Any], info: ValidationInfo) -> Any:
    return value if info.context is IN_LIBRARY else check(value)


# Marks the parameters that the library takes unchecked, since they may be objects such as a DataFrame.
AS_GIVEN = WrapValidator(_unless_in_library)


def _as_text(value: Any) -> Any:
    if isinstance(value, PathLike):
        return fspath(value)
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


def _check_name(value: Any) -> Any:
    if not isinstance(value, str | bool | int | float):
        raise ValueError(f"give one name, not {value!r}")
    return value


def _check_file_exists(path: str) -> str:
    file = Path(path).expanduser()
    if not file.is_file():
        raise ValueError(f"there is no file {path!r}")
    return str(file) if path.startswith("~") else path


def _unless_a_table(value: Any, check: Callable[[Any], Any]) -> Any:
    """A notebook's parameters cell may hold a DataFrame in place of a file."""
    return value if hasattr(value, "columns") else check(value)


def as_list(value: Any, info: ValidationInfo) -> Any:
    """Turn one value, "a,b" or "[a, b]" into a list. A column's name or a label is never split."""
    if value is None or isinstance(value, dict):
        return value
    whole = info.context or ()
    items: list[Any] = []
    for item in value if isinstance(value, list | tuple | range) else [value]:
        if not isinstance(item, str) or item in whole:
            items.append(item)
        elif item.lstrip().startswith(("[", "{")):
            items += _parse_yaml_list(item)
        else:
            items += [part.strip() for part in item.split(",") if part.strip()]
    return items


def _parse_yaml_list(text: str) -> list[Any]:
    try:
        parsed = yaml.load(text, AsTypedLoader)
    except yaml.YAMLError:
        return [text]
    return parsed if isinstance(parsed, list) else [parsed]


@dataclass(frozen=True)
class _ChoiceCheck:
    kind: str
    choices: tuple[str, ...]

    def __call__(self, name: str) -> str:
        if str(name).casefold() not in self.choices:
            raise unknown_name(self.kind, name, self.choices)
        return name.casefold()


def one_of(kind: str, choices: Iterable[str]) -> AfterValidator:
    """Restrict an annotated type to `choices`, in any case. A misspelling is told the nearest one."""
    return AfterValidator(_ChoiceCheck(kind, tuple(choices)))


# Reads a list of values that are not labels, so that 0.10 is a number.
Many = BeforeValidator(lambda value, info: with_numbers(as_list(value, info)))

Text = Annotated[str, BeforeValidator(_as_text)]
# A column or label: papermill makes 2020 a number and YAML makes `no` False, so the data decide the match.
Name = Annotated[Any, AfterValidator(_check_name), AS_GIVEN, TypeName("str")]
Names = Annotated[list[Name] | None, BeforeValidator(as_list), AS_GIVEN, MANY, TypeName("str or list of str")]
InputFile = Annotated[
    Annotated[Text, AfterValidator(_check_file_exists)] | None,
    WrapValidator(_unless_a_table),
    AS_GIVEN,
    INPUT,
    TypeName("path-like or DataFrame"),
]


def holds_names(annotation: Any) -> bool:
    """Tell whether a parameter of this type takes columns or labels."""
    return annotation == Name or any(map(holds_names, get_args(annotation)))


class Declaration(BaseModel):
    """A set of parameters with their defaults, limits and descriptions."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def check(cls, values: Mapping[str, Any], whole: Collection[str] = ()) -> Self:
        """Validate `values`, or raise a one-line InputError. Text in `whole` is not split at its commas."""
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

    def model_files(self) -> list[str]:
        """List the files of the existing models among the parameters. Like any input, they must be kept."""
        return []

    def part(self, declaration: type[Declaration]) -> dict[str, Any]:
        """Return the values of the parameters that `declaration` has too, to pass on as keywords."""
        return {name: value for name, value in self if name in declaration.model_fields}


def declared[Result](
    declaration: type[Declaration],
) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Give a function a keyword for each declared parameter; it receives them, checked, as `settings`.

    The keywords follow the function's positional parameters, in its signature and in the Parameters
    section of its docstring. Its other arguments, `**more` among them, pass through.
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
        later = [parameter.name for parameter in own if parameter.kind >= parameter.KEYWORD_ONLY]
        call.__doc__ = _add_entries(inspect.getdoc(function) or "", _numpydoc_entries(declaration), later)
        return call

    return decorate


def _add_entries(docstring: str, entries: str, later: Iterable[str]) -> str:
    """Put `entries` in the Parameters section, before those of the parameters named in `later`."""
    heading = "\n\nParameters\n----------"
    next_section = r"\n\n(?=\w[\w ]*\n-{3,}\n)|\Z"
    if heading not in docstring:
        docstring = re.sub(next_section, lambda end: heading + end[0], docstring, count=1)
    ends = re.compile("|".join([*(rf"\n\**{name}( :|\n)" for name in later), next_section]))
    position = next(ends.finditer(docstring, docstring.index(heading) + len(heading))).start()
    return f"{docstring[:position]}\n{entries}{docstring[position:]}\n"


def _numpydoc_entries(declaration: type[Declaration]) -> str:
    lines = []
    for name, field in declaration.model_fields.items():
        default = "optional" if field.default is None else f"default {field.default!r}"
        lines.append(f"{name} : {_type_name(field.annotation, field.metadata)}, {default}")
        lines.append(f"    {field.description}")
    return "\n".join(lines)


def _type_name(annotation: Any, metadata: Iterable[Any] = ()) -> str:
    """Describe a type as numpydoc does, such as "list of float" or "{'wald', 'profile'}"."""
    for marker in metadata:
        match marker:
            case TypeName(text):
                return text
            case AfterValidator(func=_ChoiceCheck(choices=choices)):
                return _type_name(Literal[choices])
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _type_name(arguments[0], arguments[1:])
    if origin is Literal:
        return f"{{{', '.join(map(repr, arguments))}}}"
    if origin in (Union, UnionType):
        return " or ".join(_type_name(option) for option in arguments if option is not NoneType)
    if origin is list:
        return f"list of {_type_name(arguments[0])}"
    return annotation.__name__
