r"""A report as LaTeX: its paper and supplement, and a file for each table to \input."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import zip_longest

from statcmp.printout.table import (
    MAX_WORD_WIDTH,
    PADDING,
    Bold,
    Medium,
    TableLayout,
    TablePart,
    serif_width,
)
from statcmp.printout.text import printable
from statcmp.report.document.blocks import (
    Block,
    Bullets,
    Figure,
    Findings,
    Heading,
    Paragraph,
    Report,
    Section,
    Table,
)

# pdflatex has no font for most scripts. It prints a letter's code, unless the preamble has set the letter up.
LETTER = r"\statcmpletter"
LETTER_DEFINITION = (
    r"% pdflatex prints a letter that it has no font for as [U+code]. XeLaTeX and LuaLaTeX use your font."
    "\n"
    rf"\ifdefined{LETTER}\else\protected\gdef{LETTER}#1#2{{\ifdefined\Umathchar#1\else"
    r"\ifcsname u8:\detokenize{#1}\endcsname#1\else[U+#2]\allowbreak\fi\fi}\fi"
)
CODE_LENGTH = 10  # the width of such a code, in characters
_GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
}
_MATH_COMMANDS = {
    **{letter: name.title() if letter.isupper() else name for letter, name in _GREEK.items()},
    **{"×": "times", "±": "pm", "≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx", "∞": "infty"},
    **{"√": "surd", "·": "cdot", "÷": "div", "∑": "Sigma", "∆": "Delta", "ς": "varsigma", "∈": "in"},
    **{"←": "leftarrow", "→": "rightarrow", "↔": "leftrightarrow", "↑": "uparrow", "↓": "downarrow"},
}
_TEXT_COMMANDS = {
    **{"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "`": "textasciigrave"},
    **{"…": "dots", "–": "textendash", "—": "textemdash", "‘": "textquoteleft", "’": "textquoteright"},
    **{"“": "textquotedblleft", "”": "textquotedblright", "¡": "textexclamdown", "¿": "textquestiondown"},
    **{
        "ß": "ss",
        "æ": "ae",
        "Æ": "AE",
        "œ": "oe",
        "Œ": "OE",
        "ø": "o",
        "Ø": "O",
        "ł": "l",
        "Ł": "L",
        "ı": "i",
    },
}
# The default font encoding, OT1, lacks these.
_IN_T1 = {
    **{'"': "textquotedbl", "«": "guillemotleft", "»": "guillemotright", "„": "quotedblbase"},
    **{"‹": "guilsinglleft", "›": "guilsinglright", "‚": "quotesinglbase"},
    **{"đ": "dj", "Đ": "DJ", "ð": "dh", "Ð": "DH", "þ": "th", "Þ": "TH", "ŋ": "ng", "Ŋ": "NG"},
}
_SPELLINGS = {
    **{sign: rf"\{sign}" for sign in "#$%&_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # or a row's first would be read as part of the \\ before it
    **{sign: f"${sign}$" for sign in "<>|"},
    **{sign: rf"$\{name}$" for sign, name in _MATH_COMMANDS.items()},
    **{sign: rf"\{name}{{}}" for sign, name in _TEXT_COMMANDS.items()},
    **{sign: rf"\UseTextSymbol{{T1}}{{\{name}}}" for sign, name in _IN_T1.items()},
    "\N{REPLACEMENT CHARACTER}": "{?}",
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),
    **{"−": "$-$", "′": "$'$", "°": r"$^\circ$", "⁄": "/", "‐": "-", "\N{NO-BREAK SPACE}": "~", "\n": " "},
}
_ACCENTS = {
    **{"\u0300": r"\`", "\u0301": r"\'", "\u0302": r"\^", "\u0303": r"\~", "\u0304": r"\="},
    **{"\u0306": r"\u", "\u0307": r"\.", "\u0308": r"\"", "\u030a": r"\r", "\u030b": r"\H", "\u030c": r"\v"},
    **{"\u0323": r"\d", "\u0326": r"\textcommabelow", "\u0327": r"\c", "\u0328": r"\UseTextAccent{T1}{\k}"},
}
_MATH_ACCENTS = {"\u0300": "grave", "\u0301": "acute", "\u0303": "tilde", "\u0304": "bar", "\u0308": "ddot"}
_SHIFTS = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}
_LIGATURE = re.compile(r"([-',])(?=\1)")
TWO_COLUMN_WIDTH = 48  # the characters that fit in one column of a two-column page
MAX_LINES_IN_A_FLOAT = 44
MAX_ROW_LINES = 16  # in lines: TeX cannot break a page inside a row
PACKAGES = r"\usepackage{array,booktabs,longtable,pdflscape}"
PREAMBLE = rf"""\documentclass[a4paper]{{article}}
\usepackage[margin=20mm]{{geometry}}
\usepackage{{float,graphicx}}
{PACKAGES}
\setlength{{\parindent}}{{0pt}}\setlength{{\parskip}}{{6pt}}\setlength{{\emergencystretch}}{{3em}}"""
S_NUMBERS = r"\renewcommand{\thetable}{S\arabic{table}}\renewcommand{\thefigure}{S\arabic{figure}}"
PARAGRAPH_STYLES = {"heading": r"\subsection*{%s}", "small": r"{\footnotesize %s\par}"}


def escape_latex(text: str) -> str:
    r"""Spell a text in LaTeX, so that pdflatex prints its signs, accents and Greek letters.

    >>> print(escape_latex("χ² of kg_m & −5%"))
    $\chi$\textsuperscript{2} of kg\_m \& $-$5\%
    """
    words = unicodedata.normalize("NFC", printable(text)).split(" ")
    return _LIGATURE.sub(r"\1{}", " ".join(map(_escape_word, words)))


def length_in_print(text: str) -> int:
    """Estimate the width of a text as LaTeX sets it, in characters."""
    return round(sum(map(_width, printable(text))))


def _escape_word(word: str) -> str:
    """Escape a word, and let a long one break, best after a sign, before it runs into the next column."""
    if len(word) <= MAX_WORD_WIDTH // 2 or length_in_print(word) <= MAX_WORD_WIDTH:
        return "".join(map(_escape_character, word))
    pieces = re.findall(r"[^\W_]{1,6}[\W_]?|[\W_]", word)
    return r"\allowbreak{}".join("".join(map(_escape_character, piece)) for piece in pieces)


@cache
def _width(character: str) -> float:
    return CODE_LENGTH if LETTER in _escape_character(character) else serif_width(character)


@cache
def _escape_character(character: str) -> str:
    if character in _SPELLINGS or character.isascii():
        return _SPELLINGS.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if marks and (letter.isascii() or letter in _GREEK) and all(mark in _ACCENTS for mark in marks):
        return _add_accents(letter, marks)
    # Such as a raised digit, a thin space, or the micro sign for mu.
    if (plain := unicodedata.normalize("NFKC", character)) != character:
        shift = _SHIFTS.get(unicodedata.decomposition(character).split()[0], "")
        return f"{shift}{{{''.join(map(_escape_character, plain))}}}"
    return f"{LETTER}{{{character}}}{{{ord(character):04X}}}"


def _add_accents(letter: str, marks: list[str]) -> str:
    """Put accents on a letter. A text accent sits only on a plain letter, a math accent on anything."""
    spelling = _escape_character(letter)
    for mark in sorted(marks, key=unicodedata.combining, reverse=True):  # those above come first
        if spelling != letter and mark in _MATH_ACCENTS:
            spelling = rf"$\{_MATH_ACCENTS[mark]}{{\mbox{{{spelling}}}}}$"
        else:
            spelling = f"{_ACCENTS[mark]}{{{spelling}}}"
    return spelling


# Type sizes, each with the characters that fit across 100 mm.
SIZES = {r"\footnotesize\setlength{\tabcolsep}{4pt}": 65, r"\scriptsize\setlength{\tabcolsep}{3pt}": 74}
# The width and height of the text, in mm: the least of the standard classes, and that of `PREAMBLE`.
STANDARD_PAGE, OWN_PAGE = (122, 193), (170, 257)


def latex_files(report: Report) -> dict[str, str]:
    tables = {
        f"tables/{table.name}.tex": _join_file([f"% Needs {PACKAGES}", *_table(table, STANDARD_PAGE)])
        for table in report.blocks(Table)
    }
    inputs = (rf"\input{{{name}}}\clearpage" for name in tables)
    documents = {"tables.tex": _document(report.heading, inputs)}
    for name, (heading, sections) in report.documents().items():
        numbering = [S_NUMBERS] if name == "supplement" else []
        documents[f"{name}.tex"] = _document(heading, [*numbering, *_sections(sections)])
    return tables | documents


def _document(heading: Heading, body: Iterable[str]) -> str:
    title = rf"{{\raggedright\LARGE\bfseries {escape_latex(heading.title)}\par}}"
    subtitle = rf"{{\raggedright {escape_latex(heading.subtitle)}\par}}"
    return _join_file([PREAMBLE, r"\begin{document}", title, subtitle, *body, r"\end{document}"])


def _sections(sections: Iterable[Section]) -> Iterator[str]:
    for section in sections:
        if section.title and section.blocks:
            yield from ("", rf"\section*{{{escape_latex(section.title)}}}")
        for block in section.blocks:
            yield from ("", *_block(block))


def _block(block: Block) -> Iterator[str]:
    match block:
        case Paragraph(text, style):
            yield PARAGRAPH_STYLES.get(style, "%s") % escape_latex(text)
        case Bullets(items, style) if items:
            kind = "enumerate" if style == "references" else "itemize"
            yield rf"\begin{{{kind}}}\small\setlength{{\itemsep}}{{-4pt}}"
            yield from (rf"\item {escape_latex(item)}" for item in items)
            yield rf"\end{{{kind}}}"
        case Findings(findings):
            for finding in findings:
                text = escape_latex(f"{finding.message} {finding.remedy.replace('`', '')}")
                yield rf"{{\small\textbf{{{finding.severity.name.capitalize()}.}} {text}\par}}"
        case Table():
            yield from _table(block, OWN_PAGE)
        case Figure():
            size = r"width=\linewidth,height=0.85\textheight,keepaspectratio"
            yield rf"\begin{{figure}}[H]\centering\includegraphics[{size}]{{figures/{block.name}.pdf}}"
            yield rf"\caption{{{escape_latex(block.caption)}}}\label{{fig:{block.name}}}\end{{figure}}"


def _table(table: Table, page: tuple[int, int]) -> Iterator[str]:
    """Yield one table, in the smaller type only if that spares it from being split or turned."""
    layouts = {}
    for size, characters in SIZES.items():
        width, turned = (characters * length // 100 for length in page)
        layouts[size] = table.lay_out(Medium(width, length=length_in_print, turned_width=turned))
    size, layout = min(layouts.items(), key=lambda item: (len(item[1].parts), item[1].is_turned))
    caption = rf"\caption{{{escape_latex(table.caption)}}}\label{{tab:{table.name}}}"
    if layout.is_turned:
        yield from (r"\begin{landscape}", *_long_tables(layout, caption, size), r"\end{landscape}")
    elif sum(part.n_lines for part in layout.parts) > MAX_LINES_IN_A_FLOAT:
        yield from _long_tables(layout, caption, size)
    else:
        yield from _float(layout, caption, size, stays=page == OWN_PAGE)


def _join_file(lines: Sequence[str]) -> str:
    definitions = [LETTER_DEFINITION] if any(LETTER in line for line in lines) else []
    return "\n".join([*definitions, *lines, ""])


def _float(layout: TableLayout, caption: str, size: str, *, stays: bool) -> Iterator[str]:
    """Yield a table that is kept on one page, and floats unless it `stays` where it is."""
    is_wide = any(part.natural_width > TWO_COLUMN_WIDTH or _wraps(part) for part in layout.parts)
    environment = "table*" if is_wide and not stays else "table"
    yield from (rf"\begin{{{environment}}}[{'H' if stays else 'htbp'}]", caption, rf"\centering{size}")
    for part in layout.parts:
        types = _fixed_columns(part) if _wraps(part) else _natural_columns(part)
        yield rf"\smallskip\begin{{tabular}}{{{types}}}"
        yield from (*_header(part), *_body(part), r"\bottomrule", r"\end{tabular}\par")
    yield from _note(layout)
    yield rf"\end{{{environment}}}"


def _long_tables(layout: TableLayout, caption: str, size: str) -> Iterator[str]:
    """Yield a table that runs over pages and repeats its header. Fixed widths spare a second LaTeX run."""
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


def _note(layout: TableLayout) -> Iterator[str]:
    if layout.note:
        yield rf"\smallskip{{\raggedright\noindent {escape_latex(layout.note)}\par}}"


def _wraps(part: TablePart) -> bool:
    return part.natural_width > part.room or any(height > 1 for height in part.heights)


def _natural_columns(part: TablePart) -> str:
    return "".join("r" if column.is_number else "l" for column in part.columns)


def _fixed_columns(part: TablePart) -> str:
    return "".join(
        "\n  " + _paragraph_column("raggedleft" if column.is_number else "raggedright", width / part.room)
        for column, width in zip(part.columns, part.widths, strict=True)
    )


def _paragraph_column(alignment: str, share: float) -> str:
    width = rf"\dimexpr{int(1000 * share) / 1000}\linewidth-2\tabcolsep"
    return rf">{{\{alignment}\arraybackslash}}p{{{width}}}"


def _header(part: TablePart) -> Iterator[str]:
    yield r"\toprule"
    cells, rules = [], []
    for label, covered in part.spans:
        width = sum(part.widths[position] for position in covered)
        fits = length_in_print(label) <= width - PADDING
        column_type = "c" if fits else _paragraph_column("centering", width / part.room)
        cells.append(rf"\multicolumn{{{len(covered)}}}{{{column_type}}}{{{escape_latex(label)}}}")
        if label:
            rules.append(rf"\cmidrule(lr){{{covered[0] + 1}-{covered[-1] + 1}}}")
    if cells:
        yield from (rf"{' & '.join(cells)} \\", "".join(rules))
    yield _row(column.header.replace("\n", " ") for column in part.columns)
    yield r"\midrule"


def _body(part: TablePart) -> Iterator[str]:
    for row, height in zip(part.rows, part.heights, strict=True):
        if height <= MAX_ROW_LINES:
            yield _row(row)
        else:
            cells = zip(row, part.widths, strict=True)
            pieces = (_split_text(str(cell), MAX_ROW_LINES * (width - PADDING)) for cell, width in cells)
            yield from map(_row, zip_longest(*pieces, fillvalue=""))
        if height > 1:
            yield r"\addlinespace[2pt]"


def _split_text(text: str, room: float) -> list[str]:
    """Cut a cell's text into pieces that each fit in `room` characters."""
    length = length_in_print(text)
    return [text] if length <= room else textwrap.wrap(text, max(int(room * len(text) / length), 1))


def _row(cells: Iterable[object]) -> str:
    return rf"{' & '.join(map(_cell, cells))} \\"


def _cell(cell: object) -> str:
    lines = map(escape_latex, str(cell).strip().splitlines())
    indent = r"\quad " if str(cell).startswith("  ") else ""
    return indent + r"\endgraf ".join(
        rf"\textbf{{{line}}}" if isinstance(cell, Bold) else line for line in lines
    )
