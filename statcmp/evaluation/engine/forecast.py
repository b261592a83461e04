"""How long a run will take, told from its first tasks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import log2
from statistics import median
from time import perf_counter

LONG_SECONDS = 30
SILENT_SECONDS = 10  # after which a part of the forecast is worth telling


@dataclass(frozen=True)
class Kind:
    """Fits that cost about the same: those of one model on about as many rows."""

    model: str
    magnitude: int
    stays_here: bool

    @classmethod
    def of(cls, model: str, n_train: int, stays_here: bool) -> "Kind":
        return cls(model, round(log2(n_train)), stays_here)


def interleaved(kinds: Sequence[Kind]) -> list[int]:
    """An order of tasks that starts with one of each kind, and then advances all kinds at one pace."""
    totals, seen = Counter(kinds), Counter[Kind]()
    shares = []
    for kind in kinds:
        shares.append(seen[kind] / totals[kind])
        seen[kind] += 1
    return sorted(range(len(kinds)), key=shares.__getitem__)


class Forecast:
    """Takes the time of each finished task, and says once how long a long run will take."""

    def __init__(self, n_fits: Counter[Kind], n_workers: int, cheaper: str) -> None:
        self.left, self.n_workers, self.cheaper = n_fits.copy(), n_workers, cheaper
        self.started = perf_counter()
        self._seconds_per_fit: dict[Kind, list[float]] = {}
        self._told: set[str] = set()

    def add(self, kind: Kind, n_fits: int, seconds: float) -> None:
        self.left[kind] -= n_fits
        self._seconds_per_fit.setdefault(kind, []).append(seconds / n_fits)

    def news(self) -> str:
        """A notice that has not been given yet, or nothing."""
        elapsed = perf_counter() - self.started
        is_whole = len(self._seconds_per_fit) == len(self.left)
        bound = "about" if is_whole else "at least"
        if bound in self._told or not (is_whole or elapsed > SILENT_SECONDS):
            return ""
        work = {kind: self.left[kind] * median(times) for kind, times in self._seconds_per_fit.items()}
        here = sum(seconds for kind, seconds in work.items() if kind.stays_here)
        remaining = max(here, sum(work.values()) / self.n_workers)
        if remaining < LONG_SECONDS:
            return ""
        sentences = [f"Fitting will take {bound} {duration(remaining)} more."]
        if is_whole:
            sentences.append(_dearest(work))
        if not self._told:
            sentences.append(self.cheaper)
        self._told.add(bound)
        return " ".join(filter(None, sentences))


def _dearest(work: dict[Kind, float]) -> str:
    by_model = {kind.model: sum(s for k, s in work.items() if k.model == kind.model) for kind in work}
    dearest = max(by_model, key=by_model.__getitem__)
    share = by_model[dearest] / sum(by_model.values())
    return f"The model {dearest!r} is {share:.0%} of the work." if len(by_model) > 1 else ""


def duration(seconds: float) -> str:
    if seconds < 115:
        return f"{round(seconds, -1):.0f} seconds"
    if seconds < 2 * 3600:
        return f"{seconds / 60:.0f} minutes"
    return f"{seconds / 3600:.0f} hours"
