"""Dividing a report into a paper and its supplement, with numbered tables and figures.

Build every section as usual. Cite a table or figure by its name, in any paragraph, caption or note::

    f"The patients are described in {ref('baseline')}, and the columns' roles in {ref('columns')}."

Then say which sections, tables and figures make the paper. All the rest is its supplement::

    report = Report(heading, {"answer": ..., "data": ..., "methods": ..., "results": ...}, ...)
    return as_paper(report, sections=["methods", "results"], exhibits=["baseline", "calibration"])

- An exhibit (a table or figure) of the paper leaves the section that built it, and follows the paragraph of
  the paper that first cites it. One that is not cited ends the paper. Names that the report lacks are
  skipped, so list those that only some runs have. A block inside one of `sections` is in the paper already.
- `ref` becomes "Table 1", "Figure 2" or "Table S3", alike on the page, in Word and in LaTeX. Write
  `see("a", "b")` for " (Table 1 and Figure S2)", which leaves out any that the report lacks.
- The page shows the first section, which is the answer, then the paper, then the supplement. Every section
  keeps its key, so a notebook should show them in the order of `report.sections`. The answer stays whole on
  the page. In print, its lead and any critical findings open the paper, and the rest the supplement.
- Word gives report.docx and supplement.docx, and LaTeX report.tex and supplement.tex. A report that is not
  passed through `as_paper` is one document, and cannot use `ref`.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from statcmp.findings import Severity
from statcmp.report.document.blocks import (
    Block,
    Bullets,
    Figure,
    Findings,
    Paragraph,
    Report,
    Section,
    Table,
)
from statcmp.report.document.wording import listed

# Unicode reserves these noncharacters for a program's own use.
_REF, _SEE, _END = "\ufdd0", "\ufdd1", "\ufdd2"
_CITATION = re.compile(rf"(\)?{_SEE}|{_REF})([\w ]+){_END}")


def ref(name: str) -> str:
    """Cite a table or figure by name. `as_paper` turns the citation into its label, such as "Table 1"."""
    return f"{_REF}{name}{_END}"


def see(*names: str) -> str:
    """Cite those of the tables and figures that the report has, in parentheses after a space."""
    return f"{_SEE}{' '.join(names)}{_END}"


def as_paper(report: Report, sections: Sequence[str], exhibits: Sequence[str] = ()) -> Report:
    """Return the report with these sections (by key) and exhibits (by name) as its paper."""
    first, *others = report.sections
    moved = [
        block
        for name in exhibits
        for key, section in report.sections.items()
        for block in section.blocks
        if key not in sections and isinstance(block, Table | Figure) and block.name == name
    ]
    answer = report.sections[first]
    paper = _with_exhibits({key: report.sections[key] for key in sections}, moved)
    supplement = {key: _without(report.sections[key], moved) for key in others if key not in sections}
    summary = [block for block in answer.blocks if _is_summary(block)]
    labels = _labels(paper.values(), "") | _labels([_without(answer, moved), *supplement.values()], "S")

    on_page = {first: answer} | {key: _without(part, answer.blocks) for key, part in paper.items()}
    on_page |= supplement
    if opening := next((key for key, section in supplement.items() if section.blocks), None):
        on_page[opening] = replace(on_page[opening], opens_supplement=True)
    printed = [Section("Summary", summary), *_with_references_last(paper.values())]
    extra = [replace(_without(answer, [*moved, *summary]), title="Overview"), *supplement.values()]

    # Each block is resolved once, so that a figure is drawn once for the page and for print.
    blocks = {id(block): block for section in report.sections.values() for block in section.blocks}
    resolved = {key: _resolve(block, labels) for key, block in blocks.items()}

    def finish(section: Section) -> Section:
        return replace(section, blocks=[resolved[id(block)] for block in section.blocks])

    return replace(
        report,
        sections={key: finish(section) for key, section in on_page.items()},
        paper=list(map(finish, printed)),
        supplement=list(map(finish, extra)),
    )


def _is_summary(block: Block) -> bool:
    if isinstance(block, Findings):
        return any(finding.severity == Severity.CRITICAL for finding in block.findings)
    return isinstance(block, Paragraph) and block.style == "lead"


def _without(section: Section, blocks: Iterable[Block]) -> Section:
    dropped = set(map(id, blocks))
    return replace(section, blocks=[block for block in section.blocks if id(block) not in dropped])


def _with_exhibits(sections: Mapping[str, Section], exhibits: Sequence[Table | Figure]) -> dict[str, Section]:
    """Put each exhibit after the paragraph that first cites it, or else at the end."""
    waiting, placed = list(exhibits), {}
    for key, section in sections.items():
        blocks: list[Block] = []
        for block in section.blocks:
            blocks.append(block)
            text = block.text if isinstance(block, Paragraph) else ""
            for name in " ".join(names for _, names in _CITATION.findall(text)).split():
                blocks += [exhibit for exhibit in waiting if exhibit.name == name]
                waiting = [exhibit for exhibit in waiting if exhibit.name != name]
        placed[key] = replace(section, blocks=blocks + waiting if key == list(sections)[-1] else blocks)
    return placed


def _with_references_last(sections: Iterable[Section]) -> list[Section]:
    """Move the list of references, which ends the Methods below its heading, to the end of the paper."""
    body, references = [], []
    for section in sections:
        last = section.blocks[-1] if section.blocks else None
        if isinstance(last, Bullets) and last.style == "references":
            references.append(Section("References", [last]))
            section = replace(section, blocks=section.blocks[:-2])
        body.append(section)
    return body + references


def _labels(sections: Iterable[Section], prefix: str) -> dict[tuple[type, str], str]:
    counts: Counter[type] = Counter()
    labels = {}
    for block in (block for section in sections for block in section.blocks):
        if isinstance(block, Table | Figure):
            kind = type(block)
            counts[kind] += 1
            labels[kind, block.name] = f"{kind.__name__} {prefix}{counts[kind]}"
    return labels


def _resolve(block: Block, labels: Mapping[tuple[type, str], str]) -> Block:
    """Give an exhibit its label, and spell out a block's citations."""

    def spell(citation: re.Match[str]) -> str:
        keys = [(kind, name) for name in citation[2].split() for kind in (Table, Figure)]
        found = listed((labels[key] for key in keys if key in labels), len(keys))
        if citation[1] == _SEE:
            return found and f" ({found})"
        if citation[1] != _REF:  # it joins the parenthesis that it follows
            return f"; {found})" if found else ")"
        return found or citation[0]  # a citation of nothing stays visible

    if isinstance(block, Paragraph):
        return replace(block, text=_CITATION.sub(spell, block.text))
    if isinstance(block, Table | Figure):
        caption = _CITATION.sub(spell, block.caption)
        block = replace(block, caption=caption, label=labels[type(block), block.name])
    return replace(block, note=_CITATION.sub(spell, block.note)) if isinstance(block, Table) else block
