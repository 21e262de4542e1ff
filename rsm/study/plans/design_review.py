"""What a design can estimate and detect before it is run, and what to do about it."""

from contextlib import suppress

import pandas as pd

from rsm.core.display import Printable, number
from rsm.core.errors import RSMError, listing
from rsm.optimality.detection import power
from rsm.optimality.evaluation import Evaluation
from rsm.optimality.words import aliases
from rsm.study.conclusions import Conclusion, Line

_ENOUGH_POWER = 0.8


def review(evaluation: Evaluation) -> tuple[Conclusion, ...]:
    """The answers to the questions that an experimenter has of a design."""
    detects = _detects(evaluation)
    step = _next(evaluation, weak=detects.tone != "good")
    return _estimates(evaluation), detects, _predicts(evaluation), step


def _estimates(evaluation: Evaluation) -> Conclusion:
    model, df = evaluation.model, evaluation.degrees_of_freedom
    terms = listing(term for term in model.terms if term != "Intercept")
    lines: list[Line] = [
        f"The runs can estimate all {len(model)} coefficients of the model, with terms {terms}.",
        "The estimates are independent of each other."
        if evaluation.orthogonal
        else f"Estimates are correlated by up to {evaluation.largest_correlation:.2f}.",
        "Replicates and spare settings allow a test of whether the model is adequate."
        if df["lack_of_fit"] and df["pure_error"]
        else "The runs cannot test whether the model is adequate.",
    ]
    if found := alias_structure(evaluation):
        lines.append(str(next(iter(found.sections()))).partition("\n")[0])
    return Conclusion("What it can estimate", tuple(lines))


def alias_structure(evaluation: Evaluation) -> Printable | None:
    """The alias chains, which only a two-level design has."""
    with suppress(RSMError):
        return aliases(evaluation.design) if evaluation.model.powers.max() == 1 else None
    return None


def chances_of_detecting(evaluation: Evaluation, effect: float) -> pd.Series:
    """Each term's power against an effect of so many standard deviations of a run."""
    design, ratio = evaluation.design, evaluation.information.ratio
    ratio_used = None if design.whole_plots is None else ratio
    return power(design, evaluation.model, effect=effect, variance_ratio=ratio_used)["power"]


def _detects(evaluation: Evaluation) -> Conclusion:
    question = "What it can detect"
    try:
        chances = chances_of_detecting(evaluation, 2)
    except RSMError as error:
        return Conclusion(question, (error.note,), "bad")
    low, high = (f"{each:.0%}" for each in (chances.min(), chances.max()))
    lines: list[Line] = [
        "A term that moves the response by twice the standard deviation of a run is found "
        f"{low if low == high else f'{low} to {high}'} of the time."
    ]
    if weak := chances.index[~(chances >= _ENOUGH_POWER)].tolist():
        lines.append(f"The chance is under {_ENOUGH_POWER:.0%} for {listing(weak)}.")
    return Conclusion(question, tuple(lines), "unsure" if weak else "good")


def _predicts(evaluation: Evaluation) -> Conclusion:
    typical, worst = (number(round(evaluation.criteria[name] ** 0.5, 2)) for name in "IG")
    line = (
        f"Over {evaluation.region}, the standard error of a prediction is typically {typical} "
        f"times the standard deviation of a run, and at worst {worst} times."
    )
    return Conclusion("How well it predicts", (line, next(evaluation.findings())))


def _next(evaluation: Evaluation, weak: bool) -> Conclusion:
    df = evaluation.degrees_of_freedom
    lines: list[Line] = []
    if not df["pure_error"]:
        lines.append("Repeat a few runs, such as the center, to measure the noise directly.")
    if not df["lack_of_fit"]:
        lines.append("Add a few runs at new settings, to test the model.")
    if weak:
        lines.append("If effects that small matter, add runs or widen the ranges.")
    lines.append("Write the run sheet, and make the runs in its random order.")
    return Conclusion("What to do next", tuple(lines))
