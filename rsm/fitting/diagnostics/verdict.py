"""Whether a model is adequate, from all of the evidence at once."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from scipy import special

from rsm.core.errors import RSMError
from rsm.core.notes import Note, call, joined
from rsm.fitting.diagnostics.checks import OF_THE_MEAN, Check
from rsm.fitting.diagnostics.findings import Finding
from rsm.fitting.diagnostics.lack_of_fit import (
    compares_treatments,
    fits_each_treatment,
    lack_of_fit,
)
from rsm.fitting.inference.anova import joint_test
from rsm.fitting.inference.estimates import LEVEL, Test
from rsm.fitting.inference.goodness import predicted_r2
from rsm.fitting.regression import Regression

_POWER = 0.8
# In standard deviations. A composite's test sees a miss of about 3 with three center runs, and
# of about 10 with two.
_LARGEST_UNSEEN = 5.0
_RESISTED = "outliers", "normality"  # by a robust fit


class Verdict(NamedTuple):
    """A judgment and its sentence. `adequate` is None where the runs cannot tell."""

    adequate: bool | None
    text: Note


def judge(fit: Regression, check: Check) -> Verdict:
    """Not adequate if a check fails; adequate if none does, and the runs could have shown it."""
    robust = fit.estimates.least_squares is None
    if faults := [each for each in check.problems if not (robust and each.name in _RESISTED)]:
        first = faults[0]
        text = joined(["The model is not adequate.", _stated(first, *faults[1:]), first.advice])
        return Verdict(
            False, Note(text, code="not_adequate", action=first.action, reason=first.note.code)
        )
    if (doubt := next(_doubts(fit, check), None)) is not None:
        return Verdict(None, Note(doubt, code="cannot_tell", reason=doubt.code, **doubt.values))
    chances = {each.name: each.p_value for each in check.findings}
    why = "it has a mean for each treatment, and its errors pass their checks"
    if not fit.factors:
        why = "its errors pass their checks"
    elif "lack of fit" in chances:
        why = f"it shows no lack of fit (p = {chances['lack of fit']:.2g})"
    return Verdict(True, Note(f"The model is adequate: {why}.", code="adequate"))


def _stated(finding: Finding, *others: Finding) -> str:
    """A finding's message with its p-value, and that of any lack of fit among the others."""
    if math.isnan(finding.p_value):
        return finding.message
    tests = [finding, *(each for each in others if each.name == "lack of fit")]
    chances = ", ".join(f"{each.name} p = {each.p_value:.2g}" for each in tests)
    return f"{finding.message.removesuffix('.')} ({chances})."


def _doubts(fit: Regression, check: Check) -> Iterator[Note]:
    """The reasons why passing the checks is not enough, the weightiest first."""
    unsure = "The runs cannot tell whether the model is adequate"
    if not fit.estimates.df:
        text = f"Adequacy cannot be judged: {fit.why_no_error}, so there are no standard errors"
        yield Note(text, " or tests. Drop terms, or use ", call("lenth"), ".", code="saturated")
    if fit.estimates.is_exact:
        text = "The model fits every run exactly. With no error, its tests have no meaning."
        yield Note(text, code="exact")
    for each in check.problems:
        text = f"{unsure}. {each.message} This kind of fit limits the pull of stray runs."
        yield Note(text, code="resisted")
    for each in check.findings:
        if each.name in OF_THE_MEAN and each.advice:
            text = f"{unsure}. {_stated(each)} Among this many checks, that may be chance. "
            yield Note(text, each.advice, code="borderline")
    with suppress(RSMError):
        chance = joint_test(fit, ()).p_value if fit.chance_of_noise is None else fit.chance_of_noise
        if chance >= LEVEL:
            wider = "" if compares_treatments(fit.runs) else "widen the ranges or "
            text = f"{unsure}: its terms explain no more than noise would (p = {chance:.2g})."
            yield Note(f"{text} To see smaller effects, {wider}add runs.", code="no_signal")
    if not fits_each_treatment(fit.runs) or not check.findings:
        try:
            lack = lack_of_fit(fit)
        except RSMError as error:
            yield Note("Adequacy is not established. ", error.note, code="untested")
            return
        if (miss := detectable_miss(lack, len(fit.runs))) > _LARGEST_UNSEEN:
            yield Note(
                f"{unsure}: it shows no lack of fit (p = {lack.p_value:.2g}), but with so few "
                f"replicates the test would see only a miss of about {miss:.0f} standard "
                "deviations per run.",
                " Repeat two or three runs.",  # a part of its own, which a study leaves out
                code="low_power",
                miss=miss,
            )
    with suppress(RSMError):
        if fit.estimates.noise is None and (share := predicted_r2(fit)) <= 0:
            yield Note(
                f"{unsure}: it predicts left-out runs no better than their mean does (predicted "
                f"R2 = {share:.2g}). Drop idle terms, or add runs.",
                code="no_prediction",
            )


def detectable_miss(lack: Test, runs: int) -> float:
    """The root mean square miss, in standard deviations, that the test finds 4 times in 5."""
    if len(lack.df) == 1:
        size = special.chndtrinc(special.chdtri(*lack.df, LEVEL), *lack.df, 1 - _POWER)
    else:
        size = special.ncfdtrinc(*lack.df, 1 - _POWER, special.fdtri(*lack.df, 1 - LEVEL))
    return math.sqrt(size / runs) if size >= 0 else math.inf
