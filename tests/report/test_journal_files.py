"""The files for a journal, read back as their users' programs read them."""

import json
import re
import shutil
import subprocess
import warnings
from dataclasses import replace

import docx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.font_manager import FontProperties, findfont
from PIL import Image, ImageFont

from statcmp.errors import InputError
from statcmp.printout.table import Medium
from statcmp.report.document.blocks import Bullets, Figure, Heading, Paragraph, Report, Section, Table
from statcmp.report.document.paper import as_paper, ref, see
from statcmp.report.writers.files import write_report
from statcmp.report.writers.latex import escape_latex

NAMES = [
    r"\input{x} 50% & $a_b^2$ #1 ~{",
    "[first] *starred* <b>|--''",
    "χ² ≥ −0.5 µg Δ ά",
    'Møller Demšar Wałęsa Nguyễn "q" «þ»',
    "年齢 возраст عمر 🙂",
    "bell\x07null\x00\ufffe",
    "a_very_long_name_" * 12,
]


def report_of(*blocks, title="Title"):
    return Report(Heading(title, "Subtitle"), {"only": Section("Results", blocks)})


def plot(title="Plot"):
    return Figure(
        "plot",
        "A plot.",
        alt="A rising line.",
        draw=lambda canvas: canvas.subplots().set_title(title),
        height=1,
    )


def spanned():
    columns = pd.MultiIndex.from_tuples([("Predicted", "yes"), ("Predicted", "no"), ("", "Share")])
    frame = pd.DataFrame([[3, 1, -0.75], [2, 6, 0.25]], pd.Index(["yes", "no"], name="Observed"), columns)
    return Table("counts", "Counts.", frame, note="A note.")


def awkward():
    frame = pd.DataFrame(dict.fromkeys(NAMES, NAMES), pd.Index(NAMES, name=NAMES[0]))
    frame.columns = pd.MultiIndex.from_arrays([NAMES[::-1], NAMES])
    return Table("awkward", " ".join(NAMES), frame, note=" ".join(NAMES))


def large(n_rows, n_columns):
    values = np.arange(n_rows * n_columns).reshape(n_rows, n_columns) / 1000
    return Table("large", "Large.", pd.DataFrame(values).rename(index="r{}".format).rename_axis("Row"))


def tall():
    return Table("tall", "Tall.", pd.DataFrame({"Columns": [", ".join(f"gene{n}" for n in range(1500))]}))


def word(tmp_path, report):
    write_report(report, tmp_path, {}, formats=["docx"])
    return docx.Document(tmp_path / "report.docx")


def run(*command, cwd):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    done = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8", errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    return done.stdout


def test_results_json_lists_every_file_that_was_asked_for(tmp_path):
    write_report(report_of(spanned(), plot()), tmp_path, {}, formats="docx, LaTeX, pdf, png")
    listed = set(json.loads((tmp_path / "results.json").read_text())["files"])
    assert listed | {"results.json"} == {
        path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.*")
    }
    assert {"report.docx", "tables.tex", "tables/counts.tex", "figures/plot.pdf", "figures/plot.png"} < listed
    with Image.open(tmp_path / "figures/plot.png") as image:
        assert (image.size, round(image.info["dpi"][0])) == ((2100, 300), 300)
    pdf = (tmp_path / "figures/plot.pdf").read_bytes()
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf


def test_an_unknown_format_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(InputError, match="Unknown format 'word'"):
        write_report(report_of(spanned()), tmp_path, {}, formats=["word"])
    assert not list(tmp_path.iterdir())


def test_a_letter_that_the_figures_font_lacks_is_taken_from_another():
    with warnings.catch_warnings(action="error"):
        assert b"LastResort" not in plot("\N{SCRIPT SMALL G}").image("pdf")


