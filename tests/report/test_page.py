import html
import re

import numpy as np
import pytest
from matplotlib.figure import Figure

import rsm
from rsm.report import pictures


@pytest.fixture
def conclusions(tmp_path, no_figures):
    def conclusions(*fits, **options):
        rsm.write_report(tmp_path / "report.html", *fits, **options)
        page = (tmp_path / "report.html").read_text("utf-8")
        first = re.search(r"<main>(.*?)</section>", page, re.DOTALL)[1]
        return html.unescape(re.sub("<.*?>", " ", first))

    return conclusions


def test_a_whole_report_is_small_and_fits_a_phone(opened, tmp_path, data, factors):
    fit = rsm.fit(data, "yield", factors=factors)
    page = opened(fit, optimum=rsm.optimize(rsm.Maximize(fit)), width=360)
    assert (tmp_path / "report.html").stat().st_size < 500_000
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator(".maps svg").count() == 3
    headings = page.locator("h2").all_inner_texts()
    assert (headings[0], headings[1], headings[-1]) == ("Conclusions", "Profiler", "Data")
    assert fit.equation in page.inner_text("main")


@pytest.mark.parametrize("guess", [{}, {"family": "poisson", "prior": {"Intercept": 2}}])
def test_a_design_report_has_its_plots(opened, factors, guess):
    page = opened(rsm.evaluate(rsm.central_composite(factors), "quadratic", **guess), width=360)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("img").count() >= 2
    assert "Not available" not in page.inner_text("main")


def test_users_text_is_shown_as_typed_and_runs_nowhere(opened, data, no_figures):
    attack = "</script><script>window.ran = 1</script>"
    names = {"time": attack, "temp": "$a$ [mg/L] {{ 7*7 }}", "yield": '"><img src=x> &amp;'}
    table = data.rename(columns=names).assign(notes="=1+1 <b>", oil=["<i>", "<!--"] * 12)
    fit = rsm.fit(table, names["yield"], "linear", factors=[attack, names["temp"], "oil"])
    page = opened(fit, title="<h2>", notes=["<u> \x1b"], columns="notes")
    assert page.evaluate("window.ran") is None
    assert page.locator("b, i, u, img").count() == 0
    text = page.inner_text("body")
    assert all(each in text for each in (*names.values(), "=1+1 <b>", "<h2>", r"<u> \x1b"))
    assert names["temp"] in page.text_content("#map svg")


def test_it_opens_with_what_matters_the_best_settings_and_the_next_step(conclusions, data, factors):
    fit = rsm.fit(data, "yield", factors=factors)
    text = conclusions(fit, optimum=rsm.optimize(rsm.Maximize(fit)))
    for phrase in (
        "rises with time near the center",
        "falls with temp near the center",
        "curves in temp and time",
        "No clear effect shows in the term time:temp",
        "The model is adequate",
        "confirmation runs",
    ):
        assert phrase in text
    ends = re.search(
        r"best has time from (\S+) to (\S+) min(?:,| and) temp from (\S+) to (\S+) °C", text
    ).groups()
    assert float(ends[0]) < 87 < float(ends[1])
    assert float(ends[2]) < 174 < float(ends[3])


def test_a_poor_model_and_impossible_goals_are_called_so(conclusions, data, factors):
    fit = rsm.fit(data, "yield", "linear", factors=factors)
    with pytest.warns(rsm.RSMWarning):
        best = rsm.optimize(rsm.Maximize(fit, 200, 300))
    text = conclusions(fit, optimum=best)
    assert all(each in text for each in ("not adequate", "meets every limit", "with caution"))


def test_a_saturated_design_is_judged_by_lenths_method(conclusions):
    design = rsm.full_factorial(4)
    y = np.random.default_rng(5).normal(9 * design.coded[:, 2])
    text = conclusions(optimum=rsm.optimize(rsm.Maximize(rsm.fit(design, y, "x1*x2*x3*x4"))))
    assert re.search("rises with x3.*Lenth", text)
    assert "interval" not in text


def test_rounding_error_in_an_exact_fit_is_not_called_an_effect(conclusions):
    design = rsm.central_composite(2)
    assert "curves" not in conclusions(rsm.fit(design, design.coded @ [1, 2]))


def test_a_fractions_resolution_is_among_the_conclusions(conclusions):
    text = conclusions(rsm.evaluate(rsm.fractional_factorial(7, runs=8), "linear"))
    assert "resolution III" in text


def test_a_design_is_judged_before_it_is_run(conclusions):
    text = conclusions(rsm.evaluate(rsm.full_factorial(2), "linear"))
    assert "at worst 0.87 times" in text  # the root of 3/4
    assert "cannot test whether the model is adequate" in text


