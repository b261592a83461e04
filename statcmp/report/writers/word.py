"""A report as a Word document. Its look is all in named styles, so a manuscript's own take over."""

import io
from collections import Counter
from datetime import UTC, datetime
from typing import Any

import docx
from docx.document import Document
from docx.enum.section import WD_ORIENTATION
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement, parse_xml
from docx.oxml.ns import qn
from docx.shared import Inches, Mm
from docx.text.paragraph import Paragraph as WordParagraph

from statcmp.printout.table import MAX_LINES_KEPT_TOGETHER, Medium, TablePart, serif_width
from statcmp.printout.text import printable
from statcmp.report.document.blocks import Block, Bullets, Figure, Findings, Paragraph, Report, Table
from statcmp.report.document.plotting import WIDTH
from statcmp.report.writers.html import template

PAGE_WIDTH, PAGE_HEIGHT, MARGIN = Mm(210), Mm(297), Mm(20)
TEXT_WIDTH = Mm(170)
MAX_FIGURE_HEIGHT = Mm(230)  # leaves room for its caption
# Times at 9 points would give 107. A number must stay whole in a wider font too, or between wider margins.
WORD_PAGE = Medium(width=90, length=lambda text: round(sum(map(serif_width, text))), turned_width=145)
MIN_TABLE_WIDTH = 0.5  # as a share of the text's width
SLACK = 1.2  # a table's width over the width that its cells need
FULL_WIDTH = 5000  # Word counts in fiftieths of a percent
PARAGRAPH_STYLES = {"lead": "Lead", "heading": "Heading 2", "small": "Note"}


def _blank_document(title: str) -> Document:
    document = docx.Document()
    _replace_styles(document.styles.element)
    page = document.sections[0]
    page.page_width, page.page_height = PAGE_WIDTH, PAGE_HEIGHT
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = MARGIN
    footer = page.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    _add_field(footer, "PAGE", "1")
    # python-docx's template is Word 2010's, which later versions open in compatibility mode.
    for setting in document.settings.element.xpath("//w:compatSetting[@w:name='compatibilityMode']"):
        setting.set(qn("w:val"), "15")
    properties = document.core_properties
    properties.title = title[:255]  # the most that a property holds
    properties.author = properties.comments = ""
    properties.created = properties.modified = datetime.now(UTC)
    return document


def _add_field(paragraph: WordParagraph, instruction: str, value: str, style: str | None = None) -> None:
    """End the newest paragraph with a field, for which Word shows `value` until it updates it."""
    paragraph.add_run(value, style)
    run = _last_element(paragraph, "w:r")
    field = OxmlElement("w:fldSimple", {qn("w:instr"): f" {instruction} "})
    run.addprevious(field)
    field.append(run)


def _last_element(paragraph: WordParagraph, tag: str) -> Any:
    """Return the newest XML element with this tag in the paragraph's part: the body or the footer."""
    return paragraph.part.element.xpath(f"(//{tag})[last()]")[0]


def _replace_styles(styles: Any) -> None:
    for ours in list(parse_xml(template("word/styles.xml").render())):
        for theirs in styles.xpath(f"w:style[@w:styleId='{ours.get(qn('w:styleId'))}']"):
            styles.remove(theirs)
        styles.append(ours)


def _table_element(part: TablePart, description: str) -> Any:
    """Build a table's XML. Its widths are relative, so it fits whatever page it is pasted into."""
    total = sum(part.widths)
    of_page = min(max(SLACK * total / part.room, MIN_TABLE_WIDTH), 1)
    shares = [width / total for width in part.widths]
    xml = template("word/table.xml").render(
        part=part,
        description=description,
        width=round(FULL_WIDTH * of_page),
        cell_widths=[round(FULL_WIDTH * share) for share in shares],
        grid=[round(TEXT_WIDTH.twips * part.room / WORD_PAGE.width * of_page * share) for share in shares],
        kept_with_next=_kept_with_next(part),
        tallest_whole_row=MAX_LINES_KEPT_TOGETHER // 2,
    )
    return parse_xml(xml)


