import errno
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import statcmp
from statcmp.run import scoring
from statcmp.run.cli import main


@pytest.fixture(scope="module")
def study(patients):
    return statcmp.develop(patients(), target="ill", repeats=1, resamples=20, n_jobs=1, progress=False)


@pytest.fixture
def new(study, patients, tmp_path, monkeypatch):
    """In a folder with model.json and new.csv."""
    monkeypatch.chdir(tmp_path)
    study.model.save("model.json")
    table = patients(6, seed=1).assign(id=["007", "12E3", "7", "1.1", "1.10", "=1+1"])
    table.loc[1, "glucose"], table.loc[2, "site"] = np.nan, "east"
    table.to_csv("new.csv", index=False)
    return table


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_runs_folder_scores_as_the_study_does(study, new, capsys):
    study.save("run")
    assert main(["score", "run", "new.csv", "--out", "made/risks.csv"]) == 0
    written = pd.read_csv("made/risks.csv", dtype={"id": str}, keep_default_na=False)
    assert " ".join(written) == "row ill id risk predicted missing unseen out_of_range not_scored"
    assert written["row"].tolist() == [1, 2, 3, 4, 5, 6]
    assert written["id"].tolist() == ["007", "12E3", "7", "1.1", "1.10", "'=1+1"]
    np.testing.assert_allclose(pd.to_numeric(written["risk"]), study.model.risk(new), rtol=1e-12)
    assert (written["missing"][1], written["unseen"][2]) == ("glucose", "site")
    printed = capsys.readouterr().out
    assert "Scored 5 rows" in printed and "unknown level in 'site' (1 row)" in printed


@pytest.mark.parametrize("ids", [["007", "7"], ["12E3", "5"], ["1.1", "1.10"], ["Ab1", "AB1"], ["1", ""]])
def test_identifiers_stay_as_written(new, ids):
    new.head(2).assign(id=ids).to_csv("new.csv", index=False)
    main(["score", "model.json", "new.csv", "--out", "risks.csv"])
    assert pd.read_csv("risks.csv", dtype=str, keep_default_na=False)["id"].tolist() == ids


def test_reading_options_reach_the_file(study, new):
    new = new.drop(columns="id")
    with pd.ExcelWriter("new.xlsx") as book:
        new.head(2).to_excel(book, sheet_name="old", index=False)
        new.fillna({"glucose": -9}).to_excel(book, sheet_name="new", index=False)
    options = ["--sheet", "new", "--missing", "glucose=-9"]
    assert main(["score", "model.json", "new.xlsx", *options, "--out", "risks.csv"]) == 0
    np.testing.assert_allclose(pd.read_csv("risks.csv")["risk"], study.model.risk(new))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("model.json new.csv --out new.csv --force", "--out is the data file"),
        ("model.json new.csv --out link.csv --force", "--out is the data file"),
        (". new.csv --out model.json --force", "--out is the model"),
        (
            "model.json new.csv --out other.csv",
            "would be lost. Choose another --out, or replace it with --force",
        ),
        ("model.json new.csv --out risks.xlsx", "must name a CSV file"),
        ("model.json new.csv --out new.csv/risks.csv", "Cannot write"),
        ("new.csv model.json --out risks.csv", "not a statcmp model"),
        ("none.json new.csv --out risks.csv", "Cannot read the model"),
        ("model.json other.csv --out risks.csv", "lacks 1 column that the model learnt from: 'site'"),
    ],
)
def test_a_refusal_is_one_line_and_changes_no_file(new, tmp_path, capsys, arguments, cause):
    new.drop(columns="site").to_csv("other.csv", index=False)
    os.link("new.csv", "link.csv")
    before = files(tmp_path)
    assert main(["score", *arguments.split()]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line and files(tmp_path) == before


def test_earlier_risks_are_replaced_but_only_by_whole_ones(new, tmp_path, monkeypatch, capsys):
    arguments = ["score", "model.json", "new.csv", "--out", "risks.csv"]
    assert main(arguments) == main(arguments) == 0
    before = files(tmp_path)

    def write_half(table, path):
        path.write_text("row,")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(scoring, "write_csv", write_half)
    assert main(arguments) != 0 and files(tmp_path) == before
    assert capsys.readouterr().err == "statcmp: Cannot write 'risks.csv': No space left on device.\n"


def test_a_full_disk_is_one_line_wherever_it_is_met(monkeypatch, capsys):
    def fail(folder):
        raise OSError(errno.ENOSPC, "No space left on device", "scratch")

    monkeypatch.setattr("statcmp.run.cli.init_folder", fail)
    assert main(["init", "work"]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith("statcmp: No space left on device: 'scratch'. Free some space")


def test_scoring_imports_neither_torch_nor_scikit_learn(new):
    code = (
        "import sys; from statcmp.run.cli import main; "
        "status = main('score model.json new.csv --out risks.csv'.split()); "
        "sys.exit(status or ' '.join({'torch', 'sklearn', 'statsmodels'} & set(sys.modules)) or 0)"
    )
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
