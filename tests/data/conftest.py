import numpy as np
import pandas as pd
import pytest

from statcmp import read_table


@pytest.fixture
def read(tmp_path):
    """Saves text or bytes as a file, and reads it."""

    def save_and_read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return save_and_read


@pytest.fixture
def cohort():
    """Makes a table of independent patients with nothing for the audit to find."""

    def make(n=300, seed=0):
        rng = np.random.default_rng(seed)
        age = rng.integers(30, 80, n)
        return pd.DataFrame(
            {
                "age": age,
                "bmi": rng.normal(26, 4, n).round(3),
                "sex": rng.choice(["female", "male"], n),
                "ill": np.where((age - 55) / 20 + rng.logistic(size=n) > 0, "yes", "no"),
            }
        )

    return make
