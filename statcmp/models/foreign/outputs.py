"""The labels that a user's estimator is shown, and its predictions as one column for each class.

They are 0, 1, ... with the event last, which every library takes, unless a setting speaks of classes.
"""

import re
from ast import literal_eval
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.ensemble import (
    BaggingClassifier,
    HistGradientBoostingClassifier,
    StackingClassifier,
    VotingClassifier,
)

from statcmp.errors import InputError, quoted
from statcmp.models.folds import LabelledFoldFit, Output
from statcmp.models.foreign.parts import is_frozen, parts_of, predicting_parts, settings_of, steps_of
from statcmp.models.outcome_labels import OutcomeLabels
from statcmp.models.spelling import plain

KEYED_BY_CLASS = ("class_weight", "class_weights", "sampling_strategy")
NAMING_A_CLASS = ("pos_label", "constant", "outlier_label")
IN_ORDER_OF_CLASSES = ("priors", "class_prior", "class_weights")
NUMBER_THE_CLASSES = (HistGradientBoostingClassifier, VotingClassifier, StackingClassifier, BaggingClassifier)
SUM_TOLERANCE = 1e-4


def restore_class_keys(estimator: Any, outcome: OutcomeLabels) -> None:
    """Give the keys of a clone's settings by class the type of the labels that they stand for."""
    for part in parts_of(estimator):
        for name, value in part.get_params(deep=False).items():
            if name in KEYED_BY_CLASS and isinstance(value, Mapping) and not is_frozen(part):
                part.set_params(**{name: {outcome.as_meant(key): item for key, item in value.items()}})


def labels_for(estimator: Any, outcome: OutcomeLabels) -> np.ndarray | None:
    """Return each class's label as the estimator's settings write it; None if no setting names classes."""
    named = _labels_named(estimator)
    if not named:
        is_ordered = any(n in IN_ORDER_OF_CLASSES and v is not None for n, v in settings_of(estimator))
        return outcome.natural if is_ordered else None
    for class_of in outcome.spellings(as_booleans=all(isinstance(label, bool) for label in named)):
        if all(label in class_of for label in named):
            labels = {position: label for label, position in reversed([*class_of.items()])}
            labels |= {class_of[label]: label for label in class_of if label in named}
            if merged := [label for label in named if label != labels[class_of[label]]]:
                raise InputError(
                    f"Its settings tell {quoted(merged)} from another label that `positive` puts in the "
                    "same class. Name one label of each class."
                )
            return np.array([labels[position] for position in range(len(outcome.classes))])
    raise InputError(
        f"Its settings name the classes {quoted(named)}, but the outcome's labels are "
        f"{quoted(outcome.class_of)}. Use those."
    )


def number_class_weights(estimator: Any, labels: np.ndarray) -> None:
    """Key a clone's class weights by number where scikit-learn numbers the classes before it reads them."""
    numbers = {label: number for number, label in enumerate(sorted(labels.tolist()))}
    numbering = (part for part in parts_of(estimator) if isinstance(part, NUMBER_THE_CLASSES))
    for part in {id(part): part for outer in numbering for part in parts_of(outer)}.values():
        weights = None if is_frozen(part) else getattr(part, "class_weight", None)
        if isinstance(weights, Mapping):
            part.set_params(class_weight={numbers[label]: weight for label, weight in weights.items()})


def _labels_named(estimator: Any) -> list[Any]:
    named = []
    for name, value in settings_of(estimator):
        is_list_of_classes = name == "sampling_strategy" and isinstance(value, list)
        if is_list_of_classes or (name in KEYED_BY_CLASS and isinstance(value, Mapping)):
            named += list(value)
        elif name in NAMING_A_CLASS and np.isscalar(value) and value != "most_frequent":
            named.append(value)
        elif name == "scoring":
            scorers = value.values() if isinstance(value, Mapping) else [value]
            named += [label for scorer in scorers if (label := _positive_label(scorer)) is not None]
    for part in filter(is_frozen, parts_of(estimator)):
        named += list(getattr(part, "classes_", ()))
    return list(dict.fromkeys(label.item() if isinstance(label, np.generic) else label for label in named))


def _positive_label(scorer: Any) -> Any:
    """Return the `pos_label` that was given to `make_scorer`, which only the scorer's repr shows."""
    found = re.search(r"\bpos_label=(.*?)(?:, \w+=|\)$)", repr(scorer))
    if found is None:
        return None
    is_literal = re.fullmatch(r"-?\d+(\.\d+)?|True|False|None", found[1])  # text is shown without quotes
    return literal_eval(found[1]) if is_literal else found[1]


