"""The search's decisions, driven by scripted answers in place of training."""

import numpy as np
import pytest

from statcmp.models.spss_mlp import search
from statcmp.models.spss_mlp.optimisers import Stop
from statcmp.models.spss_mlp.search import Evaluate, Gather, TrainedWeights

NULL_ERROR = 100


def no_jump_helps(request):
    return np.full(len(request.net[-1]), np.inf)


def drive(task, train, evaluate=no_jump_helps):
    """`train` maps a network to its (training, testing) errors."""
    answer = None
    try:
        while True:
            request = task.send(answer)
            if isinstance(request, Gather):
                answer = [drive(subtask, train, evaluate) for subtask in request.tasks]
            elif isinstance(request, Evaluate):
                answer = evaluate(request)
            else:
                training, testing = train(request.net)
                answer = TrainedWeights(
                    request.net, training, testing, training / NULL_ERROR, 1, Stop.NO_DECREASE
                )
    except StopIteration as end:
        return end.value


def in_turn(*errors):
    remaining = iter(errors)
    return lambda net: next(remaining)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def net(rng):
    return rng.normal(size=(3, 5)), rng.normal(size=(2, 4))


@pytest.mark.parametrize(
    ("n_inputs", "n_outputs", "n_training", "units"),
    [
        (5, 2, 368, 4),
        (12, 2, 499, 8),
        (315, 2, 368, 1),
        (8, 2, 999, 7),
        (7, 2, 999, 5),
        (10, 5, 999, 8),
        (400, 2, 10**5, 20),
    ],
)
def test_the_starting_size_is_the_least_of_g_20_and_h(n_inputs, n_outputs, n_training, units):
    assert search.starting_units(n_inputs, n_outputs, n_training) == units


BRANCHES = {
    "prunes while testing error falls": (
        {4: (50, 9), 3: (50, 8), 2: (50, 7), 1: (50, 8)},
        {},
        [4, 3, 2, 1],
        2,
    ),
    "stops pruning at the fewest": ({4: (50, 9), 3: (50, 8)}, {"min_units": 3}, [4, 3], 3),
    "turns to growing": ({4: (50, 9), 3: (50, 10), 5: (40, 8), 6: (30, 9)}, {}, [4, 3, 5, 6], 5),
    "does not turn once pruning has helped": ({4: (50, 9), 3: (50, 8), 2: (50, 9)}, {}, [4, 3, 2], 3),
    "does not turn at a small ratio": ({4: (1, 9), 3: (50, 10)}, {}, [4, 3], 4),
    "does not turn at the most": ({4: (50, 9), 3: (50, 10)}, {"max_units": 4}, [4, 3], 4),
    "grows from the fewest": (
        {4: (50, 9), 5: (40, 8), 6: (30, 7)},
        {"min_units": 4, "max_units": 6},
        [4, 5, 6],
        6,
    ),
    "stays at the fewest at a small ratio": ({4: (1, 9)}, {"min_units": 4}, [4], 4),
    "stops growing at a small ratio": ({4: (50, 9), 5: (1, 8)}, {"min_units": 4}, [4, 5], 5),
    "stops growing if training error rises": ({4: (50, 9), 5: (55, 8)}, {"min_units": 4}, [4, 5], 5),
    "gives a tie to fewer units": ({4: (50, 9), 3: (50, 9), 5: (40, 9)}, {}, [4, 3, 5], 3),
}


@pytest.mark.parametrize(("errors", "limits", "path", "chosen"), BRANCHES.values(), ids=BRANCHES)
def test_a_search_follows_each_branch(rng, errors, limits, path, chosen):
    task = search.search((6, 4, 2), **{"min_units": 1, "max_units": 50, **limits}, rng=rng)
    visits = drive(task, lambda net: errors[len(net[0])])
    assert [visit.trained.hidden_units for visit in visits] == path
    assert [visit.move for visit in visits] == ["start"] + ["prune" if k < 4 else "grow" for k in path[1:]]
    assert search.best_network(visits).hidden_units == chosen


@pytest.mark.parametrize(
    ("training_errors", "n_searches"), [([50] * 5, 5), ([50, 10, 50, 5, 50], 2), ([5] * 5, 1)]
)
def test_searches_repeat_until_the_ratio_is_small(rng, training_errors, n_searches):
    answers = [(error, 9) for error in training_errors for _ in range(search.MAX_RESTARTS)]
    assert len(drive(search.search_repeatedly((6, 4, 2), 4, 4, rng), in_turn(*answers))) == n_searches


def test_initialising_keeps_the_lowest_testing_error_among_the_restarts_reached(rng):
    assert (
        drive(
            search.train_from_random_starts((6, 4, 2), rng), in_turn((50, 9), (50, 8), (50, 7))
        ).testing_error
        == 7
    )
    assert (
        drive(
            search.train_from_random_starts((6, 4, 2), rng), in_turn((50, 8), (10, 9), (50, 7))
        ).testing_error
        == 8
    )


def test_a_restart_trains_the_best_of_four_uniform_draws(rng):
    draws = []

    def evaluate(request):
        draws.append(request.net)
        return np.array([3, 2, 1, 4])

    trained = drive(search.train_from_random_starts((6, 4, 3, 2), rng), lambda net: (1, 1), evaluate)
    assert [layer.shape for layer in draws[0]] == [(4, 4, 7), (4, 3, 5), (4, 2, 4)]
    assert 0.45 < np.abs(draws[0][0]).max() <= 0.5
    np.testing.assert_array_equal(trained.net[0], draws[0][0][2])


def test_annealing_halves_its_jumps_and_trains_four_times_at_most(rng, net):
    trained_from = []

    def train(net):
        trained_from.append(net[0])
        return 50, 9

    drive(search.refine(net, rng), train, lambda request: np.full(4, 49))
    jumps = np.abs(np.diff(trained_from, axis=0)).max(axis=(1, 2))
    np.testing.assert_allclose(jumps, [0.25, 0.125, 0.0625], rtol=0.2)


@pytest.mark.parametrize(("error", "jump_error"), [(50, 50), (5, 0)], ids=["no jump helps", "ratio is small"])
def test_annealing_ends_early(rng, net, error, jump_error):
    assert (
        drive(search.refine(net, rng), in_turn((error, 9)), lambda request: np.full(4, jump_error)).net is net
    )


def test_the_weakest_unit_is_the_one_least_missed_on_the_testing_cases(net):
    def evaluate(request):
        assert request.cases == "testing"
        assert [np.flatnonzero(~output.any(axis=0)).tolist() for output in request.net[1]] == [[1], [2], [3]]
        return np.array([5, 2, 7])

    hidden, output = drive(search.without_weakest_unit(net), None, evaluate)
    np.testing.assert_array_equal(hidden, net[0][[0, 2]])
    np.testing.assert_array_equal(output, net[1][:, [0, 1, 3]])


def test_growing_keeps_the_other_weights(rng, net):
    hidden, output = search.with_random_unit(net, rng)
    np.testing.assert_array_equal(hidden[:-1], net[0])
    np.testing.assert_array_equal(output[:, :-1], net[1])
    assert 0 < np.abs([*hidden[-1], *output[:, -1]]).max() <= 0.5
