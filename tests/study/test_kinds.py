"""Each kind of response and of column, from the plan through the sheet to the decision."""

import numpy as np
import pytest
from scipy import special

import rsm

FACTORS = {"a": (0, 10), "b": (0, 10)}


@pytest.fixture
def through_file(tmp_path):
    def reopened(study, name="runs.xlsx"):
        study.save(tmp_path / name)
        opened = rsm.Study.open(tmp_path / name)
        assert opened == study
        return opened

    return reopened


def begun(responses, factors=FACTORS, **choices):
    design = rsm.replicate(rsm.central_composite(factors, alpha="face"), new_block=False)
    study = rsm.Study(design, responses, rng=1, **choices)
    return study, study.pending["a"].to_numpy(), study.pending["b"].to_numpy()


def test_passes_with_their_trials_beside_a_censored_impurity(through_file):
    passes = rsm.Response("passed", goal="maximize", family=rsm.family.Binomial(200))
    study, a, b = begun([passes, rsm.Response("impurity", high=2, transform="log")])
    rng = np.random.default_rng(0)
    counts = rng.binomial(200, special.expit(2 - ((a - 6) ** 2 + (b - 4) ** 2) / 12))
    impurity = np.exp(0.3 * (a - 8) + rng.normal(0, 0.1, len(a))).round(3)
    cells = [value if value > 0.1 else "<0.1" for value in impurity]
    study = through_file(through_file(study).record({"passed": counts, "impurity": cells}))
    assert (study.table["passed trials"] == 200).all() and "<0.1" in study.table[
        "impurity"
    ].tolist()
    analysis = study.analyze()
    assert analysis.optimum.point.tolist() == pytest.approx([6, 4], abs=0.4)
    assert analysis.optimum.predictions.loc["passed", "mean"] == pytest.approx(0.88, abs=0.03)
    longer = through_file(study.extend(analysis.next_step.design))
    assert (longer.table["passed trials"] == 200).all()


def test_readings_give_a_mean_and_a_spread(through_file):
    gap = [rsm.Response("gap", goal=5, readings=6), rsm.Response("gap log sd", goal="minimize")]
    study, a, b = begun(gap)
    noise = np.random.default_rng(0).normal(size=(len(a), 6)) * np.exp(0.4 * b - 4)[:, None]
    analysis = through_file(study.record({"gap": a[:, None] + noise})).analyze()
    assert len(analysis.fits["gap"].observed) == len(a)
    assert analysis.optimum.point["b"] < 2
    assert analysis.optimum.point["a"] == pytest.approx(5, abs=0.4)


def test_a_cost_needs_no_column(through_file):
    cost = rsm.Response("cost", expression="3 * a + b", goal="minimize")
    study, a, b = begun([rsm.Response("y", low=12), cost], probability=None)
    noise = np.random.default_rng(0).normal(0, 0.01, len(a))
    study = through_file(study.record({"y": a + b + noise}))
    assert "cost" not in study.table
    assert study.analyze().optimum.point.tolist() == pytest.approx([2, 10], abs=0.05)


def test_a_covariate_is_entered_and_held(through_file):
    damp = rsm.Continuous("humidity", 30, 70, role="covariate")
    factors = [rsm.Continuous(name, 0, 10) for name in "ab"]
    study, a, b = begun(rsm.Response("y", goal="maximize"), [*factors, damp])
    rng = np.random.default_rng(0)
    humidity = rng.uniform(30, 70, len(a)).round()
    y = humidity - (a - 6) ** 2 - (b - 4) ** 2 + rng.normal(0, 0.1, len(a))
    best = through_file(study.record({"y": y, "humidity": humidity})).analyze().optimum
    assert best.point.to_dict() == pytest.approx({"a": 6, "b": 4}, abs=0.05)
    assert best.predictions.loc["y", "mean"] == pytest.approx(humidity.mean(), abs=0.2)


@pytest.mark.parametrize(
    "model", [rsm.GaussianProcess(), rsm.Nonlinear("top - k * (a - c)^2 - b", {"c": (0, 10)})]
)
def test_a_model_of_any_kind_is_remembered(through_file, tmp_path, model):
    study, a, b = begun(rsm.Response("y", goal="maximize", model=model))
    y = 9 - 0.2 * (a - 6) ** 2 - b + np.random.default_rng(0).normal(0, 0.02, len(a))
    analysis = through_file(study.record({"y": y})).analyze()
    assert analysis.optimum.point.tolist() == pytest.approx([6, 0], abs=0.4)
    analysis.write_workbook(tmp_path / "results.xlsx")


def test_a_study_that_holds_a_function_says_that_it_cannot_be_saved(tmp_path):
    study = begun(rsm.Response("y", model=rsm.Nonlinear(lambda a, k: k * a)))[0]
    with pytest.raises(rsm.RSMError, match="cannot be saved"):
        study.save(tmp_path / "runs.xlsx")
    assert not list(tmp_path.iterdir())


