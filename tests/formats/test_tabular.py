"""Reading and writing CSV tables: format variants, numbers, labels and errors."""

import pytest

import prodsys as ps
from prodsys.core import progress
from prodsys.environments.cells.spelling import compute_category_key
from prodsys.formats.tabular.reader import read_rows, read_table
from prodsys.formats.tabular.writer import format_csv

CLEAN = "Net weight,colour,kind\n1250.5,red,pêche\n2.25,green,pear\n,red,pear\n-3,,pêche\n"
ROWS = [(1250.5, "red"), (2.25, "green"), (None, "red"), (-3, None)]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")

VARIANTS = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "a separator line": "sep=;\n" + SEMICOLONS,
    "titles": "Fruit, by weight\nkind\n\n" + CLEAN,
    "padded titles": "Kind;;\nExported;2024-01-02;\n;;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "header style": CLEAN.replace("Net weight,colour,kind", " NET_WEIGHT , Colour,KIND "),
    "repeated header": CLEAN.replace("\n,red", "\nNet weight,colour,kind\n,red"),
    "marks": CLEAN.replace("\n,red", "\n#N/A,red").replace(",,", ",NULL,"),
    "thousands": CLEAN.replace("1250.5", '"1,250.50"'),
    "dotted thousands": SEMICOLONS.replace("1250", "1.250"),
    "quoted decimal commas": CLEAN.replace("1250.5", '"1 250,5"').replace("2.25", '"2,25"'),
    "money": CLEAN.replace("2.25", "$2.25").replace("-3", "($3.00)"),
    "percent": CLEAN.replace("2.25", "225%").replace("-3", "−3"),
    "category case": CLEAN.replace("\n,red", "\n, RED "),
    "label case": CLEAN.replace("red,pear", "red,Pear").replace(",,pêche", ",,PÊCHE"),
    "notes": CLEAN.replace("\n-3", "\n# checked\n-3") + "Total,,4\n\nSource: our orchard\n",
    "index": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "trailing separators": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "a rule below the header": CLEAN.replace("\n", "\n---,---,---\n", 1),
    "a rule from psql": CLEAN.replace(",", " | ").replace("\n", "\n-----+-----+-----\n", 1),
    "concatenated": CLEAN.replace("\n,red", "\n\ufeffNet weight,colour,kind\n,red"),
    "dos end mark": CLEAN + "\x1a",
    "reais": SEMICOLONS.replace("1250,5", "R$ 1.250,50").replace("-3", "-R$ 3,00"),
    "kronor": SEMICOLONS.replace("1250,5", "1 250,50 kr").replace("-3", "-3,00 kr"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "excel's utf-8": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
}


@pytest.fixture
def write_csv(tmp_path):
    def write_file(content):
        (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "t.csv"

    return write_file


def decode_rows(table):
    return [*map(table.inputs.decode, table.rows)]


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_variant_gives_the_same_table(variant, write_csv):
    inputs = read_table(write_csv(CLEAN), "kind").inputs
    table = read_table(write_csv(VARIANTS[variant]), "kind")
    assert decode_rows(table) == ROWS
    assert [table.actions[int(code)] for code in table.labels] == ["pêche", "pear", "pear", "pêche"]
    rows, _ = read_rows(write_csv(VARIANTS[variant]), inputs, inputs.positions)
    assert [*map(inputs.decode, rows)] == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x;y\n1.250;a\n3.500;b\n", r"line 2, column 'x': '1.250' may have decimals or thousands"),
        ('x,y\n7,a\n"1,250",b\n', "line 3.*--decimal"),
        ("x;y\n1.5;a\n2.5;b\n2,5;b\n", "line 4.*'2,5' is not a number like the others"),
        ("x,y\n" + "".join(f"{n},a\n" for n in range(9)) + "1O,b\n", "line 11.*'1O'"),
        ("x,y\n950,a\n1.200,b\n", "line 3, column 'x': '1.200' may have decimals or thousands"),
        ('x,z,y\n1.234,"0,5",a\n', "line 2, column 'x': '1.234' may have decimals or thousands"),
        ("x,y\n$5,a\n¥700,b\n", r"column 'x': '\$5' and '¥700' have different units"),
        ("x,y\n5%,a\n7,b\n", "column 'x': '5%' and '7' have different units"),
        ("x;y\n" + "".join(f"CHF {n}.50;a\n" for n in range(12)), "line 2.*'CHF 0.50' is not a"),
        ("x;y\n" + "".join(f"{n} 000 Ft;a\n" for n in range(12)), "line 2.*'0 000 Ft' is not a"),
        ('x,z,y\n"1,5",a,"\n3,c,"\n', "line 2 has a quote that is not closed"),
        ("x,y\n1,a\n2,5,b\n", "line 3 has 3 cells and the header has 2"),
        ("x,z,y\n#f00,1,a\n#0f0,b\n#00f,3,b\n", "line 3 has 2 cells and the header has 3"),
        ('x,y\n1,"a\n2,b\n', "line 2 has a quote that is not closed"),
        ("x,y,y\n1,a,b\n", "2 columns are named 'y'"),
        ("x,X1,x,y\n1,2,3,a\n", "two inputs are named 'x'"),
        ("x,yy\n1,a\n", "no column 'y'; did you mean 'yy'"),
        ("1,a\n2,b\n", "the table has no column 'y'"),
        ("x,y\n", "no rows"),
        ("", "no rows"),
        ("x,y\n1,\n", "'y' is empty"),
        ("y\na\n", "no column to predict"),
        (b"PK\x03\x04\0\0", "save the table as CSV"),
    ],
)
def test_ambiguous_or_malformed_table_is_rejected(content, message, write_csv):
    with pytest.raises(ps.ProdsysError, match=message):
        read_table(write_csv(content), "y")


