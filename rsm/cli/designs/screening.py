"""The kinds of ``rsm design`` that find out which factors matter."""
# ruff: noqa: B008

from typing import Annotated

from cyclopts import Parameter

import rsm
from rsm.cli.options import Centers, Count, Counts, MaybeCount, repeated
from rsm.cli.run_sheets import NewSheet
from rsm.cli.syntax import counts


def full_factorial(
    *,
    levels: Counts = "2",
    center: Centers = 0,
    replicates: Count = 1,
    blocks: MaybeCount = None,
    out: NewSheet = NewSheet(),
) -> None:
    """Every combination of the factors' levels.

    For example:

      rsm design full-factorial -f time=80:90 -f oil=olive,corn --replicates 2

    Parameters
    ----------
    levels
        How many levels a range takes: one count for all, or one for each factor.
    replicates
        How many times each combination is run.
    blocks
        The number of blocks.
    """
    out.deliver(
        rsm.full_factorial,
        levels=counts("--levels", levels),
        center=center,
        replicates=replicates,
        blocks=blocks,
    )


def fractional_factorial(
    *,
    runs: MaybeCount = None,
    resolution: MaybeCount = None,
    generator: Annotated[tuple[str, ...], repeated("TEXT", alias="--generators")] = (),
    center: Centers = 0,
    blocks: MaybeCount = None,
    out: NewSheet = NewSheet(),
) -> None:
    """A fraction of the two-level factorial.

    Give --runs, --resolution or --generator. For example:

      rsm design fractional-factorial -k 7 --runs 16
      rsm design fractional-factorial -k 5 --generator D=AB --generator E=-AC

    Parameters
    ----------
    runs
        A power of two, without center runs. Gives minimum aberration.
    resolution
        Gives the smallest fraction with at least this resolution.
    generator
        Such as D=ABC, by letter or by factor name.
    blocks
        A power of two.
    """
    out.deliver(
        rsm.fractional_factorial,
        runs=runs,
        resolution=resolution,
        generators=generator or None,
        center=center,
        blocks=blocks,
    )


def plackett_burman(
    *, runs: MaybeCount = None, center: Centers = 0, out: NewSheet = NewSheet()
) -> None:
    """Main effects at two levels, in a multiple of four runs.

    For example:

      rsm design plackett-burman -k 11

    Parameters
    ----------
    runs
        By default the first multiple of 4 above the number of factors.
    """
    out.deliver(rsm.plackett_burman, runs=runs, center=center)


def definitive_screening(
    *,
    extra_runs: Count = 0,
    center: MaybeCount = None,
    blocks: MaybeCount = None,
    out: NewSheet = NewSheet(),
) -> None:
    """Three levels in about 2k + 1 runs, with clear main effects.

    For example:

      rsm design definitive-screening -k 6 --extra-runs 4

    Parameters
    ----------
    extra_runs
        Runs beyond the smallest design, to find second-order effects with.
    center
        Center runs, in all. By default one in each block.
    blocks
        At most as many as there are factors.
    """
    out.deliver(rsm.definitive_screening, extra_runs=extra_runs, center=center, blocks=blocks)


def taguchi(
    *,
    levels: Counts = "2",
    array: Annotated[str | None, Parameter(metavar="NAME")] = None,
    out: NewSheet = NewSheet(),
) -> None:
    """The smallest of Taguchi's arrays that holds the factors.

    For example:

      rsm design taguchi -k 4 --levels 3

    Parameters
    ----------
    levels
        How many levels a range takes: one count for all, or one for each factor.
    array
        An array to use instead, such as L18.
    """
    out.deliver(rsm.taguchi, levels=counts("--levels", levels), array=array)


def simplex(*, out: NewSheet = NewSheet()) -> None:
    """The first-order design in k + 1 runs.

    For example:

      rsm design simplex -f time=80:90 -f temp=170:180
    """
    out.deliver(rsm.simplex_design)
