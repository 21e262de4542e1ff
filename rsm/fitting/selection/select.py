"""Find the terms that matter, also among more terms than runs."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from rsm.core.arrays import Floats, Seed, as_generator
from rsm.core.errors import NotEstimableError, RSMError, require_choice, unknown
from rsm.core.estimability import aliased_columns, require_runs
from rsm.core.models.model import ModelLike
from rsm.core.notes import Note, call, option
from rsm.core.progress import Progress, part
from rsm.family.kinds import FamilyLike
from rsm.fitting.censored.fit import censored_runs
from rsm.fitting.data.blocks import Blocks
from rsm.fitting.data.confounding import why_not_comparable
from rsm.fitting.data.covariates import Covariates
from rsm.fitting.data.runs import Runs
from rsm.fitting.data.source import Data
from rsm.fitting.data.table_factors import FitFactors
from rsm.fitting.data.transforms import TransformLike
from rsm.fitting.glm.fit import family_runs
from rsm.fitting.gls.error_model import groupings, own_groups
from rsm.fitting.gls.generalized import generalized
from rsm.fitting.inference.anova import joint_test
from rsm.fitting.least_squares.independent import independent
from rsm.fitting.regression import Regression, regression_of
from rsm.fitting.request import Request
from rsm.fitting.result import Fit
from rsm.fitting.selection import stepwise
from rsm.fitting.selection.averaging import ModelPosterior, average
from rsm.fitting.selection.chosen import Averaged, Chosen
from rsm.fitting.selection.likelihoods import (
    as_own,
    beyond_doubt,
    own_way,
    stand_in,
    sure_main_effects,
)
from rsm.fitting.selection.result import SelectedFit, rivals
from rsm.fitting.selection.screening import Screening
from rsm.noise.kinds import Column, Noise, NoiseLike, RandomGroups

Method = Literal["average", "forward", "subsets"]
_MOST_ROUNDS = 5
_LEAST_RATIO = 0.25  # a variance that few groups put at 0 may well be this share of the runs'
_TITLES = {
    "average": "Model averaging",
    "forward": "Forward selection by AICc",
    "subsets": "Best subset by AICc",
}


def select_model(
    data: Data,
    response: Column,
    model: ModelLike = "quadratic",
    *,
    factors: FitFactors | None = None,
    blocks: Blocks = None,
    covariates: Covariates = None,
    keep: str | Sequence[str] = (),
    weights: Column | None = None,
    sigma: Column | float | None = None,
    noise: NoiseLike | None = None,
    transform: TransformLike | None = None,
    family: FamilyLike = None,
    method: Method = "average",
    rng: Seed = None,
    progress: Progress = None,
) -> SelectedFit:
    """Find which of a model's terms are real, and how sure that is. They may outnumber the runs.

    Every plausible set of terms is weighed by how well it explains the runs, given that real terms
    tend to be few and to have real parents. Predictions average over the sets.

    Parameters
    ----------
    data, response, factors, blocks, covariates, weights, sigma, transform, family
        As for `fit`. All numeric factors are coded, by their observed range if need be.
    model : str
        The candidate terms. The constant, blocks, covariates and a mixture's linear terms stay.
    keep : sequence of str
        More terms that must stay.
    noise : one or a list of RandomGroups, optional
        A plan's random groups are taken, unless this is ``()``.
    method : {"average", "forward", "subsets"}
        The last two fit the one model that forward selection or best subsets finds by AICc, each
        term with its parents. Their intervals are widened to allow for the choice.
    rng : int or Generator, optional
        Where the sets are too many to list, it picks among the unlikely ones. None repeats too.
    progress : callable, optional

    Returns
    -------
    SelectedFit

    Examples
    --------
    >>> import numpy as np, rsm
    >>> design = rsm.definitive_screening(6)
    >>> a, b, c, d, e, f = design.coded.T
    >>> errors = np.random.default_rng(1).normal(0, 0.5, len(design))
    >>> select_model(design, 3 * a + 2 * b - 2 * d + 2.5 * a * b - 4 * d**2 + errors).active
    ['x1', 'x2', 'x4', 'x1:x2', 'x4^2']
    """
    require_choice("method", method, _TITLES)
    request = Request(
        data,
        response,
        model,
        factors,
        blocks,
        covariates,
        weights,
        sigma,
        noise,
        "reml",
        "model",
        transform,
        family,
    )
    runs, kinds = censored_runs(request) or (
        request.runs(model) if family is None else family_runs(request)
    )
    if not all(isinstance(each, RandomGroups) for each in kinds):
        raise RSMError(
            "Terms can be chosen under random groups, and no other noise. Choose them "
            "without the rest, then give those terms and the whole noise to ",
            call("fit"),
            ".",
        )
    keep = (keep,) if isinstance(keep, str) else tuple(keep)
    seed = int(as_generator(0 if rng is None else rng).integers(2**63))
    return _select(_all_coded(runs), keep, kinds, method, seed, progress)


def screened(fit: Fit) -> SelectedFit:
    """Choose among the terms of the quadratic, with the runs of another fit."""
    if isinstance(fit, SelectedFit):
        return fit
    regression = regression_of(fit, "Choosing terms")
    runs, noise = regression.runs.changed("quadratic"), regression.estimates.noise
    kinds: tuple[Noise, ...] = tuple(own_groups(runs)) if regression.estimates.strata else ()
    if noise is not None:
        kinds = tuple(each for each in noise.model.kinds if isinstance(each, RandomGroups))
    return _select(_all_coded(runs), (), kinds, "average", 0)


def _all_coded(runs: Runs) -> Runs:
    """Heredity and sparsity are about the center of the runs, not about natural zeros."""
    return replace(runs, uncoded=runs.uncoded & False, by_range=runs.by_range | runs.uncoded)


def _kept(runs: Runs, keep: tuple[str, ...]) -> tuple[str, ...]:
    """The terms that stay: those asked for, and the covariates'."""
    for term in keep:
        if term not in runs.terms:
            raise unknown("term", term, runs.terms)
    return tuple(t for t in dict.fromkeys([*keep, *runs.adjusted]) if t in runs.model.terms)


