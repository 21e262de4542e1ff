"""Python, the command line and the report give the same numbers and the same advice."""

import html
import json
import re
import shlex

import numpy as np
import pytest

import rsm
from rsm import Response, Study
from rsm.cli.app import main
from rsm.cli.wording import worded
from rsm.core.wording import plain

TWO = {"a": (-1, 1), "b": (-1, 1)}
HILL = "20 - (a - 0.4) ** 2 - 2 * (b + 0.2) ** 2"
HIGH = Response("y", goal="maximize")


def made(study, y=HILL, **others):
    runs, rng = study.pending, np.random.default_rng(len(study.history))
    truths = {"y": y, **others}
    return study.record(
        {k: runs.eval(v) + rng.normal(0, 0.05, len(runs)) for k, v in truths.items()}
    )


def begun(design, y=HILL, response=HIGH):
    return made(Study(design, response, rng=1), y)


def composite(**options):
    return rsm.central_composite(TWO, center=4, **options)


def split_plot():
    design = rsm.full_factorial(TWO, 3, replicates=2)
    return begun(design.replace(whole_plots=design.coded[:, 0].astype(int) + np.repeat([2, 5], 9)))


def several():
    study = Study(composite(), [HIGH, Response("haze", high=1.1)], rng=1)
    return made(study, haze="1 + a")


def confirmed():
    study = begun(composite())
    return made(study.extend(study.analyze().next_step.design))


def counts_in_plots():
    study = Study(split_plot().design, Response("y", goal="maximize", family="poisson"), rng=1)
    return study.record(
        {"y": np.random.default_rng(0).poisson(study.pending.eval(f"5 * ({HILL})"))}
    )


def covariate_and_lost_run():
    factors = [rsm.Continuous(name, -1, 1) for name in "abcde"]
    damp = rsm.Continuous("damp", 0, 1, role="covariate")
    design = rsm.definitive_screening(factors, extra_runs=4).replace(measured=[damp])
    study = Study(design, HIGH, rng=1)
    damp = np.random.default_rng(0).uniform(size=len(runs := study.pending))
    y = runs.eval(HILL) + damp + np.random.default_rng(1).normal(0, 0.05, len(runs))
    return study.record({"y": y.drop(3).reindex(runs.index), "damp": damp})


def counted_mixture():
    design = rsm.simplex_lattice([rsm.Component(name) for name in "abc"], 3)
    responses = [Response("y", low=2.5), Response("cost", expression="3*a + b", goal="minimize")]
    study = Study(design, responses, rng=1, constraints="count(a > 0, b > 0, c > 0) <= 2")
    return made(study, "3 * a + 2 * b + 9 * a * c")


def censored():
    haze = Response("haze", high=1.2, transform="log")
    study = made(Study(composite(), [HIGH, haze], rng=1), haze="2 ** (a + 1) / 2")
    cells = [each if each > 0.6 else "<0.6" for each in study.table["haze"]]
    return study.record({"haze": cells}, study.table.index)


def noise_and_target():
    factors = [rsm.Continuous("a", -1, 1), rsm.Continuous("b", -1, 1, role="noise")]
    design = rsm.full_factorial(factors, 3, replicates=2)
    return begun(design, "20 + a + (a - 0.3) * b", Response("y", goal=20.3, low=19, high=21))


STUDIES = {
    "blocked": lambda: begun(composite(blocks=2)),
    "split plot": split_plot,
    "mixture": lambda: begun(
        rsm.simplex_lattice([rsm.Component(name) for name in "abc"], 3), "3 * a + 2 * b + 9 * a * b"
    ),
    "screening": lambda: begun(
        rsm.definitive_screening(dict.fromkeys("abcdef", (-1, 1)), extra_runs=4)
    ),
    "categories": lambda: begun(rsm.full_factorial(TWO | {"oil": ["corn", "olive"]}, 3)),
    "transform": lambda: begun(
        composite(), response=Response("y", goal="maximize", transform="log")
    ),
    "a model at fault": lambda: begun(rsm.full_factorial(TWO, replicates=2, center=4)),
    "specifications": several,
    "a run left out": lambda: begun(composite()).leave_out(9, "the seal leaked"),
    "confirmation": confirmed,
    "counts in a split plot": counts_in_plots,
    "a covariate and a lost run": covariate_and_lost_run,
    "a count of ingredients and a cost": counted_mixture,
    "a censored response": censored,
    "incomplete blocks": lambda: begun(
        rsm.incomplete_blocks({"maker": list("ABCD")}, 3, rng=1), "1.0 * (maker == 'C')"
    ),
    "noise and a target": noise_and_target,
    "a rate law": lambda: begun(
        rsm.full_factorial({"s": (1, 9)}, 5, replicates=2),
        "12 * s / (3 + s)",
        Response("y", goal="maximize", model=rsm.Nonlinear("top * s / (half + s)")),
    ),
    "plain table": None,
}


def squeezed(text):
    return re.sub(r"\s+", "", text)


@pytest.mark.parametrize("kind", STUDIES)
def test_every_front_says_the_same(kind, tmp_path, capsys):
    path, page = tmp_path / "runs.csv", tmp_path / "report.html"
    line = ["analyze", str(path)]
    if make := STUDIES[kind]:
        (study := make()).save(path)
    else:
        begun(composite()).table[["a", "b", "y"]].to_csv(path, index=False)
        study, line = Study.open(path, responses=HIGH), [*line, "--maximize", "y"]
    analysis = study.analyze()
    assert main([*line, "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert main([*line, "--report", str(page), "--workbook", str(tmp_path / "w.xlsx")]) == 0
    printed = capsys.readouterr().out
    shown = re.sub(r"<(script|style).*?</\1>|<[^>]*>", "", page.read_text("utf-8"), flags=re.DOTALL)
    shown = squeezed(html.unescape(shown))

    for name, fit in analysis.fits.items():
        found = record["responses"][name]["coefficients"]
        if isinstance(fit, rsm.GaussianProcessFit):
            assert found is None
            continue
        for column in ("estimate", "std_error"):
            expected = pytest.approx(fit.coefficients[column].to_dict(), rel=1e-6, abs=1e-9)
            assert {term: row[column] for term, row in found.items()} == expected
    assert record["optimum"]["point"] == pytest.approx(analysis.optimum.point.to_dict(), abs=1e-6)
    assert record["next_step"]["code"] == analysis.next_step.reason.code
    assert [each["code"] for each in record["notes"]] == [each.code for each in analysis.notes]
    for conclusion in analysis.conclusions:
        for each in conclusion.lines:
            for text in [each] if isinstance(each, str) else each:
                assert worded(text, file=shlex.quote(str(path)) if make else "FILE") in printed
                assert squeezed(plain(text)) in shown
