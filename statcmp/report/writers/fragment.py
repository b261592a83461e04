"""A section that stands alone in a notebook, where no heading has brought the styles."""

from statcmp.report.document.blocks import Section
from statcmp.report.writers.html import template


def styled(section: Section) -> str:
    return f"<style>\n{template('report.css').render()}\n</style>\n{section._repr_html_()}"
