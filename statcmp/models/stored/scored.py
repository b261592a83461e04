"""New rows with their risks, and an account of the values that the model had not met."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from statcmp.data.external.carried import as_identified, with_added
from statcmp.data.external.later_table import LaterTable
from statcmp.data.names import counted, detailed
from statcmp.data.reading.encoding import guess_findings
from statcmp.findings import Finding, Severity
from statcmp.printout import Printable, Printout

MARKS = ("missing", "unseen", "out_of_range")


@dataclass(frozen=True, repr=False, eq=False)
class ScoredCases(Printable):
    """What `FinalModel.score_cases` gives. It displays its counts, never its rows.

    Attributes
    ----------
    table : a row for each row given, in order: its number from 1, the columns that the model does not use,
        the predictions, and the names of its predictors that are `missing`, `unseen` or `out_of_range`.
        `not_scored` says why a row has no risk. It has a DataFrame's own index. A file's empty row stays
        empty.
    counts : for each predictor, the rows in which it is each of those three, or `implausible`.
    findings : the same in sentences.
    """

    table: pd.DataFrame
    counts: pd.DataFrame
    findings: tuple[Finding, ...]

    @classmethod
    def of(cls, later: LaterTable, predictions: Mapping[str, object], reasons: np.ndarray) -> Self:
        names = later.X.columns.rename("predictor")
        marks = dict(zip(MARKS, (later.X.isna(), later.is_unseen, later.is_outside), strict=True))
        counts = pd.DataFrame({kind: own.sum() for kind, own in marks.items()}, index=names, dtype=int)
        counts["implausible"] = later.is_implausible.sum()
        named = {kind: _names_marked(own.to_numpy(bool), names) for kind, own in marks.items()}
        rows = np.arange(1, len(reasons) + 1)
        added = pd.DataFrame({"row": rows, **predictions, **named, "not_scored": pd.Categorical(reasons)})
        table = with_added(as_identified(later.table.drop(columns=names), later.source), added)
        table.insert(0, "row", table.pop("row"))
        findings = [*guess_findings(later.source.guessed_encoding, later.table), *later.findings()]
        if missing := {
            str(name): counted(count, "row") for name, count in counts["missing"].items() if count
        }:
            message = f"Values are missing in {detailed(missing)}."
            findings.append(Finding("missing_values", message, severity=Severity.NOTE))
        return cls(table, counts, tuple(sorted(findings, key=lambda finding: finding.severity)))

    def with_empty_rows(self, positions: Sequence[int]) -> Self:
        """The rows that reading left out, so that the risks can be pasted beside the file."""
        lines = pd.RangeIndex(len(self.table) + len(positions))
        whole_numbers = dict.fromkeys(self.table.select_dtypes("int64") if positions else (), "Int64")
        table = self.table.astype(whole_numbers).set_axis(lines.delete(positions)).reindex(lines)
        return replace(self, table=table.assign(row=lines + 1))

    def indexed_by(self, index: pd.Index) -> Self:
        """Unnamed, since a named index is among the columns already."""
        return replace(self, table=self.table.set_axis(index.set_names([None] * index.nlevels)))

    def _printout(self) -> Printout:
        notes = [f"{own.message} {own.remedy}" for own in self.findings if own.severity < Severity.NOTE]
        affected = self.counts[self.counts.any(axis=1)]
        reasons = self.table["not_scored"].value_counts().drop("", errors="ignore")
        title = f"Scored {counted(self.table['predicted'].count(), 'row')}."
        if unscored := "; ".join(f"{why}, {count:,}" for why, count in reasons.items() if count):
            title += f" Not scored: {unscored}."
        if affected["missing"].any():
            title += " Missing values were filled as in validation."
        return Printout(title, affected, notes)


def _names_marked(marks: np.ndarray, names: pd.Index) -> pd.Categorical:
    """For each row, the names of its marked columns. Each pattern of marks is spelt out once."""
    patterns = pd.Series(0, index=range(len(marks)))
    for column in marks.T[marks.any(axis=0)]:
        patterns = pd.Series(pd.factorize(2 * patterns + column)[0])
    labels = names.to_numpy()
    texts = ["; ".join(labels[marks[row]]) for row in patterns.drop_duplicates().index]
    return pd.Categorical(texts).take(patterns.to_numpy())
