"""What to say about settings that were chosen to meet goals."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from rsm.core.arrays import Floats
from rsm.core.display import number, percent, writer_within
from rsm.core.errors import listing
from rsm.core.notes import Note, option
from rsm.surface.goals import Goal
from rsm.surface.limits.specifications import Specifications
from rsm.surface.space import Space


def nearest_miss(space: Space, goals: Sequence[Goal], point: Floats) -> Note:
    """Say which limits the predictions at a coded point do not meet."""
    pairs = zip(goals, space.values(point[None])[0], strict=True)
    missed = [(goal, value) for goal, value in pairs if goal.desirability(value) == 0]
    misses = "; ".join(
        f"{goal.name} is {number(value)}, against a limit of {number(np.clip(value, *goal.limits))}"
        for goal, value in missed
    )
    return Note(
        "No setting in the region meets every limit. The nearest miss is "
        f"{space.describe(point)}, where {misses}. Loosen a limit, or explore "
        f"further.",
        code="limits_not_met",
        responses=[goal.name for goal, _ in missed],
    )


def unjudged(space: Space, goals: Sequence[Goal]) -> list[str]:
    """The responses that have limits, but whose new runs cannot be predicted."""
    limited = (each for each, at in space.fitted.items() if any(goals[i].ramps for i in at))
    return [each.response for each in limited if not each.predicts_runs]


def chance_notes(
    space: Space,
    goals: Sequence[Goal],
    points: Floats,
    asked: Specifications | None,
    kept: Specifications | None,
    level: float | None,
) -> Iterator[Note]:
    """State the least chance that a new run at some coded points meets the specifications.

    The margin was `kept` for what was `asked`, or else for runs in each of a few blocks.
    """
    if unknown := unjudged(space, goals):
        yield Note(
            f"With no estimate of error for {listing(unknown)}, no margin could be kept: on a "
            "limit, half of all runs will miss it. Repeat a few runs, and fit again.",
            code="no_error_estimate",
            responses=unknown,
        )
    if asked is None:
        return
    chance = float(asked.probability(points).min())
    which = "the other specifications" if unknown else "every specification"
    stated = f"chance that a new run meets {which} is {percent(chance)}"
    stated += " or more" * (len(points) > 1 and chance <= 0.999)
    if level is None or chance >= level:
        code = "on_the_limit" if level is None else "specifications_met"
        yield Note(f"The {stated}.", code=code, probability=chance, wanted=level)
    elif kept is not None and kept.blocks != asked.blocks:
        seen = float(kept.probability(points).min())
        yield Note(
            f"Even in the worst of the earlier blocks, the chance that a new run meets {which} is "
            f"{percent(seen)}. For a new block, only {percent(chance)} can be promised.",
            code="specifications_met_in_known_blocks",
            probability=chance,
            in_known_blocks=seen,
            wanted=level,
        )
    else:
        tails = asked.tails(points).sum(axis=(0, 1, 2))
        hardest = asked.surfaces[tails.argmax()].response
        yield Note(
            f"No setting gives a new run a {100 * level:g}% chance of meeting {which}. About the "
            f"best that can be had is {percent(chance)}, and the settings were chosen for that. "
            f"Most misses will be in {hardest}. Loosen its limits, add runs to sharpen its fit, or "
            "ask for less with ",
            option("probability"),
            ".",
            code="specifications_out_of_reach",
            probability=chance,
            wanted=level,
            response=hardest,
        )
    yield from asked.notes


def at_range_end(ends: Mapping[str, str]) -> Iterator[Note]:
    """Name the ranges that may be worth widening."""
    if ends:
        ways = listing(f"{way} {name}" for name, way in ends.items())
        text = f"The settings are at the end of what was studied. Where you can, try {ways}."
        yield Note(text, code="at_range_end", factors=dict(ends))


def picked_best(space: Space, point: Floats, optimism: Floats) -> Iterator[Note]:
    """Give the fitted values that the predictions have been moved from."""
    values = space.values(point[None])[0]
    fitted, texts = {}, []
    for name, i in space.labels.items():
        if optimism[i]:
            ends = np.concatenate(space.predict(i, point[None], "mean").interval())
            fitted[name] = float(values[i])
            texts.append(f"{name} {writer_within(*space.surfaces[i].original(ends))(values[i])}")
    if fitted:
        yield Note(
            "Settings that look best owe some of that to luck, and the predictions allow for it. "
            f"The fit itself gives {listing(texts)}.",
            code="picked_best",
            fitted=fitted,
        )


def impossible(space: Space, points: Floats) -> Iterator[Note]:
    """Speak up where a response cannot take the value predicted at coded points."""
    for surface, (i, *_) in space.fitted.items():
        if surface.is_count and (note := surface.impossible(space.values(points)[:, i])):
            yield Note(note, code="impossible_prediction", **note.values)


def value_notes(space: Space, points: Floats) -> Iterator[Note]:
    """Say which predictions at coded points are impossible, and which are medians."""
    yield from impossible(space, points)
    yield from filter(None, (each.run_note() for each in space.fitted))
    if names := [each.response for each in space.fitted if each.center_name == "median"]:
        text = (
            f"What is predicted for {listing(names)} is the median: half of all runs lie above it."
        )
        yield Note(text, code="median", responses=names)


def scored_by_extremes(goals: Sequence[Goal], scored: Sequence[Goal]) -> Iterator[Note]:
    """Say where desirability had to find a scale of its own."""
    names = [g.name for g, full in zip(goals, scored, strict=True) if g.missing() != full.missing()]
    if names:
        yield Note(
            f"Desirability takes its scale from the predicted extremes of {listing(names)}.",
            code="scored_by_extremes",
            responses=names,
        )
