"""The model that a user keeps: `study.model`, `result.refit(name)` and `load_model(path)`."""

import warnings
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
lazy from sklearn.metrics import accuracy_score
lazy from sklearn.utils import ClassifierTags, Tags, TargetTags

from statcmp.data.external.later_table import LaterTable, as_identified, read_later_table, with_added
from statcmp.data.names import counted, detailed
from statcmp.data.prepare import blank_rows
from statcmp.data.reading import read_table
from statcmp.data.reading.encoding import guess_findings
from statcmp.errors import InputError, quoted, require
from statcmp.findings import Finding, Severity
from statcmp.models.stored import arithmetic
from statcmp.models.stored.equation import equation_file
from statcmp.models.stored.files import MODEL_FILE, model_json, read_model_file, write_model_file
from statcmp.models.stored.schema import (
    INTERCEPT,
    About,
    ModelFile,
    Network,
    Regression,
    score_names,
    term_name,
)
from statcmp.printout import Printable, Printout, number
from statcmp.stats.scoring import predicted_classes

MARKS = ("missing", "unseen", "out_of_range")
HOW_TO_KEEP = 'Keep it with joblib.dump(model, "model.joblib"), and open it with joblib.load.'
MAX_TERMS_SHOWN = 25


@dataclass(frozen=True, repr=False, eq=False)
class ScoredCases(Printable):
    """The result of `FinalModel.score_cases`. It displays its counts, never its rows.

    Attributes
    ----------
    table : DataFrame
        A row for each row given, in order: its number from 1, the columns that the model does not use, the
        predictions, and the names of its predictors that are `missing`, `unseen` or `out_of_range`.
        `not_scored` says why a row has no risk. A DataFrame keeps its index, and a file its empty rows.
    counts : DataFrame
        For each predictor, the number of rows in which it is each of those three, or `implausible`.
    findings : tuple of Finding
        The same counts in sentences.
    """

    table: pd.DataFrame
    counts: pd.DataFrame
    findings: tuple[Finding, ...]

    @classmethod
    def from_predictions(
        cls, later: LaterTable, predictions: Mapping[str, object], reasons: np.ndarray
    ) -> Self:
        names = later.X.columns.rename("predictor")
        marks = dict(zip(MARKS, (later.X.isna(), later.is_unseen, later.is_outside), strict=True))
        counts = pd.DataFrame({kind: own.sum() for kind, own in marks.items()}, index=names, dtype=int)
        counts["implausible"] = later.is_implausible.sum()
        named = {kind: _marked_names(own.to_numpy(bool), names) for kind, own in marks.items()}
        rows = np.arange(1, len(reasons) + 1)
        added = pd.DataFrame({"row": rows, **predictions, **named, "not_scored": pd.Categorical(reasons)})
        table = with_added(as_identified(later.table.drop(columns=names), later.source), added)
        table.insert(0, "row", table.pop("row"))
        findings = [*guess_findings(later.source.guessed_encoding, later.table), *later.findings()]
        if missing := {
            str(name): counted(count, "row") for name, count in counts["missing"].items() if count
        }:
            message = f"Values are missing in {detailed(missing)}."
            findings.append(Finding("missing_values", message, severity=Severity.NOTE))
        return cls(table, counts, tuple(sorted(findings, key=lambda finding: finding.severity)))

    def with_empty_rows(self, positions: Sequence[int]) -> Self:
        """Put back the empty rows that reading skipped, so that the risks can be pasted beside the file."""
        lines = pd.RangeIndex(len(self.table) + len(positions))
        whole_numbers = dict.fromkeys(self.table.select_dtypes("int64") if positions else (), "Int64")
        table = self.table.astype(whole_numbers).set_axis(lines.delete(positions)).reindex(lines)
        return replace(self, table=table.assign(row=lines + 1))

    def with_index(self, index: pd.Index) -> Self:
        """Give the table this index without its names, since a named index is among the columns already."""
        return replace(self, table=self.table.set_axis(index.set_names([None] * index.nlevels)))

    def _printout(self) -> Printout:
        notes = [f"{own.message} {own.remedy}" for own in self.findings if own.severity < Severity.NOTE]
        affected = self.counts[self.counts.any(axis=1)]
        reasons = self.table["not_scored"].value_counts().drop("", errors="ignore")
        title = f"Scored {counted(self.table['predicted'].count(), 'row')}."
        if unscored := "; ".join(f"{why}, {count:,}" for why, count in reasons.items() if count):
            title += f" Not scored: {unscored}."
        if (self.table["missing"] != "")[self.table["predicted"].notna()].any():
            title += " Missing values were filled as in validation."
        return Printout(title, affected, notes)


