"""P-values, margins and letters that allow for how many comparisons are made."""

from string import ascii_letters
from typing import Literal

import numpy as np
from scipy import special

from rsm.core.arrays import Bools, Floats
from rsm.fitting.comparisons.largest_t import LargestT, one_sided

Adjustment = Literal["tukey", "dunnett", "holm", "none"]
"""How tests allow for their number."""

Allowance = LargestT | Literal["holm", "none"]


def adjusted(t: Floats, df: Floats, level: float, by: Allowance) -> tuple[Floats, Floats]:
    """Each statistic's p-value, and the half-width of its interval in standard errors.

    Holm's steps give no intervals, so his are Bonferroni's.
    """
    if isinstance(by, LargestT):
        return by.tail(t, df), by.critical(1 - level, df)
    p_values, count = 2 * special.stdtr(df, -np.abs(t)), len(t) if by == "holm" else 1
    if by == "holm":
        order = p_values.argsort()
        stepped = np.maximum.accumulate(p_values[order] * np.arange(count, 0, -1))
        p_values[order] = np.minimum(stepped, 1)
    distinct, places = np.unique(df, return_inverse=True)
    return p_values, -special.stdtrit(distinct, (1 - level) / (2 * count))[places]


def letters(means: Floats, differ: Bools) -> list[str]:
    """Letters that two means share exactly when they do not `differ`. The highest has ``a``."""
    order = np.argsort(-means, kind="stable")
    rows = np.packbits(~differ[np.ix_(order, order)], axis=1, bitorder="little")
    alike = [int.from_bytes(row.tobytes(), "little") for row in rows]  # sets, a bit for each mean
    unmarked, marks, count = alike.copy(), [""] * len(means), 0
    for i in range(len(means)):
        while unmarked[i]:
            farthest = unmarked[i].bit_length() - 1
            members = [*{i, farthest}]
            group = 1 << i | 1 << farthest
            free = alike[i] & alike[farthest] & ~group
            while free:
                later = (free >> i << i) or free
                members.append(j := (later & -later).bit_length() - 1)
                group, free = group | 1 << j, free & alike[j] & ~(1 << j)
            turn, place = divmod(count, len(ascii_letters))
            for j in members:
                unmarked[j] &= ~group
                marks[j] += ascii_letters[place] + (str(turn + 1) if turn else "")
            count += 1
    return [marks[i] for i in order.argsort()]


def unbeaten(means: Floats, covariance: Floats, df: Floats, level: float) -> Bools:
    """Mark the means that no other clearly exceeds, which include the highest true one.

    This is Hsu's (1984) comparison with the best; `df` is that of each pair. Each margin takes
    the least correlation among its differences, which by Slepian's inequality errs on the safe
    side, and is exact in a balanced design.
    """
    marks = np.ones(len(means), dtype=bool)
    for i in range(len(means)):
        others = np.arange(len(means)) != i
        variances = covariance.diagonal() - 2 * covariance[i] + covariance[i, i]
        errors = np.sqrt(np.maximum(variances[others], 1e-300))
        t = (means[others] - means[i]) / errors
        if not (ahead := t > 0).any():
            continue
        t, own = t[ahead], df[i, others][ahead]
        each = special.stdtr(own, -t)
        chance = each.min() * len(errors)
        if each.min() < 1 - level <= chance:  # only then do the correlations decide
            gaps = covariance - covariance[i] - covariance[:, [i]] + covariance[i, i]
            correlations = gaps[np.ix_(others, others)] / np.outer(errors, errors)
            if (least := np.floor(20 * correlations.min() + 1e-6) / 20) >= 0:
                chance = one_sided(len(errors), min(least, 0.9)).tail(t, own).min()
        marks[i] = chance >= 1 - level
    return marks