def _select(
    runs: Runs,
    keep: tuple[str, ...],
    kinds: tuple[Noise, ...],
    method: Method,
    seed: int,
    progress: Progress = None,
) -> SelectedFit:
    if cause := why_not_comparable(runs, keep := _kept(runs, keep)):
        raise NotEstimableError(cause)
    groups = [each.codes for each in groupings(runs, kinds)]
    shares = _shares(stand_in(runs, None), kinds) if len(kinds) > 1 else [1.0]
    again = partial(_select, keep=keep, kinds=kinds, method=method, seed=seed)
    own, chosen = own_way(runs), None
    keep = tuple(dict.fromkeys([*keep, *sure_main_effects(runs, kinds)]))
    tried: list[tuple[str, ...]] = [()]
    for turn in range(_MOST_ROUNDS if own else 1):
        screening = Screening(stand_in(runs, chosen), keep, groups, shares)
        posterior, active, terms, notes = _choose(
            screening, method, seed, None if turn else progress
        )
        lost = [term for term in tried[-1] if term not in (*terms, *keep)]
        if (
            chosen
            and turn < _MOST_ROUNDS - 1
            and (sure := beyond_doubt(chosen, lost, len(screening.terms)))
        ):
            keep = (*keep, *sure)
            continue
        chosen = _classical(replace(runs, model=screening.model_of(terms)), kinds, notes)
        if turn and {*terms, *keep} in [{*each, *keep} for each in tried[1:]]:
            break
        tried.append(terms)
    assert chosen is not None
    wide = screening.averaged(posterior, chosen)
    wide = as_own(wide, chosen, runs) if own else wide
    wide = replace(wide, estimates=replace(wide.estimates, title=_TITLES[method]))
    nothing = posterior.nothing
    if keep or runs.model.blending:  # the fixed terms may be what explains the runs
        with suppress(RSMError):
            fixed = Regression.of(replace(runs, model=screening.model_of(())), chosen.estimator)
            nothing = min(2 * nothing, 2 * joint_test(fixed, ()).p_value, 1.0)
    regression = (Averaged if method == "average" else Chosen).among(chosen, wide, nothing)
    return (own[1] if own else SelectedFit)(regression, screening, posterior, active, again)