def _kept_with_next(part: TablePart) -> list[bool]:
    """Say of each row whether Word must keep it on one page with the next.

    A short table stays whole. A long one breaks between row headings, and not just before its note.
    """
    if part.is_short:
        return [True] * len(part.rows)
    kept = [
        position < len(group) - 1 and len(group) <= MAX_LINES_KEPT_TOGETHER // 2
        for group in part.groups
        for position in range(len(group))
    ]
    return [*kept[:-1], True]


def word_files(report: Report) -> dict[str, bytes]:
    files = {}
    for name, (heading, sections) in report.documents().items():
        writer = _WordWriter(_blank_document(printable(heading.title)), "S" if name == "supplement" else "")
        writer.paragraph(heading.title, "Title")
        writer.paragraph(heading.subtitle, "Subtitle")
        for section in sections:
            if section.title and section.blocks:
                writer.turn_for(section.blocks[0])
                writer.paragraph(section.title, "Heading 1")
            for block in section.blocks:
                writer.add(block)
        file = io.BytesIO()
        writer.document.save(file)
        files[f"{name}.docx"] = file.getvalue()
    return files


class _WordWriter:
    """Appends a report's blocks to a Word document, numbering its tables and figures."""

    def __init__(self, document: Document, prefix: str) -> None:
        self.document = document
        self.prefix = prefix  # of each number: "S" in a supplement
        self.n_captions: Counter[str] = Counter()

    def add(self, block: Block) -> None:
        self.turn_for(block)
        match block:
            case Paragraph(text, style):
                self.paragraph(text, PARAGRAPH_STYLES.get(style, "Body Text"))
            case Bullets(items, style):
                for item in items:
                    self.paragraph(item, "Bibliography" if style == "references" else "List Bullet")
            case Findings(findings):
                for finding in findings:
                    paragraph = self.paragraph("", "Finding")
                    paragraph.add_run(f"{finding.severity.name.capitalize()}. ", "Strong")
                    paragraph.add_run(
                        printable(f"{finding.message} {finding.remedy.replace('`', '')}".rstrip())
                    )
            case Table():
                self._table(block)
            case Figure():
                self._figure(block)

    def paragraph(self, text: str, style: str) -> WordParagraph:
        return self.document.add_paragraph(printable(text), style)

    def _table(self, table: Table) -> None:
        layout = table.lay_out(WORD_PAGE)
        above = self._caption("Table", table.caption, "Table Caption")
        for position, part in enumerate(layout.parts):
            if position:
                above = self.paragraph(
                    f"Table {self.prefix}{self.n_captions['Table']}, continued.", "Table Continued"
                )
            _last_element(above, "w:p").addnext(_table_element(part, printable(table.caption)))
        self.paragraph(layout.note, "Note")  # even if empty: Word would join two tables that touch

    def turn_for(self, block: Block) -> None:
        """Start a page of the orientation that a block needs, unless the present page has it."""
        is_turned = isinstance(block, Table) and block.lay_out(WORD_PAGE).is_turned
        orientation = WD_ORIENTATION.LANDSCAPE if is_turned else WD_ORIENTATION.PORTRAIT
        if self.document.sections[-1].orientation != orientation:
            page = self.document.add_section()
            page.orientation, page.page_width, page.page_height = (
                orientation,
                page.page_height,
                page.page_width,
            )

    def _figure(self, figure: Figure) -> None:
        scale = min(TEXT_WIDTH.inches / WIDTH, MAX_FIGURE_HEIGHT.inches / figure.height)
        paragraph = self.paragraph("", "Figure")
        paragraph.add_run().add_picture(io.BytesIO(figure.png), width=Inches(scale * WIDTH))
        _last_element(paragraph, "wp:docPr").set("descr", printable(figure.alt))
        self._caption("Figure", figure.caption, "Caption")

    def _caption(self, kind: str, text: str, style: str) -> WordParagraph:
        """Add a caption, numbered by Word's own field so that it can be renumbered and referred to."""
        self.n_captions[kind] += 1
        paragraph = self.paragraph("", style)
        paragraph.add_run(f"{kind} {self.prefix}", "Strong")
        _add_field(paragraph, rf"SEQ {kind} \* ARABIC", str(self.n_captions[kind]), "Strong")
        paragraph.add_run(". ", "Strong")
        paragraph.add_run(printable(text))
        return paragraph
