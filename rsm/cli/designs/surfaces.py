"""The kinds of ``rsm design`` that map a curved response."""
# ruff: noqa: B008

from typing import Annotated, Literal

from cyclopts import Parameter

import rsm
from rsm.cli.options import (
    Alpha,
    Centers,
    Constraints,
    Count,
    Counts,
    Flag,
    MaybeCount,
    Region,
    read_region,
)
from rsm.cli.run_sheets import NewSheet
from rsm.cli.syntax import counts, keyword, number_or_keyword

Inscribed = Annotated[
    Flag, Parameter(help="Shrink the design so that the axial runs are at the ends of the ranges.")
]


def central_composite(
    *,
    alpha: Alpha = "rotatable",
    center: Counts = None,
    cube: Literal["full"] | None = None,
    blocks: MaybeCount = None,
    inscribed: Inscribed = False,
    out: NewSheet = NewSheet(),
) -> None:
    """A two-level cube, two axial runs for each factor, and center runs.

    The ranges are those of the cube, so the axial runs pass them. For example:

      rsm design central-composite --factor time=80:90 --factor temp=170:180 \\
          --response yield -o runs.xlsx

    Parameters
    ----------
    center
        Center runs: a total, or CUBE,AXIAL.
    cube
        By default the smallest fraction of resolution V.
    blocks
        2 puts the axial runs in their own block; 3, 5, 9... split the cube too.
    """
    out.deliver(
        rsm.central_composite,
        alpha=number_or_keyword(alpha),
        center=counts("--center", center),
        cube=cube,
        blocks=blocks,
        inscribed=inscribed,
    )


def box_behnken(
    *, center: MaybeCount = None, blocks: MaybeCount = None, out: NewSheet = NewSheet()
) -> None:
    """Three levels, with no run at a corner.

    For example:

      rsm design box-behnken -f time=80:90 -f temp=170:180 -f pH=5:7

    Parameters
    ----------
    center
        Center runs, in all. By default the published count.
    blocks
        The number of orthogonal blocks.
    """
    out.deliver(rsm.box_behnken, center=center, blocks=blocks)


def small_composite(
    *,
    alpha: Alpha = "spherical",
    center: Centers = 3,
    inscribed: Inscribed = False,
    out: NewSheet = NewSheet(),
) -> None:
    """A composite design with as small a cube as a quadratic allows.

    For example:

      rsm design small-composite -k 4
    """
    out.deliver(
        rsm.small_composite, alpha=number_or_keyword(alpha), center=center, inscribed=inscribed
    )


def doehlert(*, center: Centers = 3, out: NewSheet = NewSheet()) -> None:
    """Evenly spaced runs on a sphere, and center runs.

    The last factor takes the fewest levels. For example:

      rsm design doehlert -f time=80:90 -f temp=170:180
    """
    out.deliver(rsm.doehlert, center=center)


def space_filling(
    *,
    runs: Count,
    method: Annotated[str | None, Parameter(metavar="NAME")] = None,
    region: Region = None,
    constraint: Constraints = (),
    out: NewSheet = NewSheet(),
) -> None:
    """Runs spread evenly over the region, for no particular model.

    For example:

      rsm design space-filling -f time=80:90 -f dose=1:100:log --runs 20

    Parameters
    ----------
    runs
        The number of runs.
    method
        latin-hypercube (the default on a cube), maximin, sobol or halton.
    """
    out.search(
        rsm.space_filling,
        runs=runs,
        method=method and keyword(method),
        region=read_region(region),
        constraints=constraint,
    )
