"""The profiler and the spreadsheet formula of counts and censored values, against their fits."""

import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest

import rsm
from rsm.family import Binomial, Gamma, Poisson
from rsm.noise import RandomGroups
from rsm.report.spreadsheet import formula
from tests.report.test_profiler import COLUMNS, shown, slide


@pytest.fixture
def fits(data, factors):
    rng, eta = np.random.default_rng(2), (data["drifting"] - 78) / 2
    passes, counts = rng.binomial(30, Binomial().mean(eta)), rng.poisson(5 * np.exp(eta))
    cells = [each if each > 76 else "<76" for each in data["yield"]]
    options = [
        *((passes, {"family": Binomial(30, link=link)}) for link in ("logit", "probit", "cloglog")),
        (passes > 15, {"family": "binomial"}),
        (passes, {"family": Binomial(30), "noise": RandomGroups("day")}),
        (counts, {"family": Poisson("weight"), "blocks": "day"}),
        (np.exp(eta), {"family": "gamma"}),
        (cells, {"transform": "log"}),
    ]
    return [rsm.fit(data, y, factors=factors, **each) for y, each in options]


@pytest.mark.usefixtures("no_figures")
def test_the_profiler_follows_the_family(opened, fits):
    page = opened(*fits)
    for time, temp in [(88.5, 171.25), (82, 178)]:
        slide(page, 0, time)
        slide(page, 1, temp)
        expected = np.vstack([fit.predict({"time": time, "temp": temp})[COLUMNS] for fit in fits])
        np.testing.assert_allclose(shown(page, ".reading output"), expected.ravel(), 1e-5)


class Unscripted(Gamma):
    """A family that the page's script does not know."""


@pytest.mark.usefixtures("no_figures")
def test_the_profiler_follows_a_new_family(opened, data, factors):
    fit = rsm.fit(data, "yield", factors=factors, family=Unscripted())
    slide(page := opened(fit), 0, 82)
    slide(page, 1, 178)
    expected = fit.predict({"time": 82, "temp": 178})[COLUMNS].to_numpy()
    np.testing.assert_allclose(shown(page, ".reading output"), expected.ravel(), 1e-3)


def test_plots_take_their_quantile_residuals(fits):
    assert rsm.plot.influence(fits[-1]).get_ylabel() == "quantile residual"


def test_a_spreadsheet_undoes_each_link(fits, tmp_path, program):
    book = openpyxl.Workbook()
    for row in (["time", "temp"], [83, 177], *([formula(fit).text] for fit in fits)):
        book.active.append(row)
    book.save(tmp_path / "equation.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [program("soffice"), profile, "--headless", "--convert-to", "csv", "equation.xlsx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    expected = [fit.predict({"time": 83, "temp": 177})["mean"].item() for fit in fits]
    np.testing.assert_allclose(pd.read_csv(tmp_path / "equation.csv")["time"][1:], expected, 1e-10)
