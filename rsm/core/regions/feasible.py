"""Points that meet every limit of a region, piece by piece and by mixed-integer programming."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from weakref import WeakKeyDictionary

import numpy as np

from rsm.core.arrays import Floats, read_only
from rsm.core.errors import RSMError, listing
from rsm.core.factors.kinds import Component, Continuous
from rsm.core.notes import option
from rsm.core.regions.choices import choices, piece_at
from rsm.core.regions.constraints import TOLERANCE
from rsm.core.regions.shape import AnyShape, Shape

_LEAST_ROOM = 1e-7
_MAGNIFY = 1e4  # the solver's tolerances are absolute, and looser than a region's
_MAX_TANGENTS, _MAX_CURVED_TANGENTS = 200, 25
_DRAWS, _CLIMBS, _PIECES_TO_DIAL = 2_000, 6, 30

_inner_points: WeakKeyDictionary[Shape, Floats | None] = WeakKeyDictionary()


def pieces(region: AnyShape) -> tuple[AnyShape, ...]:
    """The parts with room in them that a region is the union of. They may overlap.

    A piece is a box, perhaps with pinned factors, cut by linear limits and by curves.
    """
    return _pieces(region) if region.offers_choice else (region,)


@lru_cache(maxsize=16)
def _pieces(region: AnyShape) -> tuple[AnyShape, ...]:
    return tuple(piece for piece in choices(region) if inner_point(piece) is not None)


def faces(region: AnyShape) -> tuple[AnyShape, ...]:
    """The region split by which factors its pieces pin, and where. Most regions are one face."""
    return _faces(region) if region.offers_choice else (region,)


@lru_cache(maxsize=16)
def _faces(region: AnyShape) -> tuple[AnyShape, ...]:
    alike: dict[bytes, list[AnyShape]] = {}
    for piece in pieces(region):
        pinned = np.where(piece.free | piece.factors.finite, np.inf, piece.low.round(9) + 0.0)
        alike.setdefault(pinned.tobytes(), []).append(piece)
    return tuple(
        replace(region, low=np.min([p.low for p in own], 0), high=np.max([p.high for p in own], 0))
        if len(own) > 1
        else own[0]
        for own in alike.values()
    )


def center_of(region: Shape) -> Floats:
    """A point well within the limits: the middle of the box where that is one."""
    if (point := inner_point(region)) is not None:
        return read_only(point)
    at = region.factors.describe_point(region.low, region.low == region.high)
    conflict = _conflict(region)
    if conflict and not any(each.is_edge and repr(each.text) in conflict for each in region.limits):
        raise RSMError(
            f"The constraints leave no room for the factors{at and f' with {at}'}: "
            f"{listing(conflict)}. Loosen one, or widen the ranges."
        )
    raise RSMError(
        f"The region leaves no room for the {'other ' if at else ''}factors{at and f' with {at}'}"
        f"{': ' if conflict else ''}{listing(conflict)}. Stay nearer the center, or give a wider ",
        option("region"),
        ".",
    )


def _conflict(region: Shape) -> list[str]:
    """Some constraints that cannot hold together, with none to spare."""
    needed = list(region.texts)
    for text in region.texts:
        rest = set(needed) - {text}
        if inner_point(region.keeping(lambda limit: limit.text in rest)) is None:  # noqa: B023
            needed.remove(text)
    return [repr(text) for text in needed]


def inner_point(region: Shape) -> Floats | None:
    """A point with room to move around it, or None if the region has none."""
    if region not in _inner_points:
        _inner_points[region] = _inner_point(region)
    return _inner_points[region]


def _inner_point(region: Shape) -> Floats | None:
    middle = _middle(region)
    roomy = all(each.slack(middle[None])[0] > _LEAST_ROOM for each in region.limits)
    if roomy and Shape.contains(region, middle[None])[0]:
        return middle
    if region.offers_choice:
        centers = [center_of(piece) for piece in pieces(region)]
        return min(centers, key=lambda x: round(np.square(x - middle).sum(), 9), default=None)
    point = _deepest(region)
    return _deepest_within_curves(region, point) if region.rules and point is not None else point


def _deepest_within_curves(region: Shape, start: Floats) -> Floats | None:
    """The draw with most room about it. Where no draw has any, the best ones climb toward it."""
    free, blend = region.free, region.factors.mixture

    def rooms(points: Floats) -> Floats:
        slacks = [each.slack(points) for each in region.limits]
        slacks.append(region.radius - np.linalg.norm(points[:, region.radial], axis=1))
        box = (points - region.low)[:, free], (region.high - points)[:, free]
        return np.clip(np.column_stack([*slacks, *box]), -1e30, 1e3)

    def climbed(point: Floats) -> Floats:
        from scipy.optimize import minimize

        def placed(z: Floats) -> Floats:
            return np.where(free, z[:-1], point)

        limits = [{"type": "ineq", "fun": lambda z: rooms(placed(z)[None])[0] - z[-1]}]
        limits += [{"type": "eq", "fun": lambda z: placed(z) @ blend - 1}] * bool(blend[free].any())
        first, rise = np.append(point, rooms(point[None]).min()), np.eye(len(point) + 1)[-1]
        bounds = [*zip(region.low, region.high, strict=True), (None, 1)]
        with np.errstate(all="ignore"):
            found = minimize(
                lambda z: (-z[-1], -rise),
                first,
                jac=True,
                bounds=bounds,
                constraints=limits,
                tol=1e-10,
            )
        return placed(found.x)

    draws = np.vstack([start, region.surrounding(_DRAWS, np.random.default_rng(0))])
    best = draws[np.argsort(-rooms(draws).min(axis=1), kind="stable")[:_CLIMBS]]
    for point in chain(best[:1], map(climbed, best) if free.any() else ()):
        least = _LEAST_ROOM if free.any() else -np.inf
        if rooms(point[None]).min() > least and Shape.contains(region, point[None])[0]:
            return point
    # A curve in discrete factors alone may be met exactly.
    return next(iter(draws[Shape.contains(region, draws)]), None)


def _deepest(region: Shape) -> Floats | None:
    """The point that is farthest within the box, the ball and the linear limits."""
    program = _Program(region)
    room = program.variable(0, 1, cost=-1)
    for j in region.free.nonzero()[0].tolist():
        if not region.factors.mixture[j] or (region.factors.mixture & region.free).sum() > 1:
            program.add({j: 1, room: 1}, -np.inf, region.high[j])
            program.add({j: 1, room: -1}, region.low[j], np.inf)
    solution = program.solve(room)
    if solution is None or solution[room] < _LEAST_ROOM:
        return None
    point = solution[: len(region.factors)]
    return np.where(region.factors.finite, region.factors.dial(point[None])[0], point)


def farthest(region: Shape, row: Floats) -> float:
    """A value that ``row @ coded`` exceeds nowhere in a region. For a polytope it is the least."""
    always = [each for each in region.constraints if not each.when]
    mixture = region.factors.mixture
    reach = np.maximum(row * region.low, row * region.high)
    bound = reach.sum()
    if (length := np.linalg.norm(row[region.radial])) > 0:
        bound = min(bound, reach[~region.radial].sum() + length * region.radius)
    if not any(each.row[row != 0].any() for each in always) and not row[mixture].any():
        return float(bound)

    from scipy.optimize import linprog

    result = linprog(
        -row,
        np.reshape([each.row for each in always], (-1, len(row))),
        [each.bound for each in always],
        mixture[None] * 1.0,
        [float(mixture.any())],
        np.column_stack([region.low, region.high]),
    )
    return float(min(bound, -result.fun) if result.success else bound)


def nearest_dialed(region: Shape, point: Floats) -> Floats:
    """The setting in the region, on every dial's steps, that is nearest to a coded point."""
    own = [piece for piece, _ in piece_at(region, point[None])]
    others = pieces(region) if region.offers_choice else ()
    others = tuple(
        sorted(others, key=lambda p: np.abs(point - np.clip(point, p.low, p.high)).sum())
    )
    for piece in (*own, *others[:_PIECES_TO_DIAL]):
        if (dialed := _nearest_dialed(piece, point)) is not None and region.contains(dialed)[0]:
            return dialed[0]
    raise RSMError(
        f"No setting on the factors' dial steps near {region.factors.describe_point(point)} lies "
        f"in the region ({region}). Use finer steps, or loosen the constraints."
    )


