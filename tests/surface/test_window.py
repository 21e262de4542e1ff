from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rsm


def grid_in(window):
    places = np.random.default_rng(0).choice(np.linspace(0, 1, 9), (2000, len(window.factors)))
    return window.coded_box[0] + places * np.diff(window.coded_box, axis=0)


def test_one_limit_s_chance_matches_the_prediction_interval(fitted):
    fit, at = fitted(lambda a, b: 9 + a - b**2, transform="log"), {"x1": 0.5, "x2": 0.2}
    low, high = fit.predict(at, level=0.8).iloc[0][["pred_lower", "pred_upper"]]
    assert_allclose(rsm.operating_window(rsm.Within(fit, low, high)).probability(at), 0.8)
    assert_allclose(rsm.operating_window(rsm.Within(fit, -5, high)).probability(at), 0.9)


@pytest.mark.parametrize("count", [2, 3])
def test_correlated_responses_match_the_multivariate_normal(count):
    design, rng = rsm.full_factorial(1, 3, replicates=9), np.random.default_rng(count)
    errors = rng.normal(size=(27, count)) + 1.5 * rng.normal(size=(27, 1)) * [1, -1, 1][:count]
    ys = pd.DataFrame(design.coded + errors).add_prefix("y")
    fits = [rsm.fit(design, ys[name], "linear", sigma=1) for name in ys]
    window = rsm.operating_window(*(rsm.Within(fit, -1, 2) for fit in fits), probability=0.99)
    correlation = np.corrcoef([fit.residuals for fit in fits])
    assert_allclose(window.correlation, correlation)
    for x in (-1, 0.3):
        means = [fit.surface.polynomial.coefficients @ [1, x] for fit in fits]
        normal = stats.multivariate_normal(means, correlation * (1 + 1 / 27 + x**2 / 18), seed=0)
        expected = normal.cdf([2] * count, lower_limit=[-1] * count)
        assert window.probability({"x1": x})[0] == pytest.approx(expected, abs=1e-3)
    assert window.box is None and "No box" in repr(window)


def test_the_box_in_an_ellipse_is_its_inscribed_rectangle(fitted):
    fit = fitted(lambda a, b: -((a - 0.2) ** 2) - 4 * b**2, noise=0, sigma=1e-6)
    window = rsm.operating_window(rsm.Within(fit, low=-0.5))
    assert_allclose(window.box, [[-0.3, 0.7], [-0.25, 0.25]], atol=1e-3)


def test_the_box_keeps_clear_of_a_dip_between_its_corners(fitted):
    fit = fitted(lambda a, b: (a - 0.4) ** 2 + (b - 0.3) ** 2, noise=0, sigma=1e-6)
    window = rsm.operating_window(rsm.Within(fit, low=0.04))
    assert_allclose(window.box, [[-1, 0.2], [-1, 1]], atol=2e-3)


@pytest.mark.parametrize("seed", range(3))
def test_no_box_on_a_grid_is_larger(fitted, seed):
    c = np.random.default_rng(seed).normal(size=5)
    fit = fitted(lambda a, b: c @ [a, b, a * b, a**2, b**2], noise=0.02)
    window = rsm.operating_window(rsm.Within(fit, *np.quantile(fit.observed, [0.2, 0.8])))
    grid = np.indices((41, 41)).reshape(2, -1).T / 20 - 1
    passing, largest = window.probability(grid).reshape(41, 41) >= 0.9, 0
    for first, last in combinations(range(41), 2):
        gaps = np.flatnonzero(np.r_[True, ~passing[first : last + 1].all(axis=0), True])
        largest = max(largest, (last - first) * (np.diff(gaps).max() - 2) / 400)
    assert np.ptp(window.coded_box, axis=0).prod() >= 0.99 * largest > 0


def test_every_point_of_the_box_is_in_the_region_and_likely_enough(fitted):
    design = rsm.box_behnken(3)
    u = fitted(lambda a, b, c: a + b * c, design, name="u")
    v = fitted(lambda a, b, c: b - c**2, design, name="v", seed=1)
    window = rsm.operating_window(
        rsm.Within(u, -0.5, 1),
        rsm.Maximize(v, low=-0.6),
        probability=0.95,
        constraints="x1+x2 <= 1",
    )
    points = grid_in(window)
    assert window.region.contains(points).all()
    assert 0.95 <= window.probability_coded(points).min() < 0.951


