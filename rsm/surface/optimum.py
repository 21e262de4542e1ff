"""The best settings for one goal or several."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from rsm.core.arrays import Bools, Floats, Seed, as_generator, read_only
from rsm.core.display import Printable, number
from rsm.core.errors import RSMError, require_probability, warn
from rsm.core.factors.coding import Factors
from rsm.core.notes import Note, joined
from rsm.core.progress import Progress, part, report
from rsm.core.regions.barrier import Function
from rsm.core.regions.climbing import distinct, scattered
from rsm.core.regions.region import ConstraintsLike, Region, RegionLike
from rsm.fitting.inference.estimates import t_quantile
from rsm.fitting.prediction.surface import BlockLabel, Surface, SurfaceLike, as_surface
from rsm.fitting.prediction.table import in_original_units
from rsm.fitting.prediction.variation import Vary
from rsm.surface import optimum_notes
from rsm.surface.confidence import OptimumRegion
from rsm.surface.costs import KnownSurface
from rsm.surface.goals import Goal, Maximize, Minimize, Target, require_goals
from rsm.surface.limits.capability import capability
from rsm.surface.limits.specifications import Specifications, few_blocks
from rsm.surface.robustness import TransmittedVariation
from rsm.surface.search.desirability import UNMET, Objective, lone_goal, with_limits
from rsm.surface.search.dials import boundaries, range_ends
from rsm.surface.search.margins import with_margin
from rsm.surface.search.optimism import optimism
from rsm.surface.space import Settings, Space, shared_space

_NEAR_BEST, _NEARLY_TIED, _DISTINCT, _MAX_ALTERNATIVES = 0.8, 0.95, 0.5, 5
_THINNED = 10  # a pool that only sets the scales of margins
_ON_TARGET = 1e-3  # of the response's standard deviation over the region
_TARGET_LUCK = 0.5  # standard errors: a met target is moved only by more, which would cost 3 points


@dataclass(frozen=True, eq=False, repr=False)
class Optimum(Printable):
    """The best settings, as `rsm.optimize` returns them.

    Attributes
    ----------
    goals : tuple
        As they were given, and then the least spread of each target that varies in use.
    coded : ndarray, shape (k,)
    feasible : bool
        Whether the predictions meet every limit. If not, the point is the nearest miss.
    block
        Where new runs are made, as it was given.
    level : float or None
        The chance of meeting every specification that was asked for.
    """

    goals: tuple[Goal, ...]
    space: Space
    coded: Floats
    feasible: bool
    coded_alternatives: Floats
    block: BlockLabel
    level: float | None
    _objective: Objective
    _kept: Specifications | None

    @property
    def factors(self) -> Factors:
        """The factors of all the goals' fits."""
        return self.space.factors

    @property
    def region(self) -> Region:
        """The region that was searched."""
        return self.space.region

    @property
    def point(self) -> pd.Series:
        """The natural settings of the control factors, and of any others that are held."""
        return self.space.point(self.coded)

    @property
    def settings(self) -> str:
        """The settings as text, with no more digits than matter."""
        return self.space.describe(self.coded, self.goals)

    def evaluate(self, coded: Floats) -> Floats:
        """Each goal's response at (n, k) coded points, in original units: a column per goal."""
        return self.space.values(coded)

    def overall(self, coded: Floats) -> Floats:
        """The overall desirability at (n, k) coded points."""
        importances = np.array([goal.importance for goal in self.goals])
        return (self._each(coded) ** (importances / importances.sum())).prod(axis=1)

    @cached_property
    def scored_goals(self) -> tuple[Goal, ...]:
        """The goals as desirability scores them: a missing limit is the response's extreme."""
        if lone_goal(self.goals) is None:
            return tuple(self._objective.goals)
        return with_limits(self.space, self.goals, self._objective.pool)

    def _each(self, coded: Floats) -> Floats:
        pairs = zip(self.scored_goals, self.evaluate(coded).T, strict=True)
        return np.column_stack([goal.desirability(values) for goal, values in pairs])

    @property
    def desirability(self) -> float:
        """The geometric mean of the goals' desirabilities, weighted by importance."""
        return float(self.overall(self.coded[None])[0])

    @property
    def desirabilities(self) -> pd.Series:
        """Each goal's desirability, by response."""
        return pd.Series(self._each(self.coded[None])[0], [goal.name for goal in self.goals])

    @cached_property
    def optimism(self) -> Floats:
        """By how many standard errors each goal's fit is too high here, as the best was picked."""
        if self._kept is not None and self._kept.optimism is not None:
            return self._kept.optimism
        return _optimism(self._objective, self.coded, None, None)

    @cached_property
    def _specifications(self) -> Specifications | None:
        found = Specifications.of(self.space, self.goals, self.block)
        return found and replace(found, optimism=self.optimism)

    @property
    def probability(self) -> float | None:
        """The chance that a new run meets every specification.

        It is None if there are none, or if a fit with one has no estimate of error.
        """
        if self._specifications is None or optimum_notes.unjudged(self.space, self.goals):
            return None
        return self._specifications.probability(self.coded[None]).item()

    @cached_property
    def capability(self) -> pd.DataFrame | None:
        """For each response with specifications, what its runs will be like here.

        The columns are their ``mean`` and ``std_dev``, the expected share ``out_of_spec``, and
        ``cpk`` with its lower 95% confidence bound ``cpk_lower``.
        """
        return self._specifications and capability(self._specifications, self.coded)

    @property
    def predictions(self) -> pd.DataFrame:
        """A row per response, with the columns of `Fit.predict`, less any `optimism`."""
        return self.predictions_in(self.block)

    def predictions_in(self, block: BlockLabel) -> pd.DataFrame:
        """The same for runs in any block: a label, ``"mean"``, or None for a new one."""
        space, at, rows = self.space, self.coded[None], []
        space.require_block(block)
        for i in space.labels.values():
            if i in space.fitted.get(surface := space.surfaces[i], ()):
                found = space.predict(i, at, block, self.optimism)
                rows.append(
                    {k: v.item() for k, v in in_original_units(surface, found, 0.95).items()}
                )
            else:
                rows.append({"mean": self.evaluate(at)[0, i]})
        return pd.DataFrame(rows, pd.Index(list(space.labels), name="response"))

    @property
    def by_block(self) -> pd.DataFrame | None:
        """The `predictions` in each block, where the blocks are too few to judge a new one."""
        labels = few_blocks(list(self.space.fitted)) if self.block is None else ()
        tables = {label: self.predictions_in(label) for label in labels}
        return pd.concat(tables, names=["block"]) if tables else None

    @cached_property
    def confidence_region(self) -> OptimumRegion | None:
        """The 95% region for the true optimum. There is one for a lone mean with no limits."""
        goal, surface = self.goals[0], self.space.surfaces[0]
        lone = len(self.goals) == 1 and isinstance(goal, Maximize | Minimize) and self.space.fitted
        if lone and len(goal.missing()) == 2 and _has_errors(surface):
            return OptimumRegion(self, 0.95)
        return None

    @property
    def alternatives(self) -> pd.DataFrame:
        """Other settings that are nearly as good, and far from the best and from each other."""
        table = self.space.table(self.coded_alternatives, self.optimism)
        if lone_goal(self.goals) is None:
            overall = self.overall(self.coded_alternatives)
            table.insert(table.shape[1], "desirability", overall, allow_duplicates=True)
        return table

    @property
    def boundaries(self) -> tuple[str, ...]:
        """The limits on factors and responses that the settings touch."""
        texts = boundaries(self.space.searched, self.coded)
        values = self.evaluate(self.coded[None])[0]
        for goal, surface, value in zip(self.goals, self.space.surfaces, values, strict=True):
            for end, limit in zip(("lower", "upper"), goal.limits, strict=True):
                if abs(value - limit) < 1e-7 * np.ptp(surface.observations.values):
                    texts.append(f"the {end} limit of {goal.name}, {number(limit)}")
        return tuple(texts)

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        """What a reader of the settings should know. Each has a code."""
        space, at = self.space, self.coded[None]
        notes = [] if self.feasible else [optimum_notes.nearest_miss(space, self.goals, self.coded)]
        if self.feasible:
            notes += optimum_notes.chance_notes(
                space, self.goals, at, self._specifications, self._kept, self.level
            )
        lone = lone_goal(self.goals) is not None
        short = any(
            note.code in ("limits_not_met", "specifications_out_of_reach") for note in notes
        )
        if lone or short or self.desirability < 1 - 1e-6:
            ends = range_ends(space.searched, self.coded)
            # Noise alone sends an idle factor to an end. A cost may too, but with good reason.
            flexible = all(each.is_flexible for each in space.fitted)
            if flexible or all(
                each in space.fitted and _has_errors(each) for each in space.surfaces
            ):
                place = self.factors.position
                ends = {k: v for k, v in ends.items() if space.clearly_changes(at[0], place(k))}
            notes += optimum_notes.at_range_end(ends)
        notes += optimum_notes.picked_best(space, self.coded, self.optimism)
        notes += [*optimum_notes.value_notes(space, at), *space.block_notes(self.block)]
        if not lone:
            notes += optimum_notes.scored_by_extremes(self.goals, self.scored_goals)
        return (*notes, *space.notes)

    def sections(self) -> Iterator[str | pd.DataFrame]:
        first, *others = [f"Best settings: {self.settings}"] * self.feasible + [*self.notes]
        lines = [first]
        if lone_goal(self.goals) is not None:
            lines.append(f"Goal{'s' * (len(self.goals) > 1)}: {', '.join(map(repr, self.goals))}")
        else:
            each = zip(self.goals, self.desirabilities, strict=True)
            lines.append(f"Desirability {self.desirability:.4f}, the geometric mean of:")
            lines += [f"  {score:.4f}  {goal}" for goal, score in each]
        if touching := self.boundaries:
            lines.append(f"The settings touch {'; '.join(touching)}.")
        yield joined([*lines, *others], "\n")
        center = " or ".join(sorted({each.center_name for each in self.space.fitted})) or "mean"
        yield f"Predictions, with 95% intervals for the {center} and for one new run:"
        yield self.predictions.rename(columns={"mean": center})
        if self.space.in_use and self.capability is not None:
            yield "In use, the share out of specification, and Cpk with its lower 95% bound:"
            yield self.capability
        if (by_block := self.by_block) is not None:
            yield "In each of the earlier blocks:"
            yield by_block.rename(columns={"mean": center})
        if len(self.coded_alternatives):
            yield "Other settings that are nearly as good:"
            shown, factors = self.alternatives, self.factors
            points = [*map(self.region.rounded, self.coded_alternatives)]
            for place, j in enumerate(self.space.shown.nonzero()[0].tolist()):
                shown.isetitem(place, [factors.setting(j, x[j], unit=False) for x in points])
            yield shown