def _marked_names(marks: np.ndarray, names: pd.Index) -> pd.Categorical:
    """Join the names of each row's marked columns, building the text once for each pattern of marks."""
    patterns = pd.Series(0, index=range(len(marks)))
    for column in marks.T[marks.any(axis=0)]:
        patterns = pd.Series(pd.factorize(2 * patterns + column)[0])
    labels = names.to_numpy()
    texts = ["; ".join(labels[marks[row]]) for row in patterns.drop_duplicates().index]
    return pd.Categorical(texts).take(patterns.to_numpy())


def encode(about: About, X: pd.DataFrame) -> np.ndarray:
    """Return a later table's predictors as floats: levels by their position, and NaN for unknown ones."""
    values = np.empty(X.shape)
    for position, own in enumerate(about.predictors):
        cells = X[own.name]
        if own.type == "category":
            codes = pd.Index(own.levels).get_indexer(cells.cat.categories).astype(float)
            codes[codes < 0] = len(own.levels) if own.has_unnamed_reference else np.nan
            cells = np.append(codes, np.nan)[cells.cat.codes]
        values[:, position] = cells
    return values


def refusals(about: About, later: LaterTable) -> np.ndarray:
    """Return the reason why each row gets no risk, or "" for a row that gets one."""
    X, reasons = later.X, later.reasons
    for factor in about.equation.factors if isinstance(about, ModelFile) else ():
        if factor.transform or factor.power:
            [number] = (own for own in about.predictors if own.name == factor.predictor)
            values = X[[number.name]].to_numpy(float)
            with np.errstate(all="ignore"):
                is_defined = np.isfinite(arithmetic.ScoredRows.from_values([number], values).factor(factor))
            reasons = np.where(is_defined | np.isnan(values[:, 0]), reasons, "an implausible value")
    unfilled = [own.name for own in about.predictors if own.fill is None]
    is_blank = blank_rows(X, {own.name: own.substitutions for own in about.predictors})
    faults = [is_blank & about.refuses_blank_rows, X[unfilled].isna().any(axis=1)]
    return np.select(faults, ["no predictor", "a missing value"], reasons)


class ScoringWarning(UserWarning):
    """A warning that some rows of a new table got no risk, or hold a level that the model does not know."""


def load_model(path: str | PathLike[str]) -> FinalModel:
    """Open a saved model. The file is plain data: no code in it is run.

    Parameters
    ----------
    path : str or path-like
        A model.json, or the folder of a run that holds one.

    Returns
    -------
    FinalModel
        The model, which needs neither scikit-learn nor torch to predict.

    Raises
    ------
    InputError
        If the file is damaged, is no model or comes from a newer statcmp.
    """
    return FinalModel(read_model_file(model_path(path)))


def model_path(path: str | PathLike[str]) -> Path:
    """Return the path itself or, for a folder, that of the model.json in it."""
    given = Path(path).expanduser()
    return given / MODEL_FILE if given.is_dir() else given


