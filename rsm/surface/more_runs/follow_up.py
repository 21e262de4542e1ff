"""The few runs to add next: to settle a screening, cure a lack of fit, or sharpen an optimum."""

from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

import rsm
from rsm.core.arrays import Bools, Floats, Seed, label_codes
from rsm.core.design import Design
from rsm.core.display import counted
from rsm.core.errors import RSMError, listing, require_choice, require_count
from rsm.core.estimability import aliased_columns
from rsm.core.factors.kinds import Continuous, Discrete
from rsm.core.models.model import Model, ModelLike, as_model
from rsm.core.notes import Note, call, option
from rsm.core.progress import Progress, report
from rsm.core.regions.region import ConstraintsLike, Region, RegionLike
from rsm.fitting.nonlinear.result import NonlinearFit
from rsm.fitting.prediction.polynomial import Polynomial
from rsm.fitting.prediction.surface import as_surface
from rsm.fitting.result import Fit
from rsm.fitting.selection.result import SelectedFit
from rsm.fitting.selection.select import screened
from rsm.surface.goals import Goal, Maximize, Minimize
from rsm.surface.more_runs.parameters import parameter_runs
from rsm.surface.more_runs.rivals import USUAL_RUNS, Rivals
from rsm.surface.optimum import Optimum, optimize, optimum_region
from rsm.surface.space import shared_space

Purpose = Literal["separate", "curvature", "lack_of_fit", "optimum", "parameters"]

_SPARE_RUNS = 2
_ELSEWHERE = 1e-3  # the weight of the rest of the region, which keeps every term in view
_WORTH_RUNS = 1.0  # in sigmas: a doubtful term that would move the response less is let be
_MOST_DOUBTS = 8  # to settle in one step
_MANY_FACTORS = 4  # from here on, some are likely to be idle


class _Aim(NamedTuple):
    """What new runs are for. `unknowns` are the columns that the earlier runs cannot estimate.

    `interest` weighs the coefficients' covariance; without it the runs are D-optimal.
    """

    target: Model
    unknowns: list[int]
    least: int
    region: Region
    notes: list[str]
    interest: Floats | None = None


def open_questions(fit: Fit) -> tuple[Note, ...]:
    """What more runs should settle before the fit's optimum is confirmed. It makes no search.

    The codes are ``"in_doubt"``, for terms of some size that may or may not be real, and
    ``"no_curvature"``, for factors that matter and whose squares the runs cannot give.
    """
    if fit.surface.polynomial is None:
        return ()
    found = []
    if doubts := _doubts(fit):
        text = f"The runs leave in doubt whether these terms are real: {listing(doubts)}."
        found.append(Note(text, code="in_doubt", action=call("next_runs"), terms=doubts))
    if names := _unknown_curves(fit):
        text = f"The runs cannot show how the response curves in {listing(names)}."
        found.append(Note(text, code="no_curvature", action=call("next_runs"), factors=names))
    return tuple(found)