@pytest.mark.filterwarnings("ignore::rsm.DataWarning")
def test_the_data_include_runs_that_were_left_out(opened, no_figures):
    design = rsm.full_factorial(2, center=2)
    page = opened(rsm.fit(design, [1.25, np.nan, 3, 4.5, 2, 2.125], "linear"))
    results = page.locator("section:last-child td:last-child").all_inner_texts()
    assert results == ["1.25", "", "3", "4.5", "2", "2.125"]


def test_many_figures_are_drawn_coarser_to_keep_the_page_small(monkeypatch):
    figure = Figure()
    figure.subplots().imshow(np.random.default_rng(7).random((60, 60)))
    full = pictures.pictures([figure])[figure]
    monkeypatch.setattr(pictures, "_BUDGET", 0.8 * len(full["source"]))
    coarse = pictures.pictures([figure])[figure]
    assert len(coarse["source"]) <= pictures._BUDGET
    assert coarse["width"] == full["width"]


def test_bad_arguments_write_nothing(tmp_path, data):
    fit = rsm.fit(data, "yield", "time")
    for name, fits in [("runs.xlsx", [fit]), ("report.html", []), ("report.html", [[fit]])]:
        with pytest.raises(rsm.RSMError):
            rsm.write_report(tmp_path / name, *fits)
    assert not list(tmp_path.iterdir())


def test_it_names_the_best_level_and_the_settings_that_are_idle(conclusions):
    design = rsm.full_factorial({"pH": (6, 8), "rpm": (1, 3), "oil": ["a", "b", "c"]})
    runs = design.natural.iloc[[*range(len(design))] * 2].reset_index(drop=True)
    runs["y"] = 5 * runs["pH"] + 4 * (runs["oil"] == "c") + np.repeat([-0.1, 0.1], len(design))
    fit = rsm.fit(runs, "y", "linear", factors=design.factors)
    text = conclusions(fit, optimum=rsm.optimize(rsm.Maximize(fit)))
    assert "oil (highest on average with c)" in text
    assert "true best has pH at 8, oil at c." in text
    assert "left at the center: rpm" in text and "do not settle" not in text
    assert "explains over 99.9%" in text


def test_a_whitened_r2_is_not_given_as_the_variation_explained(conclusions, data, factors):
    fit = rsm.fit(data, "drifting", factors=factors, noise=rsm.noise.RandomGroups("day"))
    assert "It explains" not in conclusions(fit)


def test_an_outlier_is_named_among_the_conclusions(conclusions, data, factors):
    data.loc[3, "yield"] += 20
    text = conclusions(rsm.fit(data, "yield", factors=factors))
    assert "not adequate. Run 3 is an outlier" in text
    assert "can hide effects" in text


def test_an_outlier_casts_no_doubt_on_a_robust_fit_or_on_another_response(
    conclusions, data, factors
):
    data["slip"] = data["yield"] + 20 * (data.index == 3)
    text = conclusions(rsm.fit_huber(data, "slip", factors=factors))
    assert "Run 3 is an outlier" in text
    assert "not adequate" not in text
    sound, slip = (rsm.fit(data, name, factors=factors) for name in ("yield", "slip"))
    assert "with caution" not in conclusions(slip, optimum=rsm.optimize(rsm.Maximize(sound)))
    assert "model of slip is in doubt" in conclusions(
        sound, optimum=rsm.optimize(rsm.Maximize(slip))
    )


@pytest.mark.filterwarnings("ignore::rsm.DataWarning")
@pytest.mark.parametrize("lost", [[], [5]])
def test_an_effect_is_named_with_its_aliases(conclusions, lost):
    """With D = ABC, AB is CD, and no main effect is a two-factor interaction."""
    design = rsm.replicate(rsm.fractional_factorial(4, generators=["D = ABC"]))
    a, b, _, _ = design.coded.T
    y = np.random.default_rng(8).normal(5 * a + 4 * a * b, 0.1)
    y[lost] = np.nan
    assert "the cause: x1:x2 = x3:x4." in conclusions(rsm.fit(design, y, "x1*x2 + x3 + x4"))


def test_uncoded_columns_are_judged_at_the_center_of_the_runs(conclusions):
    data = rsm.full_factorial({"time": (80, 90), "temp": (170, 180)}, 3).natural
    data["y"] = np.random.default_rng(0).normal(data["time"], 1)
    assert "It rises with time near the center. No clear effect" in conclusions(
        rsm.fit(data, "y", "time*temp")
    )


def test_a_narrow_mixture_s_cubic_term_does_not_hide_its_curvature(conclusions):
    whole = rsm.simplex_lattice(3, 4)
    design = rsm.Design(np.array([0.4, 0.3, 0.2]) + 0.1 * whole.coded, whole.factors)
    y = np.random.default_rng(0).normal(8 * whole.coded[:, 0] * whole.coded[:, 1], 0.2)
    assert "blend linearly: x1 with x2" in conclusions(rsm.fit(design, y, "special_cubic"))


