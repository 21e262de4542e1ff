"""What a run at one setting tells of the coefficients, for any model, family and draw of a prior.

It adds w g g' to X'V^-1 X, where g is the gradient of the predictor by the coefficients and w is
the family's weight. Draws are on the last axis, which has length 1 where they make no difference.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from rsm.core.arrays import Floats, chunks
from rsm.core.display import counted
from rsm.core.errors import RSMError, listing
from rsm.core.factors.coding import Factors
from rsm.core.models.model import Model
from rsm.core.regions.region import Region
from rsm.family.kinds import Family

_LARGEST_LOG_COUNT = 100.0


class Rows(NamedTuple):
    """The information of n settings.

    Attributes
    ----------
    slopes : ndarray, shape (n, p, draws)
    weights : ndarray, shape (n, draws)
    chain : callable
        The chain rule. Given a loss's derivatives by the slopes and by the logs of the weights, it
        returns the (n, k) derivatives by the coded settings.
    """

    slopes: Floats
    weights: Floats
    chain: Callable[[Floats, Floats], Floats]


@dataclass(frozen=True, eq=False)
class UnitInformation(ABC):
    """A model with a prior. Build one with `unit_information`.

    Attributes
    ----------
    names : tuple of str
        The coefficients.
    draws : ndarray, shape (p, draws)
    """

    factors: Factors
    names: tuple[str, ...]
    draws: Floats

    @abstractmethod
    def rows(self, coded: Floats) -> Rows:
        """What runs at these (n, k) coded settings tell."""

    @abstractmethod
    def slopes(self, coded: Floats) -> Floats:
        """The slopes of `rows` alone."""

    @abstractmethod
    def moments(self, region: Region) -> Floats:
        """The mean of g g' over a region, for each draw."""

    @property
    @abstractmethod
    def notes(self) -> list[str]:
        """What was assumed, in words."""

    @property
    def count(self) -> int:
        """How many draws there are."""
        return self.draws.shape[1]

    def thinned(self, count: int, batch: int = 0) -> Self:
        """The same with at most so many draws. Batches differ, until they are used up."""
        first = batch % max(self.count // count, 1) * count
        return replace(self, draws=self.draws[:, first : first + count])

    @property
    def _beliefs(self) -> str:
        """The prior, in words."""
        texts = []
        for name, draws in zip(self.names, self.draws + 0.0, strict=True):
            if width := np.ptp(ends := np.quantile(draws, [0.001, 0.999])):
                low, high = ends.round(1 - int(np.floor(np.log10(width)))) + 0.0
                texts.append(f"{name} from {low:g} to {high:g}")
            else:
                texts.append(f"{name} = {ends[0]:.4g}")
        return f"{'Guess' if self.count == 1 else 'Prior'}: {listing(texts, most=20)}"


@dataclass(frozen=True, eq=False)
class LinearPredictor(UnitInformation):
    """A sum of terms, which is the link of a family's mean. With no family, errors are normal."""

    model: Model
    family: Family | None

    @classmethod
    def normal(cls, model: Model) -> Self:
        """That of normal errors, which needs no prior."""
        return cls(model.factors, model.columns, np.zeros((len(model), 1)), model, None)

    @property
    def size(self) -> float:
        """Each run's trials or exposure. It is 1 while they are still a column to be filled in."""
        size = self.family and self.family.size
        return float(size) if isinstance(size, int | float) else 1.0

    @property
    def even_weight(self) -> float | None:
        """The weight, if every setting and draw has the same. The usual designs are then best."""
        if self.family is None or not self.family.counts:
            return 1.0
        if self.count > 1:
            return None
        constant = self.model.exponents.any(axis=1) == 0
        constant[self.model.blending] |= not constant.any()
        values = self.draws[:, 0]
        if values[~constant].any() or len(set(values[constant])) > 1:
            return None
        return self.size * float(self.family.weight(values[constant.argmax()]))

    @property
    def notes(self) -> list[str]:
        if self.family is None:
            return []
        kind = f"{type(self.family).__name__} response with the {self.family.link} link"
        if not self.family.counts:
            return [f"{kind}."]
        each = counted(round(self.size), "trial")
        if not self.family.bounded:
            each = f"an exposure of {self.size:g}"
        return [f"{kind}, and {each} a run.", f"{self._beliefs}, in coded units."]

    def rows(self, coded: Floats) -> Rows:
        matrix, family = np.ascontiguousarray(self.model.matrix(coded)), self.family
        eta = matrix @ self.draws
        unbounded = family is not None and family.counts and not family.bounded
        if unbounded and eta.max(initial=0) > _LARGEST_LOG_COUNT:
            where = self.factors.describe_point(coded[eta.max(axis=1).argmax()])
            raise RSMError(
                f"At {where}, the prior expects a count of exp({eta.max():.3g}). Its coefficients "
                "are those of the count's log, in coded units: each factor goes from -1 to 1."
            )

        def chain(by_slopes: Floats, by_log_weights: Floats) -> Floats:
            by_terms = by_slopes.sum(axis=2)
            if family is not None:
                by_terms += (by_log_weights * family.log_weight_slope(eta)) @ self.draws.T
            return np.asarray(np.matvec(self.model.gradient(coded), by_terms))

        weights = np.ones_like(eta) if family is None else self.size * family.weight(eta)
        return Rows(matrix[..., None], weights, chain)

    def slopes(self, coded: Floats) -> Floats:
        return self.model.matrix(coded)[..., None]

    def moments(self, region: Region) -> Floats:
        return region.simplified.moments(self.model)[..., None]


def gram(slopes: Floats, weights: Floats) -> Floats:
    """The (p, p, draws) sum of w g g' over the rows."""
    if slopes.shape[2] > 1:
        return np.asarray(np.einsum("npb,nqb->pqb", slopes * weights[:, None], slopes))
    matrix, p = slopes[..., 0], slopes.shape[1]
    if weights.shape[1] == 1:
        return ((matrix * weights).T @ matrix)[..., None]
    parts = (
        (matrix[rows, :, None] * matrix[rows, None]).reshape(-1, p * p).T @ weights[rows]
        for rows in chunks(len(matrix), p * p)
    )
    return sum(parts, np.zeros((p * p, weights.shape[1]))).reshape(p, p, -1)


def forms(slopes: Floats, matrices: Floats) -> Floats:
    """The (n, draws) values of g'Sg, for (p, p, draws) matrices S."""
    if slopes.shape[2] > 1:
        return np.asarray(np.einsum("npb,npb->nb", times(matrices, slopes), slopes))
    matrix = slopes[..., 0]
    if matrices.shape[2] == 1:
        return np.asarray(np.vecdot(matrix @ matrices[..., 0], matrix)[:, None])
    products = (matrix[:, :, None] * matrix[:, None]).reshape(len(matrix), -1)
    return products @ matrices.reshape(-1, matrices.shape[2])


def times(matrices: Floats, slopes: Floats) -> Floats:
    """The (n, p, draws) products Sg."""
    if matrices.shape[2] == 1 == slopes.shape[2]:
        return (slopes[..., 0] @ matrices[..., 0].T)[..., None]
    return np.asarray(np.einsum("pqb,nqb->npb", matrices, slopes))
