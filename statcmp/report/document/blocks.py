"""The pieces of a report. They hold plain text, which each writer escapes in its own way."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, Literal

import pandas as pd

from statcmp.errors import unknown_name
from statcmp.evaluation.reportable import Call
from statcmp.findings import Finding
from statcmp.printout.table import SCREEN, Table
from statcmp.printout.table import Link as Link
from statcmp.report.document import plotting
from statcmp.report.writers.html import template

MAX_COLUMNS_SHOWN = SCREEN.max_columns
WORKS = {
    "alpaydin": "Alpaydin E. Combined 5×2 cv F test for comparing supervised classification learning "
    "algorithms. Neural Comput 1999;11:1885–92.",
    "austin": "Austin PC, Steyerberg EW. The Integrated Calibration Index (ICI) and related metrics for "
    "quantifying the calibration of logistic regression models. Stat Med 2019;38:4051–65.",
    "barnard": "Barnard J, Rubin DB. Small-sample degrees of freedom with multiple imputation. "
    "Biometrika 1999;86:948–55.",
    "benavoli": "Benavoli A, Corani G, Mangili F. Should we really use post-hoc tests based on mean-ranks? "
    "J Mach Learn Res 2016;17(5):1–10.",
    "bell": "Bell RM, McCaffrey DF. Bias reduction in standard errors for linear regression with multi-stage "
    "samples. Surv Methodol 2002;28:169–81.",
    "bouckaert": "Bouckaert RR, Frank E. Evaluating the replicability of significance tests for comparing "
    "learning algorithms. Proc PAKDD 2004:3–12.",
    "brunner": "Brunner E, Munzel U. The nonparametric Behrens-Fisher problem: asymptotic theory and a "
    "small-sample approximation. Biom J 2000;42:17–25.",
    "breslow": "Breslow NE, Day NE. Statistical Methods in Cancer Research. Volume I: The Analysis of "
    "Case-Control Studies. Lyon: IARC; 1980.",
    "breiman": "Breiman L. Random forests. Mach Learn 2001;45:5–32.",
    "cochran": "Cochran WG. The comparison of percentages in matched samples. Biometrika 1950;37:256–66.",
    "corani": "Corani G, Benavoli A. A Bayesian approach for comparing cross-validated algorithms on "
    "multiple data sets. Mach Learn 2015;100:285–304.",
    "cox": "Cox DR. Two further applications of a model for binary regression. Biometrika 1958;45:562–5.",
    "debray": "Debray TPA, Moons KGM, Ahmed I, Koffijberg H, Riley RD. A framework for developing, "
    "implementing, and evaluating clinical prediction models in an individual participant data "
    "meta-analysis. Stat Med 2013;32:3158–80.",
    "delong": "DeLong ER, DeLong DM, Clarke-Pearson DL. Comparing the areas under two or more correlated "
    "receiver operating characteristic curves: a nonparametric approach. Biometrics 1988;44:837–45.",
    "demsar": "Demšar J. Statistical comparisons of classifiers over multiple data sets. "
    "J Mach Learn Res 2006;7:1–30.",
    "dietterich": "Dietterich TG. Approximate statistical tests for comparing supervised classification "
    "learning algorithms. Neural Comput 1998;10:1895–923.",
    "efron": "Efron B. Bootstrap methods: another look at the jackknife. Ann Stat 1979;7:1–26.",
    "firth": "Firth D. Bias reduction of maximum likelihood estimates. Biometrika 1993;80:27–38.",
    "gerds": "Gerds TA, Schumacher M. Consistent estimation of the expected Brier score in general survival "
    "models with right-censored event times. Biom J 2006;48:1029–40.",
    "harrell": "Harrell FE, Lee KL, Mark DB. Multivariable prognostic models: issues in developing models, "
    "evaluating assumptions and adequacy, and measuring and reducing errors. Stat Med 1996;15:361–87.",
    "harrell_rms": "Harrell FE. Regression Modeling Strategies. 2nd ed. Cham: Springer; 2015.",
    "hartung": "Knapp G, Hartung J. Improved tests for a random effects meta-regression with a single "
    "covariate. Stat Med 2003;22:2693–710.",
    "heinze": "Heinze G, Schemper M. A solution to the problem of separation in logistic regression. "
    "Stat Med 2002;21:2409–19.",
    "higgins": "Higgins JPT, Thompson SG, Spiegelhalter DJ. A re-evaluation of random-effects "
    "meta-analysis. J R Stat Soc A 2009;172:137–59.",
    "holm": "Holm S. A simple sequentially rejective multiple test procedure. Scand J Stat 1979;6:65–70.",
    "hosmer": "Hosmer DW, Lemeshow S. Goodness of fit tests for the multiple logistic regression model. "
    "Commun Stat Theory Methods 1980;9:1043–69.",
    "hothorn": "Hothorn T, Bretz F, Westfall P. Simultaneous inference in general parametric models. "
    "Biom J 2008;50:346–63.",
    "ibm_mlp": "IBM Corporation. IBM SPSS Neural Networks: Multilayer Perceptron.",
    "liang": "Liang KY, Zeger SL. Longitudinal data analysis using generalized linear models. "
    "Biometrika 1986;73:13–22.",
    "mcnemar": "McNemar Q. Note on the sampling error of the difference between correlated proportions or "
    "percentages. Psychometrika 1947;12:153–7.",
    "moller": "Møller MF. A scaled conjugate gradient algorithm for fast supervised learning. "
    "Neural Netw 1993;6:525–33.",
    "nadeau": "Nadeau C, Bengio Y. Inference for the generalization error. Mach Learn 2003;52:239–81.",
    "obuchowski": "Obuchowski NA. On the comparison of correlated proportions for clustered data. "
    "Stat Med 1998;17:1495–507.",
    "obuchowski_auc": "Obuchowski NA. Nonparametric analysis of clustered ROC curve data. "
    "Biometrics 1997;53:567–78.",
    "rao": "Rao JNK, Scott AJ. On chi-squared tests for multiway contingency tables with cell proportions "
    "estimated from survey data. Ann Stat 1984;12:46–60.",
    "reiter": "Reiter JP. Small-sample degrees of freedom for multi-component significance tests with "
    "multiple imputation for missing data. Biometrika 2007;94:502–8.",
    "rubin": "Rubin DB. Multiple Imputation for Nonresponse in Surveys. New York: Wiley; 1987.",
    "sisk": "Sisk R, Sperrin M, Peek N, van Smeden M, Martin GP. Imputation and missing indicators for "
    "handling missing data in the development and deployment of clinical prediction models: a simulation "
    "study. Stat Methods Med Res 2023;32:1461–77.",
    "riley": "Riley RD, Ensor J, Snell KIE, et al. Calculating the sample size required for developing a "
    "clinical prediction model. BMJ 2020;368:m441.",
    "riley_collins": "Riley RD, Collins GS. Stability of clinical prediction models developed using "
    "statistical or machine learning methods. Biom J 2023;65:e2200302.",
    "riley_validation": "Riley RD, Snell KIE, Archer L, et al. Evaluation of clinical prediction models "
    "(part 3): calculating the sample size required for an external validation study. BMJ 2024;384:e074821.",
    "steyerberg": "Steyerberg EW, Borsboom GJJM, van Houwelingen HC, Eijkemans MJC, Habbema JDF. Validation "
    "and updating of predictive logistic regression models: a study on sample size and shrinkage. "
    "Stat Med 2004;23:2567–86.",
    "tango": "Tango T. Equivalence test and confidence interval for the difference in proportions for the "
    "paired-sample design. Stat Med 1998;17:891–908.",
    "van_buuren": "van Buuren S. Multiple imputation of discrete and continuous data by fully conditional "
    "specification. Stat Methods Med Res 2007;16:219–42.",
    "tripod": "Collins GS, Moons KGM, Dhiman P, et al. TRIPOD+AI statement: updated guidance for reporting "
    "clinical prediction models that use regression or machine learning methods. BMJ 2024;385:e078378.",
    "vickers": "Vickers AJ, Elkin EB. Decision curve analysis: a novel method for evaluating prediction "
    "models. Med Decis Making 2006;26:565–74.",
    "wilcoxon": "Wilcoxon F. Individual comparisons by ranking methods. Biometrics Bull 1945;1:80–3.",
}


@dataclass(frozen=True)
class Paragraph:
    """Running text, or by its `style` the report's main conclusion, a subheading or small print."""

    text: str
    style: Literal["", "lead", "heading", "small"] = ""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Bullets:
    """A list of items."""

    items: Sequence[str]
    style: str = ""  # "references" numbers them

    def __str__(self) -> str:
        return "\n".join(f"- {item}" for item in self.items)


