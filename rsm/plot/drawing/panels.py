"""What a panel over a slice shows besides its numbers: axes, the region and the runs."""

from typing import Any

import numpy as np
from contourpy import contour_generator
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch, Polygon
from matplotlib.path import Path
from numpy.typing import NDArray

from rsm.core.arrays import Floats, Ints
from rsm.core.factors.kinds import Categorical
from rsm.core.regions.constraints import TOLERANCE
from rsm.core.regions.region import Region
from rsm.plot.drawing.canvas import AxesLike, Canvas, subtitle
from rsm.plot.drawing.slicer import Slicer
from rsm.plot.drawing.slices import CORNERS, Slice
from rsm.plot.drawing.style import (
    FAINT,
    GRAY,
    INK,
    LIMIT,
    NORMAL,
    Look,
    dots,
    factor_axis,
    remark,
)

_MAX_COUNTS, _MAX_HOLLOW, _MAX_SOLID = 30, 200, 1_000
_PAD = 0.035
_FINE = 201
_SHADE: Look = {"color": FAINT, "linewidth": 0, "zorder": 0, "gid": "outside"}


def canvas_for(ax: AxesLike, slices: list[Slice]) -> Canvas:
    """A panel for each slice, with its axes set up."""
    views = len({each.axes for each in slices})
    canvas = Canvas(
        ax,
        len(slices),
        columns=views if 1 < views < len(slices) else None,
        size=(5.6, 5.2) if len(slices[0].axes) > 1 else (5.6, 4.2),
        cell=(3.5, 3.2) if slices[0].ternary else (3.0, 2.7),
    )
    for panel, each in zip(canvas.panels, slices, strict=True):
        set_axes(panel, each)
        if canvas.owned and len(each.axes) == 2:
            # Equal coded lengths, so that a rotatable design shows circles.
            width, height = np.ptp(each.frame, axis=0)
            panel.set_box_aspect(height / width if 0.5 < height / width < 2 else 1)
    return canvas


def captions(canvas: Canvas, slices: list[Slice], slicer: Slicer) -> str:
    """Head each panel with its held settings. If all have the same, return them as a note."""
    name = "their best" if slicer.chosen else "the center"
    texts = [each.held(slicer.used, slicer.center, name) for each in slices]
    shown, used = {j for each in slices for j in each.axes}, slicer.used.sum()
    if len(set(texts)) == 1:
        count = f"{len(shown)} of the {used} factors; " * (len(slices) > 1)
        return texts[0] and f"{count}held: {texts[0]}"
    for panel, text in zip(canvas.panels, texts, strict=True):
        subtitle(panel, text)
    return ""


