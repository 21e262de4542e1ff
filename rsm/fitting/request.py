"""What `rsm.fit` was asked for, and the least-squares answer to it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

from rsm.core.errors import RSMError
from rsm.core.models.model import ModelLike
from rsm.core.notes import option
from rsm.family.kinds import FamilyLike
from rsm.fitting.data.blocks import Blocks
from rsm.fitting.data.covariates import Covariates
from rsm.fitting.data.preparation import prepare
from rsm.fitting.data.runs import Runs
from rsm.fitting.data.source import Data, Source, read_source
from rsm.fitting.data.table_factors import FitFactors
from rsm.fitting.data.transforms import TransformLike
from rsm.fitting.gls.error_model import with_plan
from rsm.fitting.gls.generalized import generalized
from rsm.fitting.least_squares.independent import independent
from rsm.fitting.least_squares.sandwich import is_sandwich
from rsm.fitting.regression import Regression
from rsm.fitting.result import Fit
from rsm.noise.kinds import Column, Noise, NoiseLike


@dataclass(frozen=True, eq=False)
class Request:
    """The arguments of `rsm.fit`. Each estimator looks at them, and answers or passes."""

    data: Data
    response: Column
    model: object
    factors: FitFactors | None
    blocks: Blocks
    covariates: Covariates
    weights: Column | None
    sigma: Column | float | None
    noise: NoiseLike | None
    method: Literal["reml", "ml"]
    std_errors: str
    transform: TransformLike | None
    family: FamilyLike = None

    @cached_property
    def source(self) -> Source:
        """The data, read once for all of the estimators."""
        return read_source(self.data)

    def runs(
        self, model: ModelLike | None, build: Callable[..., Runs] = Runs
    ) -> tuple[Runs, tuple[Noise, ...]]:
        """The checked runs for some terms, and their noise, with that of the data's own groups."""
        runs = prepare(
            self.source,
            self.response,
            model,
            factors=self.factors,
            blocks=self.blocks,
            covariates=self.covariates,
            weights=self.weights,
            sigma=self.sigma,
            transform=self.transform,
            noise=self.noise,
            build=build,
        )
        return with_plan(runs, self.noise, own_blocks=self.blocks is None)


def least_squares(
    runs: Runs,
    kinds: tuple[Noise, ...],
    method: Literal["reml", "ml"] = "reml",
    std_errors: str = "model",
) -> Fit:
    """Fit the runs' terms: by generalized least squares if there are `kinds` of noise."""
    if is_sandwich(std_errors) and (kinds or runs.known_scale):
        raise RSMError(
            option("std_errors", std_errors),
            " stands in for a model of the noise, so it cannot go with "
            "a known sigma, noise or whole plots. Use one or the other (",
            option("noise", ()),
            " ignores whole plots).",
        )
    estimator = partial(independent, std_errors=std_errors)
    if kinds:
        estimator = partial(generalized, kinds=kinds, method=method, std_errors=std_errors)
    return Fit(Regression.of(runs, estimator))
