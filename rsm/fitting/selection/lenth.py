"""Lenth's method: judge effects against the small ones, where no run is left to estimate error."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from rsm.core.arrays import Floats
from rsm.core.columns import text_index
from rsm.core.display import Printable, counted, number
from rsm.core.errors import RSMError, listing, require_probability, unknown
from rsm.core.notes import option
from rsm.fitting.gls.error_model import Groups, groupings, own_groups
from rsm.fitting.inference.estimates import t_quantile
from rsm.fitting.least_squares.qr import solve
from rsm.fitting.prediction.surface import Fitted
from rsm.fitting.regression import Regression, regression_of
from rsm.fitting.selection.contrasts import Contrast, with_remaining

_MOST_CORRELATION = 0.35
_FEWEST = 3


@dataclass(frozen=True, eq=False, repr=False)
class Lenth(Printable):
    """Effects and their margins of error, as `lenth` returns them.

    Attributes
    ----------
    response : str
    effects : Series
        Twice each coefficient: the change from low to high.
    standardized : Series
        The effects, rescaled to the least of their variances. On an orthogonal two-level design
        they are the effects themselves.
    s0, pse : float
        The first estimate of an effect's standard error, and the pseudo standard error.
    alpha : float
    notes : tuple of str
    aliases : Series
        Each effect's alias chain, such as ``a:b = c:e``.
    stratum : str
        The error that `pse`, `me` and `sme` measure.
    parts : tuple of Lenth
        In a split plot, each stratum by itself, the finest first.
    """

    response: str
    effects: pd.Series
    standardized: pd.Series
    s0: float
    pse: float
    alpha: float
    notes: tuple[str, ...]
    aliases: pd.Series
    stratum: str = "runs"
    parts: tuple[Lenth, ...] = ()

    @property
    def strata(self) -> dict[str, Lenth]:
        """The effects that share an error, by its name. Only a split plot has more than one."""
        return {each.stratum: each for each in self.parts or [self]}

    @property
    def df(self) -> float:
        """A third of the number of effects."""
        return self._count / 3

    @property
    def _count(self) -> int:
        return len(self.strata[self.stratum].effects)

    @property
    def me(self) -> float:
        """The margin of error, for one effect."""
        return self.pse * float(t_quantile(self.df, 1 - self.alpha))

    @property
    def sme(self) -> float:
        """The simultaneous margin of error, for all of the effects together."""
        return self.pse * float(t_quantile(self.df, (1 - self.alpha) ** (1 / self._count)))

    @property
    def active(self) -> list[str]:
        """The effects beyond the margin of error."""
        return [name for each in self.strata.values() for name in each._beyond(each.me)]

    @property
    def clearly_active(self) -> list[str]:
        """The effects beyond the simultaneous margin of error."""
        return [name for each in self.strata.values() for name in each._beyond(each.sme)]

    def _beyond(self, margin: float) -> list[str]:
        return self.effects.index[self.standardized.abs() > margin].tolist()

    @property
    def table(self) -> pd.DataFrame:
        """A row per effect, largest first. Idle ones are about ``pse * half_normal`` in size."""
        if self.parts:
            return pd.concat([each.table for each in self.parts])
        sizes = self.standardized.abs()
        shares = (sizes.rank(method="first") - 0.5) / len(sizes)
        columns = {
            "effect": self.effects,
            "standardized": self.standardized,
            "std_error": self.pse * (self.effects / self.standardized).fillna(1),
            "df": self.df,
            "pseudo_t": self.standardized / self.pse,
            "p_value": 2 * special.stdtr(self.df, -sizes / self.pse),
            "half_normal": special.ndtri((1 + shares) / 2),
            "active": sizes > self.me,
            "clearly_active": sizes > self.sme,
            "aliases": self.aliases,
            "stratum": self.stratum,
        }
        return pd.DataFrame(columns).sort_values("half_normal", ascending=False)

    def sections(self) -> Iterator[str | pd.DataFrame]:
        table = self.table
        clear = table["aliases"][table["clearly_active"]]
        likely = table["aliases"][table["active"] & ~table["clearly_active"]]
        found = {"Clearly active": clear, "Possibly active": likely}
        lines = [f"{kind}: {listing(terms)}." for kind, terms in found.items() if len(terms)]
        yield "\n".join(lines or ["No effect stands out from the others."])
        yield from self.notes
        for each in self.strata.values():
            among = f" among {each.stratum}" * bool(self.parts)
            yield (
                f"Lenth's method on {counted(len(each.effects), 'effect')} of {self.response}"
                f"{among}, each from low to high: PSE = {number(each.pse)} on {number(each.df)} df."
                f"\nAt the {self.alpha:g} level the margin of error is {number(each.me)} for one "
                f"effect (possibly active), and {number(each.sme)} for all (clearly active)."
            )
            rescaled = ["standardized"] * (
                not np.allclose(each.effects, each.standardized, 1e-9, 0)
            )
            shown = each.table.set_index("aliases").rename_axis(None)
            yield shown[["effect", *rescaled, "pseudo_t", "p_value"]]


def lenth(
    fit: Fitted | Regression, *, alpha: float = 0.05, terms: Sequence[str] | None = None
) -> Lenth:
    """Find the active effects of an unreplicated design, assuming that most are idle.

    Parameters
    ----------
    fit : Fit
        By least squares. In a two-level design, the contrasts that its model left out count too.
    alpha : float
        The level of the margins of error.
    terms : sequence of str, optional
        The terms to judge together. By default every contrast but the blocks; in a split plot,
        those between whole plots are judged apart from those within them.

    Returns
    -------
    Lenth

    References
    ----------
    .. [1] Lenth, R. V. (1989). Quick and easy analysis of unreplicated factorials.
       *Technometrics*, 31, 469-473.

    Examples
    --------
    >>> import rsm
    >>> runs = {"a": [-1, 1] * 4, "b": [-1, -1, 1, 1] * 2, "c": [-1] * 4 + [1] * 4,
    ...         "y": [10.2, 19.9, 9.6, 20.5, 10.1, 20.0, 9.9, 19.7]}
    >>> lenth(rsm.fit(runs, "y", "a*b*c")).active
    ['a']
    """
    alpha = require_probability("alpha", alpha)
    fit = regression_of(fit, "Lenth's method")
    fit.least_squares("Lenth's method")
    if fit.factors.mixture.any():
        raise RSMError(
            "Lenth's method needs effects that can be zero, which blending terms are not."
        )
    contrasts, notes = _contrasts(fit, terms)
    strata = {"runs": contrasts} if terms is not None else _by_stratum(fit, contrasts)
    parts = []
    for stratum, own in strata.items():
        if len(own) >= _FEWEST:
            parts.append(_judged(fit, own, alpha, stratum))
        elif own:
            names = listing(each.name for each in own)
            notes.append(
                f"Not judged, since too few effects share the error of the {stratum}: {names}."
            )
    if not parts:
        raise RSMError(
            f"Lenth's method needs at least {_FEWEST} effects with one error, and 7 or more to "
            f"work well, but there are {max(map(len, strata.values()))}. Add runs or terms."
        )
    whole = replace(parts[0], notes=tuple(notes))
    if len(parts) == 1:
        return whole
    return replace(
        whole,
        effects=pd.concat([each.effects for each in parts]),
        standardized=pd.concat([each.standardized for each in parts]),
        aliases=pd.concat([each.aliases for each in parts]),
        parts=tuple(parts),
    )


def _judged(fit: Regression, contrasts: list[Contrast], alpha: float, stratum: str) -> Lenth:
    labels, _, coefficients, errors, chains = zip(*contrasts, strict=True)
    names = text_index(labels, "term")
    doubled = 2 * np.array(coefficients)
    rescaled = doubled * (min(errors) / np.array(errors))
    effects, standardized = (pd.Series(each, names, name="effect") for each in (doubled, rescaled))
    sizes = np.abs(rescaled)
    s0 = 1.5 * float(np.median(sizes))
    pse = s0 and 1.5 * float(np.median(sizes[sizes < 2.5 * s0 * (1 - 1e-12)]))
    if pse <= 1e-14 * np.abs(fit.observed).max():
        raise RSMError(
            "Lenth's method finds no noise: the small effects are exactly 0. Check that the "
            "response was recorded with enough digits."
        )
    aliases = pd.Series(chains, names, name="aliases")
    return Lenth(fit.runs.scale_name, effects, standardized, s0, pse, alpha, (), aliases, stratum)


def _contrasts(fit: Regression, terms: Sequence[str] | None) -> tuple[list[Contrast], list[str]]:
    runs, noise = fit.runs, fit.estimates.noise
    known = {name: columns for name, columns in fit.model.terms.items() if name != "Intercept"}
    wanted = known if terms is None else dict.fromkeys([terms] if isinstance(terms, str) else terms)
    for name in wanted:
        if name not in known:
            raise unknown("term", name, known)
        if len(known[name]) > 1:
            raise RSMError(
                f"Lenth's method is for effects between two levels, and {name!r} has more. Name "
                "the others in ",
                option("terms"),
                ", or drop terms and read the analysis of variance.",
            )
    # Strata stand in for random groups. Any other noise has whitened the runs for good.
    plain = noise is None or len(noise.model.kinds) == len(noise.model.groupings)
    solution = fit.least_squares("Lenth's method")
    if noise and plain:
        solution = solve(runs.weighted(runs.augmented))
    columns = [known[name][0] for name in wanted]
    names = [runs.names[j] for j in columns]
    errors = np.linalg.norm(solution.root[columns], axis=1)
    notes = _correlated(solution.root[columns] / errors[:, None], names) if columns else []
    parts = names, runs.matrix.T[columns], solution.coefficients[columns], errors, names
    fitted = list(map(Contrast._make, zip(*parts, strict=True)))
    return with_remaining(runs, solution, fitted) if plain and terms is None else fitted, notes


def _by_stratum(fit: Regression, contrasts: list[Contrast]) -> dict[str, list[Contrast]]:
    """Each contrast goes with the coarsest groups within which it hardly varies."""
    groups = random_groups(fit)
    names = ["whole plots"] if len(groups) == 1 else [f"groups in {g.name!r}" for g in groups]
    strata: dict[str, list[Contrast]] = {name: [] for name in ("runs", *names)}
    for each in contrasts:
        between = [
            name for name, g in zip(names, groups, strict=True) if is_between(each.column, g)
        ]
        strata[between[-1] if between else "runs"].append(each)
    return strata


def random_groups(fit: Regression) -> Sequence[Groups]:
    """The fit's random groups, else those of its data. The finest come first."""
    noise = fit.estimates.noise
    fitted = noise.model.groupings if noise else fit.estimates.strata
    return fitted or groupings(fit.runs, own_groups(fit.runs))


def is_between(column: Floats, groups: Groups) -> bool:
    """Whether a column varies more between the groups than within them."""
    means = np.bincount(groups.codes, column) / np.bincount(groups.codes)
    return bool(np.var(means[groups.codes]) >= np.var(column) / 2)


def _correlated(unit_rows: Floats, names: list[str]) -> list[str]:
    correlation = np.abs(np.triu(unit_rows @ unit_rows.T, 1))
    i, j = np.unravel_index(correlation.argmax(), correlation.shape)
    finding = f"the estimates of {names[i]} and {names[j]} have correlation {correlation[i, j]:.2f}"
    if correlation[i, j] > _MOST_CORRELATION:
        raise RSMError(
            f"Lenth's method needs uncorrelated effects, but {finding}. Make up any lost run, or "
            "drop terms and use the t tests of the coefficients."
        )
    return [f"The margins are approximate: {finding}."] if correlation[i, j] > 0.05 else []
