"""Runs with their estimates: what lies behind a `Fit`, and what its tests and checks work on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from rsm.core.arrays import Floats, read_only
from rsm.core.design import Design
from rsm.core.errors import NotEstimableError, RSMError
from rsm.core.estimability import require_runs
from rsm.core.factors.coding import Factors
from rsm.core.models.model import Model, ModelLike
from rsm.core.notes import Note, call, joined
from rsm.fitting.data.confounding import why_not_comparable
from rsm.fitting.data.runs import Runs
from rsm.fitting.data.transforms import Transform
from rsm.fitting.inference.estimates import Estimates
from rsm.fitting.least_squares.qr import LeastSquares

Estimator = Callable[[Runs], Estimates]


@dataclass(frozen=True, eq=False, repr=False)
class Regression:
    """What an estimator found in some runs. Build one with `Regression.of`.

    `median` estimates the center of new runs, where `estimator` is for an outer quantile.
    """

    runs: Runs
    estimates: Estimates
    estimator: Estimator
    median: Estimator | None = None

    @classmethod
    def of(cls, runs: Runs, estimator: Estimator, median: Estimator | None = None) -> Regression:
        """Fit the runs."""
        try:
            require_runs(len(runs), runs.width)
            return cls(runs, estimator(runs), estimator, median)
        except NotEstimableError as error:  # how the table was read may be the cause
            cause = why_not_comparable(runs, runs.model.terms) or error.note
            said = Note(joined([cause, *runs.notes]), code=cause.code, **cause.values)
            raise NotEstimableError(said) from None

    def refit(
        self, model: ModelLike | None = None, *, values: ArrayLike | None = None, **changes: Any
    ) -> Regression:
        """Fit the same runs in the same way, with another model, responses or transform."""
        return Regression.of(
            self.runs.changed(model, values, **changes), self.estimator, self.median
        )

    @cached_property
    def at_median(self) -> Regression:
        """The regression about which new runs scatter."""
        return self if self.median is None else Regression.of(self.runs, self.median)

    @property
    def predictor(self) -> Regression:
        """The regression that predicts, which may allow for models besides the one reported."""
        return self

    @property
    def reported(self) -> Regression:
        """The regression whose coefficients are shown."""
        return self

    @property
    def chance_of_noise(self) -> float | None:
        """If these runs chose the terms, a p-value for a flat surface that allows for it."""
        return None

    @property
    def response(self) -> str:
        return self.runs.response

    @property
    def transform(self) -> Transform | None:
        return self.runs.transform

    @property
    def factors(self) -> Factors:
        return self.runs.factors

    @property
    def model(self) -> Model:
        return self.runs.model

    @cached_property
    def design(self) -> Design:
        noise = self.estimates.noise
        random = [g.grouping for g in (noise.model.groupings if noise else self.estimates.strata)]
        plan = self.runs.source.plan
        planned = set() if plan is None else {each.name for each in plan.groupings}
        if len(planned & {each.name for each in random}) == len(random):
            return self.runs.design(random=random)
        return self.runs.design(random[0].labels)  # the finest stand for whole plots

    @property
    def observed(self) -> Floats:
        return self.runs.observed

    @cached_property
    def fitted(self) -> Floats:
        return read_only(self.runs.matrix @ self.estimates.coefficients)

    @cached_property
    def residuals(self) -> Floats:
        return read_only(self.observed - self.fitted)

    @property
    def df_residual(self) -> int:
        return len(self.runs) - self.runs.width

    def intervals(self, level: float = 0.95) -> pd.DataFrame:
        """The table of coefficients."""
        return self.estimates.table(self.runs.to_reported, self.runs.names, level)

    def least_squares(self, what: str) -> LeastSquares:
        """The whitened least-squares solution, or the reason why there is no `what`."""
        if self.estimates.least_squares is None:
            raise RSMError(
                f"{what} rests on sums of squares, which this fit ({self.estimates.title}) does "
                "not minimize. A least-squares fit gives it."
            )
        return self.estimates.least_squares

    def whiten(self, columns: Floats) -> Floats:
        """Transform (n, m) columns as the fit did, to make its errors equal and independent."""
        noise = self.estimates.noise
        return noise.at.whitening.apply(columns) if noise else self.runs.weighted(columns)

    @property
    def why_no_error(self) -> str:
        """The reason, where the estimates have no degrees of freedom."""
        if self.estimates.strata and self.df_residual:
            return f"the model uses up every group in {self.estimates.strata[0].name!r}"
        return "the model uses up every run"

    def require_error(self, what: str) -> None:
        """Refuse `what` if the model leaves nothing to estimate the error."""
        if self.estimates.df == 0:
            raise RSMError(
                f"{what} needs an estimate of error, but {self.why_no_error}. Drop terms, add "
                "runs, or judge the effects with ",
                call("lenth"),
                ".",
            )


def regression_of(fit: object, what: str) -> Regression:
    """The regression behind a `Fit`. Anything else is refused."""
    found = fit if isinstance(fit, Regression) else getattr(fit, "_regression", None)
    if found is None:
        raise RSMError(
            f"{what} needs a fit, such as ", call("fit"), f" returns, not {type(fit).__name__}."
        )
    return found
