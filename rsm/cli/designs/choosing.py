"""The kinds of ``rsm design`` that are made to measure."""
# ruff: noqa: B008

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import rsm
from rsm.cli.designs.searching import Effort, HardToChange, Search
from rsm.cli.evaluate import Matrix
from rsm.cli.goals import Vary, read_vary
from rsm.cli.options import (
    Constraints,
    Count,
    Counts,
    File,
    Flag,
    MaybeCount,
    Model,
    Number,
    Reading,
    Region,
    VarianceRatio,
    given,
    read_region,
    repeated,
)
from rsm.cli.printing import described, progress, say
from rsm.cli.responses import Equations, Guessing
from rsm.cli.run_sheets import NewSheet
from rsm.cli.saving import require_other_file
from rsm.cli.syntax import counts, keyword, named_numbers, number_or_name

Effect = Annotated[Number, Parameter(help="How much a term changes the response, low to high.")]
Sigma = Annotated[Number, Parameter(help="The standard deviation of a run.")]


def plan_study(
    *,
    max_runs: MaybeCount = None,
    model: Model = None,
    constraint: Constraints = (),
    blocks: MaybeCount = None,
    hard_to_change: HardToChange = (),
    whole_plots: MaybeCount = None,
    vary: Vary = (),
    equations: Equations = Equations(),
    guessing: Guessing = Guessing(),
    out: NewSheet = NewSheet(),
) -> None:
    """Begin a study: the recommended first round, with its goals and its budget.

    For example:

      rsm design study -f time=80:90 -f temp=170:180 --maximize yield \\
          --within impurity=:0.7 --max-runs 30 -o runs.xlsx

    Parameters
    ----------
    max_runs
        The budget for all rounds, so the first leaves room for later ones.
    blocks
        How many days or batches the first round needs.
    whole_plots
        How many times the hard-to-change factors are set. By default enough to test them.
    """
    seed = out.prepare()
    models: dict[str | None, Any] = {**equations.models()}
    if model and keyword(model) == "gaussian_process":
        models, model = {None: rsm.GaussianProcess(), **models}, None
    responses = [
        r if r.expression else replace(r, model=models.get(r.name, models.get(None)))
        for r in out.responses(more=filter(None, models))
    ]
    choices = given(max_runs=max_runs, vary=read_vary(vary))
    options = given(model=model, prior=guessing.read(), constraints=constraint, progress=progress())
    options |= given(blocks=blocks, whole_plots=whole_plots)
    begun = rsm.Study.plan(
        out.study.planned(),
        responses,
        hard_to_change=hard_to_change,
        rng=seed,
        **options,
        **choices,
    )
    out.hand_over(begun.design, seed, searched=True, responses=begun.responses, choices=choices)


def optimal(
    *,
    runs: Count,
    augment: File = None,
    new_block: Flag = False,
    search: Search = Search(),
    out: NewSheet = NewSheet(),
) -> None:
    """The best design for any model, budget and region.

    Ctrl-C stops the search and keeps the best design so far. For example:

      rsm design optimal -f time=10:60:5 -f temp=200:280:5 --runs 12 \\
          --criterion I --constraint 'temp + 2*time <= 350' --seed 1

    Parameters
    ----------
    runs
        The number of runs, counting those in --augment.
    augment
        A table of runs to keep, with any results.
    new_block
        Put the runs that are added in a block of their own.
    """
    require_other_file(out.output, augment, search.candidates, search.units)
    factors = out.study.planned()
    seed, kept = out.prepare(), None
    if augment:
        earlier, kept = Matrix().opened(augment, Reading(), factors)
        kept = replace(kept, design=kept.design or earlier)
    responses: Sequence[rsm.Response] = [] if search.guessing == Guessing() else out.responses()
    options = search.options(factors, responses)
    design = rsm.optimal_design(
        factors, runs, rng=seed, **options, **given(augment=kept, new_block=new_block)
    )
    if responses:
        from rsm.study.plans.first_round import with_parts

        design, responses = with_parts(design, responses, options.get("prior"))
    out.hand_over(design, seed, searched=True, made=kept, responses=responses)


