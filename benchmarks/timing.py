"""Times statcmp beside a peer in one run, and prints the comparison as a Markdown table."""

import platform
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import median

from joblib import cpu_count
from threadpoolctl import threadpool_info

# The command's option for five models that search nothing but the perceptron's hidden units.
UNTUNED = ["--models", "logistic", "mlp", *(f"{{{net}: {{alpha: auto}}}}" for net in ("dense", "vb", "vw"))]


class PeerMissingError(Exception):
    """The peer is not installed, so its race is skipped."""


@dataclass(frozen=True)
class Timed:
    """The result of a side that keeps its own time, to leave out its start-up or to scale up a sample."""

    seconds: float
    quality: float

    def scaled(self, factor: float) -> Timed:
        return Timed(self.seconds * factor, self.quality)


Side = Callable[[], float | Timed]


@dataclass(frozen=True)
class Race:
    work: str
    target: float
    measure: str
    peer: Timed
    own: Timed

    def __str__(self) -> str:
        peer, own = self.peer, self.own
        times = f"{peer.seconds:.2f} | {own.seconds:.2f} | {peer.seconds / own.seconds:.2f}x"
        quality = f"{self.measure} {peer.quality:.3f} / {own.quality:.3f}"
        return f"| {self.work} | {times} | {self.target:.3g}x | {quality} |"


@dataclass(frozen=True)
class Skipped:
    work: str
    reason: str

    def __str__(self) -> str:
        return f"| {self.work} | | | | | skipped: {self.reason} |"


def race(
    work: str, *, peer: Side, own: Side, target: float, rounds: int = 3, measure: str = "AUC"
) -> Race | Skipped:
    """Run the two in turn and keep each one's median wall time. Each returns its value of `measure`."""
    try:
        peer_runs, own_runs = zip(*[(timed(peer), timed(own)) for _ in range(rounds)], strict=True)
    except PeerMissingError as reason:
        return Skipped(work, str(reason))
    return Race(work, target, measure, typical(peer_runs), typical(own_runs))


def timed(side: Side) -> Timed:
    start = time.perf_counter()
    result = side()
    return result if isinstance(result, Timed) else Timed(time.perf_counter() - start, result)


def typical(runs: Iterable[Timed]) -> Timed:
    seconds, qualities = zip(*[(run.seconds, run.quality) for run in runs], strict=True)
    return Timed(median(seconds), median(qualities))


def print_races(races: Iterable[Race | Skipped]) -> None:
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    machine = f"{platform.machine()}, {cpu_count()} cores, BLAS kernels for {'/'.join(kernels) or 'unknown'}"
    print(f"{machine}, Python {platform.python_version()}\n")
    print("| Work | Peer, s | statcmp, s | Ratio | Target | Peer / statcmp |\n|---|--:|--:|--:|--:|---|")
    for row in races:
        print(row, flush=True)
