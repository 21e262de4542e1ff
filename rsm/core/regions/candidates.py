"""What a list of candidates allows: themselves, and the cells of their grid that they fill.

The grid has each factor's distinct settings among the candidates. A point lies on a setting or
between two in each factor, and is allowed if every corner of that cell or face is a candidate.
The allowed set need not be convex. Scattered candidates and blends allow only themselves.
"""

from __future__ import annotations

import math
from itertools import product

import numpy as np
from numpy.typing import NDArray

from rsm.core.arrays import Bools, Floats, Ints, chunks

_DECIMALS = 11  # settings that agree this far are one


class CandidateGrid:
    """Distinct coded candidates on their grid. Nothing lies between `unordered` factors' levels."""

    def __init__(self, points: Floats, unordered: Bools) -> None:
        found = [np.unique(column.round(_DECIMALS), return_inverse=True) for column in points.T]
        self.settings = [settings for settings, _ in found]
        self.nodes: Ints = np.array([places for _, places in found])  # a column per candidate
        self.unordered = unordered
        # A node's number in the grid can pass 2^64, so it is hashed.
        self._strides = np.random.default_rng(0).integers(2**64, size=len(found), dtype=np.uint64)
        self._keys = np.unique(self._key(self.nodes.T))

    def _key(self, nodes: Ints) -> NDArray[np.uint64]:
        return nodes.astype(np.uint64) @ self._strides

    def _listed(self, keys: NDArray[np.uint64]) -> Bools:
        return np.asarray(self._keys.take(np.searchsorted(self._keys, keys), mode="clip") == keys)

    @property
    def complete(self) -> bool:
        """Whether every node of the grid is a candidate."""
        return len(self._keys) == math.prod(map(len, self.settings))

    @property
    def tied(self) -> Bools:
        """Mark the factors whose allowed settings depend on the others'."""
        keys = self._key(self.nodes.T)
        rests = (
            keys - row.astype(np.uint64) * stride
            for row, stride in zip(self.nodes, self._strides, strict=True)
        )
        crossed = [len(np.unique(rest)) for rest in rests] * (self.nodes.max(axis=1) + 1)
        return np.asarray(crossed > len(self._keys))

    def cells(self, coded: Floats, tolerance: float) -> tuple[Ints, Ints]:
        """The first and last node of each point's cell or face. They may be off the grid."""
        tolerance = max(tolerance, 10.0**-_DECIMALS)
        pairs = list(zip(self.settings, coded.T, strict=True))
        first = np.array([np.searchsorted(s, x + tolerance, "right") - 1 for s, x in pairs]).T
        last = np.array([np.searchsorted(s, x - tolerance) for s, x in pairs]).T
        return first, np.maximum(first, last)

    def allows(self, coded: Floats, tolerance: float) -> Bools:
        """Mark the points whose cell or face has a candidate at every corner."""
        first, last = self.cells(coded, tolerance)
        between, keys = last > first, self._key(first)
        allowed = self._listed(keys) & ~(between & self.unordered).any(axis=1)
        allowed &= between.sum(axis=1) <= math.log2(len(self._keys))
        hopeful = allowed.nonzero()[0]
        for rows in chunks(len(hopeful), 2 ** int(between[hopeful].sum(axis=1).max(initial=0))):
            owners = hopeful[rows]
            corners = keys[owners]
            for j in np.flatnonzero(between[owners].any(axis=0)):
                split = between[owners, j] & allowed[owners]
                further = corners[split] + self._strides[j]
                allowed[owners[split][~self._listed(further)]] = False
                owners, corners = np.append(owners, owners[split]), np.append(corners, further)
        return allowed

    def box(self, point: Floats, toward: Floats, tolerance: float) -> Floats:
        """The (2, k) ends of a largest allowed box about an allowed point, grown `toward` first."""
        ends = np.vstack(self.cells(point[None], tolerance))
        beside = (self.nodes < ends[0, :, None]) | (self.nodes > ends[1, :, None])
        misses = beside.sum(axis=0)
        order = [j for j in np.argsort(-np.abs(toward - point)) if not self.unordered[j]]
        for forward, j in product((True, False), order):
            side = int((toward[j] > point[j]) == forward)
            widths = ends[1] - ends[0] + 1
            in_line = self.nodes[j, misses == beside[j]]
            # Each slice across factor j is full or not. One past either end never is.
            counts = np.bincount(in_line, minlength=len(self.settings[j]) + 1)
            while counts[ends[side, j] + 2 * side - 1] == widths.prod() // widths[j]:
                ends[side, j] += 2 * side - 1
            misses -= beside[j]
            beside[j] = (self.nodes[j] < ends[0, j]) | (self.nodes[j] > ends[1, j])
            misses += beside[j]
        return np.array([each[at] for each, at in zip(self.settings, ends.T, strict=True)]).T

    def shaken(self, points: Floats, rng: np.random.Generator) -> Floats:
        """Move each setting at random, up to halfway to the next one on either side."""
        moved = points.copy()
        for j in (~self.unordered).nonzero()[0]:
            places = np.arange(len(self.settings[j]))
            here = np.interp(points[:, j], self.settings[j], places)
            there = rng.uniform(np.maximum(here - 0.5, 0), np.minimum(here + 0.5, places[-1]))
            moved[:, j] = np.interp(there, places, self.settings[j])
        return moved
