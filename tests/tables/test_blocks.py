"""Large files are parsed in blocks, by two parsers. The result must not show it."""

import csv
import io

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.tables import blocks
from tests.tables.helpers import read, refusal, send

N_ROWS = 600
PLACES = [0, 120, 333, N_ROWS - 1]


@pytest.fixture(autouse=True, scope="module")
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "LARGEST_BLOCK", 2048)
        patch.setattr(blocks, "SMALLEST_BLOCK", 128)
        patch.setattr(blocks, "_CACHED_BYTES", 61)
        yield


def file_with(place, line, line_end="\n"):
    lines = [f"{index + 1},{index}.50,w{index % 7}" for index in range(N_ROWS)]
    lines[place] = line
    return line_end.join(["n,x,word", *lines, ""])


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("line", "odd_row", "usual_row"),
    [
        ("007,1.5,a", ("007", 1.5, "a"), ("6", 5.5, "w5")),
        ("1.5,NaN,a", (1.5, None, "a"), (6.0, 5.5, "w5")),
        ("NA,?,", (None, None, None), (6, 5.5, "w5")),
        ('"1,000",$2.5,5" nail', (1000, 2.5, '5" nail'), (6, 5.5, "w5")),
        (' 1 , 2.5 , "a"', (1, 2.5, "a"), (6, 5.5, "w5")),
        ('1,2.5,"a,\n""b"""', (1, 2.5, 'a,\n"b"'), (6, 5.5, "w5")),
    ],
)
def test_an_odd_value_reads_the_same_anywhere(line, odd_row, usual_row, place, line_end):
    frame = read(file_with(place, line, line_end)).frame
    assert (frame.height, frame.row(place), frame.row(5)) == (N_ROWS, odd_row, usual_row)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("line", ["1,2.5", "1,2.5,a,b", "1,lots,a", "1,inf,a", '1,2.5,"a'])
def test_a_broken_row_is_found_anywhere(line, place):
    assert f"line {place + 2}" in refusal(read, file_with(place, line))


def test_lines_are_counted_through_cells_that_span_them():
    text = file_with(500, "1,lots,a").replace("w3", '"w\n3"', 10)
    assert "Row 501 (line 512)" in refusal(read, text)


def test_a_footer_leaves_types_alone():
    table = read(file_with(0, "1,0.5,a") + "\nSource: a survey of shops\n")
    assert (table.frame.height, table.frame.dtypes) == (N_ROWS, [pl.Int64, pl.Float64, pl.String])


@pytest.mark.parametrize(("word", "encoding"), [("여성", "cp949"), ("Zürich", "cp1252"), ("Zürich", "utf-8")])
def test_the_encoding_is_found_from_one_late_word(word, encoding, monkeypatch):
    monkeypatch.setattr("app.tables.decoding._CHUNK_BYTES", 1001)
    assert read(file_with(N_ROWS - 1, f"1,2.5,{word}").encode(encoding)).frame["word"][-1] == word


@settings(max_examples=40)
@given(st.lists(st.text('ab,;" \n', max_size=8).map("<{}>".format), min_size=1, max_size=12))
def test_quoted_text_survives(cells):
    rows = [(index, cells[index % len(cells)], cells[0]) for index in range(150)]
    file = io.StringIO()
    csv.writer(file).writerows([("n", "a", "b"), *rows])
    assert read(file.getvalue()).frame.rows() == rows


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(("cell", "value"), [("NaN", None), ("$2", 2), ("007", 7), ("1e308", 1e308)])
def test_an_odd_value_for_a_model_reads_the_same_anywhere(cell, value, place):
    text = file_with(place, f"1,{cell},w1").replace("\n201,", "\n\n201,")
    table = send(read(file_with(0, "1,0.5,w1")), text)
    assert (table.frame.height, table.frame["x"][place], table.frame["x"][5]) == (N_ROWS, value, 5.5)
    assert [notice.message for notice in table.warnings] == [
        "Passed over 1 blank line with no answer, from line 202."
    ]


def test_a_models_number_column_keeps_its_spelling_as_an_id():
    text = file_with(300, "1,1.5,w1")
    assert send(read(text), text, id_column="x").ids[5] == "5.50"


def test_quoted_blanks_that_end_a_lone_column_are_rows():
    text = "x\n" + "1.5\n" * N_ROWS + '""\n""\n'  # as pandas writes missing values
    for table in (read(text), send(read(text), text)):
        assert (table.frame["x"].to_list(), table.warnings) == ([1.5] * N_ROWS + [None] * 2, [])
