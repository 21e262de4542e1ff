"""What is believed of the coefficients before the runs, as draws that stand for it evenly."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np

from rsm.core.arrays import Floats, read_only
from rsm.core.errors import RSMError, is_number, listing, require_number, unknown
from rsm.core.models.model import Model
from rsm.core.models.nonlinear import Belief
from rsm.core.notes import call, option
from rsm.family.kinds import Family

if TYPE_CHECKING:
    import pandas as pd

DRAWS = 8_192
"""With so many, the mean log determinant of the published problems is right to about 0.001."""


@dataclass(frozen=True)
class Guess:
    """A prior in plain terms: the response as it is now, and a change that would matter.

    Parameters
    ----------
    now : float
        The share of trials that are counted, the count per unit of exposure, or the mean.
    matters : float, optional
        Another such value. A design is then made for effects of up to that size in either
        direction, and power is that of a term which takes the response from one to the other.

    Examples
    --------
    >>> Guess(0.05, matters=0.02)  # about 5% fail now; a fall to 2% would matter
    Guess(now=0.05, matters=0.02)
    """

    now: float
    matters: float | None = None

    def __post_init__(self) -> None:
        require_number("A guess of the response", self.now, above=0)
        if self.matters is not None and require_number("matters", self.matters, 0) == self.now:
            raise RSMError(option("matters"), f" must differ from the present {self.now:g}.")

    def predictors(self, family: Family) -> Floats:
        """The present value and the one that matters, on the link's scale."""
        ends = [self.now, self.matters or self.now]
        if family.bounded and max(ends) >= 1:
            raise RSMError(f"A chance lies between 0 and 1, not at {max(ends):g}. Give 5% as 0.05.")
        return family.predictor(ends)


PriorLike: TypeAlias = "Mapping[str, Belief] | Guess | float | pd.Series | pd.DataFrame | None"


def constant_columns(model: Model) -> list[int]:
    """The columns that add up to 1: the intercept, or a mixture's linear terms."""
    columns = np.flatnonzero(~model.exponents.any(axis=1)).tolist() or model.blending
    if not columns:
        raise RSMError(
            "A guess of the response needs a model with an intercept. Keep it, or give each "
            "coefficient a value in ",
            option("prior"),
            ".",
        )
    return list(columns)


def as_guess(prior: PriorLike) -> Guess | None:
    """The prior, if it is in plain terms. A bare number is the response as it is now."""
    if isinstance(prior, int | float | np.number):
        return Guess(float(prior))
    return prior if isinstance(prior, Guess) else None


def coefficient_draws(prior: PriorLike, model: Model, family: Family) -> Floats:
    """Draws of a linear predictor's coefficients. Those that the prior leaves out are 0."""
    if (guess := as_guess(prior)) is not None:
        low, high = sorted(guess.predictors(family).tolist())
        prior = dict.fromkeys(model.columns, ((low - high) / 2, (high - low) / 2))
        prior |= {model.columns[i]: (low, high) for i in constant_columns(model)}
    elif prior is None:
        raise RSMError(
            "What a run tells of counts depends on their mean, so a guess is needed. Give the "
            "share or the rate to expect, such as ",
            option("prior", 0.05),
            ", or a ",
            call("Guess"),
            ", or a value or a range for each coefficient.",
        )
    return read_draws(prior, model.columns, dict.fromkeys(model.columns, 0.0))


def read_draws(prior: PriorLike, names: Sequence[str], defaults: Mapping[str, Belief]) -> Floats:
    """A row for each name and a column for each draw. A single guess is one draw.

    Beliefs by name are independent, and any leading power of two of their draws is even too.
    A DataFrame holds joint draws of one's own.
    """
    if prior is not None and not hasattr(prior, "keys"):
        raise RSMError(
            option("prior"),
            f" must map names to numbers, (low, high) ranges or distributions, not be {prior!r}. "
            f"The names are {listing(names)}.",
        )
    given: dict[str, Any] = {} if prior is None else dict(cast(Mapping[str, Any], prior))
    if prior is not None and not given:
        raise RSMError(option("prior"), f" names no coefficient. Choose from {listing(names)}.")
    for name in given:
        if name not in names:
            raise unknown("coefficient", name, names)
    beliefs = {**defaults, **given}
    if missing := [name for name in names if name not in beliefs]:
        raise RSMError(
            f"What a run tells depends on the parameters, and there is no guess for "
            f"{listing(missing)}. Give each a rough value or a (low, high) range in ",
            option("prior"),
            ".",
        )
    joint = given if hasattr(prior, "columns") else {}
    uncertain = [name for name in names if name not in joint and not is_number(beliefs[name])]
    count = DRAWS if uncertain else len(next(iter(joint.values()), [0]))
    chances = dict(zip(uncertain, even_chances(len(uncertain)) if uncertain else (), strict=True))
    draws = np.array(
        [
            _own(name, joint[name], count)
            if name in joint
            else np.resize(_quantiles(name, beliefs[name], chances.get(name)), count)
            for name in names
        ]
    )
    return draws[:, :1] if (draws == draws[:, :1]).all() else draws


@lru_cache(maxsize=4)
def even_chances(dimensions: int) -> Floats:
    """Sobol points, a column each. They are fixed, so that a design always has the same score."""
    from scipy.stats import qmc

    return read_only(qmc.Sobol(dimensions, rng=1).random(DRAWS).T.clip(1e-10))


def _own(name: str, column: Floats, count: int) -> Floats:
    """The caller's draws, shuffled alike for every name, so that any part stands for the whole."""
    values = np.asarray(column)
    if values.dtype.kind not in "iuf" or not values.size or not np.isfinite(values).all():
        raise RSMError(f"The draws of {name!r} must be finite numbers, and at least one.")
    return np.resize(np.random.default_rng(0).permutation(values * 1.0), min(count, DRAWS))


def _quantiles(name: str, belief: Belief, chances: Floats | None) -> Floats:
    values = np.array(belief if chances is None else np.nan, dtype=float)
    if quantile := getattr(belief, "ppf", None) or getattr(belief, "icdf", None):
        values = np.asarray(quantile(chances), dtype=float)
    elif chances is not None and isinstance(belief, tuple | list | np.ndarray) and len(belief) == 2:
        low, high = belief
        if is_number(low) and is_number(high) and low <= high:
            values = low + (high - low) * chances
    if not np.isfinite(values).all():
        raise RSMError(
            f"The prior of {name!r} must be a finite number, a (low, high) range or a SciPy "
            f"distribution of one number, not {belief!r}."
        )
    return values
