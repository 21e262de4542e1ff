"""Censored responses: against a direct maximization, and against least squares in the limit."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import rsm
from benchmarks.families import Truth, coverage
from rsm.noise import RandomGroups

CLASSICAL = {"method": "ml", "std_errors": "plug_in"}


@pytest.fixture
def data():
    rng, plots = np.random.default_rng(1), np.arange(32) // 4
    table = pd.DataFrame({"a": plots % 2 * 2 - 1, "b": [-1, 1] * 16, "c": [-1, -1, 1, 1] * 8})
    table["y"] = 5 + table["a"] + table["b"] + rng.normal(0, 0.4, 32)
    return table.assign(plot=plots, shifted=table["y"] + rng.normal(0, 0.8, 8)[plots])


def cut(values, low=-np.inf, high=np.inf):
    return [f"<{low}" if each < low else f">{high}" if each > high else each for each in values]


def test_the_classical_fit_is_the_peak_of_the_likelihood(data):
    matrix, y, weights = np.c_[np.ones(32), data[["a", "b"]]], data["y"], np.linspace(1, 3, 32)

    def loss(given):
        runs = stats.norm(matrix @ given[:3], np.exp(given[3]) / np.sqrt(weights))
        parts = [runs.logcdf(3.2), runs.logsf(6.9)]
        return -np.select([y < 3.2, y > 6.9], parts, runs.logpdf(y)).sum()

    peak = optimize.minimize(loss, [5, 1, 1, -1])
    fit = rsm.fit(data, cut(y, 3.2, 6.9), "a + b", weights=weights, **CLASSICAL)
    assert_allclose([*fit.coefficients["estimate"], np.log(fit.sigma)], peak.x, atol=1e-5)
    assert fit.loglik == pytest.approx(-peak.fun)


@pytest.mark.parametrize("options", [{}, {"blocks": "plot"}, {"noise": RandomGroups("plot")}])
def test_a_limit_that_says_nothing_gives_the_fit_without_that_run(data, options):
    model = "b + c" if "blocks" in options else "a + b + c"
    fit = rsm.fit(data, [">-1000", *data["shifted"][1:]], model, **options)
    plain = rsm.fit(data[1:], "shifted", model, **options)
    close = 0.02 if "noise" in options else 1e-4
    for column in ("estimate", "std_error"):
        assert_allclose(fit.coefficients[column], plain.coefficients[column], close, 1e-4)
    assert fit.test("b").statistic == pytest.approx(plain.test("b").statistic, rel=close)
    at = data[:2]
    assert_allclose(fit.predict(at)["pred_upper"], plain.predict(at)["pred_upper"], 3 * close)


def test_a_level_that_is_wholly_censored_is_found(data):
    cells = cut(data["y"] + 2 * data["a"], 5)
    assert rsm.fit(data, cells, "a + b + c").active[:2] in (["a", "b"], ["b", "a"])
    assert rsm.select_model(data, cells, factors=["a", "b", "c"]).active[:2] == ["a", "b"]
    with pytest.raises(rsm.RSMError, match="did not converge.*only censored"):
        rsm.fit(data, cells, "a + b", **CLASSICAL)


def test_intervals_reach_a_setting_that_lies_far_beyond_its_limit(data):
    deep = 3 * (data["a"] + data["b"] == -2)  # its mean is then 0, which is 8.5 sigmas below
    fit = rsm.fit(data, cut(data["y"] - deep, 3.4), "a + b + a:b")
    there, elsewhere = fit.predict({"a": [-1, 1], "b": [-1, 1]})[["lower", "upper"]].to_numpy()
    assert there[0] < 0 < there[1] < 3.8
    assert np.ptp(elsewhere) < 0.7
    assert fit.coefficients["lower"]["a:b"] < -0.75 < fit.coefficients["upper"]["a:b"]


def test_means_of_a_wholly_censored_level_reach_as_far_as_its_prediction(data):
    data = data.assign(kind=[*"ABCD"] * 8)
    fit = rsm.fit(data, cut(data["shifted"] - 20 * (data["kind"] == "A"), 0), "kind")
    found = rsm.means(fit, "kind")
    assert_allclose(found.table["lower"], fit.predict({"kind": [*"ABCD"]})["lower"])
    assert found.differences["lower"]["A - B"] < -20 < found.differences["upper"]["A - B"]


def test_cells_are_read_as_people_type_them(data):
    data = data.set_axis(np.random.default_rng(2).permutation(32))
    typed = data.assign(y=[" < 4", "<=4", "≥ 6", ">6e0", "", *map(str, data["y"][5:])])
    with pytest.warns(rsm.DataWarning, match="no 'y'"):
        fit = rsm.fit(typed, "y", "a + b", transform="log")
    assert fit.censored[:5].tolist() == [-1, -1, 1, 1, 0]
    assert fit.data()["y"].tolist()[:4] == ["<4", "<4", ">6", ">6"]
    assert pickle.loads(pickle.dumps(fit)).refit("a").censored.tolist() == fit.censored.tolist()


def test_lifetimes_cut_short_are_advised_their_log(data):
    fit = rsm.fit(data, cut(np.exp(data["y"]), high=1000), "a + b")
    options = fit.check().problems[0].action.options
    assert options == {"transform": "log"}
    assert rsm.compare_fits(raw=fit, log=fit.refit(**options)).best == "log"
    with pytest.raises(rsm.RSMError, match="cannot be compared"):
        rsm.compare_fits(fit, rsm.fit(data, np.minimum(np.exp(data["y"]), 1000), "a + b"))


def test_a_few_lifetimes_are_advised_their_log_where_the_fit_goes_below_zero():
    runs, hours = {"x": [-1, 1] * 4}, [90, 700, 250, ">900", 140, 420, 60, ">900"]
    assert rsm.fit(runs, hours, "x").adequacy.action.options == {"transform": "log"}
    later = [5090, 5700, 5250, ">5900", 5140, 5420, 5060, ">5900"]
    assert not rsm.fit(runs, later, "x").check().problems


def test_a_corner_far_beyond_its_limit_makes_no_interaction(data):
    steep = data["y"] + 4 * (data["a"] + data["b"])  # additive, and 20 sigmas deep at one corner
    assert rsm.fit(data, cut(steep, 3), "a + b + a:b").test("a:b").p_value > 0.5


def test_chosen_terms_cover_the_means_beyond_a_limit():
    found = coverage(Truth("20", "40% censored"), 120)
    assert found["selected_means"] >= 0.92


def test_a_censored_result_confirms_what_it_allows(data):
    fit = rsm.fit(data, cut(data["y"], 3), "a + b")
    assert rsm.confirm(fit, ["<6"], at={"a": -1, "b": -1}).confirmed
    assert not rsm.confirm(fit, ["<3"], at={"a": 1, "b": 1}).confirmed


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["<1", "<1", ">5", ">5"], "beyond its limit in every run"),
        (["<1", "<1", 2, 4], "Only 2 runs have a measured"),
        (["<1", "<LOD", 2, 4], "run 1 has '<LOD'"),
    ],
)
def test_bad_input_is_refused(y, message):
    with pytest.raises(rsm.RSMError, match=message):
        rsm.fit({"x": [0, 1, 2, 3]}, y, "x")
