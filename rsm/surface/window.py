"""The settings at which a new run is likely to meet every specification."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from rsm.core.arrays import Floats, read_only
from rsm.core.columns import PointsLike
from rsm.core.display import Printable, percent
from rsm.core.errors import RSMError, listing, require_probability
from rsm.core.factors.coding import Factors
from rsm.core.limits import require_within
from rsm.core.notes import Note, call, joined
from rsm.core.progress import Progress, part, report
from rsm.core.regions.barrier import BarrierProblem, climb
from rsm.core.regions.climbing import climbers, on_bounds, peaks, ranked, scattered
from rsm.core.regions.region import ConstraintsLike, Region, RegionLike
from rsm.fitting.prediction.surface import BlockLabel, Surface, as_surface
from rsm.fitting.prediction.variation import Vary
from rsm.surface.costs import Cost, KnownSurface
from rsm.surface.goals import Goal, Within, modeled, require_goals
from rsm.surface.limits.capability import capability
from rsm.surface.limits.specifications import Specifications
from rsm.surface.search.desirability import Objective
from rsm.surface.search.dials import best_on_dials
from rsm.surface.search.largest_box import filler, largest_box
from rsm.surface.space import Settings, shared_space

MAX_RESPONSES, MAX_BOX_SIDES = 30, 20
_BOX_STARTS = 30


@dataclass(frozen=True, eq=False, repr=False)
class OperatingWindow(Printable):
    """Where a new run is likely to meet the limits, as `rsm.operating_window` returns it.

    Attributes
    ----------
    goals : tuple of Within
        One for each response.
    level : float
        The probability that the box keeps to.
    coded : ndarray, shape (k,)
        The settings with the best chance.
    coded_box : ndarray, shape (2, k), or None
    """

    goals: tuple[Within, ...]
    specifications: Specifications
    level: float
    coded: Floats
    coded_box: Floats | None
    notes: tuple[Note, ...]

    @property
    def region(self) -> Region:
        """The region that was searched."""
        return self.specifications.space.region

    @property
    def factors(self) -> Factors:
        """The factors of all the fits."""
        return self.region.factors

    def probability(self, points: PointsLike) -> Floats:
        """The chance that a new run meets every limit, at each of some natural settings."""
        return self.probability_coded(self.specifications.space.encode(points))

    def probability_coded(self, coded: Floats) -> Floats:
        """The same at (n, k) coded points."""
        space, chances = self.specifications.space, self.specifications.probability(coded)
        for goal, surface in zip(self.goals, space.surfaces, strict=True):
            if isinstance(surface, KnownSurface):
                values, room = surface.mean(coded), 1e-7 * np.ptp(surface.observed)
                chances *= (values >= goal.limits[0] - room) & (values <= goal.limits[1] + room)
        return chances

    @property
    def point(self) -> pd.Series:
        """The natural settings with the best chance."""
        return self.specifications.space.point(self.coded)

    @property
    def best_probability(self) -> float:
        """The chance at `point`."""
        return float(self.probability_coded(self.coded[None])[0])

    @property
    def capability(self) -> pd.DataFrame:
        """The share out of specification and Cpk at `point`, as `Optimum.capability` has them."""
        return capability(self.specifications, self.coded)

    @property
    def box(self) -> pd.DataFrame | None:
        """Each factor's ``low`` and ``high`` setting, or None if no box reaches the level."""
        if self.coded_box is None:
            return None
        return self.specifications.space.settings(self.coded_box).set_axis(["low", "high"]).T

    @property
    def correlation(self) -> pd.DataFrame:
        """Of the responses' errors, from their residuals."""
        labels = self.specifications.space.labels
        names = [name for name, i in labels.items() if i in self.specifications.positions]
        return pd.DataFrame(self.specifications.correlation, names, names)

    def sections(self) -> Iterator[str | pd.DataFrame]:
        chance = f"a chance of {100 * self.level:g}% or more of meeting every limit"
        if (box := self.box) is None:
            yield f"No box of settings gives a new run {chance}."
        else:
            yield f"Anywhere in this box, a new run has {chance}:"
            yield box
        best = (
            f"{percent(self.best_probability)}, at {self.specifications.space.describe(self.coded)}"
        )
        limits = listing((goal.limits_in_words for goal in self.goals), MAX_RESPONSES)
        yield joined([f"The best chance is {best}.", f"Limits: {limits}.", *self.notes], "\n")
        if self.specifications.space.in_use:
            yield self.capability


