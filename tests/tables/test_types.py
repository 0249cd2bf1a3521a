from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tables.helpers import codes, read, read_column, refusal


@pytest.mark.parametrize(
    ("cells", "delimiter", "values"),
    [
        (["1", "-2", "+3", ""], ",", [1, -2, 3, None]),
        (["9007199254740993", "1"], ",", [9007199254740993, 1]),
        (["1.0", "2", "3e2"], ",", [1.0, 2.0, 300.0]),
        (["1.234", "2.345"], ",", [1.234, 2.345]),
        (["1,234", "15"], ",", [1234, 15]),
        (["1,234.5", "12,34,567"], ",", [1234.5, 1234567.0]),
        (["1.234,5", "2.000", "0,5"], ";", [1234.5, 2000.0, 0.5]),
        (["1\xa0234,5", "1'000"], ";", [1234.5, 1000.0]),
        (["1,234", "2,345"], ";", [1.234, 2.345]),
        (["$1,200.50", "-$3", "($4)", "$(5)"], ",", [1200.5, -3.0, -4.0, -5.0]),
        ([" $1,200.00 ", " $-   ", "$ -"], ",", [1200.0, 0.0, 0.0]),
        (["- €", "1,50 €"], ";", [0.0, 1.5]),
        (["7", "$-"], ",", [7, 0]),
        (
            ["2024-01-05 오후 3:05:00", "2024. 1. 6. 오전 12:10"],
            ",",
            [datetime(2024, 1, 5, 15, 5), datetime(2024, 1, 6, 0, 10)],
        ),
        (["12,5 %", "7%"], ";", [12.5, 7.0]),
        (["5 kg", "7kg"], ",", [5, 7]),
        (["\u22121.5", "2.5-", "\uff11\uff12"], ",", [-1.5, -2.5, 12.0]),
        (["1", "NA", "?", "-", "NaN", "#DIV/0!", " "], ",", [1, *[None] * 6]),
        (["007", "12", "100"], ",", ["007", "12", "100"]),
        (["None", "NA", "?", "EU", ""], ",", ["None", "NA", "?", "EU", None]),
        (["1", "2", "3+"] * 4, ",", ["1", "2", "3+"] * 4),
        (["$5", "€6"], ",", ["$5", "€6"]),
        (["2010-11", "2011-12", "2012-13"], ",", ["2010-11", "2011-12", "2012-13"]),
        (["1.2.10", "1.3.11"], ",", ["1.2.10", "1.3.11"]),
        (["20240131", "20240201"], ",", [20240131, 20240201]),
        (["cafe\u0301", " caf\xe9\xa0"], ",", ["café", "café"]),
        (["YES", "no", "NA"], ",", [True, False, None]),
        (["yes", "no", "none"], ",", ["yes", "no", "none"]),
    ],
)
def test_values(cells, delimiter, values):
    found = read_column(cells, delimiter).frame["x"].to_list()
    assert [(value, type(value)) for value in found] == [(value, type(value)) for value in values]


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=20), st.sampled_from(".,")
)
def test_numbers_are_the_nearest_double(numbers, mark):
    cells = [repr(number).replace(".", mark) for number in [0.5, *numbers]]
    assert read_column(cells, ";").frame["x"].to_list() == [0.5, *numbers]


@pytest.mark.parametrize(
    "cell",
    [
        *[
            "2024-01-31",
            "2024/1/31",
            "2024. 1. 31.",
            "2024년 1월 31일",
            "31/01/2024",
            "1/31/2024",
            "31.01.2024",
        ],
        *["31-01-24", "31 Jan 2024", "31-JAN-24", "January 31, 2024", "Wed, Jan 31st 2024"],
        *["2024-01-31T00:00:00Z", "2024-01-31 09:00:00.000+09:00", "1/31/2024 12:00 AM"],
    ],
)
def test_date_spellings(cell):
    column = read_column([cell, "NA", "2023-05-06 07:08"]).frame["x"]
    assert column.dtype == pl.Datetime("us")
    assert column.to_list() == [datetime(2024, 1, 31), None, datetime(2023, 5, 6, 7, 8)]


