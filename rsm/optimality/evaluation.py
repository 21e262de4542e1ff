"""The scores of a design."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, cast, overload

import numpy as np

from rsm.core.arrays import Floats, distinct_rows
from rsm.core.design import Design, DesignLike, as_design
from rsm.core.display import Printable, counted, number
from rsm.core.errors import RSMError
from rsm.core.groupings import WHOLE_PLOT
from rsm.core.models.model import Model, ModelLike
from rsm.core.notes import option
from rsm.core.regions.moments import is_sampled
from rsm.core.regions.region import Region, RegionLike
from rsm.family.kinds import FamilyLike
from rsm.optimality.approximate.design import best_measure
from rsm.optimality.bounds.maximum import Maximum, largest_variance
from rsm.optimality.information import CRITERIA, Information, inform, whiten
from rsm.optimality.priors.evaluation import PriorEvaluation, evaluate_under_prior
from rsm.optimality.priors.prior import PriorLike
from rsm.optimality.priors.reading import AnyModel
from rsm.optimality.rotatability import is_rotatable, rotatability
from rsm.optimality.scores import MEANINGS, CriterionValues, count_outside
from rsm.optimality.variance import variance_at

if TYPE_CHECKING:
    import pandas as pd

_best_measure = lru_cache(maxsize=8)(best_measure)

_UNCORRELATED = 1e-8


@overload
def evaluate(
    design: DesignLike,
    model: ModelLike | None = None,
    *,
    region: RegionLike = None,
    variance_ratio: float | None = None,
) -> Evaluation: ...
@overload
def evaluate(
    design: DesignLike,
    model: AnyModel | None = None,
    *,
    region: RegionLike = None,
    variance_ratio: float | None = None,
    family: FamilyLike = None,
    prior: PriorLike = None,
) -> Evaluation | PriorEvaluation: ...
def evaluate(
    design: DesignLike,
    model: AnyModel | None = None,
    *,
    region: RegionLike = None,
    variance_ratio: float | None = None,
    family: FamilyLike = None,
    prior: PriorLike = None,
) -> Evaluation | PriorEvaluation:
    """Score a design by A, D, E, G and I, on the covariance C = (X'X)^-1 in coded units.

    Parameters
    ----------
    design : Design or array_like
        The runs; a bare matrix is in coded units.
    model : str, optional
        A model's name or a formula's right side; by default the one that was planned for.
    region : {"cube", "sphere"} or Sphere, optional
        Where G and I are taken; by default the design's own. Its constraints always apply.
    variance_ratio : float, optional
        With whole plots, their variance over the runs'; by default the design's own.
    family, prior : optional
        As in `optimal_design`.

    Returns
    -------
    Evaluation, or with a family or a nonlinear model PriorEvaluation

    Examples
    --------
    >>> scores = evaluate([[-1, -1], [1, -1], [-1, 1], [1, 1]], "linear")
    >>> round(scores.criteria["G"], 6), round(scores.efficiency["D"], 6), scores.orthogonal
    (0.75, 100.0, True)
    """
    design = as_design(design)
    if scores := evaluate_under_prior(design, model, family, prior, variance_ratio, region):
        return scores
    information = inform(design, cast(ModelLike | None, model), variance_ratio)
    return Evaluation(information, information.design.region_for(region))


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Printable):
    """What `evaluate` finds. Variances are in units of the runs' variance, sigma^2."""

    information: Information
    region: Region
    proving: bool = True  # or else the proof of G is spared where it is slow

    @property
    def design(self) -> Design:
        """The design that was scored."""
        return self.information.design

    @property
    def model(self) -> Model:
        """The model that it was scored for."""
        return self.information.model

    @property
    def criteria(self) -> CriterionValues:
        """A, D, E, G and I on C; smaller is better. D can underflow, so rank by `log_det`."""
        return CriterionValues(CRITERIA, self._criterion)

    @property
    def efficiency(self) -> CriterionValues:
        """A, D, E and G in percent, as textbooks print them."""
        return CriterionValues(CRITERIA[:-1], self._efficiency)

    @property
    def versus_optimum(self) -> CriterionValues:
        """Each criterion in percent of the best approximate design, which no design can beat."""
        if random := next((each.name for each in self.design.groupings if each.random), None):
            raise RSMError(f"The best approximate design is no yardstick for {random}s.")
        if self.runs_outside:
            raise RSMError(
                f"The region, {self.region}, leaves out {counted(self.runs_outside, 'run')}, so "
                "its optimum is no yardstick. Choose a region that holds every run, such as ",
                option("region", "sphere"),
                ".",
            )
        return CriterionValues(CRITERIA, self._versus_optimum)

    @cached_property
    def log_det(self) -> float:
        """The natural log of det C."""
        return 2 * float(np.log(np.abs(self.information.cholesky.diagonal())).sum())

    @property
    def g_point(self) -> pd.Series:
        """Where the prediction variance is largest, in natural units."""
        return self.design.factors.decode_point(self._maximum.point)

    @property
    def g_bounds(self) -> tuple[float, float]:
        """The variance at `g_point`, and a value that it exceeds nowhere in the region."""
        return self._maximum.lower, self._maximum.upper

    def variance(self, coded: Floats) -> Floats:
        """The prediction variance at (n, k) coded points."""
        return variance_at(self.model, self.information.cholesky, coded)

    @property
    def covariance(self) -> pd.DataFrame:
        """C, by term."""
        import pandas as pd

        names = list(self.model.columns)
        return pd.DataFrame(self.information.covariance, names, names, copy=True)

    @property
    def correlation(self) -> pd.DataFrame:
        """The correlation of the coefficients' estimates."""
        errors = np.sqrt(self.information.covariance.diagonal())
        return self.covariance / np.outer(errors, errors)

    @cached_property
    def largest_correlation(self) -> float:
        """The largest correlation, in size, between estimates of two terms, the intercept aside."""
        covariance = self.information.covariance
        errors = np.sqrt(covariance.diagonal())
        correlation = np.abs(covariance) / np.outer(errors, errors)
        for columns in self.model.terms.values():
            correlation[np.ix_(columns, columns)] = 0
        effects = self.model.exponents.any(axis=1)
        return float(correlation[np.ix_(effects, effects)].max(initial=0))

    @property
    def orthogonal(self) -> bool:
        """Whether the estimates of all terms, the intercept aside, are uncorrelated."""
        return self.largest_correlation <= _UNCORRELATED

    @cached_property
    def rotatable(self) -> bool:
        """Whether the prediction variance depends only on the distance from the center."""
        return is_rotatable(self.information)

    @cached_property
    def rotatability(self) -> float | None:
        """Draper and Pukelsheim's Q*, from 0 to 1. None for categories and mixtures."""
        return rotatability(self.model, self.design.coded)

    @property
    def vif(self) -> pd.Series:
        """How many times each variance exceeds what it would be with no other term or block."""
        import pandas as pd

        matrix = self.model.matrix(self.design.coded)
        matrix = whiten(self.design, matrix, self.information.ratio)
        effects = self.model.exponents.any(axis=1)
        for constant in matrix[:, ~effects].T:
            matrix -= np.outer(constant, constant @ matrix / (constant @ constant))
        inflation = self.information.covariance.diagonal() * (matrix**2).sum(axis=0)
        return pd.Series(inflation, list(self.model.columns), name="vif")[effects]

    @property
    def degrees_of_freedom(self) -> dict[str, int]:
        """How the runs divide among model (with its intercept), blocks, lack of fit, pure error."""
        design = self.design
        fixed = [each.codes for each in design.groupings if not each.random]
        pure_error = len(design) - len(distinct_rows(np.column_stack([design.coded, *fixed])))
        return {
            "model": len(self.model),
            "blocks": len(self.information.triangle) - len(self.model),
            "lack_of_fit": self.information.residual_df - pure_error,
            "pure_error": pure_error,
        }

    @cached_property
    def runs_outside(self) -> int:
        """How many runs lie outside the region."""
        return count_outside(self.design, self.region)

    @cached_property
    def _maximum(self) -> Maximum:
        loadings, region = self.information.cholesky, self.region.simplified
        return largest_variance(self.model, loadings, region, self.design.coded, self.proving)

    @cached_property
    def _mean_variance(self) -> float:
        return float(
            (self.region.simplified.moments(self.model) * self.information.covariance).sum()
        )

    def _criterion(self, name: str) -> float:
        match name:
            case "A":
                return float(self.information.covariance.trace())
            case "D":
                return math.exp(self.log_det) if self.log_det < 709 else math.inf
            case "E":
                return float(np.linalg.eigvalsh(self.information.covariance)[-1])
        return self._maximum.lower if name == "G" else self._mean_variance

    def _per_run(self, name: str) -> float:
        """The criterion of N C; for D its p-th root, so that each is in proportion to C."""
        value = math.exp(self.log_det / len(self.model)) if name == "D" else self._criterion(name)
        return len(self.design) * value

    def _efficiency(self, name: str) -> float:
        return 100 * (len(self.model) if name in "AG" else 1) / self._per_run(name)

    def _versus_optimum(self, name: str) -> float:
        if name == "G":  # the optimum is p, by the equivalence theorem
            return self._efficiency(name)
        return 100 * _best_measure(self.model, self.region, name).value / self._per_run(name)

    def sections(self) -> Iterator[str | pd.DataFrame]:
        import pandas as pd

        ratio = self.information.ratio
        inverse = f"(X'V^-1 X)^-1 at variance ratio {ratio:g}" if ratio else "(X'X)^-1"
        if any(each.random and each.name != WHOLE_PLOT for each in self.design.groupings):
            inverse = "(X'V^-1 X)^-1 at the design's variance ratios"
        fixed = " and ".join(f"{each.name}s" for each in self.design.groupings if not each.random)
        after = f" after {fixed}" if fixed else ""
        yield (
            f"{self.design.headline}\nModel of {counted(len(self.model), 'coefficient')}, over "
            f"{self.region}.\nC = {inverse}{after}, in coded units. Variances are in units of "
            "sigma^2; smaller is better."
        )
        values = {**self.criteria, "D": self.log_det}
        table = {"measure": MEANINGS, "value": values, "efficiency %": dict(self.efficiency)}
        yield pd.DataFrame(table)
        yield "\n".join(self.findings())

    def findings(self) -> Iterator[str]:
        """Say in plain sentences where G is, and what kind of design this is."""
        where = self.design.factors.describe_point(self._maximum.point)
        if self._maximum.tight:
            yield f"The prediction variance is largest at {where}."
        else:
            lower, upper = map(number, self.g_bounds)
            yield f"G is proved to lie from {lower} to {upper}. The largest found is at {where}."
        if self.region.candidates is None and is_sampled(self.region):
            yield "I is the mean over random points of this region, good to about half a percent."
        correlated = f"no (estimates correlate up to {self.largest_correlation:.2g})"
        yield f"Orthogonal: {'yes' if self.orthogonal else correlated}."
        if self.rotatable or self.rotatability is None or self.rotatability > 1 - 1e-12:
            yield f"Rotatable: {'yes' if self.rotatable else 'no'}."
        else:
            verdict = "nearly" if self.rotatability >= 0.9999 else "no"
            yield f"Rotatable: {verdict} (Q* = {min(self.rotatability, 0.9999):.4f})."
        df = self.degrees_of_freedom
        parts = [f"{name.replace('_', ' ')} {n}" for name, n in df.items() if n or name != "blocks"]
        untestable = (
            "" if df["lack_of_fit"] and df["pure_error"] else " Lack of fit cannot be tested."
        )
        yield f"Degrees of freedom: {', '.join(parts)}.{untestable}"
        if self.design.factors.mixture.any():
            yield "A mixture's A, D and E efficiencies are always small: they only rank designs."
        if self.runs_outside:
            yield f"Runs outside the region: {self.runs_outside}. Efficiencies can then pass 100."
