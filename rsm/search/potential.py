"""Terms that may be real, and the prior that DuMouchel and Jones (1994) give them."""

from dataclasses import replace

import numpy as np

from rsm.core.arrays import Floats
from rsm.core.factors.coding import Factors
from rsm.core.models.model import Model, ModelLike, as_model
from rsm.optimality.aliasing import omitted_terms
from rsm.search.problem import SearchProblem

_LEAST_RANGE = 1e-7  # below this, what the model leaves of a term is rounding error


def with_terms(model: Model, more: ModelLike | None) -> Model:
    """The model's columns, then those of another that it lacks. None adds the next larger model."""
    added = omitted_terms(model, more).exponents
    if model.blending:  # the components add up to the constant
        added = added[added.any(axis=1)]
    return replace(model, exponents=np.vstack([model.exponents, added]))


def model_text(factors: Factors, *models: ModelLike | None) -> str | None:
    """A name or formula for the terms of all these models: the given one that has all, if any."""
    given = [model for model in models if model is not None]
    if not given:
        return None
    whole = as_model(given[0], factors)
    for model in given[1:]:
        whole = with_terms(whole, model)
    texts = (model.strip() for model in given if isinstance(model, str))
    return next((t for t in texts if len(as_model(t, factors)) == len(whole)), "") or whole.formula


def prior_precision(matrix: Floats, moments: Floats, primary: int, variance: float) -> Floats:
    """One over each coefficient's prior variance: 0 for the first `primary` columns.

    A potential term is centered by taking out its regression on the primary ones, for which
    `moments` are the mean products. It is scaled to a range of 1 over the rows of `matrix`, and its
    coefficient then has the given variance. The primary coefficients are free to absorb the
    centering, so only the scale reaches the prior.
    """
    slopes = np.linalg.lstsq(moments[:primary, :primary], moments[:primary, primary:])[0]
    ranges = np.ptp(matrix[:, primary:] - matrix[:, :primary] @ slopes, axis=0)
    ranges[ranges < _LEAST_RANGE] = 1.0  # no run can tell of such a term, so any prior will do
    return np.concatenate([np.zeros(primary), ranges**2 / variance])


def with_prior(problem: SearchProblem, primary: int, variance: float) -> SearchProblem:
    """The problem in which all but the first `primary` columns are potential terms."""
    matrix = problem.model.matrix(problem.cloud)
    listed = problem.scored_at is not None
    moments = matrix.T @ matrix if listed else problem.region.moments(problem.model)
    precision = prior_precision(matrix, moments, primary, variance)
    return replace(problem, criterion=replace(problem.criterion, precision=precision))