def operating_window(
    *goals: Goal,
    probability: float = 0.9,
    region: RegionLike = None,
    constraints: ConstraintsLike = (),
    hold: Settings | None = None,
    vary: Vary = None,
    block: BlockLabel = None,
    progress: Progress = None,
) -> OperatingWindow:
    """Find the largest box of settings in which a new run is likely to meet every limit.

    The chance allows for the error of a run, the uncertainty of the coefficients, shifts
    between blocks, and the correlation between the responses.

    Parameters
    ----------
    *goals : Within, Maximize, Minimize or Target
        The specifications. Of each goal, only what is unacceptable counts.
    probability : float
        The least chance anywhere in the box.
    region, constraints, hold, vary
        As for `optimize`.
    block : optional
        The label of the fits' block in which the runs will be made, such as one machine. By
        default they are a new block, which may shift as the fits' own do. ``"mean"`` is an average
        block, with no shift.
    progress : callable, optional
        Told the share of the work that is done. It returns False to stop.

    Examples
    --------
    >>> import rsm
    >>> data = {"temp": [150, 160, 170, 180, 190], "yield": [71, 80, 84, 82, 75]}
    >>> fit = rsm.fit(data, "yield", "temp + temp^2")
    >>> rsm.operating_window(rsm.Within(fit, low=80)).box.round().loc["temp"].tolist()
    [160.0, 183.0]
    """
    level = require_probability("probability", probability)
    limits = _by_fit(require_goals(goals, "operating_window"))
    space = shared_space([goal.fit for goal in limits], region, constraints, hold, vary)
    space = space.within_costs(limits)
    searched = space.searched
    require_within("sides of the box", int(searched.free.sum()), MAX_BOX_SIDES)
    for surface in space.fitted:
        surface.require_runs("An operating window")
    space.require_block(block)
    specifications = Specifications.of(space, limits, block)
    assert specifications
    report(progress, 0)
    chance = specifications.probability

    # Where the means best meet the limits is a start, however narrow the window.
    pool = scattered(searched, np.random.default_rng(0))
    pool = np.vstack([Objective(space, limits, pool).optima(), pool])
    rough = partial(chance, rough=True)
    found = peaks(searched, lambda x: rough(x)[:, None], pool, climbers(searched))
    if specifications.has_rough:
        top = found[[chance(found).argmax()]]
        polish = BarrierProblem(lambda x: chance(x)[:, None], np.eye(1), np.zeros(1))
        found = np.vstack([found, on_bounds(searched, climb(searched, polish, top, searched.free))])
    found, chances = ranked(found, chance(found), apart=0.3)
    best = best_on_dials(space, chance, lambda points, _: points, found)[0]
    each = partial(specifications.margins, risks=1 - level, tabled=True)
    joint = partial(specifications.joint_margin, level=level)
    starts = found[chances > level][:_BOX_STARTS]
    box = largest_box(searched, each, joint, starts, pool, part(progress, 0.3, 1))
    box = _on_dials(searched, box)
    if box is None and (steps := searched.stepped).any() and chance(best[None]) > level:
        # The largest box fell between two steps, so keep to the best ones.
        low, high = np.where(steps, best, [searched.low, searched.high])
        box = largest_box(replace(searched, low=low, high=high), each, joint, best[None], pool)

    report(progress, 1)
    notes = [*specifications.notes, *space.block_notes(block), *space.notes]
    if filler(searched).any():
        notes.append(
            Note(f"{space.factors.names[filler(searched).argmax()]} makes up the mixture.")
        )
    box = None if box is None else read_only(box)
    return OperatingWindow(limits, specifications, level, read_only(best), box, tuple(notes))


def _by_fit(goals: tuple[Goal, ...]) -> tuple[Within, ...]:
    """Each fit's tightest limits."""
    limits: dict[Surface | Cost, Within] = {}
    for goal in goals:
        subject = modeled(goal.fit)
        surface = subject if isinstance(subject, Cost) else as_surface(subject, "A specification")
        if not goal.ramps:
            raise RSMError(f"{goal} has no limit to meet. Give limits with ", call("Within"), ".")
        low, high = limits.get(surface, goal).limits
        limits[surface] = Within(goal.fit, max(low, goal.limits[0]), min(high, goal.limits[1]))
    require_within("responses", len(limits), MAX_RESPONSES)
    return tuple(limits.values())


def _on_dials(region: Region, box: Floats | None) -> Floats | None:
    """Round the ends inward to dial steps. None if a side holds no step."""
    if box is None:
        return None
    for j in region.stepped.nonzero()[0].tolist():
        factor = region.factors[j]
        assert factor.step
        low, high = factor.decode(box[:, j]) / factor.step
        steps = np.array([math.ceil(low - 1e-6), math.floor(high + 1e-6)])
        if steps[0] > steps[1]:
            return None
        box[:, j] = factor.encode(factor.dial(steps * factor.step))
    return box
