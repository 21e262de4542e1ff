"""Refusing a constraint that has no value somewhere that the other limits allow."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rsm.core.arrays import Bools, Floats
from rsm.core.errors import RSMError
from rsm.core.expressions.expression import Expression
from rsm.core.expressions.steps import extract
from rsm.core.regions.constraints import TOLERANCE, Curve
from rsm.core.regions.shape import Shape

_DRAWS, _PAIRS, _HALVINGS = 1_000, 50, 45


def require_defined(region: Shape) -> None:
    """Look at draws, at faces and corners, and between draws where a divisor changes sign."""
    if not region.curves:
        return
    linear = replace(region, rules=())
    points = probes(linear)

    def might_be_inside(at: Floats) -> Bools:
        others = [rule.slack(at, undefined=np.inf) >= -TOLERANCE for rule in region.rules]
        return Shape.contains(linear, at) & np.all(others, axis=0)

    for rule in region.rules:
        suspects = [points[rule.slack(points) != rule.slack(points, undefined=np.inf)]]
        suspects[0] = suspects[0][rule.slack(suspects[0]) < -TOLERANCE]
        for curve in (atom for atom in rule.atoms if isinstance(atom, Curve)):
            for poles in _poles(curve, points):  # a pole matters where the rule hangs on its curve
                without = rule.fold(lambda a: a.slack(poles) - 1e300 * (a is curve))  # noqa: B023
                suspects.append(poles[without < -TOLERANCE])
        if len(found := (at := np.vstack(suspects))[might_be_inside(at)]):
            where = region.factors.describe_point(
                found[0], np.isin(range(len(found[0])), rule.involves)
            )
            raise RSMError(
                f"The constraint {rule.text!r} is undefined or overflows at {where}. Narrow the "
                "ranges, rule that out with another constraint, or write it another way, such as "
                "'a <= 10*b' for 'a / b <= 10'."
            )


def probes(box: Shape) -> Floats:
    """Draws from about a box or simplex, and as many on its faces and corners or at its middle."""
    rng = np.random.default_rng(0)
    inner, blend = box.surrounding(2 * _DRAWS, rng), box.factors.mixture
    moved = box.free & (rng.random(inner.shape) < rng.uniform(-1.2, 1.2, (len(inner), 1)))
    ends = np.choose(
        rng.integers(3, size=inner.shape), [box.low, box.high, (box.low + box.high) / 2]
    )
    points = np.where(moved, np.where(blend, box.low, ends), inner)
    if (loose := blend & box.free).any():
        above = (points - box.low)[:, loose]
        above[~above.any(axis=1), 0] = 1
        spare = 1 - box.low[blend].sum()
        points[:, loose] = box.low[loose] + spare * above / above.sum(axis=1, keepdims=True)
    return points


def _poles(curve: Curve, points: Floats) -> Iterator[Floats]:
    """For each divisor that changes sign, some points where it is zero."""
    steps = curve.expression.steps
    divisors = {step[2] for step in steps if step[0] == "/"}
    divisors |= {
        s[1] for s in steps if s[0] == "^" and steps[s[2]][0] == "number" and steps[s[2]][1] < 0
    }
    for place in sorted(divisors):
        if steps[place][0] == "number":
            continue
        divisor = Curve(Expression("", extract(steps, place)))
        values = divisor.values(points)
        if count := min(np.sum(values < 0), np.sum(values > 0), _PAIRS):
            below, above = points[values < 0][:count], points[values > 0][:count]
            for _ in range(_HALVINGS):
                middle = (below + above) / 2
                negative = divisor.values(middle)[:, None] < 0
                below, above = np.where(negative, middle, below), np.where(negative, above, middle)
            yield np.where(
                np.isin(range(points.shape[1]), divisor.involves), middle, points[:count]
            )
