"""A run's progress: its bars in the terminal and the notebook, and the estimate of its duration."""

import io
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import log2
from statistics import median_low
from time import perf_counter
from typing import Any, TextIO

from tqdm import tqdm
lazy from IPython.display import display

SHORT_SECONDS, LONG_SECONDS = 10, 30


class _KernelBar(io.StringIO):
    """Shows each redraw in a notebook's display, and in the terminal that started its kernel."""

    def __init__(self, terminal: TextIO | None) -> None:
        super().__init__()
        self.terminal = terminal
        self.notices: list[str] = []
        self.handle: Any = display({"text/plain": ""}, raw=True, display_id=True)

    def write(self, text: str) -> int:
        # tqdm ends by writing blanks, which take the notices away too.
        shown = "\n".join([*self.notices, text.strip()]) if text.strip() else ""
        self.handle.update({"text/plain": shown}, raw=True)
        if self.terminal:
            self.terminal.write(text)
            self.terminal.flush()
        return len(text)


class Bar(tqdm):
    """A progress bar that can show notices above itself."""

    def __init__(self, *, file: Any, **options: Any) -> None:
        super().__init__(file=file, **options)
        self._file = file

    def tell(self, notice: str) -> None:
        """Show a line above the bar. A terminal keeps it."""
        if self.disable:
            return
        self.clear()
        terminal = self._file
        if isinstance(self._file, _KernelBar):
            self._file.notices.append(notice)
            terminal = self._file.terminal
        if terminal:
            print(notice, file=terminal, flush=True)
        self.refresh()


def _kernel_terminal() -> TextIO | None:
    try:
        # A kernel that captures its process's output keeps the original descriptor here.
        return open(sys.stderr.fileno(), "w", encoding="utf-8", closefd=False)
    except io.UnsupportedOperation:
        return sys.__stderr__


@contextmanager
def progress_bar(total: int, description: str, unit: str, *, show: bool = True) -> Iterator[Bar]:
    """Open a tqdm bar that appears after a second. Setting TQDM_DISABLE=1 hides it."""
    in_kernel = show and type(sys.stderr).__module__.startswith("ipykernel")
    terminal = _kernel_terminal() if in_kernel else sys.stderr
    on_screen = terminal is not None and terminal.isatty()
    with Bar(
        total=total,
        desc=description,
        unit=unit,
        file=_KernelBar(terminal) if in_kernel else terminal,
        leave=False,
        delay=1,
        ncols=78,
        ascii=sys.platform == "win32",
        mininterval=0.2 if on_screen else 2,
        miniters=1,
        **({} if show else {"disable": True}),
    ) as bar:
        yield bar


@dataclass(frozen=True)
class FitKind:
    """Fits that cost about the same: those of one model on about as many rows."""

    model: str
    magnitude: int
    stays_here: bool

    @classmethod
    def from_model(cls, model: str, n_train: int, stays_here: bool) -> FitKind:
        return cls(model, round(log2(max(n_train, 1))), stays_here)


def running_order(kinds: Sequence[FitKind]) -> list[int]:
    """Return the order in which to run tasks. One of each kind comes first, for the forecast.

    Kinds that are cut into many tasks come last: theirs are short, so the workers finish together.
    """
    n_tasks, firsts = Counter(kinds), {kinds.index(kind) for kind in set(kinds)}
    return sorted(range(len(kinds)), key=lambda at: (at not in firsts, n_tasks[kinds[at]]))


class Forecast:
    """Takes the time of each finished task, and says once how long a long run will take."""

    def __init__(self, n_fits: Counter[FitKind], n_workers: int, hint: str) -> None:
        self.left, self.n_workers, self.hint = n_fits.copy(), n_workers, hint
        self.started = perf_counter()
        self._seconds_per_fit: dict[FitKind, list[float]] = {}
        self._told: set[str] = set()

    def add(self, kind: FitKind, n_fits: int, seconds: float) -> None:
        self.left[kind] -= n_fits
        self._seconds_per_fit.setdefault(kind, []).append(seconds / n_fits)

    @property
    def is_whole(self) -> bool:
        """Whether every kind has been timed. Until then the forecast is a lower bound."""
        return len(self._seconds_per_fit) == len(self.left)

    def time_left(self) -> str:
        """Return the time left in words; nothing while it is unknown, and near the end."""
        seconds = self._seconds_left()
        return f"about {duration(seconds)} left" if self.is_whole and seconds > SHORT_SECONDS else ""

    def news(self) -> str:
        """Return a notice of the time left if one is due and has not been given, or else nothing."""
        bound = "about" if self.is_whole else "at least"
        is_early = not self.is_whole and perf_counter() - self.started < SHORT_SECONDS
        if bound in self._told or is_early or self._seconds_left() < LONG_SECONDS:
            return ""
        sentences = [f"Fitting will take {bound} {duration(self._seconds_left())} more."]
        if self.is_whole:
            sentences.append(self._slowest_model())
        if not self._told:
            sentences.append(self.hint)
        self._told.add(bound)
        return " ".join(filter(None, sentences))

    def _work_left(self) -> dict[FitKind, float]:
        # The first task in a worker also imports libraries, which the median passes over.
        return {kind: self.left[kind] * median_low(times) for kind, times in self._seconds_per_fit.items()}

    def _seconds_left(self) -> float:
        work = self._work_left()
        here = sum(seconds for kind, seconds in work.items() if kind.stays_here)
        return max(here, sum(work.values()) / self.n_workers)

    def _slowest_model(self) -> str:
        by_model: dict[str, float] = defaultdict(float)
        for kind, seconds in self._work_left().items():
            by_model[kind.model] += seconds
        slowest = max(by_model, key=by_model.__getitem__)
        share = by_model[slowest] / sum(by_model.values())
        return f"The model {slowest!r} is {share:.0%} of the work." if len(by_model) > 1 else ""


def duration(seconds: float) -> str:
    if seconds < 115:
        return f"{round(seconds, -1):.0f} seconds"
    if seconds < 2 * 3600:
        return f"{seconds / 60:.0f} minutes"
    return f"{seconds / 3600:.0f} hours"
