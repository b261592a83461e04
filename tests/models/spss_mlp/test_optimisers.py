from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der, rosen_hess

from statcmp.models.spss_mlp.optimisers import (
    GradientDescentSettings,
    Monitor,
    Stop,
    StoppingRules,
    batch_descent,
    mini_batch_descent,
    scaled_conjugate_gradient,
)

TO_THE_END = StoppingRules(patience=10**6, max_steps=2000, error_change=0, error_ratio=0)


@dataclass(frozen=True)
class Function:
    """A stack of copies of one function, in place of networks."""

    value: object
    gradient: object
    hessian: object
    n_weights: np.ndarray

    null_error = property(lambda self: np.ones(len(self.n_weights)))
    has_testing = property(lambda self: np.zeros(len(self.n_weights), dtype=bool))

    def at(self, weights):
        return SimpleNamespace(
            error=np.array([self.value(w) for w in weights]),
            gradient=np.array([self.gradient(w) for w in weights]),
            curvature=lambda ps: np.array(
                [p @ self.hessian(w) @ p for w, p in zip(weights, ps, strict=True)]
            ),
        )

    def testing_error(self, weights):
        return np.zeros(len(weights))

    def take(self, nets):
        return replace(self, n_weights=self.n_weights[nets])


def rosenbrock(n_copies=1):
    return Function(rosen, rosen_der, rosen_hess, np.full(n_copies, 2))


def least_squares(X, y):
    return Function(
        lambda w: np.sum((X @ w - y) ** 2) / 2,
        lambda w: X.T @ (X @ w - y),
        lambda w: X.T @ X,
        np.array([X.shape[1]]),
    )


@pytest.fixture
def regression():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 5))
    y = X @ np.arange(5) + rng.normal(size=40)
    return X, y, np.linalg.lstsq(X, y)[0]


def moller(w, n_steps, met):
    """The paper's algorithm for one vector, with its finite difference and its λ̄."""
    damping, added, success, accepted = 5e-7, 0, True, 0
    r = p = -rosen_der(w)
    while accepted < n_steps:
        if success:
            sigma = 1e-7 / np.linalg.norm(p)
            delta = p @ (rosen_der(w + sigma * p) - rosen_der(w)) / sigma
        delta += (damping - added) * (p @ p)
        if delta <= 0:
            met.add("indefinite")
            added = 2 * (damping - delta / (p @ p))
            delta, damping = -delta + damping * (p @ p), added
        mu, length2 = p @ r, p @ p
        quality = 2 * delta * (rosen(w) - rosen(w + mu / delta * p)) / mu**2
        success, added = quality >= 0, 0 if quality >= 0 else damping
        met.add("accepted" if success else "rejected")
        if success:
            w, accepted = w + mu / delta * p, accepted + 1
            new = -rosen_der(w)
            p, r = new + (accepted % len(w) > 0) * (new @ new - new @ r) / mu * p, new
        if quality >= 0.75:
            damping /= 4
        if quality < 0.25:
            damping += delta * (1 - quality) / length2
    return w


STARTS = np.array([[-1.2, 1], [0.3, 0.7], [0, 0.004], [2, -2]])


def test_conjugate_gradient_takes_mollers_steps():
    outcome = scaled_conjugate_gradient(rosenbrock(4), STARTS, replace(TO_THE_END, max_steps=8))
    met = set()
    np.testing.assert_allclose(outcome.weights, [moller(start, 8, met) for start in STARTS], atol=1e-3)
    assert met == {"accepted", "rejected", "indefinite"}
    assert outcome.steps == [8] * 4


def test_conjugate_gradient_finds_rosenbrocks_minimum_from_every_start():
    outcome = scaled_conjugate_gradient(rosenbrock(4), STARTS, TO_THE_END)
    np.testing.assert_allclose(outcome.weights, 1, atol=1e-5)
    assert set(outcome.stop) == {Stop.CONVERGED}


def test_conjugate_gradient_solves_a_quadratic_in_one_step_per_weight(regression):
    X, y, solution = regression
    outcome = scaled_conjugate_gradient(
        least_squares(X, y), np.zeros((1, 5)), replace(TO_THE_END, max_steps=5)
    )
    np.testing.assert_allclose(outcome.weights[0], solution, atol=1e-5)


def test_a_trial_error_that_is_not_finite_shortens_the_step():
    def barrier(w):
        return w[0] - np.log(w[0]) if w[0] > 0 else np.nan

    function = Function(barrier, lambda w: 1 - 1 / w, lambda w: np.diag(w**-2), np.array([1]))
    assert scaled_conjugate_gradient(function, np.array([[5.0]]), TO_THE_END).weights == pytest.approx(
        1, abs=1e-5
    )


def test_a_start_at_the_minimum_is_returned():
    outcome = scaled_conjugate_gradient(rosenbrock(), np.ones((1, 2)), TO_THE_END)
    assert (outcome.weights.tolist(), outcome.stop) == ([[1, 1]], [Stop.CONVERGED])


