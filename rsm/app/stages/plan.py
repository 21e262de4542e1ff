"""Plan: factors, responses and the choice of a design. A draft lives in the page's address."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from flask import Blueprint, render_template, request, url_for
from flask.typing import ResponseReturnValue

import rsm
from rsm.app.forms import (
    Form,
    factor_fields,
    read_equation,
    read_factor,
    read_response,
    response_fields,
)
from rsm.app.pages import PATIENCE, change, desk, drawn, folder, go, posted, responses
from rsm.core.errors import RSMError
from rsm.core.factors.coding import Factors, as_factors
from rsm.core.factors.kinds import Factor
from rsm.core.models.model import as_model
from rsm.core.regions.reading import read_expression
from rsm.core.regions.region import as_region
from rsm.report.parts import PagePart, concluded
from rsm.study.plans.design_review import review
from rsm.study.plans.first_round import Brief, Candidate, at_other_sizes, shortlist, with_parts
from rsm.study.response import Response
from rsm.study.study import Study

routes = Blueprint("plan", __name__)
_MOST_RUNS = 10_000
_LEVELS = (0.5, 0.7, 0.85, 1, 1.25, 1.5, 2, 3, 5)  # times the recommended design's mean variance


@routes.get("/plan")
def draft() -> str:
    return render_template("plan.html", form=Form(request.args))


@routes.get("/plan/designs")
def designs() -> str:
    form = Form(request.args)
    if not _filled(form, "f"):
        return render_template("pieces/designs.html", found=None)
    brief = _brief(form)
    found = _shortlist(brief)
    sized = partial(with_parts, found[0].design, brief.responses, brief.prior)
    design = folder().jobs.of((repr(brief), "parts"), lambda _: sized()[0]).result(PATIENCE)
    parts = "" if design is found[0].design else design.notes[-1]
    return render_template("pieces/designs.html", found=found, brief=brief, parts=parts)


@routes.get("/plan/<any(variance, correlations):topic>/<int:place>")
def figures(topic: str, place: int) -> str:
    brief = _brief(Form(request.args))
    parts = partial(_maps, _shortlist(brief), place, topic)
    job = folder().jobs.of((repr(brief), topic, place), lambda told: drawn(parts, told))
    return render_template("pieces/parts.html", **job.result(PATIENCE))


@routes.get("/plan/budgets")
def budgets() -> str:
    brief = _brief(Form(request.args))
    runs = len(_shortlist(brief)[0].design)
    job = folder().jobs.of((repr(brief), "sizes"), partial(_scored, at_other_sizes, brief, runs))
    return render_template("pieces/budgets.html", others=job.result(PATIENCE), runs=runs)


@routes.post("/plan")
def begin() -> ResponseReturnValue:
    form = posted()
    brief, wanted = _brief(form), list[Response]()
    for row in _filled(form, "r") or form.rows("r")[:1] or [Form({}, "r0-")]:
        response = _response(row, as_factors(brief.factors), [each.name for each in wanted])
        wanted.append(
            replace(response, model=_own_model(form, row) if response.is_entered else None)
        )
    chosen = _candidate(_shortlist(brief, None), form.count("design", least=0) or 0)
    study = Study(*with_parts(chosen.design, wanted, brief.prior), max_runs=brief.max_runs)
    return go("run.page", name=folder().keep(study, form["title"]))


@routes.get("/study/<name>/plan")
def page() -> str:
    study = desk().study
    design = study.design
    factors = list(map(factor_fields, [*design.factors, *design.measured]))
    for fields in factors:
        fields["role"] = "hard" if fields["name"] in design.hard_to_change else fields["role"]
    rows = {"f": factors, "r": list(map(response_fields, study.responses))}
    again = {
        f"{letter}{i}-{name}": value
        for letter, listed in rows.items()
        for i, fields in enumerate(listed)
        for name, value in fields.items()
    }
    again["total"] = next((each["total"] for each in factors if "total" in each), "")
    again["budget"] = str(study.choices.max_runs or "")
    again["constraints"] = "\n".join(design.region.texts)
    address = url_for("plan.draft", **again)  # type: ignore[arg-type]
    return render_template("planned.html", factors=factors, again=address)


@routes.get("/study/<name>/plan/review")
def reviewed() -> str:
    design = desk().study.design

    def parts() -> list[PagePart]:
        evaluation = rsm.evaluate(design, design.model or "linear")
        if not isinstance(evaluation, rsm.Evaluation):
            raise RSMError("The design was made for guessed parameters.")
        return concluded(review(evaluation)[:-1]).parts

    job = desk().jobs.of("review", lambda told: drawn(parts, told))
    return render_template("pieces/parts.html", **job.result(PATIENCE))


@routes.app_template_global()
def goal_forms() -> list[Form]:
    """The fields of each response, and of the spread of each that has readings."""
    return [Form(response_fields(each)) for each in responses().values()]


@routes.post("/study/<name>/response")
def response() -> ResponseReturnValue:
    """Add a response, or change the goal of one."""
    form, study = posted(), desk().study
    known = responses()
    old = known.get(request.args.get("of", ""))
    new = _response(form, study.design.factors, [] if old else list(known), old)
    change(f"{'the goal of' if old else 'the response'} {new.name}", lambda s: s.measure(new))
    return go("decide.page" if form["stage"] == "decide" else "plan.page")


def _response(
    row: Form, factors: Factors, taken: list[str], old: Response | None = None
) -> Response:
    response = read_response(row, old)
    with row.at("name"):
        _require_new(response.name, [*taken, *(each.name for each in factors)])
    with row.at("expression"):
        if response.expression:
            read_expression(response.expression, factors, "cost")
    return response


def _require_new(name: str, taken: list[str]) -> None:
    if name.casefold() in map(str.casefold, taken):
        raise RSMError(f"The name {name} is taken. Choose another.")


def _filled(form: Form, letter: str) -> list[Form]:
    typed = ("name", "low", "high", "levels", "target", "expression")
    return [row for row in form.rows(letter) if any(row[name] for name in typed)]


def _brief(form: Form) -> Brief:
    rows, factors = _filled(form, "f"), list[Factor]()
    for row in rows:
        factor = read_factor(row, form.number("total") or 100)
        with row.at("name"):
            _require_new(factor.name, [each.name for each in factors])
        factors.append(factor)
    if not (settable := [each for each in factors if each.role != "covariate"]):
        raise RSMError("Add a factor that you can set.")
    region = as_region(None, as_factors(settable))
    with form.at("constraints"):
        region.cut(constraints := form.lines("constraints"))
    model = {"formula": form["formula"], "filling": ""}.get(form["model"], form["model"])
    with form.at("formula" if form["model"] == "formula" else "model"):
        if model:
            as_model(model, as_factors(factors))
    hard = tuple(row["name"] for row in rows if row["role"] == "hard")
    blocks = form.count("blocks", most=_MOST_RUNS)
    # Only what bears on the design, so that it stays as names and goals are typed.
    wanted, prior = list[Response](), None
    for row in (each for each in form.rows("r") if each["kind"] != "cost"):
        family: Any = row["kind"] if row["kind"] in ("binomial", "poisson") else None
        wanted.append(Response(row.prefix, model=_own_model(form, row), family=family))
        with row.at("now"):
            if family and (row["now"] or row["matters"]):
                if any(each.family for each in wanted[:-1]):
                    raise RSMError("The design follows the guess for the first count alone.")
                prior = rsm.Guess(row.number("now", needed=True), row.number("matters"))
    return Brief(
        tuple(factors),
        wanted or [Response("any", model=_own_model(form, Form({})))],
        model or None,
        prior,
        constraints,
        max_runs=form.count("budget", 2),
        blocks=None if blocks == 1 else blocks,
        hard_to_change=hard,
        whole_plots=form.count("plots", 2, _MOST_RUNS) if hard else None,
        runs=form.count("runs", 2, _MOST_RUNS),
        effect=form.number("effect") or Brief.effect,
    )


def _own_model(form: Form, row: Form) -> rsm.Nonlinear | rsm.GaussianProcess | None:
    """The model of the response in a row, if it has one without terms."""
    if row["equation"] and not row["kind"]:
        return read_equation(row)
    return rsm.GaussianProcess() if form["model"] == "filling" and not row["kind"] else None


def _scored(find: Callable[..., list[Candidate]], *arguments: object) -> list[Candidate]:
    found = find(*arguments)
    _ = [each.scores for each in found]
    return found


def _shortlist(brief: Brief, patience: float | None = PATIENCE) -> list[Candidate]:
    return folder().jobs.of(repr(brief), partial(_scored, shortlist, brief)).result(patience)


def _candidate(found: list[Candidate], place: int) -> Candidate:
    if place >= len(found):
        raise RSMError("That design is no longer on offer. Choose again.")
    return found[place]


def _maps(found: list[Candidate], place: int, topic: str) -> Iterator[PagePart]:
    """A candidate's picture. Variances have one scale, so that their colors can be compared."""
    from rsm.plot.standard import figures
    from rsm.report.charts import design_variance_map

    chosen, typical = _candidate(found, place), found[0].scores.get("I")
    if not (chosen.model and chosen.scores and typical):
        yield PagePart("figures", [*figures({"design_points": (chosen.design,)}).values()])
    elif topic == "correlations":
        drawings = figures({"correlation_map": (chosen.design, chosen.model)})
        yield PagePart("figures", [*drawings.values()])
    else:
        levels = [float(f"{times * typical:.2g}") for times in _LEVELS]
        with suppress(RSMError):  # a map needs two numeric factors
            yield PagePart("maps", [design_variance_map(chosen.design, chosen.model, levels)])
