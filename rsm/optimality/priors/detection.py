"""Power for counts and for nonlinear models, and how many parts each run needs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rsm.core.arrays import Floats, label_codes
from rsm.core.design import DesignLike
from rsm.core.errors import (
    NotEstimableError,
    RSMError,
    require_number,
    require_probability,
    unknown,
)
from rsm.core.estimability import require_runs
from rsm.core.models.model import BLENDING
from rsm.core.notes import Note, call, option
from rsm.family import solver, whole_plots
from rsm.family.kinds import Family, FamilyLike, as_family
from rsm.optimality.hypotheses import error_df, term_tests
from rsm.optimality.information import fixed_columns, inform, random_groups
from rsm.optimality.priors.evaluation import PriorEvaluation, cholesky_factors, evaluate_under_prior
from rsm.optimality.priors.prior import PriorLike, as_guess, constant_columns
from rsm.optimality.priors.reading import AnyModel
from rsm.optimality.priors.unit import LinearPredictor

if TYPE_CHECKING:
    import pandas as pd

_ROUGHLY = 1e-3  # standard errors, to which simulated fits are solved
Effect = float | Mapping[str, float] | None

_SIMULATIONS = 8_000  # for a standard error of at most 0.6 points
_MOST_SIMULATED = 40_000  # runs times the square of the terms
_MOST_EVENTS = 1e12  # in a run
_DRAWS = 256
_MOST_DF, _NODES = 1e6, 24
_MOST_PARTS = 10**9
_PARTS_WITHIN = 1.03


class Alternative(NamedTuple):
    """A term's effect and contrasts, and the (p, draws) coefficients that are then true."""

    effect: float
    contrasts: Floats
    draws: Floats


class _Strata(NamedTuple):
    """A test's df but for extra spread, the whole plots' share of its variance, and spare runs."""

    df: float
    share: float
    spare: int


