import numpy as np
import pytest

import rsm
from rsm.surface.more_runs.rivals import Rivals


def test_the_regret_of_two_treatments_is_that_of_a_normal_difference():
    data = {"kind": ["p", "q"] * 4, "y": [0.0, 0.0, 1.0, 1.01, 2.0, 2.0, 3.0, 3.0]}
    fit = rsm.fit(data, "y", "kind", sigma=1)
    # A tie, whose difference has a variance of 1/2: E max(d, 0) = sd / sqrt(2 pi).
    rivals = Rivals(rsm.optimize(rsm.Maximize(fit)), rng=1)
    assert rivals.regret == pytest.approx(np.sqrt(0.5 / (2 * np.pi)), rel=0.15)
    assert sorted(np.unique(rivals.runs(4), return_counts=True)[1]) == [2, 2]


def test_runs_for_a_goal_go_where_the_doubt_matters_and_keep_to_the_region():
    factors = [rsm.Continuous(name, 0, 10, step=0.5) for name in "ab"]
    design = rsm.space_filling(factors, 20, rng=1)
    a, b = design.natural["a"], design.natural["b"]
    y = 20 * np.exp(-((a - 7) ** 2 + (b - 3) ** 2) / 20) + np.random.default_rng(0).normal(size=20)
    fit = rsm.fit(design, y, rsm.GaussianProcess())
    more = rsm.next_runs(rsm.Maximize(fit), 6, constraints=["a * b <= 30"], rng=1)
    new = more.natural.iloc[20:]
    assert (more.coded[:20] == design.coded).all() and len(set(more.blocks)) == 2
    assert (new["a"] * new["b"] <= 30).all() and not (new % 0.5).any(axis=None)
    assert np.hypot(new["a"] - 7, new["b"] - 3).max() < 4


def test_the_mean_of_a_process_allows_for_a_shift_that_all_its_blocks_share():
    design = rsm.full_factorial(1, 5, replicates=4).replace(blocks=np.repeat([1, 2, 3, 4], 5))
    shifts = np.array([-3.0, 3, 1, -1])
    y = design.coded[:, 0] + shifts.repeat(5) + np.random.default_rng(0).normal(0, 0.05, 20)
    found = rsm.fit(design, y, rsm.GaussianProcess()).predict({"x1": 0})
    assert found["std_error"].item() == pytest.approx(shifts.std(ddof=1) / 2, rel=0.05)


def test_a_process_invents_no_waves_between_three_levels():
    design = rsm.full_factorial(2, 3, replicates=2)
    a, b = design.coded.T
    y = 9 - 2 * (a - 0.2) ** 2 - 1.5 * (b + 0.2) ** 2 + np.random.default_rng(0).normal(0, 0.1, 18)
    best = rsm.optimize(rsm.Maximize(rsm.fit(design, y, rsm.GaussianProcess())))
    assert best.coded == pytest.approx([0.2, -0.2], abs=0.1)
