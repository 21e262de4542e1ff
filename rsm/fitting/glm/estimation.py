"""The estimates of a generalized linear model, with or without random groups."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special
from scipy.linalg import lapack

from rsm.core.arrays import Floats
from rsm.core.errors import RSMError
from rsm.core.estimability import require_full_rank
from rsm.core.notes import Note, option
from rsm.family import solver
from rsm.family.kinds import Family
from rsm.family.solver import Batch, ExtraSpread
from rsm.fitting.data.runs import Runs
from rsm.fitting.glm.distribution import SKEW
from rsm.fitting.glm.runs import FamilyRuns
from rsm.fitting.glm.working import (
    LikelihoodEstimates,
    with_estimated_scale,
    with_groups,
    working_runs,
)
from rsm.fitting.gls.generalized import generalized
from rsm.fitting.gls.maximum_likelihood import ConvergenceError
from rsm.fitting.gls.noise_parameters import random_effects
from rsm.fitting.least_squares.qr import solve, triangle_of
from rsm.fitting.regression import Estimator, Regression
from rsm.noise.kinds import Noise

_EXACT = 1e-20
_SIGN = 0.2  # a p-value
_CLEARLY_ESTIMABLE = 1e-4  # the least share of a column that lies outside those before it


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FamilyEstimates(LikelihoodEstimates):
    """Estimates on the link's scale.

    Attributes
    ----------
    spread : ExtraSpread
        For one response, so each entry is a number.
    ratios : Batch or None
        Without random groups, the fit that likelihood ratios start from.
    mixed : Regression or None
        With them, the mixed model of the working response.
    """

    spread: ExtraSpread
    ratios: Batch | None = None
    mixed: Regression | None = None

    @property
    def classical(self) -> bool:
        return self.ratios is None or not self.ratios.family.bias_reduced

    def squares(self, hypotheses: Floats) -> Floats | None:
        return None if self.ratios is None else solver.likelihood_ratios(self.ratios, hypotheses)

    def further(self, rows: Floats) -> tuple[Floats, Floats]:
        """Few events say less of how rare they are than of how common, so intervals lean."""
        lean = np.zeros(len(rows))
        if self.ratios and not self.classical:
            family, matrix, _, sizes, found, _ = self.ratios
            skews = sizes[0] * family.weight(self.centers) * family.log_weight_slope(self.centers)
            moves = matrix @ (directions := found.inverses[0] @ rows.T)
            variances = np.vecdot(rows, directions.T) + 1e-300
            errors = np.sqrt(variances)
            lean = SKEW * np.clip(skews @ (moves * moves * moves) / variances, -errors, errors)
        return np.maximum(lean, 0), np.maximum(-lean, 0)

    def dispersions(self, runs: FamilyRuns) -> Floats:
        """Each run's variance, as a multiple of the family's."""
        return self.spread.scale * self.spread.of(runs.family, self.centers, runs.sizes)

    def shows_spread(self, runs: FamilyRuns) -> bool:
        """Whether there is a sign of extra spread. Without one, checks go by the family's own."""
        if runs.family.dispersion != "auto" or not self.spread.even:
            return runs.family.dispersion == "pearson"
        return bool(special.chdtrc(self.df, self.df * self.dispersions(runs).mean()) < _SIGN)

    def likelihood(self, runs: Runs) -> tuple[float, int]:
        assert isinstance(runs, FamilyRuns)
        if self.mixed is not None:
            raise RSMError(
                "A family with random groups is fitted by quasi-likelihood, which has no "
                "likelihood to compare. Use the tests of its terms."
            )
        family, dispersions = runs.family, self.dispersions(runs)
        if not family.counts:  # as in R
            dispersions[:] = family.deviance(runs.rates, self.centers).mean()
            if not dispersions[0] > _EXACT:
                raise RSMError("The model fits every run exactly, so its likelihood has no bound.")
        found = family.log_density(runs.original, self.centers, runs.sizes, dispersions)
        return float(found.sum()), runs.width + family.estimates_spread(runs.sizes)


def estimate(
    runs: Runs, kinds: tuple[Noise, ...] = (), method: str = "reml", std_errors: str = "model"
) -> FamilyEstimates:
    """Fit the runs by their family's likelihood."""
    assert isinstance(runs, FamilyRuns)
    if kinds:
        return _grouped(
            runs, partial(generalized, kinds=kinds, method=method, std_errors=std_errors)
        )
    family, matrix = runs.family, runs.matrix
    _require_estimable(runs)
    batch = solver.estimate(family, matrix, runs.original[None], runs.sizes)
    coefficients, inverse, converged = (each[0] for each in batch.solution)
    root, failed = lapack.dpotrf(inverse, lower=True)
    if failed or not converged:
        raise _diverged(family)
    spread = ExtraSpread._make(each.item() for each in batch.spread)
    scale = math.sqrt(spread.scale)
    return FamilyEstimates(
        _title(family),
        coefficients,
        scale * root,
        float(spread.df),
        scale,
        _notes(runs, spread),
        spread=spread,
        centers=matrix @ coefficients,
        ratios=batch,
    )


