"""What a run sheet tells the people who carry it out."""

from collections.abc import Iterator

import numpy as np

from rsm.core.arrays import Ints, label_codes
from rsm.core.display import counted
from rsm.core.errors import listing
from rsm.core.factors.kinds import Categorical, Component, Discrete, Factor
from rsm.core.groupings import BLOCK, WHOLE_PLOT, Grouping
from rsm.sheets.plan import Plan, Summary
from rsm.sheets.tables.cells import cell_text

_MOST_GROUPS = 500
_ROLES = {
    "control": "",
    "noise": ". A noise factor: set it here, although it varies in use",
    "covariate": ". A covariate: it is measured, and not set",
}


def summary_of(plan: Plan) -> Summary:
    """Headed lines of text: the design, its factors, what to do, and what the plan adds."""
    design = plan.design
    factors = [*map(_factor, plan.factors), *(f"Keep {text}" for text in design.region.texts)]
    sections = [
        ("Design", [f"{design.headline}.", *design.notes]),
        ("Factors", factors),
        *what_to_do(plan),
        *plan.summary,
    ]
    return [(heading, lines) for heading, lines in sections if lines]


def what_to_do(plan: Plan) -> Summary:
    """How to make the runs, and each kind of group of them."""
    grouped = ((f"{_title(g)}s", list(_grouped(plan, g))) for g in plan.design.groupings)
    return [("What to do", list(_instructions(plan))), *grouped]


def _factor(factor: Factor) -> str:
    return _settings(factor) + _ROLES[factor.role]


def _settings(factor: Factor) -> str:
    if isinstance(factor, Categorical | Discrete):
        levels = factor.levels if isinstance(factor, Categorical) else factor.values
        return f"{factor.label}: {', '.join(map(cell_text, levels))}"
    return (
        f"{factor.label}: {cell_text(factor.low)} to {cell_text(factor.high)}"
        + (f", in steps of {cell_text(factor.step)}" if factor.step else "")
        + (", on a log scale" if factor.is_log else "")
        + (f", of a total of {cell_text(factor.total)}" if isinstance(factor, Component) else "")
    )


def _instructions(plan: Plan) -> Iterator[str]:
    design = plan.design
    held = any(each.random for each in design.groupings)
    afresh = "each factor that is not held" if held else "each factor"
    yield f"Make the runs in their run order. Set {afresh} afresh, even where its setting repeats."
    if design.ordered:
        yield "The order guards against drift. Keep to it, and space the runs evenly in time."
    if design.measured:
        yield f"Measure and enter {', '.join(f.label for f in design.measured)} for each run."
    if plan.responses:
        yield f"Enter {', '.join(plan.labels[name] for name in plan.results)} for each run."
    if plan.readings:
        yield "Numbered columns are readings of one run: do not set the run up again between them."
    if plan.prefilled:
        yield f"Write over {', '.join(plan.prefilled)} wherever the number was another."
    yield "Write over any setting that differed. Leave the result of a failed run blank."


def _title(grouping: Grouping) -> str:
    return grouping.name[0].upper() + grouping.name[1:]


def _groups(plan: Plan, grouping: Grouping) -> Iterator[tuple[str, Ints]]:
    """The name of each group with its place in the run order, and its runs, as they come due."""
    due = np.argsort(plan.order, kind="stable")
    names, codes = label_codes(grouping.labels[due])
    for code, name in enumerate(names[:_MOST_GROUPS]):
        runs = due[codes == code]
        order = plan.order[runs]
        together = len(runs) > 1 and np.ptp(codes[np.argmax(codes == code) :][: len(runs)]) == 0
        span = f"{order[0]} to {order[-1]}" if together else listing(order, most=20)
        size = counted(len(runs), "run")
        yield f"{_title(grouping)} {cell_text(name)} ({size}, run order {span})", runs


def _grouped(plan: Plan, grouping: Grouping) -> Iterator[str]:
    design, name, gathered = plan.design, grouping.name, plan.gathers(grouping)
    held = [design.factors.position(each) for each in design.held_through(grouping)]
    is_set_up = grouping.random and (name == WHOLE_PLOT or bool(held))
    if is_set_up:
        yield f"Set up each {name} afresh, even where its settings are those of the one before."
    elif name == BLOCK:
        yield "Change the day, the batch of material or the operator only between blocks."
    if is_set_up and not gathered:
        yield f"Put all runs of a {name} through that step together, whatever their run order."
    for label, runs in _groups(plan, grouping):
        settings = ", ".join(
            f"{design.factors[j].label} = "
            + cell_text(design.factors[j].decode(design.coded[runs[:1], j]).tolist()[0])
            for j in held
        )
        if is_set_up:
            step = f"set {settings} once, and hold that" if settings else "use one set-up"
            yield f"{label}: {step} for all of its runs."
        elif gathered:
            yield f"{label}: make these runs together, under like conditions."
        else:
            yield f"{label}: use one and the same {name} for these runs."
