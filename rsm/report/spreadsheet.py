"""A fitted equation as a formula to paste into a spreadsheet."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from rsm.core.errors import RSMError
from rsm.core.expressions.steps import LEAVES
from rsm.core.factors.kinds import Categorical, Factor
from rsm.core.limits import require_within
from rsm.core.models.curve import ModelCurve
from rsm.fitting.data.families import LinkTransform
from rsm.fitting.data.transforms import (
    ArcsineTransform,
    LogitTransform,
    LogTransform,
    PowerTransform,
    Transform,
)
from rsm.fitting.nonlinear.result import NonlinearFit
from rsm.fitting.prediction.export import script_scale
from rsm.fitting.prediction.polynomial import Polynomial
from rsm.fitting.prediction.surface import SurfaceLike, as_surface

_MEANS = {
    "logit": "1/(1+EXP(-({})))",
    "probit": "NORMSDIST({})",
    "cloglog": "1-EXP(-EXP({}))",
    "log": "EXP({})",
}
# Any other function has its own name in capitals.
_OPERATIONS = {
    **{sign: f"({{}}{sign}{{}})" for sign in "+-*/^"},
    **{sign: f"N({{}}{sign}{{}})" for sign in ("<", "<=", ">", ">=")},
    **{f"arc{name}": f"A{name.upper()}({{}})" for name in ("sin", "cos", "tan")},
    "==": "N({}={})",
    "!=": "N({}<>{})",
    "negative": "(-{})",
    "log": "LN({})",
    "log1p": "LN(1+{})",
    "log2": "LOG({},2)",
    "expm1": "(EXP({})-1)",
    "floor": "INT({})",
    "ceil": "(-INT(-{}))",
    "where": "IF({all})",
    "and": "MIN({all})",
    "or": "MAX({all})",
    "not": "(1-{})",
    "count": "SUM({all})",
}
_LONGEST = 8_192  # characters in one of Excel's formulas
_FIRST_ROW = 4  # of a formula that takes a column


class Formula(NamedTuple):
    """One line for any cell, or several for a column from A4 down; and where the settings go."""

    text: str
    inputs: list[str]


def formula(fit: SurfaceLike) -> Formula:
    """The prediction from natural settings in row 2. A blank or an unknown level gives #N/A.

    It centers each setting itself, because a spreadsheet's 15 digits are too few for the
    expanded equation when a range is narrow beside its distance from zero.
    """
    from openpyxl.utils import get_column_letter

    surface = as_surface(fit)
    factors, used = surface.factors, surface.used.nonzero()[0].tolist()
    cells = {j: f"{get_column_letter(place)}2" for place, j in enumerate(used, 1)}
    inputs = [f"{factors[j].label} in {cell}" for j, cell in cells.items()]
    if isinstance(fit, NonlinearFit):
        return Formula(_of_curve(fit, cells), inputs)
    if (polynomial := surface.polynomial) is None or not (
        isinstance(surface.transform, LinkTransform) or script_scale(surface)
    ):
        raise RSMError("This kind of model has no equation to paste into a spreadsheet.")
    text = _written(polynomial, surface.transform, cells, "+".join, lambda part: part)
    if len(text) > _LONGEST:
        parts: list[str] = []

        def set_apart(part: str) -> str:
            parts.append(f"={part}")
            return f"A{_FIRST_ROW + len(parts)}"

        def add(names: list[str]) -> str:
            return f"SUM({names[0]}:{names[-1]})"

        text = "\n".join([_written(polynomial, surface.transform, cells, add, set_apart), *parts])
    return Formula(text, inputs)


def _of_curve(fit: NonlinearFit, cells: dict[int, str]) -> str:
    """A nonlinear model's own equation, with the estimates in place of its parameters."""
    factors = fit.surface.factors
    if (expression := ModelCurve.of(fit.nonlinear, factors).expression) is None:
        raise RSMError("A model that is a function has no equation to paste into a spreadsheet.")
    steps, written = expression.steps, list[str]()
    names = {name: f"({value:.15G})" for name, value in fit.parameters.items()}
    names |= {factors.names[j]: cell for j, cell in cells.items()}
    tests = {
        factor.name: dict(zip(factor.levels, _level_tests(factor, cell), strict=True))
        for j, cell in cells.items()
        if isinstance(factor := factors[j], Categorical)
    }
    for kind, *given in steps:
        if kind in LEAVES:
            text = f"({given[0]:.15G})" if kind == "number" else names.get(given[0], "")
        elif kind in ("==", "!=") and steps[given[1]][0] == "level":
            text = tests[steps[given[0]][1]][steps[given[1]][1]]
            text = text if kind == "==" else f"(1-{text})"
        else:
            parts = [written[place] for place in given]
            text = _OPERATIONS.get(kind, kind.upper() + "({all})").format(
                *parts, all=",".join(parts)
            )
        require_within("characters in a spreadsheet's formula", len(text), _LONGEST)
        written.append(text)
    sound = [
        f"({'+'.join(tests[name].values())}=1)"
        if (name := factors.names[j]) in tests
        else f"ISNUMBER({cell})"
        for j, cell in cells.items()
    ]
    return _guarded(_in_original_units(fit.surface.transform, written[-1]), sound)


