"""Blocks in which every pair of treatments meets as equally often as can be found."""

import math

import numpy as np

from rsm.core.arrays import Ints, sum_to_zero
from rsm.core.limits import require_within
from rsm.generators.augmenting.blocking import interchange

MAX_INCOMPLETE_RUNS = 1_000

# With these, `benchmarks/comparing.py` finds every balanced design of up to 100 runs.
_TENURE = 3, 10  # swaps for which a treatment may not return to the block that it left
_CELLS_IF_POSSIBLE, _CELLS_OTHERWISE = 300_000_000, 3_000_000  # in the tables of all swaps
_MOST_SWAPS, _RESTART_AFTER = 30_000, 1_500
_DESCENTS = 3


def fewest_balanced(treatments: int, size: int) -> int:
    """The fewest blocks for which counting and Fisher's inequality allow balance."""
    pairs = treatments * (treatments - 1)
    step = math.lcm(
        treatments // math.gcd(treatments, size), pairs // math.gcd(pairs, size * (size - 1))
    )
    return step * math.ceil(treatments / step) if size % treatments else 1


def meetings(blocks: Ints, treatments: int) -> Ints:
    """For each pair of treatments, how often they share a block."""
    counts = _incidence(blocks, treatments)
    return np.asarray((counts.T @ counts)[np.triu_indices(treatments, 1)], dtype=np.intp)


def _incidence(blocks: Ints, treatments: int) -> Ints:
    counts = np.zeros((len(blocks), treatments), dtype=np.intp)
    np.add.at(counts, (np.arange(len(blocks))[:, None], blocks), 1)
    return counts


def block_plan(treatments: int, size: int, count: int, rng: np.random.Generator) -> Ints:
    """The treatments of each of `count` blocks, replicated as equally as they go, and shuffled."""
    sets, rest = divmod(size, treatments)
    blocks = np.tile(np.arange(treatments), (count, sets))
    if rest:
        require_within("runs in incomplete blocks", count * rest, MAX_INCOMPLETE_RUNS)
        blocks = np.hstack([blocks, _incomplete(treatments, rest, count, rng)])
    return np.sort(rng.permutation(treatments)[rng.permutation(blocks)])


def row_column_plan(treatments: int, rows: int, columns: int, rng: np.random.Generator) -> Ints:
    """The treatment of each cell, where the rows or the columns hold whole sets of them."""
    if rows % treatments == columns % treatments == 0:
        cyclic = np.add.outer(rng.permutation(rows), rng.permutation(columns)) % treatments
        return np.asarray(rng.permutation(treatments)[cyclic])
    if columns % treatments:
        return row_column_plan(treatments, columns, rows, rng).T
    return _in_whole_sets(block_plan(treatments, rows, columns, rng), treatments, rng)


def _in_whole_sets(blocks: Ints, treatments: int, rng: np.random.Generator) -> Ints:
    """Stand the blocks side by side, ordered so that each row holds whole sets of the treatments.

    By Koenig's theorem each row can be matched in turn, whatever was chosen for those before.
    """
    from scipy.optimize import linear_sum_assignment

    left = (blocks[:, :, None] == np.arange(treatments)).sum(axis=1)
    places, rows = np.arange(len(blocks)) % treatments, []
    for _ in range(blocks.shape[1]):
        costs = np.where(left[:, places], rng.random((len(blocks),) * 2), np.inf)
        rows.append(places[linear_sum_assignment(costs)[1]])
        left[np.arange(len(blocks)), rows[-1]] -= 1
    return np.array(rows)


def _incomplete(treatments: int, size: int, count: int, rng: np.random.Generator) -> Ints:
    start = (np.arange(count * size) % treatments).reshape(count, size)
    if size == 1 or size == treatments - 1 or count == 1:
        return start
    if 2 * size > treatments:  # what balanced blocks leave out is balanced too, and is less work
        absent = _incidence(_incomplete(treatments, treatments - size, count, rng), treatments)
        return (absent == 0).nonzero()[1].reshape(count, size)
    pairs = count * size * (size - 1) / (treatments * (treatments - 1))
    possible = pairs % 1 == 0 and count * size % treatments == 0 and count >= treatments
    swaps = (_CELLS_IF_POSSIBLE if possible else _CELLS_OTHERWISE) // start.size**2
    found = []
    for _ in range(min(swaps, _MOST_SWAPS) // _RESTART_AFTER * possible + _DESCENTS):
        found.append(_tabu(start, treatments, min(swaps + start.size, _RESTART_AFTER), rng))
        if not np.ptp(meetings(found[-1], treatments)):
            return found[-1]
    return _most_informative(found, treatments)


def _tabu(start: Ints, treatments: int, swaps: int, rng: np.random.Generator) -> Ints:
    """Make the sum of the squared meetings small, by the best swap that undoes no recent one."""
    (count, size), runs = start.shape, start.flatten()
    block, counts = np.arange(runs.size) // size, _incidence(start, treatments).astype(np.float32)
    pairs = treatments * (treatments - 1) // 2
    even, more = divmod(count * size * (size - 1) // 2, pairs)
    excess = (meetings(start, treatments) ** 2).sum() - pairs * even**2 - more * (2 * even + 1)
    least, best, barred = excess, runs.copy(), np.zeros(counts.shape, dtype=np.intp)
    for step in range(swaps):
        if not least:
            break
        met = counts.T @ counts
        np.fill_diagonal(met, 0)
        company = (counts @ met)[block][:, runs]  # of run j's treatment, in run i's block
        half = company - company.diagonal()[:, None] - met[runs][:, runs]
        changes = 2 * (half + half.T) + 4 * (size - 1 - (counts @ counts.T)[block][:, block])
        present, recent = counts[block][:, runs] > 0, (barred > step)[block][:, runs]
        closed = present | (recent & (excess + changes >= least))
        changes[closed | closed.T] = np.inf
        if (change := changes.min()) == np.inf:
            continue
        ties = np.flatnonzero(changes == change)
        i, j = divmod(int(ties[rng.integers(len(ties))]), runs.size)
        homes, leaving = block[[i, j]], runs[[i, j]]
        counts[homes, leaving], counts[homes, leaving[::-1]] = 0, 1
        barred[homes, leaving] = step + rng.integers(*_TENURE)
        runs[[i, j]], excess = leaving[::-1], excess + int(change)
        if excess < least:
            least, best = excess, runs.copy()
    return best.reshape(count, size)


def _most_informative(plans: list[Ints], treatments: int) -> Ints:
    """Even meetings do not ensure that all treatments are linked. The determinant does."""
    scored = []
    for plan in plans[-_DESCENTS:]:
        count, size = plan.shape
        contrasts = sum_to_zero(treatments)[plan.ravel()]
        basis = np.linalg.qr(contrasts - contrasts.mean(axis=0))[0]
        labels = interchange(basis, np.arange(plan.size) // size, np.full(count, size))
        plan = plan.ravel()[np.argsort(labels, kind="stable")].reshape(count, size)
        counts = _incidence(plan, treatments)
        information = np.diag(counts.sum(axis=0)) - counts.T @ counts / size
        scored.append((np.linalg.slogdet(information[1:, 1:])[1], plan))
    return max(scored, key=lambda each: each[0])[1]
