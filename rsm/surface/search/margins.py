"""Keeping far enough inside the specifications for new runs to meet them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from rsm.core.arrays import Bools, Floats
from rsm.core.progress import Progress, report
from rsm.core.regions.barrier import BarrierProblem, Function, climb
from rsm.core.regions.climbing import climbers, ranked, search
from rsm.surface.limits.specifications import Specifications
from rsm.surface.search.desirability import UNMET, Limits
from rsm.surface.search.dials import best_on_dials

Solver = Callable[[Function, Floats, Floats | None], Floats]
"""The best coded points, given margins to keep positive and a (1, k) point that does so.

The last argument is its own answer for slightly other margins, if it has given one.
"""

_GIVE = 0.01  # of a best chance that falls short, so that the last of it does not cost every goal
_CLOSE = 0.98  # a search that takes this share of the allowed risk is done
_MAX_SOLVES = 6


def with_margin(
    solve: Solver,
    specifications: Specifications,
    level: float,
    limits: Limits,
    starts: Floats,
    progress: Progress,
    judged: int | None = None,
) -> tuple[Floats, Specifications]:
    """Solve so that new runs meet all limits with a chance of `level`, or as near as can be had.

    That holds at the first `judged` points, for the specifications that are returned. Where a few
    blocks leave a new one too uncertain, those are for runs in each of the blocks.
    """
    safest = _safest(specifications, limits, starts, level)
    if specifications.probability(safest) < level and (blocks := specifications.few_blocks):
        seen = replace(specifications, blocks=blocks)
        if seen.probability(other := _safest(seen, limits, starts, level)) >= level:
            specifications, safest = seen, other
    least = 1 - specifications.probability(safest).item()
    allowed = 1 - level if least < 1 - level else least + _GIVE * (1 - least)
    # Each limit may take the risk that it has at the safest point, and an equal share more. So
    # there is always a solution, and the search needs only quantiles, which are quick and smooth.
    risks, share = specifications.quick.tails(safest).max(axis=0)[:, 0], 0.995 * (allowed - least)
    best, taken, earlier = safest, -1.0, None
    for attempt in range(_MAX_SOLVES):
        report(progress, (1 + attempt) / (1 + _MAX_SOLVES))
        each = np.clip(risks + share, 1e-12, 1 - 1e-12)
        points = solve(partial(specifications.margins, risks=each), safest, earlier)
        met = len(points) and (limits.at(points[:judged]) >= 0).all()
        earlier = points if met else None
        risk = 1 - specifications.probability(points[:judged]).min() if met else 1.0
        if abs(risk - taken) < 1e-6:
            break
        if taken < risk <= allowed:
            best, taken = points, risk
        if taken - least >= _CLOSE * (allowed - least):
            break
        aim = 0.99 if taken >= 0 else 0.99 - 0.02 * attempt**2
        share *= min(aim * (allowed - least) / max(risk - least, 1e-12), 2)
    return best, specifications


def _safest(specifications: Specifications, limits: Limits, starts: Floats, level: float) -> Floats:
    """A (1, k) point with the best chance, or a nearly certain one, whose means meet the limits."""
    region, count = specifications.space.searched, len(limits.columns)

    def curves(coded: Floats) -> Floats:
        return np.column_stack([specifications.quick.if_independent(coded), limits.at(coded)])

    def scores(coded: Floats) -> Floats:
        found = curves(coded)
        return limits.scored(found[:, :1], found[:, 1:])

    def ascend(points: Floats, moving: Bools) -> Floats:
        # Where runs scatter little the chance is a step, so first get well inside the limits.
        points, met = limits.reach(points, moving, np.inf)
        problem = BarrierProblem(curves, np.eye(1 + count), np.zeros(1 + count))
        points[met] = climb(region, problem, points[met], moving, enough)
        return points

    enough = 1 - (1 - level) / 100
    dialed = region.dial(starts[scores(starts)[:, 0].argmax()][None])
    if scores(dialed) >= enough:
        return dialed
    found = search(region, scores, lambda x, _: ascend(x, region.free), starts, climbers(region))
    found = ranked(found, scores(found)[:, 0])[0]
    found = best_on_dials(specifications.space, lambda x: scores(x)[:, 0], ascend, found)[:1]
    return found if scores(found) > UNMET else starts[:1]