def test_batch_descent_solves_least_squares(regression):
    X, y, solution = regression
    outcome = batch_descent(least_squares(X, y), np.zeros((1, 5)), TO_THE_END, GradientDescentSettings())
    np.testing.assert_allclose(outcome.weights[0], solution, atol=1e-5)


def test_batch_descent_halves_the_rate_and_caps_the_momentum():
    # On 4w², the rate 0.4 overshoots and 0.2 takes w from 1 to -0.6. The next push, 0.96, is less than
    # 0.9 × 1.6, so the momentum term is cut to 0.9 × 0.96.
    bowl = least_squares(np.sqrt([[8.0]]), np.zeros(1))
    outcome = batch_descent(
        bowl, np.ones((1, 1)), replace(TO_THE_END, max_steps=2), GradientDescentSettings()
    )
    assert outcome.weights[0, 0] == pytest.approx(-0.6 + 0.96 - 0.9 * 0.96)


class ByRows:
    """Least squares that records the groups it is asked for."""

    def __init__(self, X, y):
        self.X, self.y, self.whole, self.groups = X, y, least_squares(X, y), []
        self.samples = SimpleNamespace(training=SimpleNamespace(counts=np.array([len(y)])))

    def __getattr__(self, name):
        return getattr(self.whole, name)

    def on_rows(self, rows):
        self.groups.append(rows[rows >= 0])
        return least_squares(self.X[self.groups[-1]], self.y[self.groups[-1]])


@pytest.mark.parametrize(
    ("batch_size", "sizes"), [(1, [1] * 40), (None, [4] * 10), (15, [15, 15, 10]), (99, [40])]
)
def test_mini_batches_cover_every_case_and_approach_least_squares(regression, batch_size, sizes):
    X, y, solution = regression
    objective, rules = ByRows(X, y), replace(TO_THE_END, max_steps=60)
    rngs = [np.random.default_rng(0)]
    outcome = mini_batch_descent(
        objective, np.zeros((1, 5)), rules, GradientDescentSettings(), batch_size, rngs
    )
    first_pass = objective.groups[: len(sizes)]
    assert [len(group) for group in first_pass] == sizes
    assert sorted(np.concatenate(first_pass)) == list(range(40))
    # The rate never falls to zero, so some noise remains.
    assert outcome.training_error[0] < 1.1 * objective.value(solution)


def follow(training, testing=None, *, batch=True, n_weights=10, **rules):
    """Run the rules over given errors. Returns the last step, the reason, and the step that is kept."""
    objective = SimpleNamespace(
        n_weights=np.array([n_weights]),
        null_error=np.array([100.0]),
        has_testing=np.array([testing is not None]),
        testing_error=lambda weights: np.array([testing[int(weights[0, 0])] if testing else 0]),
    )
    errors = np.array(training, dtype=float)[:, None]
    monitor = Monitor(objective, np.zeros((1, 1)), errors[0], StoppingRules(**rules), batch)
    for step in range(1, len(errors)):
        if not monitor.record_step(objective, np.full((1, 1), step), errors[step])[0]:
            break
    outcome = monitor.result()
    return outcome.steps[0], outcome.stop[0], outcome.weights[0, 0]


FALLING = [90, 80, 70, 60, 50, 40]


def test_training_stops_when_the_testing_error_sets_no_new_minimum():
    testing = [9, 8, 8, 7, 7.5, 7.2]
    assert follow(FALLING, testing) == (2, Stop.NO_DECREASE, 1)
    assert follow(FALLING, testing, patience=2) == (5, Stop.NO_DECREASE, 3)


def test_the_starting_weights_count_as_step_zero():
    assert follow(FALLING, [5, 6, 4, 3, 2, 1]) == (1, Stop.NO_DECREASE, 0)


def test_the_earlier_of_the_two_lowest_errors_is_kept():
    assert follow([90, 70, 80, 85], [9, 8, 7, 8], batch=False) == (3, Stop.NO_DECREASE, 1)


def test_without_a_testing_sample_only_stochastic_training_watches_for_a_decrease():
    assert follow([90, 80, 85, 70], batch=False) == (2, Stop.NO_DECREASE, 1)
    assert follow([90, 80, 80, 70]) == (2, Stop.ERROR_CHANGE, 1)


@pytest.mark.parametrize(("n_weights", "cap"), [(10, 100), (62, 125)])
def test_the_automatic_cap_is_twice_the_weights_plus_one_and_at_least_100(n_weights, cap):
    assert follow(np.linspace(90, 10, 200), n_weights=n_weights) == (cap, Stop.MAX_STEPS, cap)


def test_a_time_limit_still_allows_one_step():
    assert follow(FALLING, max_minutes=1e-300) == (1, Stop.TIME, 1)


def test_small_changes_and_small_ratios_stop_training():
    assert follow([90, 80, 79.99, 79.985, 70]) == (3, Stop.ERROR_CHANGE, 3)
    assert follow([90, 0.11, 0.09, 0.01]) == (2, Stop.ERROR_RATIO, 2)


def test_stochastic_training_with_a_testing_sample_ignores_change_and_ratio():
    assert follow([90, 0.05, 0.05, 0.04], [9, 8, 7, 6], batch=False, max_steps=3)[:2] == (3, Stop.MAX_STEPS)
