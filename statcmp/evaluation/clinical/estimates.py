"""Tables of estimates from a design's evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.evaluation.engine.designs.base import Design
from statcmp.evaluation.engine.evidence import Evidence, RowEvidence, Scoring
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.stats.results import Estimate

BOUNDS = ["estimate", "low", "high"]


def estimates_frame(estimates: Sequence[Estimate], index: pd.Index) -> pd.DataFrame:
    return pd.DataFrame([(e.estimate, e.low, e.high) for e in estimates], index, BOUNDS)


def intervals_of(evidence: Evidence, models: Sequence[str], metrics: Sequence[str]) -> pd.DataFrame:
    index = pd.MultiIndex.from_product([models, metrics], names=["model", "metric"])
    return estimates_frame([evidence.estimate(model, metric) for model, metric in index], index)


@dataclass(frozen=True)
class Tested:
    """The predictions of all a design's folds, with what it takes to weigh them again."""

    dataset: Dataset
    plan: Design
    predictions: Predictions
    scoring: Scoring

    @property
    def risks(self) -> dict[str, np.ndarray]:
        """The event's risk, by each model that gives one."""
        outputs = self.predictions.models.items() if self.dataset.is_binary else ()
        return {name: output.values[:, 1] for name, output in outputs if output.kind == "probabilities"}

    def evidence(self, metrics: Sequence[str]) -> RowEvidence:
        """The evidence on a model in use, for these metrics alone: a bootstrap works out all it is given."""
        chosen = {name: self.scoring.metrics[name] for name in metrics}
        scoring = replace(self.scoring, metrics=chosen, of_final_model=True)
        return self.plan.evidence(self.predictions, self.dataset.clusters, scoring)

    def only(self, model: str) -> "Tested":
        stored = self.predictions
        return replace(self, predictions=replace(stored, models={model: stored.models[model]}))

    def classified(self, cutoffs: Mapping[str, np.ndarray]) -> "Tested":
        """Each of these models that gives risks calls an event from its cut-off in the row's fold upwards."""
        stored, models = self.predictions, dict(self.predictions.models)
        for name, risks in self.risks.items():
            if name in cutoffs:
                models[name] = replace(
                    models[name], labels=(risks >= cutoffs[name][stored.folds]).astype(np.intp)
                )
        return replace(self, predictions=replace(stored, models=models))

    def at(self, threshold: float) -> "Tested":
        everywhere = np.full(len(self.plan.folds), threshold)
        classified = self.classified(dict.fromkeys(self.risks, everywhere))
        return replace(classified, scoring=replace(self.scoring, threshold=threshold))
