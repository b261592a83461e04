"""Plain text as LaTeX that prints it, in any font encoding and with no package."""

import re
import unicodedata
from functools import cache

from statcmp.report.document.wording import printable
from statcmp.report.writers.layout import LONGEST_WORD, serif_width

# pdflatex has no font for most scripts. It prints a letter's code, unless the preamble has set the letter up.
LETTER = r"\statcmpletter"
LETTER_DEFINITION = (
    r"% pdflatex prints a letter that it has no font for as [U+code]. XeLaTeX and LuaLaTeX use your font."
    "\n"
    rf"\ifdefined{LETTER}\else\protected\gdef{LETTER}#1#2{{\ifdefined\Umathchar#1\else"
    r"\ifcsname u8:\detokenize{#1}\endcsname#1\else[U+#2]\allowbreak\fi\fi}\fi"
)
CODE_LENGTH = 10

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


def escaped(text: str) -> str:
    r"""
    >>> print(escaped("χ² of kg_m & −5%"))
    $\chi$\textsuperscript{2} of kg\_m \& $-$5\%
    """
    words = unicodedata.normalize("NFC", printable(text)).split(" ")
    return _LIGATURE.sub(r"\1{}", " ".join(map(_word, words)))


def length_in_print(text: str) -> int:
    return round(sum(map(_width, printable(text))))


def _word(word: str) -> str:
    """TeX would let a long name run into the next column. It breaks best after a sign."""
    if len(word) <= LONGEST_WORD // 2 or length_in_print(word) <= LONGEST_WORD:
        return "".join(map(_spelt, word))
    pieces = re.findall(r"[^\W_]{1,6}[\W_]?|[\W_]", word)
    return r"\allowbreak{}".join("".join(map(_spelt, piece)) for piece in pieces)


@cache
def _width(character: str) -> float:
    return CODE_LENGTH if LETTER in _spelt(character) else serif_width(character)


@cache
def _spelt(character: str) -> str:
    if character in _SPELLINGS or character.isascii():
        return _SPELLINGS.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if marks and (letter.isascii() or letter in _GREEK) and all(mark in _ACCENTS for mark in marks):
        return _accented(letter, marks)
    # Such as a raised digit, a thin space, or the micro sign for mu.
    if (plain := unicodedata.normalize("NFKC", character)) != character:
        shift = _SHIFTS.get(unicodedata.decomposition(character).split()[0], "")
        return f"{shift}{{{''.join(map(_spelt, plain))}}}"
    return f"{LETTER}{{{character}}}{{{ord(character):04X}}}"


def _accented(letter: str, marks: list[str]) -> str:
    """A text accent sits only on one plain letter. A math accent sits on anything."""
    spelling = _spelt(letter)
    for mark in sorted(marks, key=unicodedata.combining, reverse=True):  # those above come first
        if spelling != letter and mark in _MATH_ACCENTS:
            spelling = rf"$\{_MATH_ACCENTS[mark]}{{\mbox{{{spelling}}}}}$"
        else:
            spelling = f"{_ACCENTS[mark]}{{{spelling}}}"
    return spelling
