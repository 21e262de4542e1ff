"""The test that a fit with whole plots makes, for many simulated counts at once.

It repeats `fitting/glm/estimation.py` for one kind of group, which has closed forms.
"""

from typing import NamedTuple

import numpy as np

from rsm.core.arrays import Floats
from rsm.family import solver
from rsm.family.kinds import Family

_STEPS = 7  # more move a power by under 0.2 points


class Mixed(NamedTuple):
    """For columns X, plots Z and covariance V: (X'V^-1 X)^-1, Z'V^-1 X, and REML's Z'PZ."""

    covariance: Floats
    shared: Floats
    between: Floats

    @classmethod
    def of(cls, matrix: Floats, members: Floats, weights: Floats, variance: Floats) -> "Mixed":
        """For (B, n) weights of the runs, and the (B, 1) variance between plots."""
        masses, sums = weights @ members, (members.T * weights[:, None]) @ matrix
        means, kept = sums / masses[..., None], masses / (1 + variance * masses)
        within, shared = matrix - members @ means, means * kept[..., None]
        covariance = np.linalg.inv((within.mT * weights[:, None]) @ within + means.mT @ shared)
        between = kept[..., None] * np.eye(members.shape[1]) - shared @ covariance @ shared.mT
        return cls(covariance, shared, between)

    @property
    def traces(self) -> tuple[Floats, Floats]:
        """Those of `between` and of its square, each (B, 1)."""
        squares = np.square(self.between).sum(axis=(1, 2))
        return np.linalg.trace(self.between)[:, None], squares[:, None]

    def share(self, contrasts: Floats) -> Floats:
        """The slope by the plots' variance of the log of these contrasts' variance, (B, 1)."""
        loadings = contrasts @ self.covariance
        slopes = np.square(loadings @ self.shared.mT).sum(axis=(1, 2))
        return np.asarray(slopes / np.linalg.trace(loadings @ contrasts.T))[:, None]


def p_values(
    family: Family, matrix: Floats, members: Floats, counts: Floats, size: float, contrasts: Floats
) -> Floats:
    """By penalized quasi-likelihood, with Kenward and Roger's covariance and Satterthwaite's df."""
    from scipy.special import fdtrc

    sizes, df = np.full(len(matrix), size), len(matrix) - matrix.shape[1]
    eta, variance = family.start(counts, sizes), np.zeros((len(counts), 1))
    spread, left = solver.OWN_SPREAD, np.full(variance.shape, float(df))
    for turn in range(1 + solver.SPREAD_ROUNDS * family.estimates_spread(sizes)):
        for _ in range(_STEPS // 2 if turn else _STEPS):
            score, weight = family.score(counts / size, eta)
            weights = size * weight / spread.of(family, eta, sizes) + 1e-12
            inverses = np.linalg.inv((matrix.T * weights[:, None]) @ matrix)
            leverages = solver.leverages(matrix, weights, inverses)
            values = eta + score / weight
            values += family.bias_reduced * leverages * family.bend(eta) / (2 * weights)
            fit, masses = Mixed.of(matrix, members, weights, variance), weights @ members
            kept = 1 / (1 + variance * masses)
            shrunk = (variance * kept * ((weights * values) @ members)) @ members.T
            coefficients = np.matvec(fit.covariance, (weights * (values - shrunk)) @ matrix)
            fitted, (trace, squares) = coefficients @ matrix.T, fit.traces
            pulls = kept * ((weights * (values - fitted)) @ members)
            step = fitted + (variance * pulls) @ members.T - eta
            eta = eta + np.clip(step, -solver.LONGEST_STEP, solver.LONGEST_STEP)
            variance = np.maximum(
                variance + (np.vecdot(pulls, pulls)[:, None] - trace) / squares, 0
            )
        if turn < solver.SPREAD_ROUNDS and family.estimates_spread(sizes):
            left = np.maximum(df - variance * trace, 1e-9)
            spare = (1 - leverages) * left / df * (left >= solver.LEAST_SPARE)
            spread = solver.extra_spread(family, counts / size, eta, sizes, spare)
    loadings, share = contrasts @ fit.covariance, fit.share(contrasts)
    moves = loadings @ fit.shared.mT
    covariance = loadings @ contrasts.T + 4 * moves @ fit.between @ moves.mT / squares[..., None]
    estimates = coefficients @ contrasts.T
    statistics = np.vecdot(estimates, np.linalg.solve(covariance, estimates[..., None])[..., 0])
    of_scale = (1 - share * trace / squares) ** 2 / np.maximum(df - trace**2 / squares, 1e-9)
    of_scale += np.maximum(1 / spread.df - 1 / left, 0)
    inverse_df = share**2 / squares + (spread.even > 0) * of_scale + 1e-6
    return np.asarray(fdtrc(len(contrasts), 1 / inverse_df[:, 0], statistics / len(contrasts)))