def test_word_gets_styles_numbered_captions_header_rows_and_alt_text(tmp_path):
    blocks = [Paragraph("Answer.", "lead"), spanned(), plot(), spanned(), Bullets(["Cox DR."], "references")]
    document = word(tmp_path, report_of(*blocks))
    assert [paragraph.style.name for paragraph in document.paragraphs] == [
        *("Title", "Subtitle", "Heading 1", "Lead", "Table Caption", "Note"),
        *("Figure", "Caption", "Table Caption", "Note", "Bibliography"),
    ]
    fields = document.element.xpath("//w:fldSimple")
    assert [(field.values()[0].split()[:2], field[0].text) for field in fields] == [
        (["SEQ", "Table"], "1"),
        (["SEQ", "Figure"], "1"),
        (["SEQ", "Table"], "2"),
    ]
    table = document.tables[0]
    assert [[cell.text for cell in row.cells] for row in table.rows] == [
        ["", "Predicted", "Predicted", ""],
        ["Observed", "yes", "no", "Share"],
        ["yes", "3", "1", "−0.750"],
        ["no", "2", "6", "0.250"],
    ]
    assert table.cell(0, 1).grid_span == 2
    assert (table.style.name, len(table._tbl.xpath(".//w:tblHeader"))) == ("Journal Table", 2)
    assert document.element.xpath("//wp:docPr/@descr") == ["A rising line."]


@pytest.mark.parametrize(
    ("header", "cell"), [("Threshold", "0.5"), ("Read as", "categorical"), ("B", "−0.030"), ("p", "<0.001")]
)
def test_word_breaks_no_word_or_number_where_times_is_replaced_by_a_wide_font(tmp_path, header, cell):
    frame = pd.DataFrame({header: [cell], "Prose": ["It takes all the spare room. " * 9]})
    column = word(tmp_path, report_of(Table("narrow", "Narrow.", frame))).tables[0].columns[0]
    for text, weight in ((header.split()[0], "bold"), (cell, "normal")):
        font = ImageFont.truetype(str(findfont(FontProperties(family="DejaVu Serif", weight=weight))), 90)
        assert font.getlength(text) / 10 <= column.width.pt - 7  # at 9 points, inside the cell's margins


def test_a_users_text_stays_text_in_word(tmp_path):
    document = word(tmp_path, report_of(awkward(), *map(Paragraph, NAMES), title=" ".join(NAMES)))
    expected = [re.sub("[\x07\x00\ufffe]", "\ufffd", name) for name in NAMES]
    assert [cell.text for cell in document.tables[0].columns[0].cells[2:]] == expected
    assert [paragraph.text for paragraph in document.paragraphs[-len(NAMES) :]] == expected


def test_a_table_that_the_page_cuts_is_whole_in_the_manuscript_and_a_huge_one_says_so(tmp_path):
    document = word(tmp_path, report_of(large(130, 25), large(1200, 1)))
    *parts, huge = document.tables
    assert sum(len(part.columns) - 1 for part in parts) == 25
    assert {len(part.rows) for part in parts} == {131}
    assert len(huge.rows) == 1001
    assert document.paragraphs[-1].text == "Shown are the first 1,000 of 1,200 rows; see tables/large.csv."


def test_libreoffice_prints_the_word_file_and_repeats_a_long_tables_header(tmp_path):
    word(tmp_path, report_of(large(100, 3), awkward(), tall(), plot()))
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    run("lowriter", profile, "--headless", "--convert-to", "pdf", "report.docx", cwd=tmp_path)
    text = run("pdftotext", "-layout", "report.pdf", "-", cwd=tmp_path)
    assert len(re.findall(r"Row +0 +1 +2", text)) > 1
    assert all(piece in text for piece in ("Table 1. Large.", "Figure 1. A plot.", "r99", "gene1499"))