class FinalModel(Printable):
    """A model fitted to all rows, which predicts from a DataFrame or a file with the same predictors.

    `develop`, a comparison's `refit`, `load_model` and `from_coefficients` make one.

    Parameters
    ----------
    about : About
        The model's description. A `ModelFile` also holds its equation.
    estimator : estimator, optional
        The fitted estimator behind it.

    Attributes
    ----------
    classes_ : ndarray
        The outcome's labels, sorted as in scikit-learn. They name the columns of `predict_proba`.
    event_ : label or None
        The label of the event, or None with more than two classes.
    chosen_ : dict
        The settings that were tuned, with the values chosen on all rows.
    estimator_ : estimator or None
        The fitted estimator, which takes the inputs and labels that it had in the folds. None for a model
        that was loaded.
    about : About
        The contents of model.json, as objects.
    """

    def __init__(self, about: About, estimator: Any = None) -> None:
        self.about, self.estimator_, self.chosen_ = about, estimator, dict(about.chosen)
        self._labels = np.array(about.outcome.classes)
        self._order = np.argsort(self._labels)
        self.classes_ = self._labels[self._order]
        self.event_ = about.outcome.classes[1] if len(self._labels) == 2 else None

    @classmethod
    def from_coefficients(cls, coefficients: Any) -> Self:
        """Make a model from the terms and coefficients of a published logistic regression.

        Parameters
        ----------
        coefficients : dict, Series, DataFrame or path
            The log odds by term. A table or file has the columns "term" and "coefficient". A term is
            "intercept", a column, a level such as "sex[male]", or a product such as "age*sex[male]". A
            column may stand in log, log10, sqrt or logit, and be centred, scaled and raised to a power, as
            in "((age - 60)/10)^2". Nothing is evaluated as code.

        Returns
        -------
        FinalModel
            The model. It fills no gap, so a row that lacks a predictor gets no risk.

        Examples
        --------
        >>> model = FinalModel.from_coefficients({"intercept": -3, "age/10": 0.5, "sex[male]": 1})
        >>> model.risk(pd.DataFrame({"age": [60, 40], "sex": ["female", "male"]}))
        array([0.5, 0.5])
        """
        return cls(equation_file(coefficients))

    @property
    def threshold(self) -> float:
        """The risk from which `predict` gives the event of two classes; NaN if the model has another rule."""
        return self.about.outcome.threshold

    def with_threshold(self, threshold: float) -> Self:
        """Return a copy that predicts the event from another risk upwards.

        Parameters
        ----------
        threshold : float
            The risk, from 0 to 1.

        Returns
        -------
        FinalModel
            The copy.
        """
        require(0 <= threshold <= 1, "threshold", threshold, "between 0 and 1")
        changed = copy(self)
        outcome = self.about.outcome.model_copy(update={"threshold": float(threshold)})
        changed.chosen_ = {name: value for name, value in self.chosen_.items() if name != "threshold"}
        changed.about = self.about.model_copy(update={"outcome": outcome, "chosen": changed.chosen_})
        return changed

    def predict_proba(self, X: Any, *, allow: Any = None) -> np.ndarray:
        """Return each row's class probabilities, with the checks of `risk`.

        Parameters
        ----------
        X : DataFrame, ndarray or path
            The rows to score, with the predictors of the training table.
        allow : str or list of str, optional
            Columns to take as they stand, without the checks that `risk` describes.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`.
        """
        return self._probabilities(X, allow)[:, self._order]

    def risk(self, X: Any, *, allow: Any = None) -> np.ndarray:
        """Return each row's probability of the event.

        A column that looks recoded or in other units raises `OpenQuestions`. A row with an implausible value
        or an unknown level gets NaN, with a `ScoringWarning`.

        Parameters
        ----------
        X : DataFrame, ndarray or path
            The rows to score, with the predictors of the training table.
        allow : str or list of str, optional
            Columns to take as they stand, without those checks.

        Returns
        -------
        ndarray of shape (n_rows,)
            The risks.
        """
        if self.event_ is None:
            raise InputError("With more than two classes there is no one event. Use `predict_proba`.")
        return self._probabilities(X, allow)[:, 1]

    def predict(self, X: Any, *, allow: Any = None) -> np.ndarray:
        """Return each row's label: by the threshold, or with more than two classes the most probable.

        A row that can get no risk raises an `InputError`, since there is no label for it.

        Parameters
        ----------
        X : DataFrame, ndarray or path
            The rows to score, with the predictors of the training table.
        allow : str or list of str, optional
            Columns to take as they stand, without the checks that `risk` describes.

        Returns
        -------
        ndarray of shape (n_rows,)
            The labels.
        """
        return self._labels[self._predictions(X, self._read_whole(X, allow))[1]]

    def score_cases(
        self, X: Any, *, allow: Any = None, substitutions: Any = None, **reading: Any
    ) -> ScoredCases:
        """Score rows as `statcmp score` does, and count their gaps, unseen levels and outlying numbers.

        Parameters
        ----------
        X : DataFrame, ndarray or path
            The rows to score, with the predictors of the training table.
        allow : str or list of str, optional
            Columns to take as they stand, without the checks that `risk` describes.
        substitutions : dict, optional
            Replacements that recode this table's values into those of the training table.
        **reading : dict
            For a file, the options of `read_table`, such as `sheet`.

        Returns
        -------
        ScoredCases
            The predictions in `table`, with `counts` and `findings`.
        """
        is_file = bool(reading) or isinstance(X, str | PathLike)
        X = read_table(X, **reading, keep_mixed=True) if is_file else X
        later = self._read(X, allow, substitutions)
        reasons = refusals(self.about, later)
        probabilities, positions = self._accepted_predictions(X, later, reasons)
        columns: dict[str, object] = {}
        if probabilities is not None and self.event_ is not None:
            columns["risk"] = probabilities[:, 1]
        elif probabilities is not None:
            columns |= {f"probability_{self._labels[at]}": probabilities[:, at] for at in self._order}
        columns["predicted"] = pd.Categorical.from_codes(positions, pd.Index(self._labels))
        scored = ScoredCases.from_predictions(later, columns, reasons)
        if is_file:
            return scored.with_empty_rows(later.source.skipped)
        return scored.with_index(X.index) if isinstance(X, pd.DataFrame) else scored

    @property
    def is_storable(self) -> bool:
        """Whether the model can be saved as a model.json."""
        return isinstance(self.about, ModelFile)

    def to_json(self) -> str:
        """Return the text of model.json.

        Returns
        -------
        str
            The JSON text.
        """
        if not isinstance(self.about, ModelFile):
            raise InputError(f"{self.about.name!r} has no {MODEL_FILE}. {HOW_TO_KEEP}")
        return model_json(self.about)

    def save(self, path: str | PathLike[str]) -> Path:
        """Write model.json, replacing no file but an earlier model.

        Parameters
        ----------
        path : str or path-like
            The file, or an existing folder to put it in.

        Returns
        -------
        Path
            The file that was written.
        """
        text, target = self.to_json(), model_path(path)
        write_model_file(text, target)
        return target

    def _read(self, X: Any, allow: Any, substitutions: Any = None) -> LaterTable:
        widths = self.about.array_widths
        # An array's columns are known by position, so one more or fewer would shift the others.
        if widths and isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] not in widths:
            raise InputError(
                f"The array has {counted(X.shape[1], 'column')}, and the first one had {max(widths):,}. "
                "Give the same columns in the same order."
            )
        descriptions = [predictor.description for predictor in self.about.predictors]
        return read_later_table(descriptions, X, allow=allow, substitutions=substitutions)

    def _read_whole(self, X: Any, allow: Any) -> LaterTable:
        """Read a table of which every row must be scored."""
        later = self._read(X, allow)
        if (is_refused := (reasons := refusals(self.about, later)) != "").any():
            advice = "".join(f" {own.message} {own.remedy}" for own in later.findings())
            first = is_refused.argmax()
            raise InputError(f"Data row {first + 1:,} cannot be scored: {reasons[first]}.{advice}")
        return later

    def _predictions(self, X: Any, later: LaterTable) -> tuple[np.ndarray | None, np.ndarray]:
        """Return the probabilities, if there are any, and the classes of `later`, which was read from `X`."""
        assert isinstance(self.about, ModelFile)
        probabilities = arithmetic.probabilities(self.about, encode(self.about, later.X))
        return probabilities, predicted_classes(probabilities, self.threshold)

    def _accepted_predictions(
        self, X: Any, later: LaterTable, reasons: np.ndarray
    ) -> tuple[np.ndarray | None, np.ndarray]:
        """Return `_predictions` for the accepted rows, with NaN and -1 for the refused ones."""
        is_accepted = reasons == ""
        # The model never sees a refused row, on which a user's pipeline might fail.
        accepted = later if is_accepted.all() else replace(later, X=later.X[is_accepted])
        probabilities = np.full((len(reasons), len(self._labels)), np.nan)
        positions = np.full(len(reasons), -1)
        if is_accepted.any():
            given, positions[is_accepted] = self._predictions(X, accepted)
            if given is None:
                return None, positions
            probabilities[is_accepted] = given
        return probabilities, positions

    def _probabilities(self, X: Any, allow: Any) -> np.ndarray:
        later = self._read(X, allow)
        reasons = refusals(self.about, later)
        probabilities = self._accepted_predictions(X, later, reasons)[0]
        if probabilities is None:
            raise InputError(f"{self.about.name!r} gives no probabilities. Use `predict`.")
        messages = [f"{finding.message} {finding.remedy}" for finding in later.findings()]
        for reason, count in zip(
            *np.unique(reasons[reasons != later.reasons], return_counts=True), strict=True
        ):
            which = "without any predictor" if reason == "no predictor" else f"with {reason}"
            messages.append(f"No risk was given to {counted(count, 'row')} {which}.")
        for message in messages:
            warnings.warn(message, ScoringWarning, stacklevel=3)
        return probabilities

    def _printout(self) -> Printout:
        about, outcome = self.about, self.about.outcome
        predicts = f"{outcome.name} ({quoted(self.classes_)})"
        if self.event_ is not None:
            predicts = f"{outcome.name} = {self.event_}"
        if outcome.horizon is not None:
            predicts += f" by {outcome.followup} {outcome.horizon:g}"
        title = f"Model {about.name!r} of {predicts}"
        title += f", fitted to {counted(about.rows, 'row')}" if about.rows else ""
        notes = [] if self.event_ is None else [f"Threshold: {number(self.threshold)}."]
        if self.chosen_:
            shown = {
                name: number(own) if isinstance(own, float) else own for name, own in self.chosen_.items()
            }
            notes.append(f"Chosen: {', '.join(f'{name} = {value}' for name, value in shown.items())}.")
        equation = about.equation if isinstance(about, ModelFile) else None
        if isinstance(equation, Network):
            widths = [len(equation.inputs), *(layer.units for layer in equation.layers)]
            notes.append(f"Units, from the inputs on: {', '.join(map(str, widths))}.")
        if not self.is_storable:
            notes.append(HOW_TO_KEEP)
        table = self._coefficients(equation) if isinstance(equation, Regression) else self._predictors()
        return Printout(title, table, notes, MAX_TERMS_SHOWN)

    def _coefficients(self, regression: Regression) -> pd.DataFrame:
        return pd.DataFrame(
            [regression.intercepts, *(term.coefficients for term in regression.terms)],
            pd.Index([INTERCEPT, *map(term_name, regression.terms)], name="term"),
            ["coefficient"]
            if len(regression.intercepts) == 1
            else score_names(regression, self.about.outcome),
        )

    def _predictors(self) -> pd.DataFrame:
        rows = [
            (own.name, " to ".join(map(number, own.range)) if own.type == "number" else quoted(own.levels))
            for own in self.about.predictors
        ]
        return pd.DataFrame(rows, columns=["predictor", "values"])

    # To scikit-learn this is a frozen classifier. It does not inherit, as that import takes a second.
    def fit(self, X: Any, y: Any) -> Self:
        """Leave the model as it is, like scikit-learn's `FrozenEstimator`.

        Parameters
        ----------
        X, y : array-like
            Ignored.

        Returns
        -------
        self
            The same model.
        """
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, as scikit-learn's classifiers do. For risks, see `score_cases`.

        Parameters
        ----------
        X : DataFrame, ndarray or path
            The rows to score, with the predictors of the training table.
        y : array-like of shape (n_rows,)
            The true labels.
        sample_weight : array-like of shape (n_rows,), optional
            The rows' weights.

        Returns
        -------
        float
            The weighted share of rows that `predict` gets right.
        """
        return accuracy_score(y, self.predict(X), sample_weight=sample_weight)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters that scikit-learn may set, of which there are none.

        Parameters
        ----------
        deep : bool, default True
            Ignored.

        Returns
        -------
        dict
            An empty dictionary.
        """
        return {}

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_tags__(self) -> Any:
        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())