def next_runs(
    fit: Fit | Goal | Optimum,
    runs: int | None = None,
    purpose: Purpose | None = None,
    *,
    model: ModelLike | None = None,
    minimize: bool = False,
    new_block: bool = True,
    rng: Seed = None,
    **options: Any,
) -> Design:
    """Choose the runs that add the most to a fit, within its region.

    Parameters
    ----------
    fit : Fit, Goal or Optimum
        For a goal, or for all those of an optimum, the runs are those that most improve the choice
        of settings. So are those for a fit with no terms, such as a Gaussian process.
    runs : int, optional
        How many to add. By default, a few more than the purpose needs.
    purpose : {"separate", "curvature", "lack_of_fit", "optimum", "parameters"}, optional
        After screening, with the idle factors held: tell apart the terms that are in doubt, or do
        that and complete a quadratic in the factors that matter. Or make a larger model estimable,
        or tell apart the settings that may be the optimum. By default the first that is needed.
        The runs for a `Nonlinear` model sharpen its parameters.
    model : str, optional
        The larger model: by default the quadratic, or the cubic if the fit has curvature.
    minimize : bool
        The optimum is a minimum.
    new_block : bool
        The new runs are a block of their own, since they are made later.
    rng : int or Generator, optional
    **options
        For `optimal_design`, such as `constraints`, `whole_plots` and `progress`. Runs for a goal
        take only these three, and `region`.

    Returns
    -------
    Design
        The fit's runs and then the new ones, which are ``design.take(slice(-runs, None))``.
        Its `model` and its notes say what to fit next. If no one fit of an optimum has all of its
        factors, there are only the new runs.

    Examples
    --------
    >>> import rsm
    >>> fit = rsm.fit(rsm.full_factorial(1, replicates=2), [3.0, 7.1, 3.2, 6.8], "linear")
    >>> rsm.next_runs(fit, 2, new_block=False, rng=1).natural["x1"].round(3).tolist()
    [-1.0, 1.0, -1.0, 1.0, 0.0, 0.0]
    """
    if isinstance(fit, NonlinearFit):
        require_choice("purpose", purpose or "parameters", ["parameters"])
        return parameter_runs(fit, runs, model, new_block, rng, options)
    runs = None if runs is None else require_count("runs", runs, least=1)
    if isinstance(fit, Goal | Optimum) or not (
        polynomial := as_surface(fit, "Choosing the next runs").polynomial
    ):
        require_choice("purpose", purpose or ("lack_of_fit" if model else "optimum"), ["optimum"])
        if not isinstance(fit, Goal | Optimum):
            fit = Minimize(fit) if minimize else Maximize(fit)
        return _for_goals(fit, runs, new_block, rng, **options)
    from rsm.generators.optimal import optimal_design
    from rsm.search.criterion import Criterion  # `open_questions` need not wait for the search

    if fit.factors != fit.design.factors or fit.factors.covariate.any():
        options |= {"model": model, "minimize": minimize, "new_block": new_block, "rng": rng}
        return next_runs(_without_covariates(fit), runs, purpose, **options)
    purpose = purpose or ("lack_of_fit" if model is not None else _purpose(fit))
    require_choice("purpose", purpose, get_args(Purpose)[:-1])
    if model is not None and purpose != "lack_of_fit":
        raise RSMError(
            option("model"),
            " is the larger model for ",
            option("purpose", "lack_of_fit"),
            ". Leave it out.",
        )
    earlier, constraints = fit.design, options.pop("constraints", ())
    for_block = int(new_block or earlier.blocks is not None)
    _require_two(runs, for_block)
    space = shared_space([fit], options.pop("region", None), constraints, in_the_lab=True)
    region, searched = space.region.without_edges(), space.searched.without_edges()
    if purpose == "optimum":
        where = space.region if fit.factors.control.all() else None
        plausible = optimum_region(fit, minimize=minimize, region=where).members
        aim = _sharpening(fit, polynomial, searched, plausible)
    elif purpose == "lack_of_fit":
        aim = _enlarging(fit, polynomial, model, searched if model is None else region)
    else:
        aim = _settling(screened(fit), region, curving=purpose == "curvature")
    plots = _whole_plots(aim, earlier) + for_block + 1 if earlier.whole_plots is not None else 0
    runs = runs or max(aim.least + for_block + _SPARE_RUNS, 2 * plots)
    if plots and purpose != "optimum":
        options.setdefault("whole_plots", min(plots, runs))
    target, left_out, notes = aim.target, aim.unknowns[runs - for_block :], aim.notes
    if left_out:
        notes = [f"Too few to add {listing(target.columns[i] for i in left_out)}.", *notes]
        target = target.without(*(t for t, own in target.terms.items() if set(own) & {*left_out}))
    if options.get("candidates") is not None:  # those that move a held factor are no mistake
        given = options["candidates"]
        coded = fit.factors.encode(getattr(given, "natural", given))
        moving = region.contains(coded) & ~aim.region.contains(coded)
        if not moving.all():
            options["candidates"] = Design(coded[~moving], fit.factors, exact=True)
    design = optimal_design(
        fit.factors,
        len(earlier) + runs,
        target,
        "D" if aim.interest is None else Criterion("I", "trace", moments=aim.interest),
        region=aim.region,
        augment=earlier,
        new_block=new_block,
        rng=rng,
        **options,
    )
    added = f"Added {counted(runs, 'run')} to the first {len(earlier)}, for {fit.response}."
    notes, planned = [added, *notes], earlier.model
    if purpose != "optimum":
        planned = target.by_degree().formula
        notes.append(f"Then fit: {planned}")
    return design.replace(region=region, model=planned, name="Follow-up design", notes=notes)


