"""The search for the settings that best meet some goals."""

from collections.abc import Sequence

import numpy as np

from rsm.core.arrays import Bools, Floats
from rsm.core.errors import RSMError
from rsm.core.regions.barrier import BarrierProblem, Function, climb
from rsm.core.regions.climbing import climbers, distinct, level_and_spread, peaks, ranked, search
from rsm.surface.goals import Goal, Within
from rsm.surface.robustness import TransmittedVariation
from rsm.surface.search.dials import best_on_dials, is_convex
from rsm.surface.space import Space

UNMET = -1e3
"""Scores below this belong to settings that miss a limit."""

TIE_BREAK = 1e-6
"""The most that room adds to a score, in ranking settings."""

_LEAST_SPREAD = 1e-3  # of a response's own, so that an exact fit has a finite Cpk
_ONE_BASIN = 0.1  # coded units: nearer starts lead to one optimum
_MANY_FACTORS, _CLIMBERS_ON_ONE_PEAK = 10, 1


class Limits:
    """The goals' limits, as margins that are positive where they are met.

    A margin is in standard deviations of the response over the pool, so that margins compare.
    Those of `for_runs`, a function of coded points, follow the goals' own.
    """

    def __init__(
        self, space: Space, goals: Sequence[Goal], pool: Floats, for_runs: Function | None = None
    ) -> None:
        self.space, self.for_runs = space, for_runs
        ramps = [(i, ramp) for i, goal in enumerate(goals) for ramp in goal.ramps]
        self.columns = np.array([i for i, _ in ramps], dtype=np.intp)
        self.signs, self.limits, self.ideals, self.weights = (
            np.array([ramp for _, ramp in ramps], dtype=float).reshape(-1, 4).T
        )
        self.at_pool = space.smooth(pool)
        self.levels, self.spreads = level_and_spread(space.original(self.at_pool))
        self.slopes = self.signs / self.spreads[self.columns]
        self.run_spreads = level_and_spread(for_runs(pool))[1] if for_runs else np.empty(0)
        self.count = len(self.columns) + len(self.run_spreads)
        # With nothing else to seek, the most room in use is that with the best Cpk.
        only_limits = all(isinstance(goal, Within) for goal in goals)
        self.by_spread = {
            i: TransmittedVariation(each, each, total=True)
            for each in space.in_use * only_limits
            for i in space.fitted[each]
        }

    def margins(self, values: Floats, coded: Floats | None = None) -> Floats:
        """The margins of (n, m) responses in original units, then any of new runs at `coded`."""
        margins = bounded((values[:, self.columns] - self.limits) * self.slopes)
        if self.by_spread and coded is not None:
            margins = margins * self._per_spread(coded)[:, self.columns]
        if self.for_runs is None or coded is None:
            return margins
        return np.hstack([margins, bounded(self.for_runs(coded) / self.run_spreads)])

    def _per_spread(self, coded: Floats) -> Floats:
        """What turns margins into units of three standard deviations of runs, as Cpk has."""
        scales = np.ones((len(coded), len(self.spreads)))
        for i, each in self.by_spread.items():
            sizes = np.sqrt(each.variance(self.space.own(i, coded)))
            scales[:, i] = self.spreads[i] / (3 * sizes + _LEAST_SPREAD * self.spreads[i])
        return scales

    def at(self, coded: Floats) -> Floats:
        """The (n, count) margins at coded points."""
        return self.margins(self.space.values(coded), coded)

    def scored(self, merits: Floats, margins: Floats) -> Floats:
        """The merit where every limit is met, and elsewhere a score that falls with the miss."""
        worst = margins.min(axis=1, initial=0, keepdims=True)
        return np.where(worst < 0, UNMET * (1 - worst), merits)

    def reach(self, starts: Floats, moving: Bools, enough: float = 0) -> tuple[Floats, Bools]:
        """Move points until every margin is `enough`, or as near as they get.

        Those that then meet every limit are marked.
        """
        points, count = starts.copy(), self.count
        if not count:
            return points, np.ones(len(points), dtype=bool)
        worst = self.at(points).min(axis=1)
        outside = worst <= enough
        # The extra variable is a floor under every margin, and is raised.
        mix = np.block([[np.zeros((count, 1)), np.eye(count)], [1, -np.ones(count)]])
        problem = BarrierProblem(self.at, mix, np.zeros(count + 1))
        lifted = np.column_stack([points, worst - 0.02])[outside]
        points[outside] = climb(self.space.searched, problem, lifted, moving, enough)
        return points, self.at(points).min(axis=1) > 0


