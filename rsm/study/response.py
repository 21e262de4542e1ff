"""What is measured, what is wanted of it, and how it is to be fitted."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal, get_args

from rsm.core.errors import (
    RSMError,
    require_choice,
    require_count,
    require_number,
    require_probability,
)
from rsm.core.models.nonlinear import Nonlinear
from rsm.core.models.process import GaussianProcess
from rsm.core.notes import option
from rsm.family.kinds import Binomial, FamilyLike, Poisson, as_family
from rsm.noise.kinds import Noise

Aim = Literal["maximize", "minimize"]
Selection = Literal["average", "forward", "subsets"]
Reduction = Literal["p_value", "aicc", "press"]

SPREAD = " log sd"
"""What follows a response's name, to name the spread of its readings."""

_LEAST_SQUARES = ("weights", "sigma", "noise", "method")
_NOT_IN_SELECTION = ("huber", "quantile", "sigma", "noise", "method", "std_errors", "reduce")


@dataclass(frozen=True, repr=False)
class Response:
    """A response of a `Study`.

    Parameters
    ----------
    name : str
    unit : str, optional
    goal : {"maximize", "minimize"} or float, optional
        A number is a target.
    low, high : float, optional
        Specifications, which new runs are to meet.
    enough : float, optional
        Where a response to maximize or minimize has no more to gain.
    importance, shape : float
        Its goal's share among several, and the exponent of its desirability.
    readings : int
        How many times each run is measured. With more than one, the sheet has a column for
        each, and their mean is the response. Their spread is analyzed too, as ``"NAME log sd"``,
        and a `Response` of that name can give it a goal.
    expression : str, optional
        Arithmetic on the factors, for a response that is not measured, such as a cost.
    model : str, Nonlinear or GaussianProcess, optional
        By default the one that the runs were planned for, or else the fullest that suits them.
    family : optional
        As in `rsm.fit`. Goals and specifications are then on the share of passes, or on the
        count per unit of exposure. A named column of trials or exposure is put on the sheet.
    transform, weights, sigma, noise, method, std_errors : optional
        As in `rsm.fit`, with columns given by name.
    huber : bool
        Fit by `rsm.fit_huber`.
    quantile : float, optional
        Fit by `rsm.fit_quantile`; 0.5 gives least absolute deviations.
    select : {"average", "forward", "subsets"}, optional
        Fit by `rsm.select_model`, as is done anyway where the model cannot be fitted whole.
    reduce : {"p_value", "aicc", "press"}, optional
        Drop idle terms by `rsm.reduce_model`.
    keep : sequence of str
        Terms that selection or reduction may not drop.

    Examples
    --------
    >>> Response("impurity", unit="%", high=0.7)
    Response('impurity', unit='%', high=0.7)
    """

    name: str
    _: KW_ONLY
    unit: str | None = None
    goal: Aim | float | None = None
    low: float | None = None
    high: float | None = None
    enough: float | None = None
    importance: float = 1.0
    shape: float = 1.0
    readings: int = 1
    expression: str | None = None
    model: str | Nonlinear | GaussianProcess | None = None
    family: FamilyLike = None
    transform: str | float | None = None
    weights: str | None = None
    sigma: str | float | None = None
    noise: tuple[Noise, ...] | None = None
    method: Literal["reml", "ml"] | None = None
    std_errors: str | None = None
    huber: bool = False
    quantile: float | None = None
    select: Selection | None = None
    reduce: Reduction | None = None
    keep: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise RSMError(f"A response is named by text, not {self.name!r}.")
        noise, keep = self.noise, self.keep
        vars(self).update(
            unit=self.unit or None,
            family=as_family(self.family),
            readings=require_count("readings", self.readings, least=1),
            noise=(noise,) if isinstance(noise, Noise) else noise if noise is None else (*noise,),
            keep=(keep,) if isinstance(keep, str) else tuple(keep),
        )
        self._check_goal()
        self._check_fit()

    def _check_goal(self) -> None:
        if isinstance(self.goal, str):
            require_choice("goal", self.goal, ("maximize", "minimize"))
        elif self.enough is not None:
            raise RSMError(option("enough"), " is for a response to maximize or to minimize.")
        for name in ("importance", "shape"):
            require_number(name, getattr(self, name), above=0)
        ideal = "enough" if isinstance(self.goal, str) else "goal"
        stated = {
            name: require_number(f"{name}, for {self.name!r},", value)
            for name in ("low", ideal, "high")
            if (value := getattr(self, name)) is not None
        }
        vars(self).update(stated)
        if isinstance(self.family, Binomial) and any(not 0 <= x <= 1 for x in stated.values()):
            raise RSMError(f"State the limits of {self.name!r} as shares of the trials: 0 to 1.")
        if list(stated.values()) != sorted(set(stated.values())):
            order = " < ".join(stated).replace("goal", "target")
            values = ", ".join(f"{value:g}" for value in stated.values())
            raise RSMError(f"{self.name!r} needs {order}, but they are {values}.")

    def _check_fit(self) -> None:
        if self.quantile is not None:
            require_probability("quantile", self.quantile)
        if self.select is not None:
            require_choice("select", self.select, get_args(Selection))
        if self.reduce is not None:
            require_choice("reduce", self.reduce, get_args(Reduction))
        rivals = {
            "huber": ("quantile", *_LEAST_SQUARES),
            "quantile": _LEAST_SQUARES,
            "select": _NOT_IN_SELECTION,
            "family": ("transform", "weights", "sigma", "huber", "quantile", "readings"),
        }
        stated = self.stated
        for name, others in rivals.items():
            if name in stated and (clash := [each for each in others if each in stated]):
                raise RSMError(
                    option(name), " cannot go with ", option(clash[0]), ". Leave one out."
                )

    @property
    def stated(self) -> dict[str, Any]:
        """The options that are not at their defaults."""
        own = {name: value for name, value in vars(self).items() if name != "name"}
        return {name: value for name, value in own.items() if value != getattr(Response, name)}

    @property
    def is_entered(self) -> bool:
        """Whether it has a column of its own, unlike an expression or the spread of readings."""
        return self.expression is None and not self.name.endswith(SPREAD)

    @property
    def can_select(self) -> bool:
        """Whether its options leave room for choosing among models."""
        has_terms = isinstance(self.model, str | None)
        return has_terms and self.stated.keys().isdisjoint(_NOT_IN_SELECTION)

    @property
    def size_column(self) -> str | None:
        """The column that holds its trials or its exposure, if one does."""
        size = getattr(self.family, "size", None)
        if size in (None, 1) or isinstance(size, str):
            return size if isinstance(size, str) else None
        return f"{self.name} {self._size_name}"

    @property
    def _size_name(self) -> str:
        return "trials" if isinstance(self.family, Binomial) else "exposure"

    @property
    def fitted_family(self) -> FamilyLike:
        """Its family, with the trials or the exposure of each run taken from their column."""
        if self.size_column is None or not isinstance(self.family, Binomial | Poisson):
            return self.family
        return replace(self.family, **{self._size_name: self.size_column})  # type: ignore[arg-type]

    @property
    def has_limits(self) -> bool:
        """Whether it has a specification."""
        return self.low is not None or self.high is not None

    @property
    def aim(self) -> str:
        """What is wanted of it, in words; empty if nothing is."""
        unit = f" {self.unit}" if self.unit else ""
        ends = {"above": self.low, "below": self.high}
        limits = " and ".join(
            f"{side} {end:g}{unit}" for side, end in ends.items() if end is not None
        )
        if self.goal is None:
            return limits and f"keep {self.name} {limits}"
        wish = f"{self.goal} {self.name}"
        if not isinstance(self.goal, str):
            wish = f"bring {self.name} to {self.goal:g}{unit}"
        return f"{wish} ({limits})" if limits else wish

    def __repr__(self) -> str:
        options = (f"{name}={value!r}" for name, value in self.stated.items())
        return f"Response({', '.join([repr(self.name), *options])})"


ResponsesLike = str | Response | Iterable[str | Response]


def as_responses(responses: ResponsesLike) -> tuple[Response, ...]:
    """Read one response or several, of which some may be only names."""
    listed = [responses] if isinstance(responses, str | Response) else list(responses)
    made = [each if isinstance(each, Response) else Response(each) for each in listed]
    if not made or len({each.name for each in made}) < len(made):
        raise RSMError("A study needs one or more responses, each with a name of its own.")
    return tuple(made)
