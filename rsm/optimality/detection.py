"""The power of each term's test: the chance that an effect of a given size is seen."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, cast

import numpy as np

from rsm.core.arrays import Floats
from rsm.core.design import DesignLike, as_design
from rsm.core.errors import (
    RSMError,
    require_number,
    require_probability,
    unknown,
)
from rsm.core.models.model import ModelLike
from rsm.core.notes import option
from rsm.family.kinds import FamilyLike
from rsm.optimality.hypotheses import error_df, term_tests
from rsm.optimality.information import Information, inform
from rsm.optimality.priors.detection import Effect, TermTests, require_size
from rsm.optimality.priors.evaluation import evaluate_under_prior
from rsm.optimality.priors.prior import PriorLike
from rsm.optimality.priors.reading import AnyModel

if TYPE_CHECKING:
    import pandas as pd


_USUAL_EFFECT = 2.0


def power(
    design: DesignLike,
    model: AnyModel | None = None,
    *,
    effect: Effect = None,
    sigma: float = 1.0,
    alpha: float = 0.05,
    variance_ratio: float | None = None,
    family: FamilyLike = None,
    prior: PriorLike = None,
) -> pd.DataFrame:
    """Find the chance that each term's F test detects an effect of a given size.

    Parameters
    ----------
    design : Design or array_like
        The runs; a bare matrix is in coded units.
    model : str, optional
        A model's name or a formula's right side; by default the one that was planned for.
    effect : float or mapping
        How much the term changes the response, from its lowest to its highest over the factors'
        ranges: twice the coefficient of ``a`` or ``a:b``, and once that of ``a^2``. For a
        categorical term it is the difference between the two levels that are hardest to tell
        apart. A product of a mixture's components is measured from their least values in the
        region. A mapping gives each term that is wanted its own effect. By default it is 2;
        with a family it is on the link's scale, and by default what `prior` says.
    sigma : float
        The standard deviation of a run, within its whole plot if there are any. For counts, the
        multiple of the family's own; for a gamma family, the share of the mean.
    alpha : float
        The level of the tests.
    variance_ratio : float, optional
        With whole plots, their variance over the runs'; by default the design's own.
    family, prior : optional
        As in `optimal_design`. With a `Guess`, each term in turn takes the response from its
        present value to the one that matters. Otherwise each has its coefficients in the prior,
        over which power is averaged. Counts are simulated and fitted, always with the same draws.

    Returns
    -------
    DataFrame
        By term: ``effect``, the test's ``df`` and ``error_df``, and ``power`` from 0 to 1. A
        mixture's linear terms are tested together, as ``linear blending``, and a process factor
        that crosses them also has a row for its mean effect over the blends.

    Examples
    --------
    >>> twice = 2 * [[-1, -1], [1, -1], [-1, 1], [1, 1]]
    >>> power(twice, "interaction", effect=3, sigma=1)["power"].round(2).tolist()
    [0.88, 0.88, 0.88]
    """
    import pandas as pd

    design = as_design(design)
    if scores := evaluate_under_prior(design, model, family, prior, variance_ratio):
        require_size(scores)
        return TermTests.of(scores, prior, effect, sigma, alpha).table()
    information = inform(design, cast(ModelLike | None, model), variance_ratio)
    return pd.DataFrame(*term_powers(information, effect, sigma, alpha), copy=False)


def term_powers(
    information: Information, effect: Effect, sigma: float, alpha: float
) -> tuple[dict[str, Floats], list[str]]:
    """The columns of `power`'s table for normal errors, and its terms."""
    from scipy.special import fdtri, ncfdtr

    sigma, alpha = require_number("sigma", sigma, above=0), require_probability("alpha", alpha)
    tests, df_of = term_tests(information), error_df(information)
    effect = _USUAL_EFFECT if effect is None else effect
    effects = effect if isinstance(effect, Mapping) else dict.fromkeys(tests, effect)
    if not effects:
        raise RSMError(
            "There is no term to find the power of. Name one in the model and ",
            option("effect"),
            ".",
        )
    rows = []
    for term, size in effects.items():
        if term not in tests:
            raise unknown("term", term, tests)
        loadings, contrast, values = tests[term]
        # The least noncentrality that the effect can have: on the least precise difference.
        spread = values @ loadings
        hardest = max(((spread - each) ** 2).sum(axis=1).max() for each in spread[1:])
        size = require_number("An effect", size)
        rows.append(
            (size, len(contrast), df_of(contrast @ loadings), (size / sigma) ** 2 / hardest)
        )
    sizes, df, denominator, noncentrality = map(np.array, zip(*rows, strict=True))
    missed = ncfdtr(df, denominator, noncentrality, fdtri(df, denominator, 1 - alpha))
    chances = 1 - np.nan_to_num(missed)  # NaN is an underflow
    return {"effect": sizes, "df": df, "error_df": denominator, "power": chances}, list(effects)
