"""Overlaid contours: where every response keeps to its limits."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Literal, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from rsm.core.arrays import Floats
from rsm.core.errors import RSMError
from rsm.core.notes import call
from rsm.plot.drawing.canvas import AxesLike, Canvas, Drawn, is_single
from rsm.plot.drawing.fields import Grid, sample
from rsm.plot.drawing.panels import canvas_for, captions, outline, pale_outside
from rsm.plot.drawing.slicer import Names, Settings, Slicer
from rsm.plot.drawing.slices import Slice
from rsm.plot.drawing.style import COLORS, INK, STAR
from rsm.surface.goals import Goal, require_goals
from rsm.surface.optimum import Optimum
from rsm.surface.space import Space, shared_space
from rsm.surface.window import OperatingWindow

MET, LIKELY = "#FAF0B8", "#F0D45A"
_SIZE, _CHANCE_SIZE = 151, 61


def overlaid_contours(
    *goals: Goal | Optimum | OperatingWindow,
    axes: Names = None,
    at: Settings = None,
    ax: AxesLike = None,
) -> Drawn:
    """Draw the contour of each response's limits, and shade the window where all are met.

    Parameters
    ----------
    *goals : goals, one Optimum or one OperatingWindow
        Slices pass through the best settings of the last two. An operating window adds where a
        new run is likely to meet the limits, and its box.
    axes, at, ax
        As in `variance_contour`.

    Returns
    -------
    Axes or Figure

    Examples
    --------
    >>> import rsm
    >>> design = rsm.full_factorial(2)
    >>> cost, gain = (rsm.fit(design, y, "linear") for y in ([3, 5, 4, 7], [1, 2, 6, 8]))
    >>> overlaid_contours(rsm.Within(cost, high=5), rsm.Within(gain, low=4)).get_title()
    'Where every limit is met'
    """
    found, limited, space = read_limits(goals)
    slicer = Slicer.of_space(space, found.coded if found else None)
    slices = slicer.slices(axes, at, is_single(ax))
    if len(slices[0].axes) == 1:
        raise RSMError(
            "Overlaid contours need two numeric factors. Use ", call("plot.profiler"), "."
        )
    canvas, met = canvas_for(ax, slices), False
    for panel, view in zip(canvas.panels, slices, strict=True):
        met |= _draw_limits(canvas, panel, view, slicer, limited, space)
        if isinstance(found, OperatingWindow):
            _draw_chance(canvas, panel, view, slicer, found)
        pale_outside(canvas, panel, view, slicer)
        if found and view.holds(found.coded[None], slicer.used)[0]:
            star = panel.plot(*view.place(found.coded[None]), **STAR | {"color": INK})
            canvas.hints["best settings" if isinstance(found, Optimum) else "best chance"] = star[0]
    note = "" if met else "no setting shown meets every limit"
    return canvas.finish("Where every limit is met", note, captions(canvas, slices, slicer))


def read_limits(
    given: tuple[Goal | Optimum | OperatingWindow, ...],
) -> tuple[Optimum | OperatingWindow | None, tuple[Goal, ...], Space]:
    """The settings that were found if any, the goals, and their space."""
    if len(given) == 1 and isinstance(found := given[0], Optimum | OperatingWindow):
        space = found.space if isinstance(found, Optimum) else found.specifications.space
        goals = found.goals
    else:
        found, goals = None, require_goals(cast("tuple[Goal, ...]", given), "overlaid_contours")
        space = shared_space([goal.fit for goal in goals])
    if not any(goal.ramps for goal in goals):
        raise RSMError(
            "No goal has a limit to draw. Give one, as in ", call("Within", low=..., high=...), "."
        )
    return found, goals, space


def _draw_limits(
    canvas: Canvas, ax: Axes, view: Slice, slicer: Slicer, goals: tuple[Goal, ...], space: Space
) -> bool:
    """Draw the limits that cross a slice, and say whether any of it meets them all."""
    margins, inside = [], view.covers(slicer.region, _SIZE)
    for name, color, sign, (x, y, margin) in limit_margins(view, goals, space, _SIZE):
        margins.append(margin)
        if (margin[inside] < -1e-6).any() and margin.max() > 0:
            line: Literal["-", "--"] = "-" if sign > 0 else "--"
            ax.contour(x, y, margin, [0], colors=color, linestyles=line)
            canvas.key[name] = Line2D([], [], color=color, linestyle=line)
    least = np.ma.min(margins, axis=0)
    if met := bool((least[inside] >= 0).any()):
        _shade(ax, view, slicer, (x, y, least), MET, "met")
        canvas.key["predictions meet every limit"] = Patch(color=MET)
    return met


def limit_margins(
    view: Slice, goals: tuple[Goal, ...], space: Space, size: int
) -> Iterator[tuple[str, str, int, Grid]]:
    """Each limit's name, color and side, and a grid that is positive where it is met."""
    for i, goal in enumerate(goals):
        x, y, z = sample(view, partial(lambda i, coded: space.values(coded)[:, i], i), size)
        for sign, limit, _, _ in goal.ramps:
            name = f"{goal.name} {'≥' if sign > 0 else '≤'} {limit:.6g}"
            yield name, COLORS[i % len(COLORS)], sign, (x, y, sign * (z - limit) / (np.ptp(z) or 1))


def _draw_chance(
    canvas: Canvas, ax: Axes, view: Slice, slicer: Slicer, window: OperatingWindow
) -> None:
    x, y, chance = sample(view, window.probability_coded, _CHANCE_SIZE)
    if chance.max() > window.level:
        _shade(ax, view, slicer, (x, y, chance - window.level), LIKELY, "likely")
        canvas.key[f"{100 * window.level:g}% of new runs will"] = Patch(color=LIKELY)
    if window.coded_box is not None:
        box = replace(slicer.region, low=window.coded_box[0], high=window.coded_box[1])
        if len(corners := view.section(box)):
            canvas.key["box"] = outline(ax, view, corners, color=INK, linestyle="-", gid="box")


def _shade(
    ax: Axes, view: Slice, slicer: Slicer, grid: tuple[Floats, ...], color: str, gid: str
) -> None:
    """Fill the part of the region where a gridded number is 0 or more."""
    if len(view.section(slicer.region)):
        filled = ax.contourf(*grid, [0, np.inf], colors=[color], zorder=0.5)
        filled.set_gid(gid)
        filled.set_clip_path(view.path(slicer.region), ax.transData)
