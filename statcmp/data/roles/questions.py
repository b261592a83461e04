"""Doubts about a table that could change the answer, put to the user together and before any fit."""

from collections.abc import Iterable
from dataclasses import dataclass

from statcmp.errors import InputError

MOST_QUESTIONS_SHOWN = 20


@dataclass(frozen=True)
class Question:
    """A doubt about a column. Like a finding, it quotes no identifier, free text or rare level."""

    column: str
    text: str  # the doubt, then the parameter that gives each answer
    in_codebook: str = ""  # how to answer in the column's row of a codebook
    rivals: tuple[str, ...] = ()  # other columns that the same answer settles


class OpenQuestions(InputError):
    """The table cannot be analysed until its `questions` are answered."""

    def __init__(self, questions: Iterable[Question]) -> None:
        self.questions = tuple(questions)
        super().__init__(self.questions)

    def __str__(self) -> str:
        if len(self.questions) == 1:
            return self.questions[0].text
        shown = self.questions[:MOST_QUESTIONS_SHOWN]
        lines = [f"{number}. {question.text}" for number, question in enumerate(shown, 1)]
        opening = f"The table raises {len(self.questions):,} questions."
        closing = "`statcmp inspect DATA --out codebook.csv` lists them all, to be answered in a spreadsheet."
        in_codebook = any(question.in_codebook for question in self.questions)
        return "\n".join([opening, *lines, *[closing] * in_codebook])


def ask(questions: Iterable[Question]) -> None:
    if questions := tuple(questions):
        raise OpenQuestions(questions)
