"""Fonts for the letters that a figure's own font lacks. An SVG leaves that to the reader's browser."""

from collections.abc import Iterator

from matplotlib.figure import Figure as Canvas
from matplotlib.font_manager import FontEntry, FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text

REGULAR = 400  # many such fonts come in no other weight


def add_fallback_fonts(canvas: Canvas) -> None:
    known = _letters_of(findfont(FontProperties()))
    lacking = {text: set("".join(text.get_text().split())) - known for text in canvas.findobj(Text)}
    families = list(_families_for(set().union(*lacking.values())))
    for text, letters in lacking.items():
        if letters:
            text.set(fontfamily=[*text.get_fontfamily(), *families], fontweight=REGULAR)


def _families_for(lacking: set[str]) -> Iterator[str]:
    for font in sorted(filter(_is_usable, fontManager.ttflist), key=_preference):
        if not lacking:
            return
        if found := lacking & _letters_of(font.fname):
            lacking = lacking - found
            yield font.name


def _is_usable(font: FontEntry) -> bool:
    """Matplotlib's last resort has a box for every letter."""
    return font.weight == REGULAR and font.style == "normal" and not font.name.startswith("Last Resort")


def _preference(font: FontEntry) -> tuple[bool, bool, str]:
    return font.name != "DejaVu Sans", "Sans" not in font.name, font.name


def _letters_of(path: str) -> set[str]:
    return set(map(chr, get_font(path).get_charmap()))
