import pickle

import numpy as np
import openpyxl
import pandas as pd
import pytest

import rsm


def test_pending_runs_are_in_run_order_and_take_their_results_in_it(planned):
    pending = planned.pending
    order = pd.Series(planned.sheet.run_order, planned.design.ids)
    assert order[pending.index].tolist() == list(range(1, 14))
    done = planned.record({"yield": 2 * pending["time"].to_numpy()})
    assert (done.table["yield"] == 2 * done.table["time"]).all()
    assert done.pending.empty and len(planned.pending) == 13


def test_results_that_carry_run_ids_are_matched_by_them(planned):
    by_id = pd.Series(np.arange(1.0, 14), range(1, 14))
    assert planned.record({"yield": by_id}).table["yield"].tolist() == by_id.tolist()


def test_a_result_or_a_setting_can_be_corrected(study):
    corrected = study.record({"yield": [70.0], "time": [80.4]}, runs=[1])
    assert corrected.table.loc[1, ["yield", "time"]].tolist() == [70.0, 80.4]
    assert corrected.design.natural.loc[1, "time"] == 80


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda s: s.record({"yield": [1, 2]}), "2 values for 13 runs"),
        (lambda s: s.record({"yeild": range(13)}), "Did you mean 'yield'"),
        (lambda s: s.record([1] * 13), "by response"),
        (lambda s: s.leave_out(99, "spilled"), "no run 99"),
        (lambda s: s.leave_out(1, " "), "Say why"),
        (lambda s: s.extend(None), "no runs to add"),
        (lambda s: s.measure("time"), "both a response and a factor"),
        (lambda s: s.change(modle="linear"), "Did you mean 'model'"),
        (lambda s: s.change(constraints="temps <= 175"), "Did you mean 'temp'"),
        (lambda s: s.change("impurity", low=0.7), "needs low < high"),
        (lambda s: s.change(huber=True, weights="w"), "cannot go with"),
        (lambda s: s.analyze(), "No run has a result"),
    ],
)
def test_bad_input_is_refused_with_its_cause(planned, change, cause):
    with pytest.raises(rsm.RSMError, match=cause):
        change(planned)


def test_new_runs_are_a_block_whether_given_alone_or_after_the_old(study):
    whole = rsm.add_axial(study.design, alpha=0.5)
    alone = whole.take(slice(13, None)).replace(blocks=None, ids=None)
    for longer in (study.extend(whole, "more"), study.extend(alone, "more")):
        assert longer.design.blocks.tolist() == [1] * 13 + [2] * len(alone)
        assert longer.history[-1] == rsm.Round(tuple(range(14, 14 + len(alone))), "more")
        assert sorted(longer.pending.index) == list(range(14, 14 + len(alone)))
        assert longer.table["yield"][:13].tolist() == study.table["yield"].tolist()


def test_a_study_pickles_and_prints_its_goals(study):
    assert pickle.loads(pickle.dumps(study)) == study
    assert "Maximize yield." in repr(study) and "Keep impurity below 0.65." in repr(study)


def random_study(seed):
    rng = np.random.default_rng(seed)
    pick = lambda *options: options[rng.integers(len(options))]  # noqa: E731
    ranged = [
        rsm.Continuous("Oven temp", 150, 200, unit="°C"),
        rsm.Continuous("dose", 1, 99, scale="log"),
    ]
    design = pick(
        lambda: rsm.central_composite(ranged, blocks=2),
        lambda: rsm.full_factorial([*ranged, rsm.Categorical("oil", ["=1+1", "07"])], center=2),
        lambda: rsm.simplex_lattice(3, 2),
        lambda: rsm.full_factorial(3).replace(whole_plots=[1, 2, 1, 2, 3, 4, 3, 4]),
    )()
    noise = pick(None, (), rsm.noise.AR1(), rsm.noise.Covariance(np.eye(len(design))))
    responses = [
        rsm.Response("yield", unit=pick(None, "%"), goal=pick("maximize", 3.5), low=1, noise=noise),
        rsm.Response("cost, net", transform=pick(None, "log", -0.5), huber=pick(True, False)),
    ]
    study = rsm.Study(design, responses, rng=seed, max_runs=pick(None, 40))
    for _ in range(rng.integers(3)):
        values = np.where(rng.random((2, len(study.pending))) < 0.1, np.nan, rng.random())
        study = study.record(dict(zip(["yield", "cost, net"], values, strict=True)))
        study = study.extend(design.take([0, 1, 2]).replace(blocks=None), "again")
    if rng.random() < 0.5:
        study = study.leave_out(2, "the seal leaked").change(region=rsm.Sphere(1.2), block=1)
    return study


