"""The families. Each formula is for one trial, or one unit of exposure."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, fields
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from rsm.core.arrays import Floats
from rsm.core.errors import RSMError, is_number, require_choice, require_count, require_number
from rsm.core.notes import option
from rsm.family.links import LINKS

Dispersion = Literal["auto", "pearson", 1]
_NO_EXTRA = 1 + 1e-6  # a dispersion below this would cost digits, and change nothing


class Family(ABC):
    """How a response's mean follows from the linear predictor eta, and its variance from that."""

    counts: ClassVar[bool] = True  # the responses are whole numbers, whose mean gives their spread
    bounded: ClassVar[bool] = False  # they are passes among `size` trials
    link: str
    bias_reduced: bool
    dispersion: Dispersion

    def __repr__(self) -> str:
        given = [(f.name, getattr(self, f.name), f.default) for f in fields(self)]  # type: ignore[arg-type]
        chosen = ", ".join(f"{name}={value!r}" for name, value, usual in given if value != usual)
        return f"{type(self).__name__}({chosen})"

    @property
    def size(self) -> str | float | None:
        """The trials or the exposure of each run: a column's name, a number, or None for 1."""
        return None

    def predictor(self, mean: ArrayLike) -> Floats:
        """The link: eta at each mean."""
        return LINKS[self.link].of(np.asarray(mean, dtype=float))

    def mean(self, eta: ArrayLike) -> Floats:
        """The link's inverse: a probability, a rate per unit of exposure, or a mean."""
        return LINKS[self.link].mean(self._within_reach(eta))

    def slope(self, eta: ArrayLike) -> Floats:
        """The mean's derivative by eta."""
        return LINKS[self.link].slope(self._within_reach(eta))

    def bend(self, eta: ArrayLike) -> Floats:
        """The mean's second derivative by eta, over its first."""
        return LINKS[self.link].bend(self._within_reach(eta))

    @abstractmethod
    def variance(self, mean: Floats) -> Floats:
        """The variance function: a response's variance at a dispersion of 1."""

    @abstractmethod
    def weight(self, eta: ArrayLike) -> Floats:
        """The information about eta: the slope squared, over the variance."""

    @abstractmethod
    def log_weight_slope(self, eta: ArrayLike) -> Floats:
        """The derivative by eta of the weight's log."""

    @abstractmethod
    def score(self, observed: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """The log-likelihood's derivative by eta at an observed share or rate, and the `weight`."""

    @abstractmethod
    def deviance(self, observed: Floats, eta: Floats) -> Floats:
        """Twice the log-likelihood that is lost against a perfect fit."""

    @abstractmethod
    def log_density(
        self, responses: Floats, eta: Floats, sizes: Floats, dispersions: Floats
    ) -> Floats:
        """That of whole runs. Counts with extra spread are beta-binomial or negative binomial."""

    @abstractmethod
    def tail(
        self, edge: Floats, eta: Floats, size: Floats, dispersion: Floats, side: int
    ) -> Floats:
        """The chance that a run's total is below (-1) or above (1) an edge.

        For counts the edge lies halfway between two, and the chance is smooth in it. Extra spread
        is taken as a count of clusters, each of `dispersion` events.
        """

    @abstractmethod
    def draw(self, eta: Floats, size: float, dispersion: float, rng: np.random.Generator) -> Floats:
        """Random responses, with the distribution of `log_density`."""

    def start(self, responses: Floats, sizes: Floats) -> Floats:
        """Each run's own eta, kept finite by half a count."""
        return self.predictor((responses + 0.5 * self.counts) / (sizes + self.bounded))

    def curvature(self, score: Floats, weight: Floats) -> Floats:
        """The information that a fit steps by: the `weight`, or for Newton's the observed."""
        return weight

    def room_for_spread(self, sizes: Floats) -> Floats:
        """How much extra spread counts in each run: not at all in a single trial."""
        return 1 - self.bounded / sizes

    def estimates_spread(self, sizes: Floats) -> bool:
        """Whether runs are asked how far they spread. Single passes and failures cannot say."""
        if self.dispersion == "auto":
            return not self.bounded or bool(sizes.max() > 1)
        return self.dispersion == "pearson"

    def _within_reach(self, eta: ArrayLike) -> Floats:
        low, high = LINKS[self.link].reach
        return np.minimum(np.maximum(eta, low), high)


@dataclass(frozen=True, repr=False)
class Binomial(Family):
    """The response counts the passes among some trials.

    Parameters
    ----------
    trials : str or int, optional
        The column that holds each run's number of trials, or the number for all. By default 1.
    link : {"logit", "probit", "cloglog"}
    bias_reduced : bool
        Whether a fit reduces the estimates' bias (Firth 1993), which also keeps them finite.
    dispersion : {"auto", "pearson", 1}
        How a fit allows for more spread than the family's own.

    Examples
    --------
    >>> Binomial("parts").mean([0.0]), Binomial().weight([0.0])
    (array([0.5]), array([0.25]))
    """

    bounded = True
    trials: str | int | None = None
    _: KW_ONLY
    link: Literal["logit", "probit", "cloglog"] = "logit"
    bias_reduced: bool = True
    dispersion: Dispersion = "auto"

    def __post_init__(self) -> None:
        require_choice("link", self.link, ("logit", "probit", "cloglog"))
        _require_dispersion(self.dispersion)
        if not isinstance(self.trials, str | None):
            object.__setattr__(self, "trials", require_count("trials", self.trials, least=1))

    @property
    def size(self) -> str | int | None:
        return self.trials

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def weight(self, eta: ArrayLike) -> Floats:
        if self.link == "logit":
            return self.slope(eta)
        rising, falling = self._hazards(eta)
        return rising * falling

    def log_weight_slope(self, eta: ArrayLike) -> Floats:
        if self.link == "logit":
            return self.bend(eta)
        rising, falling = self._hazards(eta)
        return 2 * self.bend(eta) - rising + falling

    def score(self, observed: Floats, eta: Floats) -> tuple[Floats, Floats]:
        if self.link == "logit":
            odds = np.exp(-self._within_reach(eta))
            mean = 1 / (1 + odds)
            return observed - mean, odds * mean * mean
        rising, falling = self._hazards(eta)
        return observed * rising - (1 - observed) * falling, rising * falling

    def deviance(self, observed: Floats, eta: Floats) -> Floats:
        from scipy.special import rel_entr

        passes, failures = self._chances(eta)
        return 2 * (rel_entr(observed, passes) + rel_entr(1 - observed, failures))

    def log_density(
        self, responses: Floats, eta: Floats, sizes: Floats, dispersions: Floats
    ) -> Floats:
        from scipy.special import betaln, xlogy

        (passes, failures), others = self._chances(eta), sizes - responses
        ways = -np.log1p(sizes) - betaln(responses + 1, others + 1)
        plain = xlogy(responses, passes) + xlogy(others, failures)
        if not (wide := (dispersions > _NO_EXTRA) & (sizes > 1)).any():
            return ways + plain
        tightness = np.maximum((sizes - dispersions) / np.where(wide, dispersions - 1, 1), 1e-3)
        a, b = tightness * passes, tightness * failures
        return ways + np.where(wide, betaln(a + responses, b + others) - betaln(a, b), plain)

    def tail(
        self, edge: Floats, eta: Floats, size: Floats, dispersion: Floats, side: int
    ) -> Floats:
        from scipy.special import betainc

        passes, failures = self._chances(eta)
        a, b = ((each / dispersion + 0.5) * (each > 0) for each in (edge, size - edge))
        return betainc(a, b, passes) if side > 0 else betainc(b, a, failures)

    def draw(self, eta: Floats, size: float, dispersion: float, rng: np.random.Generator) -> Floats:
        mean = self.mean(eta)
        if dispersion > 1 and size > 1:
            tightness = max((size - dispersion) / (dispersion - 1), 1e-6)
            mean = rng.beta(tightness * mean + 1e-300, tightness * (1 - mean) + 1e-300)
        return rng.binomial(int(size), mean) * 1.0

    def _chances(self, eta: Floats) -> tuple[Floats, Floats]:
        link, eta = LINKS[self.link], self._within_reach(eta)
        return link.mean(eta), link.complement(eta)

    def _hazards(self, eta: ArrayLike) -> tuple[Floats, Floats]:
        """The slope over the chance of a pass, and over that of a failure."""
        link, eta = LINKS[self.link], self._within_reach(eta)
        slope = link.slope(eta)
        return slope / link.mean(eta), slope / link.complement(eta)


@dataclass(frozen=True, repr=False)
class Poisson(Family):
    """The response counts events, such as defects.

    Parameters
    ----------
    exposure : str or float, optional
        The column that holds each run's area, time or number of parts, or the amount for all.
    link : {"log"}
    bias_reduced, dispersion
        As in `Binomial`.
    """

    exposure: str | float | None = None
    _: KW_ONLY
    link: Literal["log"] = "log"
    bias_reduced: bool = True
    dispersion: Dispersion = "auto"

    def __post_init__(self) -> None:
        require_choice("link", self.link, ("log",))
        _require_dispersion(self.dispersion)
        if not isinstance(self.exposure, str | None):
            object.__setattr__(self, "exposure", require_number("exposure", self.exposure, above=0))

    @property
    def size(self) -> str | float | None:
        return self.exposure

    def variance(self, mean: Floats) -> Floats:
        return mean

    def weight(self, eta: ArrayLike) -> Floats:
        return self.mean(eta)

    def log_weight_slope(self, eta: ArrayLike) -> Floats:
        return np.ones(np.shape(eta))

    def score(self, observed: Floats, eta: Floats) -> tuple[Floats, Floats]:
        mean = self.mean(eta)
        return observed - mean, mean

    def deviance(self, observed: Floats, eta: Floats) -> Floats:
        from scipy.special import kl_div

        return 2 * kl_div(observed, self.mean(eta))

    def log_density(
        self, responses: Floats, eta: Floats, sizes: Floats, dispersions: Floats
    ) -> Floats:
        from scipy.special import betaln, gammaln, xlogy

        means = sizes * self.mean(eta)
        plain = xlogy(responses, means) - means - gammaln(responses + 1)
        if not (wide := dispersions > _NO_EXTRA).any():
            return plain
        extra = np.where(wide, dispersions - 1, 1)
        shape = means / extra
        ways = -betaln(shape, responses + 1) - np.log(shape + responses)
        mixed = ways + responses * np.log(extra) - (shape + responses) * np.log1p(extra)
        return np.where(wide, mixed, plain)

    def tail(
        self, edge: Floats, eta: Floats, size: Floats, dispersion: Floats, side: int
    ) -> Floats:
        shape = (edge / dispersion + 0.5) * (edge > 0)
        return _gamma_tail(shape, size * self.mean(eta) / dispersion + 1e-300, -side)

    def draw(self, eta: Floats, size: float, dispersion: float, rng: np.random.Generator) -> Floats:
        mean, extra = size * self.mean(eta), dispersion - 1
        return rng.poisson(rng.gamma(mean / extra, extra) if extra else mean) * 1.0


@dataclass(frozen=True, repr=False, kw_only=True)
class Gamma(Family):
    """The response is positive, and its standard deviation is in proportion to its mean.

    Parameters
    ----------
    link : {"log"}
    """

    link: Literal["log"] = "log"
    counts = bias_reduced = False
    dispersion = "pearson"

    def __post_init__(self) -> None:
        require_choice("link", self.link, ("log",))

    def variance(self, mean: Floats) -> Floats:
        return mean**2

    def weight(self, eta: ArrayLike) -> Floats:
        return np.ones(np.shape(eta))

    def log_weight_slope(self, eta: ArrayLike) -> Floats:
        return np.zeros(np.shape(eta))

    def score(self, observed: Floats, eta: Floats) -> tuple[Floats, Floats]:
        return observed / self.mean(eta) - 1, self.weight(eta)

    def curvature(self, score: Floats, weight: Floats) -> Floats:
        return np.maximum(score + weight, 1e-3 * weight)

    def deviance(self, observed: Floats, eta: Floats) -> Floats:
        gap = np.log(observed) - eta
        return 2 * (np.expm1(gap) - gap)

    def log_density(
        self, responses: Floats, eta: Floats, sizes: Floats, dispersions: Floats
    ) -> Floats:
        from scipy.special import gammaln

        shape, scaled = sizes / dispersions, responses / dispersions / self.mean(eta)
        return shape * np.log(scaled) - scaled - np.log(responses) - gammaln(shape)

    def tail(
        self, edge: Floats, eta: Floats, size: Floats, dispersion: Floats, side: int
    ) -> Floats:
        return _gamma_tail(size / dispersion, edge / dispersion / self.mean(eta), side)

    def draw(self, eta: Floats, size: float, dispersion: float, rng: np.random.Generator) -> Floats:
        return rng.gamma(size / dispersion, dispersion * self.mean(eta)) + 1e-300


def _gamma_tail(shape: Floats, at: Floats, side: int) -> Floats:
    from scipy.special import gammainc, gammaincc

    return np.asarray((gammaincc if side > 0 else gammainc)(shape, at))


FamilyLike = Family | type[Family] | Literal["binomial", "poisson", "gamma"] | None
_NAMED: dict[str, type[Family]] = {"binomial": Binomial, "poisson": Poisson, "gamma": Gamma}


def as_family(family: FamilyLike) -> Family | None:
    """Read a `family` argument. None stands for normal errors."""
    if isinstance(family, str):
        require_choice("family", family.lower(), _NAMED)
        return _NAMED[family.lower()]()
    if isinstance(family, type) and family in _NAMED.values():
        return family()
    if not isinstance(family, Family | None):
        raise RSMError(
            f"{family!r} is no family. Give one such as ", option("family", "poisson"), "."
        )
    return family


def _require_dispersion(dispersion: object) -> None:
    if not (is_number(dispersion) and dispersion == 1) and str(dispersion) not in (
        "auto",
        "pearson",
    ):
        raise RSMError(
            option("dispersion"), f" must be 'auto', 'pearson' or 1, not {dispersion!r}."
        )