def _nearest_dialed(region: Shape, point: Floats) -> Floats | None:
    """The same in one piece, as a row. A setting that breaks a curve is cut off by its tangent."""
    program = _Program(region)
    for j, factor in enumerate(region.factors):
        distance = program.variable(0, np.inf, cost=100 if region.factors.finite[j] else 1)
        program.add({j: 1, distance: -1}, -np.inf, point[j])
        program.add({j: 1, distance: 1}, point[j], np.inf)
        if not isinstance(factor, Continuous | Component) or not factor.step or not region.free[j]:
            continue
        if factor.is_log:
            nearby = factor.dial(factor.decode(point[j : j + 1])) + factor.step * np.arange(-3, 4)
            program.choose(j, factor.encode(nearby[nearby > factor.step / 2]))
        else:
            offset, slope = factor.line
            nearest = round((offset + slope * point[j]) / factor.step) * factor.step
            steps = program.variable(-np.inf, np.inf, whole=True)
            program.add({j: 1, steps: -factor.step / slope}, *[(nearest - offset) / slope] * 2)
    solution = program.solve()
    for _ in range(_MAX_CURVED_TANGENTS):
        if solution is None:
            break
        dialed = region.factors.dial(solution[None, : len(point)])
        if not (broken := [each for each in region.curves if each.slack(dialed)[0] < -TOLERANCE]):
            return dialed
        for curve in broken:
            slopes, slack = curve.slopes(dialed)[0], max(curve.slack(dialed)[0], -1)
            program.add(
                program.limit(slopes, None), slopes @ dialed[0] - slack + _LEAST_ROOM, np.inf
            )
        solution = program.solve_linear()
    return None