def test_the_decimal_mark_is_given_or_taken_from_another_column(write_csv):
    assert decode_rows(read_table(write_csv("x;y\n1.250;a\n"), "y", decimal=",")) == [(1250,)]
    assert decode_rows(read_table(write_csv("x;y\n1.250;a\n"), "y", decimal=".")) == [(1.25,)]
    assert decode_rows(read_table(write_csv("x;z;y\n1.250;0,5;a\n"), "y")) == [(1250, 0.5)]
    assert decode_rows(read_table(write_csv("x,y\n1.250,a\n"), "y")) == [(1.25,)]


def test_last_row_of_data_is_not_taken_for_a_total_or_a_note(write_csv):
    table = read_table(write_csv("op,x,y\nmin,1,a\nmax,2,b\nsum,3,b\n"), "y")
    assert decode_rows(table) == [("min", 1), ("max", 2), ("sum", 3)]
    path = write_csv("time,x\n2024-01-01 10:00,1\n2024-01-01 11:00,\n")
    assert len(read_rows(path, table.inputs, ["x"])[0]) == 2


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0", "1.250", "2.500"], [0, 1.25, 2.5]),
        (["950", "1.234"], [950, 1.234]),
        (["0.5", "25%"], [0.5, 0.25]),
        ([" $ -   ", "$5", "7"], [0, 5, 7]),
        (["12345678901234567", "12345678901234568"], ["12345678901234567", "12345678901234568"]),
        (
            ['"1 High St, Ely\n2 Low St, Rye, UK"', "none"],
            ["1 High St, Ely\n2 Low St, Rye, UK", "none"],
        ),
    ],
)
def test_unambiguous_column_keeps_its_values(cells, expected, write_csv):
    table = read_table(write_csv("x,y\n" + "".join(f"{cell},a\n" for cell in cells)), "y")
    assert decode_rows(table) == [(value,) for value in expected]


def test_encoder_rejects_mixed_units_as_the_reader_does(write_csv):
    inputs = read_table(write_csv("x,y\n1,a\n"), "y").inputs
    with pytest.raises(ps.ProdsysError, match="'5%' and '7' have different units"):
        inputs.encode([["5%"], ["7"]])


@pytest.mark.parametrize("caption", ["Summe", "合計", ""])
def test_total_row_is_recognized_by_its_value(caption, write_csv):
    rows = "".join(f"a;{n},5\n" for n in range(10))
    for body in (f"{rows}{caption};50\n", f"{caption};50\n{rows}"):
        table = read_table(write_csv(f"shop;y\n{body}"), "y")
        assert table.labels.tolist() == [n + 0.5 for n in range(10)]


def test_geometric_series_has_no_total_row(write_csv):
    text = "x,y\n" + "".join(f"{n},{2**n}\n" for n in range(20))
    assert len(read_table(write_csv(text), "y", regression=True).labels) == 20


