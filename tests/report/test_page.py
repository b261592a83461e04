import runpy
from pathlib import Path

import pandas as pd
from bs4 import BeautifulSoup

from statcmp.report.document.blocks import Heading, Paragraph, Report, Section, Table
from statcmp.report.writers.files import write_report
from statcmp.report.writers.html import page

HEADING = Heading("Title", "Subtitle")


def soup_of(body):
    return BeautifulSoup(page(body), "html.parser")


def test_the_contents_lead_to_each_section_that_is_shown():
    titles = ["Data", "<b> & 年齢", "Data", "Methods"]
    sections = [Section(title, [Paragraph("Text.")]) for title in titles] + [Section("Empty", [])]
    soup = soup_of(Report(HEADING, dict(zip("abcde", sections, strict=True)))._repr_html_())
    links = soup.select("header + nav a")
    assert [link.text for link in links] == titles
    assert [link["href"] for link in links] == [f"#{heading['id']}" for heading in soup.select("h2")]
    assert len({link["href"] for link in links}) == len(titles)


def test_a_notebooks_own_headings_keep_their_anchors():
    soup = soup_of("<h1>Mine</h1>" + "".join(f'<h2 id="My-{n}">My <em>{n}</em></h2>' for n in "abc"))
    assert [(link["href"], link.text) for link in soup.select("nav a")][-1] == ("#My-c", "My c")


def test_the_stylesheet_is_carried_once():
    summary = Section("", [Paragraph("Text.")]).styled_html()
    assert len(soup_of(HEADING._repr_html_() + summary + summary).select("style")) == 1


def test_a_table_too_wide_for_a_phone_labels_each_cell():
    frame = pd.DataFrame("0.956 (0.909 to 0.999)", pd.Index(["age"], name="Term"), ["B", "SE", '"Odds"'])
    tables = [Table("wide", "Wide.", frame), Table("narrow", "Narrow.", frame[["B"]])]
    wide, narrow = soup_of(Section("", tables)._repr_html_()).select("table")
    assert [cell["data-label"] for cell in wide.select("td")] == list(frame)
    assert ("stacks" in wide["class"], "stacks" in narrow["class"]) == (True, False)


def test_an_example_report_comes_with_the_files_that_it_names(tmp_path):
    blocks = [Table("long", "Long.", pd.DataFrame({"n": range(200)})), Paragraph("Rows are in cases.csv.")]
    cases = {"cases": pd.DataFrame({"row": [1]}), "unnamed": pd.DataFrame({"row": [1]})}
    write_report(Report(HEADING, {"": Section("", blocks)}, cases=cases), tmp_path / "run", {})
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/make_reports.py"))
    script["publish"](tmp_path / "run", reports := tmp_path / "reports", "demo")
    links = BeautifulSoup((reports / "demo.html").read_text("utf-8"), "html.parser").select("a")
    assert [link["href"] for link in links] == ["demo/tables/long.csv", "demo/cases.csv"]
    assert {reports / link["href"] for link in links} == set(reports.rglob("*.csv"))