def set_axes(ax: Axes, view: Slice) -> None:
    """Label a panel in natural units, and leave a margin for runs on the edge."""
    if view.ternary:
        _triangle(ax, view)
        return
    ends = view.frame[[0, len(view.frame) // 2]]
    limits = view.place(view.coded(ends + _PAD * (ends - ends[::-1])))
    for which, j, limit in zip("xy", view.axes, limits, strict=False):
        factor_axis(ax, which, view.factors[j])
        if not isinstance(view.factors[j], Categorical):
            ax.set(**{f"{which}lim": tuple(limit)})


def _triangle(ax: Axes, view: Slice) -> None:
    """Each component's scale runs along the side that ends at its corner."""
    ax.set(aspect="equal", xlim=(-0.17, 1.17), ylim=(-0.19, 0.97))
    ax.set_axis_off()
    ax.add_patch(Polygon(CORNERS, fill=False, edgecolor=GRAY, linewidth=0.8, zorder=2.6))
    for i, j in enumerate(view.axes):
        factor, start, end, other = view.factors[j], CORNERS[i - 1], CORNERS[i], CORNERS[i - 2]
        # A tick continues the line on which the component is constant.
        outward = start - other
        for text, share in side_ticks(view, i):
            foot, far = start + share * (end - start), other + share * (end - other)
            ax.plot(*np.transpose([foot, foot + 0.02 * outward]), color=GRAY, linewidth=0.8)
            ax.plot(*np.transpose([foot, far]), color=GRAY, linewidth=0.4, alpha=0.3)
            remark(ax, text, foot + 0.02 * outward, (11, 7) * outward, ha="center", va="center")
        middle = (start + end) / 2
        away = (middle - other) / np.linalg.norm(middle - other)
        look = {"ha": "center", "va": "center", "rotation_mode": "anchor", "fontsize": NORMAL}
        remark(ax, factor.label, middle, (36, 26)[i == 2] * away, rotation=(-60, 60, 0)[i], **look)


def side_ticks(view: Slice, i: int) -> list[tuple[str, float]]:
    """Round amounts of a triangle's i-th component, and how far along its side each lies."""
    j = view.axes[i]
    low, high = view.factors[j].decode(view.coded(view.frame)[[i - 1, i], j])
    values = ticker.MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
    ticks = ((f"{value:z.6g}", (value - low) / (high - low)) for value in values)
    return [(text, share) for text, share in ticks if -1e-9 <= share <= 1 + 1e-9]


def pale_outside(canvas: Canvas, ax: Axes, view: Slice, slicer: Slicer) -> None:
    """Veil the part of a slice that lies outside the region."""
    if isinstance(view.factors[view.axes[0]], Categorical):
        for level in np.flatnonzero(slicer.region.outside(view.line(0)) > TOLERANCE):
            canvas.hints[slicer.outside] = ax.axvspan(level - 0.5, level + 0.5, **_SHADE)
        return
    if slicer.region.grid is not None or slicer.region.rules:
        _pale_by_mesh(canvas, ax, view, slicer)
        return
    frame, part = view.coded(view.frame), view.section(slicer.region)
    if part.shape == frame.shape and np.allclose(part, frame):
        return
    if len(view.axes) == 1:
        ends, inner = view.place(frame)[0], view.place(part)[0]
        for span in [(ends[0], inner.min()), (inner.max(), ends[1])] if len(part) else [ends]:
            if span[0] < span[1]:
                shade = ax.axvspan(*span, **_SHADE)
                canvas.hints[slicer.outside] = shade
        return
    rings = [view.place(ring).T for ring in (frame, part[::-1]) if len(ring)]
    path = Path.make_compound_path(*(Path([*ring, ring[0]], closed=True) for ring in rings))
    veil = PathPatch(path, color="white", alpha=0.7, linewidth=1, zorder=2.5, gid="outside")
    ax.add_patch(veil)
    outline(ax, view, part, linestyle="-")
    canvas.hints[f"pale: {slicer.outside}"] = Patch(facecolor="#F1F4F6", edgecolor=GRAY)


def _pale_by_mesh(canvas: Canvas, ax: Axes, view: Slice, slicer: Slicer) -> None:
    """What rules or candidates allow need not be convex, and may have no area."""
    region = slicer.region
    if len(view.axes) == 1:
        coded = view.line(_FINE)
        x, beyond = view.place(coded)[0], region.outside(coded) > TOLERANCE
        if beyond.any():
            shade = ax.fill_between(x, 0, 1, beyond, transform=ax.get_xaxis_transform(), **_SHADE)
            canvas.hints[slicer.outside] = shade
        return
    if not (covered := view.covers(region, _FINE)).all():
        x, y = view.place(view.grid(_FINE)).reshape(2, _FINE, _FINE)
        depth = 1.0 * covered - 0.5 if region.grid else view.depth(region, _FINE)
        veil = ax.contourf(x, y, depth, [-2, 0], colors="white", alpha=0.7, zorder=2.5)
        if not region.grid:
            border(ax, view, region, linestyle="-")
        veil.set_gid("outside")
        canvas.hints[f"pale: {slicer.outside}"] = Patch(facecolor="#F1F4F6", edgecolor=GRAY)
    spots = tally(view.place(region.listed[view.holds(region.listed, slicer.used)]))[0]
    if 0 < spots.shape[1] <= _MAX_SOLID:
        look = {"marker": "+", "markeredgecolor": GRAY, "zorder": 2.8, "gid": "candidates"}
        canvas.hints["candidate"] = ax.plot(*spots, **dots(spots.shape[1], **look))[0]


def border(ax: Axes, view: Slice, region: Region, **look: Any) -> Line2D:
    """Draw the edge of a region. A piece with no area is a line."""
    if not region.rules:
        return outline(ax, view, view.section(region), **look)
    gap, (x, y) = np.full((1, 2), np.nan), view.place(view.grid(_FINE)).reshape(2, _FINE, _FINE)
    depth = np.pad(view.depth(region, _FINE), 1, constant_values=-1)
    mesh = contour_generator(np.pad(x, 1, "edge"), np.pad(y, 1, "edge"), depth)
    lines = [part for line in mesh.lines(0) for part in (np.asarray(line), gap)]
    return ax.plot(*np.vstack([gap, *lines]).T, **{**LIMIT, "zorder": 2.7, **look})[0]


def outline(ax: Axes, view: Slice, corners: Floats, **look: Any) -> Line2D:
    """Draw a polygon with coded corners."""
    ring = view.place(np.vstack([corners, corners[:1]]))
    return ax.plot(*ring, **{**LIMIT, "zorder": 2.7, **look})[0]


def mark_runs(canvas: Canvas, ax: Axes, view: Slice, slicer: Slicer) -> None:
    """Draw the runs in a slice solid, and hollow the others at its categorical levels."""
    runs = slicer.runs[view.holds(slicer.runs, slicer.used & slicer.factors.are(Categorical))]
    inside, spots = view.holds(runs, slicer.used), view.place(runs)
    own, counts = tally(spots[:, inside])
    others = tally(spots[:, ~inside])[0]
    others = others[:, ~np.isin(_paired(others), _paired(own))]
    if 0 < others.shape[1] <= _MAX_HOLLOW:
        look = dots(others.shape[1], markerfacecolor="none", markeredgecolor=INK, alpha=0.6)
        look |= {"markeredgewidth": 0.7, "gid": "other runs"}
        canvas.hints["run off the slice"] = ax.plot(*others, **look)[0]
    if len(counts):
        count_repeats(ax, own, counts)
        every = -(-len(counts) // _MAX_SOLID)  # more would hide the map
        drawn = ax.plot(*own[:, ::every], **dots(len(counts), color=INK, gid="runs"))
        canvas.hints = {"run" if every == 1 else "some of the runs": drawn[0]} | canvas.hints


def tally(spots: Floats) -> tuple[Floats, Ints]:
    """The distinct places among (2, n) spots, and how many lie at each."""
    found, counts = np.unique(_paired(spots[:, np.isfinite(spots[0])]), return_counts=True)
    return np.array([found.real, found.imag]), counts


def _paired(spots: Floats) -> NDArray[np.complexfloating]:
    # Complex numbers sort far faster than rows do.
    return spots[0] + 1j * spots[1]


def count_repeats(ax: Axes, spots: Floats, counts: Ints) -> None:
    """Say how many points lie on top of each other."""
    if (counts > 1).sum() <= _MAX_COUNTS:
        for spot, count in zip(spots.T[counts > 1], counts[counts > 1], strict=True):
            remark(ax, f"×{count}", spot, (4, 3))
