"""Reading what was typed, so that each fault is laid at its own field."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from rsm.core.errors import RSMError
from rsm.core.factors.kinds import Categorical, Component, Continuous, Discrete, Factor
from rsm.core.models.nonlinear import Nonlinear
from rsm.core.wording import plain
from rsm.family.kinds import Binomial, Gamma, Poisson
from rsm.sheets.tables.cells import cell_text, fold, numeral
from rsm.study.data import Setting
from rsm.study.response import Response


class BadEntries(Exception):
    """What is wrong, by the name of the field."""

    def __init__(self, faults: Mapping[str, str]) -> None:
        self.faults = faults


def as_number(text: str) -> float:
    """A number with either decimal mark."""
    if (found := numeral(text.strip())) is None:
        raise RSMError(f"“{text:.40}” is not a number." if text.strip() else "Enter a number.")
    if found.ambiguous and found.mark == ",":
        whole, decimal = text.replace(",", ""), text.replace(",", ".")
        raise RSMError(f"“{text}” can be read in two ways. Type {whole} or {decimal}.")
    return found.value


def as_setting(factor: Factor, text: str) -> Setting:
    """A level or a number that the factor can take."""
    if not isinstance(factor, Categorical):
        factor.encode([value := as_number(text)])
        return value
    for spelled in (cell_text, fold):
        for level in factor.levels:
            if spelled(level) == spelled(text.strip()):
                return level
    raise RSMError(f"Type one of {', '.join(map(cell_text, factor.levels))}.")


class Form:
    """The fields whose names start with a prefix. A fault in one raises `BadEntries`."""

    def __init__(self, values: Mapping[str, str], prefix: str = "") -> None:
        self.values, self.prefix = values, prefix

    def __getitem__(self, name: str) -> str:
        return self.values.get(self.prefix + name, "").strip()

    @contextmanager
    def at(self, name: str) -> Iterator[None]:
        """Lay any refusal at this field."""
        try:
            yield
        except RSMError as error:
            raise BadEntries({self.prefix + name: plain(error.note)}) from None

    def number(self, name: str, *, needed: bool = False) -> Any:
        """A number, or None for a blank that is allowed."""
        with self.at(name):
            return as_number(self[name]) if self[name] or needed else None

    def count(self, name: str, least: int = 1, most: int = 10**9) -> int | None:
        """A whole number, or None for a blank."""
        with self.at(name):
            if (value := self.number(name)) is not None and (value % 1 or value < least):
                raise RSMError(f"Enter a whole number, at least {least}.")
            if value is not None and value > most:
                raise RSMError(f"Enter at most {most:,}.")
        return None if value is None else int(value)

    def lines(self, name: str) -> tuple[str, ...]:
        """The lines that are not blank."""
        return tuple(filter(None, map(str.strip, self[name].splitlines())))

    def rows(self, letter: str) -> list["Form"]:
        """The numbered groups of fields, such as ``f0-`` and ``f1-``."""
        found = (re.match(rf"{letter}\d{{1,4}}-", name) for name in self.values)
        return [Form(self.values, each) for each in dict.fromkeys(m[0] for m in found if m)]


def read_factor(row: Form, total: float) -> Factor:
    """The factor in a row of the plan. `total` is what a mixture adds up to."""
    name, kind = row["name"], row["kind"]
    role: Any = row["role"] if row["role"] in ("noise", "covariate") else "control"
    with row.at("name"):
        if not name:
            raise RSMError("Give this factor a name.")
        Continuous(name, 0, 1)  # checks the name
    options: dict[str, Any] = {"role": role, "unit": row["unit"]}
    if kind in ("categorical", "discrete"):
        texts = row["levels"].split(";" if ";" in row["levels"] else ",")
        levels = [each.strip() for each in texts if each.strip()]
        with row.at("levels"):
            if kind == "categorical":
                return Categorical(name, levels, role=role)
            return Discrete(name, list(map(as_number, levels)), **options)
    low, high = (row.number(end, needed=kind != "component") for end in ("low", "high"))
    with row.at("high"):
        if kind == "component":
            high = total if high is None else high
            factor: Continuous | Component = Component(name, low or 0, high, total=total, **options)
        else:
            scale: Any = "log" if kind == "log" else "linear"
            factor = Continuous(name, low, high, scale=scale, **options)
    with row.at("step"):
        return replace(factor, step=row.number("step"))


def factor_fields(factor: Factor) -> dict[str, str]:
    """What `read_factor` would make this factor from."""
    levels = [
        cell_text(each) for each in vars(factor).get("levels", vars(factor).get("values", ()))
    ]
    plain_kind = type(factor).__name__.lower()
    return {
        **{k: cell_text(v) for k, v in vars(factor).items() if isinstance(v, str | float)},
        "kind": "log" if factor.is_log and not levels else plain_kind,
        "levels": ("; " if "," in "".join(levels) else ", ").join(levels),
    }


def read_response(row: Form, old: Response | None = None) -> Response:
    """The response in a row of the plan, or an old one with the row's goal and kind."""
    with row.at("name"):
        if not (old or row["name"]):
            raise RSMError("Give this response a name.")
        response = old or Response(row["name"])
    goal: Any = (
        row.number("target", needed=True) if row["goal"] == "target" else row["goal"] or None
    )
    with row.at("high" if row["high"] else "low" if row["low"] else "goal"):
        enough = row.number("enough") if isinstance(goal, str) else None
        limits = {end: row.number(end) for end in ("low", "high")}
        response = replace(response, unit=row["unit"], goal=goal, enough=enough, **limits)
    with row.at("importance"):
        importance = row.number("importance")
        response = replace(response, importance=1.0 if importance is None else importance)
    if (kind := row["kind"]) == "cost":
        with row.at("expression"):
            if not row["expression"]:
                raise RSMError(
                    "Write how it follows from the factors, as in 2 * time + 0.1 * temp."
                )
        return replace(response, expression=row["expression"])
    if old is not None and kind == response_fields(old)["kind"]:
        return response
    with row.at("trials" if kind == "binomial" else "kind"):
        if kind == "binomial":
            if (trials := row.count("trials")) is None:
                raise RSMError("Enter how many parts are tried in a run. Each run can differ.")
            return replace(response, family=Binomial(trials))
        if kind in ("poisson", "gamma"):
            family = Poisson(row.number("exposure")) if kind == "poisson" else Gamma()
            return replace(response, family=family)
        return replace(response, family=None, readings=row.count("readings", most=100) or 1)


