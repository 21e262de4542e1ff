import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import rsm


def codes(analysis):
    return {note.code for note in analysis.notes}


def test_the_best_settings_keep_a_margin_to_the_specification(study):
    best = study.analyze().optimum
    # The impurity reaches its limit at 175 degrees, below the yield's peak.
    assert 174 < best.point["temp"] < 174.8
    assert best.point["time"] == pytest.approx(87, abs=0.4)
    assert best.probability == pytest.approx(0.9, abs=0.01)


@pytest.fixture
def settled(study):
    """With room for confirmation runs, but not for a round that narrows the margin."""
    return study.change(max_runs=18)


def test_following_the_advice_ends_with_confirmed_settings(settled, lab):
    first = settled.analyze()
    assert first.next_step.reason.code == "confirm"
    longer = settled.extend(first.next_step.design)
    assert longer.analyze().next_step.reason.code == "pending"
    last = lab(longer).analyze()
    assert last.confirmation.confirmed and last.next_step.design is None
    assert last.optimum.point.tolist() == first.optimum.point.tolist()
    assert repr(pickle.loads(pickle.dumps(last))) == repr(last)


def test_runs_that_do_not_confirm_are_fitted_and_lead_to_more(settled, lab):
    longer = settled.extend(settled.analyze().next_step.design).change(max_runs=40)
    analysis = lab(longer, shift=-3).analyze()
    assert not analysis.confirmation.confirmed
    assert len(analysis.fits["yield"].observed) == 16
    assert analysis.next_step.adds_runs


def test_the_budget_holds_for_all_rounds(study):
    assert study.change(max_runs=14).analyze().next_step.design is None
    assert len(study.change(max_runs=15).analyze().next_step.design) == 2
    assert len(rsm.Study.plan(3, "y", max_runs=12, rng=1).design) <= 12


def test_the_planned_model_is_the_one_fitted(tmp_path):
    factors = dict.fromkeys("abc", (0, 10))
    design = rsm.optimal_design(factors, 10, "a + b + c + a:b + a^2", rng=1, effort=0.1)
    rsm.write_sheet(design, tmp_path / "runs.xlsx", "y", rng=1)
    study = rsm.Study.open(tmp_path / "runs.xlsx").change(goal="maximize")
    runs, noise = study.pending, np.random.default_rng(0).normal(0, 0.05, 10)
    analysis = study.record({"y": runs["b"] - (runs["a"] - 6) ** 2 + noise}).analyze()
    assert set(analysis.fits["y"].model.terms) == {"Intercept", "a", "b", "c", "a:b", "a^2"}
    assert analysis.optimum.point["a"] == pytest.approx(6, abs=0.1)


def test_a_screening_design_is_analyzed_by_weighing_its_models():
    design = rsm.definitive_screening(dict.fromkeys("abcdef", (-1, 1)), extra_runs=4)
    study = rsm.Study(design, "y", rng=1)
    a, b, d = (study.pending[name] for name in "abd")
    y = 3 * a + 2 * b - 2 * d + 2.5 * a * b - 4 * d**2 + np.random.default_rng(0).normal(0, 0.5, 17)
    analysis = study.record({"y": y}).analyze()
    assert set(analysis.fits["y"].active) == {"a", "b", "d", "a:b", "d^2"}
    assert "selected" in codes(analysis)


def test_advice_can_be_carried_out(study):
    slip = study.record({"yield": [study.table.loc[13, "yield"] + 9]}, runs=[13])
    (outlier,) = (note for note in slip.analyze().advice if note.code == "outlier")
    assert (outlier.values["runs"], outlier.values["response"]) == ([13], "yield")
    assert slip.apply(outlier).analyze().optimum.point["time"] == pytest.approx(87, abs=0.6)


def test_two_threads_keep_their_own_notes(study):
    studies = [study.leave_out(run, f"reason {run}") for run in (9, 10, 11, 12)] * 3
    with ThreadPoolExecutor(4) as pool:
        analyses = list(pool.map(rsm.Study.analyze, studies))
    for each, analysis in zip(studies, analyses, strict=True):
        left_out = [note.values["runs"] for note in analysis.notes if note.code == "left_out"]
        assert left_out == [list(each.left_out)]


def test_an_analysis_reports_its_progress_and_can_be_cancelled(study):
    shares = []
    study.analyze(progress=shares.append)
    assert shares == sorted(shares) and (shares[0], shares[-1]) == (0, 1)
    with pytest.raises(rsm.Cancelled):
        study.analyze(progress=lambda share: share < 0.3)


def test_the_workbook_holds_the_numbers_of_the_analysis(tmp_path, study):
    analysis = study.analyze()
    analysis.write_workbook(path := tmp_path / "results.xlsx")
    tabs, fit = pd.read_excel(path, sheet_name=None), analysis.fits["impurity"]
    for title, column, expected in [
        ("Coefficients", "estimate", fit.coefficients["estimate"]),
        ("ANOVA", "sum_sq", fit.anova()["sum_sq"]),
        ("Predictions", "mean", fit.fitted),
        ("Residuals", "residual", fit.residuals),
    ]:
        np.testing.assert_allclose(tabs[title].query("response == 'impurity'")[column], expected)
    np.testing.assert_allclose(tabs["Best settings"]["setting"], analysis.optimum.point)


def test_every_line_of_the_verdict_on_confirmation_runs_is_indented(settled, lab):
    printed = str(lab(settled.extend(settled.analyze().next_step.design)).analyze())
    assert printed.count("\n  Confirmed: ") == 2 and "\n  Settings: " in printed
