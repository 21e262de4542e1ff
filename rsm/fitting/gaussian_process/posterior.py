"""The response given the runs: a mixture of Gaussian processes, one for each draw."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rsm.core.arrays import Floats, chunks
from rsm.fitting.gaussian_process.kernel import (
    GAUSSIAN,
    MATERN,
    NOISE,
    correlations,
    squared_distances,
)
from rsm.fitting.gaussian_process.link import LinearLink
from rsm.fitting.gaussian_process.scales import Draw, Training

# A real response is rougher in some places than in others, which no draw allows for. This factor on
# the variance was chosen with the priors, on the tuned rows of benchmarks/surrogates.py.
WIDENING = 1.3
# Where much of the variation is unexplained, fine detail and noise pass for each other. The factor
# gains this much times that share, for as long as the runs are too few to tell them apart.
_CONFUSION, _TELLING_RUNS = 2.5, 50
_TANGENT = (
    0.4  # it gains this for the draws with a link, whose tangent leaves out some of the doubt
)
_CACHED_CELLS = 2**15
_ROUNDING = 1e-14


class Sites(NamedTuple):
    """Values of the response, or of shifts, with what their covariances are made from.

    The last three have an entry for each draw along their first axis.
    """

    terms: Floats
    stationary: float
    points: Floats
    explained: Floats
    deviations: Floats


class Posterior:
    """Means and covariances of the standardized response, at points on a kernel's axes."""

    def __init__(
        self, runs: Training, draws: Sequence[Draw], link: LinearLink | None = None
    ) -> None:
        self.runs, self.kernel, self.link = runs, runs.kernel, link
        self.scales, self.weights, self.whitening, self.errors, linked = map(
            np.array, zip(*draws, strict=True)
        )
        self.sizes = np.exp(self.scales[:, : NOISE + 1])
        self.variances = np.exp(self.scales @ self.kernel.to_variances.T)
        self.offsets = linked * (link.offset if link else 0.0)  # of the first term's coefficient
        if link is not None:
            own = np.insert(self.variances[:, self.kernel.varying], 0, 1, axis=1)
            self.variances[linked, self.kernel.varying] = 0
            self.variances = np.hstack([own * linked[:, None], self.variances])
        self._run_terms = self._with_link(runs.terms)
        self.points = self.kernel.stretched(runs.axes, self.scales)
        doubt = min(self.sizes[:, NOISE].mean() * runs.relative.any(), 1)
        self.widening = WIDENING + _CONFUSION * doubt * min(_TELLING_RUNS / len(runs.values), 1)
        self.widening += _TANGENT * linked.mean()
        self.coefficients = (self.variances * (self.weights @ self._run_terms)).mean(axis=0)
        self.coefficients[0] += self.offsets.mean()

    def _with_link(self, terms: Floats) -> Floats:
        """A link's terms go before the kernel's. Each draw has variances for only one set."""
        if self.link is None:
            return terms
        return np.hstack([self.link.terms(terms[:, self.kernel.varying]), terms])

    def _terms(self, axes: Floats, shifts: Floats | None = None) -> Floats:
        return self._with_link(self.kernel.terms(axes, shifts))

    def _stationary(self, points: Floats, others: Floats) -> Floats:
        sizes = self.sizes.T[..., None, None]
        parts = correlations(squared_distances(points, others))
        found, rough = parts[GAUSSIAN], parts[MATERN]
        found *= sizes[GAUSSIAN]
        found += np.multiply(rough, sizes[MATERN], out=rough)
        return found

    def in_pieces(self, job: Callable[[Floats], Floats], axes: Floats) -> Floats:
        """Do a job on so few points at a time that its arrays stay in the cache."""
        size = max(_CACHED_CELLS // self.weights.size, self.weights.shape[1] // 16, 16)
        return np.concatenate([job(axes[i : i + size]) for i in range(0, len(axes) or 1, size)])

    def mean(self, axes: Floats) -> Floats:
        """The mean over the draws."""

        def stationary(piece: Floats) -> Floats:
            cross = self._stationary(self.kernel.stretched(piece, self.scales), self.points)
            return np.matvec(cross, self.weights).mean(axis=0)

        parts = chunks(len(axes) or 1, len(self.coefficients))
        trend = [self._terms(axes[rows]) @ self.coefficients for rows in parts]
        return self.in_pieces(stationary, axes) + np.concatenate(trend)

    def sites(self, axes: Floats, shifts: Floats | None = None) -> Sites:
        """The response at these points, with the shifts of some groups."""
        points = self.kernel.stretched(axes, self.scales)
        return self._sites(self._terms(axes, shifts), 1.0, points)

    def shifts(self, shifts: Floats) -> Sites:
        """The shifts of some groups alone."""
        terms = np.pad(shifts, [(0, 0), (len(self.coefficients) - self.kernel.shifts, 0)])
        return self._sites(terms, 0.0, self.points[:, [0] * len(shifts)])

    def _sites(self, terms: Floats, stationary: float, points: Floats) -> Sites:
        cross = (terms * self.variances[:, None]) @ self._run_terms.T
        cross += stationary * self._stationary(points, self.points)
        means = np.matvec(cross, self.weights) + self.offsets[:, None] * terms[:, 0]
        explained = cross @ self.whitening.mT
        return Sites(terms, stationary, points, explained, means - means.mean(axis=0))

    def variance(self, at: Sites) -> Floats:
        """Within the draws, and between them."""
        prior = at.terms**2 @ self.variances.mean(axis=0)
        prior += at.stationary * self.sizes[:, :NOISE].sum(axis=1).mean()
        found = prior + (at.deviations**2 - np.vecdot(at.explained, at.explained)).mean(axis=0)
        return self.widening * np.maximum(found, _ROUNDING * prior)

    def covariance(self, a: Sites, b: Sites) -> Floats:
        """Between each of some sites and each of some others."""
        each = a.stationary * b.stationary * self._stationary(a.points, b.points)
        each -= a.explained @ b.explained.mT
        found = (each.sum(axis=0) + a.deviations.T @ b.deviations) / len(each)
        return self.widening * (found + a.terms * self.variances.mean(axis=0) @ b.terms.T)

    def left_out(self) -> tuple[Floats, Floats, Floats]:
        """Each run's error when the others predict it, its variance, and the run's leverage.

        The draws are weighted to forget the run (Gelfand, Dey and Chang, 1992).
        """
        precisions = (self.whitening**2).sum(axis=1)
        errors = self.weights / precisions
        surprise = (errors * self.weights - np.log(precisions)) / 2
        shares = np.exp(surprise - surprise.max(axis=0))
        shares /= shares.sum(axis=0)
        error = (shares * errors).sum(axis=0)
        variance = (shares * (1 / precisions + (errors - error) ** 2)).sum(axis=0)
        return error, variance, 1 - (self.errors * precisions).mean(axis=0)
