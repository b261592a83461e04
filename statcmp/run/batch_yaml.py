"""A batch file's YAML, read as its author meant it."""

from pathlib import Path
from typing import Any

import yaml

from statcmp.errors import InputError
from statcmp.parameter_types import AsTypedLoader

MOST_VALUES = 1_000_000


class _Loader(AsTypedLoader):
    """Refuses a repeated key, which YAML would drop silently."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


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
        if isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value
    raise InputError(f"{path.name} expands to more than {MOST_VALUES:,} values.")
