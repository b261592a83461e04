"""An empty A4 document with the styles that a report uses."""

from datetime import UTC, datetime
from typing import Any

import docx
from docx.document import Document
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement, parse_xml
from docx.oxml.ns import qn
from docx.shared import Mm
from docx.text.paragraph import Paragraph

from statcmp.report.writers.html import template

PAGE_WIDTH, PAGE_HEIGHT, MARGIN = Mm(210), Mm(297), Mm(20)
TEXT_WIDTH = Mm(170)
TALLEST_FIGURE = Mm(230)  # leaves room for its caption


def blank_document(title: str) -> Document:
    document = docx.Document()
    _replace_styles(document.styles.element)
    page = document.sections[0]
    page.page_width, page.page_height = PAGE_WIDTH, PAGE_HEIGHT
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = MARGIN
    footer = page.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    add_field(footer, "PAGE", "1")
    # python-docx's template is Word 2010's, which later versions open in compatibility mode.
    for setting in document.settings.element.xpath("//w:compatSetting[@w:name='compatibilityMode']"):
        setting.set(qn("w:val"), "15")
    properties = document.core_properties
    properties.title = title[:255]  # the most that a property holds
    properties.author = properties.comments = ""
    properties.created = properties.modified = datetime.now(UTC)
    return document


def add_field(paragraph: Paragraph, instruction: str, value: str, style: str | None = None) -> None:
    """Word shows `value` until it updates the field."""
    field = OxmlElement("w:fldSimple", {qn("w:instr"): f" {instruction} "})
    field.append(paragraph.add_run(value, style)._r)
    paragraph._p.append(field)


def _replace_styles(styles: Any) -> None:
    for ours in list(parse_xml(template("word/styles.xml").render())):
        for theirs in styles.xpath(f"w:style[@w:styleId='{ours.get(qn('w:styleId'))}']"):
            styles.remove(theirs)
        styles.append(ours)
