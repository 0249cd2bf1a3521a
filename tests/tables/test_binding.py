import io
from contextlib import suppress
from datetime import datetime, time
from itertools import product

import polars as pl
import pytest
import xlsxwriter

from engine.errors import InputError
from tests.tables.helpers import codes, read, refusal, send, workbook, written

HEADER = "size;grade;day;ok\n"
LINES = ["1.234,5;9;13/01/2024;Yes\n", "2.000;top;01/02/2024;No\n", "0,5;NA;;\n", "NA;007;02/03/2024;No\n"]
TRAINED = read(HEADER + "".join(LINES))
ROW = {"size": 1, "grade": "top", "day": "2024-01-31", "ok": True}


@pytest.mark.parametrize("index", range(len(LINES)))
def test_a_row_alone_reads_as_in_the_whole_file(index):
    assert send(TRAINED, HEADER + LINES[index]).frame.rows() == [TRAINED.frame.row(index)]


def test_the_trained_decimal_mark_needs_the_same_separator():
    assert send(TRAINED, "size;ok\n1.234;no", ["size"]).frame.item() == 1234
    for content in ("size,ok\n1.234,no", "size\n1.234", [{"size": "1.234"}]):
        assert send(TRAINED, content, ["size"]).frame.item() == 1.234
    assert send(read('size,ok\n"1,5",no'), "size,ok\n1.234,no", ["size"]).frame.item() == 1.234


def test_under_another_separator_the_file_shows_its_own_decimal_mark():
    trained = read("price,rate\n1200,0.5\n")
    assert send(trained, "price;rate\n1.200;0,5\n").frame.rows() == [(1200, 0.5)]
    assert "decimal=" in refusal(send, trained, "price\trate\n1.200\t0,5\n")
    assert "decimal=" in refusal(send, trained, "price;rate\n1.200;1\n")