def output_of(estimator: Any, n_classes: int) -> Output:
    if hasattr(estimator, "predict_proba"):
        return "probabilities"
    return "scores" if _decides_by_class(estimator, n_classes) else "labels"


def _decides_by_class(estimator: Any, n_classes: int) -> bool:
    """Return whether `decision_function` has a column for each class, and not for each pair of classes."""
    if not hasattr(estimator, "decision_function"):
        return False
    shapes = (value for name, value in settings_of(estimator) if name == "decision_function_shape")
    return n_classes == 2 or "ovo" not in shapes


def predictions_of(estimator: Any, X: Any, class_labels: np.ndarray) -> LabelledFoldFit:
    """Predict rows with a fitted estimator, which was shown the classes under `class_labels`."""
    class_of = {label: position for position, label in enumerate(class_labels.tolist())}
    n_classes = len(class_of)
    labels = _classes(estimator.predict(X), class_of, "`predict` gives values that are")
    if labels.shape != (len(X),):
        raise ValueError("its `predict` does not give one label per row")
    in_columns = _classes(getattr(estimator, "classes_", sorted(class_of)), class_of, "`classes_` are")
    order = np.argsort(in_columns)
    decisions = None
    if _decides_by_class(estimator, n_classes):
        decisions = _by_class(estimator.decision_function(X), len(X), n_classes, opposite=0)[:, order]
        if n_classes == 2:
            decisions = (decisions[:, 1] - decisions[:, 0]) / 2
    output = output_of(estimator, n_classes)
    if output == "probabilities":
        values = _by_class(estimator.predict_proba(X), len(X), n_classes, opposite=1)[:, order]
        if (values < -SUM_TOLERANCE).any() or (np.abs(values.sum(axis=1) - 1) > SUM_TOLERANCE).any():
            raise ValueError("its `predict_proba` gives no probabilities: a row must sum to 1")
    else:
        values = np.eye(n_classes)[labels] if decisions is None else _as_scores(decisions)
    details: dict[str, Any] = {"chosen": chosen} if (chosen := chosen_by(estimator)) else {}
    *_, core = predicting_parts(estimator)
    if isinstance(coefficients := getattr(core, "coef_", None), np.ndarray) and not coefficients.any():
        details["kept_nothing"] = True
    return LabelledFoldFit(values, details, labels, output, decisions)


def _classes(labels: Any, class_of: Mapping[Any, int], subject: str) -> np.ndarray:
    try:
        return np.array([class_of[label] for label in np.ravel(labels).tolist()], dtype=np.intp)
    except KeyError:
        raise ValueError(f"its {subject} not the classes it was trained on") from None


def _by_class(output: Any, n_rows: int, n_classes: int, opposite: float) -> np.ndarray:
    """Return a column for each class. A lone column is the second's, and `opposite` minus it the first's."""
    values = np.asarray(output, dtype=float)
    if values.ndim == 3 and len(values) == 1:  # a list with an array for each outcome
        values = values[0]
    if n_classes == 2 and values.shape in ((n_rows,), (n_rows, 1)):
        return np.column_stack([opposite - values, values])
    if values.shape != (n_rows, n_classes):
        raise ValueError("its predictions do not have one column per class")
    return values


def _as_scores(decisions: np.ndarray) -> np.ndarray:
    """Map decision values to a column per class in (0, 1). Unlike a sigmoid, arctan keeps far ones apart."""
    scores = 0.5 + np.arctan(decisions) / np.pi
    return np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores


def chosen_by(estimator: Any) -> dict[str, Any]:
    """Return the settings that a fitted estimator, or a step of it, chose for itself."""
    chosen: dict[str, Any] = {}
    for step in steps_of(estimator):
        learnt = getattr(step, "__dict__", {})
        chosen |= learnt.get("best_params_", {}) | dict(learnt.get("chosen_", {}))
        for name in ("C_", "alpha_"):
            if type(step).__name__.endswith("CV") and len(np.unique(learnt.get(name, ()))) == 1:
                chosen[name.rstrip("_")] = np.ravel(learnt[name])[0]
    for part in predicting_parts(estimator):
        if "best_threshold_" in (learnt := getattr(part, "__dict__", {})):
            chosen["threshold"] = learnt["best_threshold_"]
    return {name: plain(value) for name, value in chosen.items()}