def optimize(
    *goals: Goal,
    region: RegionLike = None,
    constraints: ConstraintsLike = (),
    hold: Settings | None = None,
    vary: Vary = None,
    probability: float | None = 0.9,
    block: BlockLabel = None,
    rng: Seed = None,
    progress: Progress = None,
) -> Optimum:
    """Find the settings that best meet one or more goals, on the factors' dial steps.

    Parameters
    ----------
    *goals : Maximize, Minimize, Target or Within
        One goal without limits optimizes the mean. With several, missing limits are the
        predicted extremes over the region. With only `Within` goals, it finds the most room
        inside the limits. The fits' factors are matched by name.
    region : {"cube", "sphere"} or Sphere, optional
        By default, where every fit can be trusted: see `Fit.region`.
    constraints : sequence of str
        Limits on the factors, in natural units, such as ``"temp + 2*time <= 350"``.
    hold : mapping, optional
        Factors to keep at these natural settings. A covariate is otherwise at its mean.
    vary : mapping, optional
        How factors vary in use, as for `in_use`: tolerances on control factors, and other
        distributions for noise factors than evenly over their ranges.
    probability : float or None
        The goals' limits are specifications, and the settings keep the margin that lets a new run
        meet them all with this chance. Where none does, they have about the best chance. With
        None, only the predictions must meet the limits, and they may lie on one.
    block : optional
        The label of the fits' block in which runs will be made, or ``"mean"`` for an average
        one. By default it is a new block, which may shift as the fits' own do.
    rng : int or Generator, optional
        For the starting points. Without it, every call gives the same answer.
    progress : callable, optional
        Told the share of the work that is done. It returns False to stop.

    Returns
    -------
    Optimum
        If no setting meets every limit there is a warning, and `feasible` is false.

    Examples
    --------
    >>> import rsm
    >>> data = {"temp": [150, 160, 170, 180, 190], "yield": [71, 80, 84, 82, 75]}
    >>> best = rsm.optimize(rsm.Maximize(rsm.fit(data, "yield", "temp + temp^2")))
    >>> best.point.round(1).to_dict(), best.predictions["mean"].round(1).to_dict()
    ({'temp': 171.8}, {'yield': 83.9})
    """
    goals = require_goals(goals, "optimize")
    level = None if probability is None else require_probability("probability", probability)
    report(progress, 0)
    where = {"region": region, "constraints": constraints, "hold": hold, "vary": vary}
    goals, objective = _objective(goals, where, block, rng)
    space, scored, pool = objective.space, objective.goals, objective.pool
    points = objective.best()
    feasible = bool(objective.scores(points[:1]) > UNMET)
    kept = None if level is None or not feasible else Specifications.of(space, goals, block)
    if kept is not None and level is not None:
        kept = replace(kept, optimism=_optimism(objective, points[0], kept, level))
        if kept.probability(points[:1]) < level:

            def solve(for_runs: Function, safe: Floats, earlier: Floats | None) -> Floats:
                if objective.only_limits:
                    return safe
                # Margins that have moved a little move each optimum a little.
                some = pool if earlier is None else pool[::_THINNED]
                return Objective(space, scored, np.vstack([safe, some]), for_runs).best(earlier)

            starts, later = np.vstack([points, pool]), part(progress, 0.3, 1)
            points, kept = with_margin(solve, kept, level, objective.limits, starts, later, 1)
    others = _alternatives(objective, points)
    if kept is not None and level is not None and len(others):
        others = others[
            kept.probability(others) >= min(level, kept.probability(points[:1]).item()) - 0.005
        ]
    report(progress, 1)
    best = read_only(points[0])
    if not feasible:
        warn(optimum_notes.nearest_miss(space, goals, best))
    for note in optimum_notes.impossible(space, best[None]):
        warn(note)
    if region is not None or hold is not None:
        space.warn_if_beyond_runs(best)
    return Optimum(goals, space, best, feasible, read_only(others), block, level, objective, kept)


