"""How far a patient's predicted risk depends on the sample (Riley and Collins 2023)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

MOST_BINS, FEWEST_IN_BIN = 20, 15  # a bin describes no single patient
SHARES = {"low": 0.025, "lower_quartile": 0.25, "upper_quartile": 0.75, "high": 0.975}


@dataclass(frozen=True, repr=False)
class Instability:
    """The risks of models fitted to resamples, against the final model's.

    Attributes
    ----------
    mean_absolute_difference : over all rows and resamples.
    reclassified : how often a resample's model puts a row on the other side of `threshold`.
    bands : for bins of rows by their final risk, the mean of that `risk`, and the range that holds 95%
        (low, high) and 50% of the resamples' risks.
    """

    mean_absolute_difference: float
    reclassified: float
    threshold: float
    bands: pd.DataFrame

    @classmethod
    def of(cls, risk: np.ndarray, resampled: np.ndarray, threshold: float) -> Self:
        """`resampled` is resamples by rows."""
        n_bins = min(max(len(risk) // FEWEST_IN_BIN, 1), MOST_BINS)
        bands, total = [], 0.0
        for rows in np.array_split(np.argsort(risk, kind="stable"), n_bins):
            # Differences, so that the spread of the final risks within a bin does not widen its band.
            differences, centre = resampled[:, rows] - risk[rows], risk[rows].mean()
            limits = np.clip(centre + np.quantile(differences, list(SHARES.values())), 0, 1)
            bands.append((centre, *limits, len(rows)))
            total += np.abs(differences).sum()
        reclassified = np.mean((resampled >= threshold) != (risk >= threshold))
        table = pd.DataFrame(bands, columns=["risk", *SHARES, "rows"])
        return cls(total / resampled.size, float(reclassified), threshold, table)

    def __repr__(self) -> str:
        return (
            f"Instability(mean_absolute_difference={self.mean_absolute_difference:.3f}, "
            f"reclassified={self.reclassified:.3f})"
        )