@dataclass(frozen=True, eq=False)
class TermTests:
    """The tests of a design's terms, at a level and a root dispersion `sigma`."""

    scores: PriorEvaluation
    alternatives: dict[str, Alternative]
    sigma: float
    alpha: float

    @classmethod
    def of(
        cls, scores: PriorEvaluation, prior: PriorLike, effect: Effect, sigma: float, alpha: float
    ) -> TermTests:
        """Read the arguments of `power`."""
        sigma, alpha = require_number("sigma", sigma, above=0), require_probability("alpha", alpha)
        if sigma < 1 and _counts(scores):
            raise RSMError(
                option("sigma"),
                " is how many times the family's own spread the counts have, so it is at least 1.",
            )
        alternatives = _alternatives(scores, prior, effect)
        if not alternatives:
            raise RSMError("There is no term to find the power of. Name one in the model.")
        return cls(scores, alternatives, sigma, alpha)

    def table(self) -> pd.DataFrame:
        """What `power` returns."""
        import pandas as pd

        rows = [
            (each.effect, len(each.contrasts), self._error_df(each), self.power(each))
            for each in self.alternatives.values()
        ]
        return pd.DataFrame(rows, list(self.alternatives), ["effect", "df", "error_df", "power"])

    def with_size(self, size: int) -> TermTests:
        """The same tests with so many trials, or so much exposure, in each run."""
        unit, family = self.scores.unit, _counts(self.scores)
        assert isinstance(unit, LinearPredictor) and family
        field = "trials" if family.bounded else "exposure"
        unit = replace(unit, family=replace(family, **{field: size}))  # type: ignore[type-var]
        return replace(self, scores=replace(self.scores, unit=unit))

    def power(self, alternative: Alternative) -> float:
        """By simulating the fit, where runs are few enough to make theory doubtful."""
        scores, (_, contrasts, draws) = self.scores, alternative
        design, unit = scores.design, scores.unit
        if not isinstance(unit, LinearPredictor) or (family := unit.family) is None:
            return self.approximate(alternative)
        groups = [each for each in random_groups(design, scores.ratio) if each[1]]
        width = len(unit.names) + sum(each.count for each, _ in groups)
        others = len(groups) > (family.dispersion != "pearson")  # which `whole_plots` cannot fit
        if others or len(design) * width**2 > _MOST_SIMULATED:
            return self.approximate(alternative)
        self._strata(alternative)  # refuses a model that leaves no error
        matrix = np.hstack([fixed_columns(design)[0], unit.model.matrix(design.coded)])
        blocks, count = matrix.shape[1] - len(unit.names), _SIMULATIONS // (1 + len(groups))
        eta = np.resize((matrix[:, blocks:] @ draws).T, (count, len(matrix)))
        if unit.size * family.mean(eta).max() > _MOST_EVENTS:
            return self.approximate(alternative)
        contrasts, rng = np.pad(contrasts, [(0, 0), (blocks, 0)]), np.random.default_rng(0)
        for plots, variance in groups:
            members = np.eye(plots.count)[plots.codes]
            eta += rng.normal(0, variance**0.5, (count, plots.count)) @ members.T
        responses = family.draw(eta, unit.size, self.sigma**2, rng)
        if groups:
            found = whole_plots.p_values(family, matrix, members, responses, unit.size, contrasts)
        else:
            sizes = np.full(len(matrix), unit.size)
            fits = solver.estimate(family, matrix, responses, sizes, _ROUGHLY)
            found = solver.p_values(fits, contrasts, _ROUGHLY)
        return float(np.mean(found < self.alpha))

    def approximate(self, alternative: Alternative) -> float:
        """By the noncentral F of Wald's test."""
        from scipy.special import fdtri, ncfdtr

        scores, (_, contrasts, draws) = self.scores, alternative
        unit = replace(scores.unit, draws=draws[:, :_DRAWS])
        ratio = scores.ratio / (self.sigma**2 if _counts(scores) else 1)
        loadings = contrasts @ cholesky_factors(scores.design, unit, ratio)
        values = (contrasts @ unit.draws).T
        solved = np.linalg.solve(loadings @ loadings.mT, values[..., None])[..., 0]
        noncentrality = np.vecdot(values, solved)[:, None] / self.sigma**2
        df, (inflation, denominator) = len(contrasts), self._estimated_variance(alternative)
        critical = inflation * fdtri(df, denominator, 1 - self.alpha)
        missed = ncfdtr(df, self._strata(alternative).df, noncentrality, critical)
        return float(1 - np.nan_to_num(missed).mean())  # NaN is an underflow

    def _estimated_variance(self, alternative: Alternative) -> tuple[Floats, Floats]:
        """Equally likely outcomes of estimating the extra spread.

        Each is the factor on the variance of the term's estimate, and the df of its test.
        """
        from scipy.special import chdtri

        family, (df, share, spare) = _counts(self.scores), self._strata(alternative)
        size = np.array([getattr(self.scores.unit, "size", 1.0)])
        if family is None or spare < 1 or not family.estimates_spread(size):
            return np.ones(1), np.array([df])
        spread = self.sigma**2 * chdtri(spare, (np.arange(_NODES) + 0.5) / _NODES) / spare
        used = (spread > 1) | (family.dispersion == "pearson")
        inflation = share + (1 - share) * np.where(used, spread, 1) / self.sigma**2
        return inflation, 1 / (1 / df + used * (1 - share) ** 2 / spare)

    def _strata(self, alternative: Alternative) -> _Strata:
        scores, design = self.scores, self.scores.design
        blocks = 0 if design.blocks is None else len(set(design.blocks.tolist())) - 1
        spare = len(design) - len(scores.unit.names) - blocks
        if _counts(scores):
            if not scores.ratio:
                return _Strata(_MOST_DF, 0.0, spare)
            unit = replace(scores.unit, draws=alternative.draws[:, :_DRAWS])
            weights = unit.rows(design.coded).weights.mean(axis=1) / self.sigma**2
            return _plot_strata(scores, weights, alternative.contrasts)
        if scores.model is None:
            require_runs(len(design) - 1, len(scores.unit.names), blocks)
            return _Strata(spare, 0.0, spare)
        ratio = None if design.whole_plots is None else scores.ratio
        information = inform(design, scores.model, ratio)
        df = error_df(information)(alternative.contrasts @ information.cholesky)
        return _Strata(df, 0.0, spare)

    def _error_df(self, alternative: Alternative) -> float:
        df, share, spare = self._strata(alternative)
        if not _counts(self.scores):
            return df
        return min(df, spare) if spare or not share else df