def _require_estimable(runs: Runs) -> None:
    products = runs.matrix.T @ runs.matrix
    triangle, failed = lapack.dpotrf(products)
    doubtful = triangle.diagonal() ** 2 < _CLEARLY_ESTIMABLE * products.diagonal()
    if failed or np.count_nonzero(doubtful):
        require_full_rank(triangle_of(runs.matrix), runs.names)


def _diverged(family: Family) -> ConvergenceError:
    if family.bias_reduced or not family.counts:
        return ConvergenceError("The fit did not converge. Check the responses, or drop terms.")
    which = "only passes or only failures" if family.bounded else "only zeros"
    return ConvergenceError(
        f"The fit did not converge: some settings have {which}, so maximum likelihood has no "
        "finite answer. Bias reduction has one: ",
        option("family", replace(family, bias_reduced=True)),  # type: ignore[type-var]
        ".",
    )


def linearized(
    runs: FamilyRuns, spread: ExtraSpread, known_scale: bool, eta: Floats, adjusted: bool = True
) -> Runs:
    """The working response and weights at eta. If `adjusted`, with any bias reduction."""
    family = runs.family
    score, weight = family.score(runs.rates, eta)
    values, weights = eta + score / weight, runs.sizes * weight / spread.of(family, eta, runs.sizes)
    if adjusted and family.bias_reduced:
        leverage = solve(runs.augmented * np.sqrt(weights)[:, None], runs.names).leverage
        values += leverage * family.bend(eta) / (2 * weights)
    return working_runs(runs, values, weights, known_scale)


def _grouped(runs: FamilyRuns, estimator: Estimator) -> FamilyEstimates:
    family, spread = runs.family, solver.OWN_SPREAD
    known = family.dispersion != "pearson"
    mixed, eta = with_groups(partial(linearized, runs, spread, known), estimator, runs.observed)
    for _ in range(solver.SPREAD_ROUNDS * (known and family.estimates_spread(runs.sizes))):
        spare = 1 - solve(mixed.runs.weighted(mixed.runs.augmented)).leverage
        spare *= max(1 - _df_of_groups(mixed) / mixed.df_residual, 0)
        if spare.sum() < solver.LEAST_SPARE:
            break
        extra = solver.extra_spread(family, runs.rates, eta[None], runs.sizes, spare[None])
        if not (extra.even or spread.even):
            break
        spread, within = ExtraSpread._make(each.item() for each in extra), spare.sum()
        mixed, eta = with_groups(partial(linearized, runs, spread, known), estimator, eta)
    found = mixed.estimates
    if spread.even:
        found = with_estimated_scale(found, float(spread.df), within)
    spread = spread._replace(scale=np.array(found.scale**2), df=np.array(found.df))
    title, notes = f"{_title(family)} mixed-model", (*_notes(runs, spread), *found.notes)
    return FamilyEstimates.like(
        found, title=title, notes=notes, spread=spread, centers=eta, mixed=mixed
    )


def _df_of_groups(mixed: Regression) -> float:
    """What their predicted shifts use up. At REML's peak, that is their standardized squares."""
    noise = mixed.estimates.noise
    assert noise is not None
    pairs = zip(
        random_effects(mixed).values(), noise.structure.ratios(noise.at.theta)[0], strict=True
    )
    return float(sum(shifts @ shifts / variance for shifts, variance in pairs if variance))


def _title(family: Family) -> str:
    name = type(family).__name__
    return f"Bias-reduced {name.replace('Binomial', 'binomial')}" if family.bias_reduced else name


def _notes(runs: FamilyRuns, spread: ExtraSpread) -> tuple[Note, ...]:
    family = runs.family
    if family.dispersion != "auto" or not family.estimates_spread(runs.sizes):
        return ()
    if len(runs) == runs.width:
        text = "No run is spare to show extra spread, so the tests hold only if there is none."
        return (Note(text, code="spread_unknown"),)
    if not spread.on_eta:
        return ()
    text = "The runs vary more than chance alone explains. Tests and intervals allow for that."
    return (Note(text, code="extra_spread"),)
