"""``rsm evaluate``: what a design can tell you, before it is run."""
# ruff: noqa: B008

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import rsm
from rsm.cli.options import (
    Column,
    Constraints,
    FactorOptions,
    Flag,
    MaybeNumber,
    Model,
    Names,
    Reading,
    Region,
    VarianceRatio,
    given,
    panel,
    read_region,
)
from rsm.cli.printing import Part, by_name, print_json, print_parts
from rsm.cli.responses import Counting, Equations, Guessing
from rsm.cli.saving import Saving
from rsm.core.errors import RSMError
from rsm.core.factors.kinds import Factor
from rsm.core.notes import quietly


@panel("Factors", 1)
@dataclass(frozen=True)
class Matrix(FactorOptions):
    coded: Flag = False
    """The table is in coded units."""

    block: Column = None
    """By default a column named so."""

    whole_plot: Column = None
    """By default a column named so."""

    response: Annotated[Names, Parameter(alias="-r")] = ()
    """A column that is not a factor."""

    constraint: Constraints = ()

    def opened(
        self, path: str, reading: Reading, known: Sequence[Factor] = ()
    ) -> "tuple[rsm.Design, rsm.Sheet]":
        """The design in a file, and all that the file holds."""
        from rsm.study.files.settings import design_of

        factors, groups = (
            [*known, *self.read()],
            given(blocks=self.block, whole_plots=self.whole_plot),
        )
        named = None if self.coded else factors or None
        sheet = rsm.read_sheet(**reading.arguments(path), factors=named, columns=groups.values())
        name = "Standard input" if path == "-" else Path(path).name
        design = design_of(sheet, name, factors, groups, self.response, coded=self.coded)
        return design.replace(constraints=self.constraint), sheet


@panel("More to show", 2)
@dataclass(frozen=True)
class MoreScores:
    power: Flag = False
    """The chance that each term's test detects an effect."""

    effect: MaybeNumber = None
    """For --power: how much a term changes the response; by default 2."""

    sigma: MaybeNumber = None
    """For --power: the standard deviation of a run; by default 1."""

    alpha: MaybeNumber = None
    """For --power: the level of the tests; by default 0.05."""

    aliases: Flag = False
    """Alias chains, and the bias from terms that the model leaves out."""

    omitted: Annotated[str | None, Parameter(metavar="MODEL")] = None
    """For --aliases: the model that may be the truth."""

    versus_optimum: Flag = False
    """Each criterion in percent of the best that any design can reach."""

    correlation: Flag = False
    """The correlations of the coefficients."""

    @property
    def test(self) -> dict[str, Any]:
        """The arguments of `rsm.power` that were given."""
        return given(effect=self.effect, sigma=self.sigma, alpha=self.alpha)

    def parts(self, scores: Any, guessed: dict[str, Any]) -> Iterator[Part]:
        """Each part that is wanted. `guessed` has any family and prior."""
        import pandas as pd

        design, model = scores.design, scores.model
        if self.versus_optimum and not hasattr(scores, "versus_optimum"):
            raise RSMError("--versus-optimum takes no family and no equation. Leave it out.")
        if model is None and (self.power or self.test or self.aliases or self.omitted):
            raise RSMError("--power and --aliases are for a model with terms, not an equation.")
        parts: int | str
        counts = "family" in guessed and not isinstance(guessed["family"], rsm.family.Gamma)
        if counts and getattr(guessed.get("prior"), "matters", None):
            try:
                parts = rsm.parts_per_run(design, model, **guessed, **self.test)
            except RSMError as error:  # the scores still stand
                parts = error.note
            yield Part(
                "parts_per_run", parts, "Parts or exposure for each run, for a power of 80%:"
            )
        if self.power or self.test:
            test: dict[str, Any] = {"sigma": 1, "alpha": 0.05} | self.test
            heading = f"Power, at sigma {test['sigma']:g} and level {test['alpha']:g}:"
            yield Part("power", rsm.power(design, model, **test, **guessed), heading)
        if self.aliases or self.omitted:
            yield from _aliasing(design, model, self.omitted)
        if self.versus_optimum:
            heading = "Percent of the best approximate design:"
            yield Part("versus_optimum", pd.Series(dict(scores.versus_optimum)), heading)
        if self.correlation:
            yield Part(
                "correlation", scores.correlation.round(12), "Correlations of the estimates:"
            )


