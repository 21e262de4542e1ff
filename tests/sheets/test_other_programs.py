"""Tables as other programs print and export them."""

import numpy as np
import pandas as pd
import pytest

import rsm
from rsm.core.roles import column_roles

CLEAN = pd.DataFrame(
    {"time": [80, 90, 85], "oil": ["corn", "olive", "corn"], "yield": [76.5, np.nan, 101.25]}
)
ALIGNED = {
    "single spaces": "time oil yield\n80 corn 76.5\n90 olive *\n85 corn 101.25\n",
    "pandas": CLEAN.to_string(index=False),
    "no-break spaces": CLEAN.to_string(index=False).replace(" ", "\xa0"),
    "blank cell": CLEAN.to_string(index=False, na_rep=""),
    "title and rule": "Trial 7, second try\n\ntime  oil    yield\n----  ---    -----\n"
    "80    corn   76.5\n90    olive\n85    corn   101.25\n",
    "decimal commas": "time  oil  yield\n80  corn  76,5\n90  olive  .\n85  corn  101,25\n",
    "quotes": '"time" "oil" "yield"\n80 "corn" 76.5\n90 "olive" NA\n85 "corn" 101.25\n',
}


@pytest.mark.parametrize("form", ALIGNED)
def test_a_table_aligned_with_spaces(read, form):
    pd.testing.assert_frame_equal(read(ALIGNED[form]), CLEAN.set_axis([1, 2, 3]), check_dtype=False)


def test_aligned_names_and_levels_may_have_spaces_and_any_cell_may_be_blank(read):
    text = (
        "Oven temp (°C)  Oil kind    pH   Yield\n"
        "           150  rape seed   6.5   76.5\n"
        "           200  olive               80\n"
        "           175  olive       7.0\n"
        "           175  olive       7.1     81\n"
    )
    table = read(text)
    assert list(table) == ["Oven temp (°C)", "Oil kind", "pH", "Yield"]
    assert table.fillna(0).to_numpy()[:3].tolist() == [
        [150, "rape seed", 6.5, 76.5],
        [200, "olive", 0, 80],
        [175, "olive", 7, 0],
    ]


def test_row_names_and_bare_matrices_with_spaces(read):
    assert read("   a  y\n1 -1 20\n2  1 30\n")["y"].tolist() == [20, 30]
    assert read("-1 1\n1 -1\n").to_numpy().tolist() == [[-1, 1], [1, -1]]
    assert read("mass\n1 234\n2 345\n")["mass"].tolist() == [1234, 2345]


def test_a_short_row_that_could_lack_any_cell_is_refused(read):
    with pytest.raises(rsm.RSMError, match="row 3, does not line up"):
        read("a b y\n1 2 3\n1 3\n2 2 4\n")


@pytest.mark.parametrize("mark", ["*", ".", "•"])
def test_missing_results_as_other_programs_type_them(read, mark):
    assert read(f"a,y\n1,2.5\n2,{mark}\n")["y"].isna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("encoding", "name"), [("cp1250", "Teplota č"), ("cp1251", "Выход"), ("Shift-JIS", "収率")]
)
@pytest.mark.parametrize("saved_as", [None, "utf-8-sig"])
def test_an_encoding_can_be_named(read, encoding, name, saved_as):
    raw = f"{name},y\n1,2\n".encode(saved_as or encoding)
    assert list(read(raw, encoding=encoding)) == [name, "y"]


@pytest.mark.parametrize(("encoding", "message"), [("klingon", "Unknown"), ("utf-8", "as utf-8")])
def test_a_wrong_encoding_is_named(read, encoding, message):
    with pytest.raises(rsm.RSMError, match=message):
        read("é,y\n1,2\n".encode("cp1252"), encoding=encoding)


def test_digits_are_numbers_unless_their_factor_is_categorical(read):
    text = "machine,y\n1,10\n2,16\n"
    assert read(text)["machine"].tolist() == [1, 2]
    assert read(text, factors={"machine": ["1", "2"]})["machine"].tolist() == ["1", "2"]


def sheet_of(tmp_path, text, **options):
    (tmp_path / "data.csv").write_text(text, "utf-8")
    return rsm.read_sheet(tmp_path / "data.csv", **options)


@pytest.mark.parametrize(
    ("runs", "names"),
    [("6 2", [6, 2]), ("R6 R2", ["R6", "R2"]), ("1 1", [1, 2]), ("6 ", [1, 2]), ("1.5 2", [1, 2])],
)
def test_rows_are_named_by_a_distinct_run_column_or_from_1(tmp_path, runs, names):
    first, second = runs.split(" ")
    assert sheet_of(tmp_path, f"Run,a,y\n{first},1,2\n{second},2,3\n").table.index.tolist() == names


@pytest.mark.parametrize("top", ["", "C1,C2,C3,C4,C5-T,C6\n"])
def test_minitab(tmp_path, top):
    text = "StdOrder,RunOrder,PtType,Blocks,Oil,Yield\n3,1,1,1,corn,7\n1,3,0,2,olive,*\n"
    sheet = sheet_of(tmp_path, top + text)
    assert (sheet.table.index.tolist(), sheet.run_order.tolist()) == ([3, 1], [1, 3])
    assert column_roles(sheet.table)["block"] == "Blocks"


def test_jmp(tmp_path):
    sheet = sheet_of(tmp_path, "Pattern,X1,X2,Y\n00,0,0,5\n00,0,0,.\n+0,1,0,6\n−+,-1,1,7\n")
    assert sheet.table["Pattern"].tolist() == ["00", "00", "+0", "−+"]


@pytest.mark.parametrize(
    ("header", "unit"),
    [
        (",,,Factor 1,Factor 2,Response 1\nStd,Group,Run,a:Time,B:Oil,Yield\n,,,min,,%\n", "%"),
        (",,,Factor 1,Factor 2,Response 1\nStd,Group,Run,a:Time,B:Oil,Yield\n", None),
        ('Std,Group,Run,"Factor 1\na:Time\nmin","Factor 2\nB:Oil","Response 1\nYield\n%"\n', "%"),
    ],
)
def test_design_expert(tmp_path, header, unit):
    text = f"{header}4,1,1,80,corn,76.5\n2,2,2,90,olive,78\n"
    sheet = sheet_of(tmp_path, text, factors=["time", "oil"], responses="yield")
    assert sheet.table[["time", "oil", "yield"]].to_numpy()[0].tolist() == [80, "corn", 76.5]
    assert (sheet.units.get("yield"), sheet.run_order.tolist()) == (unit, [1, 2])
    assert column_roles(sheet.table)["whole_plot"] == "Whole plot"
    assert sheet_of(tmp_path, text).responses == ("Yield (%)" if unit else "Yield",)


@pytest.mark.parametrize(("texts", "are_levels"), [("1 2 3", True), ("150 170 190", False)])
def test_digits_stored_as_text_are_levels_if_they_count_from_one(tmp_path, texts, are_levels):
    pd.DataFrame({"x": texts.split() * 2, "y": range(6)}).to_excel(tmp_path / "t.xlsx", index=False)
    cells = rsm.read_sheet(tmp_path / "t.xlsx").table["x"].tolist()
    assert cells == [each if are_levels else int(each) for each in texts.split() * 2]
