"""A surface as plain numbers, from which a page's script predicts. `predict.js` reads them.

A polynomial with t intervals is given exactly. Any other surface is given as a Chebyshev series
that is fitted to its predictions, with the error that is left.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rsm.core.arrays import Bools, Floats
from rsm.core.factors.coding import Factors
from rsm.core.factors.kinds import Categorical, Discrete, Factor
from rsm.core.limits import require_within
from rsm.core.models.model import Model
from rsm.core.regions.constraints import Atom, Curve, Rule
from rsm.core.regions.region import Region
from rsm.fitting.data.transforms import (
    ArcsineTransform,
    LogitTransform,
    LogTransform,
    PowerTransform,
    Transform,
)
from rsm.fitting.gls.new_runs import new_run_variance
from rsm.fitting.gls.spread import Spread
from rsm.fitting.inference.estimates import t_quantile
from rsm.fitting.prediction.distribution import NewBlock, Prediction
from rsm.fitting.prediction.polynomial import Polynomial
from rsm.fitting.regression import Regression
from rsm.noise.kinds import Power

Numbers = dict[str, object]
"""What JSON can hold."""

LEVEL = 0.95
MAX_TERMS = 300
_LEAST_DF = 0.25
# A script draws a map of a series this long between two frames.
_MAX_SERIES, _MAX_DEGREE = 500, 20
_POINTS_PER_TERM, _CHECKS = 4, 200

Term = tuple[tuple[int, int], ...]
"""Each factor's position, with its degree or the number of its contrast."""


@dataclass(frozen=True, eq=False)
class Reach:
    """What a page can ask for: coded settings from `low` to `high`, in each of some blocks."""

    low: Floats
    high: Floats
    start: Floats
    blocks: Sequence[str | float | None] = (None,)


class Predictor(Protocol):
    """What an export asks of a surface."""

    @property
    def region(self) -> Region: ...
    @property
    def used(self) -> Bools: ...
    @property
    def polynomial(self) -> Polynomial | None: ...
    @property
    def new_block(self) -> NewBlock | None: ...
    @property
    def transform(self) -> Transform | None: ...
    def block_shift(self, block: str | float | None) -> tuple[float, Floats] | None: ...
    def original(self, fitted: Floats) -> Floats: ...
    def predict(self, coded: Floats, *, block: str | float | None = None) -> Prediction: ...


def any_surface(surface: Predictor, reach: Reach) -> Numbers:
    """The exact form if the surface's predictions show that it has one, and else a series."""
    points = _scattered(surface.region.factors, reach, 12)
    found, polynomial = surface.predict(points, block="mean"), surface.polynomial
    if polynomial and type(found) is Prediction and script_scale(surface) and found.median is None:
        pairs = [
            (found.mean, polynomial.mean(points)),
            (found.variance, polynomial.variance(points)),
            (found.run_variance, found.run_variance[0]),
            (np.append(found.df, found.run_df), found.df[0]),
        ]
        if all(np.allclose(a, b, 1e-9, 0, equal_nan=True) for a, b in pairs):
            return _exact(surface, polynomial, reach, found.df[0]) | _even_noise(found)
    return _series(surface, reach)


def follows_t(surface: Predictor, found: Prediction) -> bool:
    """Whether intervals are a t's, or those widened by censoring, on a scale the script knows."""
    return (type(found) is Prediction or hasattr(found, "below")) and script_scale(
        surface
    ) is not None


def script_scale(surface: Predictor) -> Numbers | None:
    """The transform for the script to undo, or None if the surface has a scale of another kind."""
    transform, probes = surface.transform or PowerTransform(1), np.array([-0.5, 0.5])
    known = isinstance(transform, PowerTransform | LogTransform | LogitTransform | ArcsineTransform)
    if known and np.array_equal(surface.original(probes), transform.inverse(probes)):
        return {"transform": vars(transform)}
    return None


def regression_form(surface: Predictor, fit: Regression, reach: Reach) -> Numbers:
    """The exact form of a regression, whose noise may have a structure."""
    assert surface.polynomial
    numbers = _exact(surface, surface.polynomial, reach, fit.estimates.df)
    if (looseness := getattr(fit.estimates, "looseness", None)) is not None:
        numbers["looseness"] = (fit.runs.basis.to_coded @ looseness[: len(fit.model)]).T.tolist()
    if fit.estimates.noise is not None:
        return numbers | _noise(fit, surface.polynomial)
    return numbers | _even_noise(surface.predict(reach.start[None]))


def _even_noise(found: Prediction) -> Numbers:
    return {"noise": {"within": _finite(found.run_variance[0]), "between": 0, "spreads": []}}


def _exact(surface: Predictor, polynomial: Polynomial, reach: Reach, df: float) -> Numbers:
    blocks: list[Numbers] = []
    for block in reach.blocks:
        new = surface.new_block if block is None else None
        shift, own = surface.block_shift(block) or (0, np.zeros(0))
        # A block's error is correlated with the coefficients', which adds a term in the model row.
        cross = 2 * polynomial.root @ own if np.any(own) and np.isfinite(own).all() else None
        blocks.append(
            {
                "shift": float(shift),
                "variance": _finite(float(own @ own)),
                "cross": None if cross is None else cross.tolist(),
                "newBlock": new and [_finite(each) for each in new],
            }
        )
    form = _polynomial_form(polynomial) | (script_scale(surface) or {})
    return form | {"blocks": blocks, "inverseDf": 1 / df if df else None}


