"""Well-conditioned columns for a model, and the way back to the coefficients that it names."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.linalg import solve_triangular

from rsm.core.arrays import Floats, read_only
from rsm.core.factors.kinds import Categorical
from rsm.core.models.model import Model


@dataclass(frozen=True, eq=False)
class Basis:
    """The working columns of a model: those that are solved for.

    They are the model's own columns in coded units, unless a formula uses columns as they are.
    Those are coded too, so that accuracy does not depend on their units or offsets.

    Attributes
    ----------
    model : Model
        The monomials in coded units. Without hierarchy there are more than the formula has.
    to_coded : ndarray, shape (q, p)
        Turns working coefficients into those of `model`.
    to_reported : ndarray, shape (p, p)
        Turns working coefficients into those of the formula.
    """

    model: Model
    to_coded: Floats
    to_reported: Floats

    def fill(self, out: Floats, coded: Floats) -> None:
        """Write the working columns at coded points into an (n, p) array."""
        if len(self.model) == len(self.to_reported):
            self.model.matrix(coded, out=out)
        else:
            out[:] = self.model.matrix(coded) @ self.to_coded


@lru_cache(maxsize=8)  # for many responses on one design
def working_basis(model: Model, uncoded: tuple[bool, ...]) -> Basis:
    """Choose the working columns, given which factors enter the formula as they are."""
    p = len(model)
    if not any(uncoded):
        return Basis(model, same := read_only(np.eye(p)), same)
    offset, slope = lines(model, uncoded)
    expanded, transform = model.substitute(offset.tolist(), slope.tolist())
    # A column that has all of its lower terms beside it can be swapped for its coded form.
    complete = ~transform[:, p:].any(axis=1)
    to_coded = transform.T.copy()
    to_coded[np.flatnonzero(complete)] = 0.0
    to_coded[:p, complete] = np.eye(p)[:, complete]
    to_coded /= np.abs(to_coded).max(axis=0)
    to_reported = solve_triangular(transform[:, :p].T, to_coded[:p])
    return Basis(expanded, to_coded, read_only(to_reported))


def lines(model: Model, chosen: Iterable[bool]) -> tuple[Floats, Floats]:
    """Offsets and slopes with natural = offset + slope * coded; 0 and 1 where not chosen."""
    pairs = [
        factor.line if wanted and not isinstance(factor, Categorical) else (0.0, 1.0)
        for factor, wanted in zip(model.factors, chosen, strict=True)
    ]
    offset, slope = np.array(pairs).reshape(-1, 2).T
    return offset, slope
