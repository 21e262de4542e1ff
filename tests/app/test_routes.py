"""Each route, with each kind of plan and of fit."""

import html
import io
import re

import numpy as np
import openpyxl
import pytest

import rsm
from rsm.app.examples import EXAMPLES
from rsm.core.errors import warn
from rsm.study.script import script

AT = "/study/runs.xlsx"
PYTHON = re.compile(r"rsm\.[a-z_]{3}|\w\(\)|\s--[a-z]|\b[a-z]+_[a-z]+\b|\w=['\"\w]")
PLAN = {"f0-name": "a", "f0-low": "1", "f0-high": "9", "r0-name": "y"}
PLAN |= {"f1-name": "b", "f1-low": "1", "f1-high": "9"}


def words(answer):
    assert answer.status_code == 200, answer.text
    text = re.sub(r"<(script|pre)\b.*?</\1>|<[^>]*>", " ", answer.text, flags=re.DOTALL)
    return " ".join(html.unescape(text).split())


def begun(client, folder, **fields):
    fields = PLAN | {name.replace("_", "-"): value for name, value in fields.items()}
    shown = words(client.piece("/plan/designs", **fields))
    assert "Recommended" in shown
    assert not PYTHON.search(shown)
    assert client.post("/plan", data=fields).json == {"go": "/study/Study.xlsx/run"}
    assert client.get("/study/Study.xlsx/run").status_code == 200
    return rsm.Study.open(folder / "Study.xlsx")


def test_factors_of_every_kind_and_role_reach_the_sheet(client, folder):
    more = {"f2_name": "c", "f2_kind": "categorical", "f2_levels": "Ni, Pd", "f2_role": "noise"}
    more |= {"f3_name": "d", "f3_kind": "discrete", "f3_levels": "1,5; 2; 4", "f3_unit": "mm"}
    more |= {"f4_name": "wet", "f4_low": "0", "f4_high": "1", "f4_role": "covariate"}
    study = begun(client, folder, f0_kind="log", f1_step="2", r0_readings="3", **more)
    assert [*study.design.factors, *study.design.measured] == [
        rsm.Continuous("a", 1, 9, scale="log"),
        rsm.Continuous("b", 1, 9, step=2),
        rsm.Categorical("c", ["Ni", "Pd"], role="noise"),
        rsm.Discrete("d", [1.5, 2, 4], unit="mm"),
        rsm.Continuous("wet", 0, 1, role="covariate"),
    ]
    typed = {"y 1": "1", "y 3": "4", "wet": "0,5", "c": "pd", "notes": "=late"}
    entries = [
        {"run": "1", "column": c, "text": text, "was": study.table.c[1] if c == "c" else ""}
        for c, text in typed.items()
    ]
    client.post("/study/Study.xlsx/cells", json=entries)
    row = rsm.Study.open(folder / "Study.xlsx").table.loc[1]
    assert row[["y", "wet", "c", "notes"]].tolist() == [2.5, 0.5, "Pd", "=late"]
    assert "y log sd" in words(client.get("/study/Study.xlsx/plan"))


def test_a_count_is_checked_as_it_is_typed(client, folder):
    begun(client, folder, r0_kind="binomial", r0_trials="20")
    typed = enumerate(["20", "21", "0.5", "-1"], 1)
    entries = [{"run": str(run), "column": "y", "text": text, "was": ""} for run, text in typed]
    cells = client.post("/study/Study.xlsx/cells", json=entries).json["cells"]
    assert ["fault" in each for each in cells] == [False, True, True, True]
    assert rsm.Study.open(folder / "Study.xlsx").table.y.dropna().tolist() == [20]


def test_blocks_and_constraints(client, folder):
    design = begun(client, folder, blocks="2", runs="14", constraints="a + b <= 14").design
    assert np.unique(design.blocks, return_counts=True)[1].tolist() == [7, 7]
    assert design.natural[["a", "b"]].sum(axis=1).max() <= 14 + 1e-9


