"""Runs whose response belongs to a family."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rsm.core.arrays import Bools, Floats, read_only
from rsm.core.columns import naming_rows, row_name
from rsm.core.errors import RSMError
from rsm.core.notes import Note, option
from rsm.family.kinds import Binomial, Family
from rsm.fitting.data.families import LinkTransform
from rsm.fitting.data.runs import Runs

_MOST_EVENTS = 1e15  # floats hold whole numbers up to about here


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FamilyRuns(Runs):
    """`original` holds the counts, `sizes` their trials or exposure, and `transform` the link."""

    family: Family
    sizes: Floats

    @classmethod
    def of(cls, family: Family, **fields: Any) -> FamilyRuns:
        """Add the family to the fields of `Runs`, and read its trials or exposure."""
        if isinstance(size := family.size, str):
            sizes = fields["source"].numbers(size, "size")
        else:
            sizes = np.full(len(fields["original"]), size or 1.0, dtype=float)
        fields["transform"] = LinkTransform.of(family)
        return cls(**fields, family=family, sizes=sizes)

    def __post_init__(self) -> None:
        if self.transform != LinkTransform.of(self.family):
            raise RSMError("A family's link takes the place of a ", option("transform"), ".")
        with naming_rows(lambda row: f"run {self.labels[row]}"):
            require_possible(self.family, self.response, self.original, self.sizes)
        super().__post_init__()

    def _require_variation(self) -> None:
        if not self.family.counts:
            return super()._require_variation()
        passes = self.family.bounded
        if not np.count_nonzero(self.original) or (passes and (self.original == self.sizes).all()):
            found = "counts every trial" if self.original.any() else "is 0"
            raise RSMError(
                f"{self.response!r} {found} in every run, so nothing shows what changes it. Test "
                "more at each setting, or at harsher ones."
            )
        return None

    @property
    def log_jacobian(self) -> float:
        return 0.0

    @property
    def by_chance(self) -> list[int]:
        return [] if not self.family.counts else [*range(len(self))]

    @cached_property
    def rates(self) -> Floats:
        """The responses for one trial, or one unit of exposure."""
        return read_only(self.original / self.sizes)

    @cached_property
    def observed(self) -> Floats:
        """The rates on the link's scale, kept finite by half a count."""
        return read_only(self.family.start(self.original, self.sizes))


def require_possible(family: Family, name: str, responses: Floats, sizes: Floats) -> None:
    """Refuse responses, trials or exposures that the family cannot have."""

    def refuse(bad: Bools, column: object, values: Floats, why: str) -> None:
        if np.count_nonzero(bad):  # several times sooner than `any`
            row = bad.argmax()
            raise RSMError(f"{column!r} is {values[row]:.15g} in {row_name(row)}, but ", why)

    if not family.counts:
        refuse(responses <= 0, name, responses, "a gamma response is above 0. Correct it.")
        return
    binomial = family.bounded
    what = "the trials are a whole number, at least 1" if binomial else "an exposure is above 0"
    bad = (sizes <= 0) | (binomial & (sizes != np.rint(sizes)))
    blank = "Correct it, or leave that run's response blank."
    refuse(bad, family.size or "weight", sizes, f"{what}. {blank}")
    refuse(responses < 0, name, responses, "a count cannot be negative. Correct it.")
    refuse(responses > _MOST_EVENTS, name, responses, f"counts go up to {_MOST_EVENTS:g}.")
    instead = "passes, not their share" if binomial else "events, not their rate"
    why = f"a count is a whole number. Give the number of {instead}."
    refuse(responses != np.rint(responses), name, responses, why)
    if binomial and np.count_nonzero(over := responses > sizes):
        why = f"that is more than its {sizes[over.argmax()]:g} trials. Correct one of them."
        if family.size is None:
            way = option("family", Binomial("trials"))
            why = Note("a single trial gives 0 or 1. Give the trials or their column: ", way, ".")
        refuse(over, name, responses, why)
