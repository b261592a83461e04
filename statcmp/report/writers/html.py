"""HTML from the templates, and the one offline page around a report or an executed notebook."""

import re
from functools import cache
from html import unescape
from typing import Any

from jinja2 import ChoiceLoader, PackageLoader, Template
from markupsafe import Markup, escape
lazy import nbformat
lazy from nbconvert import HTMLExporter

from statcmp.printout import environment
from statcmp.printout.text import printable

HIDDEN_TAG = "remove-cell"
MIN_SECTIONS_LISTED = 3
_SECTION_HEADING = re.compile(r"<h2\b([^>]*)>(.*?)</h2>", re.DOTALL)


@cache
def template(name: str) -> Template:
    """Load a report's template, which may use those of `statcmp.printout`."""
    packages = ("statcmp.report.writers", "statcmp.printout")
    overlay = environment().overlay(loader=ChoiceLoader([PackageLoader(package) for package in packages]))
    return overlay.get_template(name, globals={"settings_as_code": _settings_as_code})


def _settings_as_code(text: str) -> Markup:
    """Escape a text, and set each `parameter` in it as code."""
    return Markup(re.sub(r"`([a-z_]+)`", r"<code>\1</code>", str(escape(printable(text)))))


def page(body: str) -> str:
    """Wrap trusted HTML in a page that loads nothing and runs no script."""
    title = re.search(r"<h1[^>]*>([^<]*)", body)
    body = _with_contents(body.replace(template("styles.html").render(), ""))
    return template("page.html").render(
        title=unescape(title[1]) if title else "statcmp report", body=Markup(body)
    )


def _with_contents(body: str) -> str:
    """Give each section an anchor, and list them below the title. A notebook's Markdown has sections too."""
    contents: dict[str, str] = {}

    def add_anchor(heading: re.Match[str]) -> str:
        attributes, title = heading[1], unescape(re.sub(r"<[^>]*>", "", heading[2]))
        own = re.search(r' id="([^"]*)"', attributes)  # the user's Markdown may link to it
        anchor = unescape(own[1]) if own else "-".join(re.findall(r"\w+", title.lower())) or "section"
        if anchor in contents:
            anchor += f"-{len(contents) + 1}"
        contents[anchor] = title
        others = attributes.replace(own[0], "") if own else attributes
        return f'<h2 id="{escape(anchor)}"{others}>{heading[2]}</h2>'

    body = _SECTION_HEADING.sub(add_anchor, body)
    if len(contents) < MIN_SECTIONS_LISTED:
        return body
    title_block = re.search(r"</header>", body) or re.search(r"</h1>", body)
    end = title_block.end() if title_block else 0
    return body[:end] + template("contents.html").render(contents=contents) + body[end:]


def notebook_page(notebook: Any) -> str:
    """Render an executed notebook's Markdown and outputs as a page, less the cells tagged `remove-cell`."""
    shown = nbformat.from_dict(notebook)
    shown.cells = [cell for cell in shown.cells if HIDDEN_TAG not in cell.metadata.get("tags", [])]
    for position, cell in enumerate(shown.cells):
        cell.id = f"cell-{position}"  # papermill draws ids at random
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if _belongs_on_page(output)]
    exporter = HTMLExporter(
        template_name="basic",
        exclude_input=True,
        exclude_output_prompt=True,
        exclude_anchor_links=True,
        embed_images=True,
    )
    return page(exporter.from_notebook_node(shown)[0])


def _belongs_on_page(output: Any) -> bool:
    # Warnings name paths on the author's machine, and a finished progress bar is an empty display.
    is_blank = "data" in output and not any(output["data"].values())
    return output.get("name") != "stderr" and not is_blank and HIDDEN_TAG not in output.get("metadata", {})
