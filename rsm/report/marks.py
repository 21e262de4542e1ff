"""A slice through the factors as a panel of SVG: its axes, contours, region and runs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import cast

import numpy as np
from contourpy import ContourGenerator, contour_generator

from rsm.core.arrays import Floats, Ints
from rsm.core.factors.kinds import Categorical
from rsm.plot.drawing.fields import label_spots
from rsm.plot.drawing.panels import side_ticks, tally
from rsm.plot.drawing.slicer import Slicer
from rsm.plot.drawing.slices import CORNERS, Slice
from rsm.plot.drawing.style import GRAY, INK, shortened
from rsm.report.scatters import LETTER, apart, placed_axis

SIZE = 61  # nodes along a side: a cell is five pixels wide
_SIDE = 300
_FINE = 121  # for the edge of a region that rules or candidates make
_MAX_RUNS = 1_000

BLOCK, DASH, SPOT = "M-12,-6h24v12h-24z", "M-12,0h24", "M0,0h0"
"""What stands in a legend for an area, a line and a point."""

_RING = "m-3,0a3,3 0 1 0 6,0a3,3 0 1 0-6,0"
_STAR = "m0,-9l2.2,6.3h6.6l-5.3,4l2,6.4l-5.5,-3.9l-5.5,3.9l2,-6.4l-5.3,-4h6.6z"

Paint = dict[str, str | float]
"""Attributes of a path."""


@dataclass(frozen=True)
class Mark:
    """One path of a drawing."""

    path: str
    look: Paint


def filled(color: str) -> Paint:
    """The look of an area, which may have holes."""
    return {"fill": color, "fill-rule": "evenodd"}


def stroked(color: str, width: float = 1.5, dashed: bool = False) -> Paint:
    """The look of a line."""
    dashes = "6 4" if dashed else "none"
    return {"fill": "none", "stroke": color, "stroke-width": width, "stroke-dasharray": dashes}


class MapPanel:
    """A rectangle or a triangle. What is drawn with a name goes in the `key`."""

    def __init__(self, view: Slice, slicer: Slicer, key: dict[str, Mark]) -> None:
        self.view, self.slicer, self.key, self.caption = view, slicer, key, ""
        self.marks: list[Mark] = []
        self.texts: list[tuple[float, float, str, str, int]] = []
        self.box = self._triangle() if view.ternary else self._rectangle()

    def _rectangle(self) -> str:
        across, upward = (self.view.factors[j] for j in self.view.axes)
        xs, ys = self.view.place(self.view.coded(self.view.frame))
        x, x_ticks = placed_axis(xs, across, 0, _SIDE, margin=1e-9)
        y, y_ticks = placed_axis(ys, upward, _SIDE, 0, margin=1e-9)
        self._to_page = lambda spots: np.column_stack([x(spots[0]), y(spots[1])])
        left = 30 + LETTER * max([2, *(len(text) for _, text in y_ticks)])
        self.texts += [(at, _SIDE + 14, text, "middle", 0) for at, text in apart(x_ticks)]
        self.texts += [(-7, at, text, "end", 0) for at, text in y_ticks]
        self._name(across.label, (_SIDE / 2, _SIDE + 34), 0)
        self._name(upward.label, (10 - left, _SIDE / 2), -90)
        return f"{-left} -10 {left + _SIDE + 16} {_SIDE + 56}"

    def _triangle(self) -> str:
        """Each component's scale runs along the side that ends at its corner."""
        view, top = self.view, CORNERS[0, 1]
        self._to_page = lambda spots: _SIDE * np.column_stack([spots[0], top - spots[1]])
        corners = self._to_page(CORNERS.T)
        for i, j in enumerate(view.axes):
            start, end, other = corners[i - 1], corners[i], corners[i - 2]
            outward = (start - other) / _SIDE
            for text, share in side_ticks(view, i):
                foot = start + share * (end - start)
                self.marks.append(Mark(_path([[foot, foot + 6 * outward]]), stroked(GRAY, 1)))
                x, y = (foot + 20 * outward).round(1).tolist()
                self.texts.append((x, y, text, "middle", 0))
            middle = (start + end) / 2
            away = (middle - other) / np.linalg.norm(middle - other)
            self._name(view.factors[j].label, middle + 44 * away, (60, -60, 0)[i])
        return f"-40 -30 {_SIDE + 80} {round(_SIDE * top) + 86}"

    def _name(self, text: str, place: Iterable[float], angle: int) -> None:
        x, y = (round(float(each), 1) for each in place)
        self.texts.append((x, y, shortened(text, 44), "middle title", angle))

    def _placed(self, coded: Floats) -> Floats:
        return self._to_page(self.view.place(coded))

    def _add(self, path: str, look: Paint, name: str, sample: str) -> None:
        if path:
            self.marks.append(Mark(path, look))
            if name:
                self.key[name] = Mark(sample, look)

    def _mesh(self, z: Floats) -> ContourGenerator:
        x, y = self._placed(self.view.grid(len(z))).T.reshape(2, *z.shape)
        return contour_generator(x, y, z, fill_type="OuterOffset")

    def bands(self, z: Floats, ends: Floats, colors: Iterable[str], name: str = "") -> None:
        """Fill between each of the `ends` and the next, where `z` is given over the grid."""
        mesh = self._mesh(z)
        for low, high, color in zip(ends, ends[1:], colors, strict=False):
            self._add(_area(mesh, low, high), filled(color), name, BLOCK)

    def lines(self, z: Floats, levels: Iterable[float], look: Paint, name: str = "") -> None:
        """Draw contours. Those without a name are labeled with their levels."""
        mesh, levels = self._mesh(z), list(levels)
        found = [[np.asarray(line) for line in mesh.lines(level)] for level in levels]
        self._add(_path(line for lines in found for line in lines), look, name, DASH)
        if not name:
            whole = [np.vstack([np.empty((0, 2)), *lines]) / _SIDE for lines in found]
            spots = label_spots(whole, self.view, self.slicer, lambda at: self._to_page(at) / _SIDE)
            for i, spot in spots.items():
                x, y = (_SIDE * spot).round(1).tolist()
                self.texts.append((x, y, f"{levels[i]:z.10g}", "middle height", 0))

    def outline(self, corners: Floats, look: Paint, name: str) -> None:
        """Draw a polygon with coded corners."""
        self._add(_path([self._placed(corners)]) + "z" if len(corners) else "", look, name, DASH)

    def spots(self, coded: Floats, color: str, size: float, name: str) -> None:
        """Draw dots at coded settings."""
        look = stroked(color, size) | {"stroke-linecap": "round"}
        self._add(self._at(coded, "h0"), look, name, SPOT)

    def star(self, coded: Floats, color: str, name: str) -> None:
        """Mark one setting, if it lies in the slice."""
        if self.view.holds(coded[None], self.slicer.used)[0]:
            look: Paint = filled(color) | {"stroke": "white", "stroke-width": 0.8}
            self._add(self._at(coded[None], _STAR), look, name, f"M0,1{_STAR}")

    def _at(self, coded: Floats, shape: str) -> str:
        places = tally(self._placed(coded).round().T)[0].T
        return "".join(
            f"M{x:.0f},{y:.0f}{shape}" for x, y in places[:: 1 + len(places) // _MAX_RUNS]
        )

    def veil(self) -> None:
        """Make pale what lies outside the region, and draw the frame."""
        view, region = self.view, self.slicer.region
        frame, name = view.coded(view.frame), f"pale: {self.slicer.outside}"
        look: Paint = filled("#ffffffb8") | {"stroke": GRAY, "stroke-width": 0.8}
        if region.rules or region.grid:
            depth = view.covers(region, _FINE) - 0.5 if region.grid else view.depth(region, _FINE)
            self._add(_area(self._mesh(depth), -2, 0), look, name, BLOCK)
        elif (part := view.section(region)).shape != frame.shape or not np.allclose(part, frame):
            rings = [_path([self._placed(ring)]) + "z" for ring in (frame, part) if len(ring)]
            self._add("".join(rings), look, name, BLOCK)
        self.outline(frame, stroked(GRAY, 0.8), "")

    def runs(self) -> None:
        """Draw the runs in the slice solid, and hollow the others at its categorical levels."""
        view, runs, used = self.view, self.slicer.runs, self.slicer.used
        runs = runs[view.holds(runs, used & view.factors.are(Categorical))]
        inside = view.holds(runs, used)
        self.spots(runs[inside], INK, 7, "run")
        hollow = self._at(runs[~inside], _RING)
        self._add(hollow, stroked(GRAY, 0.9), "run off the slice", f"M0,0{_RING}")


def _area(mesh: ContourGenerator, low: float, high: float) -> str:
    polygons, starts = cast("tuple[list[Floats], list[Ints]]", mesh.filled(low, high))
    pairs = zip(polygons, starts, strict=True)
    return _path(ring for points, own in pairs for ring in np.split(points, own[1:-1]))


def _path(lines: Iterable[Iterable[Floats]]) -> str:
    """Join the points of each line, to a tenth of a pixel."""
    numbers = (np.round(np.array(line), 1).ravel().tolist() for line in lines)
    return "".join("M" + " ".join(map(repr, each)) for each in numbers if each)
