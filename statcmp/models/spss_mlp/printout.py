"""A fitted perceptron in a few lines."""

import pandas as pd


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
