"""The manual's Python examples run as printed, its commands parse, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

import statcmp
from statcmp.run import cli
from statcmp.run.batch_file import read_jobs
from statcmp.run.parameters import parameters_of

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL
    )


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.name
    )


def touch_named_files(text):
    for name in re.findall(r"[\w-]+\.(?:csv|sav|xlsx|dta|data)\b", text):
        Path(name).touch()


@pages_with("python")
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)
    assert len(namespace) > 1


@pages_with("sh")
def test_commands_are_valid(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "".join(blocks(page, "sh")).replace("\\\n", " ")
    touch_named_files(text)
    for line in re.findall(r"^statcmp ([a-z]+ .*)", text, flags=re.MULTILINE):
        values = cli._parse(shlex.split(line, comments=True))
        assert callable(values.pop("action"))
        if notebook := values.pop("notebook", None) if not line.startswith("render") else None:
            parameters_of(notebook).check(values)


@pages_with("yaml")
def test_batch_files_are_valid(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for block in blocks(page, "yaml"):
        touch_named_files(block)
        Path("jobs.yml").write_text(block, encoding="utf-8")
        assert read_jobs(Path("jobs.yml"))


def prose(page):
    """Without its code blocks, in which a comment looks like a heading."""
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_the_reference_has_every_public_name():
    named = re.findall(r"`(\w+)", (ROOT / "docs/reference.md").read_text(encoding="utf-8"))
    assert {*statcmp.__all__, *statcmp.stats.__all__} - set(named) == set()
