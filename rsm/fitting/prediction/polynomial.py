"""A fitted polynomial in coded units."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rsm.core.arrays import Floats, Ints, chunks
from rsm.core.factors.kinds import Categorical
from rsm.core.models.model import Model

_FEW_POINTS = 600  # up to here, gathering all columns at once beats filling each in turn


@dataclass(frozen=True, eq=False)
class Polynomial:
    """The fitted mean as a polynomial in coded units: on the fitted scale, averaged over blocks.

    Attributes
    ----------
    model : Model
    coefficients : ndarray, shape (p,)
    root : ndarray, shape (p, r)
        The covariance is ``root @ root.T``.
    """

    model: Model
    coefficients: Floats
    root: Floats

    @cached_property
    def covariance(self) -> Floats:
        """The covariance of the coefficients."""
        return self.root @ self.root.T

    def averaged(self, positions: Sequence[int]) -> "Polynomial":
        """It is averaged over the levels of the categorical factors at these positions."""
        if not len(positions):
            return self
        kept = self.model.exponents[:, list(positions)].sum(axis=1) == 0
        return Polynomial(self.model, self.coefficients * kept, self.root * kept[:, None])

    @cached_property
    def _pairs(self) -> tuple[Ints, Ints] | None:
        """The two entries of ``[x, 1]`` whose product each column is, if it is of second order."""
        powers = self.model.powers
        if powers.sum(axis=1).max() > 2 or powers[:, self.model.factors.are(Categorical)].any():
            return None
        counts = powers.cumsum(axis=1)
        return (counts < 1).sum(axis=1), (counts < 2).sum(axis=1)

    def _as_form(self, values: Floats) -> Floats:
        assert self._pairs
        size = len(self.model.factors) + 1
        form = np.zeros((size, size, *values.shape[1:]))
        form[self._pairs] = values / 2
        return form + form.swapaxes(0, 1)

    @cached_property
    def form(self) -> Floats | None:
        """The symmetric Q of the mean ``[x, 1] Q [x, 1]``, if it is of second order in numbers."""
        return self._pairs and self._as_form(self.coefficients)

    @cached_property
    def root_form(self) -> Floats:
        """The (k + 1, k + 1, r) loadings of the `form`."""
        return self._as_form(self.root)

    def matrix(self, coded: Floats) -> Floats:
        """The model matrix at (n, k) coded points."""
        if self._pairs is None or len(coded) > _FEW_POINTS:
            return self.model.matrix(coded)
        entries = lifted(coded)
        return (entries.take(self._pairs[0], axis=0) * entries.take(self._pairs[1], axis=0)).T

    def mean(self, coded: Floats) -> Floats:
        """The fitted mean at (n, k) coded points."""
        mean = np.empty(len(coded))
        for rows in chunks(len(coded), len(self.model)):
            if self.form is None:
                mean[rows] = self.model.matrix(coded[rows]) @ self.coefficients
            else:
                entries = lifted(coded[rows])
                mean[rows] = np.einsum("ij,ij->j", self.form @ entries, entries)
        return mean

    def variance(self, coded: Floats) -> Floats:
        """The variance of the fitted mean at (n, k) coded points, in squared response units."""
        variance = np.empty(len(coded))
        for rows in chunks(len(coded), len(self.model)):
            spread = self.root.T @ self.matrix(coded[rows]).T
            variance[rows] = np.einsum("ij,ij->j", spread, spread)
        return variance

    def gradient(self, coded: Floats) -> tuple[Floats, Floats]:
        """The mean's (n, k) slopes, and their (n, k, r) loadings."""
        if self.form is None:
            rows = self.model.gradient(coded)
            return rows @ self.coefficients, rows @ self.root
        doubled = 2 * lifted(coded).T
        size = len(self.form)
        loadings = (doubled @ self.root_form.reshape(size, -1)).reshape(len(coded), size, -1)
        return doubled @ self.form[:, :-1], loadings[:, :-1]


def lifted(coded: Floats) -> Floats:
    """The (k + 1, n) columns ``[x, 1]`` of (n, k) points."""
    entries = np.empty((coded.shape[1] + 1, len(coded)))
    entries[:-1], entries[-1] = coded.T, 1
    return entries
