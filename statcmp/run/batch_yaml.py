"""A batch file's YAML, read as its author meant it."""

from pathlib import Path
from typing import Any

import yaml

from statcmp.errors import InputError
from statcmp.parameter_types import AsTypedLoader

MOST_VALUES = 1_000_000
NAMING_LABELS = ("positive", "reference_levels")
FLOAT, TEXT = "tag:yaml.org,2002:float", "tag:yaml.org,2002:str"


class _Loader(AsTypedLoader):
    """Refuses a repeated key, which YAML would drop silently, and keeps labels as typed."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
            if key.value in NAMING_LABELS:
                _keep_decimals(value)
        return super().construct_mapping(node, deep)


def _keep_decimals(node: yaml.Node) -> None:
    """The diagnosis 250.10 is not 250.1."""
    waiting, seen = [node], set()
    while waiting:
        node = waiting.pop()
        if node.tag == FLOAT:
            node.tag = TEXT
        elif isinstance(node, yaml.CollectionNode) and node not in seen:  # an alias may lead back to it
            seen.add(node)
            waiting += [item[1] if isinstance(item, tuple) else item for item in node.value]


def load_batch(path: Path) -> dict[str, Any]:
    try:
        content = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path.name}, line {line}: {error.problem}.") from None
    except yaml.YAMLError:
        raise InputError(f"{path.name} is not readable text. Save it as UTF-8.") from None
    if not isinstance(content, dict) or not content:
        raise InputError(f"{path.name} must hold settings and `jobs`; `statcmp init` writes an example.")
    _check_size(content, path)
    return content


def _check_size(content: Any, path: Path) -> None:
    """Aliases let a few lines of YAML stand for endless values."""
    waiting = [content]
    for _ in range(MOST_VALUES):
        if not waiting:
            return
        value = waiting.pop()
        waiting += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    raise InputError(f"{path.name} expands to more than {MOST_VALUES:,} values.")