def _middle(region: Shape) -> Floats:
    point = (region.low + region.high) / 2
    mixture = region.factors.mixture
    if (spread := (region.high - region.low)[mixture]).any():
        point[mixture] = (
            region.low[mixture] + spread * (1 - region.low[mixture].sum()) / spread.sum()
        )
    return np.where(region.factors.finite, region.factors.dial(point[None])[0], point)


class _Program:
    """The first k variables are a coded point. Each finite factor has a switch per level."""

    def __init__(self, region: Shape) -> None:
        self.region = region
        self.variables = [(a, b, 0.0, False) for a, b in zip(region.low, region.high, strict=True)]
        self.rows: list[tuple[dict[int, float], float, float]] = []
        finite = region.factors.finite.nonzero()[0].tolist()
        self.switches = {j: self.choose(j, region.levels(j)) for j in finite}
        if region.factors.mixture.any():
            self.add(dict.fromkeys(region.factors.mixture.nonzero()[0].tolist(), 1.0), 1, 1)

    def variable(self, low: float, high: float, cost: float = 0, whole: bool = False) -> int:
        self.variables.append((low, high, cost, whole))
        return len(self.variables) - 1

    def add(self, weights: dict[int, float], low: float, high: float) -> None:
        self.rows.append((weights, low, high))

    def choose(self, j: int, levels: Floats) -> dict[float, int]:
        switches = {level: self.variable(0, 1, whole=True) for level in levels.tolist()}
        self.add(dict.fromkeys(switches.values(), 1.0), 1, 1)
        self.add({j: -1.0} | {switch: level for level, switch in switches.items()}, 0, 0)
        return switches

    def limit(self, row: Floats, room: int | None) -> dict[int, float]:
        weights = {j: row[j] for j in row.nonzero()[0].tolist()}
        if room is not None:
            weights[room] = float(np.linalg.norm(row[self.region.free]))
        return weights

    def solve(self, room: int | None = None) -> Floats | None:
        """Solve within the constraints, each kept at the distance that variable `room` holds."""
        region, k = self.region, len(self.region.factors)
        for constraint in region.constraints:
            # Large enough to turn the limit off when any one condition fails.
            large = abs(constraint.bound) + np.linalg.norm([region.low, region.high]) + 2
            weights = self.limit(constraint.row, room)
            for j, levels in constraint.when:
                for switch in (s for level, s in self.switches[j].items() if level in levels):
                    weights[switch] = weights.get(switch, 0.0) + float(large)
            self.add(weights, -np.inf, constraint.bound + float(large) * len(constraint.when))
        for _ in range(_MAX_TANGENTS):
            solution = self.solve_linear()
            if solution is None:
                return None
            radial = np.where(region.radial, solution[:k], 0)
            if (length := math.hypot(*radial)) <= region.radius + 1e-10:
                return solution
            self.add(self.limit(radial / length, room), -np.inf, region.radius)
        return None

    def solve_linear(self) -> Floats | None:
        from scipy.optimize import Bounds, LinearConstraint, milp

        low, high, cost, whole = zip(*self.variables, strict=True)
        matrix = np.zeros((len(self.rows), len(cost)))
        for row, (weights, _, _) in zip(matrix, self.rows, strict=True):
            row[list(weights)] = list(weights.values())
        ends = np.array([row[1:] for row in self.rows]).reshape(-1, 2).T
        limits = LinearConstraint(_MAGNIFY * matrix, *(_MAGNIFY * ends))
        result = milp(cost, integrality=whole, bounds=Bounds(low, high), constraints=limits)
        return result.x if result.success else None