class Objective:
    """The overall desirability, or the response itself where it is all that a goal asks for.

    With nothing but limits to meet, it is the room that the nearest of them leaves.
    """

    def __init__(
        self, space: Space, goals: Sequence[Goal], pool: Floats, for_runs: Function | None = None
    ) -> None:
        self.space, self.goals, self.pool = space, goals, pool
        self.limits = limits = Limits(space, goals, pool, for_runs)
        self.graded = np.isfinite(limits.ideals).nonzero()[0]
        self.spans = ((limits.ideals - limits.limits) * limits.slopes)[self.graded]
        shares = np.array([goal.importance for goal in goals]) / sum(g.importance for g in goals)
        self.powers = (shares[limits.columns] * limits.weights)[self.graded]
        self.level, spread = level_and_spread(limits.at_pool)
        self.only_limits = all(isinstance(goal, Within) for goal in goals)
        self.direction = np.zeros(len(goals))
        if (lone := lone_goal(goals)) is not None:
            self.direction[lone] = goals[lone].sides[0].sign / spread[lone]

    def curves(self, coded: Floats) -> Floats:
        """The standardized response that is sought, if there is one, then the margins."""
        smooth = self.limits.at_pool if coded is self.pool else self.space.smooth(coded)
        return self.curves_of(smooth, coded)

    def curves_of(self, smooth: Floats, coded: Floats | None = None) -> Floats:
        """The `curves` of other responses. Those of new runs need the `coded` points."""
        margins = self.limits.margins(self.space.original(smooth), coded)
        return np.column_stack([(smooth - self.level) @ self.direction, margins])

    def scores(self, coded: Floats) -> Floats:
        """An (n, 1) score by which settings are ranked."""
        return self._scores(self.curves(coded))

    def ranks(self, curves: Floats) -> Floats:
        """The scores of some curves, which rise with each of them. Most room breaks a tie."""
        return self._scores(curves)[:, 0] + TIE_BREAK * np.minimum(self._room(curves) / 1e3, 1)

    def merits(self, smooth: Floats) -> tuple[Floats, Floats]:
        """The (n, 1) merits of other responses, even past a limit; and their margins."""
        curves = self.curves_of(smooth)
        return self._merits(curves), curves[:, 1:]

    def _scores(self, curves: Floats) -> Floats:
        return self.limits.scored(self._merits(curves), curves[:, 1:])

    def _merits(self, curves: Floats) -> Floats:
        margins = curves[:, 1:]
        if self.only_limits:
            return margins.min(axis=1, keepdims=True)
        ramps = np.clip(margins[:, self.graded] / self.spans, 0, 1)
        return curves[:, :1] + (ramps**self.powers).prod(axis=1, keepdims=True)

    def ascend(self, starts: Floats, moving: Bools) -> Floats:
        """Climb first to where every limit is met, and then to a local optimum."""
        if self.only_limits:
            return self.limits.reach(starts, moving, np.inf)[0]
        points, met = self.limits.reach(starts, moving)
        # Each ramp, capped at 1, is an extra u with 0 < u < 1 and u < ramp: so there is no kink.
        width, extras = 1 + self.limits.count, len(self.spans)
        ramps, each = 1 + self.graded, np.eye(extras)
        mix = np.block([[np.eye(width, width + 2 * extras)], [-np.eye(width)[ramps], -each, each]])
        mix[ramps, ramps] = 1 / self.spans
        offset = np.repeat([0, 1, 0], [width, extras, extras]).astype(float)
        weights = np.concatenate([np.zeros(width - 1 + extras), self.powers])
        lifted = 0.95 * np.minimum(self.curves(points[met])[:, ramps] / self.spans, 1)
        problem = BarrierProblem(self.curves, mix, offset, weights / (weights.sum() or 1))
        points[met] = climb(self.space.searched, problem, np.hstack([points[met], lifted]), moving)
        return points

    def _room(self, curves: Floats) -> Floats:
        """The least margin past a limit or an ideal, among those that are passed."""
        margins = curves[:, 1:].copy(order="K")
        margins[:, self.graded] -= self.spans
        return margins.min(axis=1, where=margins >= 0, initial=np.inf)

    @property
    def _has_one_peak(self) -> bool:
        """Whether it is concave over a convex region, in enough factors for that to save time."""
        region, forms = self.space.searched, self.space.forms
        if forms is None or self.limits.count or region.free.sum() < _MANY_FACTORS:
            return False
        bends = np.tensordot(self.direction, forms, 1)[:-1, :-1][region.free][:, region.free]
        concave = self.direction.any() and np.linalg.eigvalsh(bends)[-1] <= 1e-12
        return bool(concave and is_convex(region))

    def optima(self, starts: Floats | None = None) -> Floats:
        """The distinct local optima, best first. Of those that tie, the first has the most room.

        They are sought all over the pool, unless there are `starts` near them.
        """
        region = self.space.searched
        # Each further goal can split the region into more basins.
        count = climbers(region) * min(1 + len(self.direction), 6) // 2
        count = _CLIMBERS_ON_ONE_PEAK if self._has_one_peak else count
        pool = self.pool if starts is None else starts[distinct(starts, _ONE_BASIN)]
        points = search(region, self.scores, lambda x, _: self.ascend(x, region.free), pool, count)
        points = points[np.argsort(-self._room(self.curves(points)), kind="stable")]
        return ranked(points, self.scores(points)[:, 0])[0]

    def best(self, starts: Floats | None = None) -> Floats:
        """The same on the factors' dial steps."""
        optima = self.optima(starts)
        return best_on_dials(self.space, lambda x: self.scores(x)[:, 0], self.ascend, optima)


