"""The least-squares core: the QR factorization of whitened columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from rsm.core.arrays import Bools, Floats, Ints, chunks, row_lengths
from rsm.core.estimability import require_full_rank

_PANEL = 16
_MANY_ROWS = 256
_MOST_INFLATION = 1e4  # a bound on the squared condition number of the scaled columns


@dataclass(frozen=True, eq=False, repr=False)
class LeastSquares:
    """The solution for whitened columns X and response y. Build one with `solve`.

    Attributes
    ----------
    augmented : ndarray, shape (n, p + 1)
        X, then y.
    triangle, root : ndarray, shape (p, p)
        The R of X = QR, and its inverse.
    coefficients, residuals : ndarray
    """

    augmented: Floats
    triangle: Floats
    root: Floats
    coefficients: Floats
    residuals: Floats

    @property
    def matrix(self) -> Floats:
        """The whitened columns."""
        return self.augmented[:, :-1]

    @property
    def df(self) -> int:
        """The residual degrees of freedom."""
        return len(self.residuals) - len(self.coefficients)

    @cached_property
    def sum_sq(self) -> float:
        """The residual sum of squares."""
        return float(self.residuals @ self.residuals) if self.df else 0.0

    @property
    def is_exact(self) -> bool:
        """Whether the residuals are nothing but rounding error."""
        return self.sum_sq <= (1e-14 * np.linalg.norm(self.augmented[:, -1])) ** 2

    def orthonormal(self, rows: slice | Ints = slice(None)) -> Floats:
        """Rows of Q, whose columns are orthonormal and span those of X."""
        return blas.dtrmm(1.0, self.root, self.matrix[rows], side=1)

    def outside(self, columns: Floats) -> Floats:
        """The residuals of other columns. A second pass restores what rounding loses."""
        for _ in range(2):
            inside = (columns.T @ self.matrix) @ self.root
            columns = columns - self.matrix @ (self.root @ inside.T)
            if (row_lengths(inside) < row_lengths(columns.T)).all():  # so little has cancelled
                break
        return columns

    @cached_property
    def leverage(self) -> Floats:
        """The diagonal of the hat matrix."""
        parts = map(self.orthonormal, chunks(len(self.matrix), 4 * len(self.root)))
        return np.concatenate([np.einsum("ij,ij->i", q, q) for q in parts])


def unchecked(leverage: Floats) -> Bools:
    """Mark the runs that the model fits exactly, whatever their response."""
    return leverage > 1 - 1e-9


def solve(augmented: Floats, names: Sequence[str] | None = None) -> LeastSquares:
    """Regress the last column on the others. Given their names, refuse any that are aliased."""
    p = augmented.shape[1] - 1
    matrix, response = augmented[:, :p], augmented[:, p]
    many = len(augmented) >= _MANY_ROWS
    factors = _by_cholesky(augmented) if many else None
    triangle, root, effects = factors or _by_householder(augmented, names)
    coefficients = root @ effects
    # One step of refinement recovers the digits that a large response costs.
    # Where it is cheap, extended precision keeps the last of them from depending on the BLAS.
    misses = response - matrix @ coefficients.astype(float if many else np.longdouble)
    coefficients += root @ ((misses @ matrix).astype(float) @ root)
    return LeastSquares(augmented, triangle, root, coefficients, response - matrix @ coefficients)


def _by_householder(augmented: Floats, names: Sequence[str] | None) -> tuple[Floats, ...]:
    """R, its inverse, and Q'y."""
    factor = triangle_of(augmented)
    triangle = factor[:-1, :-1]
    if names is not None:
        require_full_rank(triangle, names)
    return triangle, lapack.dtrtri(triangle)[0], factor[:-1, -1]


def _by_cholesky(augmented: Floats) -> tuple[Floats, ...] | None:
    """The same by Cholesky QR, which is several times as fast, if that keeps 12 digits."""
    products = augmented.T @ augmented
    triangle, failed = lapack.dpotrf(products[:-1, :-1])
    if failed:
        return None
    root = lapack.dtrtri(triangle)[0]
    inflation = products.diagonal()[:-1] @ np.einsum("ij,ij->i", root, root)
    return (triangle, root, products[:-1, -1] @ root) if inflation < _MOST_INFLATION else None


def triangle_of(columns: Floats) -> Floats:
    """The square R with R'R = X'X, by Householder reflections on a chunk of rows at a time."""
    width = columns.shape[1]
    triangle = np.zeros((width, width), order="F")
    for rows in chunks(*columns.shape):
        triangle = lapack.dtpqrt(0, min(_PANEL, width), triangle, columns[rows], overwrite_a=1)[0]
    return triangle
