"""A table past a limit is refused by its size alone, and one at the limit is read."""

import gzip
import io
import tracemalloc
import zipfile

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from app.settings import process_settings
from engine.errors import InputError
from tests.tables.helpers import read, refusal, send, workbook, written

MB = 2**20


@pytest.fixture
def limit(monkeypatch):
    def set_limit(name, value):
        monkeypatch.setenv(f"NAMU_MAX_{name}", str(value))
        process_settings.cache_clear()

    yield set_limit
    process_settings.cache_clear()


def code_of_refusal(content, **options):
    with pytest.raises(InputError, match="NAMU_MAX_") as caught:
        read(content, **options)
    return caught.value.code


def in_every_format(n_rows, n_columns):
    frame = pl.DataFrame({f"c{index}": range(n_rows) for index in range(n_columns)})
    return [
        *(
            written(frame, f"write_{kind}")
            for kind in ("csv", "json", "ndjson", "parquet", "ipc", "ipc_stream")
        ),
        frame.write_csv(separator=";"),
        {"columns": frame.columns, "data": frame.rows()},
        workbook(data=[frame.columns, *frame.rows()]),
    ]


def test_rows_and_columns(limit):
    limit("ROWS", 30)
    limit("COLUMNS", 4)
    assert {read(content).frame.shape for content in in_every_format(30, 4)} == {(30, 4)}
    assert set(map(code_of_refusal, in_every_format(31, 4))) == {"too_large_rows"}
    assert set(map(code_of_refusal, in_every_format(30, 5))) == {"too_large_columns"}


def test_nesting(limit):
    limit("JSON_DEPTH", 3)
    assert read({"rows": [{"a": 1}]}).frame.item() == 1
    for content in ({"rows": [{"a": [1]}]}, "[" * 100_000):
        assert code_of_refusal(content) == "too_large_nesting"


def peak_while_refusing(content):
    tracemalloc.start()
    try:
        return code_of_refusal(content), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_gzip_bomb_is_measured_and_not_held(limit):
    limit("UNPACKED_MB", 200)
    code, peak = peak_while_refusing(gzip.compress(b"1\n" * MB) * 101)
    assert (code, peak < 30 * MB) == ("too_large_unpacked", True)


def test_a_line_of_separators_is_not_split():
    code, peak = peak_while_refusing("a" + "," * 8 * MB + "\n1\n")
    assert (code, peak < 50 * MB) == ("too_large_columns", True)


def test_small_files_that_unpack_to_much(limit):
    limit("UNPACKED_MB", 2)
    long_text = pl.DataFrame({"a": ["x" * 3 * MB]})
    repeated = pl.DataFrame({"a": ["x" * 10_000]}).cast(pl.Categorical).sample(300, with_replacement=True)
    nulls = pl.DataFrame({"a": [None] * 300_000})
    files = [
        written(frame, writer, compression="zstd")
        for frame in (long_text, repeated, nulls)
        for writer in ("write_parquet", "write_ipc", "write_ipc_stream")
    ]
    files.append([{f"key {index}": 1} for index in range(600)])
    files.append(",".join(f"c{index}" for index in range(600)) + "\n," * 600 + "\n" + "1," * 599 + "1")
    files.append(workbook(data=[[f"{index}" + "x" * 30_000] for index in range(100)]))
    assert set(map(code_of_refusal, files)) == {"too_large_unpacked"}


def test_a_sheet_with_a_value_in_its_far_corner():
    def book(value):
        file = io.BytesIO()
        with xlsxwriter.Workbook(file) as book:
            sheet = book.add_worksheet()
            sheet.write_column("A1", ["a", 1])
            sheet.write("XFD1048576", value, book.add_format({"bold": True}))
        return file.getvalue()

    assert code_of_refusal(book(1)) == "too_large_unpacked"
    assert read(book(None)).frame.rows() == [(1,)]


def test_a_workbook_that_understates_its_size(limit):
    limit("UNPACKED_MB", 2)
    file = io.BytesIO(workbook(data=[["a"], [1]]))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", b" " * 3 * MB)
        archive.getinfo("xl/more.xml").file_size = 10
    assert code_of_refusal(file.getvalue()) == "too_large_unpacked"


def with_change(book, old, new):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(book)) as source, zipfile.ZipFile(file, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return file.getvalue()


def test_a_workbook_that_would_swell_within_the_default_limit():
    book = workbook(data=[["a"], *[["word"]] * 1000])
    assert "claims more" in refusal(read, with_change(book, b'uniqueCount="2"', b'uniqueCount="200000000"'))
    assert "repeated" in refusal(read, with_change(book, b"word", b"x" * MB))
    assert "far below" in refusal(read, with_change(book, b'r="A1001"', b'r="GR1048576"'))
    assert read(with_change(book, b"word", b"x" * 1000)).frame.height == 1000


def test_a_dictionary_that_would_swell_within_the_default_limit():
    table = pa.table({"a": pa.DictionaryArray.from_arrays([0] * 1000, ["x" * MB])})
    files = [io.BytesIO() for _ in range(3)]
    pq.write_table(table, files[0])
    pq.write_table(table, files[1], store_schema=False)
    with pa.ipc.new_file(files[2], table.schema) as writer:
        writer.write_table(table)
    assert all("repeated" in refusal(read, file.getvalue()) for file in files)


@pytest.mark.parametrize("row", ["{}", "{ }", "[]"])
def test_millions_of_empty_json_rows_are_not_parsed(row):
    code, peak = peak_while_refusing(f"[{f'{row},' * 3_000_000}{row}]".encode())
    assert (code, peak < 50 * MB) == ("too_large_unpacked", True)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\r\n"])
def test_millions_of_blank_lines_are_counted_and_make_no_rows(line_end):
    content = f"a,b{line_end}1,2{line_end * (MB + 1)}3,4{line_end * MB}"
    table = send(read(content), content)
    assert table.frame.rows() == [(1, 2), (3, 4)]
    assert [notice.message for notice in table.warnings] == [
        f"Passed over {MB:,} blank lines with no answer, from line 3."
    ]


def test_rows_that_leave_out_nearly_every_cell():
    objects = [{f"k{index % 2000}": 1} for index in range(20_000)]
    lines = ",".join(f"c{index}" for index in range(2000)) + "\n" + "1,2\n" * 20_000
    assert "leave out" in refusal(read, objects)
    assert "leave out" in refusal(read, lines, header=True, skip_rows=0, fill_short_rows=True)
    assert read(objects[:200]).frame.shape == (200, 200)


def test_baskets_of_a_few_products_among_hundreds(limit):
    limit("UNPACKED_MB", 8)
    baskets = [{f"product {(3 * row + item) % 300}": 1 for item in range(3)} for row in range(500)]
    assert read(baskets).frame.shape == (500, 300)