def _objective(
    goals: tuple[Goal, ...], where: Mapping[str, Any], block: BlockLabel, rng: Seed
) -> tuple[tuple[Goal, ...], Objective]:
    """The goals with any that they imply, and what scores them."""
    space = shared_space([goal.fit for goal in goals], **where)
    space.require_block(block)
    pool = scattered(space.searched, as_generator(0 if rng is None else rng))
    if steady := _least_spreads(space, goals, pool):
        goals = (*goals, *steady)
        space = shared_space([goal.fit for goal in goals], **where)
    # One response under constraints is optimized as it is, which does not depend on its extremes.
    scored = with_limits(space, goals, pool) if lone_goal(goals) is None else goals
    return goals, Objective(space, scored, pool)


def optimism_of_best(
    goals: tuple[Goal, ...],
    where: Mapping[str, Any],
    level: float | None,
    block: BlockLabel,
    rng: Seed,
) -> Floats:
    """The `Optimum.optimism` of goals that can be met. Only a target needs the optimum itself."""
    goals, objective = _objective(goals, where, block, rng)
    kept = None if level is None else Specifications.of(objective.space, goals, block)
    if any(isinstance(goal, Target) for goal in goals):
        return _optimism(objective, objective.best()[0], kept, level)
    return optimism(objective, kept, level)


