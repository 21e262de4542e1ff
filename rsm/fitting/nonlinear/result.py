"""What `rsm.fit` returns for a nonlinear model."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rsm.core.arrays import Floats, Seed, as_generator
from rsm.core.columns import PointsLike, number_table, text_index
from rsm.core.design import Design
from rsm.core.display import number
from rsm.core.errors import RSMError, listing, require_count
from rsm.core.expressions.expression import Expression
from rsm.core.models.curve import ModelCurve
from rsm.core.models.model import ModelLike
from rsm.core.models.nonlinear import Nonlinear
from rsm.core.notes import Note, call
from rsm.fitting.data.runs import Runs
from rsm.fitting.data.transforms import TransformLike
from rsm.fitting.diagnostics import verdict
from rsm.fitting.diagnostics.checks import Check
from rsm.fitting.inference.estimates import LEVEL, t_quantile
from rsm.fitting.nonlinear import checks
from rsm.fitting.nonlinear.estimation import estimate, sample_of, taken
from rsm.fitting.nonlinear.profile import Profile
from rsm.fitting.nonlinear.solver import LocalMinimum, Sample, covariance_root, fit_from
from rsm.fitting.nonlinear.starts import has_pole, is_start
from rsm.fitting.nonlinear.surface import CurveSurface
from rsm.fitting.nonlinear.tangent import Tangent
from rsm.fitting.request import least_squares
from rsm.fitting.result import Fit, SurfaceFit
from rsm.fitting.summary import measured

_COLUMNS = ["estimate", "std_error", "df", "lower", "upper"]


@dataclass(frozen=True, eq=False, repr=False)
class NonlinearFit(SurfaceFit):
    """What `rsm.fit` returns for a `Nonlinear`. It has converged, or there would be none.

    Its coefficients are the parameters, in natural units. It has no terms, so the members of `Fit`
    that rest on them raise an `RSMError`.

    Examples
    --------
    >>> import rsm
    >>> runs = {"t": [0, 1, 2, 4, 8, 16], "y": [10.1, 7.7, 6.1, 3.6, 1.4, 0.2]}
    >>> fit = rsm.fit(runs, "y", Nonlinear("a * exp(-k * t)"))
    >>> fit.parameters.round(2).to_dict()
    {'a': 10.05, 'k': 0.25}
    >>> fit.derived(half_life="log(2) / k")[["estimate", "lower", "upper"]].round(2)
               estimate  lower  upper
    half_life      2.74   2.62   2.86
    """

    _given: Runs | Callable[[], Runs]  # type: ignore[assignment]
    _sample: Sample
    _best: LocalMinimum

    _no_regression: ClassVar[Note] = Note(
        "A nonlinear model has no terms. ",
        call("fit.coefficients"),
        " has its parameters, and ",
        call("fit.derived"),
        " any expression of them.",
    )

    @classmethod
    def of(cls, runs: Runs, curve: ModelCurve, start: Floats | None = None) -> NonlinearFit:
        """Fit a curve to the runs."""
        sample = sample_of(runs, curve)
        return cls(runs, sample, estimate(runs, sample, start))

    def refit(
        self,
        model: ModelLike | Nonlinear | None = None,
        *,
        values: ArrayLike | None = None,
        **changes: TransformLike | None,
    ) -> Fit:
        """Fit the same runs with other responses, another transform, or another model."""
        if model is not None and not isinstance(model, Nonlinear):
            return least_squares(self._runs.changed(model, values, **changes), ())
        runs = self._runs.changed(None, values, **changes)
        if model is None:
            return self.of(runs, self._sample.curve, None if changes else self._best.values)
        if new := {*model.columns(runs.source.headings)} - {*runs.factors.names}:
            raise RSMError(f"{min(new)!r} is no factor of this fit. Fit the data afresh.")
        return self.of(runs, ModelCurve.of(model, runs.factors))

    @cached_property
    def _runs(self) -> Runs:
        return self._given() if callable(self._given) else self._given

    @cached_property
    def _linear(self) -> Tangent:
        return Tangent.at(self._runs, self._sample, self._best.values)

    @property
    def nonlinear(self) -> Nonlinear:
        """The model that was fitted."""
        return self._sample.curve.model

    @property
    def parameters(self) -> pd.Series:
        """The estimates, by name."""
        return pd.Series(self._best.values, self._sample.curve.names, name="estimate", copy=True)

    @property
    def method(self) -> str:
        weighted = self._runs.weights is not None
        return "Weighted nonlinear least squares" if weighted else "Nonlinear least squares"

    @cached_property
    def notes(self) -> tuple[str, ...]:
        curve, values, notes = self._sample.curve, self._best.values, [*self._runs.notes]
        if held := np.array(curve.names)[(values == curve.bounds).any(axis=0)].tolist():
            text = f"At a bound, past which the runs would take the fit: {listing(held)}."
            notes.append(Note(text, code="at_bound", parameters=held))
        if has_pole(self._sample, values[None])[0]:
            text = "A divisor passes through zero between the runs, so the curve breaks there."
            notes.append(Note(text, code="pole"))
        return tuple(notes)

    @cached_property
    def surface(self) -> CurveSurface:
        return CurveSurface(self._linear)

    def predict(self, points: PointsLike, **options: Any) -> pd.DataFrame:
        found = super().predict(points, **options)
        if (failed := found["mean"].isna().to_numpy()).any():
            raise RSMError(f"The model overflows or is undefined at point {failed.argmax() + 1}.")
        return found

    @cached_property
    def design(self) -> Design:
        return self._runs.design()

    @property
    def covariance(self) -> pd.DataFrame:
        sample, values = self._sample, self._best.values
        if callable(self._given) and len(sample) > len(values):  # the runs need no coding for it
            root, names = covariance_root(sample.residuals, values), sample.curve.names
        else:
            self._linear.require_error("The covariance")
            root, names = self._linear.estimates.root, self._linear.runs.names
        return number_table(root @ root.T, names, text_index(names))

    @property
    def _profile(self) -> Profile:
        found = self._linear.estimates
        root = found.root[: len(self._best.values)]
        return Profile(self._sample.residuals, self._best, root, found.scale)

    @property
    def _has_error(self) -> bool:
        return bool(self._linear.estimates.df) and not self._linear.estimates.is_exact

    @cached_property
    def _tables(self) -> dict[float, pd.DataFrame]:
        return {}

    def intervals(self, level: float = 0.95) -> pd.DataFrame:
        """Each parameter with its standard error and its profile-likelihood interval.

        An end is infinite where the runs set no limit. The shifts of any blocks follow.
        """
        found, names = self._linear.estimates, self._linear.runs.names
        t = t_quantile(found.df, level)
        if level not in self._tables:
            table = found.table(np.eye(len(names)), names, level)[_COLUMNS].copy()
            for j, name in enumerate(self._sample.curve.names if self._has_error else ()):
                table.loc[name, ["lower", "upper"]] = self._profile.of_parameter(j, t)
            self._tables[level] = table
        return self._tables[level].copy()

    @property
    def natural_coefficients(self) -> pd.DataFrame:
        return self.coefficients

    def derived(self, *expressions: str, level: float = 0.95, **named: str) -> pd.DataFrame:
        """Estimate expressions of the parameters, with profile-likelihood intervals.

        Parameters
        ----------
        *expressions, **named : str
            Such as ``"log(2) / k"`` or ``"k[A] / k[B]"``. A row has its name, or else its text.
        level : float
        """
        names, found = self._sample.curve.names, self._linear.estimates
        t, rows = t_quantile(found.df, level), {}
        for label, text in ({each: each for each in expressions} | named).items():
            read = Expression.read(text, names)
            if others := [name for name in read.names if name not in names]:
                raise RSMError(f"{others[0]!r} is no parameter. Choose from {listing(names)}.")
            quantity = read.bind(names, {}).with_derivatives
            value, gradient = quantity(self._best.values)
            if not np.isfinite([value, *gradient]).all():
                at = self._sample.curve.describe(self._best.values)
                raise RSMError(f"{text!r} overflows or is undefined at {at}.")
            error = float(np.linalg.norm(gradient @ self._profile.root))
            ends = [value - t * error, value + t * error]
            ends = self._profile.of_quantity(quantity, t) if self._has_error else ends
            rows[label] = [value, error, found.df, *ends]
        return pd.DataFrame(list(rows.values()), list(rows), _COLUMNS, dtype=float)

    def draws(self, count: int = 64, *, rng: Seed = None) -> pd.DataFrame:
        """Plausible sets of the parameters, a row each, to give a design as its `prior`.

        They are the fits to responses simulated from this one, less any that do not converge.
        With no estimate of error, there is only the row of estimates.
        """
        sample, values, found = self._sample, self._best.values, []
        count, generator = require_count("count", count, least=1), as_generator(rng)
        for _ in range(count * self._has_error):
            errors = generator.normal(0, self._linear.estimates.scale, len(sample))
            errors = errors if sample.root_weights is None else errors / sample.root_weights
            found.append(fit_from(replace(sample, observed=self.fitted + errors), values))
        rows = [each.values for each in found if each.converged] or [values]
        return pd.DataFrame(rows, columns=sample.curve.names)

    @property
    def equation(self) -> str:
        values = ", ".join(f"{name} = {value!r}" for name, value in self.parameters.items())
        return f"{self._runs.scale_name} = {self.nonlinear}, with {values}"

    @property
    def active(self) -> list[str]:
        """The factors in the equation, unless it fits no better than a flat response."""
        return list(self._sample.curve.columns) * (self._linear.chance_of_noise < LEVEL)

    def conclusions(self) -> tuple[Note, ...]:
        if not self.active:
            return (Note("No effect stands out from the noise.", code="no_effects"),)
        table = self.coefficients.iloc[: len(self._best.values)]
        texts = (
            f"{name} = {number(value)}" + f" ({number(low)} to {number(high)})" * self._has_error
            for name, value, low, high in table[["estimate", "lower", "upper"]].itertuples()
        )
        text = f"The parameters{', with 95% intervals' * self._has_error}: {listing(texts)}."
        return (Note(text, code="parameters"), *self._open_ended())

    def _open_ended(self) -> Iterator[Note]:
        table = self.coefficients
        if names := table.index[np.isinf(table[["lower", "upper"]]).any(axis=1)].tolist():
            text = f"The runs set no limit to {listing(names)} on one side. Add runs with "
            yield Note(text, call("next_runs"), ".", code="unbounded", parameters=names)

    @cached_property
    def _check(self) -> Check:
        return checks.check(self._linear, searched=not is_start(self._sample.curve))

    @cached_property
    def _verdict(self) -> verdict.Verdict:
        if not self._linear.estimates.df:
            text = "Adequacy cannot be judged: the model uses up every run. Add runs with "
            note = Note(text, call("next_runs"), ".", code="cannot_tell", reason="saturated")
            return verdict.Verdict(None, note)
        return verdict.judge(self._linear, self._check)

    def _evidence(self) -> Iterator[str | pd.DataFrame]:
        yield f"{self._runs.scale_name} = {self.nonlinear}\n{taken(self._sample.curve)}"
        if self._has_error:
            yield "Parameters, with 95% profile-likelihood intervals."
        columns = [name for name in _COLUMNS if name != "df"] if self._has_error else ["estimate"]
        yield self.coefficients[columns].rename_axis(None)
        yield from self._open_ended()
        measures = {"sigma": lambda: self.sigma} if not self._runs.known_scale else {}
        measures |= {"R2": lambda: self.r2, "AICc": lambda: self.aicc}
        yield measured(measures, [self.lack_of_fit])