@pytest.mark.parametrize("form", ["{:02}.01.20{:02}", "2024-01-{:02} 10:{:02}"])
def test_unused_date_column_is_reported(form, write_csv, monkeypatch):
    monkeypatch.setattr(progress, "show_notice", (notices := []).append)
    text = "day,x,y\n" + "".join(f"{form.format(n % 28 + 1, n)},{n % 3},a\n" for n in range(40))
    assert len(read_table(write_csv(text), "y").rows) == 40
    assert [notice[:20] for notice in notices] == ["column 'day' is text"]


def test_codes_are_categories(write_csv):
    path = write_csv("zip,pain,gene,doors,y\n01,None,Aa,2,+\n10,Mild,AA,5more,-\n")
    table = read_table(path, "y")
    assert decode_rows(table) == [("01", "None", "Aa", "2"), ("10", "Mild", "AA", "5more")]
    assert table.actions == ("+", "-")


def format_labels(labels):
    return "x,y\n" + "".join(f"1,{label}\n" for label in labels)


@pytest.mark.parametrize(
    ("labels", "regression", "expected_actions"),
    [
        ([1, "NA", "", 2], None, (1, 2)),
        ([1, 2.5], None, ()),
        (range(40), None, ()),
        ([1, 2], True, ()),
    ],
)
def test_label_is_a_number_if_it_has_fractions_or_many_values(
    labels, regression, expected_actions, write_csv
):
    table = read_table(write_csv(format_labels(labels)), "y", regression=regression)
    assert table.actions == expected_actions


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["no", "No", "No", "NO", "yes"], ["No"] * 4 + ["yes"]),
        (["Head of Sales", "head of sales", "HEAD_OF  SALES"], ["Head of Sales"] * 3),
        (["TRUE", "True", "false"], ["TRUE", "TRUE", "false"]),
        (["pêche", "pe\u0302che"], ["pêche"] * 2),
        (["mWh", "MWh"], ["mWh", "MWh"]),
        (["A", "A-", "A+"], ["A", "A-", "A+"]),
    ],
)
def test_labels_and_categories_merge_the_same_spellings(cells, expected, write_csv):
    table = read_table(write_csv("x,y\n" + "".join(f"{cell},{cell}\n" for cell in cells)), "y")
    assert [table.actions[int(code)] for code in table.labels] == expected
    assert decode_rows(table) == [(category,) for category in expected]


@pytest.mark.parametrize(
    ("first", "second"),
    [("y", "Y"), ("iPhone", "iphone"), ("ex-vat", "ex vat"), (">50K", ">50K."), ("1", "1.0")],
)
def test_similar_labels_need_an_explicit_choice(first, second, write_csv):
    path = write_csv(format_labels([first, first, second]))
    with pytest.raises(ps.ProdsysError, match=f"line 4, column 'y'.* '{first}' and '{second}'"):
        read_table(path, "y")
    assert set(read_table(path, "y", categorical=["y"]).actions) == {first, second}


def test_single_column_name_is_not_split_into_letters(write_csv):
    path = write_csv("a,b,ab,zip,y\n1,2,3,4,no\n")
    assert decode_rows(read_table(path, "y", ignore="ab", categorical="zip")) == [(1, 2, "4")]


def test_no_written_cell_is_a_formula():
    cells = ["=1+1", "@x", " +cmd", "-2+3", "-2.5", "-", "a,b"]
    assert format_csv([cells]) == """'=1+1,'@x,' +cmd,'-2+3,-2.5,-,"a,b"\n"""
    assert format_csv([["a;=1"]]) == '"a;=1"\n'


def test_code_without_leading_zeros_matches_if_unambiguous(write_csv):
    path = write_csv("zip,y\n01234,a\n007,b\n07,a\n01234,b\n")
    inputs = read_table(path, "y", categorical=["zip"]).inputs
    rows = read_rows(write_csv("zip\n1234\n7\n07\n"), inputs, ["zip"])[0]
    assert [*map(inputs.decode, rows)] == [("01234",), (None,), ("07",)]


def test_category_key_drops_zero_padding_but_not_a_version_part():
    names = ["007", "100", "7.0", "1.50", "1.5.0", "0"]
    assert [*map(compute_category_key, names)] == ["7", "100", "7", "1.5", "1.5.0", "0"]
