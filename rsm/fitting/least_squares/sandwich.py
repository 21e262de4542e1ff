"""Standard errors that do not assume equal or independent errors: HC0 to HC3, and Newey-West."""

import math
import re

import numpy as np

from rsm.core.arrays import Floats, Ints
from rsm.core.errors import RSMError, listing, warn
from rsm.fitting.data.runs import Runs
from rsm.fitting.inference.estimates import Test, f_test
from rsm.fitting.least_squares.qr import LeastSquares, triangle_of, unchecked

SANDWICHES = ("hc0", "hc1", "hc2", "hc3", "hac")
_KINDS = re.compile(r"hc[0-3]|hac[0-9]{0,9}")
_LEVERAGE_POWERS = {"hc2": 0.5, "hc3": 1.0}


def is_sandwich(kind: object) -> bool:
    """Whether it is one of `SANDWICHES`, or ``"hac"`` with its lag, such as ``"hac4"``."""
    return isinstance(kind, str) and bool(_KINDS.fullmatch(kind))


def sandwich(runs: Runs, solution: LeastSquares, kind: str) -> tuple[Floats, float]:
    """A root of the covariance of the coefficients, and the degrees of freedom of its tests."""
    family, lag = _read_kind(kind, len(runs))
    if not solution.df:
        raise RSMError(
            "Robust standard errors come from the residuals, but the model has as many "
            "coefficients as there are runs. Drop terms, or add runs."
        )
    power, residuals = _LEVERAGE_POWERS.get(family), solution.residuals
    if (alone := unchecked(solution.leverage)).any():
        cause = (
            f"The model fits run {listing(runs.labels[alone], most=4)} exactly whatever the "
            f"response, so no residual shows the error there, and {kind} standard errors"
        )
        if power:
            raise RSMError(f"{cause} are undefined. Replicate such runs, or drop terms.")
        warn(f"{cause} are too small.")
    if power:
        residuals = residuals / (1 - solution.leverage) ** power
    scores = solution.orthonormal()
    scores *= residuals[:, None]
    if family == "hac":
        scores = _window_sums(scores, runs.order, lag)
    correction = math.sqrt(len(runs) / solution.df) if family in ("hc1", "hac") else 1.0
    return correction * solution.root @ triangle_of(scores).T, solution.df


def last_column_test(name: str, runs: Runs, solution: LeastSquares, kind: str) -> Test:
    """Test the last coefficient of a solution against its robust standard error."""
    variance = float(np.sum(sandwich(runs, solution, kind)[0][-1] ** 2))
    if not variance:
        raise RSMError("The runs that bear on this test have no residuals to judge it by.")
    return f_test(name, solution.coefficients[-1] ** 2 / variance, 1, solution.df, approximate=True)


def _read_kind(kind: str, n: int) -> tuple[str, int]:
    if kind in SANDWICHES:
        return kind, int(4 * (n / 100) ** (2 / 9))  # Newey and West (1994)
    if (lag := int(kind[3:])) >= n:
        raise RSMError(f"A lag of {lag} needs more than {n} runs. Use a shorter one, or 'hac'.")
    return "hac", lag


def _window_sums(scores: Floats, order: Ints, lag: int) -> Floats:
    """Rows whose cross products weight scores j runs apart by 1 - j / (lag + 1).

    That is the share of the windows of lag + 1 runs that hold both. A window changes only when a
    run enters or leaves it, so each distinct one stands once, weighted by how long it lasts.
    """
    times = np.concatenate([order, order + lag + 1])
    events = times.argsort(stable=True)
    sums = scores[events % len(order)]
    sums[events >= len(order)] *= -1
    np.cumsum(sums, axis=0, out=sums)
    lasts = np.diff(times[events], append=times.max())
    return sums[lasts > 0] * np.sqrt(lasts[lasts > 0] / (lag + 1))[:, None]
