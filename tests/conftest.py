import json
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

REFERENCE = Path(__file__).parent / "reference"
SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile(
    "seeded", derandomize=True, max_examples=25, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Finds a third-party file beside the checkout, or skips the test."""

    def find(relative):
        if not (SHARED / relative).exists():
            pytest.skip(f"../shared/{relative} is third-party material that the repository does not hold")
        return SHARED / relative

    return find


@pytest.fixture(scope="session")
def in_workers():
    """A block in which workers do all that can be sent. This process would finish a test's few fits alone."""
    from statcmp.evaluation.engine import workers

    @contextmanager
    def block():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(workers, "chain", lambda own, shared: iter(own))
            yield

    return block


@pytest.fixture(scope="session")
def from_r():
    return lambda name: json.loads((REFERENCE / f"{name}.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="session")
def r_scores():
    return pd.read_csv(REFERENCE / "scores.csv")


@pytest.fixture(scope="session")
def patients():
    """Makes a table in which `glucose` and `smoker` raise the risk of `ill`, and the rest is noise."""

    def make(n_rows=160, seed=0):
        rng = np.random.default_rng(seed)
        glucose, smoker = rng.normal(size=n_rows), rng.random(n_rows) < 0.4
        is_ill = rng.random(n_rows) < 1 / (1 + np.exp(0.8 - 2 * glucose - smoker))
        return pd.DataFrame(
            {
                "glucose": 100 + 20 * glucose,
                "weight": rng.normal(70, 10, n_rows),
                "smoker": np.where(smoker, "yes", "no"),
                "site": rng.choice(["north", "south", "west"], n_rows),
                "ill": np.where(is_ill, "yes", "no"),
            }
        )

    return make