def _plot_strata(scores: PriorEvaluation, weights: Floats, contrasts: Floats) -> _Strata:
    """Satterthwaite's df where the runs' variances are known, and only the whole plots' is not."""
    design, ratio = scores.design, scores.ratio
    assert scores.model is not None and design.whole_plots is not None
    matrix = np.hstack([fixed_columns(design)[0], scores.model.matrix(design.coded)])
    plots = label_codes(design.whole_plots)[1]
    members = np.eye(plots.max() + 1)[plots]
    spare = len(matrix) - np.linalg.matrix_rank(np.hstack([members, matrix]))
    if spare == len(matrix) - matrix.shape[1]:
        raise NotEstimableError(
            "The model uses up every whole plot, so their variance cannot be estimated. Add whole "
            "plots, or use a smaller model."
        )
    fit = whole_plots.Mixed.of(matrix, members, weights[None], np.array([[ratio]]))
    slope = fit.share(np.pad(contrasts, [(0, 0), (matrix.shape[1] - contrasts.shape[1], 0)])).item()
    return _Strata(
        1 / max(slope**2 / fit.traces[1].item(), 1 / _MOST_DF), ratio * slope, int(spare)
    )


def _counts(scores: PriorEvaluation) -> Family | None:
    family = getattr(scores.unit, "family", None)
    return family if family and family.counts else None


def _alternatives(
    scores: PriorEvaluation, prior: PriorLike, effect: Effect
) -> dict[str, Alternative]:
    """Each term at its coefficients in the prior, or else with the effect asked for."""
    unit, identity = scores.unit, np.eye(len(scores.unit.names))
    if not isinstance(unit, LinearPredictor):
        if effect is not None:
            raise RSMError("A parameter is tested at its guess. Leave out ", option("effect"), ".")
        return {
            name: Alternative(float(unit.draws[i].mean()), identity[[i]], unit.draws)
            for i, name in enumerate(unit.names)
        }
    assert unit.family is not None
    model, draws, guess = unit.model, unit.draws, as_guess(prior)
    if guess is not None:
        now, then = guess.predictors(unit.family).tolist()
        draws = identity[constant_columns(model)].sum(axis=0)[:, None]
        effect = then - now if effect is None and guess.matters else effect
    if effect is None and (guess is not None or prior is None):
        raise RSMError(
            Note(
                "Power needs a change to look for. Give the value that would matter with ",
                call("Guess", now=..., matters=...),
                ", or a change on the link's scale with ",
                option("effect"),
                ".",
                code="no_power",
            )
        )
    tests = term_tests(inform(scores.design.replace(whole_plots=None), model))
    columns = {**model.terms, BLENDING: model.blending}
    tested = [name for name in tests if name in columns]
    effects = effect if isinstance(effect, Mapping) else dict.fromkeys(tested, effect)
    alternatives = {}
    for name, size in effects.items():
        if name not in tested:
            raise unknown("term", name, tested)
        (loadings, contrast, values), at = tests[name], columns[name]
        truth = draws.copy()
        if size is None:
            size = float(np.ptp(values @ draws[at], axis=0).mean())
        else:
            # The effect lies on the difference that is least precise, as for normal errors.
            size, spread = require_number("An effect", size), values @ loadings
            gaps = np.square(spread[:, None] - spread).sum(axis=2)
            low, high = np.unravel_index(gaps.argmax(), gaps.shape)
            own = size * loadings @ (spread[high] - spread[low]) / gaps.max()
            if guess is None:
                truth[at] = own[:, None] + (name == BLENDING) * (draws[at].mean(0) - own.mean())
            else:
                truth *= now - values[low] @ own
                truth[at] += own[:, None]
        alternatives[name] = Alternative(size, contrast @ identity[at], truth)
    return alternatives


