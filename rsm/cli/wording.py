"""Actions as someone at the command line would type them."""

import shlex
from dataclasses import is_dataclass
from functools import partial
from math import inf
from typing import Any

from rsm.core.notes import Action, as_note

_DESIGNS = (
    "box_behnken central_composite definitive_screening doehlert extreme_vertices fewest_runs "
    "fractional_factorial full_factorial plackett_burman recommend simplex_centroid "
    "simplex_lattice small_composite space_filling taguchi "
    "crossed_array crossover fewest_replicates latin_square row_column"
)
_CALLS = {name: f"rsm design {name.replace('_', '-')}" for name in _DESIGNS.split()} | {
    "Categorical": "--factor NAME=A,B",
    "Component": "--factor NAME=LOW:HIGH:mixture",
    "Continuous": "--factor NAME=LOW:HIGH",
    "Design.from_natural": "natural units, without --coded",
    "Discrete": "--factor NAME=X,X",
    "Guess": "--now X --matters X",
    "Maximize": "--maximize",
    "Minimize": "--minimize",
    "Target": "--target",
    "Within": "--within NAME=LOW:HIGH",
    "add_axial": "rsm augment axial",
    "alias_matrix": "--aliases",
    "assign_blocks": "rsm design table --blocks",
    "box_cox": "--box-cox",
    "budget_design": "rsm design budget",
    "check.skipped": "--json",
    "compare": "rsm evaluate",
    "confirm": "--confirm",
    "fit": "rsm analyze (without --huber, --quantile or --select)",
    "evaluate": "rsm evaluate",
    "fit.check": "--check",
    "fit.coefficients": "--json",
    "fit.derived": "--derive",
    "fit.predict": "--at",
    "fit.shares": "--json",
    "fit.noise_parameters": "--json",
    "fit_huber": "--huber",
    "fit_quantile": "--lad",
    "fold_over": "rsm augment foldover",
    "incomplete_blocks": "rsm design blocks",
    "means": "--means",
    "lenth": "--lenth",
    "next_runs": "rsm augment next",
    "optimal_design": "rsm design optimal",
    "optimize": "--maximize or --minimize",
    "pareto_front": "--pareto",
    "parts_per_run": "rsm evaluate --now X --matters X",
    "randomized_blocks": "rsm design blocks",
    "reduce_model": "--reduce p-value",
    "select_model": "--select",
    "steepest_path": "--ascent",
}
_FLAGS = {
    "block": "--in-block",
    "change_costs": "--change-cost",
    "covariates": "--covariate",
    "constraints": "--constraint",
    "columns": "--report-column",
    "enough": "--maximize NAME=LOW:HIGH",
    "factors": "--factor",
    "generators": "--generator",
    "minimize": "--descent",
    "responses": "--response",
}
_CHOICES = (
    ("blocks", False, "--ignore-blocks"),
    ("noise", (), "--noise none"),
    ("plan", False, "--no-plan"),
    ("scale", "log", "--factor NAME=LOW:HIGH:log"),
    ("probability", None, "--probability limit"),
)
_PYTHON_ONLY = {
    "ax",
    "axes",
    "goal",
    "groupings",
    "level",
    "n",
    "optimum",
    "progress",
    "rounding",
    "run",
    "scaled",
    "terms",
}
_NOISES = {"AR1": "ar1", "ByGroup": "by-group", "RandomGroups": "random"}
_BY_RESPONSE = {
    "model",
    "transform",
    "std_errors",
    "family",
    "equation",
    "trials",
    "exposure",
    "link",
    "dispersion",
}


def worded(text: str, response: str | None = None, file: str = "FILE") -> str:
    """A note for the command line. With `response`, its options are for that response alone.

    Examples
    --------
    >>> from rsm.core.notes import Note, option
    >>> worded(Note("'blocks=3' cannot be split. Use ", option("blocks", 2), "."))
    "'blocks=3' cannot be split. Use --blocks 2."
    """
    return as_note(text).worded(partial(as_typed, response=response, file=file))


def as_typed(action: Action, response: str | None = None, file: str = "FILE") -> str:
    """The command and options that carry out an action."""
    function, options = action.function, dict(action.options)
    if function == "study.leave_out":
        return _option("leave_out", ",".join(map(str, options["runs"])), None)
    if function == "study.widen" and isinstance(ranges := options.get("ranges"), dict):
        spans = {name: _span(tuple(ends)) for name, ends in ranges.items()}
        return f"rsm augment widen {file} {_option('to', spans, None)} --save"
    if function in ("Guess", "Within"):
        return _CALLS[function]
    if function == "optimal_design" and options.pop("augment", None):
        words = ["rsm augment optimal"]
    elif function in _CALLS:
        words = [_CALLS[function]]
    elif function is None and not options.keys() & _PYTHON_ONLY:
        words = []
    else:
        return f"{action} (in Python)"
    given = {name: each for name, each in options.items() if each is not None or not function}
    return " ".join(words + [_option(name, each, response) for name, each in given.items()])


def _option(name: str, value: object, response: str | None) -> str:
    for known, choice, words in _CHOICES:
        if name == known and type(value) is type(choice) and value == choice:
            return words
    if (spelled := _as_options(name, value)) is not None:
        return " ".join(_option(key, each, response) for key, each in spelled.items())
    flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
    if value is ... or value is True:
        return flag
    if isinstance(value, dict):
        value = [f"{key}={each}" for key, each in value.items()]
    values = value if isinstance(value, list | tuple) else ["none" if value is None else value]
    whose = f"{response}=" if response and name in _BY_RESPONSE else ""
    texts = map(_noise if name == "noise" else str, values)
    return " ".join(f"{flag} {shlex.quote(whose + text)}" for text in texts)


def _as_options(name: str, value: Any) -> dict[str, Any] | None:
    """The plain options that an object stands for."""
    kind = type(value).__name__
    if kind == "GaussianProcess":
        return {name: "gaussian-process"}
    if kind == "Nonlinear":
        ranges = {
            key: {k: _span(each) for k, each in dict(getattr(value, key) or {}).items()}
            for key in ("guess", "bounds", "by")
        }
        return {"equation": str(value)} | {key: each for key, each in ranges.items() if each}
    if name == "family" and is_dataclass(value):
        own = {k: each for k, each in vars(value).items() if each != getattr(type(value), k)}
        return {name: kind.lower()} | {k: each for k, each in own.items() if k != "bias_reduced"}
    return {"now": value} if name == "prior" and isinstance(value, float) else None


def _span(value: object) -> str:
    ends = value if isinstance(value, tuple) else [value]
    return ":".join("" if end is None or end in (inf, -inf) else _short(end) for end in ends)


def _short(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _noise(kind: object) -> str:
    name = type(kind).__name__
    word = (
        "nested" if getattr(kind, "within", None) is not None else _NOISES.get(name, name.lower())
    )
    column = getattr(kind, "column", getattr(kind, "order", None))
    return f"{word}={column}" if isinstance(column, str) else word
