"""Parameter types that accept a value as papermill, YAML or a command line hands it over."""

import re
from collections.abc import Callable, Collection
from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any, get_args

import yaml
from pydantic import AfterValidator, BeforeValidator, ValidationInfo, WrapValidator

from statcmp.errors import unknown_name

# Marks the parameters that name a file to read: it is never overwritten, and a batch tracks its hash.
INPUT = "input file"
# Marks the parameters that take several values on the command line.
MANY = "many values"
# The context in which a library function's keywords are checked.
IN_LIBRARY = frozenset({"(a call of the library)"})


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
