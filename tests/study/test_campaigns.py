"""Studies that follow the advice to the end, on plants whose truth is known."""

import numpy as np
import pytest

import rsm
from benchmarks.campaigns import SHAPES, outcomes
from rsm.study.advice.rounds import confirming

ABC = dict.fromkeys("abc", (0, 10))
MAXIMIZE = rsm.Response("y", goal="maximize")


def hill(r):
    return 20 * np.exp(-((r["a"] - 7) ** 2 + (r["b"] - 3) ** 2) / 30)


def bowl(r):
    return 20 - ((r["a"] - 7) ** 2 + (r["b"] - 3) ** 2) / 5


def noisy(truth, sigma=0.3):
    return lambda r, rng: {"y": truth(r) + rng.normal(0, sigma, len(r))}


def followed(study, lab):
    """The last analysis, and the code of every step."""
    rng, codes = np.random.default_rng(1), []
    for _ in range(9):
        study = study.record(lab(study.pending, rng))
        step = (analysis := study.analyze()).next_step
        codes.append(step.reason.code)
        if step.design is None:
            return analysis, codes
        assert study.design.region.contains(step.design.coded).all()
        study = study.extend(step.design)
    raise AssertionError(f"The study does not end: {codes}")


def plan(factors, responses=MAXIMIZE, **options):
    return rsm.Study.plan(factors, responses, rng=1, **options)


def test_the_advice_halves_the_textbook_regret_in_no_more_runs():
    ours, textbook = (outcomes("hill", route, range(8)).mean() for route in ("advice", "textbook"))
    assert ours["runs"] <= textbook["runs"] and ours["rounds"] <= 5
    assert ours["regret"] < textbook["regret"] / 2


def test_a_budget_is_kept():
    assert outcomes("hill", "budget", range(2))["runs"].max() <= 40


def test_a_quadratic_that_late_runs_barely_determine_is_not_trusted():
    plant = SHAPES["boundary"](107)  # six factors, so its 28 terms fit once 34 runs are made
    study = plan(plant.factors)
    for _ in range(3):
        study = study.record({"y": plant.run(study.pending.to_numpy())})
        study = study.extend((analysis := study.analyze()).more_runs(runs=9, rng=1))
    assert analysis.fits["y"].method == "Gaussian process"
    assert plant.regret(analysis.optimum.point.to_numpy(float)) < 1


@pytest.mark.parametrize(("blank", "pending"), [([-1], False), ([2, 5], False), ([-2, -1], True)])
def test_blanks_at_the_end_of_a_round_are_runs_still_to_make(blank, pending):
    study = plan(ABC)
    results = noisy(bowl)(study.pending, np.random.default_rng(1))["y"].to_numpy(copy=True)
    results[blank] = np.nan
    assert (study.record({"y": results}).analyze().next_step.reason.code == "pending") == pending


@pytest.mark.parametrize(
    "design", [rsm.fractional_factorial(9, runs=16, center=4), rsm.definitive_screening(9)]
)
def test_factors_that_are_plainly_idle_are_held(design):
    study, lab = (
        rsm.Study(design, MAXIMIZE, rng=1),
        noisy(lambda r: r.eval("3*x1 + 2*x2 - 4*x1**2")),
    )
    new = study.record(lab(study.pending, np.random.default_rng(1))).analyze().next_step.design
    # A factor whose product with x1 is x2 in every run could be the cause, so it may move.
    x1, x2 = design.coded[:, :1], design.coded[:, 1:2]
    idle = ~(np.abs(x2.T @ (x1 * design.coded)) == x2.T @ x2)[0]
    idle[:2] = False
    assert idle.sum() >= 6 and len(new) <= 8 and not new.coded[:, idle].any()


def test_a_clean_quadratic_keeps_its_model_and_is_confirmed_at_once():
    analysis, codes = followed(plan(ABC), noisy(bowl, 0.1))
    assert codes == ["confirm", "confirmed"]
    assert analysis.fits["y"].method == "Least squares"


