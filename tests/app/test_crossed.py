"""Studies that cross features, planned and finished in Python, by commands and in the app."""

import shlex
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

import rsm
from rsm import Continuous, Response, Study
from rsm.cli.app import main

AT = "/study/Study.xlsx"
LAW = "top * (1 - exp(-k * time * temp / 60))"
PARTS = ("oil", "wax", "resin", "water")
COST = "3*oil + 8*wax + 2*resin + 0.1*water"
FEW = "count(oil>0, wax>0, resin>0, water>0) <= 3"


class Case(NamedTuple):
    python: Callable[[], Study]
    command: str
    form: dict
    lab: Callable
    is_near_best: Callable


def rows(letter, *fields):
    return {f"{letter}{i}-{k}": str(v) for i, row in enumerate(fields) for k, v in row.items()}


def ranged(name, low, high, **more):
    return {"name": name, "low": low, "high": high, **more}


def defects(r):
    return np.exp(2 + ((r.oven - 215) / 25) ** 2 + (r.speed - 2.4) ** 2)


def strength(r):
    return 60 + 3 * r.a + 2 * r.b + 2.5 * r.a * r.b - 4 * (r.d + 0.25) ** 2


def with_damp_and_a_lost_run(r, rng):
    damp = rng.uniform(30, 70, len(r)).round()
    y = strength(r) + 0.1 * damp + rng.normal(0, 0.3, len(r))
    return {"y": y.mask(r.index == 4), "damp": damp}


def gloss(r):
    return 0.4 * r.oil + 0.55 * r.wax + 0.3 * r.resin + 0.2 * r.water + 0.006 * r.oil * r.resin


def conversion(r):
    return 90 * (1 - np.exp(-0.05 * r.time * r.temp / 60))


def with_a_censored_impurity(r, rng):
    haze = 0.12 + (r.temp - 40) / 50 + rng.normal(0, 0.02, len(r))
    cells = [round(each, 3) if each > 0.12 else "<0.12" for each in haze]
    return {"y": conversion(r) + rng.normal(0, 0.5, len(r)), "haze": cells}


CASES = {
    "counts in a split plot": Case(
        lambda: Study.plan(
            {"oven": (180, 230), "speed": (1, 3)},
            Response("y", goal="minimize", family="poisson"),
            hard_to_change="oven",
            max_runs=22,
            rng=0,
        ),
        "-f oven=180:230 -f speed=1:3 --minimize y --family poisson --hard-to-change oven",
        rows("f", ranged("oven", 180, 230, role="hard"), ranged("speed", 1, 3))
        | rows("r", {"name": "y", "goal": "minimize", "kind": "poisson"}),
        lambda r, rng: {"y": rng.poisson(defects(r))},
        lambda best: defects(best) < np.exp(2) + np.exp(1) / 2,  # half of a count's deviation
    ),
    "screening in blocks, with a covariate and a lost run": Case(
        lambda: Study.plan(
            [
                *(Continuous(n, -1, 1) for n in "abcdef"),
                Continuous("damp", 30, 70, role="covariate"),
            ],
            Response("y", goal="maximize"),
            blocks=2,
            max_runs=22,
            rng=0,
        ),
        "-f a -f b -f c -f d -f e -f f -f damp=30:70:covariate --maximize y --blocks 2",
        rows("f", *(ranged(n, -1, 1) for n in "abcdef"), ranged("damp", 30, 70, role="covariate"))
        | rows("r", {"name": "y", "goal": "maximize"})
        | {"blocks": "2"},
        with_damp_and_a_lost_run,
        lambda best: strength(best) > 67.5 - 0.3,
    ),
    "a count of ingredients and a cost": Case(
        lambda: Study.plan(
            [rsm.Component(name, total=100) for name in PARTS],
            [Response("cost", expression=COST, goal="minimize"), Response("y", low=45)],
            constraints=FEW,
            max_runs=22,
            rng=0,
        ),
        " ".join(f"-f {name}=mixture" for name in PARTS)
        + f" --total 100 --minimize 'cost={COST}' --within y=45: --constraint '{FEW}'",
        rows("f", *({"name": name, "kind": "component"} for name in PARTS))
        | rows(
            "r",
            {"name": "cost", "kind": "cost", "expression": COST, "goal": "minimize"},
            {"name": "y", "low": 45},
        )
        | {"constraints": FEW},
        lambda r, rng: {"y": gloss(r) + rng.normal(0, 0.3, len(r))},
        # On a fine grid, the cheapest blend with a gloss of 46 costs 227.
        lambda best: gloss(best) > 45 and best @ np.array([3, 8, 2, 0.1]) < 230,
    ),
    "an equation beside a censored impurity": Case(
        lambda: Study.plan(
            {"time": (5, 40), "temp": (40, 80)},
            [
                Response(
                    "y", goal="maximize", model=rsm.Nonlinear(LAW, {"top": 80, "k": (0.02, 0.1)})
                ),
                Response("haze", high=0.6),
            ],
            max_runs=22,
            rng=0,
        ),
        f"-f time=5:40 -f temp=40:80 --maximize y --within haze=:0.6 --equation 'y={LAW}' "
        "--guess top=80 --guess k=0.02:0.1",
        rows("f", ranged("time", 5, 40), ranged("temp", 40, 80))
        | rows(
            "r",
            {
                "name": "y",
                "goal": "maximize",
                "equation": LAW,
                "guess": "top = 80\nk = 0.02 to 0.1",
            },
            {"name": "haze", "high": 0.6},
        ),
        with_a_censored_impurity,
        lambda best: best.time > 39 and 61 < best.temp < 64,  # the limit is met up to 64
    ),
}


@pytest.mark.parametrize("kind", CASES)
def test_every_front_plans_and_finishes_the_same_study(kind, client, folder, tmp_path):
    case, typed, shown = CASES[kind], tmp_path / "runs.csv", folder / "Study.xlsx"
    study, rng = case.python(), np.random.default_rng(0)
    line = shlex.split(f"design study {case.command} --max-runs 22 --seed 0")
    assert main([*line, "-o", str(typed)]) == 0
    assert client.post("/plan", data=case.form | {"budget": "22"}).status_code == 200
    assert Study.open(typed) == study
    planned = Study.open(shown)
    assert planned.design.natural.equals(study.design.natural)
    assert (planned.responses, planned.choices) == (study.responses, study.choices)

    study.save(shown, overwrite=True)  # for the same run order
    client.get(f"{AT}/run")
    for _ in range(8):
        runs = study.pending
        results = case.lab(runs, rng)
        study = study.record(results)
        Study.open(typed).record(results).save(typed)
        entries = [
            {"run": str(run), "column": name, "text": str(cell), "was": ""}
            for name, cells in results.items()
            for run, cell in zip(runs.index, cells, strict=True)
        ]
        assert not any("fault" in c for c in client.post(f"{AT}/cells", json=entries).json["cells"])
        analysis = study.analyze()
        offered = "Add these runs" in client.piece(f"{AT}/decide/next").text
        assert offered == analysis.next_step.adds_runs
        assert main(["augment", "next", str(typed), "--save"]) == (0 if offered else 2)
        if not offered:
            break
        study = study.extend(analysis.next_step.design)
        assert len(study.pending) == len(analysis.next_step.design)
        client.post(f"{AT}/decide/next")
        assert Study.open(typed) == study
        assert Study.open(shown).pending.equals(study.pending)
    assert len(study.table) <= 22
    assert analysis.optimum.settings in client.piece(f"{AT}/decide/best").text
    assert case.is_near_best(analysis.optimum.point)
