"""The first round of a study: the designs to choose among, the recommended one first."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

import rsm
from rsm.core.design import Design
from rsm.core.errors import Cancelled, RSMError, require_count
from rsm.core.factors.coding import FactorsLike, as_factors
from rsm.core.factors.kinds import Categorical
from rsm.core.models.model import Model, as_model
from rsm.core.models.nonlinear import Nonlinear
from rsm.core.notes import joined, option
from rsm.core.progress import Progress, part, report
from rsm.generators.choosing.ranking import rank, score, why_not
from rsm.study.advice.next_step import first_design
from rsm.study.response import Response

if TYPE_CHECKING:
    from rsm.optimality.priors.prior import PriorLike

_SHOWN = 3
_SIZES = (0.75, 1, 1.5, 2)  # times the present one
_RUNS_PER_PARAMETER = 4
_RUNS_PER_FACTOR = 10  # to fill a space: Loeppky, Sacks and Welch (2009)
_SPARE_PLOTS = 3  # degrees of freedom, to test the factors that are hard to change
_LONG_PLOT = 6  # runs, past which another whole plot tells more. A judgment.
_FIRST_SHARE = 2 / 3  # of a budget, where the first round shows where the next should be


@dataclass(frozen=True)
class Brief:
    """The arguments of `Study.plan`. `runs` is for this round, and `effect` for the scores."""

    factors: FactorsLike
    responses: Sequence[Response] = ()
    model: str | Nonlinear | None = None
    prior: PriorLike = None
    constraints: Sequence[str] = ()
    max_runs: int | None = None
    blocks: int | None = None
    hard_to_change: Sequence[str] = ()
    whole_plots: int | None = None
    rng: int = 0
    runs: int | None = None
    effect: float = 2.0


@dataclass(frozen=True, eq=False)
class Candidate:
    """A design, with what decided its place, and any polynomial that it can be scored for."""

    name: str
    design: Design
    why: str
    model: Model | None = None
    effect: float = 2.0

    @cached_property
    def scores(self) -> dict[str, float]:
        """Those of `rsm.compare`, and ``error``: a prediction's typical one, in units of sigma."""
        with suppress(RSMError):  # a supersaturated design has none
            if self.model is not None:
                row = rsm.compare({"": self.design}, self.model, effect=self.effect).iloc[0]
                return {**row.dropna().to_dict(), "error": row["I"] ** 0.5}
        return {}


def shortlist(brief: Brief, progress: Progress = None) -> list[Candidate]:
    """The best few designs for a brief."""
    family = next((each.family for each in brief.responses if each.family), None)
    if brief.prior is not None and family is None:
        raise RSMError(option("prior"), " is for a response with a ", option("family"), ".")
    if brief.runs and brief.max_runs and brief.runs > brief.max_runs:
        raise RSMError(f"A first round of {brief.runs} runs is over the {brief.max_runs} in all.")
    stated = [each.model for each in brief.responses if each.model]
    own = brief.model or next((each for each in stated if not isinstance(each, str)), None)
    if not isinstance(own, str | None):
        return [_without_terms(brief, own, progress)]
    searched = brief.hard_to_change or brief.blocks or brief.prior is not None
    options: dict[str, Any] = {"constraints": brief.constraints, "effect": brief.effect}
    options |= {"rng": brief.rng, "progress": part(progress, 0, 0.5 if searched else 1)}
    has_goal = any(each.aim for each in brief.responses)
    found = (
        rsm.recommend(brief.factors, own, max_runs=brief.runs, **options)
        if brief.runs
        else first_design(brief.factors, own, brief.max_runs, has_goal, **options)
    )
    designs, why = found.designs, found.why
    if brief.prior is not None:
        guessed = {"family": family, "prior": brief.prior}
        name, design = next(_searched(brief, found, part(progress, 0.5, 1), **guessed))
        return [Candidate(name, design, "It predicts best if the guess is near the truth.")]
    # What it says of other functions is no help in choosing among these.
    reasons = [r for r in found.reasons if not getattr(getattr(r, "action", ""), "function", "")]
    if searched:
        designs = dict(_searched(brief, found, part(progress, 0.5, 1)))
        rows = [score(name, each, found.model, brief.effect, 1.0) for name, each in designs.items()]
        rows.sort(key=partial(rank, found.purpose))
        why = {row.name: why_not(row, rows[0], found.purpose) for row in rows}
        reasons = ["The designs are scored with their groups of runs, as they would be analyzed."]
    why = why | {next(iter(why)): joined(reasons)}
    return [Candidate(n, designs[n], why[n], found.model, brief.effect) for n in [*why][:_SHOWN]]


def at_other_sizes(brief: Brief, runs: int, progress: Progress = None) -> list[Candidate]:
    """The recommended design for fewer runs and for more, as far as those can be had."""
    found: dict[int, Candidate] = {}
    for i, times in enumerate(_SIZES):
        step = part(progress, i / len(_SIZES), (i + 1) / len(_SIZES))
        other = brief if times == 1 else replace(brief, runs=round(times * runs))
        try:
            best = shortlist(other, step)[0]
        except Cancelled:
            raise
        except RSMError:
            continue
        found.setdefault(len(best.design), best)
    return list(found.values())


