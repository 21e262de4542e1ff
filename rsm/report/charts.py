"""The maps and bars of a report, which the page draws. Figures would take most of its time."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from matplotlib.colors import to_hex

from rsm.core.arrays import Floats
from rsm.core.design import DesignLike
from rsm.core.errors import RSMError
from rsm.core.models.model import ModelLike
from rsm.fitting.prediction.export import LEVEL
from rsm.fitting.prediction.surface import Surface
from rsm.fitting.result import Fit
from rsm.optimality.variance import variance_at
from rsm.plot.decisions.optima import beyond_edge, optimum_field
from rsm.plot.decisions.windows import LIKELY, MET, limit_margins, read_limits
from rsm.plot.designs.variance import read_design, variance_field
from rsm.plot.drawing.fields import Field, Levels, contour_levels, sample
from rsm.plot.drawing.slicer import Names, Slicer
from rsm.plot.drawing.style import BLUE, GRAY, INK, RED, SHADES
from rsm.plot.fits.contours import response_field
from rsm.plot.fits.effects import ranked_effects
from rsm.report.marks import BLOCK, DASH, SIZE, MapPanel, Mark, filled, stroked
from rsm.report.parts import PagePart
from rsm.surface.optimum import Optimum
from rsm.surface.window import OperatingWindow

_COARSE = 41  # nodes along a side, for numbers that cost far more than a mean
_MAX_SCALE_LETTERS = 44  # what fits under the colors


@dataclass(frozen=True)
class MapChart:
    """Panels under one title, with one legend and one scale of colors."""

    title: str
    panels: list[MapPanel]
    key: dict[str, Mark]
    notes: list[str]
    scale: list[tuple[str, str]] = field(default_factory=list)


def response_map(surface: Surface) -> MapChart:
    """The prediction over the two factors that matter most."""
    shown, slicer = response_field(surface), Slicer.of_surface(surface)
    return _field_map(f"Predicted {shown.label}", slicer, slicer.leading_view(), shown)


def variance_map(surface: Surface) -> MapChart:
    """Its variance there."""
    slicer, title = Slicer.of_surface(surface), f"Prediction variance of {surface.response}"
    return _field_map(title, slicer, slicer.leading_view(), variance_field(surface), _COARSE)


def design_variance_map(
    design: DesignLike, model: ModelLike | None, levels: Levels = None
) -> MapChart:
    """A design's prediction variance. The same `levels` put several designs on one scale."""
    found, region = read_design(design, model)
    shown = Field(partial(variance_at, found.model, found.cholesky), "variance / σ²", by_ratio=True)
    slicer = Slicer.of_design(found.design.replace(region=region), found.model)
    return _field_map(
        "Prediction variance / σ²", slicer, slicer.leading_view(), shown, SIZE, levels
    )


def optimum_map(best: Optimum) -> MapChart:
    """Slices through the best settings, with their confidence region if they have one."""
    confidence, slicer = best.confidence_region, Slicer.of_space(best.space, best.coded)
    shown, title = optimum_field(best, confidence)
    chart = _field_map(title, slicer, None, shown)
    for panel in chart.panels:
        if confidence:
            name, members = (
                f"{100 * confidence.level:g}% region for the optimum",
                confidence.members,
            )
            excess = sample(panel.view, confidence.excess, _COARSE)[2]
            inside = panel.view.covers(slicer.region, _COARSE)
            if (excess[inside] <= 1).any() and (excess[inside] > 1).any():
                panel.lines(np.ma.array(excess, mask=~inside), [1], stroked(RED, 2), name)
                members = beyond_edge(members, panel.view, (excess.filled(np.inf) <= 1) & inside)
            panel.spots(members, RED, 2, f"{name}: a sample")
        panel.star(best.coded, RED, "best settings" if best.feasible else "nearest miss")
    return chart