def test_a_mixture_s_components_and_process_factors_are_given_their_effects(conclusions):
    factors = [*map(rsm.Component, "abc"), rsm.Categorical("mixer", ["old", "new"])]
    design = rsm.simplex_lattice(factors, 3)
    y = np.random.default_rng(9).normal(design.coded @ [5, 9, 1, 3], 0.05)
    text = conclusions(rsm.fit(design, y))
    assert "adding b raises it most and adding c lowers it most" in text
    assert re.search("It depends on [^.]*mixer", text)
    assert "interact" not in text


@pytest.mark.parametrize("method", [rsm.fit, rsm.fit_quantile, rsm.fit_huber])
@pytest.mark.parametrize(
    ("design", "model"),
    [
        (rsm.full_factorial(1, levels=9), "quadratic"),
        (rsm.full_factorial({"oil": ["a", "b"], "pan": [*"pqr"]}, replicates=3), "interaction"),
        (rsm.definitive_screening(6, extra_runs=4), "linear"),
        (rsm.central_composite(3, blocks=2), "quadratic"),
        (rsm.simplex_lattice(2, 8), "quadratic"),
        (rsm.extreme_vertices(dict.fromkeys("abcd", (0.1, 0.5))), "linear"),
    ],
)
def test_each_kind_of_design_and_fit_names_its_true_effect(conclusions, design, model, method):
    y = np.random.default_rng(10).normal(20 + 9 * design.coded[:, 0], 0.05)
    fit = method(design, y, model, transform="log")
    text = conclusions(optimum=rsm.optimize(rsm.Maximize(fit)))
    assert re.search(f"(rises with|depends on|adding) {design.factors.names[0]}", text)


def test_it_holds_what_was_fitted_and_no_more_unless_asked(tmp_path, data, no_figures):
    data["operator"] = "Secret Name"
    fit, path = rsm.fit(data, "yield", "time + temp"), tmp_path / "report.html"
    data.loc[0, ["yield", "operator"]] = 12345.678, "Edited Name"
    rsm.write_report(path, fit)
    assert not re.search("operator|Secret|drifting|12345", path.read_text("utf-8"))
    rsm.write_report(path, fit, columns=["operator"])
    assert "Secret Name" in path.read_text("utf-8")
    assert "Edited Name" not in path.read_text("utf-8")
    with pytest.raises(rsm.RSMError, match="operator"):
        rsm.write_report(path, fit, columns="operater")


def test_it_replaces_only_a_report_unless_asked(tmp_path, data, no_figures):
    fit, path = rsm.fit(data, "yield", "time"), tmp_path / "thesis.html"
    path.write_text("<p>Mine</p>")
    with pytest.raises(rsm.RSMError, match="not made by rsm"):
        rsm.write_report(path, fit)
    assert path.read_text() == "<p>Mine</p>"
    rsm.write_report(path, fit, overwrite=True)
    assert "Mine" not in path.read_text("utf-8")


def test_advice_names_no_python(opened, data, factors, no_figures):
    data.loc[3, "drifting"] += 30
    fits = [
        rsm.fit(data, "yield", "linear", factors=factors),
        rsm.fit(data, "drifting", factors=factors),
    ]
    saturated = rsm.fit(data[:4], "weight", "interaction", factors=factors)
    text = opened(*fits, saturated).inner_text("main")
    assert "robust fit" in text
    assert not re.search(r"rsm\.|fit\.\w|[a-z]=|--[a-z]|`", text)


def test_a_study_shows_its_window_front_confirmation_and_history(opened, factors, no_figures):
    responses = [
        rsm.Response("gain", goal="maximize", low=70),
        rsm.Response("cost", goal="minimize"),
    ]
    study = rsm.Study(rsm.central_composite(factors, center=5), responses, rng=1)
    rng = np.random.default_rng(1)

    def run(study):
        a, b = study.design.factors.encode(study.pending).T
        truth = {"gain": 80 - 2 * (a - 0.4) ** 2 - 3 * b**2, "cost": 10 + a + b**2}
        return study.record({name: rng.normal(each, 0.1) for name, each in truth.items()})

    study = run(study).leave_out(13, "the pump stalled")
    page = opened(analysis := study.analyze())
    chapters = {"Next runs", "Operating window", "Trade-offs", "History"}
    assert chapters <= {*page.locator("h2").all_inner_texts()}
    assert "the pump stalled" in page.locator("section:has(h2:text('History'))").inner_text()
    rows = page.locator("section:has(h2:text('Next runs')) tbody tr").count()
    assert rows == len(analysis.next_step.design)
    page = opened(run(study.extend(analysis.next_step.design)).analyze())
    assert "Confirmation runs" in page.locator("h2").all_inner_texts()
    assert (
        page.locator("section:has(h2:text('History')) table").first.locator("tbody tr").count() == 2
    )