def test_counts_with_no_family_are_told_which_and_take_it():
    study, a, _ = begun("flaws")
    study = study.record({"flaws": np.random.default_rng(0).poisson(2 + 0.3 * a)})
    note = next(note for note in study.analyze().notes if note.code == "family")
    counted = study.apply(note)
    assert counted.response("flaws").family == rsm.family.Poisson()
    assert "family" not in [note.code for note in counted.analyze().notes]


def test_a_guess_gives_the_parts_that_reach_the_power():
    guess, failed = rsm.Guess(0.2, 0.05), rsm.Response("failed", family="binomial")
    study = rsm.Study.plan(FACTORS, failed, model="linear", prior=guess, rng=1)
    family = study.response("failed").family
    assert (study.table["failed trials"] == family.trials).all()
    assert rsm.power(study.design, family=family, prior=guess)["power"].min() >= 0.77


def test_a_factor_that_is_hard_to_change_can_still_be_tested():
    design = rsm.Study.plan(FACTORS, "y", hard_to_change="a", rng=1).design
    assert design.hard_to_change == ("a",)
    assert len(set(design.whole_plots)) == 3 + 3  # 1, a and a^2, and three to spare


def test_a_family_of_ones_own_is_not_saved_as_another(tmp_path):
    class Poisson(rsm.family.Poisson):
        pass

    study = begun(rsm.Response("y", family=Poisson()))[0]
    with pytest.raises(rsm.RSMError, match="cannot be saved"):
        study.save(tmp_path / "runs.xlsx")


@pytest.mark.parametrize("blocks", [11, 12])
def test_blocks_that_leave_no_room_for_the_factors_are_set_aside(tmp_path, blocks):
    table = rsm.full_factorial({"a": (0, 1), "b": (0, 1), "c": (0, 1, 2)}).natural
    y = 5 * table["a"] + np.random.default_rng(0).normal(0, 0.1, 12)
    table.assign(y=y, block=np.arange(12) % blocks).to_csv(tmp_path / "runs.csv", index=False)
    analysis = rsm.Study.open(tmp_path / "runs.csv", responses="y").analyze()
    assert "a" in analysis.fits["y"].active and "without blocks" in str(analysis)


@pytest.mark.parametrize("steepness", [0.5, 50])
def test_a_response_of_zeros_and_ones_is_fitted_as_binomial(steepness):
    study, a, _ = begun(rsm.Response("ok", goal="maximize"))
    ok = np.random.default_rng(0).binomial(1, special.expit(steepness * (a - 4)))
    analysis = study.record({"ok": ok}).analyze()
    stated = study.change(family="binomial").record({"ok": ok}).analyze()
    assert analysis.optimum.predictions.equals(stated.optimum.predictions)
    assert analysis.optimum.predictions.loc["ok", ["lower", "upper"]].between(0, 1).all()
    assert "fitted as binomial" in str(analysis) and "looks like" not in str(analysis)


def test_no_confirmation_is_advised_before_an_open_transform():
    study, a, b = begun(rsm.Response("y", high=30, model="interaction"))
    y = np.exp(0.4 * a + 0.3 * b + np.random.default_rng(0).normal(0, 0.05, len(a)))
    study = study.record({"y": y}).change(max_runs=len(a) + 3)
    analysis = study.analyze()
    reason = analysis.next_step.reason
    assert reason.code == "confirm" and reason.startswith("First fit y with transform='log'")
    assert "First see to" not in str(analysis)
    assert study.apply(reason).analyze().next_step.reason.startswith("Make 3 confirmation")


def with_rates(study, truth, noise):
    rng = np.random.default_rng(len(study.design))
    return study.record({"rate": rng.normal(truth(study.pending["s"]), noise)})


def kinetics():
    model = rsm.Nonlinear("top * s / (half + s)", {"top": 10, "half": 3})
    design = rsm.replicate(rsm.full_factorial({"s": (1, 21)}, 5), new_block=False)
    return rsm.Study(design, rsm.Response("rate", model=model), rng=1)


@pytest.mark.parametrize(("noise", "rounds"), [(0.02, 1), (0.8, 2)])
def test_an_equation_with_no_goal_is_sharpened_and_then_done(noise, rounds):
    study, codes = kinetics(), []
    for _ in range(rounds + 1):
        study = with_rates(study, lambda s: 12 * s / (3 + s), noise)
        step = study.analyze().next_step
        codes.append(step.reason.code)
        study = study.extend(step.design) if step.adds_runs else study
    assert codes == ["sharpen"] * rounds + ["no_goal"]


def test_an_equation_that_does_not_fit_is_to_be_replaced():
    analysis = with_rates(kinetics(), lambda s: 12 * s / (3 + s + s**2 / 20), 0.02).analyze()
    assert "First see to the fault above, with `model`." in str(analysis)
    assert not analysis.next_step.adds_runs


