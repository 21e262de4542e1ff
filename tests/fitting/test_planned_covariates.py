"""A plan's terms in a covariate wait until the covariate is measured."""

import numpy as np
import pytest

import rsm

FACTORS = [
    rsm.Continuous("dose", 1, 5),
    rsm.Continuous("time", 10, 60),
    rsm.Continuous("humidity", 30, 70, role="covariate"),
]
MODEL = "dose + time + humidity + humidity:time"


@pytest.mark.parametrize("searched", [True, False])
def test_an_interaction_reaches_the_fit_through_the_sheet(tmp_path, searched):
    if searched:
        study = rsm.Study(rsm.optimal_design(FACTORS, 12, MODEL, rng=1, effort=0.1), ["y"], rng=1)
    else:
        study = rsm.Study.plan(FACTORS, ["y"], model=MODEL, max_runs=12, rng=1)
    study.save(tmp_path / "runs.csv")
    study, rng = rsm.Study.open(tmp_path / "runs.csv"), np.random.default_rng(0)
    runs = study.pending
    humidity = rng.uniform(30, 70, len(runs))
    y = runs["dose"] + 3 * (humidity - 50) / 20 * (runs["time"] - 35) / 25
    y += rng.normal(0, 0.01, len(runs))
    done = study.record({"y": y, "humidity": humidity})
    estimates = done.analyze(rng=1).fits["y"].coefficients["estimate"]
    assert estimates.filter(like=":").tolist() == pytest.approx([3 / 20], rel=0.02)  # per unit
    assert len(rsm.fit(done.sheet, "y", covariates=False).coefficients) == 3
    assert len(rsm.fit(done.sheet, "y", "dose").coefficients) == 3


def test_next_runs_leave_out_a_covariate_of_a_plain_table():
    table = rsm.central_composite({"a": (-1, 1), "b": (-1, 1)}, center=4).natural
    table["h"], errors = np.random.default_rng(0).normal(size=(2, len(table)))
    table["y"] = table["h"] - table["a"] ** 2 - table["b"] ** 2 + 0.1 * errors
    fit = rsm.fit(table, "y", factors=["a", "b"], covariates=["h"])
    design = rsm.next_runs(fit, 4, rng=1)
    assert (len(design), design.factors.names) == (len(table) + 4, ("a", "b"))


def test_a_categorical_covariate_joins_a_named_model():
    table = rsm.full_factorial(3).natural.assign(x3=lambda t: np.where(t["x3"] > 0, "A", "B"))
    table["y"] = 2 * table["x1"] + 3 * (table["x3"] == "A") + table["x1"] * table["x2"]
    fit = rsm.fit(table, "y", "linear", factors=["x1", "x2"], covariates="x3")
    expected = {"Intercept": 1.5, "x1": 2, "x2": 0, "x3[A]": 1.5}
    assert fit.coefficients["estimate"].to_dict() == pytest.approx(expected)
