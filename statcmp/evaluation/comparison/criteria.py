"""How the models are to be judged, checked before anything is fitted."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from statcmp.data.dataset import Dataset
from statcmp.data.names import match, match_all
from statcmp.errors import InputError
from statcmp.evaluation.clinical.subgroups import check_subgroups
from statcmp.evaluation.comparison.own_metrics import metric_of
from statcmp.evaluation.engine.evidence import Scoring
from statcmp.evaluation.engine.predictions import DEFAULT_THRESHOLD
from statcmp.evaluation.parameters.verdict import VerdictSettings
from statcmp.stats.metrics import METRICS, Metric


@dataclass(frozen=True)
class Criteria:
    metric: str | None  # None: AUC, or accuracy if a model gives only labels
    reference: str | None
    margin: float | None
    metrics: Mapping[str, Metric] = field(default_factory=lambda: METRICS)  # all that are reported
    threshold: float = DEFAULT_THRESHOLD
    thresholds: tuple[float, ...] = ()
    sensitivity: float | None = None
    subgroups: tuple[str, ...] = ()  # the columns
    seed: int = 0

    @classmethod
    def checked(
        cls,
        models: Collection[str],
        dataset: Dataset,
        settings: VerdictSettings,
        sensitivity: float | None = None,
    ) -> Self:
        for_events = {
            "threshold": settings.threshold != DEFAULT_THRESHOLD,
            "thresholds": settings.thresholds,
            "sensitivity": sensitivity,
        }
        for name, is_given in for_events.items():
            if is_given and not dataset.is_binary:
                raise InputError(f"`{name}` needs two classes. Name the event's labels with `positive`.")
        own = [] if settings.metric is None else [metric_of(settings.metric, dataset)]
        subgroups = match_all("subgroup column", settings.subgroup, list(dataset.table))
        for column in subgroups:
            check_subgroups(dataset, column)
        return cls(
            own[0].name if own else None,
            None if settings.reference is None else match("reference model", settings.reference, models),
            settings.margin,
            METRICS | {metric.name: metric for metric in own},
            settings.threshold,
            tuple(sorted(set(settings.thresholds or ()))),
            sensitivity,
            tuple(subgroups),
            settings.seed,
        )

    @property
    def scoring(self) -> Scoring:
        return Scoring(self.seed, self.threshold, self.metrics)

    def summary(self) -> dict[str, Any]:
        """For results.json, where `subgroup` is the first of the columns."""
        own = {name: value for name, value in vars(self).items() if name != "metrics"}
        return own | {"subgroup": next(iter(self.subgroups), None)}
