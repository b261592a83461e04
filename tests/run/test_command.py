import json
import re
import signal
import subprocess
import sys

import nbformat
import pandas as pd
import pytest

import statcmp
from statcmp.run.cli import main
from statcmp.run.execution import NotebookError, execute_and_render
from statcmp.run.parameters import LESSONS, NOTEBOOKS
from statcmp.run.session import Session
from statcmp.run.templates import notebook_path

QUICK = ["--target", "রোগ", "--models", "logistic", "tree", "--test", "holdout"]


@pytest.fixture(scope="module")
def run(patients, start, tmp_path_factory):
    """One finished run, with an awkward folder, an ASCII locale and a talkative IPython profile."""
    folder = tmp_path_factory.mktemp("a {b} $c")
    patients().rename(columns={"ill": "রোগ"}).to_csv(folder / "table.csv", index=False)
    startup = folder / "ipython/profile_default/startup"
    startup.mkdir(parents=True)
    (startup / "mine.py").write_text(
        "get_ipython().events.register('post_run_cell', lambda _: print('MINE'))"
    )
    (startup.parent / "ipython_config.py").write_text(
        "c.InteractiveShell.ast_node_interactivity = 'last_expr_or_assign'"
    )
    arguments = ("compare", folder / "table.csv", *QUICK, "--out", folder / "out")
    environment = {"PYTHONIOENCODING": "ascii", "PYTHONWARNDEFAULTENCODING": "1"}
    process = start("statcmp", *arguments, **environment, IPYTHONDIR=str(folder / "ipython"))
    printed, errors = process.communicate()
    assert process.returncode == 0, errors
    assert printed.rstrip().endswith("report.html")
    return folder


def results_in(folder):
    return json.loads((folder / "results.json").read_text(encoding="utf-8"))


def test_the_folder_holds_what_the_library_computes(run):
    results = results_in(run / "out")
    expected = statcmp.compare(run / "table.csv", target="রোগ", models=["logistic", "tree"], test="holdout")
    assert (results["format"], results["seed"], len(results["data"]["sha256"])) == (1, 0, 64)
    pd.testing.assert_frame_equal(pd.DataFrame(results["scores"]).set_index("model"), expected.scores)
    written = {
        path.relative_to(run / "out").as_posix() for path in (run / "out").rglob("*") if path.is_file()
    }
    assert written == {*results["files"], "results.json", "report.ipynb", "checksums.json"}
    assert {"predictions.csv", "tables/differences.csv", "figures/roc.svg"} <= written


def test_the_page_is_offline_and_names_no_folder(run):
    page = (run / "out/report.html").read_text(encoding="utf-8")
    assert "রোগ" in page
    for absent in ("<script", 'src="http', 'href="http', run.name, "Session(", "remove-cell"):
        assert absent not in page


def test_the_page_is_the_report_once_whatever_the_users_profile(run):
    page = (run / "out/report.html").read_text(encoding="utf-8")
    assert page.count("<h1") == 1
    assert "MINE" not in page


def test_the_command_spends_no_time_on_the_cells_that_explore(run):
    cells = [cell for cell in nbformat.read(run / "out/report.ipynb", 4).cells if cell.cell_type == "code"]
    assert {("explore" in cell.metadata.tags, bool(cell.execution_count)) for cell in cells} == {
        (True, False),
        (False, True),
    }


def test_bare_papermill_gives_the_same_results(run, start):
    settings = {
        "data": run / "table.csv",
        "target": "রোগ",
        "models": "logistic,tree",
        "test": "holdout",
        "out": run / "bare",
    }
    flags = [part for name, value in settings.items() for part in ("-p", name, value)]
    process = start("papermill", notebook_path("compare"), "bare.ipynb", *flags, cwd=run)
    assert process.wait() == 0, process.stderr.read()
    bare = results_in(run / "bare")
    ours = results_in(run / "out")
    assert bare | {"files": [*bare["files"], "report.ipynb"], "fit_times": ours["fit_times"]} == ours
    assert main(["render", str(run / "bare.ipynb")]) == 0
    pages = ((run / name).read_text(encoding="utf-8") for name in ("bare.html", "out/report.html"))
    assert len({re.sub(r"[\d.,]+\sms", "", page) for page in pages}) == 1


def test_bare_papermill_stops_at_a_misspelt_parameter(start, tmp_path):
    process = start("papermill", notebook_path("compare"), tmp_path / "out.ipynb", "-p", "sede", "7")
    errors = process.communicate()[1]
    assert process.returncode != 0
    assert (
        errors.strip()
        .splitlines()[-1]
        .startswith("InputError: Unknown parameter 'sede'. Did you mean 'seed'?")
    )