def test_next_runs_have_digits_that_can_be_set():
    rates = with_rates(kinetics(), lambda s: 12 * s / (3 + s), 0.1)
    parts = [rsm.Component(name, 0, 1) for name in "abc"]
    blends = rsm.Study.plan(parts, rsm.Response("y", goal="maximize"), rng=1)
    cut = rsm.Study.plan(
        FACTORS, rsm.Response("y", goal="maximize"), constraints="3*a + 7*b <= 61", rng=1
    )
    studies = [rates]
    for study in (blends, cut):
        a, b = study.pending["a"], study.pending["b"]
        y = np.random.default_rng(0).normal(9 * a * b + a + b, 0.01)
        studies.append(study.record({"y": y}))
    for study in studies:
        analysis = study.analyze()
        for runs in (analysis.next_step.design, analysis.more_runs(rng=1)):
            settings = runs.natural.to_numpy()
            assert settings == pytest.approx(settings.round(4), abs=1e-9)
            assert study.design.region.without_edges().contains(runs.coded).all()


def test_a_lost_run_is_not_made_with_a_later_round_but_its_result_still_counts(through_file):
    study = rsm.Study(rsm.full_factorial(FACTORS, 3), "y", rng=1)
    more = rsm.full_factorial(FACTORS)
    assert len(study.record({"y": [1.0]}, [1]).extend(more).pending) == 8 + 4  # barely begun
    later = through_file(study.record({"y": np.arange(8.0)}, range(2, 10)).extend(more))
    assert sorted(later.pending.index) == [10, 11, 12, 13]
    assert later.record({"y": [5.0]}, [1]).finished.sum() == 9


@pytest.mark.parametrize(("cell", "high"), [("<0.05", 0.1), (0.0, 0.1), (0.0, None)])
def test_an_impurity_that_never_shows_leaves_the_yield_its_answer(cell, high):
    responses = [rsm.Response("y", goal="maximize"), rsm.Response("haze", high=high)]
    study = rsm.Study(rsm.full_factorial(2, 3), responses, rng=1)
    y = study.pending.eval("x1 - x2") + np.random.default_rng(0).normal(0, 0.01, 9)
    study = study.record({"y": y, "haze": [cell] * 9})
    analysis = study.analyze()
    assert analysis.optimum.point.tolist() == [1, -1]
    assert "no_variation" in [note.code for note in analysis.remarks]
    with pytest.raises(rsm.RSMError, match="in every run"):  # no run is known to meet this one
        study.change("haze", low=0.01).analyze()


def test_a_covariate_may_be_blank_and_may_be_held():
    damp = rsm.Continuous("damp", 0, 10, role="covariate")
    design = rsm.full_factorial(1, 3, replicates=3).replace(measured=[damp])
    study = rsm.Study(design, rsm.Response("y", goal="maximize"), rng=1)
    read = np.arange(9.0)
    y = study.pending["x1"] + read + np.random.default_rng(0).normal(0, 0.01, 9)
    study = study.record({"y": y, "damp": np.where(read == 4, np.nan, read)})
    best = study.change(hold={"damp": 7}).analyze().optimum
    assert best.predictions.loc["y", "mean"] == pytest.approx(1 + 7, abs=0.05)


def test_treatments_are_planned_in_complete_blocks():
    design = rsm.Study.plan({"maker": list("ABCD")}, "y", blocks=3, rng=1).design
    assert design.natural.groupby([design.blocks, "maker"]).size().unstack().stack().nunique() == 1


def test_limits_on_passes_are_shares():
    with pytest.raises(rsm.RSMError, match="shares"):
        rsm.Response("good", family=rsm.family.Binomial(40), low=36)


@pytest.mark.parametrize("operators", ["AAA", "BBB", "ABB"])
def test_confirmation_runs_are_judged_at_their_own_covariates(operators):
    who = rsm.Categorical("who", ["A", "B"], role="covariate")
    design = rsm.full_factorial(1, 3, replicates=4).replace(measured=[who])
    study, rng = (
        rsm.Study(design, rsm.Response("y", goal="maximize"), rng=1),
        np.random.default_rng(0),
    )

    def made(study, who, miss=0.0):
        y = 2 * (np.array([*who]) == "A") - (study.pending["x1"] - 0.5) ** 2 + miss
        return study.record({"y": y + rng.normal(0, 0.02, len(y)), "who": [*who]})

    study = made(study, "AB" * 6)
    study = study.extend(study.analyze().next_step.design)
    assert made(study, operators).analyze().confirmation.confirmed
    assert not made(study, operators, miss=0.5).analyze().confirmation.confirmed


def test_a_study_that_has_barely_begun_says_so():
    study = rsm.Study(rsm.full_factorial(2, 3), "y", rng=1).record({"y": [5.0]}, [1])
    with pytest.raises(rsm.RSMError, match="Only 1 of the 9 runs"):
        study.analyze()


def test_a_control_run_that_is_only_a_limit_does_not_stop_a_confirmation():
    rng = np.random.default_rng(0)
    goal = rsm.Response("y", goal="maximize", model="linear")
    study = rsm.Study(rsm.full_factorial(1, 3, replicates=4), goal, rng=1)
    study = study.record({"y": 5 + study.pending["x1"].to_numpy() + rng.normal(0, 0.1, 12)})
    study = study.extend(rsm.Design.from_natural({"x1": [1, 1, 0, 0]}, study.design.factors))
    results = [6.0 if x else "<5.1" for x in study.pending["x1"]]
    assert study.record({"y": results}).analyze().confirmation.confirmed