def limits_map(found: Optimum | OperatingWindow) -> MapChart:
    """Where predictions meet every limit and, for a window, where new runs are likely to."""
    _, goals, space = read_limits((found,))
    slicer, from_zero = Slicer.of_space(space, found.coded), np.array([0, np.inf])
    chart = _chart("Where every limit is met", slicer, slicer.leading_view())
    for panel in chart.panels:
        view, margins = panel.view, {}
        for name, color, sign, (_, _, margin) in limit_margins(view, goals, space, SIZE):
            margins[name] = margin, stroked(color, 2, dashed=sign < 0)
        least = np.ma.min([margin for margin, _ in margins.values()], axis=0)
        panel.bands(least, from_zero, [MET], "predictions meet every limit")
        if isinstance(found, OperatingWindow):
            chance = sample(view, found.probability_coded, _COARSE)[2] - found.level
            panel.bands(chance, from_zero, [LIKELY], f"{100 * found.level:g}% of new runs will")
        for name, (margin, look) in margins.items():
            panel.lines(margin, [0], look, name)
        panel.veil()
        if isinstance(found, OperatingWindow) and found.coded_box is not None:
            box = replace(slicer.region, low=found.coded_box[0], high=found.coded_box[1])
            panel.outline(view.section(box), stroked(INK), "box")
        panel.star(
            found.coded, INK, "best settings" if isinstance(found, Optimum) else "best chance"
        )
        if not (least[view.covers(slicer.region, SIZE)] >= 0).any():
            chart.notes.append("No setting shown meets every limit.")
    return chart


def _chart(title: str, slicer: Slicer, axes: Names) -> MapChart:
    key: dict[str, Mark] = {}
    views = slicer.slices(axes, None, single=False)
    if len(views[0].axes) < 2:
        raise RSMError("A map needs two numeric factors.")
    panels = [MapPanel(view, slicer, key) for view in views]
    for panel in panels:
        usual = "their best" if slicer.chosen else "the center"
        held = panel.view.held(slicer.used, slicer.center, usual)
        panel.caption = held and f"held: {held}"
    return MapChart(title, panels, key, [])


def _field_map(
    title: str, slicer: Slicer, axes: Names, shown: Field, size: int = SIZE, wanted: Levels = None
) -> MapChart:
    chart = _chart(title, slicer, axes)
    views = [panel.view for panel in chart.panels]
    grids = [sample(view, shown.values, size) for view in views]
    levels = contour_levels(views, grids, slicer.region, shown, wanted)
    colors = [to_hex(each) for each in SHADES(np.linspace(0, 1, len(levels) + 1))]
    for panel, (_, _, z) in zip(chart.panels, grids, strict=True):
        panel.bands(z, np.array([-np.inf, *levels, np.inf]), colors)
        if z.count() and np.ptp(z) > 1e-9 * np.ptp(levels):
            panel.lines(z, levels, stroked(INK, 0.5))
        panel.veil()
        panel.runs()
    return replace(chart, scale=list(zip(["", *_spaced(levels)], colors, strict=True)))


def _spaced(levels: Floats) -> list[str]:
    texts = [f"{level:z.10g}" for level in levels]
    every = 1 + len(texts) * max(map(len, texts)) // _MAX_SCALE_LETTERS
    return ["" if i % every else text for i, text in enumerate(texts)]


def effect_bars(fit: Fit) -> PagePart:
    """The terms by the sizes of their test statistics, with the size that is significant."""
    table, cut = ranked_effects(fit, LEVEL)
    sizes, limits = table["statistic"].abs(), table["limit"]
    both = np.append(sizes, limits)
    unit, key, rows = 99 / both[np.isfinite(both)].max(initial=1), {}, []
    line = stroked(INK, dashed=True) | {"vector-effect": "non-scaling-stroke"}
    for name, size, limit, sign in zip(table.index, sizes, limits, table["estimate"], strict=True):
        kind, color = ("negative", RED) if sign < 0 else ("positive", BLUE)
        if np.isnan(sign):
            kind, color = "of several coefficients", GRAY
        key[kind] = Mark(BLOCK, filled(color))
        marks = [Mark(f"M0,1.5H{min(unit * size, 100):.1f}v7H0z", filled(color))]
        marks += [Mark(f"M{unit * limit:.1f},0v10", line)] * bool(np.isfinite(limit))
        rows.append((name, marks, f"{size:.3g}"))
    note = f"Each term's {'|z|' if np.isinf(table['df']).all() else '|t|'}{cut and ': '}{cut}"
    key[f"p = {1 - LEVEL:.2g}"] = Mark(DASH, line)
    title = f"Effects on {fit.surface.scale_name}"
    return PagePart("bars", {"title": title, "note": note, "rows": rows, "key": key})
