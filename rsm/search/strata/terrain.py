"""From a design's groupings and region to the arrays that the kernel walks on."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rsm.core.arrays import Bools, Floats, Ints, distinct_rows, label_codes
from rsm.core.design import Design
from rsm.core.errors import RSMError
from rsm.core.groupings import Grouping
from rsm.core.limits import require_within
from rsm.core.models.model import Model
from rsm.core.regions.region import Region
from rsm.optimality.information import fixed_columns, whiten
from rsm.search.problem import SearchProblem
from rsm.search.strata.kernel import Terrain

MAX_TIED_SETTINGS = 2_000_000

_FINE_LEVELS = 21
_MOST_TIED = 150  # settings in one stratum, of factors that a constraint ties to another stratum
_RIDGE = 1e-7  # lets the search climb out of a design that cannot fit the model


class Choice(NamedTuple):
    """A table of settings for factors that are set together, and which runs share an entry.

    Attributes
    ----------
    points : ndarray
        Coded, with zero for the other factors. After `coarse` of them come the fine ones.
    given : ndarray of int
        The entry of each run that has no choice, such as one already made; else -1.
    cells : ndarray of int
        Each run's cell.
    tied : bool
        Whether the region must be checked when its entry is joined to others.
    """

    group: Bools
    points: Floats
    coarse: int
    given: Ints
    cells: Ints
    tied: bool


def choices(
    problem: SearchProblem, runs: Design, kept: int, held: Mapping[str, Grouping]
) -> list[Choice]:
    """Split the search's tables by stratum. The covariates' table lists their known values."""
    factors, found = runs.factors, []
    strata = [None if f.role == "covariate" else held.get(f.name, "run") for f in factors]
    for table in problem.tables:
        own = dict.fromkeys(strata[j] for j in np.flatnonzero(table.group))
        for stratum in own:
            group = table.group & np.array([each is stratum for each in strata])
            if (group & factors.mixture).any() and (factors.mixture & ~group).any():
                raise RSMError("Here a mixture's components must all be held alike, or none.")
            points = distinct_rows(table.points * group)[: _MOST_TIED if len(own) > 1 else None]
            coarse, given = len(points), np.full(len(runs), -1)
            if not (table.complete or table.tied) and group.sum() == 1:
                points = distinct_rows(np.vstack([points, _fine(problem.region, group)]))
            if stratum is None:
                points, given = np.unique(runs.coded * group, axis=0, return_inverse=True)
            cells = stratum.codes if isinstance(stratum, Grouping) else np.arange(len(runs))
            tied = table.tied or len(own) > 1
            found.append(Choice(group, points, coarse, given[kept:], cells[kept:], tied))
    return found


def _fine(region: Region, group: Bools) -> Floats:
    points = region.factors.dial(np.linspace(region.low, region.high, _FINE_LEVELS).round(12))
    inside = ((points >= region.low - 1e-9) & (points <= region.high + 1e-9))[:, group]
    return points[inside.all(axis=1)] * group


def weights(runs: Design, drift: int) -> Floats:
    """The W for which X'WX is the information that is left after fixed groups and drift."""
    root = whiten(runs, np.eye(len(runs)), runs.variance_ratio)
    trends = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(runs)), drift)[:, 1:]
    nuisance = root @ np.hstack([fixed_columns(runs)[0], trends - trends.mean(axis=0)])
    left = root - nuisance @ np.linalg.lstsq(nuisance, root)[0]
    return np.asarray(left.T @ left).round(13)


def terrain(
    problem: SearchProblem, runs: Design, tables: list[Choice], drift: int
) -> tuple[Terrain, Floats]:
    """The kernel's arrays for the new runs, and what the earlier runs add to their WX."""
    model, criterion, kept = problem.model, problem.criterion, len(runs) - len(tables[0].cells)
    every, earlier = weights(runs, drift), model.matrix(runs.coded[:kept])
    parts = [_parts(model, each) for each in tables]
    typical = np.prod([(each**2).mean(axis=0) for each in parts], axis=0)
    known = earlier.T @ every[:kept, :kept] @ earlier + np.diag(_RIDGE * typical + 1e-30)
    if criterion.precision is not None:
        known += np.diag(criterion.precision)
    codes = [label_codes(each.cells)[1][each.given < 0] for each in tables]
    sizes = [np.bincount(each) for each in codes]
    counts, lengths = [len(each) for each in sizes], np.array([len(each) for each in parts])
    ground = Terrain(
        np.ascontiguousarray(every[kept:, kept:]),
        known,
        _probes(problem),
        np.ascontiguousarray(np.vstack(parts)),
        lengths.cumsum() - lengths,
        lengths,
        np.array([each.coarse for each in tables]),
        *_allowed(problem, tables),
        np.repeat(np.arange(len(tables)), counts),
        np.concatenate([[0], *sizes]).cumsum(),
        np.concatenate([np.argsort(each, kind="stable") for each in codes]),
        np.cumsum([0, *counts]),
        label_codes(np.array([each.tobytes() for each in codes], dtype=object))[1],
    )
    return ground, every[kept:, :kept] @ earlier


def _parts(model: Model, table: Choice) -> Floats:
    return replace(model, exponents=model.exponents * table.group).matrix(table.points)


def _probes(problem: SearchProblem) -> Floats:
    """An upper triangle whose rows' variances add up to the criterion, in the model's own basis."""
    p = len(problem.model)
    if problem.criterion.size == "determinant":
        return np.empty((0, p))
    probes = problem.probes[:, :p]
    if problem.basis is not None:
        probes = np.linalg.solve(problem.basis.T, probes.T).T
    return np.ascontiguousarray(np.linalg.qr(np.vstack([probes, np.zeros((p, p))]), mode="r"))


def _allowed(problem: SearchProblem, tables: list[Choice]) -> tuple[Bools, Ints]:
    """Which combinations of the tied tables' entries are in the region, and how to number them."""
    strides, count = np.zeros(len(tables), dtype=np.intp), 1
    if not (tied := [t for t, each in enumerate(tables) if each.tied]):
        return np.ones(1, dtype=bool), strides
    combinations = math.prod(len(tables[t].points) for t in tied)
    require_within("settings of factors tied across strata", combinations, MAX_TIED_SETTINGS)
    points = sum(each.points[:1] for each in tables if not each.tied) + 0 * problem.center[None]
    for t in tied:
        points = (tables[t].points[:, None] + points).reshape(-1, points.shape[1])
        strides[t], count = count, len(points)
    allowed = problem.region.contains(points)
    for table in problem.tables:
        if table.complete:  # parts of two candidates need not make a third
            key = np.sin(np.arange(1, len(table.group) + 1) ** 2) * table.group
            allowed &= np.isin(
                *((each * key).sum(axis=1).round(9) for each in (points, table.points))
            )
    return allowed, strides
