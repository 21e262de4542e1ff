"""Whole studies in a browser, against a truth that the app does not know."""

import re
import runpy

import numpy as np
import pytest
from playwright.sync_api import expect

import rsm

PASTE = """(field, text) => {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  field.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
}"""


def fill(page, **fields):
    for name, value in fields.items():
        field = page.locator(f"[name={name.replace('_', '-')}]")
        is_choice = field.evaluate("field => field.matches('select')")
        field.select_option(value) if is_choice else field.fill(str(value))


def click(page, name):
    """By the keyboard, which must be able to do everything."""
    page.locator("button, a", has_text=name).first.press("Enter")


def paste_results(page, path, column, truth):
    expect(page.locator("#sheet")).to_be_visible()
    runs = rsm.Study.open(path).pending
    text = "\r\n".join("\t".join(map(str, np.ravel(row))) for row in np.asarray(truth(runs)))
    page.get_by_label(f"{column}, run {runs.index[0]}", exact=True).evaluate(PASTE, text + "\r\n")
    expect(page.locator("#saving")).to_have_text("All saved.")


def best(page):
    text = page.locator(".conclusion strong").first.inner_text()
    return {name: float(value) for name, value in re.findall(r"(\w+) = ([-\d.]+)", text)}


def test_from_nothing_to_confirmed_settings_and_the_script(page, folder, hill, capsys, monkeypatch):
    rng, path = np.random.default_rng(0), folder / "Cure.xlsx"
    page.visit()
    click(page, "New study")
    fill(page, f0_name="time", f0_low=30, f0_high=90, f1_name="temp", f1_low=150, f1_high=190)
    fill(page, r0_name="yield", r0_goal="maximize", title="Cure", runs=14)
    expect(page.locator(".design dd").first).to_have_text("14")
    page.reload()
    expect(page.locator(".design svg").first).to_be_visible()
    click(page, "Use this design")
    for _ in range(5):
        paste_results(
            page, path, "yield", lambda r: hill(r.time, r.temp) + rng.normal(0, 0.1, len(r))
        )
        click(page, "Decide")
        page.get_by_text("Add other runs").wait_for()
        if not page.get_by_text("Add these runs to the sheet").count():
            break
        click(page, "Add these runs")
    expect(page.get_by_text("are confirmed")).to_be_visible()
    assert best(page) == pytest.approx({"time": 66, "temp": 174}, abs=1.5)

    page.locator("input.setting").first.fill("46")
    page.keyboard.press("Enter")
    expect(page.locator("output[name=mean]")).to_have_text(re.compile(r"^7(5\.[6-9]|6(\.[0-4]|$))"))

    click(page, "Analyze")
    page.locator("#conclusions").wait_for()
    on_screen = page.locator("#conclusions .conclusion").first.locator("p").all_inner_texts()[:2]
    click(page, "Share")
    with page.expect_download() as download:
        click(page, "Download the script")
    download.value.save_as(folder / "again.py")
    monkeypatch.chdir(folder)
    runpy.run_path("again.py")
    printed = " ".join(capsys.readouterr().out.split())
    assert all(line.strip() in printed for line in on_screen)


def test_a_mixture_with_counts_and_a_cost(page, folder):
    page.visit()
    click(page, "New study")
    click(page, "Add a factor")
    for i, name in enumerate("abc"):
        fill(page, **{f"f{i}_name": name, f"f{i}_kind": "component"})
    fill(page, r0_name="good", r0_kind="binomial", r0_trials=400, r0_goal="maximize")
    click(page, "Add a response")
    fill(page, r1_name="price", r1_kind="cost", r1_expression="a / 10", r1_high=4)
    expect(page.locator("#designs:not([aria-busy]) .design").first).to_be_visible()
    click(page, "Use this design")
    paste_results(
        page,
        folder / "Study.xlsx",
        "good",
        lambda r: (400 / (1 + np.exp((r.c - r.a) / 50))).round(),
    )
    click(page, "Analyze the results")
    assert best(page) == pytest.approx({"a": 40, "b": 60, "c": 0}, abs=2)