def budget(
    *,
    budget: Number,
    cost: Annotated[str, Parameter(metavar="TEXT")] = "1",
    change_cost: Annotated[tuple[str, ...], repeated("NAME=X")] = (),
    max_runs: MaybeCount = None,
    model: Model = None,
    criterion: Literal["D", "I", "A"] = "D",
    region: Region = None,
    constraint: Constraints = (),
    variance_ratio: VarianceRatio = None,
    effort: Effort = 1.0,
    out: NewSheet = NewSheet(),
) -> None:
    """The best design for a sum of money or of time, with any number of runs.

    For example:

      rsm design budget -f time=10:60 -f temp=200:280 --budget 600 \\
          --cost '10 + 0.5*time' --change-cost temp=30

    Parameters
    ----------
    budget
        In any unit that the costs share.
    cost
        Of one run: a number, or arithmetic on the factors.
    change_cost
        Of setting a factor anew. The run sheet then keeps the runs in order.
    """
    options = given(
        model=model,
        cost=number_or_name(cost),
        change_costs=named_numbers("--change-cost", change_cost) or None,
        max_runs=max_runs,
        region=read_region(region),
        constraints=constraint,
        variance_ratio=variance_ratio,
        progress=progress(),
    )
    out.search(rsm.budget_design, budget=budget, criterion=criterion, effort=effort, **options)


def recommend(
    *,
    max_runs: MaybeCount = None,
    model: Model = None,
    purpose: Literal["screen", "optimize"] | None = None,
    constraint: Constraints = (),
    effect: Effect = 2.0,
    sigma: Sigma = 1.0,
    effort: Effort = 1.0,
    out: NewSheet = NewSheet(),
) -> None:
    """Rank the designs that fit a budget, and take the best.

    The ranking and its reasons go to standard error. For example:

      rsm design recommend -f time=80:90 -f temp=170:180 --max-runs 12

    Parameters
    ----------
    max_runs
        The most runs that can be afforded.
    purpose
        By default screen, for many factors or few runs.
    """
    seed = out.prepare()
    options = given(model=model, max_runs=max_runs, constraints=constraint, effort=effort)
    options |= given(purpose=purpose, progress=progress())
    advice = rsm.recommend(out.study.planned(), effect=effect, sigma=sigma, **options)
    out.hand_over(advice.design, seed, searched=False, ranking=advice.table, reasons=advice.reasons)
    if not out.json:
        say(f"\n{described(advice)}")


def fewest_runs(
    *,
    effect: Effect,
    sigma: Sigma = 1.0,
    power: Number = 0.8,
    alpha: Number = 0.05,
    max_runs: MaybeCount = None,
    model: Model = None,
    constraint: Constraints = (),
    hard_to_change: HardToChange = (),
    plot_size: MaybeCount = None,
    variance_ratio: VarianceRatio = None,
    effort: Effort = 1.0,
    out: NewSheet = NewSheet(),
) -> None:
    """The smallest design that is likely to detect an effect.

    For example:

      rsm design fewest-runs -k 3 --model linear --effect 3 --sigma 1.5

    Parameters
    ----------
    power
        The chance of detection that every term must reach.
    alpha
        The level of the tests.
    max_runs
        Give up past this size.
    plot_size
        The runs in each whole plot.
    """
    test = {"effect": effect, "sigma": sigma, "power": power, "alpha": alpha}
    plots = given(hard_to_change=hard_to_change, plot_size=plot_size, variance_ratio=variance_ratio)
    options = given(model=model, max_runs=max_runs, constraints=constraint, effort=effort)
    out.deliver(rsm.fewest_runs, progress=progress(), **test, **plots, **options)


def table(
    file: Annotated[str, Parameter(metavar="FILE")],
    *,
    from_coded: Flag = False,
    blocks: Counts = None,
    model: Annotated[str | None, Parameter(metavar="MODEL")] = None,
    reading: Reading = Reading(),
    out: NewSheet = NewSheet(),
) -> None:
    """The runs in a table of your own, divided into blocks if you wish.

    For example:

      rsm design table coded.csv --from-coded -f time=80:90 -f temp=170:180 \\
          --blocks 2 --response yield -o own.xlsx

    Parameters
    ----------
    file
        A table of settings; - is standard input.
    from_coded
        The table is in coded units.
    blocks
        How many blocks, or the size of each.
    model
        What the blocks must disturb the least. By default the largest that fits.
    """
    require_other_file(out.output, file)
    seed = out.prepare()
    matrix = Matrix(**vars(out.study), coded=from_coded, response=(*out.response, *out.aims()))
    design, made = matrix.opened(file, reading)
    if not (out.study.factor or out.study.factors or matrix.response or made.design):
        from rsm.study.files.settings import require_no_results

        require_no_results(design)
    if (sizes := counts("--blocks", blocks)) is not None:
        design = rsm.assign_blocks(design, sizes, model)
    out.hand_over(design, seed, searched=False, made=made)
