"""Results site by site, as forest plots with a pooled value and a prediction interval."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from statcmp.evaluation.comparison.result import Comparison
from statcmp.report.comparison.names import metric_name
from statcmp.report.comparison.sentences import pair_in_question
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Figure, Table
from statcmp.report.document.intervals import Interval, Scale, interval_figure
from statcmp.report.document.plotting import COLORS, GREY, INK, short_labels

MOST_SITES_DRAWN = 40
KINDS = {"site": ("point", COLORS[0]), "pooled": ("pooled", INK), "prediction": ("prediction", GREY)}
KEY = "Squares grow with a site's weight. The bar is the 95% prediction interval for a new site."


def site_score_blocks(result: Comparison) -> Iterator[Block]:
    if result.sites is None:
        return
    model, label = result.recommended or result.ranking.index[0], result.measure.label
    caption = f"{label} of {model} at each site, with 95% intervals. {KEY}"
    yield _forest("sites", caption, result.sites.loc[model], Scale(label))
    first = result.sites.loc[model]
    shown = pd.DataFrame(
        {
            model: [_text(row).replace(" (", "\n(") for row in _rows(result.sites.loc[model])]
            for model in result.scores.index
        },
        pd.Index(map(_with_size, first.index, first["rows"], first["events"]), name="Site"),
    )
    note = (
        "Each site was predicted by models fitted to the others. The last row is a 95% prediction interval."
    )
    if first["estimate"].hasnans:
        note += f" A site that cannot give {metric_name(result.measure)} is left out of its pooling."
    yield Table("sites", f"{label} by site, with 95% intervals.", result.sites, note=note, shown=shown)


def site_difference_blocks(result: Comparison) -> Iterator[Block]:
    if result.site_differences is None or not result.has_verdicts:
        return
    a, b = pair_in_question(result)[["model_a", "model_b"]]
    table, metric = result.site_differences, metric_name(result.measure)
    yield _forest(
        "site_differences",
        f"{a} − {b} in {metric} at each site, with 95% intervals that are not adjusted for other pairs. "
        f"{KEY}",
        table[table.index.droplevel("site").isin([(a, b)])].droplevel(["model_a", "model_b"]),
        Scale(f"Difference in {metric}", reference=0),
    )
    summaries = table[table["kind"] != "site"]
    shown = (
        pd.Series(map(_text, _rows(summaries)), summaries.index)
        .unstack(sort=False)
        .fillna(wording.UNAVAILABLE)
    )
    shown.index = pd.Index([" − ".join(pair) for pair in shown.index], name="First − second")
    yield Table(
        "site_differences",
        f"Differences in {metric}: the mean over sites, and the range to expect at a new one.",
        table,
        note="95% intervals, each on its own. Each pair and model is pooled with its own weights, so a "
        "pooled difference need not equal the difference of the pooled scores.",
        shown=shown.rename_axis(columns=None),
    )


def _rows(table: pd.DataFrame) -> list[dict]:
    return table.to_dict("records")


def _text(row: dict) -> str:
    if row["kind"] == "prediction":
        return wording.interval(row["low"], row["high"])
    return wording.with_interval(row["estimate"], row["low"], row["high"])


def _with_size(site: str, rows: float, events: float) -> str:
    if np.isnan(rows):
        return site
    counts = [f"n = {rows:,.0f}"] + ([] if np.isnan(events) else [wording.counted(int(events), "event")])
    return f"{site} ({', '.join(counts)})"


def _forest(name: str, caption: str, table: pd.DataFrame, scale: Scale) -> Figure:
    if (n_sites := table["rows"].count()) > MOST_SITES_DRAWN:
        table = table[~(table["rows"].rank(method="first", ascending=False) > MOST_SITES_DRAWN)]
        caption += f" Shown are the {MOST_SITES_DRAWN} largest of {n_sites} sites."
    intervals = [
        Interval(
            label,
            row["estimate"],
            row["low"],
            row["high"],
            text=_text(row),
            kind=KINDS[row["kind"]][0],  # type: ignore[arg-type]
            color=KINDS[row["kind"]][1],
            weight=None if np.isnan(row["weight"]) else row["weight"],
        )
        for label, row in zip(short_labels(table.index, 24), _rows(table), strict=True)
    ]
    return interval_figure(name, caption, intervals, scale, alt=f"Forest plot of {n_sites} sites. {caption}")