def test_the_box_is_on_dial_steps_and_at_the_level_with_the_most_room(fitted):
    factors = [rsm.Continuous("x", -1, 1, step=0.25), rsm.Categorical("oil", ["a", "b"])]
    fit = fitted(
        lambda x, oil: x * (2 - oil), rsm.full_factorial(factors, [3, 2]), "x*oil", noise=0.01
    )
    box = rsm.operating_window(rsm.Within(fit, -0.7, 0.9)).box
    assert box.to_numpy().tolist() == [[-0.5, 0.75], ["b", "b"]]


def test_one_component_makes_up_a_mixture(fitted):
    fit = fitted(lambda a, b, c: b + c, rsm.simplex_lattice(3, 2), "linear", noise=0, sigma=1e-6)
    window = rsm.operating_window(rsm.Within(fit, high=0.6))
    assert_allclose(window.box, [[0.4, 1], [0, 0.3], [0, 0.3]], atol=1e-3)


def test_fits_of_other_runs_count_as_uncorrelated(fitted):
    u, v = fitted(lambda a, b: a), fitted(lambda a, b: b, rsm.central_composite(2), name="v")
    window = rsm.operating_window(rsm.Within(u, low=0), rsm.Within(v, low=0))
    assert_allclose(window.probability([0, 0]), 0.25)
    assert "Taken as uncorrelated" in repr(window)
    with pytest.raises(rsm.RSMError, match="no limit"):
        rsm.operating_window(rsm.Maximize(u))


def by_day(shifts, noise):
    design = rsm.replicate(rsm.full_factorial(1, 3), len(shifts) - 1)
    errors = noise * np.random.default_rng(0).normal(size=len(design))
    return rsm.fit(design, design.coded[:, 0] + np.repeat(shifts, 3) + errors, "linear")


def test_a_new_day_shifts_as_the_earlier_ones_did():
    shifts = np.array([-2, 0.5, 1, 3])
    window = rsm.operating_window(rsm.Within(by_day(shifts, 1e-6), low=-1))
    new_day = stats.t(3, shifts.mean() + 0.5, shifts.std(ddof=1) * (1 + 1 / 4) ** 0.5)
    assert window.probability({"x1": 0.5})[0] == pytest.approx(new_day.sf(-1), abs=1e-5)
    assert window.box is None and "give `block`" in repr(window)


def test_runs_in_a_named_block_take_its_shift(fitted):
    fit = by_day([0, 0, 0, 8], 0.2)
    window = rsm.operating_window(rsm.Within(fit, low=8.8), block=4)
    mean = fit.observed[9:].mean() + fit.surface.polynomial.coefficients[1]
    new_run = stats.t(7, mean, fit.sigma * (1 + 1 / 3 + 1 / 8) ** 0.5)
    assert window.probability({"x1": 1})[0] == pytest.approx(new_run.sf(8.8))
    with pytest.raises(rsm.RSMError, match="has no fixed blocks"):
        rsm.operating_window(rsm.Within(fitted(lambda a, b: a), low=0), block=1)


def test_an_infinite_limit_is_no_limit(fitted):
    fit = fitted(lambda a, b: a)
    assert repr(rsm.Within(fit, -np.inf, 2)) == "Within(y, high=2)"
    with pytest.raises(rsm.RSMError, match="finite"):
        rsm.Within(fit, low=np.inf)


def test_a_box_between_two_dial_steps_gives_way_to_one_on_a_step(fitted):
    design = rsm.full_factorial([rsm.Continuous("a", -1, 1, step=1), rsm.Continuous("b", -1, 1)], 3)
    fit = fitted(lambda a, b: -((a - 0.45) ** 2) - b**2, design, noise=0, sigma=1e-6)
    box = rsm.operating_window(rsm.Within(fit, low=-0.25)).box
    assert_allclose(box, [[0, 0], np.sqrt(0.25 - 0.45**2) * np.array([-1, 1])], atol=1e-3)


@pytest.mark.parametrize("family", [rsm.family.Binomial(20), "poisson", "gamma"])
def test_the_tabled_room_of_a_family_is_that_of_its_tails(family):
    rng, x = np.random.default_rng(0), np.linspace(-1, 1, 12)
    data = {"x": x, "y": 1 + rng.binomial(18, 0.4 + 0.3 * x)}
    surface = rsm.fit(data, "y", "x", family=family).surface
    runs = surface.predict(np.linspace(-6, 6, 200)[:, None])  # also far beyond the table
    for side in (-1, 1):
        room = runs.run_room(runs.mean[110], side, 0.1)
        assert np.abs(runs.run_room(runs.mean[110], side, 0.1, tabled=True) - room).max() < 1e-3
