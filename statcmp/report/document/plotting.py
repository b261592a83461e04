"""One look for every figure, drawn without pyplot so that no global state changes."""

import io
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.rcsetup import cycler
from matplotlib.text import Text

from statcmp.printout.text import length_on_screen, printable

REGULAR = 400  # a font weight; many fallback fonts come in no other
WIDTH = 7.0  # inches: a journal's full text width
INK, GREY, FAINT = "#1c1c1c", "#6b6b6b", "#d9d9d9"
# Okabe and Ito's colours, which colour-blind readers can tell apart; dashes do the same in print.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
DASHES = ("solid", (0, (5, 1.5)), (0, (1.2, 1.2)), (0, (5, 1.3, 1.2, 1.3)), (0, (2.6, 1.2)))
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "text.parse_math": False,  # a label such as $x$ stays text
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "svg.fonttype": "none",  # the reader's browser has fonts for scripts that matplotlib lacks
    "svg.hashsalt": "statcmp",
    "pdf.fonttype": 42,  # TrueType: many journals refuse the default, Type 3
    "savefig.dpi": 300,
    "figure.labelsize": 9,
    "figure.facecolor": "white",
    "axes.facecolor": "white",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.7,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.prop_cycle": cycler(color=COLORS),
    "lines.linewidth": 1.4,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "xtick.major.width": 0.7,
    "ytick.major.width": 0.7,
}
# Metadata that is left out, since it would make two runs' files differ.
NO_STAMPS: dict[str, dict[str, None]] = {
    "svg": {"Date": None, "Creator": None},
    "pdf": {"CreationDate": None},
}


def add_fallback_fonts(canvas: Canvas) -> None:
    """Give each text the installed fonts that hold the letters which the default font lacks."""
    known = _letters_of(findfont(FontProperties()))
    lacking = {text: set("".join(text.get_text().split())) - known for text in canvas.findobj(Text)}
    families = list(_families_for(set().union(*lacking.values())))
    for text, letters in lacking.items():
        if letters:
            text.set(fontfamily=[*text.get_fontfamily(), *families], fontweight=REGULAR)


def _families_for(lacking: set[str]) -> Iterator[str]:
    """Yield font families until these letters are covered, sans-serif ones first."""
    fonts = [font for font in fontManager.ttflist if font.weight == REGULAR and font.style == "normal"]
    for font in sorted(fonts, key=lambda own: (own.name != "DejaVu Sans", "Sans" not in own.name, own.name)):
        if not lacking:
            return
        # Matplotlib's last resort has a box for every letter.
        if not font.name.startswith("Last Resort") and (found := lacking & _letters_of(font.fname)):
            lacking = lacking - found
            yield font.name


def _letters_of(path: str) -> set[str]:
    return set(map(chr, get_font(path).get_charmap()))


def image(draw: Callable[[Canvas], None], height: float, format: str) -> bytes:
    """Draw a figure of the page's width in the report's style, and return its file's contents."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        canvas = Canvas(figsize=(WIDTH, height), layout="constrained")
        draw(canvas)
        if format == "svg":
            warnings.filterwarnings(
                "ignore", message="Glyph .* missing|Matplotlib currently does not support"
            )
        else:
            add_fallback_fonts(canvas)
        file = io.BytesIO()
        canvas.savefig(file, format=format, metadata=NO_STAMPS.get(format))
    return file.getvalue()


def line_style(position: int) -> dict[str, Any]:
    """Return the colour and dashes of the series at this position, the same in every figure."""
    return {"color": COLORS[position % len(COLORS)], "linestyle": DASHES[position % len(DASHES)]}


def reference_line(axes: Axes, x: Sequence[float], y: Sequence[float]) -> None:
    axes.plot(x, y, color=GREY, linewidth=0.6, zorder=0)


def _grid(n_panels: int, across: int) -> tuple[int, int]:
    rows = -(-n_panels // across)
    return rows, -(-n_panels // rows)


def panel_height(n_panels: int, across: int = 3) -> float:
    """Return the height, in inches, of a figure whose panels are about square."""
    rows, columns = _grid(n_panels, across)
    return 0.3 + rows * (0.35 + min((WIDTH - 0.7) / columns, 2.4))


def panels(canvas: Canvas, n_panels: int, across: int = 3) -> list[Axes]:
    """Add a grid of panels that share their vertical scale."""
    grid = canvas.subplots(*_grid(n_panels, across), sharey=True, squeeze=False).ravel()
    for spare in grid[n_panels:]:
        spare.remove()
    return list(grid[:n_panels])


def short_labels(labels: Iterable[object], most: int = 32) -> list[str]:
    """Put each of the user's labels on one line, and cut it to fit a figure. Distinct labels stay distinct.

    >>> short_labels([f"random forest of depth {depth} with class weights" for depth in (3, 9)], 20)
    ['rando…pth 3 with cl…', 'rando…pth 9 with cl…']
    """
    texts = [str(label) for label in labels]
    alike: dict[str, list[str]] = {}
    for text in dict.fromkeys(texts):
        alike.setdefault(_cut_in_the_middle(_one_line(text), most), []).append(text)
    shown: dict[str, str] = {}
    for cut, group in alike.items():
        lines = [_one_line(text) for text in group]
        n_shared = len(list(takewhile(lambda column: len(set(column)) == 1, zip(*lines, strict=False))))
        cuts = [cut] if len(group) == 1 else [_cut_around(line, n_shared, most) for line in lines]
        shown.update(zip(group, cuts, strict=True))
    if len(set(shown.values())) < len(shown):
        shown = {text: f"{cut} [{number}]" for number, (text, cut) in enumerate(shown.items(), 1)}
    return [shown[text] for text in texts]


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _letters_that_fit(text: str, width: int) -> int:
    """Count the letters that fit in `width`, given that Chinese and Japanese ones are twice as wide."""
    return max(width * len(text) // max(length_on_screen(text), 1), 2)


def _cut_in_the_middle(text: str, width: int) -> str:
    most = _letters_that_fit(text, width)
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


def _cut_around(text: str, position: int, width: int) -> str:
    """Keep the beginning, and the part around `position`."""
    most = _letters_that_fit(text, width)
    head, start = most // 4, position - most // 5
    if start > head and len(text) > most:
        text = f"{text[:head]}…{text[start:]}"
    return text if len(text) <= most else f"{text[: most - 1]}…"


def legend_below(canvas: Canvas, handles: Sequence[Any], labels: Sequence[object]) -> None:
    texts = short_labels(labels)
    columns = min(len(texts), max(100 // (max(map(length_on_screen, texts)) + 8), 1))
    canvas.legend(handles, texts, loc="outside lower center", ncols=columns)
