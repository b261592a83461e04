import numpy as np
import pandas as pd
import pytest

import statcmp


@pytest.fixture(scope="session")
def cohort():
    """Makes a table with a curved effect, an interaction, gaps, one mayor and an identifier."""

    def make(n_rows=240, seed=0, n_classes=2):
        rng = np.random.default_rng(seed)
        age, is_male = rng.normal(60, 12, n_rows).round(1), rng.random(n_rows) < 0.5
        bmi = (20 + age / 10 + 3 * is_male + rng.normal(size=n_rows)).round(2)
        job = rng.choice(["clerk", "farmer", "nurse"], n_rows).astype(object)
        score = (
            ((age - 60) / 12) ** 2 + (age - 60) / 10 * is_male + (job == "farmer") + rng.logistic(size=n_rows)
        )
        job[0] = "Lord Mayor"
        table = pd.DataFrame(
            {
                "patient_id": [f"P{number:05}" for number in rng.permutation(10_000)[:n_rows]],
                "age": age,
                "bmi": bmi,
                "noise": rng.normal(size=n_rows),
                "sex": np.where(is_male, "male", "female"),
                "job": job,
                "ill": np.array(["no", "yes"] if n_classes == 2 else ["none", "mild", "bad"])[
                    np.digitize(score, [1.5, 3][: n_classes - 1])
                ],
            }
        )
        for name in ("age", "bmi", "sex", "job"):
            table.loc[rng.choice(np.arange(1, n_rows), n_rows // 10), name] = np.nan
        return table

    return make


@pytest.fixture(scope="session")
def compared():
    """Compares one model, named `own`, on one split."""

    def compare(data, model, **options):
        quick = {"target": "ill", "n_jobs": 1, "progress": False}
        design = {} if "external" in options else {"test": "holdout"}
        return statcmp.compare(data, models={"own": model}, **quick | design | options)

    return compare


@pytest.fixture
def reloaded(compared, tmp_path):
    """Fits a model to all rows, saves it and loads it again."""

    def load(data, model="ridge", **options):
        return statcmp.load_model(compared(data, model, **options).refit("own").save(tmp_path))

    return load