def read_equation(form: Form) -> Nonlinear:
    """An equation with its guesses, each a line such as ``k = 2`` or ``k = 1 to 5``."""
    guess: dict[str, Any] = {}
    with form.at("guess"):
        for name, _, text in (line.partition("=") for line in form.lines("guess")):
            first, *others = map(as_number, text.split(" to ", 1))
            guess[name.strip()] = (first, *others) if others else first
    with form.at("equation"):
        return Nonlinear(form["equation"], guess or None)


def equation_fields(model: Nonlinear) -> dict[str, str]:
    """What `read_equation` would make this from."""
    ends = {k: v if isinstance(v, tuple) else (v,) for k, v in (model.guess or {}).items()}
    lines = (f"{name} = {' to '.join(map(cell_text, each))}" for name, each in ends.items())
    return {"equation": str(model), "guess": "\n".join(lines)}


def response_fields(response: Response) -> dict[str, str]:
    """What `read_response` would make this response from."""
    fields = {
        k: cell_text(v) for k, v in response.stated.items() if isinstance(v, str | float | int)
    }
    if not isinstance(response.goal, str | None):
        fields |= {"goal": "target", "target": fields["goal"]}
    if isinstance(response.model, Nonlinear):
        fields |= equation_fields(response.model)
    family = type(response.family).__name__.lower() if response.family else ""
    size = getattr(response.family, "size", None)
    if isinstance(size, int | float):
        fields["trials" if family == "binomial" else "exposure"] = cell_text(size)
    return fields | {"name": response.name, "kind": "cost" if response.expression else family}
