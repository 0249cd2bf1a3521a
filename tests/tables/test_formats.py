import bz2
import contextlib
import gzip
import io
from datetime import date, datetime
from decimal import Decimal

import orjson
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from app.tables import ReadOptions, TableFormat, find_column, json_rows, profile_columns
from engine.errors import InputError
from tests.tables.helpers import codes, read, refusal, send, workbook, written

NAMES = ["^a.*$", "*", 'say "when"', "ok"]
ROWS = [[1, 1e-12, "2024-01-31T00:00:00", True], [None, 0.1234567890123, None, False]]
OBJECTS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
CSV = '^a.*$,*,"say ""when""",ok\n1,1e-12,2024-01-31,true\n,0.1234567890123,,false\n'


FILES = {
    "csv": CSV.encode(),
    "rows": orjson.dumps({"rows": OBJECTS}),
    "array": orjson.dumps(OBJECTS),
    "split": orjson.dumps({"columns": NAMES, "data": ROWS}),
    "lines": b"\n".join(map(orjson.dumps, OBJECTS)),
    "utf-16 json": orjson.dumps(OBJECTS).decode().encode("utf-16"),
    "xlsx": workbook(data=[NAMES, [1, 1e-12, date(2024, 1, 31), True], ROWS[1]]),
    **{
        writer: written(pl.DataFrame(OBJECTS), writer)
        for writer in ("write_parquet", "write_ipc", "write_ipc_stream")
    },
}


@pytest.mark.parametrize("kind", FILES)
def test_every_format_gives_the_same_table(kind):
    table = read(FILES[kind])
    assert json_rows(table.frame) == OBJECTS
    assert table.frame.dtypes == [pl.Int64, pl.Float64, pl.Datetime("us"), pl.Boolean]
    assert [profile.n_missing for profile in profile_columns(table)] == [1, 0, 1, 0]
    assert TableFormat.model_validate_json(table.format.model_dump_json()) == table.format
    assert json_rows(send(read(CSV), FILES[kind]).frame) == OBJECTS


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp949", "cp1252"]
)
def test_encodings(encoding):
    word = "서울" if encoding == "cp949" else "Größe €"
    table = read(f"city,n\n{word},1\n".encode(encoding))
    assert table.frame.rows() == [(word, 1)]
    assert codes(table) == (["encoding_guessed"] if encoding.startswith("cp") else [])


def test_a_gzipped_file_is_unpacked():
    halves = gzip.compress(FILES["csv"][:20]) + gzip.compress(FILES["csv"][20:])
    for content in (halves, gzip.compress(FILES["write_parquet"]), gzip.compress(FILES["rows"])):
        assert json_rows(read(content).frame) == OBJECTS


def test_a_sheets_error_cells_are_told_of():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        for name, cell in (("data", "B3"), ("other", "A1")):
            sheet = book.add_worksheet(name)
            sheet.write_formula(cell, "=1/0", None, "#DIV/0!")
        for index, row in enumerate([["a", "b"], [1, 2], [3]]):
            book.worksheets()[0].write_row(index, 0, row)
    table = read(file.getvalue(), sheet="data")
    assert table.frame.rows() == [(1, 2), (3, None)]
    assert [(code, message.endswith("1 cell: 'B3'.")) for code, message in table.warnings] == [
        ("error_cells", True)
    ]


def test_the_encoding_option():
    data = "city,n\nМосква,1\n".encode("cp1251")  # noqa: RUF001
    assert read(data, encoding="cp1251").frame["city"][0] == "Москва"
    assert "line 2" in refusal(read, data, encoding="utf-8")


def test_sheets():
    book = workbook(
        notes=[["Read me"]], data=[[], [None, "x", "zip"], [None, 1.234, "007"], [None, "0,5", "012"]]
    )
    table = read(book)
    assert (table.frame.rows(), codes(table)) == ([(1.234, "007"), (0.5, "012")], ["sheet_chosen"])
    assert read(book, sheet="2").frame.equals(table.frame)
    assert "'notes', 'data'" in refusal(read, book, sheet="other")


def test_numbers_stored_as_text_are_read_with_a_word():
    table = read([{"x": "1.5"}, {"x": 2}])
    assert (table.frame["x"].to_list(), codes(table)) == ([1.5, 2], ["text_as_numbers"])


