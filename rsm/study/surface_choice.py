"""Whether the runs are better told by a polynomial, or by a Gaussian process."""

from collections.abc import Callable

import numpy as np
from scipy import special

from rsm.core.arrays import Floats
from rsm.core.errors import RSMError, warn
from rsm.core.factors.kinds import Continuous
from rsm.core.notes import Note, listening, option
from rsm.fitting.result import Fit
from rsm.study.data import StudyData
from rsm.study.response import Response

_RUNS = range(10, 251)  # fewer cannot show a shape, and more would keep the user waiting
# Of the polynomial's squared errors in left-out runs. These are judgments, not measurements.
_BETTER, _CLEARLY, _FAR_BETTER = 0.8, 0.6, 0.2
_CLEAN, _EXACT = 0.1, 1e-4  # of a response's standard deviation
_SURE = 0.9
_USUAL_POWERS = 2


def supported(
    whole: Fit | None, process: Callable[[], Fit], *, planned: bool, later: bool, flexible: bool
) -> Fit | None:
    """The process, if the best settings are safer with it than with a polynomial. Then say why.

    `whole` is the polynomial, if all of its terms can be fitted at once. `later` runs have been
    added to the first round, which keeps a model that nothing faults. If `flexible`, the process
    is taken wherever it can be.
    """
    why, bar = _doubt(whole, planned, later)
    if whole is not None and is_clean(whole):
        bar = min(bar, _FAR_BETTER)
    if not (bar or flexible):
        return None
    heard: list[Note] = []
    try:
        with listening(heard.append):
            found = process()
    except RSMError:  # it takes no censored values, for one
        return None
    if whole is not None and not flexible and bar < np.inf and not _errors(found, whole) <= bar:
        return None
    text = (
        f"{found.response} is fitted by a Gaussian process, a smooth surface of any shape. {why}. "
        "To fit a polynomial, give "
    )
    for note in (*heard, Note(text, option("model"), ".", code="surface", response=found.response)):
        warn(note)
    return found


def _doubt(whole: Fit | None, planned: bool, later: bool) -> tuple[str, float]:
    """What speaks against a polynomial, and the share of its errors that a process may have."""
    if whole is None:
        return (
            "One polynomial cannot be trusted to span screening and the top",
            np.inf if later else 0,
        )
    if later and _is_gathered(whole):
        return "It follows the runs near the best settings more closely than a polynomial", np.inf
    if any(_is_of_shape(each.note) for each in whole.check().problems[: None if later else 1]):
        return "A polynomial misses part of its shape", 1 if later else _BETTER
    why = "A polynomial predicts left-out runs less well"
    if later:
        return why, _CLEARLY if whole.adequate else _BETTER
    return why, _CLEARLY if whole.adequate is None and not planned else 0


def _is_of_shape(fault: Note) -> bool:
    """An extreme power of the response is no natural scale: it only stands in for a shape."""
    power = fault.action.options.get("transform") if fault.action else None
    extreme = isinstance(power, float | int) and abs(power) > _USUAL_POWERS
    return extreme or fault.code in {"lack_of_fit", "omitted_terms"}


def is_open(study: StudyData, response: Response) -> bool:
    """Whether only a decision is asked of a response's fit, and nothing speaks for having terms."""
    wanted = response.goal is not None or response.has_limits
    stated = response.stated.keys() & {"model", "family", "select", "keep"}
    factors = study.design.factors
    curved = (factors.are(Continuous) & factors.control | factors.mixture).any()
    suited = curved and not factors.noise.any() and study.finished.sum() in _RUNS
    return bool(wanted and suited and response.can_select and not stated)


def _is_gathered(fit: Fit) -> bool:
    """Whether some factor has more settings than the five of a composite design."""
    coded = fit.surface.observations.coded[:, fit.factors.control]
    return any(len(np.unique(each.round(2))) > 5 for each in coded.T)


def is_clean(fit: Fit, share: float = _CLEAN) -> bool:
    """Whether it surely leaves so little unexplained that another shape could hardly matter."""
    runs = fit.surface.observations
    unexplained = runs.residuals @ runs.residuals
    least = special.chdtri(runs.df_residual, _SURE) if runs.df_residual else 0
    return bool(unexplained <= share**2 * least * fit.observed.var())


def is_exact(values: Floats, variance: Floats | float) -> bool:
    """Whether runs with this variance would repeat, as a simulator's do."""
    return bool(np.max(variance) <= _EXACT**2 * np.var(values))


def _errors(flexible: Fit, fit: Fit) -> float:
    """The process's squared errors in left-out runs, over the polynomial's; 1 if unknown."""
    if fit.surface.is_exact:
        return np.inf
    try:
        # With estimated noise, a polynomial's errors are those of whitened runs.
        return float(np.nan_to_num(flexible.press / fit.press)) if not fit.surface.grouped else 1.0
    except RSMError:  # some run cannot be predicted without itself
        return 1.0 if fit.surface.df else np.inf
