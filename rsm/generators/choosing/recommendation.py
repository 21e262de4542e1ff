"""Choosing a design for a model and a budget of runs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from rsm.core.arrays import Seed, as_generator
from rsm.core.design import Design
from rsm.core.display import Printable, counted
from rsm.core.errors import (
    LimitError,
    NotEstimableError,
    require_choice,
    require_count,
    require_number,
)
from rsm.core.estimability import require_runs
from rsm.core.factors.coding import Factors, FactorsLike, as_factors
from rsm.core.factors.covariates import split_covariates
from rsm.core.factors.kinds import Categorical
from rsm.core.models.model import Model, ModelLike, as_model
from rsm.core.notes import Note, call, joined, option
from rsm.core.progress import Progress, report
from rsm.core.regions.region import ConstraintsLike, Region, as_region
from rsm.generators.choosing.contenders import (
    classical_designs,
    distinct_designs,
    optimal_designs,
    screening_designs,
)
from rsm.generators.choosing.ranking import (
    Effect,
    Purpose,
    detectable,
    rank,
    scorable_omitted,
    score,
    why_chosen,
    why_not,
)
from rsm.generators.comparing.replicates import (
    fewest_replicates,
    pair_power,
    power_note,
    replicated,
)
from rsm.generators.comparing.treatments import Treatments, read_treatments
from rsm.generators.noise_arrays import combined_model
from rsm.generators.optimal import optimal_design
from rsm.generators.patterns import quadratic_for
from rsm.optimality.comparison import compare
from rsm.search.covariates import covariate_terms, with_covariates
from rsm.search.potential import model_text

if TYPE_CHECKING:
    import pandas as pd

# These are judgments of good practice, not measurements.
_FEW_FACTORS = 3  # so few need no screening
_MOST_TERMS = 25  # with no budget, a larger quadratic (six factors have 28 terms) is screened for
_LEAST_SPARE_RUNS = 3  # and with a budget, one that would leave fewer
_SPARE_SCREENING_RUNS, _MOST_SPARE_SCREENING_RUNS = 8, 12  # beyond two for each main effect
_LEAST_SUPERSATURATED = 6  # runs; nor may there be more than three main effects to a run
_SHOWN = ["runs", "outside", "D_eff", "G", "I", "power", "alias", "lack_of_fit_df", "pure_error_df"]


@dataclass(frozen=True, eq=False, repr=False)
class Recommendation(Printable):
    """What `recommend` finds.

    Attributes
    ----------
    designs : dict of str to Design
        Every design that was tried, the best first.
    reasons : tuple of str
        Why the first was chosen, and what it can detect.
    purpose : {"screen", "optimize"}
    why : dict of str to str
        What decided each design's place.
    model : Model
        What they were scored for: in screening, the main effects.
    effect, sigma
        What their power is for.
    """

    designs: dict[str, Design]
    reasons: tuple[str, ...]
    purpose: Purpose
    why: dict[str, str]
    model: Model
    effect: Effect
    sigma: float

    @property
    def design(self) -> Design:
        """The design to run."""
        return next(iter(self.designs.values()))

    @cached_property
    def table(self) -> pd.DataFrame:
        """The scores, as `compare` gives them, and ``why``. They are worked out when asked for."""
        import pandas as pd

        if len(self.design) < len(self.model):  # a supersaturated design has none
            return pd.DataFrame({"runs": len(self.design), "why": self.why})
        omitted = scorable_omitted(self.model)
        table = compare(
            self.designs, self.model, omitted=omitted, effect=self.effect, sigma=self.sigma
        )
        return table.assign(why=list(self.why.values()))

    def sections(self) -> Iterator[str | pd.DataFrame]:
        name, *others = self.designs
        yield joined(
            [f"Recommended: {name}, {counted(len(self.design), 'run')}.", *self.reasons], "\n"
        )
        if "G" in self.table:
            yield self.table[_SHOWN].round(3)
            yield "G and I are the largest and the mean prediction variance, in units of sigma^2."
        if others:
            yield "\n".join(f"{name}: {self.why[name]}." for name in others)


def recommend(
    factors: FactorsLike,
    model: ModelLike | None = None,
    *,
    max_runs: int | None = None,
    purpose: Purpose | None = None,
    constraints: ConstraintsLike = (),
    effect: Effect = 2.0,
    sigma: float = 1.0,
    effort: float = 1.0,
    rng: Seed = 0,
    progress: Progress = None,
) -> Recommendation:
    """Build the classical and optimal designs that fit a budget, rank them, and say why.

    First come designs that keep within the ranges and constraints. To optimize, of those come ones
    that can test their own lack of fit; to screen, a definitive screening design. The rest is
    decided by the mean prediction variance, counted higher for aliasing with omitted terms.
    One categorical factor gets equal replicates, by default enough to show a difference of
    `effect`. Covariates are not set: the design has them measured.

    Parameters
    ----------
    factors : int, mapping or sequence of factors
    model : str, optional
        A model's name or a formula's right side; by default the quadratic. With noise factors it
        is the quadratic in the controls, the noise factors, and their products with each control.
    max_runs : int, optional
        By default half as many again as the model has coefficients, and at least 6 more; to screen,
        two for each main effect and 8 more. Screening leaves much of a large budget for later.
    purpose : {"screen", "optimize"}, optional
        Find which of the model's terms matter, or fit them all. By default it screens if the budget
        is too small for the model. With no `model` and four or more factors, it also does if fewer
        than 3 runs would be spare, or if there is no budget and the quadratic has over 25 terms.
    constraints : sequence of str
        Limits in natural units.
    effect, sigma : float
        The power to detect this effect is reported, as in `power`.
    effort, rng, progress
        As in `optimal_design`.

    Examples
    --------
    >>> recommend(6, "linear", max_runs=20).design.headline
    'Fractional factorial 2^(6-2): 20 runs, 6 factors'
    >>> recommend(8).design.headline
    'Definitive screening: 23 runs, 8 factors'
    """
    settable, measured = split_covariates(factors)
    factors, sigma = as_factors(settable), require_number("sigma", sigma, above=0)
    unset = {"measured": measured, "covariate_terms": covariate_terms(model, factors, measured)}
    model = model and with_covariates(model, factors, measured)
    require_number("effort", effort, above=0)
    limit = None if max_runs is None else require_count("max_runs", max_runs, 1)
    region = as_region(None, factors).cut(constraints)
    aim = _natural_model(factors) if model is None else model
    whole = as_model(aim, factors)
    if _is_comparison(whole, region, limit, purpose) and not isinstance(effect, Mapping):
        report(progress, 1.0)
        return _comparison(read_treatments([*factors, *measured]), whole, limit, effect, sigma)
    purpose = _purpose(whole, model is not None, limit) if purpose is None else purpose
    require_choice("purpose", purpose, ("screen", "optimize"))
    search = partial(optimal_design, factors, region=region, effort=effort, rng=as_generator(rng))
    report(progress, 0.0)
    if purpose == "screen":
        terms, planned = _main_effects(whole), model_text(factors, model)
        budget = _screening_budget(len(terms), limit)
        designs = screening_designs(terms, whole, region, budget, search, progress)
    else:
        terms, budget = whole, limit or _usual_budget(whole, region)
        planned = model_text(factors, aim)
        require_runs(budget, len(terms))
        optimal = optimal_designs(terms, region, budget, search, effort, progress)
        designs = classical_designs(terms, region, budget) | optimal
    reasons: list[str] = [_why_screen(whole, limit)] if purpose == "screen" else []
    if budget < len(terms):
        why = dict.fromkeys(designs, "chosen")
        reasons.append(
            f"With fewer runs than the {len(terms)} coefficients of the main effects, it can find "
            f"only a few large ones. {len(terms)} runs or more would estimate them all."
        )
    else:
        designs = {n: d.replace(model=planned) for n, d in distinct_designs(designs).items()}
        rows = [score(name, design, terms, effect, sigma) for name, design in designs.items()]
        rows.sort(key=partial(rank, purpose))
        why = {row.name: why_not(row, rows[0], purpose) for row in rows} | {rows[0].name: "chosen"}
        reasons += why_chosen(rows, purpose, _is_complete(terms, region), limit)
        reasons += detectable(rows, effect, sigma)
    report(progress, 1.0)
    if model is None and purpose == "optimize" and factors.noise.any() and factors.control.any():
        reasons.append(
            "It is a combined array: it fits how each control alters each noise's effect."
        )
    ranked = {name: designs[name].replace(**unset) for name in why}
    return Recommendation(ranked, tuple(reasons), purpose, why, terms, effect, sigma)


def _natural_model(factors: Factors) -> str:
    """The quadratic, unless it is past the limit on terms. Noise factors make a combined array."""
    with suppress(LimitError):
        if (
            factors.noise.any()
            and factors.control.any()
            and not factors.noise[factors.mixture].any()
        ):
            controls = as_factors([each for each in factors if each.role == "control"])
            return combined_model(factors, as_model(quadratic_for(controls), controls)).formula
        as_model(text := quadratic_for(factors), factors)
        return text
    return "linear"


def _is_comparison(
    model: Model, region: Region, limit: int | None, purpose: Purpose | None
) -> bool:
    """Whether there is only a treatment, and room to repeat each of its levels."""
    alone = len(model.factors) == 1 and isinstance(model.factors[0], Categorical)
    roomy = limit is None or limit >= 2 * len(model)
    return alone and roomy and len(model) > 1 and not region.texts and purpose != "screen"


def _comparison(
    treatments: Treatments, model: Model, limit: int | None, effect: float, sigma: float
) -> Recommendation:
    """Equal replicates: as many as the budget holds, or as `effect` needs."""
    count, effect = len(treatments.coded), abs(require_number("effect", effect))
    if limit is None:
        limit = len(fewest_replicates(count, effect, sigma=sigma))
    chance = pair_power(count, limit // count, effect, sigma)
    reasons = [
        "Equal replicates compare all pairs equally well.",
        power_note(limit // count, effect, sigma, "tukey", chance),
        Note("If the runs span days or batches, use ", call("randomized_blocks"), "."),
    ]
    design = replicated(treatments, limit // count, [], blocked=False)
    why = {design.name: "chosen"}
    return Recommendation(
        {design.name: design}, tuple(reasons), "optimize", why, model, effect, sigma
    )


def _main_effects(model: Model) -> Model:
    """The linear terms of the factors that a model uses, and any constant."""
    linear, unused = as_model("linear", model.factors), ~model.exponents.any(axis=0)
    unused &= ~model.factors.mixture
    return linear.select(np.flatnonzero(~linear.exponents[:, unused].any(axis=1)))


def _purpose(model: Model, stated: bool, limit: int | None) -> Purpose:
    if stated or len(model.factors) <= _FEW_FACTORS:
        fits = limit is None or limit >= len(model)
    else:
        fits = len(model) <= (_MOST_TERMS if limit is None else limit - _LEAST_SPARE_RUNS)
    return "optimize" if fits else "screen"


def _usual_budget(model: Model, region: Region) -> int:
    runs = len(model) + max(6, len(model) // 2)
    return runs + -runs % len(model) if _is_complete(model, region) else runs  # equal replicates


def _screening_budget(terms: int, limit: int | None) -> int:
    if limit is None:
        return 2 * terms + _SPARE_SCREENING_RUNS
    least = min(terms, max(_LEAST_SUPERSATURATED, math.ceil(terms / 3)))
    if limit < least:
        raise NotEstimableError(
            f"So small a budget, {counted(limit, 'run')}, cannot even screen these factors. Use ",
            option("max_runs", terms),
            " or more, or fewer factors.",
        )
    return min(limit, 2 * terms + _MOST_SPARE_SCREENING_RUNS)


def _is_complete(model: Model, region: Region) -> bool:
    """Whether there is a coefficient for every combination of levels, and so no fit to lack."""
    sizes = (len(region.levels(j)) for j in range(len(model.factors)))
    return bool(model.factors.finite.all() and len(model) == math.prod(sizes))


def _why_screen(model: Model, limit: int | None) -> Note:
    needed = len(model) + _LEAST_SPARE_RUNS
    text = "It screens: it finds which factors matter, so that later runs can be spent on those."
    if limit is not None and limit >= needed:
        return Note(text, code="screening")
    whole = f" To fit all {len(model)} coefficients at once, use "
    return Note(text, whole, option("max_runs", needed), " or more.", code="screening")
