"""Noise factors, tolerances and covariates in decisions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rsm

CONTROLS = [rsm.Continuous("a", -1, 1), rsm.Continuous("b", -1, 1)]
NOISY = rsm.full_factorial([*CONTROLS, rsm.Continuous("z", -1, 1, role="noise")], 3)


def plant(a, b, z):
    """Noise has no effect at b = 0.5, where a = -0.3 gives 10.2."""
    return 10 + a + b + z * (b - 0.5)


@pytest.fixture(scope="module")
def fit(fitted):
    return fitted(plant, NOISY)


def codes(result):
    return {note.code for note in result.notes}


@pytest.mark.parametrize("limits", [(None, None), (9.5, 10.9)])
def test_a_target_ends_at_the_robust_setting(fit, limits):
    best = rsm.optimize(rsm.Target(fit, limits[0], 10.2, limits[1]))
    assert best.point.to_dict() == pytest.approx({"a": -0.3, "b": 0.5}, abs=1e-3)
    assert "in_use" in codes(best) and "z evenly from -1 to 1" in str(best)
    assert_allclose(pickle.loads(pickle.dumps(best)).predictions["mean"], [10.2, 0.1], atol=1e-3)


def test_specifications_alone_end_at_the_robust_setting(fit):
    goal = rsm.Within(fit, 9.8, 10.6)
    best, window = rsm.optimize(goal), rsm.operating_window(goal)
    assert_allclose(best.point, [-0.3, 0.5], atol=1e-3)
    assert_allclose(window.point, [-0.3, 0.5], atol=0.03)
    assert list(window.box.index) == ["a", "b"]
    # The true slope along z may not be 0 there, so Cpk is stated below the fit's own.
    assert best.capability["cpk_lower"].item() < best.capability["cpk"].item() < 0.4 / 0.3


def test_capability_with_next_to_no_uncertainty(fitted):
    fit = fitted(plant, rsm.replicate(NOISY, 199, new_block=False))
    found = rsm.optimize(rsm.Within(fit, 9, 11.2), hold={"a": 0, "b": 0}, vary={"z": 0.6})
    spread = np.hypot(0.5 * 0.6, 0.1)
    share = stats.norm.sf([1 / spread, 1.2 / spread]).sum()
    assert_allclose(found.capability.iloc[0, :4], [10, spread, share, 1 / (3 * spread)], rtol=0.01)


@pytest.mark.parametrize(
    ("vary", "draw"),
    [
        (None, lambda r, n: (0, 0, r.uniform(-1, 1, n))),
        ({"z": 0.5}, lambda r, n: (0, 0, r.normal(0, 0.5, n))),
        ({"z": (0, 1), "a": (-0.5, 0.5)}, lambda r, n: (r.uniform(-0.5, 0.5, n), 0, r.random(n))),
        ({"z": {-1: 1, 1: 3}}, lambda r, n: (0, 0, r.choice([-1, 1, 1, 1], n))),
        ({"z": stats.expon(-1, 0.5)}, lambda r, n: (0, 0, r.exponential(0.5, n) - 1)),
        (
            {"a": 0.3, "b": 0.2},
            lambda r, n: (*r.normal(0, [0.3, 0.2], (n, 2)).T, r.uniform(-1, 1, n)),
        ),
    ],
)
def test_new_runs_match_a_simulation(fitted, vary, draw):
    known, rng = fitted(plant, NOISY, sigma=0.1), np.random.default_rng(0)
    a, b, z = draw(rng, n := 200_000)
    points = np.column_stack(np.broadcast_arrays(0.2 + a, -0.4 + b, z))
    runs = rng.normal(plant(*points.T), np.sqrt(0.01 + known.surface.variance(points)))
    found = rsm.in_use(known, vary).predict(np.array([[0.2, -0.4, 0]]))
    assert_allclose(found.mean, runs.mean(), atol=4 * runs.std() / n**0.5)
    assert_allclose(found.variance + found.run_variance, runs.var(), rtol=0.03)
    for share in (0.025, 0.1, 0.9):
        assert_allclose(found.run_tail(np.quantile(runs, share), -1), share, atol=0.007)
        assert_allclose(found.run_tail(found.run_quantile(share).item(), -1), share, atol=1e-4)


def test_responses_that_share_a_noise_factor_miss_together(fitted):
    first, second = (fitted(lambda a, b, z: a + z, NOISY, noise=0.02, name=n) for n in "uv")
    window = rsm.operating_window(rsm.Within(first, high=0.6), rsm.Within(second, high=0.6))
    assert_allclose(window.probability({"a": 0, "b": 0}), 0.8, atol=0.015)


def test_categorical_noise(fitted):
    lot = rsm.Categorical("lot", ["A", "B", "C"], role="noise")
    fit = fitted(plant, rsm.full_factorial([*CONTROLS, lot], 3))
    assert_allclose(rsm.optimize(rsm.Target(fit, target=10.2)).point, [-0.3, 0.5], atol=1e-3)
    best = rsm.optimize(rsm.Maximize(fit), vary={"lot": {"A": 1, "C": 3}})
    assert_allclose(best.evaluate(best.coded[None]), 12 + 0.5 * 0.5)


def test_tolerances_move_the_best_settings_to_where_the_surface_is_flat(fitted):
    fit = fitted(lambda a, b: a + 2 * (b - 0.3) ** 2)
    best = rsm.optimize(rsm.Target(fit, target=0.5), vary={"x2": 0.1})
    assert_allclose(best.point, [0.5 - 2 * 0.1**2, 0.3], atol=2e-3)


def test_confirmation_at_given_noise_or_in_use(fit):
    best = rsm.optimize(rsm.Maximize(fit))
    runs = pd.DataFrame({"z": [1, 1], "y": [12.45, 12.55]})
    at_high, left_free = rsm.confirm(best, runs), rsm.confirm(best, n=2)
    assert at_high.confirmed and at_high.table["predicted"].item() == pytest.approx(12.5)
    assert left_free.table["predicted"].item() == pytest.approx(12)
    assert left_free.table["upper"].item() > 12 + 1.96 * 0.5 / 6**0.5
    assert_allclose(fit.predict(best.point)["pred_upper"], best.predictions["pred_upper"])


def test_a_front_keeps_its_margin_over_the_noise(fit, fitted):
    waste = fitted(lambda a, b, z: a - b, NOISY, name="waste")
    front = rsm.pareto_front(rsm.Maximize(waste), rsm.Maximize(fit, low=9.5), points=4)
    assert list(front.points) == ["a", "b"]
    z = np.linspace(-1, 1, 201)
    for a, b in front.points.to_numpy():
        assert stats.norm.sf(9.5, plant(a, b, z), 0.1).mean() > 0.89


def test_a_covariate_is_held_at_its_mean_or_where_it_is_asked(fitted):
    rng = np.random.default_rng(0)
    runs = np.column_stack([rsm.full_factorial(2, 4).coded, 2 * rng.random(16) ** 3 - 1])
    design = rsm.Design(runs, [*CONTROLS, rsm.Continuous("w", -1, 1, role="covariate")])
    fit = fitted(
        lambda a, b, w: 5 * w - (a - w) ** 2 - b**2, design, "a*w + b + a^2 + b^2 + w^2", noise=0.01
    )
    best, mean = rsm.optimize(rsm.Maximize(fit)), runs[:, 2].mean()
    assert best.point.to_dict() == pytest.approx({"a": mean, "b": 0}, abs=1e-4)
    assert "covariates_held" in codes(best)
    assert_allclose(fit.predict(best.point)["mean"], 5 * mean)
    assert_allclose(rsm.steepest_path(fit, [1]).points["w"], mean)
    held = rsm.optimize(rsm.Maximize(fit), hold={"w": 0.3})
    assert held.point.to_dict() == pytest.approx({"a": 0.3, "b": 0, "w": 0.3}, abs=1e-4)


def test_a_rate_is_averaged_as_a_rate():
    a, _, z = NOISY.coded.T
    fit = rsm.fit(NOISY, np.round(np.exp(4 + a + z)), "linear", family="poisson")
    best = rsm.optimize(rsm.Minimize(fit), rsm.Within(fit, high=60))
    assert_allclose(best.evaluate(best.coded[None]), np.exp(3) * np.sinh(1), rtol=0.02)


@pytest.mark.parametrize(
    "vary", [{"q": 1}, {"z": -1}, {"z": "wide"}, {"z": (1, 0)}, {"a": (5, 6)}, {"a": {0: 1}}, 3]
)
def test_bad_variation_is_refused(fit, vary):
    with pytest.raises(rsm.RSMError):
        rsm.optimize(rsm.Maximize(fit), vary=vary)


@pytest.mark.parametrize(("size", "fewer"), [(0.01, True), (0.5, False)])
def test_a_search_on_fewer_nodes_keeps_the_chance_that_was_asked_for(fitted, size, fewer):
    design = rsm.full_factorial(3, 3, center=200)
    fit = fitted(lambda a, b, c: 10 + a + b + c, design, "linear", noise=0.05)
    vary = dict.fromkeys(design.factors.names, size)
    best = rsm.optimize(rsm.Maximize(fit), rsm.Within(fit, high=10), vary=vary)
    assert (best._kept.quick is not best._kept) == fewer
    # With so many runs the fit is nearly known, and a new run is normal about it.
    room = 10 - best.evaluate(best.coded[None])[0, 0]
    assert stats.norm.cdf(room / np.sqrt(0.05**2 + 3 * size**2)) == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_the_nodes_give_a_normal_tail_in_every_direction(fitted, count):
    design = rsm.full_factorial(count)
    fit = fitted(lambda *x: sum(x), design, "linear")
    nodes = rsm.in_use(fit, dict.fromkeys(design.factors.names, 1)).variation.nodes
    directions = np.random.default_rng(1).normal(size=(count, 200))
    sums = nodes.values @ (directions / np.linalg.norm(directions, axis=0))
    below = nodes.weights @ stats.norm.cdf(stats.norm.ppf(0.9) * np.hypot(1, 0.2), sums, 0.2)
    assert_allclose(below, 0.9, atol=0.015)


def test_many_points_in_use_are_predicted_as_each_is_alone(fit):
    points = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (250, 2)), columns=["a", "b"])
    weights = np.linspace(1, 3, 250)
    together = fit.predict(points, weight=weights)
    assert_allclose(together[-2:], fit.predict(points[-2:], weight=weights[-2:]))
