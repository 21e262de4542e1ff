"""Exact optimal designs: reading the request, and returning the design."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from rsm.core.arrays import Bools, Floats, Seed, as_generator
from rsm.core.columns import PointsLike, TableLike
from rsm.core.design import Design, warn_if_negative
from rsm.core.display import counted
from rsm.core.errors import (
    DesignWarning,
    NotEstimableError,
    RSMError,
    require_count,
    require_number,
    warn,
)
from rsm.core.factors.coding import Factors, FactorsLike
from rsm.core.groupings import BLOCK, WHOLE_PLOT, Grouping, require_ratio
from rsm.core.limits import require_within
from rsm.core.models.model import ModelLike
from rsm.core.models.nonlinear import Nonlinear
from rsm.core.notes import option
from rsm.core.progress import Progress, part
from rsm.core.regions.region import RegionLike
from rsm.family.kinds import FamilyLike
from rsm.generators.classical.starts import classical_starts
from rsm.optimality.priors.prior import PriorLike
from rsm.optimality.priors.reading import AnyModel
from rsm.search.annealing.tables import SettingsTable, tabulate
from rsm.search.assembling import assemble, planned_model
from rsm.search.covariates import covariate_terms, with_covariates
from rsm.search.criterion import CRITERIA, Criterion, CriterionName, as_criterion
from rsm.search.general.moves import Ground
from rsm.search.general.objective import MeanLoss
from rsm.search.general.setup import general_objective, require_estimable
from rsm.search.general.stages import general_search
from rsm.search.potential import with_prior
from rsm.search.problem import SearchProblem
from rsm.search.request.given_runs import (
    Earlier,
    earlier_plots,
    read_candidates,
    read_earlier,
    search_region,
)
from rsm.search.request.layout import Layout, Sizes, arrange
from rsm.search.request.refusals import (
    no_design,
    require_enough_runs,
    require_support,
)
from rsm.search.request.subject import Subject, read_subject
from rsm.search.running import Budget, shown
from rsm.search.strata.designing import Strata, require_plain, stratified_design
from rsm.search.strata.request import (
    Held,
    Ratios,
    after,
    known_settings,
    new_groupings,
    read_factors,
    read_held,
    with_ratios,
)

MAX_SEARCH_RUNS = 5_000
MAX_SEARCH_COLUMNS = 1_500
_LEAST_TERMS_TO_ANNEAL = 8  # with fewer, exchanges alone find the orthogonal designs
_ANNEALING = 0.3  # of the time


def optimal_design(
    factors: FactorsLike,
    runs: int,
    model: AnyModel = "quadratic",
    criterion: CriterionName | Criterion = "D",
    *,
    family: FamilyLike = None,
    prior: PriorLike = None,
    potential: ModelLike | None = None,
    prior_variance: float = 1.0,
    min_efficiency: float = 0.8,
    region: RegionLike = None,
    constraints: str | Iterable[str] = (),
    candidates: Design | PointsLike | None = None,
    blocks: Sizes = None,
    whole_plots: Sizes = None,
    subplots: Sizes = None,
    strips: Sequence[int] | None = None,
    groupings: Grouping | Iterable[Grouping] = (),
    hard_to_change: Held = (),
    variance_ratio: Ratios = None,
    units: TableLike | None = None,
    drift: int = 0,
    augment: Earlier = None,
    new_block: bool = False,
    center: int = 0,
    replicates: int = 0,
    rounding: float = 1e-5,
    effort: float = 1.0,
    time_limit: float | None = None,
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: Progress | bool = None,
) -> Design:
    """Search for the best design with a given number of runs.

    Parameters
    ----------
    factors : int, mapping or sequence of factors
    runs : int
        The size of the design, counting any runs in `augment`.
    model : str or Nonlinear
        A model's name, a formula's right side, or an equation with a guess or a `prior`.
    criterion : {"D", "I", "A", "G", "E", "alias"}
        What to make small: the determinant of the coefficients' covariance, the mean prediction
        variance, the coefficients' mean variance, the largest prediction variance, or the
        covariance's largest eigenvalue. ``"alias"`` makes the sum of squares of `alias_matrix`
        small, for the `potential` terms or by default those of the next larger model.
    family : Binomial, Poisson or Gamma, optional
        How the response scatters, if not normally. The criterion is then D, I or A, on the link's
        scale. Over a prior, the mean of its log is made small.
    prior : mapping, Guess, number or DataFrame, optional
        For each coefficient, on the link's scale in coded units: a number, a (low, high) range or
        a SciPy distribution. Those left out are 0. A `Guess` or a number speaks of the response
        itself. A DataFrame holds joint draws, a column for each coefficient.
    potential : str, optional
        Terms that may be real, but that the runs need not all estimate. The criterion is then that
        of the posterior (DuMouchel and Jones 1994). With ``model="1"`` and ``potential="linear"``
        there may be fewer runs than factors.
    prior_variance : float
        That of a potential term's effect over its whole range, in units of a run's variance.
        The larger it is, the more of the runs are spent on those terms.
    min_efficiency : float
        For ``"alias"``, the least D-efficiency to keep, as a share of the D-optimal design's.
    region : {"cube", "sphere"} or Sphere, optional
        By default the cube or the simplex, or the region of the design being augmented.
        That design's constraints hold in any shape.
    constraints : sequence of str
        Limits in natural units, such as ``"temp + 2*time <= 350"`` or
        ``"not (catalyst == Pd and solvent == water)"``.
    candidates : table or Design, optional
        The only settings to choose from, in natural units. They may be chosen more than once.
        I and G are taken over them, unless `region` is given. The design remembers them, so its
        fits and later runs keep to them too.
    blocks, whole_plots : int or sequence of int, optional
        How many groups to divide the new runs into, or the size of each. Blocks are fixed
        effects. Whole plots are random ones, and lie within blocks.
    subplots : int or sequence of int, optional
        For a split-split plot: how many random subplots there are in all, or the size of each.
    strips : (int, int), optional
        For a strip plot: how many random rows and columns there are in all. They cross within
        each block or whole plot.
    groupings : sequence of Grouping
        Any other groups of the new runs, fixed or random.
    hard_to_change : sequence of str, or mapping
        The factors that keep one setting through each whole plot. A mapping gives them for each
        grouping, as in ``{"whole plot": "oven", "subplot": ["mix"]}`` or ``{"row": "wash"}``.
    variance_ratio : float or mapping, optional
        The variance between random groups over that of the runs. By default 1, or that of the
        design being augmented. For counts it is the groups' variance on the link's scale. A
        mapping gives it by grouping, and ``{"block": 2}`` makes the blocks random.
    units : table, optional
        A row for each new run, with the covariates that are known of its unit. They are the
        factors with that role, or else all of its columns. The model gets a term for each.
    drift : int
        Choose the run order too, against a trend over it: 1 for a straight line, 2 for a curve.
    augment : Design, Sheet or table, optional
        Runs already made. They come first in the result, unchanged. If they are in whole
        plots, so by default are the new runs, with the same size and hard-to-change factors.
    new_block : bool
        Put the new runs in a block of their own. They always are if the earlier ones have blocks.
    center : int
        How many of the new runs must be at the center, or at the candidate nearest to it.
    replicates : int
        How many of the other new runs must repeat one in the same block and whole plot.
    rounding : float
        The share of the criterion to give up for a rounder setting, such as 0 for 0.013.
    effort : float
        How much work to do, as a multiple of the default.
    time_limit : float, optional
        Search for this many seconds, in place of `effort`. A seed then no longer repeats.
    rng : int or Generator, optional
    n_jobs : int, optional
        How many starts to run at once. By default all cores, if the search is long enough.
    progress : callable, optional
        Told the share done, ten times a second and from another thread. It cancels the search by
        returning False. By default a terminal shows a bar; False hides it.

    Returns
    -------
    Design
        The best one found. Ctrl-C ends the search early, and returns the best so far.

    Examples
    --------
    >>> optimal_design({"dose": (10, 30)}, 6, "quadratic", rng=1).natural["dose"].tolist()
    [10.0, 10.0, 20.0, 20.0, 30.0, 30.0]
    """
    factors, measured = read_factors(factors, units, augment)
    later = covariate_terms(model, factors, measured) or getattr(augment, "covariate_terms", "")
    if not isinstance(model, Nonlinear):
        model = with_covariates(model, factors, measured)
    goal = as_criterion(criterion)
    subject = read_subject(model, factors, family, prior, potential, goal, min_efficiency)
    primary, guarding = subject.primary, goal is CRITERIA["alias"]
    prior_variance = require_number("prior_variance", prior_variance, above=0)
    runs, effort = require_count("runs", runs, least=1), require_number("effort", effort, above=0)
    require_within("runs to search for", runs, MAX_SEARCH_RUNS)
    if time_limit is not None:
        time_limit = require_number("time_limit", time_limit, above=0)
    if n_jobs is not None and n_jobs != -1:
        n_jobs = require_count("n_jobs", n_jobs, least=1)
    if require_number("rounding", rounding) < 0:
        raise RSMError(option("rounding"), f" must be 0 or more, not {rounding!r}.")
    seed = int(as_generator(rng).integers(2**63))

    earlier = read_earlier(augment, factors)
    kept = np.empty((0, len(factors))) if earlier is None else earlier.coded
    if runs <= len(kept):
        raise RSMError(
            option("runs"),
            f" counts the {counted(len(kept), 'run')} already made too. To add {runs} new, give ",
            option("runs", len(kept) + runs),
            ".",
        )
    space, remembered = search_region(region, factors, earlier, constraints, candidates is not None)
    center, replicates = require_count("center", center), require_count("replicates", replicates)
    new, drift = runs - len(kept), require_count("drift", int(drift) if drift is True else drift)
    strata = None
    if (
        any(each is not None for each in (subplots, strips, units))
        or any(isinstance(each, Mapping) for each in (hard_to_change, variance_ratio))
        or groupings
        or drift
        or _has_more_groupings(earlier)
    ):
        unusual = goal.minimax or guarding
        require_plain(criterion=unusual, center=center, replicates=replicates, family=family)
        if candidates is not None and units is not None:
            raise RSMError(option("units"), " cannot be combined with ", option("candidates"), ".")
        require_plain(model=subject.weight is None)
        groups = new_groupings(new, blocks, whole_plots, subplots, strips, groupings)
        groups = groups if earlier is None else after(earlier, groups, new, new_block)
        groups = with_ratios(groups, variance_ratio)
        held = read_held(hard_to_change, factors, groups, earlier)
        strata = Strata(groups, held, known_settings(factors, units, new), drift)
        blocks, whole_plots, new_block = None, None, False
        hard, ratio = np.zeros(len(factors), dtype=bool), 0.0
    else:
        assert not isinstance(hard_to_change, Mapping)
        hard, whole_plots = _hard_factors(
            hard_to_change, whole_plots, new, factors, augment, subject
        )
        usual = 1.0 if earlier is None else earlier.variance_ratio
        ratio = require_ratio(usual if variance_ratio is None else variance_ratio)
    arranged = partial(
        arrange,
        kept=kept,
        earlier=None if strata else earlier,
        blocks=blocks,
        new_block=new_block,
        hard=hard,
        ratio=ratio,
        center=center,
        replicates=replicates,
    )
    layout = arranged(new, whole_plots=whole_plots)
    columns = len(subject) + int(layout.block.max() + layout.plot.max())
    require_within("terms, blocks and whole plots to search with", columns, MAX_SEARCH_COLUMNS)
    if primary is not None:
        require_enough_runs(primary, layout)

    listed = remembered if candidates is None else read_candidates(candidates, space, len(subject))
    over_candidates = bool(len(listed) and (region is None or candidates is None))
    ground, notes = Ground(space, layout, listed, over_candidates), subject.notes
    budget = Budget(effort, time_limit, rounding, seed, n_jobs)
    findings: list[str] = []
    with shown(progress) as told:
        if strata and primary:
            problem = _polynomial(subject, goal, ground, prior_variance, 1.0, strata)
            design, interrupted = stratified_design(problem, primary, strata, earlier, budget, told)
            coded = design.coded[len(kept) :]
        elif subject.weight is None:
            objective = general_objective(subject, goal, ground, prior_variance)
            coded, interrupted = _in_general(objective, subject, goal, prior_variance, budget, told)
            require_estimable(objective, coded, subject.essential)
        else:
            problem = _polynomial(subject, goal, ground, prior_variance, subject.weight)
            found = _by_kernels(problem, subject.essential, min_efficiency, arranged, budget, told)
            coded, interrupted, *findings = found
    if interrupted:
        warn("The search was interrupted. This is the best design so far.", DesignWarning)
    warn_if_negative(factors, coded.min(axis=0), "a smaller region, or a constraint")
    if over_candidates and goal.of == "predictions":
        notes.append(f"{goal.name} was taken over the {len(listed)} candidates.")
    bayesian = goal.precision is not None or (subject.bayesian and not guarding)
    name = f"{'Bayesian ' * bayesian}{goal.name}-optimal design"
    design = design if strata else assemble(coded, space, layout, earlier)
    design = design.replace(name=name, notes=[*notes, *design.notes, *findings])
    design = design.replace(measured=measured, covariate_terms=later)
    if len(listed):
        design = design.replace(region=space.among(np.vstack([listed, remembered])))
    if isinstance(model, Nonlinear):
        return design.replace(model=model)
    guarded = subject.terms if guarding else None
    return design.replace(model=planned_model(design, earlier, model, guarded, potential))


def _in_general(
    objective: MeanLoss,
    subject: Subject,
    criterion: Criterion,
    prior_variance: float,
    budget: Budget,
    progress: Progress,
) -> tuple[Floats, bool]:
    """The general search. With many terms, the design for equal weights is one of its starts.

    Where effects are small, the best design is near a symmetric one that only annealing finds.
    """
    ground = objective.ground
    if subject.terms is None or len(subject) < _LEAST_TERMS_TO_ANNEAL:
        return general_search(objective, budget, progress)
    from rsm.search.strategy import search

    weight = float(subject.information.rows(ground.typical(0)).weights.mean())
    problem, starts = _polynomial(subject, criterion, ground, prior_variance, weight), []
    with suppress(NotEstimableError):
        usual, interrupted = search(problem, budget.part(_ANNEALING), part(progress, 0, _ANNEALING))
        if interrupted:
            return usual, True
        starts.append(usual)
    return general_search(
        objective, budget.part(1 - _ANNEALING), part(progress, _ANNEALING, 1), starts
    )


def _has_more_groupings(design: Design | None) -> bool:
    """Whether any are other than fixed blocks and whole plots."""
    kinds = {(each.name, each.random) for each in design.groupings} if design else set()
    return bool(kinds - {(BLOCK, False), (WHOLE_PLOT, True)})


def _hard_factors(
    given: str | Iterable[str],
    whole_plots: Sizes,
    new: int,
    factors: Factors,
    augment: Earlier,
    subject: Subject,
) -> tuple[Bools, Sizes]:
    """The hard-to-change factors and the whole plots, by default like those of earlier runs."""
    names = [given] if isinstance(given, str) else given or ()
    if plots := earlier_plots(augment):
        size, held = plots
        names = list(names) or [name for name in held if name in factors.names]
        if whole_plots is None:
            whole_plots = max(round(new / size), 1)
    hard = np.isin(np.arange(len(factors)), [factors.position(name) for name in names])
    if hard.any() and whole_plots is None:
        raise RSMError(
            option("hard_to_change"),
            " needs a count of whole plots: how many times those factors can be set, such as ",
            option("whole_plots", subject.whole_plot_terms(hard) + 2),
            ".",
        )
    return hard, whole_plots


def _polynomial(
    subject: Subject,
    criterion: Criterion,
    ground: Ground,
    prior_variance: float,
    weight: float,
    strata: Strata | None = None,
) -> SearchProblem:
    """The problem for the kernels. A weight that all runs share only rescales what is known."""
    terms, primary, listed = subject.terms, subject.primary, ground.listed
    assert terms is not None and primary is not None
    guarding = criterion is CRITERIA["alias"]
    layout = replace(ground.layout, ratio=ground.layout.ratio * weight)
    if len(listed):
        tables = [SettingsTable(np.ones(len(terms.factors), dtype=bool), listed, complete=True)]
    else:
        tables = tabulate(ground.region, terms, centered=guarding or any(layout.at_center))
    scored_at = listed if ground.over_candidates else None
    problem = SearchProblem(terms, ground.region, criterion, layout, tables, scored_at)
    require_support(problem, primary)
    if not (len(layout.kept) or terms.factors.covariate.any()):
        free = ~layout.at_center
        groups = [each[free] for each in (layout.block, layout.plot)]
        groups = [each.codes for each in strata.groupings] if strata else groups
        held = bool(strata.held) if strata else layout.hard.any()
        starts = classical_starts(primary, ground.region, int(free.sum()), [] if held else groups)
        problem = replace(problem, starts=starts)
    if len(terms) > len(primary) and not guarding:
        return with_prior(problem, len(primary), prior_variance * weight)
    return problem


def _by_kernels(
    problem: SearchProblem,
    primary: int,
    min_efficiency: float,
    arranged: Callable[..., Layout],
    budget: Budget,
    progress: Progress,
) -> tuple[Floats, bool, *tuple[str, ...]]:
    """The design, whether Ctrl-C cut the search short, and any notes."""
    # These load numba, which a refusal need not wait for.
    from rsm.search.least_aliasing import least_aliasing
    from rsm.search.strategy import has_design, search

    try:
        if problem.criterion is CRITERIA["alias"]:
            return least_aliasing(problem, primary, min_efficiency, budget, progress)
        return search(problem, budget, progress)
    except NotEstimableError:
        fitted = replace(
            problem, model=problem.model.select(range(primary)), criterion=CRITERIA["D"]
        )
        raise no_design(fitted, arranged, has_design) from None
