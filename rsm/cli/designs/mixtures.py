"""The kinds of ``rsm design`` for blends. Here a name or a range is a component."""
# ruff: noqa: B008

from typing import Annotated

from cyclopts import Parameter

import rsm
from rsm.cli.options import Constraints, Count, Flag, MaybeCount
from rsm.cli.run_sheets import NewSheet

Interior = Annotated[Flag, Parameter(help="Add blends inside the region, to check the fit with.")]


def simplex_lattice(
    *, degree: Count = 2, interior: Interior = False, out: NewSheet = NewSheet()
) -> None:
    """Every blend whose shares are multiples of 1 / degree.

    For example:

      rsm design simplex-lattice -f water -f oil -f wax --degree 3

    Parameters
    ----------
    degree
        That of the Scheffe model to fit.
    """
    out.deliver(rsm.simplex_lattice, mixture=True, degree=degree, interior=interior)


def simplex_centroid(
    *, degree: MaybeCount = None, interior: Interior = False, out: NewSheet = NewSheet()
) -> None:
    """Each component alone, and the equal blends of two, three and more.

    For example:

      rsm design simplex-centroid -f water -f oil -f wax --total 100

    Parameters
    ----------
    degree
        The most components in a blend, besides the centroid. By default all.
    """
    out.deliver(rsm.simplex_centroid, mixture=True, degree=degree, interior=interior)


def extreme_vertices(
    *,
    degree: Count = 2,
    constraint: Constraints = (),
    interior: Interior = False,
    out: NewSheet = NewSheet(),
) -> None:
    """The corners of a bounded mixture, and centroids between them.

    For example:

      rsm design extreme-vertices -f water=40:70 -f oil=10:40 -f wax=5:30 \\
          --total 100 --constraint 'oil + wax <= 55'

    Parameters
    ----------
    degree
        1 gives the corners and their centroid, 2 adds the edges, 3 the faces.
    """
    out.deliver(
        rsm.extreme_vertices, mixture=True, degree=degree, constraints=constraint, interior=interior
    )
