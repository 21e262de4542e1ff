"""The classical designs that suit a search's mixture or its groups, as starts for it.

The search builds those for free runs itself: see `search/constructions/starting.py`.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from rsm.core.arrays import Floats, Ints, label_codes
from rsm.core.design import Design
from rsm.core.errors import RSMError
from rsm.core.models.model import Model
from rsm.core.notes import quietly
from rsm.core.regions.region import Region
from rsm.generators.classical.box_behnken import box_behnken
from rsm.generators.classical.composite import central_composite
from rsm.generators.classical.definitive import definitive_screening
from rsm.generators.classical.factorial import full_factorial
from rsm.generators.classical.fractions.fractional import fractional_factorial
from rsm.generators.classical.mixtures.designs import (
    extreme_vertices,
    simplex_centroid,
    simplex_lattice,
)
from rsm.generators.comparing.balance import block_plan, fewest_balanced, row_column_plan
from rsm.generators.patterns import coded_levels, grid
from rsm.search.constructions.starting import LEAST_PYDOE_FACTORS, stretched

_MOST_BOUNDED_FACTORS = 12  # past this, listing a region's corners can take longer than the search
_MOST_RUNS_TO_BALANCE = 100  # up to which balance is found quickly, if counting allows it


def classical_starts(model: Model, region: Region, runs: int, groups: list[Ints]) -> list[Floats]:
    """Coded designs of up to `runs` runs. `groups` number the runs' blocks, or rows and columns."""
    groups = [each for each in groups if each.any()]
    with quietly():
        if region.factors.mixture.any():
            return [design.coded for design in _mixtures(model, region, runs)]
        starts = list(_balanced(model, groups))
        for design in _blocked(model, region, np.bincount(groups[0])) if len(groups) == 1 else ():
            starts += _in_blocks(design, region, groups[0])
    return starts


def _built(runs: int, *builders: Callable[[], Design]) -> Iterator[Design]:
    for build in builders:
        with suppress(RSMError):  # a family that does not suit these factors refuses
            if len(design := build()) <= runs:
                yield design


def _mixtures(model: Model, region: Region, runs: int) -> Iterator[Design]:
    factors, degree = region.factors, int(model.powers[:, region.factors.mixture].sum(1).max())
    vertices = partial(extreme_vertices, constraints=region.texts)
    families: list[Callable[..., Design]] = [simplex_lattice, simplex_centroid]
    if len(factors) <= _MOST_BOUNDED_FACTORS and any(_built(runs, partial(vertices, factors, 1))):
        families.append(vertices)
    for family in families:
        for plain in _built(runs, partial(family, factors, degree)):
            yield plain
            if len(plain) < runs:
                yield from _built(runs, partial(family, factors, degree, interior=True))


def _blocked(model: Model, region: Region, sizes: Ints) -> Iterator[Design]:
    factors, runs, k = region.factors, int(sizes.sum()), len(region.factors)
    levels = max(int(model.powers.max()) + 1, 2)
    cells = math.prod(len(coded_levels(each, levels)) for each in factors)
    builders = [partial(full_factorial, factors, levels, replicates=runs // cells)] * (
        cells <= runs
    )
    if levels == 2:
        size = 2 ** (runs.bit_length() - 1)
        builders += [partial(fractional_factorial, factors, runs=size)] * (size < cells)
    elif k > 1:
        builders.append(partial(central_composite, factors, alpha="face", center=0))
    if levels == 3 and k >= LEAST_PYDOE_FACTORS:
        if region.radius < math.inf:
            builders.append(partial(box_behnken, factors, center=0))
        if len(model) <= 2 * k + 1 < runs:
            spare = min(runs - 2 * k - len(sizes), 2 * k) // 4 * 4
            builders += [partial(definitive_screening, factors, extra_runs=e) for e in {0, spare}]
    return _built(runs, *(partial(each, blocks=len(sizes)) for each in builders))


def _in_blocks(design: Design, region: Region, blocks: Ints) -> Iterator[Floats]:
    """Deal its blocks in their own order, and the largest to the largest. Center runs fill them."""
    own, runs = label_codes(np.asarray(design.blocks))[1], design.coded
    runs = stretched(region, runs) if region.radius < math.inf else runs
    ranks = (np.argsort(np.bincount(each), kind="stable") for each in (own, blocks))
    for pairs in {tuple(enumerate(range(own.max() + 1))), tuple(sorted(zip(*ranks, strict=True)))}:
        coded = np.tile(region.center, (len(blocks), 1))
        for source, target in pairs:
            slots = np.flatnonzero(blocks == target)[: np.sum(own == source)]
            coded[slots] = runs[own == source][: len(slots)]
        yield coded


def _balanced(model: Model, groups: list[Ints]) -> Iterator[Floats]:
    """Complete or incomplete blocks of all combinations of levels, or a Latin or Youden square."""
    if len(groups) not in (1, 2):
        return
    levels, runs = [coded_levels(each) for each in model.factors], len(groups[0])
    count, rng = math.prod(map(len, levels)), np.random.default_rng(0)
    if len(groups) == 1:  # a run's place in its block serves as its column
        places = np.argsort(np.argsort(groups[0], kind="stable")) % np.bincount(groups[0]).max()
    rows, columns = groups[0], groups[1] if len(groups) == 2 else places
    shape = int(rows.max()) + 1, int(columns.max()) + 1
    if math.prod(shape) != runs or min(shape) < 2 or not len(model) <= count <= runs:
        return
    number, size = shape if len(groups) == 1 or shape[0] % count == 0 else shape[::-1]
    promising = len(model) == count or number % fewest_balanced(count, size) == 0
    if size % count and not (promising and runs <= _MOST_RUNS_TO_BALANCE):
        return
    if len(groups) == 1:
        yield grid(levels)[block_plan(count, size, number, rng)[rows, columns]]
    elif number % count == 0:
        yield grid(levels)[row_column_plan(count, *shape, rng)[rows, columns]]
