"""Choosing terms for counts and censored values: by a working response that follows them."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from rsm.core.arrays import Floats, Ints
from rsm.core.errors import RSMError
from rsm.core.estimability import aliased_columns
from rsm.family import solver
from rsm.fitting.censored import estimation as censored
from rsm.fitting.censored.fit import CensoredFit
from rsm.fitting.censored.runs import CensoredRuns
from rsm.fitting.data.runs import Runs
from rsm.fitting.glm import estimation as glm
from rsm.fitting.glm.fit import FamilyFit
from rsm.fitting.glm.runs import FamilyRuns
from rsm.fitting.inference.estimates import LEVEL, Estimates, t_quantile
from rsm.fitting.regression import Regression
from rsm.fitting.selection.result import SelectedFit
from rsm.noise.kinds import Noise

_LEAST_DF = 3
# Both are enough for means to be covered (benchmarks/families.py).
_SINK = 2.0  # standard errors
_OF_WHOLE = 0.4  # the weight of the whole fit in a family's intervals


@dataclass(frozen=True, eq=False, repr=False)
class SelectedFamilyFit(SelectedFit, FamilyFit):
    """Terms that were chosen for a response with a family."""


@dataclass(frozen=True, eq=False, repr=False)
class SelectedCensoredFit(SelectedFit, CensoredFit):
    """Terms that were chosen for a response with censored values."""


class GroupedEstimator(Protocol):
    """An estimator that can also take random groups."""

    def __call__(self, runs: Runs, kinds: tuple[Noise, ...] = ()) -> Estimates: ...


def own_way(runs: Runs) -> tuple[GroupedEstimator, type[SelectedFit]] | None:
    """The estimator and the result for runs that least squares does not suit."""
    if isinstance(runs, FamilyRuns):
        return glm.estimate, SelectedFamilyFit
    return (censored.estimate, SelectedCensoredFit) if isinstance(runs, CensoredRuns) else None


def stand_in(runs: Runs, about: Regression | None) -> Runs:
    """Normal responses that say as much as the runs do, near a fit of some of their terms."""
    if isinstance(runs, FamilyRuns):
        return _family_stand_in(runs, about)
    if not isinstance(runs, CensoredRuns):
        return runs
    about = about or Regression.of(runs.changed("1"), censored.estimate)
    assert isinstance(about.estimates, censored.CensoredEstimates)
    working = censored.linearized(
        runs, about.estimates.centers, about.estimates.scale, about.estimates.parts
    )
    # A run far beyond its limit has no residual. Without one, the error would seem too small.
    assert working.weights is not None
    own = (1 if runs.weights is None else runs.weights) / about.estimates.scale**2
    missing = np.maximum(1 / working.weights - 1 / own, 0) * (runs.sides != 0)
    missing *= np.maximum(1 - 2 * working.weights / own, 0) ** 2
    signs = np.random.default_rng(0).choice([-1, 1], len(runs))
    values = working.original + np.sqrt(missing) * signs
    weights = working.weights * about.estimates.scale**2
    return replace(working, original=values, weights=weights, known_scale=runs.known_scale)


def _family_stand_in(runs: FamilyRuns, about: Regression | None) -> Runs:
    known = _known_dispersion(runs, about)
    spread = solver.OWN_SPREAD._replace(even=np.array((known or 1) - 1))
    if about is None:
        return glm.linearized(runs, spread, bool(known), runs.observed, adjusted=False)
    found = about.estimates
    assert isinstance(about.runs, FamilyRuns)
    assert isinstance(found, glm.FamilyEstimates)
    spread = spread if known else found.spread
    working = glm.linearized(about.runs, spread, bool(known), found.centers)
    return replace(working, model=runs.model)


def _known_dispersion(runs: FamilyRuns, about: Regression | None) -> float | None:
    """One that is safe to assume, if the largest fit with runs to spare shows no extra spread."""
    if not runs.family.estimates_spread(runs.sizes):
        return 1.0
    about = _largest_fit(runs, ()) or about
    if about is None or about.df_residual < _LEAST_DF:
        return None
    found = about.estimates
    assert isinstance(found, glm.FamilyEstimates)
    if found.shows_spread(runs):
        return None
    margin = t_quantile(found.df, 0.95) / t_quantile(np.inf, 0.95)
    return float(found.dispersions(runs).mean() * margin**2)


def _largest_fit(runs: Runs, kinds: tuple[Noise, ...]) -> Regression | None:
    """That of all the terms that the runs can tell apart, if it leaves some runs to spare."""
    blocks, own = runs.width - len(runs.model), own_way(runs)
    if own is None or len(runs) < runs.width // 2:
        return None
    aliased = {j - blocks for j in aliased_columns(np.roll(runs.matrix, blocks, axis=1))}
    with suppress(RSMError):
        terms = runs.model.select([j for j in range(len(runs.model)) if j not in aliased])
        if len(runs) - len(terms) - blocks >= _LEAST_DF:
            return Regression.of(replace(runs, model=terms), partial(own[0], kinds=kinds))
    return None


def sure_main_effects(runs: Runs, kinds: tuple[Noise, ...]) -> tuple[str, ...]:
    """Those that are `beyond_doubt` in the largest fit, or else among the main effects.

    Counts give weaker evidence than the prior expects of real terms, so it would pass these by.
    """
    if own_way(runs) is None or runs.model.blending:
        return ()
    degrees = runs.model.powers.sum(axis=1)
    linear = replace(runs, model=runs.model.select(np.flatnonzero(degrees <= 1)))
    if (fit := _largest_fit(runs, kinds) or _largest_fit(linear, kinds)) is None:
        return ()
    whole = [t for t, own in runs.model.terms.items() if degrees[own[0]] == 1]
    mains = [t for t in whole if len(fit.model.terms.get(t, ())) == len(runs.model.terms[t])]
    return beyond_doubt(fit, mains, 2 * len(mains))


def beyond_doubt(fit: Regression, terms: Iterable[str], candidates: int) -> tuple[str, ...]:
    """Those of a fit's terms whose likelihood ratios stand out, even among so many candidates.

    Where a term leaves only zeros, or only censored runs, its working response says little.
    """
    columns = np.eye(fit.runs.width)
    tests = (fit.estimates.test(term, columns[fit.model.terms[term]]) for term in terms)
    return tuple(each.name for each in tests if each.p_value < LEVEL / candidates)


def as_own(wide: Regression, chosen: Regression, runs: Runs) -> Regression:
    """An average of working responses, as a regression of the `runs` that `chosen` fits."""
    found = wide.estimates
    own = replace(
        chosen.estimates,
        coefficients=found.coefficients,
        root=found.root,
        df=min(found.df, chosen.estimates.df),
        noise=found.noise,
        small_sample=None,
        ratios=None,  # type: ignore[call-arg]
    )
    if isinstance(runs, FamilyRuns) and (whole := _largest_fit(runs, ())):
        own = replace(own, root=np.hstack([own.root, _OF_WHOLE**0.5 * _gaps(wide, whole)]))
    if isinstance(own, censored.CensoredEstimates):
        assert isinstance(chosen.runs, CensoredRuns)
        loose = _sinking(wide, chosen.runs.sides)
        if own.looseness is not None:
            names, held = chosen.runs.names, np.pad(own.looseness, [(0, 1), (0, 0)])
            rows = [names.index(n) if n in names else -1 for n in wide.runs.names]
            loose = np.hstack([loose, held[rows]])
        own = replace(own, looseness=loose)
    return Regression(replace(chosen.runs, model=wide.model), own, chosen.estimator)


def _gaps(wide: Regression, whole: Regression) -> Floats:
    """From the average to the whole fit: in its own terms, and in the others as a constant.

    A working response follows the chosen terms, and so understates what the others would do.
    """
    matrix, constant = wide.runs.matrix, wide.runs.constant
    nearest = np.linalg.lstsq(matrix, whole.fitted)[0]
    rest = np.std(whole.fitted - matrix @ nearest) * (0 * nearest if constant is None else constant)
    return np.column_stack([nearest - wide.estimates.coefficients, rest])


def _sinking(wide: Regression, sides: Ints) -> Floats:
    """How the average would move if the censored runs lay further beyond each kind of limit.

    Their working responses bound the mean on both sides, but a limit does on only one.
    """
    found, weights = wide.estimates, wide.runs.weights
    assert weights is not None
    loadings = wide.runs.matrix @ found.root
    pulls = (
        np.linalg.norm(loadings, axis=1) * weights * np.array([sides.clip(0), sides.clip(None, 0)])
    )
    return _SINK * found.root @ (pulls @ loadings).T / (wide.runs.known_scale or found.scale**2)
