"""Example data that need no download."""

import hashlib
from importlib.resources import files

import pandas as pd
lazy from sklearn.datasets import (
    load_breast_cancer,
    load_iris,
    load_wine,
    make_circles,
    make_classification,
    make_moons,
)

from statcmp.data.provenance import Source, with_source
from statcmp.data.reading import typed_table

CREDIT = (
    "Breast Cancer Wisconsin (Diagnostic), by Wolberg, Mangasarian, Street and Street "
    "(doi:10.24432/C5DW2B, CC BY 4.0), as shipped with scikit-learn."
)


def breast_cancer() -> pd.DataFrame:
    """Load 569 breast masses, with 30 measurements of cell nuclei and a benign or malignant `diagnosis`.

    >>> breast_cancer()["diagnosis"].value_counts().to_dict()
    {'benign': 357, 'malignant': 212}
    """
    bunch = load_breast_cancer(as_frame=True)
    table, _ = typed_table(bunch.data.assign(diagnosis=bunch.target_names[bunch.target]))
    sha256 = hashlib.sha256(files(bunch.data_module).joinpath(bunch.filename).read_bytes()).hexdigest()
    return with_source(table.copy(), Source("Wisconsin breast cancer data", sha256, (CREDIT,)))


def small_tables(seed: int = 0) -> dict[str, pd.DataFrame]:
    """Return three real tables of scikit-learn's and five simulated ones, each with the outcome `y`."""
    arrays = {
        "iris": load_iris(return_X_y=True),
        "wine": load_wine(return_X_y=True),
        "simulated moons": make_moons(300, noise=0.35, random_state=seed),
        "simulated circles": make_circles(300, noise=0.2, factor=0.6, random_state=seed),
        "simulated clusters": make_classification(300, 8, n_informative=4, n_redundant=0, random_state=seed),
    }
    for width in (20, 40):
        arrays[f"simulated, {width} columns"] = make_classification(300, width, random_state=seed)
    tables = {"breast cancer": breast_cancer().rename(columns={"diagnosis": "y"})}
    return tables | {name: pd.DataFrame(X).add_prefix("x").assign(y=y) for name, (X, y) in arrays.items()}