def bounded(scaled: Floats) -> Floats:
    """Keep scores finite where an inverse transform has run off the end of its scale."""
    return np.minimum(np.maximum(scaled, -1e9), 1e9)


def lone_goal(goals: Sequence[Goal]) -> int | None:
    """The position of the only goal that is not a constraint, if it has no ceiling or ramp."""
    wishes = [i for i, goal in enumerate(goals) if not isinstance(goal, Within)]
    if len(wishes) == 1 and goals[wishes[0]].sides[0].ideal is None:
        return wishes[0]
    return None


def with_limits(space: Space, goals: Sequence[Goal], pool: Floats) -> tuple[Goal, ...]:
    """Fill in the goals' missing limits with the predicted extremes over the region."""
    wanted = [(i, name) for i, goal in enumerate(goals) for name in goal.missing()]
    if not wanted:
        return tuple(goals)
    region, columns = space.searched, [i for i, _ in wanted]
    signs = np.array([1.0 if name == "high" else -1.0 for _, name in wanted])
    count = 1 + climbers(region) // 2
    values = space.values(peaks(region, lambda x: space.smooth(x)[:, columns] * signs, pool, count))
    if endless := [goals[i].name for i in columns if np.isinf(values[:, i]).any()]:
        raise RSMError(
            f"The transformed fit predicts an infinite {endless[0]!r} in part of "
            "the region. Give its goal both limits."
        )
    ends = zip(goals, values.min(axis=0).tolist(), values.max(axis=0).tolist(), strict=True)
    return tuple(goal.filled(least, most) if goal.missing() else goal for goal, least, most in ends)
