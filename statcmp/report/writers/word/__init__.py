"""A report as a Word document. Its look is all in named styles, so a manuscript's own take over."""

import io
from collections import Counter

from docx.document import Document
from docx.shared import Inches
from docx.text.paragraph import Paragraph as WordParagraph

from statcmp.report.document.blocks import Block, Bullets, Figure, Findings, Paragraph, Report, Table
from statcmp.report.document.plotting import WIDTH
from statcmp.report.document.wording import printable
from statcmp.report.writers.layout import lay_out
from statcmp.report.writers.word.styles import TALLEST_FIGURE, TEXT_WIDTH, add_field, blank_document
from statcmp.report.writers.word.tables import WORD_PAGE, table_element

PARAGRAPH_STYLES = {"lead": "Lead", "heading": "Heading 2", "small": "Note"}


def word_files(report: Report) -> dict[str, bytes]:
    writer = _Writer(blank_document(printable(report.heading.title)))
    writer.paragraph(report.heading.title, "Title")
    writer.paragraph(report.heading.subtitle, "Subtitle")
    for section in report.sections.values():
        if section.title and section.blocks:
            writer.paragraph(section.title, "Heading 1")
        for block in section.blocks:
            writer.add(block)
    file = io.BytesIO()
    writer.document.save(file)
    return {"report.docx": file.getvalue()}


class _Writer:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.captioned: Counter[str] = Counter()

    def add(self, block: Block) -> None:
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
        layout = lay_out(table, WORD_PAGE)
        above = self._caption("Table", table.caption, "Table Caption")
        for position, part in enumerate(layout.parts):
            if position:
                above = self.paragraph(f"Table {self.captioned['Table']}, continued.", "Table Continued")
            above._p.addnext(table_element(part, printable(table.caption)))
        self.paragraph(layout.note, "Note")  # even if empty: Word would join two tables that touch

    def _figure(self, figure: Figure) -> None:
        scale = min(TEXT_WIDTH.inches / WIDTH, TALLEST_FIGURE.inches / figure.height)
        run = self.paragraph("", "Figure").add_run()
        picture = run.add_picture(io.BytesIO(figure.png), width=Inches(scale * WIDTH))
        picture._inline.docPr.set("descr", printable(figure.alt))
        self._caption("Figure", figure.caption, "Caption")

    def _caption(self, kind: str, text: str, style: str) -> WordParagraph:
        """Numbered by the field that Word's own captions have, so it can be renumbered and referred to."""
        self.captioned[kind] += 1
        paragraph = self.paragraph("", style)
        paragraph.add_run(f"{kind} ", "Strong")
        add_field(paragraph, rf"SEQ {kind} \* ARABIC", str(self.captioned[kind]), "Strong")
        paragraph.add_run(". ", "Strong")
        paragraph.add_run(printable(text))
        return paragraph