def _without_covariates(fit: Fit) -> Fit:
    """The fit as if what is only measured had been at its mean: no run can be planned for that."""
    from rsm.search.covariates import to_be_measured

    design, surface = to_be_measured(fit.design).replace(measured=()), fit.surface
    planned, coded = np.isin(fit.factors.names, design.factors.names), surface.observations.coded
    shifts = surface.mean(coded) - surface.mean(np.where(planned, coded, coded.mean(axis=0)))
    if isinstance(fit, SelectedFit):
        return rsm.select_model(
            design, fit.observed - shifts, fit.candidates.within(planned).formula
        )
    return rsm.fit(design, fit.observed - shifts, fit.model.within(planned).formula)


def _require_two(runs: int | None, in_block: int) -> None:
    if runs is not None and runs <= in_block:
        raise RSMError("One run in a new block only measures that block's shift. Add two or more.")


def _for_goals(
    aim: Goal | Optimum,
    runs: int | None,
    new_block: bool,
    rng: Seed,
    *,
    region: RegionLike = None,
    constraints: ConstraintsLike = (),
    whole_plots: int | None = None,
    progress: Progress = None,
    **others: object,
) -> Design:
    """The runs that tell an optimum from its rivals, after those of a fit that has every factor."""
    from rsm.generators.augmenting.appending import extend

    for name in others:
        raise RSMError("Runs for a goal have no use for ", option(name), ". Leave it out.")
    _require_two(runs, new_block)
    if isinstance(aim, Goal):
        aim = optimize(aim, region=region, constraints=constraints, progress=progress)
    elif region is not None or constraints:
        raise RSMError("Give the region and the constraints to ", call("optimize"), ".")
    if aim.factors.noise.any():
        raise RSMError("Runs for a goal cannot set noise factors. Give the fit in its place.")
    for surface in aim.space.fitted:
        surface.require_error("Choosing runs for a goal")
    fits = [each for each in aim.space.fits if isinstance(each, Fit)]
    planned = {*compress(aim.factors.names, aim.factors.control)}
    earlier = next((each.design for each in fits if planned <= {*each.design.factors.names}), None)
    rivals = Rivals(aim, rng, hard=earlier.hard_to_change if earlier else ())
    coded = rivals.runs(runs or USUAL_RUNS, new_block, whole_plots)
    report(progress, 1)
    if earlier is None:
        return Design(coded, aim.factors, name="Follow-up design", exact=True)
    what = "those that best tell apart the settings that may be the optimum"
    coded = earlier.factors.encode(aim.factors.natural_columns(coded))
    return extend(earlier, coded, what, new_block).replace(name="Follow-up design")


def _whole_plots(aim: _Aim, earlier: Design) -> int:
    """How many of the unknown columns can change only between whole plots."""
    easy = ~np.isin(earlier.factors.names, earlier.hard_to_change)
    return int((~aim.target.powers[aim.unknowns][:, easy].any(axis=1)).sum())


