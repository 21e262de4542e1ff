"""`rsm.fit` for a response with cells such as ``<0.05``."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import special

from rsm.core.arrays import Floats, Ints, read_only
from rsm.core.columns import as_cells, split_limits
from rsm.core.errors import RSMError
from rsm.core.models.model import ModelLike
from rsm.core.notes import Note, option
from rsm.fitting.censored.estimation import CensoredEstimates, estimate, highest_loglik
from rsm.fitting.censored.runs import CensoredRuns
from rsm.fitting.censored.surface import CensoredSurface
from rsm.fitting.data.source import name_of
from rsm.fitting.data.transforms import NAMED_TRANSFORMS, PowerTransform
from rsm.fitting.diagnostics import influence
from rsm.fitting.diagnostics.checks import Check, judged, run_checks
from rsm.fitting.diagnostics.findings import Finding
from rsm.fitting.diagnostics.lack_of_fit import lack_of_fit
from rsm.fitting.diagnostics.verdict import Verdict, judge
from rsm.fitting.glm.working import (
    MEAN_CHECKS,
    quantile_residuals,
    require_only_groups,
    stray_advice,
    with_influence,
    working_runs,
)
from rsm.fitting.glm.working_fit import WorkingFit
from rsm.fitting.inference.estimates import Test, f_test
from rsm.fitting.prediction.surface import Surface
from rsm.fitting.regression import Regression
from rsm.fitting.request import Request, least_squares
from rsm.noise.kinds import Noise

_POWERS = {"inverse": -1, "log": 0, "sqrt": 0.5, None: 1}
_EVEN, _AS_GOOD = 1.0, 1.92  # of log-likelihood: a parameter's worth in AIC, and a 95% interval


def fit_censored(request: Request) -> CensoredFit | None:
    """Answer a request whose response has censored cells."""
    if (found := censored_runs(request)) is None:
        return None
    runs, kinds = found
    estimator = partial(estimate, kinds=kinds, method=request.method, std_errors=request.std_errors)
    return CensoredFit(Regression.of(runs, estimator))


def censored_runs(request: Request) -> tuple[CensoredRuns, tuple[Noise, ...]] | None:
    """The checked runs of a request and their random groups, if any run is censored."""
    response: Any = request.response
    named = isinstance(response, str)
    if request.family is not None or not isinstance(request.model, ModelLike | None):
        return None
    try:
        cells = request.source.cells(response, "y") if named else as_cells(response)
    except RSMError:  # reported later, with any other faults
        return None
    if (found := split_limits(cells)) is None:
        return None
    name = name_of(response, "y")
    index = response.index if isinstance(response, pd.Series) else None
    index = request.source.index if named else index
    if index is None or len(index) != len(cells):  # matched by position
        index = pd.RangeIndex(-len(cells), 0)
    limits = replace(request, response=pd.Series(found[0], index, name=name))
    runs, kinds = limits.runs(request.model, partial(CensoredRuns.of, found[1]))
    if name in runs.factors.names:
        raise RSMError(f"{name!r} cannot be both the response and a factor.")
    require_only_groups("censored values", kinds, request.std_errors)
    return cast("CensoredRuns", runs), kinds


@dataclass(frozen=True, eq=False, repr=False)
class CensoredFit(WorkingFit):
    """A fit with normal errors, in which some runs are known only to lie beyond a limit.

    `rsm.fit` returns it for cells such as ``<0.05`` or ``>1000``. `observed` holds their limits.

    Examples
    --------
    >>> import rsm
    >>> runs = {"dose": [1, 2, 3, 4, 5, 6], "residue": ["<0.5", "<0.5", 1.1, 1.9, 3.2, 3.9]}
    >>> fit = rsm.fit(runs, "residue", "dose")
    >>> fit.censored.tolist(), fit.active
    ([-1, -1, 0, 0, 0, 0], ['dose'])
    """

    _SHOWN = ("sigma", "AIC")

    @property
    def _given(self) -> tuple[CensoredRuns, CensoredEstimates]:
        fit = self._regression
        return cast("CensoredRuns", fit.runs), cast("CensoredEstimates", fit.estimates)

    @property
    def censored(self) -> Ints:
        """For each run, -1 if it is below its limit, 1 if above, and 0 if it was measured."""
        return read_only(self._given[0].sides.copy())

    @property
    def sigma(self) -> float:
        return self._regression.estimates.scale

    @property
    def objective(self) -> float:
        """Minus the log-likelihood."""
        return -self.loglik

    @property
    def variance_components(self) -> pd.Series:
        found = super().variance_components
        found.iloc[-1] = self.sigma**2
        return found

    @cached_property
    def surface(self) -> Surface:
        return CensoredSurface(self._regression.predictor)

    @cached_property
    def _errors(self) -> tuple[Floats, Floats]:
        """Each run's standard deviation, and its error in those: drawn at random if censored."""
        runs, found = self._given
        spread = found.scale / runs.weighted(np.ones((len(runs), 1)))[:, 0]
        limits = (runs.observed - found.centers) / spread
        drawn = quantile_residuals(
            special.ndtr(limits) * (runs.sides > 0), special.ndtr(-limits) * (runs.sides < 0)
        )
        drawn = np.where(runs.sides * (drawn - limits) > 0, drawn, limits)
        return spread, np.where(runs.sides == 0, limits, drawn)

    @cached_property
    def _working(self) -> Regression:
        """Least squares, with a plausible value in place of each censored one."""
        (runs, found), (spread, errors) = self._given, self._errors
        filled = working_runs(runs, found.centers + spread * errors, runs.weights, runs.known_scale)
        return least_squares(filled, found.noise.model.kinds if found.noise else ())._regression

    def lack_of_fit(self) -> Test:
        """Test the model against the replicates, with plausible values for the censored ones."""
        return replace(lack_of_fit(self._working), approximate=True)

    def diagnostics(self) -> pd.DataFrame:
        """Each run's value or limit, fitted value, leverage and residuals, on the fitted scale.

        If the model is right, each ``quantile_residual`` is standard normal, also where censored.
        """
        table = influence.diagnostics(self._working)[
            ["observed", "fitted", "residual", "leverage", "outlier"]
        ]
        table = table.assign(observed=self.observed, fitted=self.fitted, residual=self.residuals)
        table = table.assign(censored=self.censored, quantile_residual=self._errors[1])
        return with_influence(table)

    @cached_property
    def _check(self) -> Check:
        found, skipped = run_checks(self._working, (*MEAN_CHECKS, "outliers"))
        found = [
            replace(f, advice=stray_advice(list(f.runs))) if f.name == "outliers" else f
            for f in found
        ]
        try:
            found.insert(0, self._other_scale())
        except RSMError as error:
            skipped["transform"] = error.note
        first = [found.pop(0)] if found and found[0].flagged else []  # it rests on no p-value
        note = "Plausible values stand in for the censored ones, so the p-values are approximate."
        return Check((*first, *judged(found)), skipped, (note,))

    def _other_scale(self) -> Finding:
        """Box and Cox's comparison of the usual powers, by the censored likelihood."""
        runs, found = self._given
        now = runs.transform or PowerTransform(1)
        if found.noise or runs.known_scale or not isinstance(now, PowerTransform):
            raise RSMError("Powers are compared only where sigma is the one unknown of the noise.")

        def height(transform: PowerTransform) -> float:
            other = replace(runs, transform=transform)
            return highest_loglik(other) + other.log_jacobian

        if runs.original.min() <= 0:
            raise RSMError("Powers are compared only for responses above 0.")
        heights = {}
        for name, power in _POWERS.items():
            with suppress(RSMError):
                heights[name] = height(PowerTransform(power))
        own, best = height(now), max(heights, key=heights.__getitem__)
        log, lowest = heights.get("log", -math.inf), (found.centers - 2 * self._errors[0]).min()
        # Cut short, lifetimes seldom prove their skew. That they cannot be negative is known.
        negative = runs.transform is None and runs.sides.min() >= 0 > lowest and log > own - _EVEN
        if negative or log > max(own, heights[best] - _AS_GOOD):  # the usual scale goes first
            best = "log"
        advice = Note("Fit again with ", option("transform", best), ".")
        if negative:
            text = f"{self.response!r} is always above 0, but the fit reaches down to {lowest:.3g}."
            sure = Finding("transform", "possible values", math.nan, math.nan, text, advice)
            return replace(sure, flagged=True)
        count = int(np.count_nonzero(runs.sides == 0))
        df, gain = max(min(found.df, count - 1) - 1, 1), max(heights[best] - own, 0)
        test = f_test("", df * math.expm1(min(2 * gain / count, 700)), 1, df)
        better = self.response if best is None else NAMED_TRANSFORMS[best].label(self.response)
        text = f"The model suits {better} better than {runs.scale_name}."
        return Finding("transform", "Box-Cox", test.statistic, test.p_value, text, advice)

    @cached_property
    def _verdict(self) -> Verdict:
        return judge(self._working, self._check)