def _searched(
    brief: Brief, found: rsm.Recommendation, progress: Progress, **options: Any
) -> Iterator[tuple[str, Design]]:
    """Designs of about the recommended size, in blocks or whole plots, or for a guess."""
    first, plots, groups = found.design, None, ", in blocks" * bool(brief.blocks)
    runs, blocks = len(first), require_count("blocks", brief.blocks or 1, least=1)
    if len(first.factors) == 1 and first.factors.are(Categorical).all():
        runs += -runs % (blocks * len(found.model))  # each treatment as often in each block
    else:
        runs += blocks - 1 + (1 - runs) % blocks  # one for each shift, and blocks of one size
    if brief.hard_to_change:
        if brief.blocks:
            raise RSMError(
                "Runs that share the hard-to-change settings are groups already. Leave out the "
                "blocks, or the hard-to-change factors."
            )
        least = _terms_among(found.model, first, brief.hard_to_change) + _SPARE_PLOTS
        plots = brief.whole_plots or max(least, runs // _LONG_PLOT)
        runs, groups = plots * max(math.ceil(runs / plots), 2), f", {plots} whole plots"
    planned = {k: getattr(first, k) for k in ("model", "measured", "covariate_terms")}
    for i, criterion in enumerate(("I", "D")):
        design = rsm.optimal_design(
            first.factors,
            brief.runs or min(runs, brief.max_runs or runs),
            found.model,
            criterion,  # type: ignore[arg-type]
            constraints=brief.constraints,
            blocks=brief.blocks,
            whole_plots=plots or brief.whole_plots,
            hard_to_change=brief.hard_to_change,
            rng=brief.rng,
            progress=part(progress, i / 3, (i + 1) / 3),
            **options,
        )
        yield f"{criterion}-optimal{groups}", design.replace(**planned)
    for name, design in list(found.designs.items())[: _SHOWN if brief.blocks else 0]:
        report(progress, 2 / 3)
        with suppress(RSMError):
            blocked = rsm.assign_blocks(design, brief.blocks or 1, found.model)
            yield name, blocked.replace(**planned)


def _without_terms(brief: Brief, model: object, progress: Progress) -> Candidate:
    """The runs that best estimate an equation at its guess; without one, runs spread evenly."""
    if brief.hard_to_change or brief.blocks:
        grouping = option("blocks" if brief.blocks else "hard_to_change")
        raise RSMError("A plan with ", grouping, " needs a model with terms.")
    every = as_factors(brief.factors)
    settable = as_factors([each for each in every if each.role != "covariate"])
    options: dict[str, Any] = {"constraints": brief.constraints, "rng": brief.rng}
    budget = brief.max_runs or math.inf
    most = math.ceil(_FIRST_SHARE * budget) if brief.max_runs else math.inf
    others = [r.model for r in brief.responses if r.is_entered and r.model != model]
    others = [] if brief.model else others
    if (
        isinstance(model, Nonlinear)
        and model.guess
        and all(isinstance(m, str | None) for m in others)
    ):
        from rsm.core.models.curve import ModelCurve

        size = len(ModelCurve.of(model, settable).names)
        terms: Any = next(filter(None, others), "quadratic")
        more = len(as_model(terms, settable)) * bool(others)
        usual = max(min(_RUNS_PER_PARAMETER * size + more, most), size + more + 3)
        search: Any = partial(rsm.optimal_design, settable, progress=progress, **options)
        runs = brief.runs or int(min(usual, budget))
        # The best runs for a guess have no more settings than parameters, so could not refute it,
        # nor fit the polynomial of another response.
        if others:
            design = search(runs, terms, "I", augment=search(size, model).natural).replace(notes=())
        else:
            design = search(runs, model, center=min(2, max(runs - size - 1, 0)))
        why = "It best estimates the parameters, if the guess is near the truth."
    else:
        runs = brief.runs or int(min(_RUNS_PER_FACTOR * len(settable), most))
        design = rsm.space_filling(settable, runs, **options)
        why = "The runs are spread evenly, so that they can show any shape."
    covariates = [each for each in every if each.role == "covariate"]
    return Candidate(design.name, design.replace(measured=covariates), why)


def _terms_among(model: Model, design: Design, names: Sequence[str]) -> int:
    """How many coefficients involve only these factors, with the intercept."""
    factors, terms = design.factors, as_model(model, design.factors)
    points = design.region.sample(10 * len(terms), np.random.default_rng(0))
    hard = np.isin(range(len(factors)), [factors.position(name) for name in names])
    return int(np.linalg.matrix_rank(terms.matrix(np.where(hard, points, points[0]))))


def with_parts(
    design: Design, responses: Sequence[Response], prior: PriorLike
) -> tuple[Design, Sequence[Response]]:
    """Say how many parts each run needs for a guess. A response that states no number takes it."""
    counted, kinds = next((each for each in responses if each.family), None), rsm.family
    if getattr(prior, "matters", None) is None or counted is None:
        return design, responses
    if not isinstance(family := counted.family, kinds.Binomial | kinds.Poisson):
        return design, responses
    needed = partial(rsm.parts_per_run, design, prior=prior, family=family)
    caution = ""
    try:
        parts = needed()
    except RSMError:
        if not any(each.random for each in design.groupings):
            raise
        # No number of parts averages out the differences between whole plots.
        parts = needed(variance_ratio=0)
        caution = " Where whole plots differ, the factors that are hard to change are less sure."
    unit, field = ("parts", "trials")
    if isinstance(family, kinds.Poisson):
        unit, field = ("units of exposure", "exposure")
    said = f"To see the change that matters with a chance of 80%, each run needs {parts} {unit}."
    notes = design.notes
    if family.size is None:
        # The search's note on the family would speak of one part a run.
        notes = tuple(each for each in notes if not each.startswith(type(family).__name__))
        sized = replace(counted, family=replace(family, **{field: parts}))  # type: ignore[arg-type]
        responses = [sized if each is counted else each for each in responses]
    return design.replace(notes=(*notes, said + caution)), responses