def _purpose(fit: Fit) -> Purpose:
    if not isinstance(fit, SelectedFit):
        curved = _is_curved(fit.model)
        if not curved and len(fit.factors) >= _MANY_FACTORS and not fit.factors.mixture.any():
            with suppress(RSMError):  # terms cannot be chosen from these runs
                if _mattering(screened(fit)).any():
                    return "curvature"
        return "optimum" if curved and fit.df_residual and not _misfits(fit) else "lack_of_fit"
    if _unknown_curves(fit):
        return "curvature"
    if _doubts(fit) or not _mattering(fit).any():
        return "separate"
    return "lack_of_fit" if _misfits(fit) else "optimum"


def _is_curved(model: Model) -> bool:
    """Whether it has a square, or the blending terms that stand for squares in a mixture."""
    return model.powers.max() > 1 or model.powers[:, model.factors.mixture].sum(axis=1).max() > 1


def _misfits(fit: Fit) -> bool:
    with suppress(RSMError):  # there is no test
        return fit.lack_of_fit().p_value < 0.05
    return False


def _doubts(fit: Fit) -> list[str]:
    """The doubtful terms that are large enough to care about, the likeliest first."""
    if not isinstance(fit, SelectedFit):
        return []
    sizes, chances = fit.sizes, fit.inclusion
    doubts = [term for term in fit.in_doubt if sizes[term] > _WORTH_RUNS]
    return sorted(doubts, key=lambda term: -round(chances[term], 9))


def _mattering(fit: Fit) -> Bools:
    if isinstance(fit, SelectedFit):
        return fit.factor_inclusion.to_numpy() > 0.5
    return fit.surface.used


def _unknown_curves(fit: Fit) -> list[str]:
    """The factors that matter, and were run at two levels or share one measure of curvature."""
    factors, coded = fit.factors, fit.surface.observations.coded
    wanted = _mattering(fit) & factors.are(Continuous, Discrete) & factors.control
    wanted &= [not isinstance(f, Discrete) or len(f.values) > 2 for f in factors]
    unknown = ~((coded > coded.min(axis=0) + 0.1) & (coded < coded.max(axis=0) - 0.1)).any(axis=0)
    if isinstance(fit, SelectedFit):
        torn = {term for group in fit.rivals for term in group} & {*fit.in_doubt}
        powers = fit.candidates.powers[[fit.candidates.terms[term][0] for term in torn]]
        unknown |= (powers[:, wanted] > 1).any()
    if not _is_curved(fit.candidates if isinstance(fit, SelectedFit) else fit.model):
        with suppress(RSMError):  # there are no center runs
            unknown |= fit.curvature_test().p_value < 0.05
    return np.array(factors.names)[wanted & unknown].tolist()


