"""Settings on the factors' dial steps, and the limits that a setting has run into."""

import math
from collections.abc import Callable
from itertools import compress, product
from typing import Literal

import numpy as np

from rsm.core.arrays import Bools, Floats
from rsm.core.factors.kinds import Categorical
from rsm.core.regions.barrier import Function, linear_limits
from rsm.core.regions.climbing import ranked
from rsm.core.regions.constraints import Constraint, Rule
from rsm.core.regions.region import Region
from rsm.surface.space import Space

_BUDGET, _KEPT, _MAX_ROUNDS = 30_000, 12, 50
_PROCESS_BUDGET = 3_000  # a Gaussian process is slow at each point, and later rounds walk further
_ALSO_RAN_BUDGET = 300
_TOUCHING = 1e-6
_LEANING = 0.25  # a factor with less of a limit's unit normal has little to gain past it


def best_on_dials(
    space: Space, score: Function, ascend: Callable[[Floats, Bools], Floats], optima: Floats
) -> Floats:
    """Search the dial steps around each optimum, with the factors that have none following."""
    region = space.searched
    if not (steps := region.stepped).any():
        return optima
    budget = _PROCESS_BUDGET if any(each.is_flexible for each in space.fitted) else _BUDGET
    points, best, around = optima[:0], -np.inf, optima[:5]
    dialed = -np.inf
    for _ in range(_MAX_ROUNDS):
        for point, hope in zip(around, score(around), strict=True):
            # An optimum that a dialed setting already beats can only be an alternative.
            near = neighbors(region, point, budget if hope >= dialed else _ALSO_RAN_BUDGET)
            # The nearest steps win a tie, as the optimum is in the middle of any plateau. Where
            # other factors can make up for rounding, they are often the best too.
            near = near[np.argsort(np.abs(near - point).sum(axis=1))]
            highest = np.argsort(-(found := score(near)), kind="stable")[:_KEPT]
            dialed = max(dialed, found.max())
            points = np.vstack([points, near[highest], near[:_KEPT]])
        if (region.free & ~steps).any():
            points = np.vstack([points, ascend(points, region.free & ~steps)])
        points, values = ranked(points, score(points), apart=1e-7)
        if values[0] <= best:
            break
        best, around, dialed = values[0] + 1e-9 * abs(values[0]), points[:1], -np.inf
    return points


def neighbors(region: Region, point: Floats, budget: int) -> Floats:
    """About `budget` of the nearest settings on dial steps, less those outside the region."""
    factors, steps = region.factors, region.stepped
    ladders, width = [], max(2, int(budget ** (1 / steps.sum())))
    for j in steps.nonzero()[0].tolist():
        factor = factors[j]
        assert factor.step
        low, here, high = factor.decode([region.low[j], point[j], region.high[j]]) / factor.step
        first, last = math.ceil(low - 1e-9), math.floor(high + 1e-9)
        start = max(first, min(math.ceil(here - width / 2), last - width + 1))
        rungs = np.arange(start, min(start + width, last + 1)) * factor.step
        ladders.append(factor.encode(factor.dial(rungs)))
    sizes = [len(ladder) for ladder in ladders]
    if math.prod(sizes) <= budget:
        picks = np.indices(sizes).reshape(len(sizes), -1)
    else:
        picks = np.random.default_rng(0).integers(sizes, size=(budget, len(sizes))).T
    near = np.tile(point, (picks.shape[1], 1))
    near[:, steps] = np.array([ladder[pick] for ladder, pick in zip(ladders, picks, strict=True)]).T
    if (others := region.free & ~steps).any():
        near = _made_to_fit(region, near, others)
    near = near[region.contains(near)]
    return near if len(near) else region.dial(point[None])


def _made_to_fit(region: Region, points: Floats, others: Bools) -> Floats:
    """Move the factors without steps to restore a mixture's sum, and inward where that helps."""
    mixture, fitted = region.factors.mixture, points.copy()
    for share in (1, 0.3, 0.1, 0.01, 0):
        moved = points + share * others * (region.center - points)
        if (others & mixture).any():
            room = np.minimum(moved - region.low, region.high - moved)[:, others & mixture] + 1e-12
            missing = 1 - moved[:, mixture].sum(axis=1, keepdims=True)
            moved[:, others & mixture] += missing * room / room.sum(axis=1, keepdims=True)
        inside = region.contains(moved)
        fitted[inside] = moved[inside]
    return fitted


