"""A report's tables as LaTeX: a file for each to \\input, and one document that holds them all."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from statcmp.report.document.blocks import Report, Table
from statcmp.report.writers.latex.text import LETTER, LETTER_DEFINITION, escaped, length_in_print
from statcmp.report.writers.layout import PADDING, Layout, Medium, Part, lay_out

# Type sizes, each with the room that it leaves in the narrowest text block of the standard classes.
SIZES = {
    r"\footnotesize\setlength{\tabcolsep}{4pt}": Medium(width=79, length=length_in_print),
    r"\scriptsize\setlength{\tabcolsep}{3pt}": Medium(width=90, length=length_in_print),
}
ONE_OF_TWO_COLUMNS = 48
MOST_LINES_IN_A_FLOAT = 44
TALLEST_ROW = 16  # in lines: TeX cannot break a page inside a row
PACKAGES = r"\usepackage{array,booktabs,longtable}"


def latex_files(report: Report) -> dict[str, str]:
    tables = {f"tables/{table.name}.tex": latex_table(table) for table in report.blocks(Table)}
    document = [
        r"\documentclass[a4paper]{article}",
        PACKAGES,
        r"\begin{document}",
        rf"\section*{{\raggedright {escaped(report.heading.title)}}}",
        *(rf"\input{{{name}}}\clearpage" for name in tables),
        r"\end{document}",
    ]
    return {**tables, "tables.tex": _file(document)}


def latex_table(table: Table) -> str:
    """In the smaller type only if that keeps more columns side by side."""
    layouts = {size: lay_out(table, medium) for size, medium in SIZES.items()}
    size, layout = min(layouts.items(), key=lambda item: len(item[1].parts))
    caption = rf"\caption{{{escaped(table.caption)}}}\label{{tab:{table.name}}}"
    is_long = sum(part.n_lines for part in layout.parts) > MOST_LINES_IN_A_FLOAT
    lines = _long_tables(layout, caption, size) if is_long else _float(layout, caption, size)
    return _file([f"% Needs {PACKAGES}", *lines])


def _file(lines: Sequence[str]) -> str:
    definitions = [LETTER_DEFINITION] if any(LETTER in line for line in lines) else []
    return "\n".join([*definitions, *lines, ""])


def _float(layout: Layout, caption: str, size: str) -> Iterator[str]:
    is_wide = any(part.natural_width > ONE_OF_TWO_COLUMNS or _wraps(part) for part in layout.parts)
    environment = "table*" if is_wide else "table"
    yield from (rf"\begin{{{environment}}}[htbp]", caption, rf"\centering{size}")
    for part in layout.parts:
        types = _fixed_columns(part) if _wraps(part) else _natural_columns(part)
        yield rf"\smallskip\begin{{tabular}}{{{types}}}"
        yield from (*_header(part), *_body(part), r"\bottomrule", r"\end{tabular}\par")
    yield from _note(layout)
    yield rf"\end{{{environment}}}"


def _long_tables(layout: Layout, caption: str, size: str) -> Iterator[str]:
    """They run over pages, and repeat their header on each. Fixed widths spare a second run of LaTeX."""
    yield rf"\begingroup{size}\setlength{{\LTcapwidth}}{{\linewidth}}\setlength{{\LTpost}}{{0pt}}"
    continued = r"\caption[]{Continued.}"
    for position, part in enumerate(layout.parts):
        if position:
            yield r"\addtocounter{table}{-1}"
        yield rf"\begin{{longtable}}{{{_fixed_columns(part)}}}"
        yield from (rf"{continued if position else caption}\\", *_header(part), r"\endfirsthead")
        yield from (rf"{continued}\\", *_header(part), r"\endhead", r"\bottomrule", r"\endfoot")
        yield from (*_body(part), r"\end{longtable}")
    yield from _note(layout)
    yield r"\endgroup\bigskip"


def _note(layout: Layout) -> Iterator[str]:
    if layout.note:
        yield rf"\smallskip{{\raggedright\noindent {escaped(layout.note)}\par}}"


def _wraps(part: Part) -> bool:
    return part.natural_width > part.room or any(height > 1 for height in part.heights)


def _natural_columns(part: Part) -> str:
    return "".join("r" if column.is_number else "l" for column in part.columns)


def _fixed_columns(part: Part) -> str:
    return "".join(
        "\n  " + _wrapping("raggedleft" if column.is_number else "raggedright", width / part.room)
        for column, width in zip(part.columns, part.widths, strict=True)
    )


def _wrapping(alignment: str, share: float) -> str:
    width = rf"\dimexpr{int(1000 * share) / 1000}\linewidth-2\tabcolsep"
    return rf">{{\{alignment}\arraybackslash}}p{{{width}}}"


def _header(part: Part) -> Iterator[str]:
    yield r"\toprule"
    cells, rules = [], []
    for label, covered in part.spans:
        width = sum(part.widths[position] for position in covered)
        fits = length_in_print(label) <= width - PADDING
        column_type = "c" if fits else _wrapping("centering", width / part.room)
        cells.append(rf"\multicolumn{{{len(covered)}}}{{{column_type}}}{{{escaped(label)}}}")
        if label:
            rules.append(rf"\cmidrule(lr){{{covered[0] + 1}-{covered[-1] + 1}}}")
    if cells:
        yield from (rf"{' & '.join(cells)} \\", "".join(rules))
    yield _row(column.header.replace("\n", " ") for column in part.columns)
    yield r"\midrule"


def _body(part: Part) -> Iterator[str]:
    for row, height in zip(part.rows, part.heights, strict=True):
        if height <= TALLEST_ROW:
            yield _row(map(str, row))
        else:
            cells = zip(row, part.widths, strict=True)
            pieces = (_pieces(str(cell), TALLEST_ROW * (width - PADDING)) for cell, width in cells)
            yield from map(_row, zip_longest(*pieces, fillvalue=""))
        if height > 1:
            yield r"\addlinespace[2pt]"


def _pieces(text: str, room: float) -> list[str]:
    length = length_in_print(text)
    return [text] if length <= room else textwrap.wrap(text, max(int(room * len(text) / length), 1))


def _row(cells: Iterable[str]) -> str:
    return rf"{' & '.join(map(_cell, cells))} \\"


def _cell(text: str) -> str:
    indent = r"\quad " if text.startswith("  ") else ""
    return indent + r"\endgraf ".join(map(escaped, text.strip().splitlines()))
