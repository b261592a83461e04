"""Example data that need no download."""

import hashlib
from importlib.resources import files

import pandas as pd
lazy from sklearn.datasets import load_breast_cancer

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