def next_steps(region: Region, points: Floats) -> Floats:
    """The (ways, n, k) points moved by one dial step, in each way that keeps a mixture's sum."""
    mixture, ways = region.factors.mixture, [np.empty((0, *points.shape))]
    for j, sign in product(region.stepped.nonzero()[0].tolist(), (-1, 1)):
        factor = region.factors[j]
        natural = factor.decode(points[:, j])
        stepped = natural + sign * (factor.step or 0)
        stepped = np.where(stepped > 0, stepped, natural) if factor.is_log else stepped
        own = np.eye(len(mixture))[j]
        trades = (
            own - np.eye(len(mixture))[mixture & region.free & (own == 0)]
            if mixture[j]
            else own[None]
        )
        ways.append(points + (factor.encode(stepped) - points[:, j])[:, None] * trades[:, None])
    moved = np.concatenate(ways)
    if len({factor.step for factor in compress(region.factors, mixture)}) < 2:
        return moved
    return region.factors.dial(moved.reshape(-1, len(mixture))).reshape(moved.shape)


def is_convex(region: Region) -> bool:
    """Whether the region is known to hold the line between any two of its points."""
    levels = (region.factors.finite & (region.low < region.high)).any()
    return not (levels or region.texts or region.candidates is not None)


def touched(region: Region, points: Floats, tolerance: float = _TOUCHING) -> tuple[Floats, Bools]:
    """The (n, limits, k) outward normals of the region's limits, and those within a dial step.

    The limits are the free factors' upper bounds, their lower ones, the constraints, the rules
    and the ball.
    """
    rows, bounds = linear_limits(region, points, region.free)
    radial = points * region.radial
    lengths = np.linalg.norm(radial, axis=1, keepdims=True)
    outward = (radial / np.maximum(lengths, 1e-12))[:, None]
    flat = np.broadcast_to(rows, (len(points), *rows.shape))
    ruled = [-rule.slopes(points)[:, None] * region.free for rule in region.rules]
    normals = np.concatenate([flat, *ruled, outward], axis=1)
    rooms = (rule.slack(points) for rule in region.rules)
    slack = np.column_stack([bounds - points @ rows.T, *rooms, region.radius - lengths])
    sizes = np.zeros(points.shape)
    for j in region.stepped.nonzero()[0].tolist():
        factor = region.factors[j]
        natural = factor.decode(points[:, j])
        sizes[:, j] = factor.encode(natural + (factor.step or 0)) - points[:, j]
    reach = 0.999 * (np.abs(normals) * sizes[:, None]).max(axis=2)
    return normals, slack < np.maximum(reach, tolerance)


def boundaries(region: Region, point: Floats) -> list[str]:
    """Name the limits of the region that a coded point touches."""
    factors = region.factors
    texts = [
        f"the {end} bound of {factors.names[j]}, {factors.setting(j, bounds[j], unit=False)}"
        for end, bounds in (("upper", region.high), ("lower", region.low))
        for j in region.free.nonzero()[0].tolist()
    ]
    texts += [each.text for each in _cuts(region)]
    texts.append("the outer edge of the region")
    marks = touched(region, point[None])[1][0]
    return list(dict.fromkeys(text for text, mark in zip(texts, marks, strict=True) if mark))


def range_ends(region: Region, point: Floats) -> dict[str, Literal["higher", "lower"]]:
    """The factors that only the range studied holds back at a coded point, and which way."""
    if region.candidates is not None:
        return {}
    (normals,), (marks,) = touched(region, point[None])
    movable = np.array([*[True] * 2 * region.free.sum(), *(c.is_edge for c in _cuts(region)), True])
    ends: dict[str, Literal["higher", "lower"]] = {}
    for j in region.free.nonzero()[0].tolist():
        factor, pushes = region.factors[j], normals[marks & movable, j]
        assert not isinstance(factor, Categorical)
        value, share = float(factor.decode(point[j])), bool(region.factors.mixture[j])
        for sign in set(np.sign(pushes[np.abs(pushes) > _LEANING])):
            forbidden = (sign * normals[marks & ~movable, j] > 0).any()
            # An amount cannot go below 0, and a share can rise only past a bound of its own.
            none_left = sign < 0 and value <= _TOUCHING * factor.high and factor.low >= 0
            capped = sign > 0 and share and not factor.high - _TOUCHING < value < 1 - _TOUCHING
            if not (forbidden or none_left or capped):
                ends[factor.name] = "higher" if sign > 0 else "lower"
    return ends


def _cuts(region: Region) -> list[Constraint | Rule]:
    return [*(each for each in region.constraints if each.row[region.free].any()), *region.rules]
