import pytest

from statcmp import InputError, read_table
from statcmp.data.prepare import prepare
from statcmp.data.roles.outcome import MAX_OFFERED, likely_outcomes


@pytest.mark.parametrize("target", [None, "il", "outcome", "glucose"])
def test_a_missing_or_wrong_target_gets_the_likely_outcomes(patients, target):
    with pytest.raises(
        InputError, match=r"Likely outcomes: 'ill' \(2 classes\), 'smoker' .*'site'"
    ) as raised:
        prepare(patients(), target=target)
    assert "weight" not in str(raised.value) and "north" not in str(raised.value)


def test_a_table_without_classes_says_so(patients):
    with pytest.raises(InputError, match=r"No column has from 2 to 10 classes.*'glucose', 'weight'"):
        prepare(patients()[["glucose", "weight"]])


@pytest.mark.parametrize(
    ("file", "outcome"),
    [
        ("lbw.dta", "low"),
        ("hcvdat0.csv", "Category"),
        ("electric.sav", "FIRSTCHD"),
        ("bank-additional.csv", "y"),
        ("risk_factors_cervical_cancer.csv", "Biopsy"),
    ],
)
def test_the_outcome_of_a_published_table_is_offered(shared, file, outcome):
    assert outcome in likely_outcomes(read_table(shared(f"data/{file}"), keep_mixed=True))[:MAX_OFFERED]
