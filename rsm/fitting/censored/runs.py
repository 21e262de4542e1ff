"""Runs of which some gave only a limit."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rsm.core.arrays import Ints
from rsm.core.columns import as_cells, split_limits
from rsm.core.errors import RSMError
from rsm.core.models.model import ModelLike
from rsm.fitting.data.runs import Runs


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CensoredRuns(Runs):
    """Where `sides` is -1 or 1, the response lies below or above the limit in `original`."""

    sides: Ints

    @classmethod
    def of(cls, sides: Ints, **fields: Any) -> CensoredRuns:
        """Add the sides, one for each row of the table, to the fields of `Runs`."""
        return cls(**fields, sides=fields["source"].take(sides))

    def _require_variation(self) -> None:
        if self.sides.all():
            raise RSMError(
                f"{self.response!r} is beyond its limit in every run, so there is nothing to fit. "
                "Measure with a wider range, or at settings that bring it within this one."
            )
        super()._require_variation()

    @property
    def log_jacobian(self) -> float:
        if self.transform is None:
            return 0.0
        return -float(np.log(self.transform.inverse_slope(self.observed[self.sides == 0])).sum())

    @property
    def by_chance(self) -> list[int]:
        return self.sides.nonzero()[0].tolist()

    def changed(
        self, model: ModelLike | None = None, values: ArrayLike | None = None, **changes: Any
    ) -> Runs:
        if values is None:
            return super().changed(model, **changes)
        values, sides = split_limits(as_cells(values)) or (values, 0 * self.sides)
        return replace(super().changed(model, values, **changes), sides=sides)  # type: ignore[call-arg]

    def frame(self, others: Iterable[str] = ()) -> pd.DataFrame:
        table = super().frame(others)
        cells = table[self.response].to_numpy(object, copy=True)
        rows = self.source.take(np.arange(len(table)))
        for i in np.flatnonzero(self.sides):
            cells[rows[i]] = f"{'<' if self.sides[i] < 0 else '>'}{self.original[i]:.15g}"
        table[self.response] = cells
        return table