def _polynomial_form(polynomial: Polynomial) -> Numbers:
    form = variance_form(polynomial.model, polynomial.root)
    return form | {"coefficients": polynomial.coefficients.tolist()}


def variance_form(model: Model, root: Floats) -> Numbers:
    """A model's terms, and a root of the covariance of their coefficients if that is known."""
    require_within("terms for the profiler", len(model), MAX_TERMS)
    known = np.isfinite(root).all()
    return {
        "terms": model.entries,
        "root": np.asarray(np.linalg.qr(root.T, mode="r")).tolist() if known else None,
    }


def coding(factor: Factor) -> Numbers:
    """The line from coded to natural settings. A categorical factor's is its level's number."""
    if isinstance(factor, Categorical):
        middle = (len(factor.levels) - 1) / 2
        return {"center": middle, "half": middle, "levels": len(factor.levels)}
    center, half = factor.line
    return {"center": center, "half": half, "log": factor.is_log}


def _limit(limit: Atom | Rule) -> Numbers:
    if isinstance(limit, Rule):
        return {"need": limit.need, "parts": [_limit(part) for part in limit.parts]}
    if isinstance(limit, Curve):
        return {"steps": limit.expression.steps}
    return {"row": limit.row.tolist(), "bound": limit.bound, "when": limit.when}


def limits(region: Region) -> Numbers:
    """What decides whether a region contains a point."""
    grid = region.grid
    return {
        "low": region.low.tolist(),
        "high": region.high.tolist(),
        "radius": _finite(region.radius),
        "radial": region.radial.nonzero()[0].tolist(),
        "limits": [_limit(each) for each in region.limits],
        "grid": grid
        and {
            "settings": [each.tolist() for each in grid.settings],
            "nodes": [",".join(map(str, node)) for node in grid.nodes.T.tolist()],
        },
    }


def t_series() -> Numbers:
    """A script has no t distribution: log t is smooth in 1 / df, so a series stands in for it."""
    series = np.polynomial.chebyshev.chebinterpolate(
        lambda x: np.log(t_quantile(2 * _LEAST_DF / (x + 1), LEVEL)), 80
    )
    return {"series": series.tolist(), "leastDf": _LEAST_DF}


def _series(surface: Predictor, reach: Reach) -> Numbers:
    factors, polynomial = surface.region.factors, surface.polynomial
    terms = _series_terms(factors, surface.used)
    count = _POINTS_PER_TERM * len(terms) + 20
    points = np.vstack([reach.start, _scattered(factors, reach, count + _CHECKS)])
    basis, form = _series_basis(factors, reach, terms, points), {}
    if polynomial and len(polynomial.model) <= MAX_TERMS and np.isfinite(polynomial.root).all():
        # Its own mean and variance take up most of the shape, in any number of factors.
        basis = np.column_stack([basis, polynomial.mean(points), polynomial.variance(points)])
        form = _polynomial_form(polynomial)
    found = [surface.predict(points, block=block) for block in reach.blocks]
    wanted = np.array([[f.mean, *f.interval(LEVEL), *f.run_interval(LEVEL)] for f in found])
    original: Callable[[Floats], Floats] = surface.original
    if (scale := script_scale(surface)) is None:
        wanted, original, scale = surface.original(wanted), np.asarray, {"transform": None}
    mean, lower, upper = wanted[:, :1], wanted[:, 1::2], wanted[:, 2::2]
    # The square of an interval's half-width is smooth where the half-width has a kink.
    with np.errstate(invalid="ignore"):
        smooth = np.hstack([mean, (lower + upper) / 2, ((upper - lower) / 2) ** 2])
    known = np.isfinite(smooth).all(axis=2)
    weights = np.r_[1e4, np.ones(count), np.zeros(_CHECKS)][:, None]  # the start is all but exact
    sizes = np.abs(basis).max(axis=0) + 1e-300
    targets = np.where(known[..., None], smooth, 0).reshape(-1, len(points)).T
    solved = np.linalg.lstsq(weights * basis / sizes, weights * targets, rcond=1e-12)[0].T / sizes
    fitted = (solved @ basis.T).reshape(smooth.shape)
    half = np.sqrt(np.maximum(fitted[:, 3:], 0))
    shown = np.hstack([fitted[:, :1], fitted[:, 1:3] - half, fitted[:, 1:3] + half])
    with np.errstate(invalid="ignore"):
        errors = np.abs(original(shown) - original(np.hstack([mean, lower, upper])))
    inside = surface.region.contains(points)
    errors = errors[..., inside if inside.sum() > _CHECKS / 10 else slice(None)]
    rows = zip(solved.tolist(), known.ravel(), strict=True)
    columns = [row if is_known else None for row, is_known in rows]
    return (
        form
        | scale
        | {
            "series": {
                "terms": terms,
                "low": reach.low.tolist(),
                "high": reach.high.tolist(),
                "blocks": [columns[i : i + 5] for i in range(0, len(columns), 5)],
            },
            # Doubled, since a sample misses the worst point.
            "error": 2 * float(errors[np.isfinite(errors)].max(initial=0)),
        }
    )


