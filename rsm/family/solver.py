"""Fits and tests of independent runs, for many responses at once. Those are on the first axis.

A fit is a batch of one, so simulated power is that of the very test that the fit makes.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rsm.core.arrays import Bools, Floats, Ints
from rsm.family.kinds import Family

_MOST_STEPS = 500
_TOLERANCE = 1e-6  # of the last step, in standard errors
LONGEST_STEP = 3.0  # in eta
_RUNAWAY = 1e-2  # a step this long in eta that gains nothing is on its way to infinity
_PLAIN_STEPS = 4
SPREAD_ROUNDS = 2
LEAST_SPARE = 0.9  # df within random groups, below which extra spread is left to them
_LEAST_DF = 4
# A run that expects this many events counts half in the estimate of extra spread. That is about
# the best weight for clusters of three (benchmarks/families.py).
_HALF_SAY = 2.0
# Extra spread may multiply every run's variance, or move eta from run to run, which counts most
# where events are many. Few runs cannot tell which. This share of the second kind keeps coverage
# under either (benchmarks/families.py).
_ON_ETA = 0.75


class Solution(NamedTuple):
    """For each response: the coefficients, the inverse information, and whether they settled."""

    coefficients: Floats
    inverses: Floats
    converged: Bools


class ExtraSpread(NamedTuple):
    """How runs vary beyond their family: each by the factor `of`, times `scale`.

    Attributes
    ----------
    scale, df : ndarray, shape (B, 1)
        The df are infinite where the family's own spread is taken.
    even, on_eta : ndarray, shape (B, 1)
        An extra variance in proportion to the family's, and a variance of eta between runs.
    """

    scale: Floats
    df: Floats
    even: Floats
    on_eta: Floats

    def of(self, family: Family, eta: Floats, sizes: Floats) -> Floats:
        """The factor on each run's variance, without the `scale`."""
        extra = self.even + self.on_eta * sizes * family.weight(eta)
        return 1 + extra * family.room_for_spread(sizes)


_OWN = np.array([1, np.inf, 0, 0])[:, None, None]
OWN_SPREAD = ExtraSpread(*_OWN.ravel())
"""That of the family alone."""


class Batch(NamedTuple):
    """The fits of (B, n) `observed` shares or rates. `sizes` are what extra spread leaves."""

    family: Family
    matrix: Floats
    observed: Floats
    sizes: Floats
    solution: Solution
    spread: ExtraSpread


def estimate(
    family: Family, matrix: Floats, responses: Floats, sizes: Floats, tolerance: float = _TOLERANCE
) -> Batch:
    """Fit (B, n) responses of runs that have these (n,) trials or exposures."""
    observed, df = responses / sizes, len(matrix) - matrix.shape[1]
    left = sizes + 0 * observed
    eta: Floats = family.start(responses, sizes)
    weighted = matrix.T * (sizes * family.weight(eta))[:, None]
    start = np.matvec(_inverse(weighted @ matrix), np.matvec(weighted, eta))
    found = solve(family, matrix, observed, left, start, tolerance=tolerance)
    spread = ExtraSpread._make(_OWN.repeat(len(observed), axis=1))
    if family.dispersion == "pearson":
        squares = pearson_squares(family, observed, found.coefficients @ matrix.T, sizes)
        scale = squares.sum(axis=1, keepdims=True) / (df or np.nan)
        spread = spread._replace(scale=scale, df=np.full(scale.shape, float(df)))
    automatic = family.dispersion == "auto" and df > 0 and family.estimates_spread(sizes)
    wide: Ints = found.converged.nonzero()[0]
    for turn in range(SPREAD_ROUNDS * automatic):
        eta = found.coefficients[wide] @ matrix.T
        spare = 1 - leverages(matrix, left[wide] * family.weight(eta), found.inverses[wide])
        extra = extra_spread(family, observed[wide], eta, sizes, spare)
        left[wide] = sizes / extra.of(family, eta, sizes)
        for whole, own in zip(spread, extra, strict=True):
            whole[wide] = own
        if not len(wide := wide if turn else wide[extra.even[:, 0] > 0]):
            break
        given = observed[wide], left[wide], found.coefficients[wide]
        for kept, new in zip(found, solve(family, matrix, *given, None, tolerance), strict=True):
            kept[wide] = new
    return Batch(family, matrix, observed, left, found, spread)


