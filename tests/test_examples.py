import pytest

from statcmp.data.examples import breast_cancer
from statcmp.evaluation.saved.examples import example_predictions, example_scores
from statcmp.studies.yola import synthetic_cohort


@pytest.mark.parametrize("example", [breast_cancer, example_predictions, example_scores, synthetic_cohort])
def test_an_example_can_be_edited(example):
    table = example()
    for name in table:
        table.loc[0, name] = table.loc[1, name]
    assert table.loc[0].tolist() == table.loc[1].tolist()
