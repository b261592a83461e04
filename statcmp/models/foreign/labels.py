"""The labels under which an estimator is shown the classes.

They are 0, 1, ... with the event last, which every library takes, unless a setting speaks of classes.
"""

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
from statcmp.models.foreign.parts import is_frozen, parts_of, settings_of
from statcmp.models.outcome_labels import OutcomeLabels

KEYED_BY_CLASS = ("class_weight", "class_weights", "sampling_strategy")
NAMING_A_CLASS = ("pos_label", "constant", "outlier_label")
IN_ORDER_OF_CLASSES = ("priors", "class_prior", "class_weights")
NUMBER_THE_CLASSES = (HistGradientBoostingClassifier, VotingClassifier, StackingClassifier, BaggingClassifier)


def restore_class_keys(estimator: Any, outcome: OutcomeLabels) -> None:
    """Give the keys of a clone's settings by class the type of the labels that they stand for."""
    for part in parts_of(estimator):
        for name, value in part.get_params(deep=False).items():
            if name in KEYED_BY_CLASS and isinstance(value, Mapping) and not is_frozen(part):
                part.set_params(**{name: {outcome.as_meant(key): item for key, item in value.items()}})


def labels_for(estimator: Any, outcome: OutcomeLabels) -> np.ndarray | None:
    """Each class's label, spelt as the estimator's settings spell them; None if none speaks of classes."""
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
            keywords = (getattr(scorer, "_kwargs", {}) for scorer in scorers)
            named += [own["pos_label"] for own in keywords if own.get("pos_label") is not None]
    for part in filter(is_frozen, parts_of(estimator)):
        named += list(getattr(part, "classes_", ()))
    return list(dict.fromkeys(label.item() if isinstance(label, np.generic) else label for label in named))
