"""The criteria by which designs are scored."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from rsm.core.design import Design
from rsm.core.errors import unknown
from rsm.core.regions.region import Region

MEANINGS = {
    "A": "trace of C",
    "D": "log det of C",
    "E": "largest eigenvalue of C",
    "G": "largest prediction variance",
    "I": "mean prediction variance",
}


def count_outside(design: Design, region: Region) -> int:
    """How many runs lie outside a region by more than rounding."""
    return int((~region.contains(design.coded, tolerance=1e-6)).sum())


@dataclass(frozen=True, eq=False, repr=False)
class CriterionValues(Mapping[str, float]):
    """A number for each criterion, worked out when it is asked for."""

    names: tuple[str, ...]
    score: Callable[[str], float]

    def __getitem__(self, name: str) -> float:
        if name not in self.names:
            raise KeyError(str(unknown("score", name, self.names)))
        return self.score(name)

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return repr(dict(self))
