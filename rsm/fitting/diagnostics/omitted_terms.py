"""The search of the residuals for terms that the model lacks."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from rsm.core.arrays import Floats, chunks, row_lengths
from rsm.core.errors import RSMError
from rsm.core.estimability import aliased_columns
from rsm.core.factors.kinds import Categorical
from rsm.core.models.model import Model, as_model
from rsm.fitting.diagnostics.lack_of_fit import center_runs
from rsm.fitting.inference.estimates import LEVEL, f_test
from rsm.fitting.least_squares.qr import LeastSquares, solve, triangle_of
from rsm.fitting.least_squares.sandwich import last_column_test
from rsm.fitting.regression import Regression

_MOST_STEPS = 10
_MANY_RUNS = 500
_MOST_CANDIDATES = 1_000
_MOST_CELLS = 20_000_000
_NEW = 1e-6  # the share of a column that must lie outside the model


class Omitted(NamedTuple):
    """The columns that explain most of the residuals. The p-value allows for the search."""

    terms: Model
    statistic: float
    p_value: float


def search(fit: Regression) -> Omitted:
    """Look among the terms up to the second order, and then among those up to the third."""
    base, found, size = _base(fit), [], 0
    weighed = _rows(fit.predictor.model)  # by whatever chose the model's terms
    for candidates in filter(len, _candidates(fit)):
        outside, residuals = _beyond(fit, base, candidates)
        kept = _distinct(outside)
        kept = [j for j in kept if tuple(candidates.exponents[j].tolist()) not in weighed]
        if len(kept) > size and base.df > 1 and not base.is_exact:
            size = len(kept)
            found.append(_forward(fit, base, candidates.select(kept), outside[:, kept], residuals))
    if not found:
        raise RSMError("The runs cannot test any further term up to the third order.")
    best = min(found, key=lambda each: each.p_value)
    return best._replace(p_value=min(1.0, len(found) * best.p_value))


def _base(fit: Regression) -> LeastSquares:
    """The fit, with any curvature at the center set apart: no one square can be blamed for it."""
    runs = fit.runs
    with suppress(RSMError):
        if fit.df_residual:
            columns = np.column_stack([runs.matrix, center_runs(runs), runs.observed])
            return solve(fit.whiten(columns), [*runs.names, "center"])
    return fit.least_squares("A check")


def _candidates(fit: Regression) -> Iterator[Model]:
    """The terms to try: the simplest first, then those whose factors do the most alone."""
    own, strength = _rows(fit.model), strengths(fit)
    for name, degree in (("quadratic", 2), ("cubic", 3)):
        count = math.comb(int((~fit.runs.covariates).sum()) + degree, degree)
        if not 1 < count <= _MOST_CANDIDATES or count * len(fit.runs) > _MOST_CELLS:
            return
        larger = _named(fit, name)
        powers = larger.powers
        order = np.lexsort([-(powers @ np.log(strength)), powers.max(axis=1), powers.sum(axis=1)])
        rows = map(tuple, larger.exponents[order].tolist())
        yield larger.select(
            [i for i, row in zip(order, rows, strict=True) if row not in own and any(row)]
        )


def strengths(fit: Regression) -> Floats:
    """For each factor, the largest standardized main effect. It is never quite zero."""
    solution, powers = fit.least_squares("A check"), fit.model.powers
    sizes = np.abs(solution.coefficients) / np.linalg.norm(solution.root, axis=1)
    mains = powers * (powers.sum(axis=1) == 1)[:, None] * sizes[: len(powers), None]
    return mains.max(axis=0) + 1e-300


def _named(fit: Regression, name: str) -> Model:
    return as_model(name, fit.factors, compress(fit.factors.names, fit.runs.covariates))


def _beyond(fit: Regression, base: LeastSquares, candidates: Model) -> tuple[Floats, Floats]:
    """The share of each column that lies outside the model, and the residuals.

    Only their inner products matter, so many runs give way to a few rows that have the same.
    """
    coded, count = fit.runs.coded, len(candidates)
    if len(coded) <= max(_MANY_RUNS, count) or base.is_exact:
        columns = fit.whiten(candidates.matrix(coded))
        return base.outside(columns) / (row_lengths(columns.T) + 1e-300), base.residuals
    plain = fit.estimates.noise is None and fit.runs.weights is None  # so rows can go in parts
    own, inside = np.zeros((count, count)), np.zeros((count, len(base.root)))
    along = np.zeros(count)
    for part in chunks(len(coded), count) if plain else [slice(None)]:
        columns = fit.whiten(candidates.matrix(coded[part]))
        own += columns.T @ columns
        inside += columns.T @ base.matrix[part]
        along += base.residuals[part] @ columns
    inside, lengths = inside @ base.root, np.sqrt(own.diagonal()) + 1e-300
    products, size = np.eye(count + 1), math.sqrt(base.sum_sq)
    products[:-1, :-1] = (own - inside @ inside.T) / np.outer(lengths, lengths)
    products[-1, :-1] = products[:-1, -1] = along / (size * lengths)
    values, vectors = np.linalg.eigh(products)
    rows = (vectors * np.sqrt(values * (values > _NEW**2))).T
    return rows[:, :-1], size * rows[:, -1]


def _distinct(outside: Floats) -> list[int]:
    """The columns that add something, and of those that are aliased, the first."""
    left = np.linalg.norm(outside, axis=0)
    kept = np.flatnonzero(left > _NEW)
    unit = outside[:, kept] / left[kept]
    return kept[~np.triu(np.abs(unit.T @ unit) > 1 - 1e-9, 1).any(axis=0)].tolist()


def _forward(
    fit: Regression, base: LeastSquares, candidates: Model, columns: Floats, residuals: Floats
) -> Omitted:
    """Add the best column at each step, and judge each set against all sets of its size.

    Several missing terms would hide each other from a test of one. The set of k has the share
    1 / (k (k + 1)) of the level; what is left of it goes to the last.
    """
    count, known = len(candidates), fit.estimates.known_scale
    columns, picked, path = columns / np.linalg.norm(columns, axis=0), [], []
    # With few residuals left, some set of terms fits them all by luck.
    steps = max(1, min(_MOST_STEPS, base.df // 2, base.df - 3))
    least = _rounding_variance(fit)
    for k in range(1, steps + 1):
        lengths = np.linalg.norm(columns, axis=0)
        if lengths.max() < _NEW:
            break
        gains = np.abs(residuals @ columns) / np.maximum(lengths, _NEW) * (lengths >= _NEW)
        best = gains >= gains.max() * (1 - 1e-9)  # of equals the first, even where all gain 0
        picked.append(j := int((best & (lengths >= _NEW)).argmax()))
        unit = columns[:, j] / max(lengths[j], _NEW)
        residuals, columns = (
            residuals - unit * (unit @ residuals),
            columns - np.outer(unit, unit @ columns),
        )
        left = max(float(residuals @ residuals), 1e-28 * base.sum_sq, least * (base.df - k))
        variance, df = (1.0, math.inf) if known else (left / (base.df - k), base.df - k)
        test = f_test("", max(base.sum_sq - left, 0) / k / variance, k, df)
        own = f_test("", gains[j] ** 2 / variance, 1, df).p_value * (count - k + 1)
        path.append((test.p_value * math.comb(count, k) * k * (k + 1), test.statistic, own))
    chances, statistics, owns = np.array(path).T
    chances[-1] /= len(path) + 1
    if kind := fit.estimates.sandwich:  # only the first step, by its own robust error
        first = fit.whiten(candidates.select(picked[:1]).matrix(fit.runs.coded))
        larger = solve(np.column_stack([base.matrix, first, base.residuals]))
        test = last_column_test("", fit.runs, larger, kind)
        return Omitted(candidates.select(picked[:1]), test.statistic, count * test.p_value)
    best = size = int(chances.argmin())
    while size and owns[size] > LEVEL * count:  # a term that is idle even by itself
        size -= 1
    while size + 1 < len(path) and owns[size + 1] < LEVEL:
        size += 1
    return Omitted(candidates.select(picked[: size + 1]), statistics[best], chances[best])


def _rounding_variance(fit: Regression) -> float:
    """The least error of responses that were recorded to a few decimals: step^2 / 12.

    It is taken as 0 on a transformed or whitened scale, where rounding makes no exact fits.
    """
    if fit.transform is None and fit.runs.weights is None and fit.estimates.noise is None:
        for step in 10.0 ** -np.arange(7):
            counts = fit.observed / step
            if np.abs(counts).max() >= 1 and np.abs(counts - np.rint(counts)).max() < 1e-6:
                return float(step**2 / 12)
    return 0.0


def model_with(fit: Regression, terms: Model) -> str:
    """A model that the runs can fit, and that holds the fitted one and these terms; or nothing.

    A whole named model comes first, since its intervals owe nothing to a choice of terms.
    """
    model, runs = fit.model, fit.runs
    wanted = _rows(model) | _rows(terms)
    for name in ("quadratic", "interaction"):
        with suppress(RSMError):
            if wanted <= _rows(larger := _named(fit, name)) and can_fit(fit, name, spare=3):
                given = (~runs.uncoded & ~fit.factors.are(Categorical)).any()
                return name if given else larger.formula
    lower = _named(fit, "quadratic" if terms.powers.sum(axis=1).max() > 2 else "linear")
    divides = (lower.powers[:, None] - terms.powers).max(axis=2).min(axis=1) <= 0
    parents = lower.exponents[divides & lower.exponents.any(axis=1)]
    for added in (np.vstack([parents, terms.exponents]), terms.exponents):
        formula = replace(model, exponents=np.vstack([model.exponents, added])).formula
        if can_fit(fit, formula, spare=1):
            return formula
    return ""


def can_fit(fit: Regression, model: str, spare: int) -> bool:
    """Whether the runs can estimate a model, with this many to spare."""
    runs = fit.runs.changed(model)
    return len(runs) >= runs.width + spare and not aliased_columns(triangle_of(runs.matrix))


def _rows(model: Model) -> set[tuple[int, ...]]:
    return set(map(tuple, model.exponents.tolist()))