def test_a_hill_is_given_a_process_unless_a_model_is_stated():
    analysis, codes = followed(plan({"a": (0, 10), "b": (0, 10)}), noisy(hill, 0.1))
    assert codes[-1] == "confirmed" and hill(analysis.optimum.point) > 19.9
    assert analysis.fits["y"].method == "Gaussian process"
    assert "surface" in [note.code for note in analysis.notes]
    assert analysis.study.change(model="quadratic").analyze().fits["y"].method == "Least squares"


def test_wider_ranges_are_offered_and_can_be_taken_up(tmp_path):
    lab = noisy(bowl, 0.1)
    analysis, _ = followed(plan({"a": (1, 5.5), "b": (1, 5)}), lab)
    assert analysis.next_step.offer.values["ranges"] == {"a": (1, 7.75)}
    analysis.study.apply(analysis.next_step.offer).save(tmp_path / "runs.csv")
    wider, _ = followed(rsm.Study.open(tmp_path / "runs.csv"), lab)
    assert wider.optimum.point["a"] == pytest.approx(7, abs=0.5)
    assert wider.next_step.offer is None


def blend(r):
    return 20 - 30 * ((r["a"] - 0.5) ** 2 + (r["b"] - 0.3) ** 2)


def two(r, rng):
    return noisy(hill)(r, rng) | {"z": r["a"] + rng.normal(0, 0.1, len(r))}


def passes(r, rng):
    return {"y": rng.binomial(50, 1 / (1 + np.exp((15 - bowl(r)) / 3)))}


def censored(r, rng):
    return {"y": [y if y > 10 else "<10" for y in noisy(bowl)(r, rng)["y"]]}


def split_plot():
    design = rsm.optimal_design(ABC, 24, hard_to_change=["a"], whole_plots=8, rng=1, effort=0.1)
    return rsm.Study(design, MAXIMIZE, rng=1)


def with_role(role):
    return plan([rsm.Continuous(n, 0, 10) for n in "ab"] + [rsm.Continuous("c", 0, 10, role=role)])