def require_size(scores: PriorEvaluation) -> None:
    """Refuse trials or an exposure that is still a column's name."""
    if (family := _counts(scores)) and isinstance(family.size, str):
        raise RSMError(
            Note(
                f"Power depends on how much each run tests. Give the family a number in place of "
                f"{family.size!r}, or find the number with ",
                call("parts_per_run"),
                ".",
                code="no_power",
            )
        )


def parts_per_run(
    design: DesignLike,
    model: AnyModel | None = None,
    *,
    prior: PriorLike,
    family: FamilyLike = "binomial",
    power: float = 0.8,
    terms: str | Iterable[str] | None = None,
    effect: Effect = None,
    sigma: float = 1.0,
    alpha: float = 0.05,
    variance_ratio: float | None = None,
) -> int:
    """Find how many parts to test in each run, so that a change that matters is likely to be seen.

    Parameters
    ----------
    design, model, prior, effect, sigma, alpha, variance_ratio
        As in `power`.
    family : Binomial or Poisson
        For a Poisson family, a part is one unit of exposure.
    power : float
        The chance of detection that every term must have.
    terms : str or sequence of str, optional
        The terms that count. By default all that have an effect.

    Returns
    -------
    int
        The fewest parts, to within 3% and the error of a simulation.

    Examples
    --------
    >>> import rsm
    >>> from rsm.optimality.priors.prior import Guess
    >>> parts = parts_per_run(rsm.full_factorial(4), "linear", prior=Guess(0.05, matters=0.02))
    >>> 70 < parts < 100
    True
    """
    wanted = require_probability("power", power)
    if (kind := as_family(family)) is None or not kind.counts:
        raise RSMError("Parts are counted only for a binomial or a Poisson ", option("family"), ".")
    scores = evaluate_under_prior(design, model, family, prior, variance_ratio)
    assert scores is not None
    tests = TermTests.of(scores, prior, effect, sigma, alpha)
    names = [terms] if isinstance(terms, str) else list(terms or ())
    for name in names:
        if name not in tests.alternatives:
            raise unknown("term", name, tests.alternatives)
    chosen = {n: a for n, a in tests.alternatives.items() if (n in names if names else a.effect)}
    if not chosen:
        raise RSMError("No term has an effect to detect. Give one in ", option("prior"), ".")
    return _fewest(tests, chosen, wanted)


def _fewest(tests: TermTests, chosen: dict[str, Alternative], wanted: float) -> int:
    """Theory finds about the number for each term, and simulation corrects it, hardest first."""
    rough, most = {}, tests.with_size(_MOST_PARTS)
    for name, each in chosen.items():
        if (best := most.approximate(each)) < wanted:
            raise RSMError(
                f"However many parts are tested, {name} has a power of at most {best:.0%}. ",
                "Add whole plots." if tests.scores.ratio else "Its effect is too near 0.",
            )
        rough[name] = _least(partial(_reaches, TermTests.approximate, tests, each, wanted), 1, 1)
    parts = 1
    for name in sorted(rough, key=rough.__getitem__, reverse=True):
        enough = partial(_reaches, TermTests.power, tests, chosen[name], wanted)
        parts = _least(enough, max(rough[name] if parts == 1 else 1, parts), parts)
    return parts


def _reaches(
    power: Callable[[TermTests, Alternative], float],
    tests: TermTests,
    alternative: Alternative,
    wanted: float,
    size: int,
) -> bool:
    return size >= _MOST_PARTS or power(tests.with_size(size), alternative) >= wanted


def _least(enough: Callable[[int], bool], start: int, floor: int) -> int:
    """The least number from `floor` up that is enough, by a bracket about `start` and bisection."""
    low, high = floor - 1, start
    while not enough(high):
        low, high = high, 2 * high
    while high > max(low + 1, low * _PARTS_WITHIN):
        middle = max(math.isqrt(low * high), high * 2 // 3, low + 1)
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high