def leverages(matrix: Floats, weights: Floats, inverses: Floats) -> Floats:
    """Each weighted run's, from the inverse information."""
    return np.asarray(weights * np.einsum("bji,ji->bi", inverses @ matrix.T, matrix.T))


def pearson_squares(family: Family, observed: Floats, eta: Floats, sizes: Floats) -> Floats:
    """Each run's squared residual, over the family's variance."""
    score, weight = family.score(observed, eta)
    return sizes * score**2 / weight


def extra_spread(
    family: Family, observed: Floats, eta: Floats, sizes: Floats, spare: Floats
) -> ExtraSpread:
    """Williams (1982): the amount at which Pearson's squares match their `spare` df, 1 - leverage.

    A run that expects few events nearly always shows too little spread, and now and then far too
    much. So each has a say, and gives df, only as far as it expects events.
    """
    events, room = sizes * family.weight(eta), family.room_for_spread(sizes)
    usual = events.mean(axis=1, keepdims=True)
    share = _ON_ETA * usual / (usual + 1)  # rare events would not show a moving eta
    shape, say = room * (1 - share + share * events / usual), room * events / (events + _HALF_SAY)
    squares = say * pearson_squares(family, observed, eta, sizes)
    expected, df = np.vecdot(say, spare)[:, None], spare.sum(axis=1, keepdims=True)
    # Where only single trials are spare, nothing shows the spread.
    expected[expected <= 1e-9 * say.sum(axis=1, keepdims=True)] = np.inf
    amount, ratio = 0 * usual, squares.sum(axis=1, keepdims=True) / expected
    for _ in range(_PLAIN_STEPS * (ratio > 1).any()):  # Newton's, on the nearly straight reciprocal
        parts = squares / (factors := 1 + amount * shape)
        total = parts.sum(axis=1, keepdims=True)
        slope = (parts * shape / factors).sum(axis=1, keepdims=True) + 1e-300
        amount = np.maximum(amount + (total / expected - 1) * total / slope, 0)
    even = (1 - share) * amount
    fewer = np.vecdot(spare, events / (events + 2 * even))[:, None]
    fewer = np.maximum(fewer, np.minimum(df, _LEAST_DF)).round(1)
    df = np.where(amount > 0, fewer, _floored_df(ratio, df))
    return ExtraSpread(np.ones(df.shape), df, even, share * amount / usual)


def _floored_df(ratio: Floats, df: Floats) -> Floats:
    """The df that go with a dispersion of 1, where Pearson's estimate is the smaller `ratio`.

    They make a 95% interval the wider of two: that of the family, and that of the estimate.
    """
    from scipy.special import ndtri, stdtridf, stdtrit

    t = stdtrit(df, 0.975) * np.sqrt(np.minimum(ratio, 1))
    found, wider = np.full(t.shape, np.inf), t > 1.001 * ndtri(0.975)
    found[wider] = stdtridf(0.975, t[wider]).round(1)
    return found


