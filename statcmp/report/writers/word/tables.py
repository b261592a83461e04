"""A table as Word's XML. It is made in one piece, since python-docx takes quadratic time to fill cells."""

from typing import Any

from docx.oxml import parse_xml

from statcmp.report.writers.html import template
from statcmp.report.writers.layout import MOST_LINES_KEPT_TOGETHER, Medium, Part, serif_width
from statcmp.report.writers.word.styles import TEXT_WIDTH

# Times at 9 points would give 107. A number must stay whole in a wider font too, or between wider margins.
WORD_PAGE = Medium(width=90, length=lambda text: round(sum(map(serif_width, text))))
NARROWEST_TABLE, SLACK = 0.5, 1.2
FULL_WIDTH = 5000  # Word counts in fiftieths of a percent


def table_element(part: Part, description: str) -> Any:
    """Its widths are shares of the text's, so it fits whatever page it is pasted into."""
    total = sum(part.widths)
    of_page = min(max(SLACK * total / part.room, NARROWEST_TABLE), 1)
    shares = [width / total for width in part.widths]
    xml = template("word/table.xml").render(
        part=part,
        description=description,
        width=round(FULL_WIDTH * of_page),
        cell_widths=[round(FULL_WIDTH * share) for share in shares],
        grid=[round(TEXT_WIDTH.twips * of_page * share) for share in shares],
        kept_with_next=_kept_with_next(part),
        tallest_whole_row=MOST_LINES_KEPT_TOGETHER // 2,
    )
    return parse_xml(xml)


def _kept_with_next(part: Part) -> list[bool]:
    """A short table stays on one page. A long one breaks between headings, and not just before its note."""
    if part.is_short:
        return [True] * len(part.rows)
    kept = [
        position < len(group) - 1 and len(group) <= MOST_LINES_KEPT_TOGETHER // 2
        for group in part.groups
        for position in range(len(group))
    ]
    return [*kept[:-1], True]
