"""A Gaussian process as a model for `rsm.fit`, and the fit that comes of it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rsm.core.arrays import Floats
from rsm.core.design import Design
from rsm.core.display import number, percent
from rsm.core.errors import RSMError, listing
from rsm.core.models.model import ModelLike
from rsm.core.models.process import GaussianProcess
from rsm.core.notes import Note, call, joined, option
from rsm.fitting.comparisons.conclusions import which_differ
from rsm.fitting.data.runs import Runs
from rsm.fitting.data.source import read_source
from rsm.fitting.data.transforms import TransformLike
from rsm.fitting.diagnostics.checks import Check
from rsm.fitting.diagnostics.verdict import Verdict
from rsm.fitting.gaussian_process import checks
from rsm.fitting.gaussian_process.surface import ProcessSurface
from rsm.fitting.gls.error_model import groupings
from rsm.fitting.request import Request, least_squares
from rsm.fitting.result import Fit, SurfaceFit
from rsm.noise.kinds import Noise, RandomGroups

_LEAST_RUNS = 4
_PREDICTIVE = 0.5  # the predicted R2 below which a surface is more guess than finding


def fit_process(request: Request) -> Fit | None:
    """Answer a request for a Gaussian process."""
    if not isinstance(request.model, GaussianProcess):
        return None
    for name, usual in (("method", "reml"), ("std_errors", "model")):
        if getattr(request, name) != usual:
            raise RSMError("A Gaussian process has no use for ", option(name), ". Leave it out.")
    if request.factors is None and read_source(request.data).plan is None:
        raise RSMError("Name the columns that are factors, with ", option("factors"), ".")
    return _fitted(*request.runs("linear"))


def _fitted(runs: Runs, kinds: tuple[Noise, ...]) -> GaussianProcessFit:
    if not all(isinstance(each, RandomGroups) for each in kinds):
        raise RSMError(
            "A Gaussian process takes only RandomGroups as ",
            option("noise"),
            ". For unequal errors, give ",
            option("weights"),
            " or ",
            option("transform"),
            ".",
        )
    if len(runs) < _LEAST_RUNS:
        raise RSMError(f"A Gaussian process needs at least {_LEAST_RUNS} runs, not {len(runs)}.")
    if not np.ptp(runs.coded, axis=0).any():
        raise RSMError("Every run has the same settings, so there is no surface to fit.")
    return GaussianProcessFit(runs, ProcessSurface(runs, groupings(runs, kinds)), kinds)


@dataclass(frozen=True, eq=False, repr=False)
class GaussianProcessFit(SurfaceFit):
    """What `rsm.fit` returns for a `GaussianProcess`.

    It has no coefficients, so the members of `Fit` that rest on them raise an `RSMError`.
    """

    _surface: ProcessSurface
    _kinds: tuple[Noise, ...]

    _no_regression: ClassVar[Note] = Note(
        "A Gaussian process has no terms or coefficients. ",
        call("fit.shares"),
        " says which factors matter, and ",
        call("fit.predict"),
        " gives its values.",
    )

    def refit(
        self,
        model: ModelLike | GaussianProcess | None = None,
        *,
        values: ArrayLike | None = None,
        **changes: TransformLike | None,
    ) -> Fit:
        """Fit the same runs with other responses, another transform, or a polynomial `model`."""
        if model is None or isinstance(model, GaussianProcess):
            return _fitted(self._runs.changed(None, values, **changes), self._kinds)
        return least_squares(self._runs.changed(model, values, **changes), self._kinds)

    @property
    def surface(self) -> ProcessSurface:
        return self._surface

    @property
    def method(self) -> str:
        return "Gaussian process"

    @cached_property
    def design(self) -> Design:
        plots = next(iter(self._surface.groupings), None)
        return self._runs.design(plots and np.array(plots.labels, dtype=object)[plots.codes])

    @property
    def fitted(self) -> Floats:
        return self._surface.fitted

    @property
    def sigma(self) -> float:
        return self._surface.within**0.5

    @property
    def variance_components(self) -> pd.Series:
        names = [*(each.name for each in self._surface.groupings), "residual"]
        return pd.Series([*self._surface.between, self._surface.within], names, name="variance")

    @property
    def leverage(self) -> Floats:
        return self.diagnostics()["leverage"].to_numpy()

    def diagnostics(self) -> pd.DataFrame:
        """Each run's fitted value, and as ``left_out`` what the others predict for it.

        Both studentized residuals are the error of that prediction, in standard errors.
        """
        return checks.diagnostics(self._surface)

    @property
    def _left_out(self) -> Floats:
        return self._surface.unit * self._surface.process.left_out()[0]

    def _sum_sq(self, errors: Floats) -> float:
        return float((self._runs.weighted(errors[:, None]) ** 2).sum())

    @property
    def _total(self) -> float:
        return self._sum_sq(self.observed - np.average(self.observed, weights=self._runs.weights))

    @property
    def press(self) -> float:
        return self._sum_sq(self._left_out)

    @property
    def r2(self) -> float:
        return 1 - self._sum_sq(self.residuals) / self._total

    @property
    def pred_r2(self) -> float:
        return 1 - self.press / self._total

    @cached_property
    def _shares(self) -> pd.DataFrame:
        return checks.shares(self._surface)

    @property
    def shares(self) -> pd.DataFrame:
        """Each factor's ``share`` of the surface's variation in the region, the largest first.

        An interaction counts for each of its factors, so the shares may add up to more than 1.
        ``active`` marks the factors whose effects stand clear of their errors.
        """
        return self._shares.copy()

    @property
    def active(self) -> list[str]:
        """The factors whose effects are clear, the largest first."""
        return self._shares.index[self._shares["active"]].tolist()

    def conclusions(self) -> tuple[Note, ...]:
        if not (active := self.active):
            return (Note("No effect stands out from the noise.", code="no_effects"),)
        sizes = (f"{name} ({percent(self._shares['share'][name])})" for name in active)
        text = f"These factors matter, with their shares of the variation: {listing(sizes)}."
        said = [Note(text, code="effects", terms=active)]
        if idle := [name for name in self.factors.names if name not in active]:
            said.append(Note(f"No clear effect shows in {listing(idle)}.", code="idle", terms=idle))
        return (*said, *which_differ(self))

    @cached_property
    def _check(self) -> Check:
        return checks.check(self._surface)

    @cached_property
    def _verdict(self) -> Verdict:
        for fault in self._check.problems:
            text = joined(["The model is not adequate.", fault.note])
            return Verdict(False, Note(text, code="not_adequate", reason=fault.note.code))
        if not self._check.findings:
            text = Note("The runs are too few to tell whether the model is adequate.")
            return Verdict(None, Note(text, code="cannot_tell", reason="untested"))
        told = f"it predicts {percent(self.pred_r2)} of the variation in runs that it leaves out"
        if self.pred_r2 < _PREDICTIVE:
            text = Note(
                f"The runs cannot tell whether the model is adequate: {told}.", " Add runs."
            )
            return Verdict(None, Note(text, code="cannot_tell", reason="no_prediction"))
        text = Note(
            f"The model is adequate: {told}, and its intervals cover them.", code="adequate"
        )
        return Verdict(True, text)

    def _evidence(self) -> Iterator[str | pd.DataFrame]:
        yield "Each factor's share of the variation, with its interactions:"
        yield self.shares.round(2)
        spreads = np.sqrt(self.variance_components.iloc[:-1])
        groups = "".join(f", between the groups in {k!r} {number(v)}" for k, v in spreads.items())
        error = np.sqrt(np.mean(self._left_out**2))
        yield (
            f"Noise has a standard deviation of {number(self.sigma)}{groups}. A run that is left "
            f"out is predicted with a typical error of {number(error)}."
        )