@dataclass(frozen=True)
class Findings:
    """Caveats, each shown with its remedy and its code."""

    findings: Sequence[Finding]

    def __str__(self) -> str:
        return "\n".join(f"- [{f.code}] {f.message} {f.remedy}".rstrip() for f in self.findings)


@dataclass(frozen=True)
class Figure:
    """A figure, saved as figures/`name`.svg. It is drawn when a writer asks, in the writer's format."""

    name: str
    caption: str
    _: KW_ONLY
    alt: str  # tells a reader who cannot see the figure what it shows
    draw: Callable[[plotting.Canvas], None]  # is given an empty matplotlib figure of the page's width
    height: float  # in inches
    label: str = ""  # such as "Figure S2"; `as_paper` sets it

    def image(self, format: str) -> bytes:
        """Draw the figure in any format that matplotlib writes, such as "png" or "pdf"."""
        return plotting.image(self.draw, self.height, format)

    @cached_property
    def svg(self) -> str:
        return self.image("svg").decode()

    @cached_property
    def png(self) -> bytes:
        return self.image("png")

    @cached_property
    def pdf(self) -> bytes:
        return self.image("pdf")

    @property
    def uri(self) -> str:
        return "data:image/svg+xml;base64," + b64encode(self.svg.encode()).decode()

    def __str__(self) -> str:
        return f"[{self.label or 'Figure'}] {self.caption}"