def _shares(runs: Runs, kinds: tuple[Noise, ...]) -> list[float]:
    """How several kinds of random group share their variance, judged beside the main effects."""
    ratios: Floats = np.ones(len(kinds))
    with suppress(RSMError):
        mains = runs.model.select(np.flatnonzero(runs.model.powers.sum(axis=1) <= 1))
        require_runs(len(runs), (simple := replace(runs, model=mains)).width)
        if noise := generalized(simple, kinds, "reml", "plug_in").noise:
            ratios = noise.structure.ratios(noise.at.theta)[0] + _LEAST_RATIO
    return (ratios / ratios.sum()).tolist()


def _choose(
    screening: Screening, method: Method, seed: int, progress: Progress
) -> tuple[ModelPosterior, tuple[str, ...], tuple[str, ...], list[str]]:
    """The weights of all sets of terms, the terms judged real, those to fit, and any notes."""
    share = 1.0 if method == "average" else 0.5
    posterior = average(screening.problem, np.random.default_rng(seed), part(progress, 0, share))
    names, notes = np.array(list(screening.terms), dtype=object), []
    if method == "average":
        active = tuple(t for t in names[posterior.judged_real] if t not in screening.hidden)
        leaders = [group[0] for group in rivals(screening, posterior, active)]
        terms = _estimable(screening, posterior, {*active, *leaders})
    else:
        problem, rest = screening.problem, part(progress, share, 1)
        ridge = problem.plain(posterior.group_variance / posterior.variance)
        if method == "forward":
            marks = stepwise.forward(problem, ridge, rest)
        else:
            marks, complete = stepwise.best_subset(problem, ridge, rest)
            if not complete:
                notes.append("The subsets are too many to list, so only the best ones were grown.")
        active = terms = tuple(names[marks])
    return posterior, active, terms, notes


def _estimable(
    screening: Screening, posterior: ModelPosterior, wanted: set[str]
) -> tuple[str, ...]:
    """Those of the terms that least squares can fit together, taking the likeliest first."""
    chance = dict(zip(screening.terms, posterior.inclusion.round(9), strict=True))
    terms = sorted((t for t in screening.terms if t in wanted), key=lambda term: -chance[term])
    columns = screening.fixed + [i for term in terms for i in screening.terms[term]]
    aliased = {columns[i] for i in aliased_columns(screening.runs.matrix[:, columns])}
    return tuple(term for term in terms if aliased.isdisjoint(screening.terms[term]))


def _classical(runs: Runs, kinds: tuple[Noise, ...], notes: list[str]) -> Regression:
    own = own_way(runs)
    found = Regression.of(runs, own[0] if own else independent)
    if kinds:
        try:
            estimator = partial(generalized, kinds=kinds, method="reml", std_errors="model")
            found = Regression.of(runs, partial(own[0], kinds=kinds) if own else estimator)
        except RSMError:
            notes.append(
                Note(
                    "The terms leave too little to estimate the random groups by themselves, so "
                    "the residuals and tests are as with ",
                    option("noise", ()),
                    ". The probabilities and predictions do allow for the groups.",
                )
            )
    return replace(
        found, estimates=replace(found.estimates, notes=(*found.estimates.notes, *notes))
    )
