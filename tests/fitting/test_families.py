"""Fits with a family: against R, against closed forms, and in use."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import rsm
from benchmarks.families import Truth, coverage
from rsm.family import Binomial, Gamma, Poisson, solver
from rsm.noise import AR1, RandomGroups

PLAIN = {"bias_reduced": False, "dispersion": 1}
TWO = {"x": [-1, -1, -1, 1, 1, 1]}


def composite(copies=2):
    design = rsm.central_composite(2, center=4, alpha=1)
    return pd.DataFrame(np.vstack([design.coded] * copies), columns=["a", "b"])


def test_every_reference_case(cases):
    cases = json.loads((cases / "families" / "cases.json").read_text())
    for case in cases:
        options = {"method": "ml", "std_errors": "plug_in", "transform": case.get("transform")}
        if case["family"] == "gamma":
            options = {"family": Gamma()}
        elif case["family"] != "censored":
            kind = {"binomial": Binomial, "poisson": Poisson}[case["family"]]
            chosen = {name: case[name] for name in ("link", "bias_reduced", "dispersion")}
            options = {"family": kind(case["size_column"], **chosen)}
        fit, expected = rsm.fit(case["data"], "y", case["formula"], **options), case["expected"]
        table, errors = fit.coefficients.loc[[*expected["se"]]], pd.Series(expected["se"])
        assert_allclose(table["std_error"], errors, 1e-5)
        assert_allclose((table["estimate"] - pd.Series(expected["coef"])) / errors, 0, atol=1e-5)
        for name in expected.keys() & {"deviance", "pearson", "loglik", "sigma"}:
            assert getattr(fit, name) == pytest.approx(expected[name])
        if "at" in case:
            assert_allclose(fit.predict(case["at"])["mean"], expected["mean_at"], 1e-6)
        for term, rise in expected.get("likelihood_ratio", {}).items():
            assert fit.anova()["statistic"][term] == pytest.approx(rise)
    assert len(cases) == 12


def test_bias_reduction_adds_half_a_count_to_each_level():
    passes = rsm.fit(TWO, [0, 0, 0, 9, 10, 10], "x", family=Binomial(10, dispersion=1))
    assert_allclose(passes.predict({"x": [-1, 1]})["mean"], [0.5 / 31, 29.5 / 31])
    data = TWO | {"area": [1, 2, 3, 1, 1, 2]}
    counts = rsm.fit(data, [0, 0, 0, 4, 5, 9], "x", family=Poisson("area", dispersion=1))
    assert_allclose(counts.predict({"x": [-1, 1]})["mean"], [0.5 / 6, 18.5 / 4])


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_every_outcome_of_eight_single_trials_has_a_finite_fit(link):
    matrix = np.column_stack([np.ones(8), rsm.full_factorial(3).coded])
    outcomes = (np.arange(256)[:, None] >> np.arange(8)) % 2 * 1.0
    batch = solver.estimate(Binomial(link=link), matrix, outcomes, np.ones(8))
    assert batch.solution.converged.all()
    assert np.abs(batch.solution.coefficients).max() < 5
    assert np.isfinite(solver.p_values(batch, np.eye(4)[1:2])).all()


def test_simulated_power_uses_the_test_that_the_fit_makes():
    data = composite()
    counts = np.random.default_rng(1).negative_binomial([[3], [300]], [[0.3], [0.98]], (2, 24))
    batch = solver.estimate(Poisson(), np.c_[np.ones(24), data], counts * 1.0, np.ones(24))
    own = [rsm.fit(data, y, "a + b", family="poisson").effects["p_value"]["a"] for y in counts]
    assert_allclose(solver.p_values(batch, np.eye(3)[1:2]), own, 1e-6)


def test_sequential_tests_are_differences_of_deviance():
    data = composite().assign(y=np.random.default_rng(2).poisson(np.exp(1 + composite()["a"])))
    fits = [
        rsm.fit(data, "y", each, factors=["a"], family=Poisson(**PLAIN))
        for each in ("1", "a", "a + a^2")
    ]
    table = fits[-1].anova("sequential", by="term")
    assert_allclose(table["statistic"][["a", "a^2"]], -np.diff([each.deviance for each in fits]))


@pytest.mark.parametrize("family", [Binomial(30), Poisson()], ids=repr)
def test_the_likelihood_with_extra_spread_is_that_of_the_mixed_distribution(family):
    y = np.array([2, 19, 8, 25, 5, 14])
    fit = rsm.fit(TWO, y, "1", factors=["x"], family=family)
    mean, extra = family.mean(fit.fitted), fit.dispersion - 1
    tightness = 29 / extra - 1
    mixed = stats.nbinom(mean / extra, 1 / (1 + extra))
    if isinstance(family, Binomial):
        mixed = stats.betabinom(30, tightness * mean, tightness * (1 - mean))
    assert fit.aic == pytest.approx(4 - 2 * mixed.logpmf(y).sum())
    assert fit.dispersion == pytest.approx(fit.pearson / 5, rel=0.01)


@pytest.mark.parametrize(
    ("family", "new"),
    [
        (Binomial(20, dispersion=1), stats.binom(20, 0.1)),
        (Poisson(4, dispersion=1), stats.poisson(2)),
    ],
    ids=["binomial", "poisson"],
)
def test_with_endless_runs_new_ones_follow_the_family(family, new):
    fit = rsm.fit({"x": [-1, 1] * 20_000}, np.full(40_000, 2), "x", family=family)
    told = fit.predict({"x": 0})[["pred_lower", "pred_upper"]].to_numpy()[0]
    assert_allclose(told * family.size, new.interval(0.95))
    runs = fit.surface.predict(np.zeros((1, 1)))
    limit = float(family.predictor(3 / family.size))
    assert runs.run_tail(limit, 1) == pytest.approx(new.sf(3), abs=1e-3)
    assert runs.run_tail(limit, -1) == pytest.approx(new.cdf(2), abs=1e-3)


def test_a_new_run_has_the_trials_that_are_stated():
    fit = rsm.fit(TWO | {"n": [50] * 6}, [5, 7, 6, 30, 28, 33], "x", family=Binomial("n"))
    pd.testing.assert_frame_equal(
        fit.predict({"x": 1, "n": 500}), fit.predict({"x": 1}, weight=500)
    )
    assert (
        fit.predict({"x": 1}, weight=500)["pred_lower"][0] > fit.predict({"x": 1})["pred_lower"][0]
    )
    assert rsm.confirm(fit, [300], at={"x": 1}, weight=500).confirmed
    assert not rsm.confirm(fit, [0, 1], at={"x": 1}).confirmed
    with pytest.raises(rsm.RSMError, match="300 in result 1.*50 trials"):
        rsm.confirm(fit, [300], at={"x": 1})


def test_quantile_residuals_of_small_counts_are_standard_normal():
    x = np.linspace(-1, 1, 2000)
    fit = rsm.fit({"x": x}, np.random.default_rng(3).poisson(np.exp(x - 1)), "x", family="poisson")
    assert stats.kstest(fit.diagnostics()["quantile_residual"], "norm").pvalue > 0.05


@pytest.mark.parametrize("family", [Binomial(5), Poisson()], ids=repr)
def test_no_count_lies_outside_its_range_whatever_the_spread(family):
    one = np.ones(1)
    assert family.tail(-0.5 * one, 0 * one, 5 * one, 3 * one, -1) == 0
    assert not family.bounded or family.tail(5.5 * one, 0 * one, 5 * one, 3 * one, 1) == 0


def test_a_run_that_decides_its_own_fit_is_no_outlier():
    cube = rsm.full_factorial(3).coded
    design = rsm.Design(np.vstack([cube, np.eye(3), -np.eye(3), np.zeros((6, 3))]))
    y = [0, 0, 0, 0, 0, 0, 2, 0, 1, 3, 4, 2, 0, 0, 0, 0, 0, 0, 2, 1]
    table = rsm.fit(design, y, "quadratic", family="poisson").diagnostics()
    assert not table["outlier"].any()


@pytest.mark.parametrize("family", [Poisson(), Binomial(9), Binomial(9, link="probit"), None])
def test_each_term_has_one_verdict(family):
    data, rng = composite(1), np.random.default_rng(8)
    for _ in range(12):
        y = rng.poisson(np.exp(1.5 * data["a"] - 0.5)).clip(0, 9)
        cells = y if family else [each + rng.normal(0, 0.3) if each else "<0.5" for each in y]
        fit = rsm.fit(data, cells, "a + b", family=family)
        table = fit.coefficients.loc[["a", "b"]]
        assert_allclose(table["p_value"], fit.anova()["p_value"][["a", "b"]], 1e-5)
        assert (table["p_value"] < 0.05).equals(table["lower"] * table["upper"] > 0)


def test_checks_find_a_missing_term_and_a_stray_run():
    data = composite(3)
    y = np.random.default_rng(4).poisson(np.exp(3 + data["a"] - data["b"] ** 2))
    poor = rsm.fit(data, y, "linear", factors=["a", "b"], family="poisson")
    mended = poor.refit(**poor.adequacy.action.options)
    assert (poor.adequate, "b^2" in mended.active, mended.check().ok) == (False, True, True)
    y[10] *= 5
    assert mended.refit(values=y).check().problems[0].runs == (10,)


def test_whole_plots_of_huge_counts_are_the_mixed_model_of_their_logs():
    rng, plots = np.random.default_rng(5), np.arange(24) // 4
    data = pd.DataFrame({"a": plots % 2 * 2 - 1, "b": [-1, 1] * 12, "plot": plots})
    y = rng.poisson(np.exp(14 + data["a"] + rng.normal(0, 0.5, 6)[plots] + rng.normal(0, 0.01, 24)))
    counts = rsm.fit(data, y, "a + b", family="poisson", noise=RandomGroups("plot")).coefficients
    logs = rsm.fit(data, y, "a + b", transform="log", noise=RandomGroups("plot")).coefficients
    assert_allclose(counts.loc["a", ["estimate", "std_error", "df"]], logs.loc["a"][:3], 0.01)


def test_terms_are_chosen_also_where_a_level_has_only_zeros():
    design = rsm.full_factorial(4)
    y = np.random.default_rng(6).poisson(8, 16) * (design.coded[:, 0] > 0)
    chosen = rsm.select_model(design, y, family="poisson")
    assert chosen.active == ["x1"]
    assert chosen.coefficients["std_error"]["x1"] > 0.7  # half of the root of 1 / 0.5
    assert pickle.loads(pickle.dumps(chosen)).refit(values=y).active == ["x1"]
    whole = rsm.fit(design, y, "linear", family="poisson")
    assert rsm.reduce_model(whole).active == rsm.reduce_model(whole, "aicc").active == ["x1"]


def test_specifications_on_rates_of_different_families_hold():
    data, rng = composite(6), np.random.default_rng(7)

    def truth(a, b):
        return special.expit(3 - a), 20 * np.exp(b - 2)

    passing, defects = truth(data["a"], data["b"])
    good = rsm.fit(data, rng.binomial(100, passing), "a + b", family=Binomial(100))
    data = data.assign(flaws=rng.poisson(defects), output=data.sum(axis=1) + rng.normal(0, 0.1, 72))
    flaws = rsm.fit(data, "flaws", "a + b", family=Poisson(20))
    limits = rsm.Within(good, low=0.9), rsm.Within(flaws, high=0.25)
    best = rsm.optimize(rsm.Maximize(rsm.fit(data, "output", "a + b")), *limits)
    passing, defects = truth(best.point["a"], best.point["b"])
    chance = stats.binom.sf(89, 100, passing) * stats.poisson.cdf(5, defects)
    assert best.probability == pytest.approx(0.9, abs=0.005)
    assert 0.87 < chance < 0.97
    assert "90%" in repr(rsm.operating_window(*limits))


def test_means_give_the_odds_ratio():
    fit = rsm.fit({"glue": [*"AB"]}, [30, 10], "glue", family=Binomial(50, **PLAIN))
    ratio = rsm.means(fit, "glue").differences.loc["A - B"]
    error = np.sqrt(1 / 30 + 1 / 20 + 1 / 10 + 1 / 40)  # Woolf's
    assert_allclose(ratio[["ratio", "std_error"]], [6, error], 1e-6)


def test_a_limit_on_single_trials_is_on_their_chance():
    fit = rsm.fit(
        {"x": [-1, 1] * 200}, np.arange(400) % 10 > 1, "1", factors=["x"], family="binomial"
    )
    runs, row = fit.surface.predict(np.zeros((1, len(fit.factors)))), fit.coefficients.iloc[0]
    limit = optimize.brentq(lambda eta: runs.run_tail(eta, -1).item() - 0.025, 0, 3)
    assert limit == pytest.approx(row["lower"])


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1, 2, -3, 4, 5, 6], {"family": "poisson"}, "-3 in run 2.*negative"),
        ([1, 2, 3, 4.5, 5, 6], {"family": "poisson"}, "4.5 in run 3.*whole number"),
        ([1, 2, 3, 4, 5, 6], {"family": Binomial(5)}, "6 in run 5.*its 5 trials"),
        ([0, 1, 2, 1, 0, 1], {"family": "binomial"}, "2 in run 2.*Give the trials"),
        ([1, 2, 3, 4, 5, 6], {"family": Poisson("size")}, "'size' is 0 in run 1.*above 0"),
        ([1, 0, 1, 1, 1, 1], {"family": Binomial("size")}, "'size' is 0 in run 1.*at least 1"),
        ([5] * 6, {"family": Binomial(5)}, "every trial in every run"),
        ([0] * 6, {"family": "poisson"}, "0 in every run"),
        ([1, 0, 3, 4, 5, 6], {"family": "gamma"}, "0 in run 1.*above 0"),
        ([0, 0, 0, 1, 1, 1], {"family": Binomial(**PLAIN)}, "did not converge.*Bias reduction"),
        ([0, 0, 0, 4, 5, 6], {"family": Poisson(**PLAIN)}, "did not converge.*only zeros"),
        ([0, 0, 0, 4, 5, 6], {"family": Poisson(bias_reduced=False)}, "did not converge"),
        ([1, 2, 3, 4, 5, 6], {"family": "poisson", "transform": "log"}, "cannot go with"),
        ([1, 2, 3, 4, 5, 6], {"family": "poisson", "noise": AR1()}, "random groups"),
        ([1, 2, 3, 4, 5, ">6"], {"family": "gamma"}, "run 5.*no `family`"),
    ],
)
def test_bad_input_names_the_run_and_the_cause(y, options, message):
    with pytest.raises(rsm.RSMError, match=message):
        rsm.fit(TWO | {"size": [1, 0, 1, 1, 1, 1]}, y, "x", **options)


@pytest.mark.parametrize(
    ("truth", "studies"),
    [
        (Truth("12", "2% of 50 fail"), 100),
        (Truth("20", "half of 20 pass", "clusters"), 150),
        (Truth("20", "15 defects", "runs"), 200),
        (Truth("40", "0.7 defects", "clusters"), 150),
        (Truth("20", "40% censored"), 100),
        (Truth("24 in 6 plots", "half of 20 pass"), 80),
    ],
    ids=str,
)
def test_intervals_cover(truth, studies):
    found = coverage(truth, studies, whole=False)
    assert min(found["coefficients"], found["means"], found["new_runs"]) >= 0.92


def test_chosen_terms_cover_the_means_of_rare_events():
    assert coverage(Truth("40", "0.7 defects"), 160)["selected_means"] >= 0.92