Block = Paragraph | Bullets | Findings | Table | Figure


@dataclass(frozen=True, repr=False)
class Section:
    """A titled part of a report, as one notebook cell shows it. Without blocks it shows nothing at all."""

    title: str
    blocks: Sequence[Block]
    opens_supplement: bool = False  # `as_paper` sets it

    def _repr_html_(self) -> str:
        return template("section.html").render(section=self, medium=SCREEN)

    def styled_html(self) -> str:
        """Render the section with its own style sheet, for use without a `Heading`."""
        return template("styles.html").render() + self._repr_html_()

    def __repr__(self) -> str:
        return "\n\n".join(filter(None, [self.title, *map(str, self.blocks)])) if self.blocks else ""


@dataclass(frozen=True, repr=False)
class Heading:
    """A report's title and subtitle. In a notebook it also brings the style sheet."""

    title: str
    subtitle: str

    def _repr_html_(self) -> str:
        return template("heading.html").render(heading=self)

    def __repr__(self) -> str:
        return f"{self.title}\n{self.subtitle}"


@dataclass(frozen=True, repr=False)
class Report:
    """A report's sections by key, with the results and files that are saved beside its page."""

    heading: Heading
    sections: Mapping[str, Section]
    results: Mapping[str, Any] = field(default_factory=dict)  # for results.json; DataFrames are welcome
    cases: Mapping[str, pd.DataFrame] = field(default_factory=dict)  # per-row tables, saved as `name`.csv
    files: Mapping[str, str] = field(default_factory=dict)  # further text files by name, such as model.json
    call: Call = field(default_factory=Call, kw_only=True)  # what made the result
    # The sections as they are printed, which `paper.as_paper` sets. Without them a report is one document.
    paper: Sequence[Section] = field(default=(), kw_only=True)
    supplement: Sequence[Section] = field(default=(), kw_only=True)

    def __getitem__(self, key: str) -> Section:
        if key not in self.sections:
            raise KeyError(str(unknown_name("section", str(key), self.sections)))
        return self.sections[key]

    def blocks(self, kind: type) -> list[Any]:
        """List the blocks of one type, such as `Table`, from all sections."""
        return [
            block for section in self.sections.values() for block in section.blocks if isinstance(block, kind)
        ]

    def documents(self) -> dict[str, tuple[Heading, Sequence[Section]]]:
        """Return what Word and LaTeX print, by file name: the "report" and any "supplement"."""
        if not self.paper:
            return {"report": (self.heading, list(self.sections.values()))}
        heading = Heading("Supplement", self.heading.title)
        return {"report": (self.heading, self.paper), "supplement": (heading, self.supplement)}

    def _repr_html_(self) -> str:
        return "\n".join(
            [self.heading._repr_html_(), *(part._repr_html_() for part in self.sections.values())]
        )

    def __repr__(self) -> str:
        return "\n\n".join(filter(None, map(repr, (self.heading, *self.sections.values()))))


def paragraphs(parts: Iterable[Iterable[str]]) -> list[Paragraph]:
    """Join each part's sentences into a paragraph, skipping the parts that say nothing."""
    texts = (" ".join(filter(None, sentences)) for sentences in parts)
    return [Paragraph(text) for text in texts if text]


class Citations:
    """The works that a section cites, numbered in the order of their first citation."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def cite(self, *works: str) -> str:
        """Cite works by their keys in `WORKS`, and return their numbers, as in "[1, 2]"."""
        numbers = sorted(self.numbers.setdefault(work, len(self.numbers) + 1) for work in works)
        return f"[{', '.join(map(str, numbers))}]"

    def blocks(self) -> list[Block]:
        """Return the list of references, under its heading."""
        references = Bullets([WORKS[work] for work in self.numbers], "references")
        return [Paragraph("References", "heading"), references] if self.numbers else []

    def methods_section(self, *parts: Iterable[str]) -> Section:
        """Build a Methods section: a paragraph of each part's sentences, then the works that they cited."""
        return Section("Methods", [*paragraphs(parts), *self.blocks()])