def test_a_hard_factor_changes_only_between_whole_plots(client, folder):
    design = begun(client, folder, f0_role="hard").design
    assert design.natural.groupby(design.whole_plots)["a"].nunique().max() == 1
    assert "Set up each whole plot afresh" in words(client.get("/study/Study.xlsx/print"))


def test_a_guess_at_a_rate_gives_the_exposure(client, folder):
    study = begun(client, folder, r0_kind="poisson", r0_now="2", r0_matters="1", model="linear")
    counts = rsm.Response("y", family="poisson")
    same = rsm.Study.plan(
        study.design.factors, counts, model="linear", prior=rsm.Guess(2, 1), rng=0
    )
    assert study.responses == same.responses != (counts,)


def test_a_simulator_gets_spread_runs_and_a_flexible_fit(client, folder):
    study = begun(client, folder, model="filling")
    assert (study.table.a.nunique(), study.responses[0].model) == (20, rsm.GaussianProcess())


def test_more_runs_buy_a_smaller_error(client):
    errors = re.findall(r"([\d.]+) σ", words(client.piece("/plan/budgets", **PLAN)))
    assert len(errors) == 4
    assert errors == sorted(errors, reverse=True)


@pytest.mark.parametrize(
    ("field", "text"),
    [
        ("f0-low", "x"),
        ("f0-high", "0"),
        ("f0-step", "50"),
        ("f1-name", "A"),
        ("r0-name", ""),
        ("r0-low", "low"),
        ("constraints", "a + z < 3"),
        ("runs", "7.5"),
    ],
)
def test_a_fault_in_a_plan_is_laid_at_its_field(client, folder, field, text):
    answer = client.post("/plan", data=PLAN | {field: text})
    assert list(answer.json["faults"]) == [field]
    assert not [*folder.iterdir()]


@pytest.mark.parametrize(
    "choice",
    [
        {"model": "process"},
        {"fit": "average"},
        {"fit": "huber", "transform": "log"},
        {"model": "equation", "equation": "c - ((time - m) / s)^2 + k * temp", "guess": "s = 9"},
    ],
    ids=str,
)
def test_every_screen_copes_with_each_kind_of_fit(client, filled, choice):
    assert "go" in client.post(f"{AT}/analyze/model?response=yield", data=choice).json
    for piece in ("conclusions", "model", "residuals", "evidence"):
        assert not PYTHON.search(words(client.piece(f"{AT}/analyze/{piece}")))
    for piece in ("best", "next", "profiler", "window", "trade_offs"):
        assert not PYTHON.search(words(client.piece(f"{AT}/decide/{piece}")))


def test_a_model_that_cannot_be_fitted_can_be_mended(client, filled):
    client.post(f"{AT}/analyze/model", data={"transform": "arcsine"})
    assert client.piece(f"{AT}/analyze/conclusions").status_code == 422
    assert "Fit again" in words(client.piece(f"{AT}/analyze/model"))


@pytest.mark.parametrize("title", EXAMPLES)
def test_the_examples_have_best_settings(client, title):
    address = client.post("/example", data={"example": title}).json["go"]
    shown = words(client.piece(f"{address}/conclusions"))
    assert re.match(r"Best settings \w+ = ", shown)
    assert not PYTHON.search(shown)


def test_limits_bind_and_the_script_restates_them(client, filled, monkeypatch):
    client.post(f"{AT}/decide/limits", data={"hold0": "45", "constraints": "temp <= 160"})
    client.post(f"{AT}/response?of=haze", data={"kind": "gamma", "high": "2"})
    assert "time = 45, temp = 160" in words(client.piece(f"{AT}/decide/best"))
    study = rsm.Study.open(filled).change("yield", noise=rsm.noise.AR1())
    monkeypatch.chdir(filled.parent)
    exec(script(study, filled.name).partition("analysis =")[0], made := {})
    assert made["study"] == study