def solve(
    family: Family,
    matrix: Floats,
    observed: Floats,
    sizes: Floats,
    start: Floats,
    held: Floats | None = None,
    tolerance: float = _TOLERANCE,
) -> Solution:
    """Fisher scoring, with Firth's (1993) adjustment where the family asks for it.

    Where (B, k, p) combinations are `held` as they start, a bias-reduced family maximizes the
    likelihood times Jeffreys' prior for the whole matrix. For logit and log that is the same.
    """
    columns, count, width = matrix.T, *start.shape
    found = Solution(np.empty(start.shape), np.empty((count, width, width)), np.empty(count, bool))
    tilt = family.bend if held is None else family.log_weight_slope
    going, coefficients = np.arange(count), start
    last = [start, stride := np.ones(count)]
    for turn in range(_MOST_STEPS):
        eta = coefficients @ columns
        scores, weights = family.score(observed, eta)
        scores, weights = scores * sizes, weights * sizes
        curvatures = family.curvature(scores, weights)
        inverse = _inverse((columns * curvatures[:, None]) @ matrix)
        if family.bias_reduced:
            scores += leverages(matrix, weights, inverse) * tilt(eta) / 2
        gradient = scores @ matrix
        step = np.matvec(inverse, gradient)
        if held is not None:
            across = inverse @ held[going].mT
            step -= np.matvec(across @ _inverse(held[going] @ across), np.matvec(held[going], step))
        gain, length = np.vecdot(step, gradient), np.abs(step @ columns).max(axis=1)
        moving = (gain > tolerance**2) & (length > 1e-12)
        if (left := np.count_nonzero(moving) * (turn < _MOST_STEPS - 1)) < len(going):
            if curvatures is not weights:
                inverse = _inverse((columns * weights[:, None]) @ matrix)
            ends = Solution(coefficients + step, inverse, (length < _RUNAWAY) & ~moving)
            if not left and len(going) == count:
                return ends
            for whole, own in zip(found, ends, strict=True):
                whole[going] = own
            if not left:
                break
            state = going, coefficients, observed, sizes, stride, step, gain, length, gradient
            going, coefficients, observed, sizes, stride, step, gain, length, gradient, *last = (
                each[moving] for each in (*state, *last)
            )
        if turn >= _PLAIN_STEPS:  # scoring creeps or swings: Barzilai and Borwein's secant step
            kept, most = np.vecdot(last[0], gradient) / last[1], 1.0 + (length.max() < 0.1)
            stride = np.minimum(np.maximum(stride / np.maximum(1 - kept, 0.5), 0.02), most)
        stride = np.minimum(stride, LONGEST_STEP / length)
        coefficients, last = coefficients + stride[:, None] * step, [step, gain]
    return found


_identity = lru_cache(maxsize=4)(np.eye)


def _inverse(information: Floats) -> Floats:
    # For one small matrix, NumPy's wrapper takes longer than the algebra.
    if len(information) == 1 and information.size:
        from scipy.linalg import lapack

        _, inverse, failed = lapack.dposv(information[0], _identity(information.shape[1]))
        if not failed:
            return np.asarray(inverse[None])
    try:
        return np.linalg.inv(information)
    except np.linalg.LinAlgError:  # some estimate is on its way to infinity
        return np.linalg.pinv(information, hermitian=True)


def likelihood_ratios(batch: Batch, contrasts: Floats, tolerance: float = _TOLERANCE) -> Floats:
    """The rise in scaled deviance when combinations of the coefficients are held at 0.

    They are (k, p) for all responses, or (m, k, p) for m tests of one. With bias reduction the
    deviance is the penalized one of Heinze and Schemper (2002).
    """
    family, matrix, observed, sizes, found, spread = batch

    def lowest(start: Floats, held: Floats | None) -> Floats:
        if held is not None:
            same = np.ones((len(start), 1))
            held = np.broadcast_to(held, (len(start), *held.shape[-2:]))
            start = solve(family, matrix, same * observed, same * sizes, start, held, tolerance)[0]
        eta = start @ matrix.T
        deviance = np.vecdot(sizes, family.deviance(observed, eta))
        if not family.bias_reduced:
            return deviance
        information = (matrix.T * (sizes * family.weight(eta))[:, None]) @ matrix
        return deviance - np.linalg.slogdet(information)[1]

    # The start keeps as near to the full fit as the hypothesis allows.
    across = np.linalg.solve(matrix.T @ matrix, contrasts.mT)
    back = across @ np.linalg.solve(contrasts @ across, contrasts)
    start = found.coefficients - np.matvec(back, found.coefficients)
    at_peak = not family.bias_reduced or family.link in ("logit", "log")
    rise = lowest(start, contrasts) - lowest(
        found.coefficients, None if at_peak else np.zeros((0, matrix.shape[1]))
    )
    with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit
        return np.maximum(rise, 0) / spread.scale[:, 0]


def p_values(batch: Batch, contrasts: Floats, tolerance: float = _TOLERANCE) -> Floats:
    """Of the `likelihood_ratios`: by chi-square, or by F where the spread is estimated."""
    from scipy.special import chdtrc, fdtrc

    rises, df = likelihood_ratios(batch, contrasts, tolerance), len(contrasts)
    known = np.isinf(error_df := batch.spread.df[:, 0])
    scaled = fdtrc(df, np.where(known, 1, error_df), rises / df)
    return np.asarray(np.where(known, chdtrc(df, rises), scaled))
