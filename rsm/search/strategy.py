"""The whole search: how much work, in how many starts, and the choice among their results."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rsm.core.arrays import Floats
from rsm.core.errors import NotEstimableError
from rsm.core.progress import Progress
from rsm.search.annealing.kernel import anneal
from rsm.search.annealing.packing import PackedTables, build_space
from rsm.search.annealing.schedule import Annealer, sweep_cost
from rsm.search.annealing.tables import SettingsTable, joined, with_siblings
from rsm.search.compiling import without_collecting
from rsm.search.constructions.starting import constructions, nearly_saturated, unbeatable
from rsm.search.descent.kernel import descend
from rsm.search.descent.polishing import Found, assess, by_loss, polish
from rsm.search.descent.rounds import Descent
from rsm.search.dialing import dial
from rsm.search.problem import SearchProblem
from rsm.search.rounding import tidy
from rsm.search.running import (
    Budget,
    Clock,
    catching_interrupts,
    one_blas_thread,
    run_all,
    watching,
)
from rsm.search.starts import LONGEST_ANNEAL, Start, is_large

# Work is counted in nominal nanoseconds: see costs.py. The default work rises with the size of an
# update, in proportion up to the knee and then as a small power.
_LEAST_SIZE, _KNEE_SIZE, _KNEE_WORK, _GROWTH, _MINIMAX_WORK = 400, 3e4, 1.5e9, 0.22, 3
_LEAST_START, _LEAST_MINIMAX_START = 4e7, 2e8
_THREADS_PAY, _PROCESSES_PAY = 1e8, 8e9
_FINISHING_SHARE, _CIRCULANT_SHARE, _REHEATING_SHARE = 0.15, 0.25, 0.35
_TIE = 1e-9
_QUENCH = 4, 0.02, 0.01  # sweeps and warmths: too cold to melt a construction
_FINAL_POWERS = [2.0**e for e in (9, 11, 13, 15, 17)]


def search(problem: SearchProblem, budget: Budget, progress: Progress) -> tuple[Floats, bool]:
    """The best design found, and whether Ctrl-C cut the search short."""
    seconds, timed = budget.time_limit or np.inf, budget.time_limit is not None
    with one_blas_thread():
        work = 1e9 * seconds if timed else budget.effort * _default_work(problem)
        problem, spaces, fallback, began = _prepare(problem)
        algebra = _CIRCULANT_SHARE * work * nearly_saturated(problem)
        count, rounds, share = _plan(problem, spaces[0], work - algebra)
        clock = Clock(began + seconds * (1 - share) * (0.9 if problem.smooth.any() else 1))
        results: list[tuple[Found, Found]] = []

        def share_done() -> float:
            starts = len(results) / (count + rounds**2) * (1 - _FINISHING_SHARE)
            return (time.time() - began) / seconds if timed else starts

        def run(numbers: Iterable[int], each: float, parents: list[tuple[Found, Found]]) -> None:
            job = partial(_start, problem, spaces, each * (work - algebra), budget.seed, clock)
            workers = _workers(problem, work, budget.n_jobs)
            run_all(partial(job, parents), numbers, clock, results, **workers)

        with watching(progress, share_done, clock):
            with catching_interrupts(clock):
                built = _constructed(problem, spaces[0], algebra, clock.up)
            if built and unbeatable(problem, built[0].coded):
                results.append((built[0], built[0]))
            else:
                run(itertools.count() if timed else range(count), (1 - share) / count, [])
                if rounds and not clock.interrupted:
                    clock.deadline = began + 0.9 * seconds
                    for _ in itertools.count() if timed else range(rounds):
                        if clock.up():
                            break
                        parents = sorted(results, key=lambda each: each[0].loss)[:2]
                        run(range(len(results), len(results) + rounds), share / rounds**2, parents)
            if not clock.interrupted:
                clock.deadline = began + seconds
            with catching_interrupts(clock):
                listed = [assess(problem, fallback, stop=clock.up), *(each for _, each in results)]
                found = [each for each, _ in results]
                # On a tie the search's own design stays, so that seeds give different ones.
                listed += [
                    each for each in built if each.loss < min(listed, key=by_loss).loss - _TIE
                ]
                found += [each for each in built if each.loss < min(found, key=by_loss).loss - _TIE]
                best = min(
                    *listed, _finish(problem, found, _FINISHING_SHARE * work, clock), key=by_loss
                )
                return tidy(problem, best, budget.rounding, clock.overdue), clock.interrupted


def _constructed(
    problem: SearchProblem, space: PackedTables, work: float, stop: Callable[[], bool]
) -> list[Found]:
    """The best classical design as it is, and after exchanges."""
    layout = problem.layout
    strata = [(layout.slot_plot, layout.hard)] if layout.hard.any() else []
    best = min(constructions(problem, strata, work, stop), key=problem.loss, default=None)
    if best is None or problem.loss(best) == np.inf:
        return []
    probes = None if problem.criterion.size == "determinant" else problem.even_probes
    annealer, designs = Annealer(problem, space, probes, 0), [best]
    annealer.begin_at(annealer.entries(best))
    if annealer.record < np.inf and not strata:  # the nearest entries might split a whole plot
        annealer.run(*_QUENCH, hurry=lambda: float(stop()))
        designs.append(annealer.settings(annealer.chain.best))
    return [assess(problem, d, stop=stop) for d in designs if problem.region.contains(d).all()]


def _workers(problem: SearchProblem, work: float, n_jobs: int | None) -> dict[str, Any]:
    """Threads start at once, but a small problem's time is mostly Python's, which they share."""
    processes = len(problem.model) < 40 and work > _PROCESSES_PAY
    pays = processes or (len(problem.model) >= 20 and work > _THREADS_PAY)
    return {
        "n_jobs": n_jobs or (-1 if pays else None),
        "prefer": "processes" if processes else "threads",
    }


def _default_work(problem: SearchProblem) -> float:
    """In proportion to the cost of an update, up to about a second. Past that it rises slowly."""
    p = len(problem.model)
    size = _LEAST_SIZE + min(len(problem.scale), 2 * p) * p**2
    size *= _MINIMAX_WORK if problem.criterion.minimax else 1
    return _KNEE_WORK * min(size / _KNEE_SIZE, (size / _KNEE_SIZE) ** _GROWTH)


def _spaces(problem: SearchProblem) -> list[PackedTables]:
    """The tables offered one at a time, and where that pays, all their combinations at once."""
    apart = [build_space(problem, problem.tables, whole=False)] if len(problem.tables) > 1 else []
    whole = joined(problem.tables, problem.region)
    return [*apart, build_space(problem, whole, whole=True)] if whole else apart


def _compile(problem: SearchProblem, space: PackedTables) -> None:
    """Get the kernels ready before the clock starts, and while Ctrl-C still simply interrupts."""
    with without_collecting():
        if not anneal.signatures:
            Annealer(problem, space, None, 0).compile()
        if problem.smooth.any() and not descend.signatures:
            Descent(problem, problem.center[None], np.eye(len(problem.prior))).run(1, 1.0)


def _prepare(problem: SearchProblem) -> tuple[SearchProblem, list[PackedTables], Floats, float]:
    """Lay out the tables, and find any design of full rank. Counting cannot prove there is one.

    The last result is the time from which the search counts: after compiling.
    """
    for tables in _choices_of_tables(problem):
        problem = replace(problem, tables=tables)
        spaces = _spaces(problem)
        _compile(problem, spaces[0])
        began, annealer = time.time(), Annealer(problem, spaces[0], None, 0)
        if annealer.scatter(np.random.default_rng(0)):
            return problem, spaces, annealer.settings(annealer.chain.entries), began
    raise NotEstimableError("No design of full rank was found.")


def has_design(problem: SearchProblem) -> bool:
    """Whether a search would find a design of full rank to start from."""
    with suppress(NotEstimableError), one_blas_thread():
        return bool(_prepare(problem))
    return False


def _choices_of_tables(problem: SearchProblem) -> Iterator[list[SettingsTable]]:
    """The usual tables, then if need be longer ones that leave a whole plot's runs more room."""
    yield problem.tables
    if problem.layout.hard.any():
        yield [with_siblings(each, problem.region, problem.layout.hard) for each in problem.tables]


