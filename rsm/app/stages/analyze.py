"""Analyze: the answer first, then each response's model and the runs that it rests on."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

import rsm
from rsm.app.forms import Form, as_number, equation_fields, read_equation
from rsm.app.pages import analysis, change, desk, go, posted, responses, shown
from rsm.core.errors import RSMError
from rsm.core.factors.coding import as_factors
from rsm.core.models.model import as_model
from rsm.core.models.named import NAMED_MODELS
from rsm.core.notes import Note
from rsm.core.wording import in_words
from rsm.report.parts import concluded
from rsm.sheets.tables.cells import cell_text
from rsm.study.response import Response

routes = Blueprint("analyze", __name__, url_prefix="/study/<name>/analyze")

_USUAL: dict[str, Any] = {"huber": False, "quantile": None, "select": None, "reduce": None}
_FITS: dict[str, dict[str, Any]] = {
    "huber": {"huber": True},
    "median": {"quantile": 0.5},
    "average": {"select": "average"},
    "forward": {"select": "forward"},
    "reduce": {"reduce": "p_value"},
}
_ADVISED = ("noise", "std_errors", "weights", "sigma", "method")
_CARRIED_OUT = (None, "fit_huber", "study.leave_out", "add_axial")
_MOST_TICKS = 120


@routes.get("")
def page() -> str:
    fitted = [name for name, each in responses().items() if not each.expression]
    return render_template("analyze.html", response=_response(), responses=fitted)


@routes.get("/conclusions")
def conclusions() -> str:
    found = analysis()
    steps = [(i, note, _button(note)) for i, note in enumerate(_findings(found))]
    parts = concluded(found.conclusions).parts
    return render_template("pieces/conclusions.html", parts=parts, steps=steps, analysis=found)


@routes.post("/advice")
def advice() -> ResponseReturnValue:
    findings, place = _findings(analysis(None)), posted().count("place", least=0) or 0

    def step(study: rsm.Study) -> rsm.Study:
        if place >= len(findings) or not _button(findings[place]):
            raise RSMError("That advice no longer holds. Reload this page.")
        return study.apply(findings[place])

    rounds = len(desk().study.history)
    change("following the advice", step)
    return go("run.page" if len(desk().study.history) > rounds else "analyze.page")


@routes.get("/model")
def model() -> str:
    """The form for a response's model. It must show even where the fit fails, to mend that."""
    response, fit, ticked = _response(), None, list[str]()
    with suppress(RSMError):
        fit = analysis().fits.get(response.name)
        ticked = _terms(fit.model) if fit else []
    offered = list(ticked)
    with suppress(RSMError):
        offered = _terms(as_model("quadratic", desk().study.design.factors)) + ticked
    return render_template(
        "pieces/model.html",
        response=response,
        form=Form(_model_fields(response)),
        fit=fit,
        terms={t: t in ticked for t in offered} if len(set(offered)) <= _MOST_TICKS else {},
        advised=[
            in_words(rsm.Action(None, {k: v})) for k, v in response.stated.items() if k in _ADVISED
        ],
    )


@routes.post("/model")
def remodel() -> ResponseReturnValue:
    form, old = posted(), _response()
    options = {} if form["fit"] == "kept" else _USUAL | _FITS.get(form["fit"], {})
    if "advised" not in request.form:
        options |= dict.fromkeys(_ADVISED)
    transform: str | float | None = form["transform"] or None
    with suppress(RSMError):
        transform = as_number(form["transform"])
    with form.at("fit"):
        new = replace(old, model=_read_model(form), transform=transform, **options)
    change(f"the model of {old.name}", lambda study: study.measure(new))
    return go("analyze.page", response=old.name, _anchor="models")


@routes.get("/residuals")
def residuals() -> str:
    from rsm.report.analysis_page import residual_parts

    name = _response().name
    return shown(("residuals", name), lambda found: residual_parts(_fit(found, name)))


@routes.get("/evidence")
def evidence() -> str:
    from rsm.report.analysis_page import evidence_parts

    name = _response().name
    return shown(
        ("evidence", name),
        lambda found: (p for p in evidence_parts(_fit(found, name), False) if p.kind != "scatters"),
    )


@routes.post("/leave-out")
def leave_out() -> ResponseReturnValue:
    form, study = posted(), desk().study
    run = form["run"]
    if "back" in request.form:
        change(f"putting run {form['back']} back", lambda s: s.put_back(form["back"]))
    else:
        with form.at("run"):
            study.put_back(run)
        with form.at("reason"):
            study.leave_out(run, form["reason"])
        change(f"leaving run {run} out", lambda s: s.leave_out(run, form["reason"]))
    return go("analyze.page", response=request.args.get("response"))


def _response() -> Response:
    return responses().get(request.args.get("response", ""), desk().study.measured[0])


def _fit(found: rsm.Analysis, name: str) -> rsm.Fit:
    if name not in found.fits:
        raise RSMError(f"{name} has no results yet.")
    return found.fits[name]


def _findings(found: rsm.Analysis) -> list[Note]:
    return [*found.advice, *(each for each in found.remarks if each.code == "unplanned_response")]


def _button(note: Note) -> str:
    """The words for carrying out a note's advice, if the study can do that unaided."""
    if note.code == "unplanned_response":
        return f"Analyze {note.values['column']} too"
    action = note.action
    if action is None or action.function not in _CARRIED_OUT:
        return ""
    if any(value is ... for value in action.options.values()):
        return ""
    if action.function == "study.leave_out":
        return f"Leave out run {', '.join(map(str, action.options['runs']))}"
    return "Add axial runs" if action.function == "add_axial" else f"Use {in_words(action)}"


def _terms(model: rsm.Model) -> list[str]:
    terms = (model.select(columns).formula for columns in model.terms.values())
    return [each.removeprefix("0 + ") for each in terms if each != "1"]


def _read_model(form: Form) -> str | rsm.Nonlinear | rsm.GaussianProcess | None:
    kind, design = form["model"], desk().study.design
    if kind == "process":
        return rsm.GaussianProcess()
    if kind == "equation":
        old, new = _response().model, read_equation(form)
        same = isinstance(old, rsm.Nonlinear) and equation_fields(old) == equation_fields(new)
        return old if same else new  # the old one has its bounds
    ticked = " + ".join(request.form.getlist("term")) or "1"
    text = {"formula": form["formula"], "ticked": ticked}.get(kind, kind)
    with form.at("formula" if kind == "formula" else "model"):
        if kind:
            as_model(text, as_factors([*design.factors, *design.measured]))
    return text or None


def _model_fields(response: Response) -> Mapping[str, str]:
    model, stated = response.model, response.stated
    fields = {"model": "process" if model else ""}
    if isinstance(model, str):
        fields = {"model": model if model in NAMED_MODELS else "formula", "formula": model}
    elif isinstance(model, rsm.Nonlinear):
        fields = {"model": "equation", **equation_fields(model)}
    own = {name: stated[name] for name in _USUAL if name in stated}
    kind = next((name for name, each in _FITS.items() if each == own), "kept" if own else "")
    return fields | {"fit": kind, "transform": cell_text(stated.get("transform", ""))}