@pytest.mark.parametrize("suffix", [".xlsx", ".csv"])
@pytest.mark.parametrize("seed", range(12))
def test_a_saved_study_opens_equal(tmp_path, seed, suffix):
    study, path = random_study(seed), tmp_path / f"runs{suffix}"
    study.save(path)
    assert rsm.Study.open(path) == study
    assert rsm.Study.open(path) != study.leave_out(1, "another study")


def test_saving_keeps_what_was_typed_and_refuses_a_changed_file(tmp_path, planned, lab):
    planned.save(path := tmp_path / "runs.xlsx")
    book = openpyxl.load_workbook(path)
    book.active["J1"], book.active["J2"] = "operator", "night shift"
    book.save(path)
    with pytest.raises(rsm.RSMError, match="changed since"):
        lab(planned).save(path)
    done = lab(rsm.Study.open(path))
    done.save(path)
    done.extend(more := done.analyze().next_step.design).save(path)
    again = rsm.Study.open(path)
    assert "night shift" in again.table["operator"].tolist()
    assert len(again.pending) == len(more) and again.table["yield"].notna().sum() == 13


def test_a_damaged_study_is_refused_by_name_and_its_runs_can_be_read(tmp_path, study):
    study.save(path := tmp_path / "runs.csv")
    plan = path.with_suffix(".plan.json")
    plan.write_text(plan.read_text().replace('"maximize"', '"maximise!"'))
    with pytest.raises(rsm.RSMError, match="runs.csv is damaged"):
        rsm.Study.open(path)
    assert len(rsm.read_sheet(path, plan=False)) == 13


def test_a_plain_table_becomes_a_study_with_its_results_and_goes_on(tmp_path, study):
    table = study.table.assign(Blocks=[1, 2] * 6 + [1], Run=range(101, 114))
    table.to_csv(path := tmp_path / "own.csv", index=False)
    own = rsm.Study.open(path, responses=study.responses).leave_out(103, "spilled")
    assert own.design.factors.names == ("time", "temp")
    analysis = own.analyze()
    assert analysis.fits["yield"].diagnostics().index.tolist() == [101, 102, *range(104, 114)]
    longer = own.extend(analysis.next_step.design)
    longer.save(sheet := tmp_path / "runs.xlsx")
    opened = rsm.Study.open(sheet)
    assert opened.pending.index.min() == 114 and opened.left_out == {103: "spilled"}
    pd.testing.assert_frame_equal(
        opened.analyze().fits["yield"].natural_coefficients.iloc[:6],
        analysis.fits["yield"].natural_coefficients.iloc[:6],
    )


def test_a_measured_column_is_not_taken_for_a_factor(tmp_path, study):
    study.table.to_csv(path := tmp_path / "own.csv", index=False)
    with pytest.raises(rsm.RSMError, match="name each factor.*'impurity'"):
        rsm.Study.open(path, responses="yield")
    named = rsm.Study.open(path, factors=["time", "temp"])
    assert [each.name for each in named.responses] == ["yield", "impurity"]


def test_results_under_a_new_heading_are_offered_as_a_response(tmp_path, study):
    study.save(path := tmp_path / "runs.csv")
    pd.read_csv(path).assign(haze=np.linspace(1, 2, 13)).to_csv(path, index=False)
    opened = rsm.Study.open(path)
    (offer,) = (note for note in opened.analyze().notes if note.code == "unplanned_response")
    assert "haze" in opened.apply(offer).analyze().fits
