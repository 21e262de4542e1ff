"""The options of the search for an optimal design."""
# ruff: noqa: RUF009

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

import rsm
from rsm.cli.options import (
    Constraints,
    Count,
    Counts,
    File,
    MaybeCount,
    MaybeNumber,
    Model,
    Names,
    Number,
    Region,
    given,
    panel,
    read_region,
    repeated,
)
from rsm.cli.printing import progress
from rsm.cli.responses import Equations, Guessing
from rsm.cli.syntax import by_response, counts, number, split_name

HardToChange = Annotated[Names, Parameter(help="A factor that keeps its setting in a whole plot.")]
Effort = Annotated[Number, Parameter(help="How much work to do, as a multiple of the default.")]


@panel("Search", 2)
@dataclass(frozen=True)
class Search:
    model: Model = None

    criterion: Annotated[str, Parameter(metavar="LETTER")] = "D"
    """D, A or E for coefficients; I or G for predictions; alias for clear main effects."""

    potential: Annotated[str | None, Parameter(metavar="MODEL")] = None
    """A larger model that may be the truth, to be estimated as far as the runs allow."""

    prior_variance: MaybeNumber = None
    """How large the potential terms are expected to be, over the noise; by default 1."""

    min_efficiency: MaybeNumber = None
    """For --criterion alias: the share of D-efficiency to keep; by default 0.8."""

    region: Region = None
    constraint: Constraints = ()

    candidates: File = None
    """A table of the only settings to choose from, in natural units."""

    blocks: Counts = None
    """How many blocks, or the size of each."""

    whole_plots: Counts = None
    """How many whole plots, or the size of each."""

    subplots: Counts = None
    """For a split-split plot: how many subplots in all, or the size of each."""

    strips: Annotated[str | None, Parameter(metavar="ROWS,COLUMNS")] = None
    """For a strip plot: how many random rows and columns."""

    hard_to_change: Annotated[tuple[str, ...], repeated("[GROUPING=]NAME")] = ()
    """A factor that keeps its setting in a whole plot, or in a subplot, row or column."""

    variance_ratio: Annotated[tuple[str, ...], repeated("[GROUPING=]X")] = ()
    """The variance between groups over that within them; by default 1."""

    units: File = None
    """A table with a row for each run: the covariates that are known of its unit."""

    drift: Count = 0
    """Order the runs against a trend: 1 for a straight line, 2 for a curve."""

    center: Count = 0
    """How many of the runs must be at the center."""

    replicates: Count = 0
    """How many of the runs must repeat another."""

    effort: Effort = 1.0

    time_limit: Annotated[MaybeNumber, Parameter(metavar="SECONDS")] = None
    """Search for this long, in place of --effort. A seed then no longer repeats."""

    jobs: Annotated[MaybeCount, Parameter(alias="--n-jobs")] = None
    """How many cores to use. By default all, if the search is long enough."""

    equations: Equations = Equations()
    guessing: Guessing = Guessing()

    def options(self, factors: Any, responses: "Sequence[rsm.Response]") -> dict[str, Any]:
        """The arguments of `rsm.optimal_design`. A family counts where there is a guess for it."""
        prior, hard = self.guessing.read(), _by_grouping(self.hard_to_change, factors)
        ratios = {
            _grouping(name): number("--variance-ratio", text)
            for name, text in by_response("--variance-ratio", self.variance_ratio).items()
        }
        for_all = not any("=" in text for text in self.variance_ratio)
        candidates = self.candidates and rsm.read_sheet(self.candidates, factors=factors).table
        return given(
            model=self.equations.model(self.model),
            family=None if prior is None else next((r.family for r in responses if r.family), None),
            prior=prior,
            subplots=counts("--subplots", self.subplots),
            strips=counts("--strips", self.strips),
            units=self.units and rsm.read_sheet(self.units).table,
            drift=self.drift,
            criterion=self.criterion.upper() if len(self.criterion) == 1 else self.criterion,
            potential=self.potential,
            prior_variance=self.prior_variance,
            min_efficiency=self.min_efficiency,
            progress=progress(),
            region=read_region(self.region),
            constraints=self.constraint,
            candidates=candidates,
            blocks=counts("--blocks", self.blocks),
            whole_plots=counts("--whole-plots", self.whole_plots),
            hard_to_change=hard,
            variance_ratio=ratios.get(_grouping(None)) if for_all else ratios,
            center=self.center,
            replicates=self.replicates,
            effort=self.effort,
            time_limit=self.time_limit,
            n_jobs=self.jobs,
        )


def _grouping(text: str | None) -> str:
    return re.sub("[-_]", " ", text or "whole plot")


def _by_grouping(texts: tuple[str, ...], factors: Any) -> Any:
    """Read ``--hard-to-change``: names, or names by grouping if any has one."""
    names = {each.name for each in factors}
    pairs = [(text, None) if text in names else split_name(text) for text in texts]
    if not any(second for _, second in pairs):
        return texts
    found: dict[str, list[str]] = {}
    for first, second in pairs:
        found.setdefault(_grouping(second and first), []).append(second or first)
    return found
