"""Tests of least-squares residuals, on arrays."""

import math

import numpy as np
from scipy import special

from rsm.core.arrays import Floats, Ints, chunks, row_lengths
from rsm.core.errors import NotEstimableError, RSMError
from rsm.fitting.inference.estimates import Test, f_test
from rsm.fitting.least_squares.qr import LeastSquares, solve

MAX_EXACT_RUNS = 300  # for Durbin-Watson, which needs eigenvalues of a matrix of that order
MAX_SHAPIRO_RUNS = 5_000  # as far as Royston's p-value reaches
_END_WEIGHTS = (
    (-2.706056, 4.434685, -2.07119, -0.147981, 0.221157, 0),
    (-3.582633, 5.682633, -1.752461, -0.293762, 0.042981, 0),
)


def breusch_pagan(residuals: Floats, columns: Floats, *, studentize: bool = True) -> Test:
    """Test whether the squared residuals follow the (n, m) columns, which hold no constant.

    Koenker's studentized form does not assume normal errors; the original form does.
    """
    squares = residuals**2 / np.mean(residuals**2) - 1
    variance = float(np.mean(squares**2)) if studentize else 2.0
    columns = columns - columns.mean(axis=0)
    found = solve(np.column_stack([columns, squares]), ["the spread"] * columns.shape[1])
    explained = float(np.sum((columns @ found.coefficients) ** 2))
    statistic = explained / variance if variance > 1e-20 else 0.0  # residuals all of one size
    return f_test("Breusch-Pagan", statistic / columns.shape[1], columns.shape[1], math.inf)


def durbin_watson(solution: LeastSquares, order: Ints) -> tuple[float, float]:
    """The statistic, and the chance of one so small if the errors are independent and normal.

    `order` says when each run was made. The chance is exact up to `MAX_EXACT_RUNS`, and then
    comes from the beta distribution with the exact mean and variance.
    """
    sequence, n, m = order.argsort(), len(order), solution.df
    statistic = float(np.sum(np.diff(solution.residuals[sequence]) ** 2)) / solution.sum_sq
    if n <= MAX_EXACT_RUNS:
        columns = solution.orthonormal(sequence)
        steps = np.diff(np.linalg.qr(columns, mode="complete")[0][:, n - m :], axis=0)
        return statistic, chance_negative(np.linalg.eigvalsh(steps.T @ steps) - statistic)
    inner, last, bends = np.zeros((n - m, n - m)), np.zeros(n - m), 0.0
    for rows in chunks(n - 1, 4 * (n - m)):
        steps = np.diff(solution.orthonormal(sequence[rows.start : rows.stop + 1]), axis=0)
        inner += steps.T @ steps
        # The squared changes from each step to the next, with a step of 0 before and after all.
        bends -= 2 * (np.einsum("ij,ij->", steps[1:], steps[:-1]) + steps[0] @ last)
        last = steps[-1]
    bends += 2 * np.trace(inner)
    mean = (2 * n - 2 - np.trace(inner)) / m
    variance = 2 * (6 * n - 8 - 2 * bends + np.sum(inner**2) - m * mean**2) / (m * (m + 2))
    size = mean * (4 - mean) / variance - 1
    return statistic, float(special.betainc(size * mean / 4, size * (1 - mean / 4), statistic / 4))


def chance_negative(weights: Floats) -> float:
    """The chance that a weighted sum of squared standard normals is below zero.

    Its moment generating function is inverted along a line through the saddle point, where
    nothing cancels, so that even a tiny chance keeps its digits.
    """
    if weights.min() > -1e-13 or weights.max() < 1e-13:
        return 0.5 if np.abs(weights).max() < 1e-13 else float(weights.min() < -1e-13)
    weights = weights / -weights.min()

    def log_height(s: np.ndarray) -> np.ndarray:
        return -np.log(1 + s[:, None] * weights).sum(axis=1) / 2 - np.log(s)

    trials = special.expit(np.linspace(-8, 8, 65))
    saddle = trials[log_height(trials).argmin()]
    width = (saddle**-2 + np.sum((weights / (1 + saddle * weights)) ** 2) / 2) ** -0.5
    step = 0.08
    u = np.arange(step / 2, 30 + 60 / len(weights), step)
    # In polar form, since a complex logarithm takes far longer.
    rise = width * np.sinh(u)
    slopes = rise[:, None] * (weights / (1 + saddle * weights))
    sizes = np.log1p(slopes**2).sum(axis=1) / 4 + np.log1p((rise / saddle) ** 2) / 2
    angles = np.arctan(slopes).sum(axis=1) / 2 + np.arctan(rise / saddle)
    heights = np.exp(log_height(np.array([saddle])) - sizes) * np.cos(angles)
    return float(np.clip(heights @ np.cosh(u) * width * step / math.pi, 0, 1))


