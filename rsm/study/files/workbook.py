"""An analysis as tables, a worksheet each."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

import pandas as pd

from rsm.core.errors import RSMError
from rsm.core.notes import quietly
from rsm.core.wording import plain
from rsm.fitting.comparisons.conclusions import worth_comparing
from rsm.fitting.comparisons.means import means
from rsm.fitting.result import Fit
from rsm.study.conclusions import Conclusion
from rsm.surface.optimum import Optimum


def result_tables(
    fits: Mapping[str, Fit], optimum: Optimum | None, conclusions: Sequence[Conclusion]
) -> dict[str, pd.DataFrame]:
    """The tables by title. One that a kind of fit does not have leaves that response out."""
    tables = {"Conclusions": pd.DataFrame(_rows(conclusions), columns=["question", "of", "answer"])}
    if optimum is not None:
        settings = optimum.point.rename({factor.name: factor.label for factor in optimum.factors})
        tables["Best settings"] = settings.rename_axis("factor").reset_index(name="setting")
        tables["At the best settings"] = optimum.predictions.reset_index()
        if (capability := optimum.capability) is not None:
            tables["Capability"] = capability.reset_index()
    parts: dict[str, tuple[str, Callable[[Fit], pd.DataFrame]]] = {
        "Coefficients": ("term", lambda fit: fit.coefficients),
        "Natural units": ("term", lambda fit: fit.natural_coefficients),
        "ANOVA": ("source", lambda fit: fit.anova()),
        "Means": ("level", lambda fit: _compared(fit, "table")),
        "Differences": ("pair", lambda fit: _compared(fit, "differences")),
        "Shares": ("factor", lambda fit: getattr(fit, "shares", pd.DataFrame())),
        "Predictions": ("run", _predictions),
        "Residuals": ("run", lambda fit: fit.diagnostics()),
    }
    for title, (row, part) in parts.items():
        found = {}
        for name, fit in fits.items():
            with suppress(RSMError), quietly():
                if len(table := part(fit)):
                    found[name] = table
        if found:
            stacked = pd.concat(found, names=["response", row])
            tables[title] = stacked.reset_index(allow_duplicates=True)
    return tables


def _rows(conclusions: Sequence[Conclusion]) -> Iterator[tuple[str, str, str]]:
    for conclusion in conclusions:
        for line in conclusion.lines:
            subject, text = ("", line) if isinstance(line, str) else line
            yield conclusion.question, subject, plain(text)


def _compared(fit: Fit, part: str) -> pd.DataFrame:
    """A table of `means` for each factor whose levels are worth comparing, one below another."""
    tables = {name: getattr(means(fit, name), part) for name in worth_comparing(fit)}
    if not tables:
        return pd.DataFrame()
    return pd.concat(tables, names=["factor"]).reset_index("factor")


def _predictions(fit: Fit) -> pd.DataFrame:
    runs = fit.surface.observations
    settings = fit.factors.decode(runs.coded).set_axis(runs.labels)
    observed = pd.Series(runs.values, runs.labels, name="observed")
    return pd.concat([settings, observed, fit.predict(settings)], axis=1)
