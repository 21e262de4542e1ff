"""The kinds of ``rsm design`` that compare treatments, or cross them with noise."""
# ruff: noqa: B008

from dataclasses import replace
from typing import Annotated, Literal

from cyclopts import Parameter

import rsm
from rsm.cli.options import Count, Flag, MaybeCount, MaybeNumber, Number
from rsm.cli.run_sheets import NewSheet
from rsm.core.errors import RSMError

Ratio = Annotated[
    MaybeNumber,
    Parameter(help="Makes the groups random, with this variance over that of the runs."),
]


def blocks(
    *,
    blocks: MaybeCount = None,
    size: MaybeCount = None,
    variance_ratio: Ratio = None,
    out: NewSheet = NewSheet(),
) -> None:
    """Treatments in blocks: all in each, or as many as a block can hold.

    For example:

      rsm design blocks -f supplier=A,B,C,D --size 3

    Parameters
    ----------
    blocks
        How many. With --size, by default the fewest that can be balanced.
    size
        The runs in a block, if that is too few for all of the treatments.
    """
    options = {"blocks": blocks, "variance_ratio": variance_ratio}
    if size is not None:
        out.search(rsm.incomplete_blocks, size=size, **options)
    elif blocks is not None:
        out.deliver(rsm.randomized_blocks, **options)
    else:
        raise RSMError("Give the number of --blocks, or the --size of each, or both.")


def latin_square(*, out: NewSheet = NewSheet()) -> None:
    """Each treatment once in each row and each column, such as days and machines.

    For example:

      rsm design latin-square -f supplier=A,B,C,D
    """
    out.search(rsm.latin_square)


def row_column(
    *, rows: Count, columns: Count, variance_ratio: Ratio = None, out: NewSheet = NewSheet()
) -> None:
    """A treatment in each cell of any number of rows and columns.

    For example:

      rsm design row-column -f supplier=A,B,C,D --rows 3 --columns 4
    """
    options = {"rows": rows, "columns": columns, "variance_ratio": variance_ratio}
    out.search(rsm.row_column, **options)


def crossover(
    *,
    subjects: MaybeCount = None,
    periods: MaybeCount = None,
    variance_ratio: Ratio = None,
    out: NewSheet = NewSheet(),
) -> None:
    """Treatments in turn for each subject, balanced for carryover.

    For example:

      rsm design crossover -f diet=A,B,C --subjects 12

    Parameters
    ----------
    subjects
        By default the fewest that are balanced and can test a difference.
    periods
        By default one for each treatment.
    """
    options = {"subjects": subjects, "periods": periods, "variance_ratio": variance_ratio}
    out.search(rsm.crossover, **options)


def fewest_replicates(
    *,
    difference: Number,
    sigma: Number = 1.0,
    power: Number = 0.8,
    alpha: Number = 0.05,
    adjust: Literal["tukey", "dunnett", "holm", "none"] = "tukey",
    blocked: Flag = False,
    out: NewSheet = NewSheet(),
) -> None:
    """As many replicates as are needed to show a difference between treatments.

    For example:

      rsm design fewest-replicates -f supplier=A,B,C --difference 3 --sigma 1.5

    Parameters
    ----------
    difference
        The least that matters, in the response's units.
    sigma
        The standard deviation of a run.
    power
        The chance of showing such a difference.
    alpha
        The chance of showing any where there is none.
    adjust
        How the analysis will allow for the many comparisons.
    blocked
        Make each replicate a block.
    """
    test = {"sigma": sigma, "power": power, "alpha": alpha, "adjust": adjust}
    out.deliver(rsm.fewest_replicates, difference=difference, blocked=blocked, **test)


def crossed_array(
    *,
    inner: Annotated[str | None, Parameter(metavar="FILE")] = None,
    variance_ratio: MaybeNumber = None,
    out: NewSheet = NewSheet(),
) -> None:
    """Each run of the control factors at every corner of the noise factors.

    'rsm design study' needs far fewer runs for the same factors. For example:

      rsm design crossed-array -f time=80:90 -f temp=170:180 -f damp=30:70:noise

    Parameters
    ----------
    inner
        A run sheet of the control factors. By default their recommended design.
    variance_ratio
        Give it if each control run is set up only once: it is then a whole plot.
    """
    from rsm.cli.evaluate import Matrix
    from rsm.cli.options import Reading
    from rsm.cli.saving import require_other_file

    require_other_file(out.output, inner)
    factors = out.study.planned()
    noise = [replace(each, role="control") for each in factors if each.role == "noise"]
    others = [each for each in factors if each.role != "noise"]
    if not noise or not (others or inner):
        raise RSMError("Give control factors, and a noise factor such as -f damp=30:70:noise.")
    own = Matrix().opened(inner, Reading(), others)[0] if inner else rsm.recommend(others).design
    crossed = rsm.crossed_array(own, rsm.full_factorial(noise), variance_ratio=variance_ratio)
    out.hand_over(crossed, out.prepare(), searched=False)
