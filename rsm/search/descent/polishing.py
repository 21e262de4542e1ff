"""Moving all smooth settings at once to a local optimum of the criterion.

G and E are maxima, which have no gradient. They are approached through q-norms, of the variances
or of the eigenvalues, with q rising from stage to stage.
"""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from rsm.core.arrays import Floats
from rsm.search import costs
from rsm.search.descent.rounds import Descent
from rsm.search.problem import SearchProblem

_PROBES_PER_TERM = 8
_CLIMB_FROM, _SHARPEST = 100, 1e6  # values of q: where exact peaks begin to matter, and the most


class Found(NamedTuple):
    """A design with its loss, and the work that it took. For G, where its variance peaks."""

    loss: float
    coded: Floats
    spent: float = 0.0
    peaks: Floats | None = None


by_loss = attrgetter("loss")


def polish(
    descent: Descent,
    powers: Sequence[float],
    steps: int,
    tolerance: float,
    stop: Callable[[], bool] = bool,
    bar: float = np.inf,
) -> Found:
    """Descend to a local optimum. Gives up on G or E once it is unlikely to get under `bar`."""
    problem, spent = descent.problem, costs.DESCENT
    if not problem.criterion.minimax:
        descent.run(steps, tolerance, stop=stop)
        return assess(problem, descent.inside(), spent + descent.spent)
    points = descent.start[:0]
    for power in powers:
        if problem.criterion.size == "maximum":
            points, cost = _highest(problem, descent.coded, points, power, stop)
            descent.aim(problem.expand(points))
            spent += cost
        loss = descent.run(steps, tolerance / power**0.5, power, stop)
        # The q-norm exceeds the maximum by at most log(terms of the sum) / q.
        if stop() or loss - np.log(2 * len(problem.model)) / power > bar:
            return Found(np.inf, descent.start, spent + descent.spent)
    return assess(problem, descent.inside(), spent + descent.spent, stop)


def assess(
    problem: SearchProblem, coded: Floats, spent: float = 0.0, stop: Callable[[], bool] = bool
) -> Found:
    """Score a design afresh. For G, climb to the peaks of its variance."""
    if problem.criterion.size != "maximum":
        return Found(problem.loss(coded), coded, spent + costs.INVERSION)
    peaks, cost = _highest(problem, coded, coded[:0], _SHARPEST, stop)
    return Found(problem.loss(coded, problem.expand(peaks)), coded, spent + cost, peaks)


def _highest(
    problem: SearchProblem, coded: Floats, earlier: Floats, power: float, stop: Callable[[], bool]
) -> tuple[Floats, float]:
    """Points where the variance is highest or may become so, and the work of finding them."""
    most, size = _PROBES_PER_TERM * len(problem.model) + 20, len(problem.prior)
    cost = costs.variances(len(problem.cloud), size)
    inverted = problem.invert(problem.rows(coded))
    if inverted is None:
        return problem.cloud[:most], cost

    def variances(probes: Floats) -> Floats:
        return np.einsum("ij,ij->i", probes @ inverted[0], probes)

    heights = variances(problem.probes)
    points = problem.cloud[np.argsort(-heights, kind="stable")[:most]]
    if power < _CLIMB_FROM or problem.scored_at is not None or not problem.smooth.any() or stop():
        return points, cost
    climb = Descent(problem, points, inverted[0] / heights.max())
    climb.run(40, 1e-2 / power, stop=stop)
    # Peaks of earlier stages stay while they are high, or the descent would raise them again.
    peaks = np.vstack([climb.inside(), earlier])
    heights = variances(problem.expand(peaks))
    order = np.argsort(-heights, kind="stable")[: np.sum(heights > 0.9 * heights.max())]
    points = np.vstack([points, peaks[order]])
    cells = (points * 3 * power**0.5).round() @ np.sin(np.arange(1, coded.shape[1] + 1) ** 2)
    distinct = np.sort(np.unique(cells, return_index=True)[1])
    return points[distinct[: 2 * most]], cost + climb.spent + costs.DESCENT