def _settling(fit: SelectedFit, region: Region, curving: bool) -> _Aim:
    """Make the real and the doubtful terms estimable together, and perhaps a whole quadratic."""
    candidates, matter = fit.candidates, _mattering(fit)
    doubts = _doubts(fit)
    if curving:  # held at its center, an idle factor's square is told from the others anyway
        powers = {term: candidates.powers[candidates.terms[term][0]] for term in doubts}
        doubts = [term for term in doubts if powers[term][~matter].max(initial=0) < 2]
    elif not doubts:
        chances = fit.inclusion.drop(fit.active).drop(list(fit.model.terms), errors="ignore")
        doubts = chances.nlargest(_MOST_DOUBTS // 2).index.tolist()
    doubts = doubts[:_MOST_DOUBTS]
    parts = [fit.model, *(candidates.select(candidates.terms[t]) for t in [*fit.active, *doubts])]
    notes: list[str] = [f"They tell apart terms in doubt: {listing(doubts)}."] * bool(doubts)
    if not matter.any():  # then none is known to be idle either
        parts.append(as_model("linear", fit.factors))
    elif curving:
        parts.append(as_model("quadratic", fit.factors).within(matter))
        names = listing(np.array(fit.factors.names)[matter])
        notes.insert(0, f"They complete a quadratic in {names}.")
    both = candidates.select([]).joined(*parts)
    idle = ~both.powers.any(axis=0) & ~region.tied & (region.low < region.high)
    if idle.any():
        middle = region.dial(region.middle[None])[0]
        low, high = (np.where(idle, middle, bound) for bound in (region.low, region.high))
        region = replace(region, low=low, high=high)
        held = (
            f"{fit.factors.names[j]} = {fit.factors.setting(j, middle[j])}"
            for j in np.flatnonzero(idle).tolist()
        )
        notes.append(f"Held, as they show no effect: {listing(held)}.")
    notes.append(Note("With their results, ", call("select_model"), " can weigh every term again."))
    target, unknowns = _reachable(both, fit.design, region)
    # A doubt that is only partly aliased needs no run to be estimable, but does to be settled.
    return _Aim(target, unknowns, max(len(unknowns), (len(doubts) + 1) // 2), region, notes)


def _enlarging(fit: Fit, fitted: Polynomial, model: ModelLike | None, region: Region) -> _Aim:
    """The fit's model and more terms, likeliest first."""
    own = fit.model if len(fit.model) < len(fitted.model) else fitted.model
    more = as_model(model or ("cubic" if _is_curved(own) else "quadratic"), fit.factors)
    # Terms of low degree, in factors that matter, are the likeliest to be needed.
    activity = np.abs(fitted.coefficients) @ (fitted.model.powers > 0)
    strength = more.powers @ np.log(activity + 1e-300)
    order = np.lexsort([-strength, more.powers.sum(axis=1)])
    both = own.joined(more.select(order))
    target, unknowns = _reachable(both, fit.design, region)
    known = "The earlier runs can estimate the larger model already: try it first."
    return _Aim(target, unknowns, len(unknowns), region, [known] * (not unknowns))


def _reachable(model: Model, earlier: Design, region: Region) -> tuple[Model, list[int]]:
    """The columns that runs in the region could estimate, and those that need new runs."""
    # No run could separate a repeated term, or one of a factor that is kept at its center.
    anywhere = np.vstack([region.sample(3 * len(model), rng=0), earlier.coded[:2000]])
    idle = model.powers @ (region.low == region.high)
    hopeless = aliased_columns(model.matrix(anywhere))
    model = model.select([i for i in range(len(model)) if i not in hopeless and not idle[i]])
    return model, _unknowns(model, earlier)


def _unknowns(model: Model, earlier: Design) -> list[int]:
    """The columns that the earlier runs cannot tell from their blocks and the columns before."""
    blocks = np.empty((len(earlier), 0))
    if earlier.blocks is not None:
        labels, codes = label_codes(earlier.blocks)
        blocks = np.eye(len(labels))[codes, 1:]
    aliased = aliased_columns(np.hstack([blocks, model.matrix(earlier.coded)]))
    return [i - blocks.shape[1] for i in aliased]


def _sharpening(fit: Fit, fitted: Polynomial, region: Region, plausible: Floats) -> _Aim:
    """Weigh the differences between plausible optima, or the prediction where one is certain."""
    free = region.low < region.high
    own = fit.model if len(fit.model) < len(fitted.model) else fitted.model
    model = own.joined(fitted.model.within(free))
    # Terms that were passed over count too, as far as the earlier runs can estimate them.
    aliased = _unknowns(model, fit.design)
    model = model.select([i for i in range(len(model)) if i not in aliased])
    matrix = model.matrix(plausible)
    differences = matrix - matrix.mean(axis=0)
    rows = differences if np.abs(differences).max() > 1e-3 else matrix
    parts = rows.T @ rows, region.moments(model)
    interest = parts[0] / np.trace(parts[0]) + _ELSEWHERE * parts[1] / np.trace(parts[1])
    notes = ["They best tell apart the settings that may be the optimum."]
    return _Aim(model, [], int(region.free.sum()), region, notes, interest)
