"""A fitted perceptron's search and weights as tables."""

import numpy as np
import pandas as pd

from statcmp.models.spss_mlp.fitting import Fitted
from statcmp.models.spss_mlp.search import best_network


def search_path(fitted: Fitted) -> pd.DataFrame:
    chosen = best_network([visit for visits in fitted.searches for visit in visits])
    facts = ["hidden_units", "training_error", "testing_error", "error_ratio"]
    rows = [
        (number, visit.move, *(getattr(visit.trained, fact) for fact in facts), visit.trained is chosen)
        for number, visits in enumerate(fitted.searches, 1)
        for visit in visits
    ]
    return pd.DataFrame(rows, columns=["search", "move", *facts, "chosen"])


def weight_tables(fitted: Fitted, classes: np.ndarray) -> list[pd.DataFrame]:
    net = fitted.final.net
    hidden = [
        [f"H({depth}:{unit + 1})" for unit in range(len(layer))] for depth, layer in enumerate(net[:-1], 1)
    ]
    units = [fitted.coding.names, *hidden, list(classes)]
    return [
        pd.DataFrame(layer.T, index=["(Bias)", *units[depth]], columns=units[depth + 1])
        for depth, layer in enumerate(net)
    ]


def searches_table(path: pd.DataFrame) -> pd.DataFrame:
    """A row for each search of `search_path_`: the sizes in the order tried, and its best network."""
    rows = {}
    for number, visits in path.groupby("search"):
        best = visits.sort_values(["chosen", "testing_error"], ascending=[False, True]).iloc[0]
        rows[number] = {
            "Units tried": ", ".join(map(str, visits["hidden_units"])),
            "Best": f"{best['hidden_units']}, chosen" if best["chosen"] else str(best["hidden_units"]),
            "Testing error": best["testing_error"],
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("Search")
