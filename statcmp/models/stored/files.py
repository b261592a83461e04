"""Writing and reading model.json, with one clear error for a file that is foreign or damaged."""

import json
import re
from collections import Counter
from pathlib import Path

from pydantic import ValidationError

import statcmp
from statcmp.data.replacing import replacing
from statcmp.errors import InputError
from statcmp.models.stored import MODEL_FILE
from statcmp.models.stored.schema import FORMAT, KIND, ModelFile

MAX_BYTES = 2 * 10**9  # a net of the most parameters allowed takes about half
MAX_CAUSE_LENGTH = 200
_SIGNATURE = re.compile(rf'"kind":\s*"{KIND}"'.encode())
# Text in JSON holds no line break, so this matches lists of numbers alone.
_NUMBERS = re.compile(r"\[\n([-+.,\de\s]+)\]")


def model_json(file: ModelFile) -> str:
    """Return the text of model.json, with each list of numbers on one line."""
    text = file.model_dump_json(indent=1, exclude_defaults=True)
    return _NUMBERS.sub(lambda numbers: f"[{' '.join(numbers[1].split())}]", text) + "\n"


def write_model_file(text: str, path: Path) -> None:
    """Write the text of model.json, replacing no file but an earlier model."""
    if path.exists() and not (path.is_file() and _SIGNATURE.search(_read(path))):
        raise InputError(f"{str(path)!r} is not a statcmp model, and would be lost. Choose another name.")
    with replacing(path) as unfinished:
        unfinished.write_text(text, encoding="utf-8")


def read_model_file(path: Path) -> ModelFile:
    """Read and validate model.json."""
    name, raw = repr(str(path)), _read(path)
    try:
        content = json.loads(raw, object_pairs_hook=_with_distinct_keys)
    except (ValueError, RecursionError) as error:
        if not _SIGNATURE.search(raw):
            raise _not_a_model_error(name) from None
        raise _damaged_error(name, f"it is cut short, or is no longer valid JSON: {error}") from None
    if not isinstance(content, dict) or content.get("kind") != KIND:
        raise _not_a_model_error(name)
    if isinstance(number := content.get("format"), int) and number > FORMAT:
        raise InputError(
            f"{name} is a model of format {number}, from a newer statcmp. This one ({statcmp.__version__}) "
            f"reads up to format {FORMAT}. Upgrade statcmp."
        )
    try:
        return ModelFile.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error") or first["msg"][:1].lower() + first["msg"][1:]
        place = ".".join(map(str, first["loc"]))
        raise _damaged_error(name, f"{place}: {cause}" if place else str(cause)) from None


def _with_distinct_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """Refuse a key given twice, of which JSON would keep the last, and so undo an edit."""
    content = dict(pairs)
    if len(content) < len(pairs):
        raise ValueError(f"{Counter(key for key, _ in pairs).most_common(1)[0][0]!r} occurs twice")
    return content


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise _not_a_model_error(repr(str(path)))
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the model {str(path)!r}: {error.strerror}.") from None


def _not_a_model_error(name: str) -> InputError:
    return InputError(f"{name} is not a statcmp model. Give the {MODEL_FILE} that `statcmp develop` saved.")


def _damaged_error(name: str, cause: str) -> InputError:
    cause = " ".join(cause.split())[:MAX_CAUSE_LENGTH]
    return InputError(f"The model {name} is damaged ({cause}). Restore it from a copy, or save it again.")
