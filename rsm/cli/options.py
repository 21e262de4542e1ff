"""The options that several commands share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter, Token

import rsm
from rsm.cli.syntax import number_or_keyword
from rsm.core.errors import RSMError, warn

if TYPE_CHECKING:
    from rsm.core.factors.kinds import Factor
    from rsm.core.regions.region import RegionLike

_FACTOR = """One for each factor:
time=80:90           a range
time=80:90:0.5@min   with a dial step, a unit
dose=1:100:log       on a log scale
blades=2,3,6         a few values
oil=olive,corn       categories
rig=1,2:category     numbers as categories
water=0:0.6:mixture  a mixture's component
damp=30:70:noise     set in the lab, not in use
age=1:9:covariate    measured, never set
time                 coded, or as observed"""


def _whole(_: type, tokens: Sequence[Token]) -> int:
    # Cyclopts would round 2.6 to 3.
    try:
        return int(tokens[0].value)
    except ValueError:
        raise ValueError("It must be a whole number.") from None


@cache
def group(title: str, place: int) -> Group:
    """A title in the help, with its place among the others."""
    return Group(title, sort_key=place)


def panel(title: str, place: int) -> Parameter:
    """Make a dataclass's fields options, which the help lists under a title."""
    return Parameter(name="*", group=group(title, place))


def repeated(metavar: str, **settings: Any) -> Parameter:
    """An option that may be given several times."""
    return Parameter(metavar=metavar, show_default=False, allow_repeating=True, **settings)


Count = Annotated[int, Parameter(converter=_whole, metavar="N")]
MaybeCount = Annotated[int | None, Parameter(converter=_whole, metavar="N")]
Centers = Annotated[Count, Parameter(help="Center runs, in all.")]
Counts = Annotated[str | None, Parameter(metavar="N[,N...]")]
Number = Annotated[float, Parameter(metavar="X")]
MaybeNumber = Annotated[float | None, Parameter(metavar="X")]
Flag = Annotated[bool, Parameter(show_default=False)]
File = Annotated[str | None, Parameter(metavar="FILE")]
Column = Annotated[str | None, Parameter(metavar="COLUMN")]
Names = Annotated[tuple[str, ...], repeated("NAME")]
Seed = Annotated[MaybeCount, Parameter(alias="--rng")]
Model = Annotated[
    str | None,
    Parameter(
        metavar="MODEL",
        help="linear, interaction, quadratic (the default), cubic, or a formula such as "
        "'a + b + a:b + a^2'.",
    ),
]
Constraints = Annotated[
    tuple[str, ...],
    repeated(
        "TEXT",
        alias="--constraints",
        help="A limit in natural units, such as 'temp + 2*time <= 350'.",
    ),
]
Alpha = Annotated[
    str,
    Parameter(
        metavar="DISTANCE",
        help="Of the axial runs: a coded number, rotatable, face, spherical, orthogonal-blocks "
        "or orthogonal-squares.",
    ),
]
VarianceRatio = Annotated[
    MaybeNumber,
    Parameter(help="The variance between whole plots over that within them; by default 1."),
]
Region = Annotated[
    str | None,
    Parameter(metavar="REGION", help="cube, sphere, or the coded radius of a sphere."),
]


def given(**options: Any) -> dict[str, Any]:
    """The options that have a value, so that each default is stated once, in the library."""
    return {name: value for name, value in options.items() if value is not None}


def read_region(text: str | None) -> "RegionLike":
    """Read ``--region``."""
    region = text and number_or_keyword(text)
    return rsm.Sphere(region) if isinstance(region, float) else region


@panel("Factors", 1)
@dataclass(frozen=True)
class FactorOptions:
    factor: Annotated[tuple[str, ...], repeated("NAME=SETTINGS", alias="-f", help=_FACTOR)] = ()

    factors: Annotated[MaybeCount, Parameter(alias="-k")] = None
    """In place of --factor: this many, x1 to xk."""

    total: Number = 1.0
    """What a mixture's components add up to."""

    def read(self, *, mixture: bool = False) -> "list[Factor | str]":
        """The factors, and the names of those that have no settings."""
        from rsm.cli.factors import read_factor
        from rsm.core.factors.coding import as_factors

        if self.factor and self.factors is not None:
            raise RSMError("Give --factor for each factor or --factors for a count, not both.")
        texts = self.factor if self.factors is None else as_factors(self.factors).names
        read = [read_factor(text, self.total) for text in texts]
        # Where some factors are marked as components, the others are process factors.
        if mixture and not any(isinstance(each, rsm.Component) for each in read):
            return [read_factor(text, self.total, mixture=True) for text in texts]
        return read

    def planned(self, *, mixture: bool = False) -> "list[Factor]":
        """The factors of a new design. A name alone runs from -1 to 1."""
        if not (read := self.read(mixture=mixture)):
            raise RSMError("Name the factors, as in --factor time=80:90 --factor temp=170:180.")
        return [rsm.Continuous(each, -1, 1) if isinstance(each, str) else each for each in read]


@panel("Reading files", 8)
@dataclass(frozen=True)
class Reading:
    plan: File = None
    """The workbook or .plan.json file with the plan, if the sheet has lost it."""

    no_plan: Flag = False
    """Read a run sheet as a plain table, whatever plan it has."""

    worksheet: Annotated[str | None, Parameter(metavar="NAME")] = None
    """By default the one whose headings match best."""

    decimal: Annotated[str | None, Parameter(metavar="MARK")] = None
    """A point or a comma, where no cell shows what 1,234 means."""

    encoding: Annotated[str | None, Parameter(metavar="NAME")] = None
    """Of text that is not in UTF-8, UTF-16 or cp1252, such as cp1251 or shift_jis."""

    def arguments(self, path: str) -> dict[str, Any]:
        """Those that read the command's file; ``-`` is standard input."""
        if self.plan and self.no_plan:
            raise RSMError("--plan cannot go with --no-plan. Leave one out.")
        return {
            "path": "/dev/stdin" if path == "-" else path,
            "plan": False if self.no_plan else self.plan,
            **given(worksheet=self.worksheet, decimal=self.decimal, encoding=self.encoding),
        }


@panel("The file and its columns", 1)
@dataclass(frozen=True)
class StudyFile(Reading, FactorOptions):
    response: Annotated[Names, Parameter(alias="-r")] = ()
    """A column of results. By default those of the run sheet, or of the goals."""

    def study(
        self, path: str, responses: "Sequence[rsm.Response]" = (), columns: Sequence[str] = ()
    ) -> "rsm.Study":
        """Open the command's file."""
        study = rsm.Study.open(
            **self.arguments(path),
            factors=self.read() or None,
            responses=responses or self.response or None,
            columns=columns,
        )
        for note in study.remarks:
            warn(note)
        return study


@panel("Output", 9)
@dataclass(frozen=True)
class Common:
    overwrite: Flag = False
    """Replace a file even if it may hold results."""

    json: Flag = False
    """Print JSON."""

    config: File = None
    """Read options from a TOML file. The command line wins."""
