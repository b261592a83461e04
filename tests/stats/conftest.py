import numpy as np
import pytest


@pytest.fixture(scope="session")
def cohort():
    """Draws outcomes with their true risks, and the risks of a noisier model."""

    def draw(n, seed=0):
        rng = np.random.default_rng(seed)
        log_odds = rng.normal(-0.7, 1.3, n)
        risk, noisy = 1 / (1 + np.exp([-log_odds, rng.normal(-log_odds)]))
        return (rng.random(n) < risk).astype(int), risk, noisy

    return draw