@pytest.mark.parametrize("training", ["x,z\n1.5,1\n", 'x,z\n"1,5",1\n', "x;z\n1.234,5;1\n"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_row_changes_the_numbers_of_another(training, delimiter):
    trained, answers = read(training), {}
    rows = [*product(["1.234", "1,234"], ["1", "0,5", "0.5"]), ("2,5", "1"), ("2.5", "1"), ("1.234.567", "1")]
    for batch in [*product(rows), *product(rows, rows)]:
        lines = [delimiter.join(f'"{cell}"' for cell in row) for row in [("x", "z"), *batch]]
        with suppress(InputError):
            answers[batch] = send(trained, "\n".join(lines)).frame.rows()
    assert len(answers) > 2 * len(rows)
    for batch, values in answers.items():
        for row, value in zip(batch, values, strict=True):
            assert answers.get((row,), [value]) == [value], batch


@pytest.mark.parametrize(
    ("name", "cell", "alone", "other", "option"),
    [
        ("x", "1.234", 1.234, "2,5", "decimal="),
        ("x", "1,234", 1234, "2,5", "decimal="),
        ("day", "01.02.2024", datetime(2024, 2, 1), "02.13.2024", "day_first="),
        ("day", "01.02.2024", datetime(2024, 2, 1), "02/13/2024", "day_first="),
    ],
)
def test_a_cell_that_another_row_contradicts_is_refused(name, cell, alone, other, option):
    trained = read("x,day\n1.5,2024-01-31\n")
    assert send(trained, [{name: cell}], [name]).frame.item() == alone
    message = refusal(send, trained, [{name: other}, {name: cell}], [name])
    assert all(part in message for part in ("Row 2", f"'{name}'", f"'{cell}'", option)), message


def test_spellings_of_one_value():
    table = send(
        TRAINED, [{"SIZE": value, "Grade": value} for value in (9, 9.0, "9", "9.0")], ["size", "grade"]
    )
    assert table.frame.to_dicts() == [{"size": 9, "grade": "9"}] * 4
    grades = [{"grade": value} for value in (" TOP", 7, "09", "new", None)]
    assert send(TRAINED, grades, ["grade"]).frame["grade"].to_list() == ["top", "007", "09", "new", None]
    truths = [{"ok": value} for value in (True, "YES", 1, "false", 0)]
    assert send(TRAINED, truths, ["ok"]).frame["ok"].to_list() == [True, True, True, False, False]


def test_a_level_that_fits_two_is_left_as_sent():
    assert send(read("x\nab\nAB\n"), [{"x": "Ab"}]).frame.item() == "Ab"


def test_an_omitted_key_is_missing_and_extra_columns_are_told_of():
    table = send(TRAINED, [ROW | {"tags": [1]}, {}])
    assert table.frame.rows() == [(1, "top", datetime(2024, 1, 31), True), (None,) * 4]
    assert codes(table) == ["extra_columns"]


def test_rows_keep_their_places():
    assert send(TRAINED, 'size\n1\n\n3\n""\n\n', ["size"]).frame["size"].to_list() == [1, None, 3, None]
    assert send(TRAINED, "grade\n(none)\ntop\n9\n", ["grade"]).frame.height == 3
    assert send(TRAINED, HEADER + "-;-;-;-\n" + LINES[0]).frame.height == 2


@pytest.mark.parametrize(
    ("lines", "sizes", "warnings"),
    [
        ([LINES[1], ";;;\n", LINES[2]], [2000, None, 0.5], ["empty_rows"]),
        ([";;;\n", LINES[1], ";;;\n"], [None, 2000, None], ["empty_rows"]),
        ([";;;\n"], [None], ["empty_rows"]),
        ([LINES[1], "\n", LINES[0], "\n\n"], [2000, 1234.5], ["blank_lines"]),
        ([LINES[1], LINES[0], ";;;\n", "Source: a survey;;;\n"], [2000, 1234.5], ["footer_skipped"]),
    ],
)
def test_a_row_of_empty_cells_is_a_row_and_a_blank_line_is_not(lines, sizes, warnings):
    table = send(TRAINED, HEADER + "".join(lines))
    assert (table.frame["size"].to_list(), codes(table)) == (sizes, warnings)


def test_an_empty_row_of_a_sheet_is_a_row():
    book = workbook(data=[["size", "ok"], [], [1, True], [], [2, False]])
    assert send(TRAINED, book, ["size", "ok"]).frame["size"].to_list() == [None, 1, None, 2]


def test_a_long_whole_number_is_the_same_level_beside_a_fraction():
    trained = read("code\n12345678901234567\nx\n")
    assert send(trained, [{"code": 12345678901234567}, {"code": 1.5}]).frame["code"][0] == "12345678901234567"


@pytest.mark.parametrize("content", [[], {"rows": []}, {"columns": list(ROW), "data": []}, HEADER])
def test_an_empty_batch(content):
    frame = send(TRAINED, content).frame
    assert (frame.height, frame.schema) == (0, TRAINED.frame.schema)


@pytest.mark.parametrize(
    ("content", "parts"),
    [
        ([{"sise": 1, "grade": "9", "day": None, "ok": None}], ["lacks 'size'", "'sise'"]),
        ([ROW, ROW | {"size": "big"}], ["Row 2", "'size'", "'big'"]),
        ([ROW | {"size": True}], ["Row 1", "'size'", "'true'"]),
        ([ROW | {"size": "5%"}], ["Row 1", "'5%'"]),
        ([ROW | {"ok": "maybe"}], ["Row 1", "'ok'", "'maybe'"]),
        ([ROW | {"day": "01/31/2024"}], ["Row 1", "'day'", "day_first"]),
        (HEADER + LINES[0] + "1;top\n", ["Row 2", "'day'"]),
        (HEADER + "big;top;soon;No\n" + LINES[0], ["Row 1", "'big'"]),
        ("".join(LINES), ["header=false"]),
    ],
)
def test_refusals(content, parts):
    message = refusal(send, TRAINED, content)
    assert all(part in message for part in parts), message


@pytest.mark.parametrize(
    "content", ["7,,red,a\n", "7,,red,\n", "7,,red\n", ",red\n", "column_3,column_2\nred,\n"]
)
def test_a_model_trained_without_a_header(content):
    trained = read("1,1.5,red,a\n2,2.5,blue,b\n")
    assert send(trained, content, ["column_2", "column_3"], "column_4").frame.rows() == [(None, "red")]


def test_no_row_of_a_file_without_a_header_is_taken_for_a_header_or_a_title():
    trained = read("5,6,7\n8,9,4\n")
    assert send(trained, "0,1,2\n,,3\n").frame.rows() == [(0, 1, 2), (None, None, 3)]
    assert send(trained, ",,3\n0,1,2\n4,5,6\n").frame.height == 3
    assert "Row 1" in refusal(send, trained, "1,2\n1,2,3\n4,5,6\n")


def test_the_trained_markers_still_apply():
    trained = read("x,y\n1,a\n-200,b\n", missing=["-200"])
    assert send(trained, [{"x": -200.0}], ["x"]).frame.item() is None


def test_a_training_file_of_whole_numbers_imposes_no_decimal_mark():
    assert send(read("x;z\n1;2\n"), "x;z\n1,250;0,5\n").frame.rows() == [(1.25, 0.5)]


def test_a_guessed_decimal_mark_is_told_of_unless_training_read_it_alike():
    guessed = send(TRAINED, "size\n1,234\n", ["size"])
    assert (guessed.frame.item(), codes(guessed)) == (1234, ["decimal_guessed"])
    assert codes(send(read('x,z\n"1,234.5",1\n'), [{"x": "1,234", "z": 1}])) == []


@pytest.mark.parametrize("signs", ["$;-;;\n", "----;-----;---;--\n"])
def test_signs_below_the_header_are_no_row(signs):
    assert send(TRAINED, HEADER + signs + "".join(LINES)).frame.rows() == TRAINED.frame.rows()


def test_a_sheet_that_may_hold_percentages_as_fractions_is_told_of():
    trained = read("rate,n\n45%,1\n")
    assert codes(send(trained, workbook(data=[["rate", "n"], [0.45, 1]]))) == ["maybe_fractions"]
    assert codes(send(trained, workbook(data=[["rate", "n"], [45.5, 1]]))) == []


def test_signs_that_are_levels_get_their_answers():
    text = "p,q\n+,-\n-,+\n"
    assert send(read(text), text).frame.rows() == [("+", "-"), ("-", "+")]


def test_a_time_of_day_is_found_with_or_without_seconds():
    sent = send(read("at\n9:30\n11:00\n"), "at\n09:30:00\n11:00:00\n11:00:01\n")
    assert sent.frame["at"].to_list() == ["9:30", "11:00", "11:00:01"]


def test_serial_numbers_in_place_of_dates_are_named():
    assert "serial numbers" in refusal(send, TRAINED, "day\n45296\n45305\n45314\n", ["day"])


@pytest.mark.parametrize("dashes", ["-,-", "---,---", "\u2013,\u2013"])
def test_dashes_below_the_header_are_answered_with_a_word(dashes):
    trained, text = read("a,b\n1,2\n"), f"a,b\n{dashes}\n1,2\n"
    table, told = send(trained, text), send(trained, text, header_rows=2)
    assert (table.frame.rows(), codes(table)) == ([(None, None), (1, 2)], ["dashes_as_row"])
    assert (told.frame.rows(), codes(told)) == ([(1, 2)], [])


def test_rows_above_the_models_header_are_not_dropped():
    assert "Line 1 holds data" in refusal(send, read("a,b,c\n1,2,3\n"), "1,2,3\n4,5,6\na,b,c\n7,8,9\n")


def test_the_end_of_a_lone_column():
    trained = read("a\n1\n")
    table = send(trained, "a\n1\n\n\n")
    assert (table.frame.height, codes(table)) == (1, ["blank_lines"])
    assert codes(send(trained, "a\n1\n")) == []
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["a", 1])
        sheet.write_formula("A3", "=NA()", None, "#N/A")
    table = send(trained, file.getvalue())
    assert (table.frame["a"].to_list(), codes(table)) == ([1, None], ["error_cells"])


def test_a_stored_time_of_day_is_its_seconds_or_its_level():
    sent = written(pl.DataFrame({"at": [time(13, 30, 0, 500_000), None, time(1)]}), "write_parquet")
    as_number, as_level = read("at\n1\n"), read("at\n1:00\n")
    assert send(as_number, sent).frame["at"].to_list() == [48600.5, None, 3600]
    assert send(as_level, sent).frame["at"][2] == "1:00"
    assert "seconds since midnight" in refusal(send, as_number, [{"at": "13:30:00"}])