def added_columns(
    name: str, solution: LeastSquares, columns: Floats, response: Floats | None = None
) -> Test:
    """The F test that more columns explain none of the residuals, or those of another response."""
    count, df = columns.shape[1], solution.df - columns.shape[1]
    if df < 1:
        raise RSMError(f"{name} needs more than {count} residual degrees of freedom.")
    outside = solution.outside(columns)
    if (row_lengths(outside.T) <= 1e-8 * row_lengths(columns.T)).any():
        raise NotEstimableError(f"{name} cannot be told from the model's own terms.")
    residuals = solution.residuals if response is None else solution.outside(response)[:, 0]
    larger = solve(np.column_stack([outside, residuals]), [name] * count)
    gain = max(float(residuals @ residuals) - larger.sum_sq, 0.0)
    ratio = gain / count / (larger.sum_sq / df) if larger.sum_sq else math.inf
    return f_test(name, ratio, count, df, sum_sq=gain, error_sum_sq=larger.sum_sq)


def breusch_godfrey(solution: LeastSquares, order: Ints, lags: int) -> Test:
    """The F test that the residuals of the last few runs do not predict the next one.

    Where there is no such run, at the start or at a gap in `order`, its residual is taken as 0.
    """
    sequence = order.argsort()
    wanted = order[:, None] - np.arange(1, lags + 1)
    found = sequence[order[sequence].searchsorted(wanted)]
    earlier = np.where(order[found] == wanted, solution.residuals[found], 0.0)
    return added_columns("Breusch-Godfrey", solution, earlier)


def shapiro_wilk(residuals: Floats) -> tuple[float, float]:
    """The statistic W and its p-value; of evenly spaced runs, past `MAX_SHAPIRO_RUNS`.

    The polynomials are Royston's (1992, Statistics and Computing, 2, 117-119). SciPy has the
    same test, but takes far longer to import than a fit takes to check and print.
    """
    sample = np.sort(residuals[:: math.ceil(len(residuals) / MAX_SHAPIRO_RUNS)])
    if (n := len(sample)) < 4 or not np.ptp(sample):
        raise RSMError("Shapiro-Wilk needs at least 4 residuals that are not all equal.")
    scores = special.ndtri((np.arange(n) + 0.625) / (n + 0.25))
    weights, ends = scores / np.linalg.norm(scores), 1 + (n > 5)
    for i, polynomial in enumerate(_END_WEIGHTS[:ends]):
        weights[[i, -1 - i]] += np.polyval(polynomial, n**-0.5) * np.array([-1, 1])
    inner = weights[ends:-ends]
    inner *= math.sqrt(1 - 2 * np.sum(weights[:ends] ** 2)) / np.linalg.norm(inner)
    statistic = float(np.corrcoef(weights, sample / np.ptp(sample))[0, 1] ** 2)
    size = math.log(max(1 - statistic, 1e-300))
    if n < 12:
        size = -math.log(max(0.459 * n - 2.273 - size, 1e-300))
        mean = np.polyval([-0.0006714, 0.025054, -0.39978, 0.544], n)
        log_spread = np.polyval([-0.0020322, 0.062767, -0.77857, 1.3822], n)
    else:
        mean = np.polyval([0.0038915, -0.083751, -0.31082, -1.5861], math.log(n))
        log_spread = np.polyval([0.0030302, -0.082676, -0.4803], math.log(n))
    return statistic, float(special.ndtr((mean - size) / math.exp(log_spread)))


def bonferroni(studentized: Floats, df: float) -> Floats:
    """For each run, a bound on the chance that any externally studentized residual is so large."""
    sizes, chances = np.abs(studentized), np.ones(len(studentized))
    far = ~(sizes < -special.ndtri(0.5 / max(len(sizes), 1)))  # a t's tail is more than a normal's
    chances[far] = np.minimum(2 * len(sizes) * special.stdtr(df, -sizes[far]), 1.0)
    return chances
