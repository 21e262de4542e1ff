"""Split-split plots, strip plots, known units and drift."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rsm

HELD = {"whole plot": "x1", "subplot": "x2"}


def test_a_split_split_plot_has_the_textbook_variances_and_degrees_of_freedom():
    ratios = {"whole plot": 2, "subplot": 0.5}
    design = rsm.optimal_design(
        3,
        24,
        "interaction",
        whole_plots=6,
        subplots=12,
        hard_to_change=HELD,
        variance_ratio=ratios,
        rng=1,
    )
    variances = rsm.evaluate(design).information.covariance.diagonal()[1:4]
    assert_allclose(24 * variances, [1 + 2 * 0.5 + 4 * 2, 1 + 2 * 0.5, 1])
    assert_allclose(rsm.power(design)["error_df"][:3], [6 - 2, 6 - 2, 12 - 3])


def test_a_strip_plot_in_blocks_has_the_textbook_degrees_of_freedom():
    held = {"row": "x1", "column": "x2"}
    design = rsm.optimal_design(
        2, 16, "interaction", blocks=4, strips=(8, 8), hard_to_change=held, rng=1
    )
    assert_allclose(rsm.power(design)["error_df"], [3, 3, 3])
    assert_allclose(16 * rsm.evaluate(design).information.covariance.diagonal()[1:], [3, 3, 1])


@pytest.mark.parametrize("criterion", ["D", "I", "A"])
def test_it_matches_the_search_for_one_stratum(criterion):
    options = {"whole_plots": 6, "rng": 1}
    usual = rsm.optimal_design(3, 18, "quadratic", criterion, hard_to_change="x1", **options)
    held = {"whole plot": "x1"}
    general = rsm.optimal_design(3, 18, "quadratic", criterion, hard_to_change=held, **options)
    scores = [rsm.evaluate(each).criteria[criterion] for each in (general, usual)]
    assert (scores[0] / scores[1]) ** (0.1 if criterion == "D" else 1) < 1.01


def test_constraints_across_strata_hold_and_later_runs_keep_the_structure():
    options = {"constraints": "x1 + x2 + x3 <= 1.5", "rng": 1, "effort": 0.2}
    first = rsm.optimal_design(3, 24, whole_plots=6, subplots=12, hard_to_change=HELD, **options)
    design = rsm.optimal_design(3, 32, augment=first, rng=1, effort=0.2)
    assert design.coded.sum(axis=1).max() <= 1.5 + 1e-9
    assert_allclose(design.coded[:24], first.coded)
    assert [design.held_through(each) for each in design.groupings] == [("x1",), ("x1", "x2")]
    assert [each.count for each in design.groupings] == [8, 16]


def test_treatments_are_balanced_over_known_covariates():
    units = {"weight": [1, 2, 3, 4, 5, 6, 7, 8], "sex": list("ffffmmmm")}
    design = rsm.optimal_design({"diet": ["A", "B"]}, 8, units=units, rng=1)
    table = design.natural
    assert table["weight"].tolist() == units["weight"]
    assert table.groupby("diet")["weight"].sum().tolist() == [18, 18]
    assert table.groupby(["diet", "sex"]).size().tolist() == [2] * 4
    assert design.model == "diet + weight + sex"


def test_a_drift_costs_almost_no_information():
    runs, time = rsm.optimal_design(3, 16, "linear", drift=2, rng=1).coded, np.arange(16) - 7.5
    matrix = np.column_stack([runs, time**0, time, time**2])
    variances = np.linalg.inv(matrix.T @ matrix).diagonal()[:3]
    assert (16 * variances < 1.01).all()  # 1 is the least that any 16 runs can give


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subplots": 4}, "lie in whole plots"),
        ({"strips": (2, 6), "hard_to_change": {"row": "x1"}}, "only a new row"),
        ({"strips": (4, 6), "hard_to_change": {"rows": "x1"}}, "'row'"),
        ({"strips": 4}, "rows and of columns"),
        ({"units": {"age": [1, 2, 3]}}, "a row for each"),
        ({"drift": 1, "criterion": "G"}, "criterion"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(rsm.RSMError, match=message):
        rsm.optimal_design(2, 24, **options)


def test_runs_in_strata_keep_to_the_candidates():
    grid = rsm.full_factorial(3, 3)
    candidates = grid.take(np.abs(grid.coded).sum(axis=1) < 3)  # no corners
    held = {"whole plot": "x1", "subplot": "x2"}
    design = rsm.optimal_design(
        3,
        16,
        "linear",
        candidates=candidates,
        whole_plots=4,
        subplots=8,
        hard_to_change=held,
        rng=0,
    )
    assert np.abs(design.coded).sum(axis=1).max() == 2
