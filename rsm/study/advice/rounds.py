"""The runs of each kind of round that a study can take next."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import rsm
from rsm.core.arrays import Floats, Seed
from rsm.core.design import Design
from rsm.core.errors import RSMError, listing
from rsm.core.factors.coding import as_factors
from rsm.core.factors.kinds import Continuous
from rsm.core.notes import Note, call, option
from rsm.core.regions.region import Region, as_region
from rsm.fitting.result import Fit
from rsm.study.data import StudyData
from rsm.surface.goals import Minimize
from rsm.surface.more_runs.rivals import USUAL_RUNS, Rivals, with_few_digits
from rsm.surface.optimum import Optimum

Ranges = Mapping[str, tuple[float, float]]

_WIDER = 0.5  # of a range
_SAME_SUM = 1e-12  # of a blend


def exploring(
    fit: Fit,
    optimum: Optimum | None,
    study: StudyData | None,
    most: float,
    rng: Seed,
    **options: Any,
) -> Design:
    """At most so many new runs for a fit. `options` are those of `rsm.next_runs`."""
    goals = optimum.goals if optimum else ()
    minimize = any(isinstance(goal, Minimize) and goal.fit is fit for goal in goals)
    constraints = study.choices.constraints if study else ()
    more = partial(rsm.next_runs, fit, minimize=minimize, constraints=constraints, rng=rng)
    earlier = len(fit.design)
    if len(design := more(**options)) - earlier > most:
        design = more(int(most))
    new = design.take(slice(earlier, None))
    return _in_factors_of(study, new.replace(coded=_as_printed(new.region, new.coded)))


def rivals_of(optimum: Optimum, study: StudyData | None, rng: Seed) -> Rivals:
    """They are sought in all that the plan allows, also in corners that no run has reached."""
    region = optimum.region.without_edges()
    if study is None:
        return Rivals(optimum, rng, region)
    within = (np.maximum(-region.low, region.high)[region.radial] <= 1 + 1e-9).all()
    if within and study.choices.region is None:
        region = replace(region, radius=study.design.region.radius)
    return Rivals(optimum, rng, region, study.design.hard_to_change)


def deciding(rivals: Rivals, count: int, study: StudyData | None) -> Design:
    """The runs that best tell the rivals apart."""
    coded = _as_printed(rivals.region, rivals.runs(count))
    new = Design(coded, rivals.region.factors, name="Runs for the goal", exact=True)
    return _in_factors_of(study, new)


def confirming(optimum: Optimum, count: int, controls: int, study: StudyData | None) -> Design:
    """Runs at the best settings, and controls at the center."""
    points = _as_printed(optimum.region, np.array([optimum.coded, optimum.space.center]))
    coded = np.repeat(points, [count, controls], axis=0)
    new = Design(coded, optimum.factors, name="Confirmation runs", exact=True)
    return _in_factors_of(study, new)


def widening(optimum: Optimum) -> Note | None:
    """The offer of wider ranges, where a response clearly still changes at the end of one."""
    ends = [note.values["factors"] for note in optimum.notes if note.code == "at_range_end"]
    space, ranges = optimum.space, {}
    for name, way in (ends[0] if ends else {}).items():
        factor, sign = space.factors[j := space.factors.position(name)], 1 - 2 * (way == "lower")
        if not isinstance(factor, Continuous) or sign * optimum.coded[j] < 0.95:
            continue
        if space.clearly_changes(optimum.coded, j):
            end = float(factor.decode(optimum.coded[j] + 2 * sign * _WIDER))
            end = float(f"{max(end, 0) if factor.low >= 0 else end:.6g}")
            ranges[name] = (min(factor.low, end), max(factor.high, end))
    if not ranges:
        return None
    spans = listing(f"{name} from {low:g} to {high:g}" for name, (low, high) in ranges.items())
    text = f"Better settings may lie past the ranges. If it is safe to run {spans}, use "
    return Note(text, call("study.widen", ranges=ranges), ".", code="widen", ranges=ranges)


def widened(study: StudyData, optimum: Optimum, ranges: Ranges) -> Design:
    """The study's runs on wider ranges, and then a round that reaches their new ends."""
    old, factors, there = study.design, list(study.design.factors), optimum.coded.copy()
    low, high = optimum.region.low.copy(), optimum.region.high.copy()
    for name, (start, end) in ranges.items():
        factor = factors[i := old.factors.position(name)]
        if not isinstance(factor, Continuous) or start > factor.low or end < factor.high:
            raise RSMError(f"{name!r} needs a continuous range, and a new one that holds the old.")
        factors[i], j = replace(factor, low=start, high=end), optimum.factors.position(name)
        low[j], high[j] = optimum.factors[j].encode([start, end])
        there[j] = high[j] if end - factor.high >= factor.low - start else low[j]
    region = replace(optimum.region.without_edges(), low=low, high=high, radius=np.inf)
    steps = region.factors.dial(np.linspace(optimum.coded, there, 3))
    coded = np.vstack(
        [
            _as_printed(region, steps[region.contains(steps)]),
            Rivals(optimum, 0, region, old.hard_to_change).runs(USUAL_RUNS - 1),
        ]
    )
    if study.runs_left < 2:
        raise RSMError("The budget of runs is spent. Raise ", option("max_runs"), ".")
    new = Design(coded[: int(min(study.runs_left, len(coded)))], optimum.factors, exact=True)
    both = rsm.join(old, _in_factors_of(study, new))
    wider = as_factors(factors)
    return both.replace(
        coded=wider.encode(both.natural),
        factors=wider,
        region=as_region(None, wider).cut(old.region.without_edges().texts),
    )


def _as_printed(region: Region, coded: Floats) -> Floats:
    """Runs with the digits that are shown, unless those would break a limit."""
    factors, found = region.factors, coded.copy()
    for row, point in zip(found, coded, strict=True):
        near = region.rounded(point)
        shown = [
            f.encode([float(factors.setting(j, x, unit=False))])[0] if moves else x
            for j, (f, x, moves) in enumerate(zip(factors, near, region.free, strict=True))
        ]
        if abs((shown - point) @ factors.mixture) > _SAME_SUM:
            shown = with_few_digits(region, point[None])[0].tolist()
        if region.contains(np.array([shown]))[0]:
            row[:] = shown
    return found


def _in_factors_of(study: StudyData | None, new: Design) -> Design:
    """Keep to the study's own factors and groupings. A factor that no fit has is at its center."""
    if study is None:
        return new
    old = study.design
    center = old.factors.natural_columns(old.region.dial(old.region.middle[None]))
    settings = {name: np.repeat(each, len(new)) for name, each in center.items()}
    settings |= {k: v for k, v in new.factors.natural_columns(new.coded).items() if k in center}
    coded, groupings = old.factors.encode(settings), []
    for each in old.groupings:
        if each.name != "block":  # new groups, one for each setting of what stays fixed in them
            held = coded[:, np.isin(old.factors.names, old.held_through(each))]
            labels = 1 + np.unique(held, axis=0, return_inverse=True)[1]
            groupings.append(new.grouping(each.name) or each.relabeled(labels))
    return Design.from_natural(
        settings,
        old.factors,
        region=old.region,
        groupings=groupings,
        model=new.model if new.factors == old.factors else None,
        name=new.name,
        notes=new.notes,
    )