def _least_spreads(space: Space, goals: Sequence[Goal], pool: Floats) -> list[Goal]:
    """In use, a target is also the goal of the least spread about it, unless one says otherwise."""
    own = {as_surface(g.fit.fit) for g in goals if isinstance(g.fit, TransmittedVariation)}
    found: dict[Surface, Goal] = {}
    for surface in space.in_use:
        for i in space.fitted[surface]:
            goal = goals[i]
            if isinstance(goal, Target) and as_surface(goal.fit) not in own:
                spread = TransmittedVariation(cast(SurfaceLike, goal.fit), surface, total=True)
                # On a scale from 0, a spread that hardly changes has hardly any say.
                most = np.sqrt(np.nanmax(spread.variance(space.own(i, pool))))
                if 0 < most < np.inf:
                    high = float(f"{2 * most:.2g}")
                    found[surface] = Minimize(spread, 0, high, importance=goal.importance)
    return list(found.values())


def _optimism(
    objective: Objective, point: Floats, kept: Specifications | None, level: float | None
) -> Floats:
    """The `optimism`, but none for a target that is met, unless its luck is clear."""
    bias, values = optimism(objective, kept, level), objective.space.values(point[None])[0]
    if not objective.limits.count:
        # However lucky, the settings that look best are no worse than any taken at random.
        for i in np.flatnonzero(objective.direction * bias).tolist():
            surface, own = objective.space.surfaces[i], objective.space.own(i, point[None])
            lead = abs(surface.mean(own).item() - objective.level[i])
            most = lead / np.sqrt(surface.variance(own).item())
            bias[i] = np.copysign(min(abs(bias[i]), most), bias[i])
    on_target = [
        isinstance(goal, Target) and abs(value - (goal.target or 0)) <= _ON_TARGET * spread
        for goal, value, spread in zip(
            objective.goals, values, objective.limits.spreads, strict=True
        )
    ]
    return read_only(np.where(on_target & (np.abs(bias) < _TARGET_LUCK), 0, bias))