def _plan(problem: SearchProblem, space: PackedTables, work: float) -> tuple[int, int, float]:
    """How many random starts; how many rounds of reheating, each of as many starts; their share.

    The numbers are even, and each random start has enough work for a long anneal and its hops.
    """
    enough = max(
        LONGEST_ANNEAL * len(problem.scale) * sweep_cost(problem, space, 2),
        _LEAST_MINIMAX_START if problem.criterion.minimax else _LEAST_START,
    )
    share = _REHEATING_SHARE * (is_large(problem) and work > enough)
    count = 2 * max(round(work * (1 - share) / enough / 2), 1) if work > _LEAST_START / 2 else 1
    return count, 2 * max(round(count**0.5 / 2), 1) if share else 0, share


def _start(
    problem: SearchProblem,
    spaces: list[PackedTables],
    work: float,
    seed: int,
    clock: Clock,
    parents: list[tuple[Found, Found]],
    number: int,
) -> tuple[Found, Found]:
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[number]))
    with one_blas_thread():  # again, for a worker in another process
        parent = parents[number % len(parents)] if parents else None
        return Start(problem, spaces, work, rng, clock, parent).run()


def _finish(problem: SearchProblem, found: list[Found], work: float, clock: Clock) -> Found:
    """Polish the best designs fully and put them on the dial steps, while work is left."""
    best, last = Found(np.inf, np.empty(0)), -np.inf
    for each in sorted(found, key=by_loss):
        if each.loss == np.inf or each.loss > best.loss + (
            0.01 if problem.criterion.minimax else 0.001
        ):
            break
        if each.loss - last < 1e-7:  # the same design again
            continue
        last = each.loss
        if problem.smooth.any() and not clock.up():
            descent = Descent(problem, each.coded)
            steps = int(np.clip(work / 10 / descent.cost(), 30, 400))
            tolerance = 1e-8 if problem.criterion.minimax else 1e-11
            fine = polish(descent, _FINAL_POWERS, steps, tolerance, clock.up, best.loss)
            each, work = min(each, fine, key=by_loss), work - fine.spent
        dialed = dial(problem, each, clock.up)
        best, work = min(best, dialed, key=by_loss), work - dialed.spent
        if work < 0 or clock.up():
            break
    return best
