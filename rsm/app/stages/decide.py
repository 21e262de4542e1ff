"""Decide: the profiler, the window, the trade-offs, and the runs to make next."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

import rsm
from rsm.app.forms import Form, as_setting
from rsm.app.pages import analysis, change, desk, from_analysis, go, posted, shown
from rsm.core.errors import RSMError
from rsm.core.wording import in_words
from rsm.report.parts import PagePart, concluded, table
from rsm.sheets.tables.cells import cell_text
from rsm.study.additions import with_runs_at
from rsm.study.advice.next_step import is_of_scale

routes = Blueprint("decide", __name__, url_prefix="/study/<name>/decide")

_ROUNDS: dict[str, tuple[str, Callable[[rsm.Design], rsm.Design]]] = {
    "axial": ("axial runs", rsm.add_axial),
    "fold": ("a fold-over", rsm.fold_over),
    "repeat": ("a repeat of every run", rsm.replicate),
}


@routes.get("")
def page() -> str:
    study = desk().study
    choices = study.choices
    fields = {
        "constraints": "\n".join(choices.constraints),
        "chance": f"{100 * choices.probability:g}" if choices.probability else "",
        "budget": str(choices.max_runs or ""),
        "block": cell_text(choices.block or ""),
    }
    factors, blocks = [*study.design.factors, *study.design.measured], study.design.blocks
    for j, name in enumerate(each.name for each in factors):
        fields[f"hold{j}"] = cell_text(choices.hold.get(name, ""))
        spread = choices.vary.get(name, "")
        fields[f"vary{j}"] = cell_text(spread) if isinstance(spread, int | float) else ""
    labels = {} if blocks is None else {str(each): f"Block {each}" for each in blocks}
    return render_template("decide.html", form=Form(fields), factors=factors, blocks=labels)


@routes.get("/best")
def best() -> str:
    """The best settings, with the rest of their conclusion folded away unless it is a warning."""
    first, second, *_ = (found := analysis()).conclusions
    folded = [line for line in first.lines[1:] if isinstance(line, str) and not first.tone]
    short = replace(first, lines=tuple(each for each in first.lines if each not in folded))
    verdict = [second] * (found.confirmation is not None)
    parts = concluded([replace(short, table=None) if folded else short, *verdict]).parts
    others = None if first.table is None else table(first.table, named=True).content
    return render_template("pieces/best.html", parts=parts, folded=folded, others=others)


@routes.get("/<any(profiler, contours, window, trade_offs):topic>")
def view(topic: str) -> str:
    return shown(topic, lambda found: _view(found, topic))


@routes.get("/next")
def next_runs() -> str:
    from rsm.report.analysis_page import next_run_parts

    found, parts = from_analysis("next", lambda found: (found, [*next_run_parts(found)]))
    at = {}
    if (optimum := found.optimum) is not None:
        factors, places = optimum.factors, desk().study.design.factors.names
        at = {
            f"at{places.index(name)}": cell_text(optimum.point[name])
            if factors.mixture[j]
            else factors.setting(j, optimum.coded[j], unit=False)
            for j, name in enumerate(factors.names)
            if name in places
        }
    form = Form({"count": "3", **at})
    design = desk().study.design
    others = from_analysis("rounds", lambda _: dict(_possible_rounds(design)))
    step = found.next_step
    action = step.reason.action
    refit = f"Use {in_words(action)}" if action and is_of_scale(action) else ""
    return render_template(
        "pieces/next.html", parts=parts, step=step, form=form, others=others, refit=refit
    )


@routes.post("/next")
def extend() -> ResponseReturnValue:
    form, factors = posted(), desk().study.design.factors
    if form["add"] in _ROUNDS:
        what, more = _ROUNDS[form["add"]]
        change(f"adding {what}", lambda study: study.extend(more(study.design), what.capitalize()))
    elif form["add"] == "chosen":
        settings = {}
        for j, factor in enumerate(factors):
            with form.at(f"at{j}"):
                settings[factor.name] = as_setting(factor, form[f"at{j}"])
        count = form.count("count", most=1000) or 1
        change("adding runs", lambda study: with_runs_at(study, settings, count))
    elif form["add"] == "refit":
        reason = analysis(None).next_step.reason
        change("following the advice", lambda study: study.apply(reason))
        return go("decide.page")
    elif form["add"] == "wider" and (offer := analysis(None).next_step.offer):
        change("widening the ranges", lambda study: study.apply(offer))
    else:
        design = analysis(None).next_step.design
        change("adding the next runs", lambda study: study.extend(design))
    return go("run.page")


@routes.post("/limits")
def limits() -> ResponseReturnValue:
    form, study = posted(), desk().study
    hold: dict[str, Any] = {}
    vary = {k: v for k, v in study.choices.vary.items() if not isinstance(v, int | float)}
    with form.at("constraints"):
        study.change(constraints=form.lines("constraints"), hold={})
    for j, factor in enumerate([*study.design.factors, *study.design.measured]):
        with form.at(f"hold{j}"):
            if form[f"hold{j}"]:
                hold[factor.name] = as_setting(factor, form[f"hold{j}"])
                study.change(constraints=form.lines("constraints"), hold=hold)
        with form.at(f"vary{j}"):
            if (spread := form.number(f"vary{j}")) is not None:
                if spread <= 0:
                    raise RSMError("Enter a standard deviation above 0, or nothing.")
                vary[factor.name] = spread
    with form.at("chance"):
        if (chance := form.number("chance")) is not None and not 0 < chance < 100:
            raise RSMError("Enter a percentage between 0 and 100, or nothing.")
    choices = {
        "constraints": form.lines("constraints"),
        "probability": chance and chance / 100,
        "max_runs": form.count("budget"),
        "block": form.values.get("block", study.choices.block) or None,
    }
    change("the limits", lambda study: study.change(hold=hold, vary=vary, **choices))
    return go("decide.page")


def _possible_rounds(design: rsm.Design) -> Iterator[tuple[str, str]]:
    for name, (what, more) in _ROUNDS.items():
        with suppress(RSMError):
            more(design)
            yield name, what


def _view(found: rsm.Analysis, topic: str) -> Iterator[PagePart]:
    from rsm.report import analysis_page as report

    parts, absent = {
        "profiler": (report.profiler_parts, ""),
        "contours": (report.optimum_parts, "They need a goal, and two factors that can move."),
        "window": (report.window_parts, "A window needs a lower or an upper limit to meet."),
        "trade_offs": (report.trade_off_parts, "Trade-offs need two or three goals in reach."),
    }[topic]
    yield from [*parts(found)] or [PagePart("remark", absent)]
