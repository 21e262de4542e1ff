"""The limits of a region, as plain geometry: a box, a ball, levels, constraints and rules."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np

from rsm.core.arrays import Bools, Floats, read_only
from rsm.core.factors.coding import Factors
from rsm.core.factors.kinds import Categorical, Continuous, Discrete
from rsm.core.regions.constraints import TOLERANCE, Atom, Constraint, Curve, Rule

_SCAN, _ZOOMS = np.arange(1, 17) / 16, 9  # a curve is met to within 16^-9 of a chord


@dataclass(frozen=True, eq=False, repr=False)
class Shape:
    """A box in coded units, cut by a ball and by constraints.

    Components also add up to 1, and discrete and categorical factors keep to their levels.
    The ball is about the center, and measures the continuous and discrete factors.

    Attributes
    ----------
    constraints : tuple of Constraint
        The linear limits, each of which may apply at some levels only.
    rules : tuple of Rule
        The limits that are curved, that offer a choice, or that count.
    """

    factors: Factors
    low: Floats
    high: Floats
    radius: float = math.inf
    constraints: tuple[Constraint, ...] = ()
    _: KW_ONLY
    rules: tuple[Rule, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "low", read_only(self.low, float))
        object.__setattr__(self, "high", read_only(self.high, float))

    @property
    def limits(self) -> tuple[Constraint | Rule, ...]:
        """The constraints and the rules."""
        return (*self.constraints, *self.rules)

    @property
    def curves(self) -> list[Curve]:
        """The curves in the rules. All of them hold throughout a piece of a region."""
        return [atom for rule in self.rules for atom in rule.atoms if isinstance(atom, Curve)]

    @cached_property
    def offers_choice(self) -> bool:
        """Whether a rule is more than one curve, so that the region may be in several pieces."""
        return any(len(r.parts) > 1 or not isinstance(r.parts[0], Curve) for r in self.rules)

    def keeping(self, wanted: Callable[[Constraint | Rule], bool]) -> Self:
        """The same with only some of its limits."""
        constraints, rules = (
            tuple(filter(wanted, self.constraints)),
            tuple(filter(wanted, self.rules)),
        )
        if len(constraints) + len(rules) == len(self.limits):
            return self
        return replace(self, constraints=constraints, rules=rules)

    @property
    def texts(self) -> tuple[str, ...]:
        """The constraints as they were written."""
        return tuple(dict.fromkeys(limit.text for limit in self.limits))

    @cached_property
    def radial(self) -> Bools:
        """Which factors the ball measures."""
        return self.factors.are(Continuous, Discrete)

    @cached_property
    def free(self) -> Bools:
        """Which factors can move continuously."""
        return ~self.factors.finite & (self.low < self.high)

    @cached_property
    def stepped(self) -> Bools:
        """Which of the free factors move in dial steps."""
        return self.free & [bool(factor.step) for factor in self.factors]

    def levels(self, j: int | np.integer) -> Floats:
        """The coded levels that a discrete or categorical factor may take."""
        factor = self.factors[j]
        assert isinstance(factor, Discrete | Categorical)
        levels = factor.coded_levels
        return levels[(levels >= self.low[j] - TOLERANCE) & (levels <= self.high[j] + TOLERANCE)]

    def contains(self, coded: Floats, tolerance: float = TOLERANCE) -> Bools:
        """Mark the (n, k) coded points that lie in the region."""
        inside = ((coded >= self.low - tolerance) & (coded <= self.high + tolerance)).all(axis=1)
        if self.radius < math.inf:
            inside &= np.linalg.norm(coded[:, self.radial], axis=1) <= self.radius + tolerance
        if self.factors.mixture.any():
            inside &= np.abs(coded[:, self.factors.mixture].sum(axis=1) - 1) <= tolerance
        for limit in self.limits:
            inside &= limit.slack(coded) >= -tolerance
        for j in self.factors.finite.nonzero()[0].tolist():
            inside &= (np.abs(coded[:, j, None] - self.levels(j)) <= tolerance).any(axis=1)
        return np.asarray(inside)

    def chord(self, coded: Floats, directions: Floats) -> tuple[Floats, Floats]:
        """The least and greatest t for which ``coded + t * directions`` stays in the region.

        The points are inside. The directions move only free factors, and keep a mixture's sum.
        """
        directions = np.broadcast_to(directions, coded.shape)
        rates = [directions, -directions, *(directions @ each.row for each in self.constraints)]
        rooms = [self.high - coded, coded - self.low, *(c.slack(coded) for c in self.constraints)]
        rate, room = np.column_stack(rates), np.maximum(np.column_stack(rooms), 0)
        moving = np.abs(rate) > 1e-13
        reach = room / np.where(moving, rate, 1)
        least = np.where(moving & (rate < 0), reach, -np.inf).max(axis=1)
        most = np.where(moving & (rate > 0), reach, np.inf).min(axis=1)
        if self.radius < math.inf:
            x, d = coded[:, self.radial], directions[:, self.radial]
            square = (d * d).sum(axis=1)
            moves = square > 0
            square = np.where(moves, square, 1)
            middle = -(x * d).sum(axis=1) / square
            half = np.sqrt(middle**2 + np.maximum(self.radius**2 - (x * x).sum(1), 0) / square)
            least = np.where(moves, np.maximum(least, middle - half), least)
            most = np.where(moves, np.minimum(most, middle + half), most)
        least, most = np.nan_to_num(least, neginf=0.0), np.nan_to_num(most, posinf=0.0)
        if not self.rules or not len(coded):
            return least, most
        whole = np.vstack([least[:, None] * directions, most[:, None] * directions])
        back, ahead = np.split(self._share(np.vstack([coded, coded]), whole), 2)
        return least * back, most * ahead

    def _share(self, starts: Floats, moves: Floats) -> Floats:
        """How much of each move the rules allow."""
        shares = np.min([r.fold(lambda atom: _reach(atom, starts, moves)) for r in self.rules], 0)
        ends = starts + shares[:, None] * moves  # the scan of a curve may step over a small hole
        return shares * np.all([rule.slack(ends) >= -TOLERANCE for rule in self.rules], axis=0)

    def surrounding(self, n: int, rng: np.random.Generator) -> Floats:
        """Draw uniformly from a simple shape around the region."""
        points = rng.uniform(self.low, self.high, (n, len(self.low)))
        for j in self.factors.finite.nonzero()[0]:
            points[:, j] = rng.choice(self.levels(j), n)
        if (blend := self.factors.mixture & self.free).any():
            spare = 1 - self.low[self.factors.mixture].sum()
            points[:, blend] = self.low[blend] + spare * rng.dirichlet(np.ones(blend.sum()), n)
        ball = self.radial & self.free
        if ball.any() and (np.minimum(-self.low, self.high)[ball] >= self.radius).all():
            # Dropping two coordinates of a point on a sphere leaves it uniform in the ball.
            normal = rng.standard_normal((n, ball.sum() + 2))
            points[:, ball] = self.radius * normal[:, 2:] / np.linalg.norm(normal, axis=1)[:, None]
        return points


AnyShape = TypeVar("AnyShape", bound=Shape)


def _reach(atom: Atom, starts: Floats, moves: Floats) -> Floats:
    """The share of each move for which an atom holds, which is none if it fails at the start."""
    slack = atom.slack(starts)
    holds = slack >= -TOLERANCE
    if isinstance(atom, Constraint):
        rate = moves @ atom.row
        return np.where(rate > 1e-13, np.clip(slack / np.maximum(rate, 1e-13), 0, 1), 1.0) * holds
    shares, floor = np.zeros(len(starts)), np.minimum(slack, 0)
    rows = np.flatnonzero(holds)
    for zoom in range(_ZOOMS):
        width = float(len(_SCAN)) ** -zoom
        ahead = shares[rows, None] + width * _SCAN
        columns = {
            str(j): starts[rows, j, None] + ahead * moves[rows, j, None] for j in atom.involves
        }
        passed = np.logical_and.accumulate(atom.expression(columns) >= floor[rows, None], axis=1)
        shares[rows] += width * passed.mean(axis=1)
        if not len(rows := rows[~passed[:, -1]]):
            break
    return shares