def test_stored_types_become_plain_ones():
    moment = pl.Series([datetime(2024, 1, 1, 9)]).dt.replace_time_zone("Asia/Seoul")
    level = pl.Series(["a"], dtype=pl.Categorical)
    frame = pl.DataFrame({"t": moment, "d": [Decimal("0.1")], "f": [float("nan")], "c": level})
    assert read(written(frame, "write_parquet")).frame.row(0) == (datetime(2024, 1, 1), 0.1, None, "a")


@pytest.mark.parametrize(
    ("content", "part"),
    [
        ('[{"a": 1},]', "line 1"),
        ('{"a": 1}\n{"a": }\n', "line 2"),
        ([{"a": [1]}], "Row 1, column 'a'"),
        ({"rows": [], "extra": 1}, "'extra'"),
        ({"columns": ["a", "b"], "data": [[1, 2], [3]]}, "Row 2"),
        ([[1, 2]], "not an object"),
        (bz2.compress(b"a,b\n1,2\n"), "compressed"),
        (gzip.compress(b"a,b\n1,2\n")[:-5], "cut short"),
        (FILES["write_parquet"][:-20], "damaged"),
        (FILES["xlsx"][:-200], "damaged"),
        (written(pl.DataFrame({"a": [float("inf")]}), "write_parquet"), "not finite"),
        (written(pl.DataFrame({"a": [[1]]}), "write_parquet"), "List"),
    ],
    ids=lambda value: value if isinstance(value, str) else "file",
)
def test_refusals(content, part):
    assert part in refusal(read, content)


PIECES = [
    *',,,;\t\n\n\r" -.%(){}[]:é\0',
    "1",
    "07",
    "2.5",
    "1,234",
    "NA",
    "yes",
    "x",
    "ok",
    "Total",
    "1/2/2024",
    "1e999",
]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(PIECES), max_size=30).map("".join) | st.binary(max_size=40),
    st.sampled_from([{}, {}, {"header": False}, {"skip_rows": 1}, {"header_rows": 2}, {"skip_footer": 3}]),
)
def test_any_input_is_read_or_refused(content, options):
    with contextlib.suppress(InputError):
        table = read(content, **options)
        assert len(profile_columns(table)) == table.frame.width > 0
        assert send(table, content, **options).frame.columns == table.frame.columns


def test_profiles():
    number, word, day, wide = profile_columns(
        read("n,w,d,h\n1,b,2024-01-01,1.7e308\n2,a,2024-01-03,-1.7e308\n6,b,,1.7e308\n,,,1.7e308\n")
    )
    assert (number.n_missing, number.n_distinct, number.min, number.max, number.mean) == (1, 3, 1, 6, 3)
    assert number.histogram.counts == [2, 0, 1]
    assert [(level.value, level.count) for level in word.top_levels] == [("b", 2), ("a", 1)]
    assert (day.min, day.mean) == ("2024-01-01T00:00:00", "2024-01-02T00:00:00")
    assert (wide.mean, wide.histogram.edges) == (pytest.approx(0.85e308), [-1.7e308, 0, 1.7e308])


def test_find_column():
    assert find_column("AGE", ["age", "x"]) == "age"
    assert find_column("Age", ["age", "Age"]) == "Age"
    assert "'age', 'Age'" in refusal(find_column, "AGE", ["age", "Age"])
    assert "Close names: 'width'" in refusal(find_column, "widht", ["width", "x"])


@pytest.mark.parametrize(
    "options", [{"delimiter": "ab"}, {"encoding": "zlib"}, {"type": ["x"]}, {"sep": ","}]
)
def test_bad_options(options):
    with pytest.raises(ValidationError):
        ReadOptions(**options)


@pytest.mark.parametrize("writer", ["write_parquet", "write_ipc"])
@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["1", "2"])])
def test_a_categorical_column_is_a_category(writer, dtype):
    file = written(pl.DataFrame({"x": pl.Series(["1", "2", None], dtype=dtype)}), writer)
    table = read(file, missing=["2"])
    assert (table.frame["x"].to_list(), table.warnings) == (["1", None, None], [])
    assert read(file, type=["x:number"]).frame["x"].to_list() == [1, 2, None]