def test_pdflatex_prints_every_table_inside_its_margins(tmp_path):
    report = report_of(spanned(), awkward(), large(100, 25), tall(), title=" ".join(NAMES[:5]))
    write_report(report, tmp_path, {}, formats=["latex"])
    log = run("pdflatex", "-interaction=nonstopmode", "-halt-on-error", "tables.tex", cwd=tmp_path)
    assert not re.findall("Overfull.*|Float too large.*", log)
    text = " ".join(run("pdftotext", "-layout", "tables.pdf", "-", cwd=tmp_path).split())
    for piece in (
        "Table 1: Counts.",
        "−0.750",
        "50% & $a",
        "χ2 ≥ −0.5",
        "[U+5E74]",
        "2.499",
        "Table 4: Tall.",
    ):
        assert piece in text
    assert "gene1499" in text


def paper():
    table = replace(spanned(), note=f"Drawn in {ref('plot')}.")
    results = [Paragraph(f"First {ref('large')}."), Paragraph(f"Then{see('counts', 'absent', 'awkward')}.")]
    sections = {
        "answer": Section("Answer", [Paragraph("It works.", "lead"), table]),
        "data": Section("Data", [plot(), awkward(), large(3, 14), *map(Paragraph, NAMES)]),
        "results": Section("Results", [*results, Paragraph(f"Last{see('absent')}.")]),
    }
    return as_paper(
        Report(Heading("Title", "Subtitle"), sections), ["results"], ["counts", "large", "absent"]
    )


def test_a_papers_exhibits_follow_their_first_citation_and_the_page_shows_each_once():
    report = paper()
    assert [
        getattr(block, "label", None) or block.text for part in report.paper for block in part.blocks
    ] == [
        *("It works.", "First Table 1.", "Table 1", "Then (Table 2 and Table S1).", "Table 2", "Last."),
    ]
    assert list(report.sections) == ["answer", "results", "data"]
    labels = re.findall("<figcaption><b>(.*?)</b>", report._repr_html_())
    assert labels == ["Table 2.", "Table 1.", "Figure S1.", "Table S1."]
    assert report["answer"].blocks[1].note == "Drawn in Figure S1."


def test_word_numbers_as_the_page_does_and_turns_the_page_for_a_wide_table(tmp_path):
    document = word(tmp_path, paper())
    assert [page.page_width > page.page_height for page in document.sections] == [False, True, False]
    assert len(document.tables) == 2
    supplement = docx.Document(tmp_path / "supplement.docx").element.xpath("//w:t/text()")
    assert "Figure S1. A plot.Table S1. " in "".join(supplement)


@pytest.mark.parametrize(
    ("name", "pieces"),
    [("report", ["First Table 1.", "Table 2: Counts."]), ("supplement", ["Figure S1: A plot.", "Table S1:"])],
)
def test_pdflatex_compiles_the_paper_and_its_supplement_in_one_run(tmp_path, name, pieces):
    write_report(paper(), tmp_path, {}, formats=["latex"])
    log = run("pdflatex", "-interaction=nonstopmode", "-halt-on-error", f"{name}.tex", cwd=tmp_path)
    assert not re.findall("Overfull.*|Float too large.*", log)
    text = run("pdftotext", f"{name}.pdf", "-", cwd=tmp_path)
    assert all(piece in text for piece in pieces)


@given(st.text())
def test_latex_text_leaves_no_group_formula_or_comment_open(text):
    bare = re.sub(r"\\[#$%&_{}^~]", "", escape_latex(text))
    assert (bare.count("{"), bare.count("$") % 2) == (bare.count("}"), 0)
    assert not re.search(r"[#%&_\n]", bare)


@given(st.lists(st.text("ab 1.", max_size=40), min_size=1, max_size=30), st.integers(30, 120))
def test_a_layout_keeps_every_column_in_order_and_within_the_page(cells, width):
    frame = pd.DataFrame([cells], pd.Index(["row"], name="Name"))
    parts = Table("t", "T.", frame).lay_out(Medium(width)).parts
    assert [cell for part in parts for cell in part.rows[0][1:]] == cells
    assert all(part.rows[0][0] == "row" and sum(part.widths) <= width + 1e-9 for part in parts)