def test_a_run_is_left_out_only_with_a_reason_and_can_be_put_back(client, filled):
    address = f"{AT}/analyze/leave-out"
    assert "reason" in client.post(address, data={"run": "2"}).json["faults"]
    assert "run" in client.post(address, data={"run": "99", "reason": "spilt"}).json["faults"]
    client.post(address, data={"run": "2", "reason": "spilt"})
    assert rsm.Study.open(filled).left_out == {2: "spilt"}
    client.post(address, data={"back": "2"})
    assert not rsm.Study.open(filled).left_out


def test_settings_are_shown_to_the_digits_that_matter(client, folder):
    rsm.Study(rsm.central_composite(2), "y").save(folder / "runs.xlsx")
    assert set(re.findall(r"1\.41\d*", words(client.get(f"{AT}/print")))) <= {"1.414", "1.4142"}
    assert "1.414" in words(client.get(f"{AT}/print"))


def test_a_stale_form_changes_nothing(client, filled):
    answer = client.post(f"{AT}/response?of=haze", data={"high": "2", "version": "earlier"})
    assert answer.status_code == 409
    assert rsm.Study.open(filled).response("haze").high is None


def test_wider_ranges_are_offered_at_an_edge(client, filled):
    study = rsm.Study.open(filled)
    study.forget("goal").change("haze", goal="maximize").save(filled)
    assert "wider ranges" in words(client.piece(f"{AT}/decide/next"))
    client.post(f"{AT}/decide/next", data={"add": "wider"})
    assert rsm.Study.open(filled).pending.time.max() > 90


def test_added_runs_can_be_undone(client, filled):
    before = filled.read_bytes()
    client.post(
        f"{AT}/decide/next", data={"add": "chosen", "at0": "66", "at1": "174", "count": "3"}
    )
    assert rsm.Study.open(filled).pending.to_numpy().tolist() == [[66, 174]] * 3
    client.post(f"{AT}/undo")
    assert filled.read_bytes() == before


def test_a_copy_comes_back_without_erasing_later_entries(client, blank, tmp_path):
    (copy := tmp_path / "copy.xlsx").write_bytes(client.get(f"{AT}/share/sheet").data)
    rsm.Study.open(copy).record({"yield": [1, 2]}, [1, 2]).save(copy)
    entries = [{"run": "3", "column": "yield", "text": "3", "was": ""}]
    entries += [{"run": "1", "column": "time", "text": "31", "was": "30"}]
    client.post(f"{AT}/cells", json=entries)
    client.post(f"{AT}/bring-back", data={"file": (io.BytesIO(copy.read_bytes()), "copy.xlsx")})
    table = rsm.Study.open(blank).table
    assert [*table["yield"][:3], table.time[1]] == [1, 2, 3, 31]
    assert "2 cells filled, 0 replaced" in words(client.get(f"{AT}/print"))
    book = openpyxl.load_workbook(copy)
    book["Runs"]["J1"], book["Runs"]["J3"] = "Remarks", "checked"
    book.save(copy)
    client.post(f"{AT}/bring-back", data={"file": (io.BytesIO(copy.read_bytes()), "copy.xlsx")})
    assert rsm.Study.open(blank).table["Remarks"].dropna().to_dict() == {2: "checked"}
    rsm.Study(rsm.full_factorial(2), "yield").save(other := tmp_path / "other.xlsx")
    answer = client.post(
        f"{AT}/bring-back", data={"file": (io.BytesIO(other.read_bytes()), "o.xlsx")}
    )
    assert "other runs" in answer.json["faults"]["file"]


def test_the_report_and_the_workbook_are_downloads(client, folder, filled):
    assert "Best settings" in client.get(f"{AT}/share/report.html").text
    answer = client.get(f"{AT}/share/results.xlsx")
    assert answer.data[:2] == b"PK"
    assert answer.headers["Content-Disposition"].startswith("attachment")
    assert [*folder.iterdir()] == [filled]


def test_a_request_leaves_the_warnings_of_its_thread_on(client):
    client.get("/")
    with pytest.warns(rsm.RSMWarning, match="still heard"):
        warn("It is still heard.")
