"""The order of the designs that fit a budget, and the reasons for it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from rsm.core.design import Design
from rsm.core.display import counted
from rsm.core.errors import LimitError
from rsm.core.models.model import Model
from rsm.core.notes import Note, call
from rsm.generators.choosing.contenders import DEFINITIVE
from rsm.optimality.aliasing import omitted_terms
from rsm.optimality.comparison import quick_scores
from rsm.optimality.evaluation import evaluate

Purpose = Literal["screen", "optimize"]
Effect = float | Mapping[str, float]

# These are judgments of good practice, not measurements.
_ALIASING_COST = {"optimize": 0.25, "screen": 1.0}  # of a full alias, as a share of the variance
_OPTIMAL_COST = 0.02  # all but equal, a classical design is easier to explain and to extend
_UNREPLICATED_COST = 0.15  # in screening, where pure error is welcome but not needed
_ENOUGH_POWER = 0.8
_ENOUGH_DF = 2  # each for lack of fit and for pure error


def scorable_omitted(model: Model) -> Model | None:
    """The `omitted` of `compare`: its default, or no more terms where those would be too many."""
    try:
        omitted_terms(model, None)
    except LimitError:
        return model
    return None


class Standing(NamedTuple):
    """A design's name and its `quick_scores`, which decide its place."""

    name: str
    runs: int
    outside: int
    variance: float
    power: float
    correlation: float
    alias: float
    lack_of_fit_df: int
    pure_error_df: int

    @property
    def check_df(self) -> int:
        """How well it can test its own lack of fit: not at all, barely, or well enough."""
        return min(self.lack_of_fit_df, self.pure_error_df, _ENOUGH_DF)


def score(name: str, design: Design, model: Model, effect: Effect, sigma: float) -> Standing:
    scores = quick_scores(evaluate(design, model), scorable_omitted(model), effect, sigma)
    return Standing(name, *scores.values())


def rank(purpose: Purpose, row: Standing) -> tuple[bool, int, float]:
    cost = row.variance * (1 + _ALIASING_COST[purpose] * min(row.alias, 1))
    cost *= 1 + _OPTIMAL_COST * ("-optimal" in row.name)
    if purpose == "optimize":
        return row.outside > 0, -row.check_df, round(cost, 9)
    cost *= 1 + _UNREPLICATED_COST * (not row.pure_error_df)
    return row.outside > 0, row.name != DEFINITIVE, round(cost, 9)


def why_not(row: Standing, best: Standing, purpose: Purpose) -> str:
    if row.outside:
        return f"{counted(row.outside, 'run')} outside the ranges or constraints"
    if purpose == "screen" and best.name == DEFINITIVE:
        return "less able to say which factors curve or interact"
    if purpose == "optimize" and row.check_df < best.check_df:
        return (
            "a weak test of its lack of fit" if row.check_df else "cannot test its own lack of fit"
        )
    if (excess := row.variance / best.variance - 1) >= 0.005:
        return f"mean prediction variance {excess:.0%} higher"
    if row.alias > best.alias + 0.005:
        return f"more aliasing with omitted terms ({row.alias:.2g} against {best.alias:.2g})"
    return "no run is repeated" if best.pure_error_df and not row.pure_error_df else "about as good"


def why_chosen(
    rows: list[Standing], purpose: Purpose, complete: bool, limit: int | None
) -> Iterator[str]:
    best, screening = rows[0], purpose == "screen"
    if screening and best.name == DEFINITIVE:
        yield "Its main effects are clear of curvature and interactions, and it can find those too."
    else:
        also = " and can test their own lack of fit" if best.check_df and not screening else ""
        yield (
            f"Of the {counted(len(rows), 'design')} tried, it has the best precision, allowing for "
            f"aliasing, among those that stay within the ranges{also}."
        )
    if screening:
        if limit is not None and limit > best.runs:
            yield f"It leaves {counted(limit - best.runs, 'run')} of the budget for following up."
    elif complete:
        yield "The model fits every combination of levels, so it can have no lack of fit."
    elif not best.check_df:
        yield "No design in this budget can test its lack of fit. More runs would allow that."
    elif best.pure_error_df == 1:
        yield "With one replicate, that test finds only gross lack of fit. More runs would help."


def detectable(rows: list[Standing], effect: Effect, sigma: float) -> Iterator[str]:
    best = rows[0]
    if not best.lack_of_fit_df + best.pure_error_df:
        yield "The model uses up every run, so no term can be tested."
        return
    size = "the given effects" if isinstance(effect, Mapping) else f"an effect of {effect:g}"
    yield (
        f"For {size} with sigma = {sigma:g}, the weakest term has a power of "
        f"{best.power:.0%} at the 5% level."
    )
    if best.power < _ENOUGH_POWER:
        rival = max((row for row in rows if not row.outside), key=lambda row: row.power)
        if rival.power >= _ENOUGH_POWER:
            yield f"If tests matter most, {rival.name} has {rival.power:.0%}."
        else:
            yield Note(call("fewest_runs"), f" finds how many runs reach {_ENOUGH_POWER:.0%}.")
