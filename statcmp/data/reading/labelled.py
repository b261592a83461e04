"""SPSS, Stata and SAS files, whose codes come with labels and declared missing values."""

import codecs
import datetime
import io
import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyreadstat

from statcmp.data.limits import MAX_CELLS, MAX_ROWS, check_shape
from statcmp.data.names import as_text, counted, detailed, tidy_name
from statcmp.data.reading.cells import Contents
from statcmp.data.reading.column_types import columns_of
from statcmp.data.reading.levels import meanings
from statcmp.errors import InputError, quoted

READERS: dict[str, Callable[..., Any]] = {
    "SPSS": partial(pyreadstat.read_sav, user_missing=True),
    "SPSS portable": pyreadstat.read_por,
    "Stata": pyreadstat.read_dta,
    "SAS": pyreadstat.read_sas7bdat,
    "SAS transport": pyreadstat.read_xport,
}


def read_labelled(raw: bytes, program: str, encoding: str | None, repair: bool) -> Contents:
    def read(**options: Any) -> tuple[pd.DataFrame, Any]:
        if encoding:
            options["encoding"] = codecs.lookup(encoding).name  # ReadStat knows no alias such as latin-1
        try:
            return READERS[program](io.BytesIO(raw), **options)
        except UnicodeDecodeError:
            raise InputError(
                f"The text in the {program} file is not {encoding or 'UTF-8'}. Give its `encoding`, such as "
                "'cp1252' for Western Europe."
            ) from None
        except OverflowError:
            raise InputError(
                f"A date in the {program} file lies outside the calendar, as a code for missing may. Make it "
                "blank, or give its column a numeric format."
            ) from None

    if program == "SAS transport" and raw.count(b"HEADER RECORD*******MEMB") > 1:
        raise InputError("The SAS transport file holds several tables. Export one of them alone.")
    _, about = read(metadataonly=True)
    n_columns = about.number_columns or 1
    check_shape(about.number_rows or 0, n_columns)
    # A file need not say how many rows it has.
    frame, about = read(row_limit=0 if about.number_rows else min(MAX_ROWS, MAX_CELLS // n_columns) + 1)
    check_shape(*frame.shape)
    notes = [f"{program} file."]
    if program != "Stata" and (durations := [name for name in frame if _holds_times(frame[name])]):
        frame[durations], in_seconds = read(usecols=durations, disable_datetime_conversion=True)
        about.missing_ranges |= in_seconds.missing_ranges
        notes.append(f"Times were read as seconds in {quoted(durations)}.")
    frame = frame.infer_objects()  # Stata's whole numbers come as objects if one is missing
    singles = [name for name, kind in about.readstat_variable_types.items() if kind == "float"]
    frame = frame.astype({name: np.float32 for name in singles if frame[name].dtype.kind == "f"})
    missing = {
        name: _missing_codes(ranges, about.variable_value_labels.get(name, {}))
        for name, ranges in about.missing_ranges.items()
    }
    unmasked = {name: frame[name] for name in missing}
    masked = {name: _mask(frame, name, ranges) for name, ranges in about.missing_ranges.items()}
    if counts := {name: counted(count, "cell") for name, count in masked.items() if count}:
        notes.append(f"Codes that it declares missing were read as missing in {detailed(counts)}.")
    codes = {name: _apply_labels(frame, name, own) for name, own in about.variable_value_labels.items()}
    return Contents(
        columns_of(frame, repair=repair),
        notes,
        {name: tidy_name(label) for name, label in about.column_names_to_labels.items() if label},
        {name: own for name, own in codes.items() if own},
        _saved_weight(raw, about.variable_storage_width) if program == "SPSS" else None,
        missing=missing,
        unmasked={name: _with_codes(frame[name], column) for name, column in unmasked.items()},
    )


def _holds_times(column: pd.Series) -> bool:
    """pyreadstat makes a time of day of any duration, so that 25 hours would be one."""
    return column.dtype == object and isinstance(next(iter(column.dropna()), None), datetime.time)


def _saved_weight(raw: bytes, widths: dict[str, int]) -> str | None:
    """pyreadstat does not report Weight Cases. The header gives the column's place in slots of 8 bytes."""
    order: Literal["little", "big"] = "little" if raw[64] else "big"  # the layout code, 2 or 3
    wanted, slot = int.from_bytes(raw[76:80], order), 1
    for name, width in widths.items():
        if slot == wanted:
            return name
        # Text beyond 255 bytes is stored in parts of 252, each of which takes 256.
        full_parts = (width - 1) // 252 if width > 255 else 0
        slot += 32 * full_parts + math.ceil((width - 252 * full_parts) / 8)
    return None


def _missing_codes(ranges: list[Any], labels: dict[Any, str]) -> list[str]:
    """The codes and ranges, and their labels, which an export may hold in their place."""
    codes = []
    for low, high in ((bounds["lo"], bounds["hi"]) for bounds in ranges):
        if low == high:
            codes += [as_text(low), labels.get(low)]
        elif isinstance(low, float):  # and not a date
            codes.append(f"{as_text(low)} thru {as_text(high)}")
            codes += [label for code, label in labels.items() if low <= code <= high]
    return [code for code in codes if code]


def _mask(frame: pd.DataFrame, name: str, ranges: list[Any]) -> int:
    """Blank the column's cells that are declared missing, and count them."""
    declared = np.zeros(len(frame), dtype=bool)
    for bounds in ranges:
        is_code = bounds["lo"] == bounds["hi"]
        declared |= (
            frame[name] == bounds["lo"] if is_code else frame[name].between(bounds["lo"], bounds["hi"])
        )
    frame[name] = frame[name].mask(declared)
    return int(declared.sum())


def _with_codes(column: pd.Series, unmasked: pd.Series) -> pd.Series:
    """A column whose labels have been applied, with its codes for missing put back."""
    if column.dtype != "category":
        return unmasked
    codes = unmasked[column.isna()].dropna().map(as_text)
    return column.cat.add_categories(sorted(set(codes) - set(column.cat.categories))).fillna(codes)


def _apply_labels(frame: pd.DataFrame, name: str, labels: dict[Any, str]) -> dict[str, str]:
    """Put the labels in place of the codes if most codes have one. Either way, return them by code."""
    column = frame[name]
    positions, present = pd.factorize(column.mask(column == ""), sort=True)
    labels = {code: tidy_name(label) for code, label in labels.items() if label.strip()}
    n_labelled = sum(code in labels for code in present)
    is_text = not pd.api.types.is_numeric_dtype(column)
    if not n_labelled or not (is_text or n_labelled > len(present) / 2):
        return {as_text(code): label for code, label in labels.items() if code in present}
    names = [labels.get(code, as_text(code)) for code in present]
    keys = meanings(names)
    uses = Counter(keys)
    codes = {
        as_text(code): label if uses[key] == 1 else f"{label} ({as_text(code)})"
        for code, label, key in zip(present, names, keys, strict=True)
    }
    frame[name] = pd.Categorical.from_codes(positions, list(codes.values()))
    return {as_text(code): codes[as_text(code)] for code in present if code in labels}
