"""``rsm augment``: more runs for a run sheet, as a new block."""
# ruff: noqa: B008

from typing import Annotated, Literal

from cyclopts import App, Parameter

import rsm
from rsm.cli.analyze.fitting import Fitting
from rsm.cli.designs.searching import Search
from rsm.cli.options import (
    Alpha,
    Centers,
    Constraints,
    Count,
    Flag,
    MaybeCount,
    Names,
    given,
    repeated,
)
from rsm.cli.printing import progress
from rsm.cli.run_sheets import LongerSheet
from rsm.cli.saving import require_other_file
from rsm.cli.syntax import assignments, keyword, number_or_keyword, number_or_range, numbers
from rsm.core.errors import DesignWarning, RSMError, require_count, warn

_HELP = """Add runs to a run sheet, as a new block.

The new runs are printed as CSV. With --save they are added to the sheet, and
with -o to a copy. Every result, note and goal is kept. For example:

  rsm augment axial first.xlsx -o second.xlsx"""

augment = App(name="augment", help=_HELP)

Sheet = Annotated[str, Parameter(metavar="FILE", help="A run sheet, or any table of runs.")]


@augment.command(sort_key=1)
def foldover(file: Sheet, *, on: Names = (), out: LongerSheet = LongerSheet()) -> None:
    """The runs again with their signs reversed, to separate aliased effects.

    For example:

      rsm augment foldover first.xlsx --on time -o second.xlsx

    Parameters
    ----------
    on
        A factor to reverse. By default all are.
    """
    out.extend(file, lambda study, _: rsm.fold_over(study.design, on or None))


@augment.command(sort_key=2)
def axial(
    file: Sheet,
    *,
    alpha: Alpha = "rotatable",
    center: Centers = 2,
    on: Names = (),
    hold: Annotated[tuple[str, ...], repeated("NAME=SETTING")] = (),
    out: LongerSheet = LongerSheet(),
) -> None:
    """Axial runs, which turn a two-level design into a central composite.

    For example:

      rsm augment axial first.xlsx --alpha face --center 3 -o second.xlsx

    Parameters
    ----------
    on
        A factor to give axial runs. By default all get them.
    hold
        Where to keep one of the others. By default at its center.
    """
    options = given(on=on or None, hold=assignments("--hold", hold) or None, center=center)
    options["alpha"] = number_or_keyword(alpha)
    out.extend(file, lambda study, _: rsm.add_axial(study.design, **options))


@augment.command(sort_key=3)
def center(file: Sheet, *, runs: Count, out: LongerSheet = LongerSheet()) -> None:
    """Center runs, which measure pure error.

    For example:

      rsm augment center first.xlsx --runs 3 -o second.xlsx

    Parameters
    ----------
    runs
        How many to add.
    """
    out.extend(file, lambda study, _: rsm.add_center(study.design, runs, new_block=True))
    warn(
        "In a block of their own, center runs cannot tell curvature from a shift of the block. "
        "If nothing can have shifted, analyze with --ignore-blocks; else add axial runs.",
        DesignWarning,
    )


@augment.command(sort_key=4)
def replicate(file: Sheet, *, copies: Count = 1, out: LongerSheet = LongerSheet()) -> None:
    """All of the runs again.

    For example:

      rsm augment replicate first.xlsx -o second.xlsx

    Parameters
    ----------
    copies
        How many more times.
    """
    out.extend(file, lambda study, _: rsm.replicate(study.design, copies))


@augment.command(sort_key=5)
def recenter(
    file: Sheet,
    *,
    to: Annotated[tuple[str, ...], repeated("NAME=LOW:HIGH")],
    out: LongerSheet = LongerSheet(),
) -> None:
    """The same pattern on new ranges, such as at the end of an ascent.

    For example:

      rsm augment recenter first.xlsx --to time=90:100 --to temp=182

    Parameters
    ----------
    to
        A factor's new range, or its new center.
    """
    ends = {name: numbers("--to", text, ":") for name, text in assignments("--to", to).items()}
    ranges = {name: each[0] if len(each) == 1 else each for name, each in ends.items()}
    out.extend(file, lambda study, _: rsm.recenter(study.design, ranges))


@augment.command(sort_key=6)
def optimal(
    file: Sheet, *, runs: Count, search: Search = Search(), out: LongerSheet = LongerSheet()
) -> None:
    """The runs that add the most, for any model.

    For example:

      rsm augment optimal first.xlsx --runs 6 --criterion I -o second.xlsx

    Parameters
    ----------
    runs
        How many to add.
    """

    def add(study: "rsm.Study", seed: int) -> "rsm.Design":
        factors = study.design.factors
        total = len(study.sheet) + require_count("--runs", runs, least=1)
        options = search.options(factors, study.measured) | given(
            augment=study.run_sheet, new_block=True
        )
        return rsm.optimal_design(factors, total, rng=seed, **options)

    require_other_file(out.output, search.candidates)
    out.extend(file, add, searched=True)


@augment.command(sort_key=8)
def widen(
    file: Sheet,
    *,
    to: Annotated[tuple[str, ...], repeated("NAME=LOW:HIGH")],
    out: LongerSheet = LongerSheet(),
) -> None:
    """A round that reaches past the ranges, where the best settings may lie.

    For example:

      rsm augment widen study.xlsx --to temp=170:190 --save

    Parameters
    ----------
    to
        A factor's wider range.
    """
    stated = assignments("--to", to)
    ranges = {name: number_or_range("--to", text) for name, text in stated.items()}
    if not all(isinstance(each, tuple) for each in ranges.values()):
        raise RSMError("--to needs NAME=LOW:HIGH.")
    out.extend(file, lambda study, _: study.widen(ranges))


@augment.command(name="next", sort_key=7)
def next_runs(
    file: Sheet,
    *,
    runs: MaybeCount = None,
    purpose: Literal["lack-of-fit", "optimum", "parameters"] | None = None,
    minimize: Flag = False,
    constraint: Constraints = (),
    fitting: Fitting = Fitting(),
    out: LongerSheet = LongerSheet(),
) -> None:
    """The runs of the analysis's next step: to mend a model, or to confirm the best settings.

    With any of the options below, they are those that best cure one fit's
    lack of fit, or sharpen its optimum. For example:

      rsm augment next study.xlsx --save
      rsm augment next runs.xlsx --response yield --runs 5 -o second.xlsx

    Parameters
    ----------
    runs
        How many to add. By default a few more than the purpose needs.
    purpose
        By default lack of fit, if the model has no curvature or fails its test.
    minimize
        The optimum is a minimum.
    """

    options = given(
        runs=runs,
        purpose=purpose and keyword(purpose),
        minimize=minimize or None,
        constraints=constraint or None,
    )

    def add(study: "rsm.Study", seed: int) -> "rsm.Design":
        analysis = study.analyze(responses=out.source.response or None, progress=progress())
        if options or out.source.response:
            return analysis.more_runs(rng=seed, **options)
        if (step := analysis.next_step).design is None:
            raise RSMError("No runs are advised. ", step.reason, " To add some, give --runs.")
        return step.design

    out.extend(file, add, searched=bool(options or out.source.response), changed=fitting.applied)
