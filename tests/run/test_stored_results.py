"""What a released statcmp stored must keep opening. Never edit these folders: add one for each new format."""

from pathlib import Path

from statcmp.report.summary import summary_report
from statcmp.run.job_records import read_job_results


def test_a_batch_stored_in_format_1_is_summarised():
    jobs = read_job_results(str(Path(__file__).with_name("format_1")), None)
    assert [bool(job.cause) for job in jobs] == [False, False, True]
    across = summary_report(jobs).results["across_data_sets"]["scores"]
    assert across.index.tolist() == ["north.csv", "south.csv"]
    assert across.loc["north.csv", "tree"] == jobs[0].results["scores"][1]["auc"]