STEPPED = [rsm.Continuous(name, 0, 10, step=0.5) for name in "ab"]
KINDS = {
    "categories": (
        lambda: plan([*STEPPED, rsm.Categorical("c", ["p", "q", "r"])]),
        noisy(lambda r: hill(r) + 2 * (r["c"] == "q")),
        lambda p: p["c"] == "q" and hill(p) > 19.5 and p["a"] % 0.5 == 0,
    ),
    "mixture": (
        lambda: plan([rsm.Component(name) for name in "abc"]),
        noisy(lambda r: np.exp(blend(r) / 6), 0.2),
        lambda p: blend(p) > 19.7,
    ),
    "curved region": (
        lambda: plan(STEPPED, constraints=["a * b <= 12"]),
        noisy(hill),
        lambda p: p["a"] * p["b"] <= 12 and hill(p) > 18,  # the best allowed is 18.7
    ),
    "split plot": (split_plot, noisy(hill), lambda p: hill(p) > 19.3),
    "target": (
        lambda: plan(ABC, rsm.Response("y", goal=15, low=13, high=17)),
        noisy(hill),
        lambda p: abs(hill(p) - 15) < 1,
    ),
    "specification": (
        lambda: plan(ABC, [MAXIMIZE, rsm.Response("z", high=6)]),
        two,
        lambda p: p["a"] < 6 and hill(p) > 18.5,  # the best allowed is 19.3
    ),
    "passes": (
        lambda: plan(ABC, rsm.Response("y", goal="maximize", family=rsm.family.Binomial(50))),
        passes,
        lambda p: bowl(p) > 19,
    ),
    "censored": (lambda: plan(ABC), censored, lambda p: bowl(p) > 19.7),
    "nonlinear": (
        lambda: plan(
            STEPPED,
            rsm.Response(
                "y",
                goal="maximize",
                model=rsm.Nonlinear(
                    "h * exp(-((a - p)^2 + (b - q)^2) / w)", {"h": 15, "p": 5, "q": 5, "w": 20}
                ),
            ),
        ),
        noisy(hill),
        lambda p: hill(p) > 19.5,
    ),
    "covariate": (
        lambda: with_role("covariate"),
        lambda r, rng: noisy(hill)(r, rng) | {"c": rng.uniform(0, 10, len(r))},
        lambda p: hill(p) > 19.3,
    ),
    "noise factor": (
        lambda: with_role("noise"),
        noisy(lambda r: bowl(r) + (r["c"] - 5) / 5),
        lambda p: bowl(p) > 19.7,
    ),
    "treatments": (
        lambda: plan([rsm.Categorical("c", ["p", "q", "r"])]),
        noisy(lambda r: 2.0 * (r["c"] == "q")),
        lambda p: p["c"] == "q",
    ),
    "simulator": (lambda: plan(ABC), noisy(hill, 0), lambda p: hill(p) > 19.9),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_study_ends_near_its_best(kind):
    make, lab, is_good = KINDS[kind]
    analysis, codes = followed(make(), lab)
    assert codes[-1] == "confirmed" and is_good(analysis.optimum.point)


def test_pure_noise_is_not_confirmed():
    assert followed(plan(ABC), noisy(lambda r: 0 * r["a"]))[1][-1] == "no_effect"


def test_a_small_budget_still_sees_curves():
    study = plan(dict.fromkeys("abcdef", (0, 10)), max_runs=14)
    assert not study.design.coded.all(axis=1).any()  # no run is at a corner
    analysis, codes = followed(study, noisy(hill))
    assert codes == ["budget"] and hill(analysis.optimum.point) > 19


def test_a_study_that_ends_in_doubt_says_so():
    study = rsm.Study(rsm.full_factorial(ABC, replicates=2), MAXIMIZE, max_runs=16, rng=1)
    analysis, codes = followed(study, noisy(bowl))
    assert codes == ["budget"] and "may well find clearly better" in analysis.next_step.reason


def test_runs_that_miss_a_specification_confirm_nothing():
    def lab(runs, rng):
        day = next(days)
        return {
            "y": bowl(runs) + rng.normal(0, 0.1, len(runs)),
            "z": runs["a"] + rng.normal(day, 0.1, len(runs)),
        }

    days = iter([0, 3])
    study = rsm.Study(
        rsm.replicate(rsm.central_composite(ABC, alpha="face")),
        [MAXIMIZE, rsm.Response("z", high=6)],
        rng=1,
    )
    study = study.record(lab(study.pending, np.random.default_rng(1)))
    best = study.analyze().optimum
    study = study.extend(confirming(best, 3, 2, study))
    analysis = study.record(lab(study.pending, np.random.default_rng(2))).analyze()
    assert analysis.confirmation.confirmed  # the controls put the miss down to the day
    assert "missed the specification of z" in analysis.next_step.reason


def test_an_exact_simulator_has_no_blocks_and_one_confirmation_run():
    response = rsm.Response("y", goal="maximize", sigma=1e-6, model=rsm.GaussianProcess())
    analysis, codes = followed(
        rsm.Study(rsm.space_filling(ABC, 15, rng=1), response, rng=1), noisy(hill, 0)
    )
    assert codes[-1] == "confirmed" and len(analysis.study.history[-1].runs) == 1
    assert hill(analysis.optimum.point) > 19.9 and analysis.fits["y"].surface.new_block is None


def test_a_study_with_no_goal_ends():
    analysis, codes = followed(plan(dict.fromkeys("abcdef", (0, 10)), "y"), noisy(bowl))
    assert codes[-1] == "no_goal" and {"a^2", "b^2"} <= set(analysis.fits["y"].active)


def test_a_limit_that_cannot_be_met_ends_the_study():
    _, codes = followed(plan(ABC, rsm.Response("y", low=30)), noisy(bowl))
    assert codes == ["out_of_reach"]
