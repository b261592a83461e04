"""How a fitted estimator shows itself."""

from collections.abc import Callable, Mapping
from typing import Any

from sklearn import get_config
from sklearn.base import BaseEstimator

from statcmp.printout import Printout, number


class ShownWhenFitted(BaseEstimator):
    """Once fitted, it shows `_printout()`. Before that, and within a pipeline, it has scikit-learn's form."""

    def _printout(self) -> Printout:
        raise NotImplementedError

    def _printed(self) -> Printout | None:
        try:
            return self._printout() if hasattr(self, "classes_") else None
        except AttributeError:  # a fit that was stopped has set only some attributes
            return None

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        printout = self._printed()
        return printout.text() if printout else super().__repr__(N_CHAR_MAX)

    @property
    def _repr_html_(self) -> Callable[[], str]:
        printout = self._printed()
        return printout.html if printout else super()._repr_html_

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        has_html = get_config()["display"] == "diagram"
        return {"text/plain": repr(self)} | ({"text/html": self._repr_html_()} if has_html else {})


def chosen_note(chosen: Mapping[str, Any]) -> list[str]:
    """The settings that a model chose for itself, if any."""
    settings = (f"{name} = {number(x) if isinstance(x, float) else x}" for name, x in chosen.items())
    return [f"Chosen from the training rows: {', '.join(settings)}."] if chosen else []
