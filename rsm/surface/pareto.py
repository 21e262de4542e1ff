"""The trade-off between two or three responses."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rsm.core.arrays import Bools, Floats, Ints, Seed, as_generator, read_only
from rsm.core.display import Printable, counted
from rsm.core.errors import RSMError, require_count, require_probability
from rsm.core.limits import require_within
from rsm.core.notes import Note, call, joined
from rsm.core.progress import Progress, part, report
from rsm.core.regions.barrier import BarrierProblem, Function, climb
from rsm.core.regions.climbing import climbers, scattered, search
from rsm.core.regions.geometry import compositions
from rsm.core.regions.region import ConstraintsLike, RegionLike
from rsm.fitting.prediction.surface import BlockLabel
from rsm.fitting.prediction.variation import Vary
from rsm.surface.goals import Goal, Target, Within, require_goals
from rsm.surface.limits.specifications import Specifications
from rsm.surface.optimum import Optimum, optimism_of_best
from rsm.surface.optimum_notes import chance_notes, value_notes
from rsm.surface.search.desirability import Limits, bounded
from rsm.surface.search.dials import neighbors
from rsm.surface.search.margins import with_margin
from rsm.surface.space import Settings, Space, shared_space

MAX_POINTS = 500
_POINTS = 40
_TIE_BREAK = 1e-4  # rewards a gain in any response, so that no point is only weakly best


@dataclass(frozen=True, eq=False, repr=False)
class ParetoFront(Printable):
    """Settings at which no response can gain unless another loses, from `rsm.pareto_front`.

    Attributes
    ----------
    goals : tuple
        Those that are traded off: all but the `Within` ones.
    coded : ndarray, shape (n, k)
        Best for the first goal first.
    probabilities : ndarray, shape (n,), or None
        The chance that a new run meets every specification, if there are any.
    notes : tuple of Note
    optimism : ndarray or None
        The standard errors taken off each response for luck: the same as at the `Optimum`.
    """

    goals: tuple[Goal, ...]
    space: Space
    coded: Floats
    probabilities: Floats | None = None
    notes: tuple[Note, ...] = ()
    optimism: Floats | None = None

    def __len__(self) -> int:
        return len(self.coded)

    @property
    def points(self) -> pd.DataFrame:
        """The settings in natural units."""
        return self.space.settings(self.coded)

    @property
    def values(self) -> pd.DataFrame:
        """The predicted responses in original units, a column for each of `goals`."""
        values = self.space.expected(self.coded, self.optimism)[:, : len(self.goals)]
        return pd.DataFrame(values, columns=[goal.name for goal in self.goals])

    @property
    def table(self) -> pd.DataFrame:
        """The settings, then every response."""
        return self.space.table(self.coded, self.optimism)

    def sections(self) -> Iterator[str | pd.DataFrame]:
        yield (
            f"Pareto front of {' and '.join(map(repr, self.goals))}: "
            f"{counted(len(self), 'setting')} at which no goal can gain unless another loses."
        )
        shown = self.table
        if self.probabilities is not None:
            shown.insert(
                shown.shape[1], "probability", self.probabilities.round(3).clip(max=0.999), True
            )
        yield shown
        if self.notes:
            yield joined(self.notes, "\n")


class _TradeOff:
    """Each goal's gain is the least of its sides: two for a target, and otherwise one."""

    def __init__(
        self,
        space: Space,
        goals: list[Goal],
        count: int,
        pool: Floats,
        for_runs: Function | None = None,
    ) -> None:
        self.space, self.count, self.pool = space, count, pool
        self.limits = Limits(space, goals, pool, for_runs)
        sides = [
            (i, side.sign, goal.target if isinstance(goal, Target) else self.limits.levels[i])
            for i, goal in enumerate(goals[:count])
            for side in goal.sides
        ]
        self.columns, signs, self.zeros = map(np.array, zip(*sides, strict=True))
        self.slopes = signs / self.limits.spreads[self.columns]

    def curves(self, coded: Floats) -> Floats:
        values = self.space.values(coded)
        sides = bounded((values[:, self.columns] - self.zeros) * self.slopes)
        return np.hstack([sides, self.limits.margins(values, coded)])

    def gains(self, coded: Floats) -> tuple[Floats, Floats]:
        """The (n, goals) gains, and the margins of the limits."""
        sides, margins = np.split(self.curves(coded), [len(self.columns)], axis=1)
        firsts = np.unique(self.columns, return_index=True)[1]
        return np.minimum.reduceat(sides, firsts, axis=1), margins

    def front(self, coded: Floats) -> Floats:
        """The points that meet the limits and that no other beats."""
        gains, margins = self.gains(coded)
        rows = np.flatnonzero((margins >= 0).all(axis=1))
        rows, kept = rows[np.argsort(-gains[rows].sum(axis=1), kind="stable")], []
        while len(rows):
            kept.append(rows[0])
            rows = rows[(gains[rows] > gains[rows[0]] + 1e-7).any(axis=1)]
        return coded[kept]

    def scores(self, coded: Floats, aims: Floats, scales: Floats) -> Floats:
        """How far each point gets past each aim in its worst goal: Chebyshev scalarization."""
        gains, margins = self.gains(coded)
        past = (gains[:, None] - aims) / scales
        return self.limits.scored(past.min(axis=2) + _TIE_BREAK * past.sum(axis=2), margins)

    def ascend(self, starts: Floats, aims: Floats, scales: Floats, moving: Bools) -> Floats:
        # The extras are a floor under each goal's gain, then one under all of those.
        points, met = self.limits.reach(starts, moving)
        m, sides, aims = len(scales), len(self.columns), aims[met]
        width = sides + self.limits.count
        mix = np.zeros((width + m + 1, 1 + width + m))
        mix[:width, 1 : 1 + width] = np.eye(width)
        mix[width + self.columns, 1 + np.arange(sides)] = -1
        mix[width:, 1 + width :] = np.vstack([np.diag(1 / scales), -np.ones(m)])
        mix[width:, 0] = [*_TIE_BREAK / scales, 1]
        offset = np.hstack([np.zeros((len(aims), 1 + width)), -aims / scales])
        floors = self.gains(points[met])[0] - 0.02 * scales
        lifted = np.column_stack(
            [points[met], floors, ((floors - aims) / scales).min(axis=1) - 0.02]
        )
        points[met] = climb(
            self.space.searched, BarrierProblem(self.curves, mix, offset), lifted, moving
        )
        return points

    def best_for(self, aims: Floats, scales: Floats, pool: Floats, count: int) -> Floats:
        """The best point for each aim, on the dial steps."""
        region = self.space.searched

        def ascend(starts: Floats, which: Ints) -> Floats:
            return self.ascend(starts, aims[which], scales, region.free)

        points = search(region, lambda x: self.scores(x, aims, scales), ascend, pool, count)
        points = points[self.scores(points, aims, scales).argmax(axis=0)]
        if (steps := region.stepped).any():
            for point, aim in zip(points, aims, strict=True):
                near = neighbors(region, point, 500)
                point[:] = near[self.scores(near, aim[None], scales).argmax()]
            points = self.ascend(points, aims, scales, region.free & ~steps)
        return points

    def spanned(self, points: int, progress: Progress) -> Floats:
        """At most so many points along the front, best for the first goal first."""
        m, pool, count = self.count, self.pool, climbers(self.space.searched)
        report(progress, 0)
        # An aim that is easy in all goals but one finds the best for that one.
        ends = self.best_for(100 * (np.eye(m) - 1), np.ones(m), pool, count)
        if not len(self.front(ends)):
            return ends[:0]
        if np.isinf(self.space.values(ends)[:, :m]).any():
            raise RSMError(
                "A transformed fit predicts an infinite response on the front. Limit it with ",
                call("Within"),
                ", or narrow the region.",
            )
        report(progress, 0.3)
        known = self.gains(self.front(np.vstack([ends, pool])))[0]
        ideal, scales = known.max(axis=0), np.maximum(np.ptp(known, axis=0), 1e-3)
        # Three goals' front can bulge past the triangle of their best points, so the aims do too.
        divisions = points - 1 if m == 2 else int(2 * points**0.5) + 1
        shares = compositions(divisions, m) / divisions
        aims = ideal - scales * (1 - shares if m == 2 else 2 * shares)
        found = self.best_for(aims, scales, np.vstack([ends, pool]), 1 + count // 5)
        front = self.front(np.vstack([ends, found]))
        front = front[_spread_out(self.gains(front)[0] / scales, points)]
        return front[np.argsort(-self.gains(front)[0][:, 0], kind="stable")]


def pareto_front(
    *goals: Goal,
    points: int = _POINTS,
    region: RegionLike = None,
    constraints: ConstraintsLike = (),
    hold: Settings | None = None,
    vary: Vary = None,
    probability: float | None = 0.9,
    block: BlockLabel = None,
    rng: Seed = None,
    progress: Progress = None,
) -> ParetoFront:
    """Find settings that span the best compromises between two or three goals.

    Parameters
    ----------
    *goals : Maximize, Minimize, Target or Within
        Two or three to trade off, and any number of `Within`. No point breaks a goal's limits.
        Weights, importances and the value past which there is no gain play no part.
    points : int
        The most settings to return. They are spread along the front.
    region, constraints, hold, vary, probability, block, rng, progress
        As for `optimize`: at every point, a new run meets the limits with that probability.

    Examples
    --------
    >>> import rsm
    >>> data = {"temp": [150, 170, 190], "yield": [70, 81, 90], "waste": [1, 3.1, 5]}
    >>> fits = [rsm.fit(data, name, "temp") for name in ("yield", "waste")]
    >>> front = rsm.pareto_front(rsm.Maximize(fits[0]), rsm.Minimize(fits[1]), points=3)
    >>> front.points["temp"].round(3).tolist()
    [190.0, 170.0, 150.0]
    """
    goals = require_goals(goals, "pareto_front")
    where: dict[str, Any] = {
        "region": region,
        "constraints": constraints,
        "hold": hold,
        "vary": vary,
    }
    return front_around(None, goals, where, probability, block, rng, points, progress)


def front_around(
    best: Callable[[], Optimum] | None,
    goals: tuple[Goal, ...],
    where: Mapping[str, Any],
    probability: float | None,
    block: BlockLabel,
    rng: Seed,
    points: int = _POINTS,
    progress: Progress = None,
) -> ParetoFront:
    """The `pareto_front` of goals whose `best` settings may be known already."""
    ordered = sorted(goals, key=lambda goal: isinstance(goal, Within))
    m = sum(not isinstance(goal, Within) for goal in ordered)
    if m not in (2, 3):
        raise RSMError(
            f"A Pareto front trades off two or three goals, not {m}. Turn any others into ",
            call("Within"),
            " limits, or use ",
            call("optimize"),
            ".",
        )
    require_within("points on the front", points := require_count("points", points, m), MAX_POINTS)
    space = shared_space([goal.fit for goal in ordered], **where)
    pool = scattered(space.searched, as_generator(0 if rng is None else rng))
    level = None if probability is None else require_probability("probability", probability)
    space.require_block(block)
    trade = _TradeOff(space, ordered, m, pool)
    if not len(front := trade.spanned(points, part(progress, 0, 0.4))):
        raise RSMError(
            "No setting meets every limit. ", call("optimize"), " will give the nearest miss."
        )
    kept = specifications = Specifications.of(space, ordered, block)
    # The front takes the best settings' own allowance for luck, so that a setting has one value.
    luck = best().optimism if best else optimism_of_best(goals, where, level, block, rng)
    bias = read_only(luck[[goals.index(goal) for goal in ordered]])
    if specifications is not None:
        kept = specifications = replace(specifications, optimism=bias)
        if level is not None and specifications.probability(front).min() < level:

            def solve(for_runs: Function, safe: Floats, _earlier: Floats | None) -> Floats:
                return _TradeOff(space, ordered, m, np.vstack([safe, pool]), for_runs).spanned(
                    points, None
                )

            starts, later = np.vstack([front, pool]), part(progress, 0.4, 1)
            front, kept = with_margin(solve, specifications, level, trade.limits, starts, later)
    report(progress, 1)
    chances = None if specifications is None else read_only(specifications.probability(front))
    notes = [*chance_notes(space, ordered, front, specifications, kept, level), *space.notes]
    notes += [*(space.block_notes(block) if specifications else ()), *value_notes(space, front)]
    if bias.any():
        text = "Settings that look best owe some of that to luck, and the values allow for it."
        notes.append(Note(text, code="picked_best"))
    return ParetoFront(tuple(ordered[:m]), space, read_only(front), chances, tuple(notes), bias)


def _spread_out(gains: Floats, count: int) -> list[int]:
    """The best point for each goal, then each time the one farthest from those picked."""
    picked = list(dict.fromkeys(gains.argmax(axis=0).tolist()))
    while len(picked) < count:
        gaps = np.abs(gains[:, None] - gains[picked]).max(axis=2).min(axis=1)
        if gaps.max() < 1e-3:
            break
        picked.append(int(gaps.argmax()))
    return picked
