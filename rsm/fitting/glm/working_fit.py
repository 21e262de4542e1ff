"""The base of fits by a likelihood, which least squares on a working response checks."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal, cast

import numpy as np
import pandas as pd

from rsm.core.arrays import Floats
from rsm.fitting.diagnostics.lack_of_fit import curvature
from rsm.fitting.glm.working import LikelihoodEstimates
from rsm.fitting.inference.estimates import Estimates, Test, f_test
from rsm.fitting.least_squares.qr import solve
from rsm.fitting.prediction.regression_surface import RegressionSurface
from rsm.fitting.regression import Regression
from rsm.fitting.result import Fit
from rsm.fitting.summary import Summary, measured


class LikelihoodSurface(RegressionSurface):
    """The surface of `LikelihoodEstimates`."""

    is_count = False  # it never predicts what cannot be

    def further(self, loadings: Floats) -> tuple[Floats, Floats]:
        found = cast("LikelihoodEstimates", self._regression.estimates)
        return found.further(np.linalg.lstsq(found.root.T, loadings.T)[0].T)


@dataclass(frozen=True, eq=False, repr=False)
class WorkingFit(Fit):
    """A subclass gives `_working`, and names the members that its summary shows in `_SHOWN`."""

    _SHOWN: ClassVar[tuple[str, ...]] = ()

    @property
    def _working(self) -> Regression:
        raise NotImplementedError

    @property
    def summary(self) -> Summary:
        return _WorkingSummary(self._regression, self)

    @property
    def effects(self) -> pd.DataFrame:
        found, fit = super().effects, self._regression
        # A likelihood ratio is not an estimate over its error, but those two still stand.
        each = Estimates.table(fit.estimates, np.eye(fit.runs.width), fit.runs.names).to_numpy()
        for term, (j, *others) in fit.model.terms.items():
            if (
                not others
                and term in found.index
                and not fit.model.powers[j, fit.factors.mixture].any()
            ):
                size = np.copysign(found["statistic"][term], each[j, 0])
                found.loc[term, ["estimate", "std_error", "statistic"]] = [*each[j, :2], size]
        return found

    def anova(
        self,
        kind: Literal["partial", "sequential"] = "partial",
        *,
        by: Literal["term", "group"] | None = None,
    ) -> pd.DataFrame:
        """The analysis of deviance. The statistic is F, or chi-square on infinite ``error_df``."""
        table, found = super().anova(kind, by=by), self._regression.estimates
        if kind == "partial" or found.noise or not found.df or self.model.blending:
            return table
        # A row adds what is lost without it and those below it, less what they lose alone.
        names, later = table.index[table.index != "Model"].tolist(), 0.0
        for i, name in reversed([*enumerate(names)]):
            both = self.test(*names[i:])
            rise = both.statistic * (both.df[0] if len(both.df) == 2 else 1)
            df = table["df"][name]
            own, later = f_test(name, max(rise - later, 0) / df, df, found.df), rise
            table.loc[name, ["statistic", "p_value"]] = [own.statistic, own.p_value]
        return table

    def curvature_test(self, against: Literal["pure_error", "residual"] | None = None) -> Test:
        return curvature(self._working, against)

    @property
    def leverage(self) -> Floats:
        runs = self._working.runs
        return solve(runs.weighted(runs.augmented)).leverage


@dataclass(frozen=True, eq=False, repr=False)
class _WorkingSummary(Summary):
    _whole: WorkingFit

    @property
    def statistics(self) -> str:
        fit = self._whole
        shown = {label: partial(getattr, fit, label.lower()) for label in fit._SHOWN}
        return measured(shown, (fit.lack_of_fit, fit.curvature_test))