def test_a_failed_run_leaves_earlier_output_whole(run, snapshot, capsys):
    before = snapshot(run / "out")
    assert (
        main(["compare", str(run / "table.csv"), *QUICK, "--exclude", "wieght", "--out", str(run / "out")])
        == 2
    )
    [line] = capsys.readouterr().err.splitlines()
    assert "Did you mean 'weight'?" in line
    assert snapshot(run / "out") == before


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to catch")
def test_an_interrupted_run_shows_progress_and_leaves_earlier_output_whole(run, start, snapshot):
    before = snapshot(run / "out")
    options = ("--target", "রোগ", "--models", "random_forest", "--n-jobs", "1", "--out", run / "out")
    process = start("statcmp", "compare", run / "table.csv", *options)
    assert any("Fitting" in line for line in process.stderr)
    process.send_signal(signal.SIGTERM)
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert "Traceback" not in errors
    assert snapshot(run / "out") == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("comapre", "Did you mean 'compare'?"),
        ("compare --out o --sede 1", "Did you mean '--seed'?"),
        ("compare --out o --models logistc", "Did you mean 'logistic'?"),
        ("compare --out o --metric acuracy", "Did you mean 'accuracy'?"),
        ("compare --out o --threshold 2", "Parameter 'threshold': input should be less than 1"),
        ("compare absent.csv --target y --out o", "there is no file 'absent.csv'"),
        ("compare", "required: --out"),
        ("render absent.ipynb", "Cannot read 'absent.ipynb'"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(arguments.split()) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("raised", "expected", "message"),
    [
        ("type('Particular', (InputError,), {})('Mend it.')", statcmp.InputError, "^Mend it.$"),
        ("FitError('It failed.')", statcmp.FitError, "^It failed.$"),
        ("ValueError('Oops.')", NotebookError, "of mine.ipynb raised ValueError: Oops."),
    ],
)
def test_an_error_in_the_kernel_keeps_its_kind(raised, expected, message, write_notebook, tmp_path):
    cell = f"from statcmp.errors import FitError, InputError\nraise {raised}"
    with pytest.raises(expected, match=message):
        execute_and_render(write_notebook(tmp_path / "mine.ipynb", "x = 1", cell), {}, tmp_path)


def test_inspect_does_not_write_the_codebook_over_the_table(patients, tmp_path, capsys):
    table = tmp_path / "table.csv"
    patients().to_csv(table, index=False)
    before = table.read_bytes()
    assert main(["inspect", str(table), "--out", str(table), "--force"]) == 2
    assert "is the table itself" in capsys.readouterr().err
    assert table.read_bytes() == before


def test_a_kernel_that_cannot_start_gets_one_line(capsys, tmp_path, monkeypatch):
    (tmp_path / "ipykernel_launcher.py").write_text("raise SystemExit(1)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert main(["scores", "--out", str(tmp_path / "out")]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "could not start" in line


def test_help_and_parameter_errors_import_nothing_heavy():
    code = (
        "import sys; from statcmp.run.cli import main; main(['mlp', '--out', "
        "'o', '--seed', 'x']); print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"torch", "sklearn", "statsmodels", "matplotlib", "papermill"} & set(loaded)


def test_a_users_own_notebook_or_page_is_not_overwritten(tmp_path):
    for name in ("report.ipynb", "mine.html"):
        (tmp_path / name).write_text("mine")
    (tmp_path / "mine.ipynb").write_bytes(notebook_path("predictions").read_bytes())
    assert main(["compare", "--out", str(tmp_path)]) == 2
    assert main(["render", str(tmp_path / "mine.ipynb")]) == 2
    assert (tmp_path / "report.ipynb").read_text() == (tmp_path / "mine.html").read_text() == "mine"


def test_init_copies_the_notebooks_and_keeps_edited_ones(tmp_path):
    (tmp_path / "compare.ipynb").write_text("edited")
    assert main(["init", str(tmp_path)]) == 0
    assert {path.stem for path in tmp_path.iterdir()} == {*NOTEBOOKS, *LESSONS, "jobs"}
    assert (tmp_path / "compare.ipynb").read_text() == "edited"


def test_render_shows_added_markdown_and_refuses_a_notebook_that_has_not_run(
    tmp_path, write_notebook, capsys
):
    notebook = nbformat.read(notebook_path("predictions"), 4)
    notebook.cells.append(nbformat.v4.new_markdown_cell("## Our own discussion"))
    nbformat.write(notebook, tmp_path / "edited.ipynb")
    assert main(["render", str(tmp_path / "edited.ipynb")]) == 0
    assert "Our own discussion</h2>" in (tmp_path / "edited.html").read_text(encoding="utf-8")
    assert main(["render", str(write_notebook(tmp_path / "new.ipynb", "x = 1"))]) == 2
    assert "has no outputs" in capsys.readouterr().err


def test_another_analysis_never_replaces_a_comparison(run, snapshot, capsys):
    before = snapshot(run / "out")
    assert main(["logistic", "--out", str(run / "out")]) == 2
    assert "holds the results of 'compare'" in capsys.readouterr().err
    with pytest.raises(statcmp.InputError, match="holds the results of 'compare'"):
        Session("mlp", {"out": run / "out"})
    assert snapshot(run / "out") == before
