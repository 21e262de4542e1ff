"""The one interface that every kind of fit has."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal, NoReturn

import pandas as pd
from numpy.typing import ArrayLike

from rsm.core.arrays import Floats, read_only
from rsm.core.columns import PointsLike
from rsm.core.design import Design
from rsm.core.display import Printable
from rsm.core.errors import RSMError
from rsm.core.factors.coding import Factors
from rsm.core.models.model import Model, ModelLike
from rsm.core.notes import Note, call, joined
from rsm.core.regions.region import Region
from rsm.fitting.comparisons.conclusions import which_differ
from rsm.fitting.data.runs import Runs
from rsm.fitting.data.transforms import Transform, TransformLike
from rsm.fitting.diagnostics import influence, lack_of_fit, verdict
from rsm.fitting.diagnostics.checks import Check, check
from rsm.fitting.gls import noise_parameters
from rsm.fitting.inference import anova, effects, equation, goodness
from rsm.fitting.inference.anova import Contrast
from rsm.fitting.inference.estimates import Test
from rsm.fitting.prediction import table as predicting
from rsm.fitting.prediction.regression_surface import RegressionSurface
from rsm.fitting.prediction.surface import BlockLabel, Surface
from rsm.fitting.regression import Regression
from rsm.fitting.summary import PlainSummary, Summary

_MOST_CHECKED_IN_PRINT = 2_000  # runs: beyond, the checks take many times as long as the fit


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Printable):
    """A fitted model, as `rsm.fit`, `rsm.fit_quantile` and `rsm.fit_huber` return it.

    Print it for a summary. A number that has no meaning for the fit at hand raises an
    `RSMError` that says why.

    Examples
    --------
    >>> import rsm
    >>> fit = rsm.fit({"x": [0, 1, 2, 3], "y": [1.0, 3.1, 4.9, 7.0]}, "y", "x")
    >>> fit.coefficients["estimate"].round(2).to_dict()
    {'Intercept': 1.03, 'x': 1.98}
    """

    _regression: Regression

    def refit(
        self,
        model: ModelLike | None = None,
        *,
        values: ArrayLike | None = None,
        **changes: TransformLike | None,
    ) -> Fit:
        """Fit the same runs in the same way, with another model or other responses.

        `values` are in original units, one for each run in use. ``transform=`` changes the
        fitted scale. Replicates stay as they were, even when a factor leaves the model.
        """
        return type(self)(self._regression.refit(model, values=values, **changes))

    def sections(self) -> Iterator[str | pd.DataFrame]:
        yield Note(self.summary.headline, "\n", self._printed_verdict)
        if self.notes:
            yield joined(self.notes, "\n")
        yield from self.summary.sections()

    @property
    def _printed_verdict(self) -> Note:
        if len(self._runs) <= _MOST_CHECKED_IN_PRINT:
            return self.adequacy
        return Note("With this many runs, the checks are printed only by ", call("fit.check"), ".")

    @property
    def _runs(self) -> Runs:
        return self._regression.runs

    @property
    def _linear(self) -> Regression:
        """What gives the measures of fit and of influence: for a curve, its tangent."""
        return self._regression

    @property
    def summary(self) -> Summary:
        """The parts of the printout by name, for laying them out another way."""
        return Summary(self._regression)

    @property
    def response(self) -> str:
        """The name of the response."""
        return self._runs.response

    @property
    def method(self) -> str:
        """How it was fitted, such as ``"Least squares"``."""
        return self._regression.estimates.title

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the fit should know about it."""
        return (*self._runs.notes, *self._regression.estimates.notes)

    @property
    def transform(self) -> Transform | None:
        """The transform of the response, if one was fitted."""
        return self._runs.transform

    @property
    def factors(self) -> Factors:
        """The factors that were given, then the formula's other columns."""
        return self._runs.factors

    @property
    def model(self) -> Model:
        """The terms, without the blocks."""
        return self._regression.model

    @property
    def region(self) -> Region:
        """Where the fit can be trusted."""
        return self._runs.region

    @cached_property
    def design(self) -> Design:
        """The runs in use, at the settings that were actually run."""
        return self._regression.design

    def data(self, columns: Iterable[str] = ()) -> pd.DataFrame:
        """The columns that were fitted, and any others named, as they were when it was fitted.

        There is a row for each run by its name, also for those that were left out.
        """
        return self._runs.frame([columns] if isinstance(columns, str) else columns)

    @property
    def dropped(self) -> list[Hashable]:
        """The labels of the runs that were left out, for a blank response or a weight of 0."""
        return self._runs.dropped

    @property
    def observed(self) -> Floats:
        """The responses, on the fitted scale."""
        return self._runs.observed

    @cached_property
    def fitted(self) -> Floats:
        """The fitted values, with fixed blocks and without random effects."""
        return self._linear.fitted

    @cached_property
    def residuals(self) -> Floats:
        """Observed minus fitted, unweighted."""
        return read_only(self.observed - self.fitted)

    @property
    def df_residual(self) -> int:
        """Runs minus coefficients."""
        return self._linear.df_residual

    @property
    def coefficients(self) -> pd.DataFrame:
        """Each coefficient with its test and 95% interval. Factors are in coded units."""
        return self.intervals()

    def intervals(self, level: float = 0.95) -> pd.DataFrame:
        """The table of coefficients, with intervals at any level."""
        return self._regression.reported.intervals(level)

    @property
    def effects(self) -> pd.DataFrame:
        """A row for each term that could be zero, the most significant first.

        The columns are ``estimate`` (in coded units, at the center of the runs), ``std_error``,
        ``df``, ``statistic``, ``p_value`` and ``active``. A term of several coefficients has no
        estimate, and the t that has its p-value. With no run spare, the errors are Lenth's.
        """
        return effects.table(self._regression)

    @property
    def active(self) -> list[str]:
        """The terms that are judged real, the most significant first."""
        found = self.effects
        return found.index[found["active"]].tolist()

    def conclusions(self) -> tuple[Note, ...]:
        """What matters and how, in plain words."""
        if not self.factors:
            return tuple(noise_parameters.conclusions(self._regression))
        try:
            found = self.effects
        except RSMError as error:
            return (Note("The effects cannot be tested. ", error.note, code="untested"),)
        said = (*effects.conclusions(self._regression, found), *which_differ(self))
        for problem in self._check.problems:
            if problem.name == "omitted terms":
                text = f"{problem.message} Until they are fitted, they can hide other effects."
                missing = Note(text, code="omitted_terms", action=problem.action)
                return (
                    missing,
                    *(each for each in said if each.code not in ("no_effects", "idle")),
                )
        return said

    @property
    def natural_coefficients(self) -> pd.DataFrame:
        """The same surface in natural units. A model without hierarchy gains terms."""
        return equation.natural_coefficients(self._regression.reported)

    @property
    def equation(self) -> str:
        """The fitted equation in natural units, averaged over blocks, with all of its digits."""
        return equation.written(self._regression.reported)

    @property
    def covariance(self) -> pd.DataFrame:
        """The covariance of the coefficients."""
        fit = self._regression.reported
        fit.require_error("The covariance")
        root, names = fit.runs.to_reported @ fit.estimates.root, list(fit.runs.names)
        return pd.DataFrame(root @ root.T, names, names)

    @cached_property
    def surface(self) -> Surface:
        """The fit as decisions, plots and pages see it."""
        return RegressionSurface(self._regression.predictor)

    def predict(
        self,
        points: PointsLike,
        *,
        level: float = 0.95,
        weight: ArrayLike | None = None,
        n: int = 1,
        block: BlockLabel = None,
    ) -> pd.DataFrame:
        """Predict at settings in natural units.

        Parameters
        ----------
        points : DataFrame, mapping or array_like
            The settings. A warning marks any that lie far outside the runs.
        level : float
            Of both intervals.
        weight : float or array_like, optional
            The weight of a new run; by default the mean weight. With known sigma, 1 / sigma^2.
        n : int
            The prediction interval is for the mean of this many new runs, in one new group.
        block : optional
            The label of the fixed block that the runs are made in, or ``"mean"`` for an average
            one. By default the mean is averaged over blocks, and new runs are in a new block.

        Returns
        -------
        DataFrame
            ``mean``, ``std_error``, the confidence interval ``lower`` to ``upper``, and the
            prediction interval ``pred_lower`` to ``pred_upper``, all in original units.
            After a transform, ``mean`` is the median.
        """
        return predicting.table(self.surface, points, level, weight, n, block)

    @property
    def sigma(self) -> float:
        """The standard deviation of the error: of a run of weight 1, and within random groups."""
        return goodness.sigma(self._linear)

    @property
    def objective(self) -> float:
        """What was minimized: the check loss, Huber's loss, or the whitened sum of squares."""
        return goodness.objective(self._linear)

    @property
    def r2(self) -> float:
        """The share of the variation about the mean that the terms and blocks explain."""
        return goodness.r2(self._linear)

    @property
    def adj_r2(self) -> float:
        """R2 from mean squares, which does not reward idle terms."""
        return goodness.adjusted_r2(self._linear)

    @property
    def press(self) -> float:
        """The sum of squared errors in predicting each run from the others."""
        return goodness.press(self._linear)

    @property
    def _left_out(self) -> Floats:
        """Each run's error when the others predict it, on the fitted scale."""
        return goodness.left_out(self._linear)

    @property
    def pred_r2(self) -> float:
        """R2 from PRESS."""
        return goodness.predicted_r2(self._linear)

    @property
    def loglik(self) -> float:
        """The log-likelihood: the restricted one if noise parameters were estimated by REML."""
        return goodness.loglik(self._linear)

    @property
    def n_parameters(self) -> int:
        """The number of coefficients and of estimated noise parameters, sigma included."""
        return goodness.parameter_count(self._linear)

    @property
    def aic(self) -> float:
        """Akaike's criterion. Smaller is better."""
        return goodness.aic(self._linear)

    @property
    def aicc(self) -> float:
        """Akaike's criterion, corrected for few runs. Infinite when they are too few."""
        return goodness.aicc(self._linear)

    @property
    def bic(self) -> float:
        """Schwarz's criterion. Smaller is better."""
        return goodness.bic(self._linear)

    def noise_parameters(self, level: float | None = 0.95) -> pd.DataFrame:
        """Each estimated parameter of the noise, with its profile-likelihood interval.

        The rows are ``sigma``, ``delta``, ``phi`` and, as standard deviations, ``sigma[column]``
        for random groups and ``sigma[column = label]`` for `ByGroup`. With ``level=None`` there
        are no intervals.
        """
        return noise_parameters.table(self._regression, level)

    @property
    def variance_components(self) -> pd.Series:
        """The variance between each kind of random group, and the ``residual`` one."""
        return noise_parameters.variance_components(self._regression)

    def random_effects(self) -> dict[str, pd.Series]:
        """The predicted shift of each random group (its BLUP), by the groups' name."""
        return noise_parameters.random_effects(self._regression)

    def anova(
        self,
        kind: Literal["partial", "sequential"] = "partial",
        *,
        by: Literal["term", "group"] | None = None,
    ) -> pd.DataFrame:
        """The analysis of variance.

        Parameters
        ----------
        kind : {"partial", "sequential"}
            Test each row after all of the others, or after those above it.
        by : {"term", "group"}, optional
            A row per term (the default if partial), or for the linear terms, the interactions,
            the squares and so on (the default if sequential).
        """
        return anova.table(self._regression, kind, by)

    def test(self, *terms: str | Contrast) -> Test:
        """Test that the named terms or groups are all zero; with none, that the surface is flat.

        In place of names, give contrasts to test: each a weight for every coefficient, as in
        ``[0, 1, -1]``, or weights by name, as in ``{"a": 1, "b": -1}``.
        """
        names = [each for each in terms if isinstance(each, str)]
        if len(names) == len(terms):
            return anova.joint_test(self._regression, names)
        return anova.contrast_test(self._regression, terms)

    def lack_of_fit(self) -> Test:
        """Test the model against the scatter of replicates, or against a known sigma."""
        return lack_of_fit.lack_of_fit(self._linear)

    def curvature_test(self, against: Literal["pure_error", "residual"] | None = None) -> Test:
        """Test whether the center runs lie off the surface through the factorial runs.

        `against` is ``"pure_error"`` (the default where there are replicates) or ``"residual"``.
        """
        return lack_of_fit.curvature(self._regression, against)

    @cached_property
    def _verdict(self) -> verdict.Verdict:
        return verdict.judge(self._regression, self._check)

    @cached_property
    def _check(self) -> Check:
        return check(self._regression)

    @property
    def adequacy(self) -> Note:
        """Whether the model is adequate, in one plain line that weighs all of `check`."""
        return self._verdict.text

    @property
    def adequate(self) -> bool | None:
        """The verdict that `adequacy` explains, or None where the runs cannot tell."""
        return self._verdict.adequate

    def diagnostics(self) -> pd.DataFrame:
        """Each run's fitted value, residual, leverage, studentized residuals and influence.

        ``outlier`` marks the runs that are too far out, allowing for how many there are.
        """
        return influence.diagnostics(self._linear)

    @property
    def leverage(self) -> Floats:
        """How far each run pulls the fit toward itself, from 0 to 1."""
        return influence.solution(self._linear).leverage.copy()

    def vif(self, by: Literal["column", "term"] = "column") -> pd.Series:
        """Variance inflation factors by ``"column"``, or generalized ones by ``"term"``."""
        return influence.inflation(self._regression, by)

    def check(self) -> Check:
        """Test the residuals, and say what was found and which call to try next."""
        return self._check


@dataclass(frozen=True, eq=False, repr=False)
class SurfaceFit(Fit):
    """The base of a fit that is no linear regression.

    A subclass gives `surface`, `method`, `fitted`, `design`, `refit`, `_evidence`, `active`,
    `conclusions`, `diagnostics`, `_check` and `_verdict`, and any more that it has a meaning for.
    Each other member that needs a regression raises `_no_regression`.
    """

    _regression: Regression = field(init=False)
    _no_regression: ClassVar[Note]
    _given: Runs

    def __getattr__(self, name: str) -> NoReturn:
        if name == "_regression":  # which is never set
            raise RSMError(self._no_regression)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    @property
    def _runs(self) -> Runs:
        return self._given

    @property
    def notes(self) -> tuple[str, ...]:
        return self._given.notes

    @property
    def summary(self) -> Summary:
        return PlainSummary(self._runs, self.method, self._no_regression, self._evidence)

    def _evidence(self) -> Iterator[str | pd.DataFrame]:
        """What is printed after the verdict and the notes."""
        raise NotImplementedError
