"""`rsm.fit`, which hands each request to the estimator that suits it."""

from collections.abc import Callable
from typing import Literal, cast

from rsm.core.errors import require_choice
from rsm.core.models.model import ModelLike
from rsm.core.models.nonlinear import Nonlinear
from rsm.core.models.process import GaussianProcess
from rsm.family.kinds import FamilyLike
from rsm.fitting.censored.fit import fit_censored
from rsm.fitting.data.blocks import Blocks
from rsm.fitting.data.covariates import Covariates
from rsm.fitting.data.source import Data
from rsm.fitting.data.table_factors import FitFactors
from rsm.fitting.data.transforms import TransformLike
from rsm.fitting.gaussian_process.fit import fit_process
from rsm.fitting.glm.fit import fit_family
from rsm.fitting.gls.generalized import ADJUSTMENTS
from rsm.fitting.least_squares.sandwich import SANDWICHES, is_sandwich
from rsm.fitting.nonlinear.fit import fit_nonlinear
from rsm.fitting.request import Request, least_squares
from rsm.fitting.result import Fit
from rsm.noise.kinds import Column, NoiseLike

# Each gives None for a request that is not its own. Least squares takes what none of them does.
ESTIMATORS: tuple[Callable[[Request], Fit | None], ...] = (
    fit_nonlinear,
    fit_censored,
    fit_family,
    fit_process,
)

StdErrors = (
    Literal["model", "plug_in", "kenward_roger", "satterthwaite", "hc0", "hc1", "hc2", "hc3", "hac"]
    | str
)
"""How standard errors are found. Any other text is ``"hac"`` with its lag, such as ``"hac4"``."""


def fit(
    data: Data,
    response: Column,
    model: ModelLike | Nonlinear | GaussianProcess | None = None,
    *,
    factors: FitFactors | None = None,
    blocks: Blocks = None,
    covariates: Covariates = None,
    weights: Column | None = None,
    sigma: Column | float | None = None,
    noise: NoiseLike | None = None,
    method: Literal["reml", "ml"] = "reml",
    std_errors: StdErrors = "model",
    transform: TransformLike | None = None,
    family: FamilyLike = None,
) -> Fit:
    """Fit a response surface by ordinary, weighted or generalized least squares, or another model.

    Parameters
    ----------
    data : DataFrame, mapping, Sheet or Design
        A sheet or a design brings its factors, its blocks and its whole plots. In a plain table,
        columns headed such as ``Run``, ``RunOrder``, ``Blocks`` and ``Whole Plots`` take those
        roles.
    response : str or array_like
        A column, or a value per run. Runs where it is blank are left out, with a warning.
        A cell such as ``<0.05`` or ``>1000`` is a censored value: see `CensoredFit`.
    model : str, Nonlinear or GaussianProcess, optional
        ``"linear"``, ``"interaction"``, ``"quadratic"``, ``"cubic"``, or a formula's right side.
        By default the model that the runs were planned for, else the quadratic.
        A `Nonlinear` is an equation of one's own, and a `GaussianProcess` takes any smooth shape.
    factors : mapping or sequence, optional
        The columns to code from -1 to 1; names alone are coded by their observed range. A
        formula's other columns enter as they are.
    blocks : str, array_like or a list of them, optional
        A label per run, or several such columns, as in ``["row", "column"]``. They are fitted as
        fixed effects. False ignores those of the data.
    covariates : str or list of str, optional
        Columns that were measured, not set. Each is linear unless the formula says more, and is
        held at its mean in predictions. By default, those that the plan measures.
    weights : str or array_like, optional
        Relative inverse variances. A run of weight 0 is left out.
    sigma : float, str or array_like, optional
        The known standard deviation, on the fitted scale. Tests are then z, and lack of fit is
        chi-square.
    noise : one or a list of the structures in `rsm.noise`, optional
        The data's whole plots and other random groups are added, unless this is ``()``.
    method : {"reml", "ml"}
        How the parameters of `noise` are estimated.
    std_errors : str
        ``"model"`` allows for estimated noise: by Kenward-Roger with random groups, else by
        fewer degrees of freedom where they are needed. Or choose ``"kenward_roger"``,
        ``"satterthwaite"``, or ``"plug_in"``, which takes the estimate as exact, as nlme does.
        Without `noise`, ``"hc0"`` to ``"hc3"`` allow for unequal errors and ``"hac"`` for
        correlated ones (``"hac4"`` sets its lag to 4).
    transform : str or float, optional
        Fit a transform of the response, such as ``"log"``, ``"log10"``, ``"log(y + 1)"``,
        ``"arcsine"`` or a power. Predictions are in original units.
    family : str or one of `rsm.family`, optional
        ``"binomial"`` for passes, ``"poisson"`` for counts, or ``"gamma"``. See `FamilyFit`.

    Returns
    -------
    Fit

    Examples
    --------
    >>> runs = {"time": [80, 90, 80, 90, 85, 85], "temp": [170, 170, 180, 180, 175, 175],
    ...         "yield": [80.5, 82.0, 81.5, 83.5, 81.8, 82.1]}
    >>> result = fit(runs, "yield", "linear", factors={"time": (80, 90), "temp": (170, 180)})
    >>> result.coefficients["estimate"].round(3).to_dict()
    {'Intercept': 81.9, 'time': 0.875, 'temp': 0.625}
    >>> result.active
    ['time', 'temp']
    """
    require_choice("method", method, ("reml", "ml"))
    if not is_sandwich(std_errors):
        require_choice("std_errors", std_errors, ("model", "plug_in", *ADJUSTMENTS, *SANDWICHES))
    request = Request(
        data,
        response,
        model,
        factors,
        blocks,
        covariates,
        weights,
        sigma,
        noise,
        method,
        std_errors,
        transform,
        family,
    )
    for estimator in ESTIMATORS:
        if (found := estimator(request)) is not None:
            return found
    return least_squares(*request.runs(cast("ModelLike | None", model)), method, std_errors)