def _guarded(value: str, sound: list[str]) -> str:
    return f"=IF({'*'.join(sound)},{value},NA())" if sound else f"={value}"


def _written(
    polynomial: Polynomial,
    transform: Transform | None,
    cells: dict[int, str],
    add: Callable[[list[str]], str],
    place: Callable[[str], str],
) -> str:
    """The formula, in which each term and each test for a level stands as `place` gives it."""
    factors = polynomial.model.factors
    tests = {
        j: list(map(place, _level_tests(factor, cell)))
        for j, cell in cells.items()
        if isinstance(factor := factors[j], Categorical)
    }

    def part(j: int, exponent: int) -> str:
        if j in tests:
            return f"({tests[j][exponent - 1]}-{tests[j][-1]})"
        return _coded(factors[j], cells[j]) + f"^{exponent}" * (exponent > 1)

    terms = [
        place("*".join([f"{coefficient:.15G}", *(part(*each) for each in term)]))
        for coefficient, term in zip(polynomial.coefficients, polynomial.model.entries, strict=True)
        if coefficient or not term  # a dropped term's factors may have no cells
    ]
    value = _in_original_units(transform, add(terms).replace("+-", "-"))
    given = [f"({add(tests[j])}=1)" if j in tests else f"ISNUMBER({cells[j]})" for j in cells]
    return _guarded(value, given)


def _level_tests(factor: Categorical, cell: str) -> Iterator[str]:
    """For each level, 1 if the cell holds it. Case and spacing count only between two levels."""
    texts = [
        str(int(level) if isinstance(level, float) and level.is_integer() else level)
        for level in factor.levels
    ]
    folded = [" ".join(text.lower().split()) for text in texts]
    for level, text, plain in zip(factor.levels, texts, folded, strict=True):
        typed, wanted = (
            (f"LOWER(TRIM({cell}))", plain) if folded.count(plain) == 1 else (cell, text)
        )
        wanted = wanted.replace('"', '""').replace("\n", '"&CHAR(10)&"')
        test = f'EXACT({typed},"{wanted}")'
        # As text, a number or a truth value would depend on the spreadsheet's language.
        if isinstance(level, bool):
            test = f"IF(ISLOGICAL({cell}),{cell}={text.upper()}(),{test})"
        elif isinstance(level, int | float):
            test = f"IF(ISNUMBER({cell}),{cell}={level:.15G},{test})"
        yield f"N({test})"


def _coded(factor: Factor, cell: str) -> str:
    assert not isinstance(factor, Categorical)
    center, half = factor.line
    coded = f"LN({cell})" if factor.is_log else cell
    coded = f"({coded}{-center:+.15G})" if center else coded
    return f"({coded}/{half:.15G})" if half != 1 else coded


def _in_original_units(transform: Transform | None, fitted: str) -> str:
    if isinstance(transform, LinkTransform):
        return _MEANS[transform.link].format(fitted)
    if isinstance(transform, LogitTransform):
        return f"{transform.total:.15G}/(1+EXP(-({fitted})))"
    if isinstance(transform, LogTransform):
        return f"EXP({math.log(transform.base):.15G}*({fitted})){0 - transform.shift:+.15G}"
    if isinstance(transform, ArcsineTransform):
        return f"{transform.whole:.15G}*SIN(MAX(0,MIN(PI()/2,{fitted})))^2"
    if not isinstance(transform, PowerTransform) or (power := transform.power) == 1:
        return fitted
    if not power:
        return f"EXP({fitted})"
    return f"MAX({'-' * (power < 0)}({fitted}),0)^({1 / power:.15G})"