def _alternatives(objective: Objective, points: Floats) -> Floats:
    """The near-best of the other optima, and on a plateau some of the points that tie."""
    region, pooled = objective.space.searched, objective.scores(objective.pool)[:, 0]
    scores = objective.scores(points)[:, 0]
    worst = pooled[pooled > UNMET].min(initial=scores[0]) if objective.direction.any() else 0
    share = np.where(_clearly_worse(objective, points), _NEARLY_TIED, _NEAR_BEST)
    near = points[(scores > UNMET) & (scores >= worst + share * (scores[0] - worst))]
    if scores[0] > UNMET and not region.stepped.any():
        near = np.vstack([near, objective.pool[pooled == scores[0]][::-1][:50]])
    # A change of level is always a distinct choice, and a share's range counts as -1 to 1.
    shares = 2 / np.where(region.free, region.high - region.low, 1)
    stretch = np.where(region.factors.finite, 1e6, np.where(region.factors.mixture, shares, 1))
    return near[distinct(near * stretch, _DISTINCT)[1 : 1 + _MAX_ALTERNATIVES]]


def _clearly_worse(objective: Objective, points: Floats) -> Bools:
    """Mark the points where a lone response differs significantly from that at the first."""
    if len(points) == 1:
        return np.zeros(1, dtype=bool)
    i = int(np.abs(objective.direction).argmax())
    surface = objective.space.surfaces[i]
    if not (objective.direction.any() and i in objective.space.fitted.get(surface, ())):
        exact = objective.direction.any() and isinstance(surface, KnownSurface)
        return np.full(len(points), exact)
    if not surface.df:
        return np.zeros(len(points), dtype=bool)
    own = objective.space.own(i, points)
    means, covariance = surface.mean(own), surface.covariance(own)
    variances = covariance.diagonal() + covariance[0, 0] - 2 * covariance[0]
    return (means - means[0]) ** 2 > t_quantile(surface.df, 0.95) ** 2 * np.abs(variances)


def _has_errors(surface: Surface) -> bool:
    return bool(surface.df and np.isfinite(surface.variance(surface.observations.coded[:1])).all())


def optimum_region(
    fit: SurfaceLike,
    level: float = 0.95,
    *,
    minimize: bool = False,
    region: RegionLike = None,
    constraints: ConstraintsLike = (),
    hold: Settings | None = None,
    progress: Progress = None,
) -> OptimumRegion:
    """Find a confidence region for the settings with the highest true mean.

    It holds whether the optimum lies inside the region or on its boundary.

    Parameters
    ----------
    fit : Fit
    level : float
    minimize : bool
        Seek the lowest mean instead.
    region, constraints, hold
        Where the optimum is sought, as for `optimize`.
    progress : callable, optional
        As for `optimize`. With it, the region's extent is found now, and not when first needed.

    Examples
    --------
    >>> import rsm
    >>> data = {"temp": [150, 160, 170, 180, 190], "yield": [71, 80, 84, 82, 75]}
    >>> plausible = rsm.optimum_region(rsm.fit(data, "yield", "temp + temp^2"))
    >>> plausible.contains({"temp": 172}), plausible.contains({"temp": 175})
    (True, False)
    """
    surface = as_surface(fit, "A confidence region")
    surface.require_error("A confidence region")
    if not _has_errors(surface):
        raise RSMError("A confidence region needs standard errors, and this fit has none.")
    level, goal = require_probability("level", level), Minimize(fit) if minimize else Maximize(fit)
    found = OptimumRegion(optimize(goal, region=region, constraints=constraints, hold=hold), level)
    if progress is not None:
        found.explore(progress)
    return found
