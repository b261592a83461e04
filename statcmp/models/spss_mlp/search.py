"""SPSS's weight initialisation and choice of hidden units, for one sample.

Each procedure is a generator that yields requests and is sent their answers, so it reads as the
algorithm does while the scheduler serves many samples at once. Restarts and repeated searches have
their own random streams and run side by side; those that SPSS would not have reached are discarded.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter
from typing import Literal

import numpy as np

from statcmp.models.spss_mlp.network import Net
from statcmp.models.spss_mlp.scheduler import Evaluate, Task, Together, Train, Trained

SPREAD = 0.5  # random weights are uniform on ±SPREAD
ROUNDS = 4
CANDIDATES = 4
RESTARTS = 3
SEARCHES = 5
MOST_STARTING_UNITS = 20

# Error ratios at or below which each procedure is content.
RATIO_TO_STOP_RESTARTING = 0.1
RATIO_TO_STOP_ANNEALING = 0.05
RATIO_TO_STOP_GROWING = 0.01

Sizes = tuple[int, ...]  # units in each layer, from the inputs to the outputs


@dataclass(frozen=True)
class Visit:
    """A network that a search trained, and the move that led to it."""

    move: Literal["start", "prune", "grow"]
    trained: Trained


def starting_units(n_inputs: int, n_outputs: int, n_training: int) -> int:
    """min(g, 20, h): g grows with the network's width, and h keeps the weights fewer than the cases."""
    width = n_inputs + n_outputs
    g = 4.5 + width**0.5 if n_outputs < 5 and n_inputs >= 8 else 0.5 + 0.5 * width
    h = (n_training - n_outputs) // (width + 1)
    return min(int(g), MOST_STARTING_UNITS, h)


def best_network(visits: Sequence[Visit]) -> Trained:
    """The lowest testing error; a tie goes to fewer units."""
    return min((visit.trained for visit in visits), key=attrgetter("testing_error", "hidden_units"))


def search_repeatedly(
    start: Sizes, fewest: int, most: int, rng: np.random.Generator
) -> Task[list[list[Visit]]]:
    """Search up to five times, until one search ends with a small error ratio."""
    searches = yield Together([search(start, fewest, most, own) for own in rng.spawn(SEARCHES)])
    return searches[: _attempts_needed([best_network(visits) for visits in searches])]


def search(start: Sizes, fewest: int, most: int, rng: np.random.Generator) -> Task[list[Visit]]:
    """Prune while the testing error falls; if the first pruning does not help, grow instead."""
    first = current = yield from initialise(start, rng)
    visits = [Visit("start", first)]
    while current.hidden_units > fewest:
        pruned = yield from without_weakest_unit(current.net)
        smaller = yield from refine(pruned, rng)
        visits.append(Visit("prune", smaller))
        if not smaller.testing_error < current.testing_error:
            break
        current = smaller
    if current is not first:
        return visits
    while current.hidden_units < most and current.error_ratio > RATIO_TO_STOP_GROWING:
        larger = yield from refine(with_random_unit(current.net, rng), rng)
        visits.append(Visit("grow", larger))
        if not (
            larger.testing_error < current.testing_error and larger.training_error < current.training_error
        ):
            break
        current = larger
    return visits


def initialise(sizes: Sizes, rng: np.random.Generator) -> Task[Trained]:
    """The best on the testing cases of up to three refined random starts."""
    restarts = yield Together([_refine_random_start(sizes, own) for own in rng.spawn(RESTARTS)])
    return min(restarts[: _attempts_needed(restarts)], key=attrgetter("testing_error"))


def refine(net: Net, rng: np.random.Generator) -> Task[Trained]:
    """Alternate training with "annealing": ever smaller random jumps, taken only if they lower the error."""
    trained = yield Train(net)
    for round_ in range(1, ROUNDS):
        if trained.error_ratio <= RATIO_TO_STOP_ANNEALING:
            break
        jumps = [_candidates(layer.shape, SPREAD / 2**round_, rng) + layer for layer in trained.net]
        net, error = yield from _lowest(Evaluate("training", tuple(jumps)))
        if not error < trained.training_error:
            break
        trained = yield Train(net)
    return trained


def without_weakest_unit(net: Net) -> Task[Net]:
    """Delete the hidden unit whose loss leaves the lowest testing error."""
    hidden, output = net
    # A unit with no outgoing weights is as good as deleted. Column 0 is the bias.
    silenced = output * (1 - np.eye(len(hidden), len(hidden) + 1, k=1)[:, None])
    errors = yield Evaluate("testing", (hidden, silenced))
    weakest = errors.argmin()
    return np.delete(hidden, weakest, axis=0), np.delete(output, weakest + 1, axis=1)


def with_random_unit(net: Net, rng: np.random.Generator) -> Net:
    hidden, output = net
    incoming = rng.uniform(-SPREAD, SPREAD, (1, hidden.shape[1]))
    outgoing = rng.uniform(-SPREAD, SPREAD, (len(output), 1))
    return np.concatenate([hidden, incoming]), np.concatenate([output, outgoing], axis=1)


def _refine_random_start(sizes: Sizes, rng: np.random.Generator) -> Task[Trained]:
    draws = [_candidates((units, below + 1), SPREAD, rng) for below, units in pairwise(sizes)]
    net, _ = yield from _lowest(Evaluate("training", tuple(draws)))
    return (yield from refine(net, rng))


def _candidates(shape: tuple[int, ...], spread: float, rng: np.random.Generator) -> np.ndarray:
    return rng.uniform(-spread, spread, (CANDIDATES, *shape))


def _lowest(request: Evaluate) -> Task[tuple[Net, float]]:
    errors = yield request
    best = errors.argmin()
    return tuple(layer[best] for layer in request.net), errors[best]


def _attempts_needed(attempts: Sequence[Trained]) -> int:
    """How many attempts are made when the first with a small error ratio is the last."""
    small = (count for count, one in enumerate(attempts, 1) if one.error_ratio <= RATIO_TO_STOP_RESTARTING)
    return next(small, len(attempts))