def _series_terms(factors: Factors, used: Bools) -> list[Term]:
    """Every product up to the highest degree that fits. A contrast is of degree 1."""
    terms: dict[Term, None] = {(): None}
    last = list(terms)
    for degree in range(_MAX_DEGREE):
        grown: dict[Term, None] = {}
        for term in map(dict, last):
            for j in used.nonzero()[0].tolist():
                steps = [term.get(j, 0) + 1]
                if isinstance(factor := factors[j], Categorical):
                    steps = [] if j in term else list(range(1, len(factor.levels)))
                grown |= dict.fromkeys(tuple(sorted((term | {j: e}).items())) for e in steps)
        if degree and len(terms) + len(grown) > _MAX_SERIES:
            break
        terms, last = terms | grown, list(grown)
    require_within("terms for the profiler", len(terms), _MAX_SERIES)
    return list(terms)


def _series_basis(factors: Factors, reach: Reach, terms: list[Term], points: Floats) -> Floats:
    spans = np.where(reach.high > reach.low, reach.high - reach.low, 1)
    angles = np.arccos(np.clip(2 * (points - reach.low) / spans - 1, -1, 1))
    basis = np.ones((len(terms), len(points)))
    for row, term in zip(basis, terms, strict=True):
        for j, e in term:
            if isinstance(factor := factors[j], Categorical):
                row *= factor.index(points[:, j]) == e
            else:
                row *= np.cos(e * angles[:, j])
    return basis.T


def _scattered(factors: Factors, reach: Reach, count: int) -> Floats:
    """Settings that crowd toward the ends, as a series needs. They are the same on every call."""
    rng, mixture = np.random.default_rng(0), factors.mixture
    points = reach.low + (reach.high - reach.low) * rng.beta(0.5, 0.5, (count, len(factors)))
    for j, factor in enumerate(factors):
        if isinstance(factor, Categorical | Discrete):
            points[:, j] = rng.choice(factor.coded_levels, count)
    if mixture.any():  # move each blend toward the bounds that bring it to its total
        blends = points[:, mixture]
        gaps = 1 - blends.sum(axis=1, keepdims=True)
        room = np.where(gaps > 0, reach.high[mixture], reach.low[mixture]) - blends
        points[:, mixture] = blends + room * gaps / room.sum(axis=1, keepdims=True)
    return points


def _noise(fit: Regression, polynomial: Polynomial) -> Numbers:
    """The variance of a new run at the first run's settings, and how it changes from there."""
    small, noise = fit.estimates.small_sample, fit.estimates.noise
    assert noise is not None
    at, first = (small or noise).at, fit.runs.coded[:1]
    mean, weight = (
        polynomial.mean(first),
        1 if fit.runs.weights is None else fit.runs.weights.mean(),
    )
    # A run of infinite weight has only the variance of its random groups.
    (between, group_slopes), (total, slopes) = (
        new_run_variance(at, fit.factors, first, mean, {}, np.array([each]), 1)
        for each in (math.inf, weight)
    )
    within = total[0] - between[0]
    directions = small.uncertainty if small else np.zeros((slopes.shape[1], 0))
    spreads, start = [], 0
    for spread in at.likelihood.model.spreads:
        own = slice(start, start := start + len(spread.origin))
        if (rows := spread.rows(fit.factors, first, mean, {})) is not None:
            change = {
                "origin": (rows[0] * spread.unit + spread.center).tolist(),
                "gains": (2 * at.theta[own] / spread.unit).tolist(),
                "rates": (2 * directions[1:][own].T / spread.unit).tolist(),
            }
            spreads.append(_covariate(spread, fit.factors) | change)
    parts = {"within": _finite(within), "between": _finite(between[0]), "spreads": spreads}
    if small is None:
        return {"noise": parts}
    return {
        "noise": parts,
        "smallSample": {
            "root": (fit.runs.basis.to_coded @ small.plain_root[: len(fit.model)]).T.tolist(),
            "slopes": small.slopes.tolist(),
            "shortfall": None if small.shortfall is None else small.shortfall.tolist(),
            "groupRates": (group_slopes[0] @ directions).tolist(),
            "withinRates": ((slopes - group_slopes)[0] @ directions / (within or 1)).tolist(),
            "leastDf": 0 if at.likelihood.model.groupings else 1,
        },
    }


def _covariate(spread: Spread, factors: Factors) -> Numbers:
    j = None if spread.by_fitted else factors.position(spread.name)
    if j is not None and isinstance(spread.coding, Categorical):
        return {
            "factor": j,
            "form": "groups",
            "groups": factors[j].encode(spread.coding.levels).tolist(),
        }
    form = "log" if isinstance(spread.kind, Power) else "coded" if spread.coding else "natural"
    return {"factor": j, "form": form}


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
