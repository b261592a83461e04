"""A report as the files of a run's folder."""

import dataclasses
import json
import math
import platform
import re
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import statcmp
from statcmp.evaluation.parameters import SavingOptions
from statcmp.report.document.blocks import Figure, Report, Table
from statcmp.report.writers.html import page
from statcmp.report.writers.latex import latex_files
lazy from statcmp.report.writers.word import word_files

LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn", "statsmodels", "torch")
# What a spreadsheet would run as a formula. A plain signed number or a lone sign is harmless.
_FORMULA = re.compile(r"^(?=\s*[=@]|[\t\r]|\s*[+-](?![\d.]*$))")


def _word_files(report: Report) -> dict[str, bytes]:
    return word_files(report)


def _pdf_figures(report: Report) -> dict[str, bytes]:
    return {f"figures/{figure.name}.pdf": figure.pdf for figure in report.blocks(Figure)}


WRITERS: dict[str, Callable[[Report], Mapping[str, str | bytes]]] = {
    "docx": _word_files,
    "latex": lambda report: {**latex_files(report), **_pdf_figures(report)},
    "pdf": _pdf_figures,
    "png": lambda report: {f"figures/{one.name}.png": one.png for one in report.blocks(Figure)},
}


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in LIBRARIES}
    return {"statcmp": statcmp.__version__, "Python": platform.python_version(), **libraries}


def write_report(
    report: Report,
    folder: Path,
    run: Mapping[str, Any],
    also: Sequence[str] = (),
    formats: Sequence[str] = (),
) -> None:
    """Write the page, tables, figures, per-row files and results.json, which starts with `run`.

    `also` names the files that the caller will add, and `formats` those wanted for a journal.
    """
    files: dict[str, str | bytes | pd.DataFrame] = {"report.html": page(report._repr_html_())}
    files |= {f"figures/{figure.name}.svg": figure.svg for figure in report.blocks(Figure)}
    files |= {f"tables/{table.name}.csv": table.frame for table in report.blocks(Table)}
    files |= {f"{name}.csv": cases for name, cases in report.cases.items()}
    files |= report.files
    for format in SavingOptions.check({"formats": formats}).formats:
        files |= WRITERS[format](report)
    results = {**run, "versions": versions(), **report.results, "files": [*files, *also]}
    files["results.json"] = json.dumps(as_json(results), indent=1, allow_nan=False)
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content, encoding="utf-8")
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            write_csv(content, path)


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write a table as CSV in which no text can run as a formula. The BOM tells Excel that it is UTF-8."""
    index = [(name, frame.index.get_level_values(at)) for at, name in enumerate(frame.index.names)]
    named = [*index, *frame.items()] if any(frame.index.names) else list(frame.items())
    header = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name, _ in named]
    columns = {position: _escape_formulas(column).array for position, (_, column) in enumerate(named)}
    pd.DataFrame(columns).to_csv(
        path, header=list(map(_escape_formula, header)), index=False, encoding="utf-8-sig"
    )


def _escape_formulas(column: pd.Series | pd.Index) -> pd.Series | pd.Index:
    is_numeric = pd.api.types.is_numeric_dtype(column)
    return column if is_numeric else column.map(_escape_formula, na_action="ignore")


def _escape_formula(cell: object) -> object:
    return cell if isinstance(cell, int | float) else _FORMULA.sub("'", str(cell))


def as_json(value: Any) -> Any:
    """Convert a value to JSON's types. A table becomes a list of rows, and NaN or infinity becomes null."""
    if isinstance(value, pd.DataFrame):
        return as_json(value.reset_index(drop=not any(value.index.names)).to_dict("records"))
    if isinstance(value, Mapping | pd.Series):
        return {str(key): as_json(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value):
        return {field.name: as_json(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, np.ndarray | np.generic):
        return as_json(value.tolist())
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, Enum):
        return value.name.lower()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else repr(value)