def test_a_plain_table_with_a_wrong_run(page, folder, tmp_path, hill):
    time, temp = (each.ravel() for each in np.meshgrid([30, 60, 90] * 2, [150, 170, 190]))
    y = hill(time, temp) + np.random.default_rng(1).normal(0, 0.1, 18) + 9 * (np.arange(18) == 4)
    rows = (f"{a};{b};{c:.2f}".replace(".", ",") for a, b, c in zip(time, temp, y, strict=True))
    (tmp_path / "old.csv").write_text(original := "\n".join(["time;temp;yield", *rows]))
    page.visit()
    page.locator("[type=file]").set_input_files(tmp_path / "old.csv")
    fill(page, c2_goal="maximize")
    page.get_by_role("button", name="Analyze").click()
    click(page, "Use Huber's robust fit")
    expect(page.locator("[name=fit]:has([value=huber]:checked)")).to_be_visible()
    click(page, "Undo")
    expect(page.locator("#notice")).to_contain_text("Undone")
    page.locator("circle[data-run='5']").last.click()
    page.keyboard.type("the seal leaked\n")
    expect(page.get_by_text("Run 5 is left out: the seal leaked")).to_be_visible()
    assert best(page) == pytest.approx({"time": 66, "temp": 174}, abs=1)

    fill(page, model="ticked")
    page.get_by_label("time:temp", exact=True).uncheck()
    click(page, "Fit again")
    expect(page.locator("#notice")).to_contain_text("the model of yield")
    study = rsm.Study.open(folder / "old study.xlsx")
    assert set(study.responses[0].model.split(" + ")) == {"time", "temp", "time^2", "temp^2"}
    assert study.left_out == {5: "the seal leaked"}
    assert (folder / "old.csv").read_text() == original


def test_the_keyboard_alone_fills_the_sheet_on_a_narrow_screen(page, blank):
    page.set_viewport_size({"width": 390, "height": 700})
    page.visit("run")
    page.keyboard.type("1,5\n2\n<3")
    page.keyboard.press("Tab")
    page.keyboard.type("7\n")
    expect(page.locator("#finished")).to_have_text("3")
    expect(page.locator("#saving")).to_have_text("All saved.")
    table = rsm.Study.open(blank).table
    assert [*table["yield"][:3], table["haze"][3]] == [1.5, 2, "<3", 7]


def test_a_paste_runs_on_past_the_page(page, blank, monkeypatch):
    monkeypatch.setattr("rsm.app.stages.run._PER_PAGE", 5)
    page.visit("run")
    block = np.arange(24.0).reshape(12, 2)
    paste_results(page, blank, "yield", lambda runs: block)
    assert rsm.Study.open(blank).table[["yield", "haze"]].to_numpy().tolist() == block.tolist()


def test_pasted_headings_move_no_result(page, blank):
    page.visit("run")
    first = page.get_by_label("yield, run 1", exact=True)
    first.evaluate(PASTE, "haze\tyield\n1\t2\n")
    expect(page.locator("#alarm")).to_contain_text("Nothing was pasted")
    first.evaluate(PASTE, "Yield (%)\thaze\r1\t2\r\r")
    expect(page.locator("#saving")).to_have_text("All saved.")
    assert rsm.Study.open(blank).table[["yield", "haze"]].dropna().T.to_dict("list") == {1: [1, 2]}


def test_every_screen_is_labeled_fits_a_phone_and_keeps_text_as_text(page, folder, hill):
    name = "<img src=x onerror=alert(1)>" + "W" * 50
    design = rsm.central_composite({name: (30, 90), "temp": (150, 190)}, center=4)
    study = rsm.Study(design, rsm.Response(f"{name}y", goal="maximize"), rng=1)
    results = hill(*study.pending.T.to_numpy()) + np.random.default_rng(1).normal(0, 0.1, 12)
    study.record({f"{name}y": results}).leave_out(9, name).save(folder / "runs.xlsx")
    page.set_viewport_size({"width": 390, "height": 700})
    for stage in ("plan", "run", "analyze", "decide"):
        page.visit(stage)
        expect(page.locator("[data-load]:empty:not(details *), [aria-busy]")).to_have_count(0)
        assert name in page.locator("main").text_content()
        assert not page.locator("img[src=x]").count()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, stage
        unlabeled = "all => all.filter(f => !f.labels.length && !f.ariaLabel).map(f => f.outerHTML)"
        assert not page.locator("input:not([type=hidden]), select, textarea").evaluate_all(
            unlabeled
        )
