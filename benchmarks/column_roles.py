"""How well statcmp reads the columns of real tables: `python benchmarks/column_roles.py [HALF] [--list]`.

`column_roles.csv` holds model-labelled roles, judged from each table's documentation: the columns that name
repeatedly measured `subjects`, other `clusters` that it would be right to group by, and `others` that only
name or date a row. Every other column that varies is a predictor, except R's row names.
"""

import argparse
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from r_tables import RealTable, real_tables

from statcmp.data.inspection import inspect

HALVES = ("development", "held-out")


@dataclass(frozen=True)
class Reading:
    """What statcmp made of a table, given only its outcome and event."""

    groups: set[str]
    left_out: set[str]
    asked_about: set[str]
    questions: list[str]

    @classmethod
    def from_table(cls, table: RealTable) -> Reading:
        event = table.frame[table.target].dropna().iloc[0]
        inspection = inspect(table.frame, target=table.target, positive=[event])
        roles = inspection.columns.set_index("column")["role"]
        with_outcome = table.frame[table.frame[table.target].notna()]
        varies = with_outcome.nunique().set_axis(roles.index) > 1
        return cls(
            set(roles.index[roles == "groups"]),
            set(roles.index[roles.isin(["excluded", "identifier"]) & varies]),
            {name for question in inspection.questions for name in (question.column, *question.rivals)},
            [question.text for question in inspection.questions],
        )


def faults(reading: Reading, labels: pd.Series) -> dict[str, set[str]]:
    subjects, clusters, others = (set(labels[role].split(";")) - {""} for role in labels.index)
    noticed = reading.groups | reading.asked_about
    return {
        "a predictor lost": reading.left_out - subjects - clusters - others - {"rownames"},
        "a wrong grouping": reading.groups - subjects - clusters,
        "repeated subjects missed": set() if subjects & noticed else subjects,
        "other clusters missed": set() if (subjects | clusters) & noticed or subjects else clusters,
        "a needless question about a predictor": set()
        if subjects | clusters
        else reading.asked_about - others,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("halves", nargs="*", metavar="HALF", default=HALVES, help=" or ".join(HALVES))
    parser.add_argument("--list", action="store_true", help="Print every question and grouping.")
    arguments = parser.parse_args()
    labels = pd.read_csv(Path(__file__).with_suffix(".csv"), index_col="table", keep_default_na=False)
    tables = real_tables()
    for half in arguments.halves:
        counts: Counter[str] = Counter()
        for table in (table for table in tables if table.half == half):
            reading = Reading.from_table(table)
            doubts = [
                text
                for text in reading.questions
                if "among its numbers" not in text and "cannot be read" not in text
            ]
            counts.update({"tables": 1, "grouped": bool(reading.groups), "asked": bool(doubts)})
            counts["stopped only by unreadable cells"] += bool(reading.questions and not doubts)
            if arguments.list:
                for line in (*reading.questions, *(f"grouped by {name!r}" for name in reading.groups)):
                    print(f"  {table.name}: {line}")
            if table.name in labels.index:
                own = labels.loc[table.name]
                counts.update({"labelled": 1, "labelled with repeated subjects": bool(own["subjects"])})
                for fault, names in faults(reading, own).items():
                    counts[f"labelled with {fault}"] += bool(names)
                    if names:
                        print(f"{table.name}: {fault}: {sorted(names)}")
        print(f"\n{half}", *(f"{count:5d}  {what}" for what, count in counts.items()), sep="\n", end="\n\n")


if __name__ == "__main__":
    main()