def evaluate(
    *files: Annotated[str, Parameter(name="FILE", required=True)],
    model: Model = None,
    region: Region = None,
    variance_ratio: VarianceRatio = None,
    matrix: Matrix = Matrix(),
    extras: MoreScores = MoreScores(),
    counting: Counting = Counting(),
    equations: Equations = Equations(),
    guessing: Guessing = Guessing(),
    reading: Reading = Reading(),
    out: Saving = Saving(),
) -> None:
    """Score a design by A, D, E, G and I, or compare several.

    For example:

      rsm evaluate runs.xlsx --power --aliases --report design.html
      rsm evaluate data.csv -f time=80:90 -f temp=170:180 --region sphere

    Parameters
    ----------
    files
        A run sheet, or a table of settings; - is standard input.
    """
    from rsm.study.plans.scored_model import default_model, naming_the_option

    out.prepare(*files, reading.plan, out.config)
    designs = {path: matrix.opened(path, reading)[0] for path in files}
    if variance_ratio is not None:
        if all(each.whole_plots is None for each in designs.values()):
            raise rsm.RSMError("--variance-ratio applies to whole plots, and no design has any.")
        designs = {k: each.replace(variance_ratio=variance_ratio) for k, each in designs.items()}
    first, chosen = designs[files[0]], equations.model(model)
    guessed = given(family=counting.of(None).get("family"), prior=guessing.read())
    if "prior" in guessed and "family" not in guessed and files[0] != "-":
        with suppress(RSMError), quietly():  # a run sheet may remember one
            study = rsm.Study.open(**reading.arguments(files[0]))
            guessed |= given(family=next((r.family for r in study.measured if r.family), None))
    with naming_the_option(chosen):
        chosen = chosen or (None if first.formula else first.model) or default_model(first)
        if len(designs) > 1:
            _compare(designs, chosen, read_region(region), guessed, extras, out)
        else:
            scores = rsm.evaluate(first, chosen, region=read_region(region), **guessed)
            _score(scores, guessed, extras, out)


def _score(scores: Any, guessed: dict[str, Any], extras: MoreScores, out: Saving) -> None:
    if (out.report or out.plots) and not isinstance(scores, rsm.Evaluation):
        raise RSMError("--report and --plots take no family and no equation. Leave them out.")
    parts = list(extras.parts(scores, guessed))
    out.write_report(scores)
    if out.plots is not None:
        out.save_plots(rsm.plot.design_figures(scores).items())
    if out.json:
        from rsm.cli.records import record

        print_json(record(scores) | by_name(parts))
    else:
        print_parts([Part("scores", scores), *parts])


def _compare(
    designs: dict[str, Any],
    model: Any,
    region: Any,
    guessed: dict[str, Any],
    extras: MoreScores,
    out: Saving,
) -> None:
    if out.report or extras.versus_optimum or extras.correlation:
        raise RSMError("--report, --versus-optimum and --correlation take one design at a time.")
    table = rsm.compare(
        designs, model, region=region, omitted=extras.omitted, **extras.test, **guessed
    )
    if out.plots is not None:
        from matplotlib.figure import Figure

        drawn = rsm.plot.fraction_of_design_space(designs, model, region=region, ax=Figure())
        out.save_plots([("fraction_of_design_space", drawn.figure)])
    if out.json:
        print_json({"designs": table})
    else:
        print_parts([Part("designs", table.round(12))])


def _aliasing(design: "rsm.Design", model: Any, omitted: str | None) -> Iterator[Part]:
    """Chains say all there is to say of a regular fraction. Other designs need the matrix."""
    try:
        chains = rsm.aliases(design)
    except RSMError:
        chains = None
    if chains:
        yield Part("aliases", chains)
    off_center = design.coded.any(axis=1).sum()
    if omitted or not chains or not chains.regular or off_center > len(chains.design):
        heading = "Alias matrix: how much of each omitted term (column) is in each estimate (row)."
        yield Part("alias_matrix", rsm.alias_matrix(design, model, omitted).round(12), heading)
