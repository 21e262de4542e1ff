"""Gaussian processes against hidden truths, and against their own mathematics."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rsm
from rsm import GaussianProcess
from rsm.fitting.gaussian_process.link import BEND, LinearLink
from rsm.fitting.gaussian_process.posterior import Posterior
from rsm.fitting.gaussian_process.scales import Draw, State
from rsm.noise import AR1, RandomGroups

pytestmark = pytest.mark.filterwarnings("ignore::rsm.ExtrapolationWarning")

FACTORS = {"a": (-1, 1), "b": (-1, 1), "idle": (-1, 1), "kind": ["p", "q", "r"]}
SHIFTS = np.array([-3.0, 1.0, 2.0, 0.0])


def hill(x):
    return 50 + 20 * np.exp(-((x[:, 0] - 0.3) ** 2) - (x[:, 1] + 0.2) ** 2) + 2 * x[:, 3] ** 2


def fit_table(x, y, **options):
    table = {f"x{j}": column for j, column in enumerate(np.transpose(x))}
    return rsm.fit(table, y, GaussianProcess(), factors=list(table), **options)


@pytest.fixture(scope="module")
def fit():
    design, day = rsm.space_filling(FACTORS, 48, rng=1), np.arange(48) % 4
    y = hill(design.coded) + SHIFTS[day] + np.random.default_rng(0).normal(0, 0.4, 48)
    return rsm.fit(design, y, GaussianProcess(), blocks=day)


def test_it_finds_a_hill_its_noise_its_days_and_what_matters(fit):
    points = fit.region.sample(300, 1)
    lower, upper = fit.surface.predict(points).interval()
    assert np.mean((lower < hill(points)) & (hill(points) < upper)) > 0.9
    assert np.std(fit.surface.mean(points) - hill(points)) < 0.5
    assert_allclose(fit.surface.block_shifts[0], SHIFTS, atol=0.4)
    assert 0.25 < fit.sigma < 0.6
    assert sorted(fit.active) == ["a", "b", "kind"]
    assert fit.adequate
    assert_allclose(rsm.optimize(rsm.Maximize(fit)).coded[:2], [0.3, -0.2], atol=0.08)


def test_the_mean_ignores_an_idle_factor(fit):
    assert fit.surface.used.tolist() == [True, True, False, True]
    point = {"a": 0.1, "b": 0.2, "kind": "q"}
    means = [fit.predict(point | more)["mean"].item() for more in ({}, {"idle": 0.9})]
    assert means[0] == means[1]


def test_the_gradient_is_that_of_the_energy(fit):
    runs = fit.surface.process.runs
    scales = runs.kernel.start + np.random.default_rng(0).normal(0, 0.3, len(runs.kernel.start))
    slopes = [
        (State(runs, scales + step).energy - State(runs, scales - step).energy) / 2e-5
        for step in 1e-5 * np.eye(len(scales))
    ]
    assert_allclose(State(runs, scales).gradient, slopes, atol=1e-5)


def test_leaving_a_run_out_is_fitting_without_it(fit):
    def posterior(runs):
        state = State(runs, runs.kernel.start)
        return Posterior(runs, [Draw(state.scales, state.weights, state.whitening, state.errors)])

    runs = fit.surface.process.runs
    whole = posterior(runs)
    rest = posterior(type(runs)(runs.kernel, *(each[1:] for each in [*vars(runs).values()][1:-1])))
    site = rest.sites(runs.axes[:1], runs.terms[:1, -4:])
    mean = rest.mean(runs.axes[:1]) + runs.terms[0, -4:] @ rest.coefficients[-4:]
    errors, variances, _ = whole.left_out()
    assert_allclose(errors[0], runs.values[0] - mean)
    assert_allclose(variances[0], rest.variance(site) / rest.widening + whole.errors[0, 0])


@pytest.mark.parametrize("bend", [0.8, -0.3, 1e-9])
def test_a_link_is_the_tangent_of_its_curve(bend):
    rng = np.random.default_rng(0)
    varying, coefficients = rng.normal(size=(6, 3)), rng.normal(size=3)
    link = LinearLink(coefficients, bend)
    for step in 1e-4 * np.vstack([np.zeros(4), np.eye(4)]):
        moved, others = bend + step[0], coefficients + step[1:]
        tangent = link.terms(varying) @ [moved / BEND + link.offset, *others]
        assert_allclose(tangent, np.expm1(moved * varying @ others) / moved, atol=1e-5)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_tilted_peak_or_pit_on_a_floor_is_followed_from_few_runs(sign):
    def truth(x):
        return sign * 20 * np.exp(-((x[:, 0] + x[:, 1] - 0.4) ** 2) - (x[:, 1] - x[:, 2]) ** 2 / 2)

    design, points = rsm.space_filling(3, 24, rng=0), rsm.space_filling(3, 50, rng=1).coded
    y = truth(design.coded) + np.random.default_rng(0).normal(0, 0.2, 24)
    surface = rsm.fit(design, y, GaussianProcess()).surface
    assert sign * surface.process.link.bend > 0
    lower, upper = surface.predict(points).interval()
    assert np.mean((lower < truth(points)) & (truth(points) < upper)) > 0.9
    assert np.std(surface.mean(points) - truth(points)) < 0.4  # twice the noise


def test_loadings_are_faithful_and_the_same_in_every_call(fit):
    surface, points = fit.surface, fit.region.sample(60, 3)
    loadings, exact = surface.loadings(points), surface.covariance(points)
    sizes = np.sqrt(surface.variance(points))
    assert_allclose(exact.diagonal(), sizes**2, rtol=1e-6)
    assert np.abs((loadings @ loadings.T - exact) / np.outer(sizes, sizes)).max() < 0.03
    assert_allclose(surface.loadings(points[7:8]), loadings[7:8], atol=1e-7)
    in_block = ((loadings + surface.block_shifts[1][2]) ** 2).sum(axis=1)
    assert_allclose(surface.predict(points, block=2).variance, in_block, rtol=0.03)


def test_it_is_a_fit_without_coefficients(fit):
    assert isinstance(fit, rsm.Fit)
    assert_allclose(fit.fitted + fit.residuals, fit.observed)
    assert len(fit.design) == len(fit.data()) == len(fit.diagnostics()) == 48
    assert repr(pickle.loads(pickle.dumps(fit))) == repr(fit) == repr(fit.refit())
    for name in ("coefficients", "effects", "equation", "model", "aic"):
        with pytest.raises(rsm.RSMError, match="no terms or coefficients"):
            getattr(fit, name)
    with pytest.raises(rsm.RSMError, match="no terms or coefficients"):
        rsm.box_cox(fit)


def test_fits_are_compared_by_runs_left_out(fit):
    quadratic = fit.refit("quadratic")
    found = rsm.compare_fits(quadratic=quadratic, process=fit)
    assert found.best == "process"
    assert_allclose(found.table["error"]["quadratic"], np.sqrt(quadratic.press / 48))
    with pytest.raises(rsm.RSMError, match="same runs"):
        rsm.compare_fits(fit, quadratic.refit(values=fit.observed + 1))


def test_shares_are_total_sobol_indices():
    x = np.random.default_rng(0).uniform(-1, 1, (40, 3))
    x[:2] = [[-1], [1]]
    table = rsm.fit(
        {"a": x[:, 0], "b": x[:, 1], "c": x[:, 2]},
        x[:, 0] + 3 * x[:, 0] * x[:, 1],
        GaussianProcess(),
        factors=["a", "b", "c"],
    ).shares
    assert_allclose(table["share"][["a", "b", "c"]], [1, 0.75, 0], atol=0.06)


def test_an_exact_simulator_is_followed_closely_in_any_units():
    x, new = np.linspace(0, 6, 15)[:, None], np.array([0.7, 3.3])
    for level, unit in ((0, 1), (1e6, 1), (0, 1e-12)):
        found = fit_table(x, level + unit * np.sin(x[:, 0])).predict({"x0": new})
        assert_allclose((found["mean"] - level) / unit, np.sin(new), atol=1e-3)


def test_noise_alone_is_not_taken_for_a_surface():
    covered = []
    for rng in map(np.random.default_rng, range(8)):
        fit = fit_table(rng.random((30, 6)), rng.normal(size=30))
        lower, upper = fit.surface.predict(fit.design.coded).interval()
        covered.append((lower < 0) & (upper > 0))
        assert not fit.adequate
    assert np.mean(covered) > 0.8


def test_a_mixture_with_a_transform():
    design = rsm.simplex_lattice(3, 5)
    a, b, c = design.coded.T
    fit = rsm.fit(design, np.exp(a + 2 * b + 4 * a * c), GaussianProcess(), transform="log")
    assert_allclose(fit.predict([[0.5, 0.25, 0.25]])["mean"], np.exp(1.5), rtol=0.01)
    assert fit.surface.used.all()
    assert fit.shares["share"].gt(0).all()


def test_whole_plots_widen_what_is_said_of_their_factor():
    rng, plots = np.random.default_rng(0), np.repeat(np.arange(10), 4)
    x = np.column_stack([np.tile([-1.0, 1], 5)[plots], rng.uniform(-1, 1, 40)])
    y = 3 * x[:, 1] + rng.normal(0, 2, 10)[plots] + rng.normal(0, 0.3, 40)
    grouped = fit_table(x, y, noise=RandomGroups(plots))
    assert 0.2 < grouped.sigma < 0.45
    assert grouped.active == ["x1"]
    assert len(set(grouped.design.whole_plots)) == 10
    many = grouped.surface.predict(x[:1], n=10**6)
    assert_allclose(many.run_variance, grouped.variance_components.iloc[0], rtol=1e-4)
    assert many.run_variance > 1


def test_a_stray_run_is_flagged_unless_it_has_little_weight():
    x = np.linspace(-1, 1, 30)[:, None]
    y = np.sin(2 * x[:, 0]) + np.random.default_rng(0).normal(0, 0.05, 30) + (np.arange(30) == 12)
    plain = fit_table(x, y)
    assert plain.adequate is False
    assert plain.check().problems[0].runs == (plain.diagnostics().index[12],)
    weights = np.where(np.arange(30) == 12, 1 / 400, 1)
    for fit in (fit_table(x, y, weights=weights), fit_table(x, y, sigma=0.05 / weights**0.5)):
        assert fit.check().ok
        assert abs(fit.fitted[12] - np.sin(2 * x[12, 0])) < 0.05


@pytest.mark.parametrize("gap", [0, 1e-12, 1e-7])
@pytest.mark.parametrize("difference", [0, 0.2])
@pytest.mark.parametrize("sigma", [None, 1e-9])
def test_coincident_runs(gap, difference, sigma):
    x = np.r_[np.linspace(0, 1, 11), 0.5 + gap][:, None]
    y = np.exp(x[:, 0]) + difference * (np.arange(12) == 11)
    if sigma and difference:
        with pytest.raises(rsm.RSMError, match="Runs 5, 11 have nearly the same settings"):
            fit_table(x, y, sigma=sigma)
    else:
        fit = fit_table(x, y, sigma=sigma)
        assert abs(fit.predict({"x0": 0.25})["mean"].item() - np.exp(0.25)) < 0.01 + difference / 2


@pytest.mark.parametrize(
    ("x", "y", "options", "cause"),
    [
        (range(6), [2] * 6, {}, "in every run"),
        (range(3), [1, 2, 4], {}, "at least 4 runs"),
        (range(2001), range(2001), {}, "limit is 2,000"),
        (range(6), range(6), {"noise": AR1()}, "only RandomGroups"),
        (range(6), range(6), {"std_errors": "hc3"}, "no use for"),
    ],
)
def test_bad_input(x, y, options, cause):
    with pytest.raises(rsm.RSMError, match=cause):
        fit_table(np.array(x, float)[:, None], np.array(y, float), **options)


def test_a_table_must_name_its_factors():
    with pytest.raises(rsm.RSMError, match="Name the columns"):
        rsm.fit(pd.DataFrame({"x": range(6), "y": range(6)}), "y", GaussianProcess())
