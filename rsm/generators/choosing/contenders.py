"""The classical and optimal designs that fit a budget of runs."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from rsm.core.arrays import distinct_rows
from rsm.core.design import Design
from rsm.core.errors import NotEstimableError, RSMError
from rsm.core.factors.coding import Factors
from rsm.core.models.model import Model
from rsm.core.notes import quietly
from rsm.core.progress import Progress, part
from rsm.core.regions.region import Region, as_region
from rsm.generators.augmenting.sequential import add_center, fold_over, replicate
from rsm.generators.classical.box_behnken import box_behnken
from rsm.generators.classical.composite import central_composite, small_composite
from rsm.generators.classical.definitive import definitive_screening
from rsm.generators.classical.doehlert import doehlert
from rsm.generators.classical.factorial import full_factorial
from rsm.generators.classical.fractions.fractional import fractional_factorial
from rsm.generators.classical.mixtures.designs import (
    extreme_vertices,
    simplex_centroid,
    simplex_lattice,
)
from rsm.generators.classical.plackett_burman import plackett_burman
from rsm.generators.classical.taguchi import taguchi
from rsm.generators.patterns import has_middle
from rsm.optimality.information import inform

Search = Callable[..., Design]
"""`optimal_design`, with its factors, region, effort and random numbers given."""

_Builder = tuple[str, Callable[[], Design]]

DEFINITIVE = "Definitive screening"

_CHECK_RUNS = 3
_MOST_CENTER_RUNS = 6
_MOST_QUICK_TERMS = 21  # up to a quadratic in five factors, no search is long
_FAVORITES_EFFORT, _RIVALS_EFFORT = 0.85, 0.04  # past that
_LEAST_DEFINITIVE_FACTORS, _LEAST_DEFINITIVE_RUNS = 4, 13  # fewer cannot find second-order effects
_MOST_POTENTIAL_TERMS = 140  # a quadratic in 15 factors; past it the search takes seconds


def classical_designs(model: Model, region: Region, budget: int) -> dict[str, Design]:
    """Each classical design that fits the model, filled out with replicates and center runs."""
    found: dict[str, Design] = {}
    for variant, build in _builders(model, region, budget):
        # A family that does not suit these factors refuses, and is left out.
        with suppress(RSMError), quietly():
            if len(plain := build()) > budget:
                continue
            design = _filled(plain.replace(factors=region.factors, region=region), budget)
            inform(design, model)
            found.setdefault(plain.name + variant, design)
    return found


def optimal_designs(
    model: Model, region: Region, budget: int, search: Search, effort: float, progress: Progress
) -> dict[str, Design]:
    """The D- and I-optimal designs, and an I-optimal one that keeps runs to check its fit.

    That last is nearly always the one to win, so for a large model it gets most of the work.
    """
    spare, checked, sized = budget - len(model), {}, partial(search, budget, model)
    large = len(model) > _MOST_QUICK_TERMS
    full, brief = (effort * _FAVORITES_EFFORT, effort * _RIVALS_EFFORT) if large else (effort,) * 2
    if spare >= 2:
        repeats = min(_CHECK_RUNS, spare // 2)
        checking = partial(sized, "I", effort=full, progress=part(progress, 0, 0.8))
        # Center runs also show curvature that a model without squares has left out.
        flat = model.powers.max() == 1 and not region.factors.mixture.any()
        with suppress(NotEstimableError):
            if flat and has_middle(region.factors).all():
                checked["I-optimal, center runs"] = checking(center=max(2, repeats))
            else:
                checked["I-optimal, replicates"] = checking(replicates=repeats)
    by_d = sized("D", effort=brief, progress=part(progress, 0.8, 0.9))
    by_i = partial(sized, "I", progress=part(progress, 0.9, 1))
    if not (large and checked):
        return {"D-optimal": by_d, "I-optimal": by_i(effort=effort)} | checked
    # A brief search gets further by placing that design's repeats anew than from nothing.
    (favorite,) = checked.values()
    distinct = favorite.replace(coded=distinct_rows(favorite.coded), ids=None)
    freed = favorite.replace(coded=by_i(effort=brief, augment=distinct).coded)
    return {"D-optimal": by_d, "I-optimal": freed} | checked


def screening_designs(
    main: Model, whole: Model, region: Region, budget: int, search: Search, progress: Progress
) -> dict[str, Design]:
    """Designs for the main effects, where any other term of the `whole` model may be real too."""
    if budget < len(main):
        return {"Supersaturated": search(budget, "1", potential=main, progress=progress)}
    found = classical_designs(main, region, budget)
    found.pop(DEFINITIVE, None)  # it would be the smallest one
    if region.factors.mixture.any():  # pure components alone say nothing of blending
        found = {name: design for name, design in found.items() if name.endswith("interior")}
    if (definitive := _definitive(region, budget)) is not None:
        return {DEFINITIVE: definitive} | found
    spare = budget - len(main)
    options = {"replicates": min(2, spare // 4), "progress": progress}
    if len(main) < len(whole) <= _MOST_POTENTIAL_TERMS:
        return found | {"Bayesian D-optimal": search(budget, main, potential=whole, **options)}
    return found | {"D-optimal": search(budget, main, **options)}


def _definitive(region: Region, budget: int) -> Design | None:
    """The definitive screening design with the extra and center runs that the budget allows."""
    factors, curved = region.factors, has_middle(region.factors)
    if len(factors) < _LEAST_DEFINITIVE_FACTORS or curved.mean() < 0.5:
        return None
    # With categories, center runs come in pairs, and one more pair repeats two runs.
    least, step = (1, 1) if curved.all() else (2, 2)
    for extra, fewest_repeats in ((8, 2), (4, 0), (0, 0)):
        for repeats in range(2, fewest_repeats - 1, -step):
            with suppress(RSMError), quietly():
                design = definitive_screening(factors, extra_runs=extra, center=least + repeats)
                inside = region.contains(design.coded).all()
                if inside and _LEAST_DEFINITIVE_RUNS + repeats <= len(design) <= budget:
                    return design.replace(factors=factors, region=region)
    return None


def _builders(model: Model, region: Region, budget: int) -> Iterator[_Builder]:
    factors, degree = region.factors, int(model.powers.sum(axis=1).max())
    if factors.mixture.any():
        for interior, variant in ((False, ""), (True, ", interior")):
            yield variant, partial(simplex_lattice, factors, degree, interior=interior)
            yield variant, partial(simplex_centroid, factors, 3, interior=interior)
            limited = partial(extreme_vertices, constraints=region.texts)
            yield variant, partial(limited, factors, degree, interior=interior)
        return
    levels = max(2, int(model.powers.max()) + 1)
    for count in (levels, levels + 1):
        if count ** int((~factors.finite).sum()) <= budget:
            yield "", partial(full_factorial, factors, count)
    if levels == 2:
        yield from _two_level_builders(factors, budget)
    if levels == 3:
        yield "", partial(box_behnken, factors, center=0)
        yield ", face-centered", partial(central_composite, factors, alpha="face", center=0)
        yield ", rotatable", partial(central_composite, factors, center=0)
        yield ", inscribed", partial(central_composite, factors, center=0, inscribed=True)
        yield ", face-centered", partial(small_composite, factors, alpha="face", center=0)
        yield "", partial(doehlert, factors, center=0)
    yield "", partial(definitive_screening, factors)
    yield "", partial(taguchi, factors, levels)


def _two_level_builders(factors: Factors, budget: int) -> Iterator[_Builder]:
    # The largest that fits, and the largest that leaves room for center runs.
    for room in (budget, budget - 2):
        yield "", partial(fractional_factorial, factors, runs=2 ** max(room.bit_length() - 1, 0))
    for room in (budget, budget - 2):
        if room < 2 ** len(factors):  # else it is a full factorial
            yield f" {room // 4 * 4}", partial(plackett_burman, factors, runs=room // 4 * 4)
    yield ", folded over", partial(_folded, factors)


def _folded(factors: Factors) -> Design:
    half = plackett_burman(factors)
    note = "Folding over clears the main effects of two-factor interactions."
    return fold_over(half, new_block=False).replace(name=half.name, notes=[note])


def _filled(design: Design, budget: int) -> Design:
    """Spend spare runs on copies of the design, keeping two for the center, and on the center."""
    name, notes, size = design.name, [*design.notes], len(design)
    centered = bool((has_middle(design.factors) | design.factors.mixture).any())
    if design.region.rules:  # where one forbids the middle, the center is an arbitrary point
        centered &= bool(design.region.contains(as_region(None, design.factors).center[None]))
    if (copies := (budget - 2 * centered) // size) > 1:
        design = replicate(design, copies - 1, new_block=False)
        notes.append(f"Each of its {size} runs is made {copies} times.")
    if centered and (count := min(budget - len(design), _MOST_CENTER_RUNS)):
        design = add_center(design, count)
        notes.append(f"Center runs added: {count}.")
    return design.replace(name=name, notes=notes)


def distinct_designs(designs: dict[str, Design]) -> dict[str, Design]:
    """Leave out each design that has the same runs as an earlier one."""
    firsts: dict[bytes, str] = {}
    for name, design in designs.items():
        runs = design.coded.round(6) + 0.0
        firsts.setdefault(runs[np.lexsort(runs.T)].tobytes(), name)
    return {name: designs[name] for name in firsts.values()}