def test_the_whole_column_decides_the_date_order():
    assert read_column(["01/02/2024"] * 300 + ["13/02/2024"]).frame["x"][0] == datetime(2024, 2, 1)
    assert read_column(["01/02/2024"] * 300 + ["02/13/2024"]).frame["x"][0] == datetime(2024, 1, 2)
    assert read_column(["01/02/2024"], day_first=False).frame["x"][0] == datetime(2024, 1, 2)


def test_other_columns_settle_a_doubtful_one():
    table = read("a;b;c;d\n01/02/2024;13/02/2024;1.200;0,5\n")
    assert table.frame.row(0) == (datetime(2024, 2, 1), datetime(2024, 2, 13), 1200, 0.5)


@pytest.mark.parametrize(
    ("cells", "delimiter", "parts"),
    [
        (["01/02/2024", "03/04/2024"], ",", ["line 2", "day_first"]),
        (["13/02/2024", "14/02/2024", "02/15/2024"], ",", ["line 4", "'02/15/2024'"]),
        (["2024-01-31", "2024-02-01", "2024-02-30"], ",", ["line 4", "not a date"]),
        (["1.200", "35.000"], ";", ["line 2", "decimal="]),
        (["1.5", "2.5", "about 3", "4.5"], ",", ["line 4", "'about 3'", "missing=", "type=x:category"]),
        (["1.5", "2.5", "inf", "4.5"], ",", ["line 4", "'inf'"]),
    ],
)
def test_doubt_is_refused_with_the_option_that_settles_it(cells, delimiter, parts):
    message = refusal(read_column, cells, delimiter)
    assert all(part in message for part in parts), message


def test_options_settle_types():
    assert read_column(["1.200"], ";", decimal=",").frame["x"].to_list() == [1200]
    assert read_column(["1.50", "2"], type=["X:category"]).frame["x"].to_list() == ["1.50", "2"]
    assert read_column(["007"], type=["x:number"]).frame["x"].to_list() == [7]
    assert read_column(["20240131"], type=["x:datetime"]).frame["x"].to_list() == [datetime(2024, 1, 31)]
    assert read_column(["1,5", "-200,0", "-200"], ";", missing=["-200"]).frame["x"].to_list() == [
        1.5,
        None,
        None,
    ]
    assert read_column(["EU", "NA"], missing=["NA"]).frame["x"].to_list() == ["EU", None]
    assert "Close names: 'id'" in refusal(read_column, ["1"], type=["idd:number"])


@pytest.mark.parametrize(
    ("cells", "labels"),
    [(["Yes", "No", "no", "No"], ("No", "Yes")), (["TRUE"], ("FALSE", "TRUE"))],
)
def test_boolean_labels_are_kept_as_written(cells, labels):
    assert read_column(cells).format.columns[1].labels == labels


@pytest.mark.parametrize(
    ("cells", "code"),
    [
        (["1", "NA"], "missing_markers"),
        (["5%"], "units_removed"),
        (["1,200"], "decimal_guessed"),
        (["01.02.2024"], "date_order_guessed"),
        (["1", "2", "3+"] * 4, "mixed_column"),
        (["45306", "45325", "45379"], "maybe_dates"),
        ([*range(20), *["unknown"] * 30], "mixed_column"),
        (["gold", "Gold"], "similar_levels"),
    ],
)
def test_nothing_is_changed_without_a_word(cells, code):
    assert codes(read_column(cells)) == [code]


@pytest.mark.parametrize(
    ("cell", "told"), [("9007199254740993", True), ("1" * 23, True), ("1" * 15, False), ("6.02e23", False)]
)
def test_numbers_too_long_to_tell_apart_are_told_of(cell, told):
    assert codes(read_column([cell, "1"])) == ["long_numbers"] * told


def test_a_long_column_of_dates_keeps_its_order():
    moments = pl.datetime_range(datetime(2000, 1, 1), datetime(2014, 1, 1), "1h", eager=True).alias("at")
    assert read(moments.to_frame().write_csv(datetime_format="%d/%m/%Y %H:%M")).frame["at"].equals(moments)
