"""A table sent to a model is read in blocks. Where they end must not show."""

import gzip
import io

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from app.tables import ReadOptions, binding, read_in_blocks
from engine.errors import InputError
from tests.tables.helpers import needs_of, read, refusal, send, written

N_ROWS = 900
TRAINED = read([{"x": 1.5, "word": "w1", "day": "2024-01-31"}])
FRAME = pl.DataFrame(
    {
        "id": [f"{index:05}" for index in range(N_ROWS)],
        "x": [index / 4 for index in range(N_ROWS)],
        "word": [f"w{index // 100}" for index in range(N_ROWS)],
        "day": "2024-01-31",
    }
)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(binding, "BLOCK_BYTES", 5000)


def blocks_of(content, trained=TRAINED, **options):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    return list(read_in_blocks(file, None, ReadOptions(**options), needs_of(trained, id_column="id")))


def read_both_ways(content, trained=TRAINED, **options):
    blocks, whole = blocks_of(content, trained, **options), send(trained, content, id_column="id", **options)
    assert len(blocks) > 1
    assert pl.concat([block.frame for block in blocks], how="vertical_relaxed").rows() == whole.frame.rows()
    assert pl.concat([block.ids for block in blocks]).equals(whole.ids)
    assert {notice for block in blocks for notice in block.warnings} == set(whole.warnings)
    return whole


def csv_with(changes, usual="{0:05};{0};w1;2024-01-31", above=(), below=(), line_end="\n"):
    lines = [changes.get(index, usual.format(index)) for index in range(N_ROWS)]
    return line_end.join([*above, "id;x;word;day", *lines, *below, ""])


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_titles_gaps_repeated_headers_and_notes(line_end):
    changes = {5: ";;;", 400: "", 401: "id;x;word;day", 650: ";;;", 800: ""}
    content = csv_with(
        changes, above=["Orders by day", ""], below=["", "Source: the till"], line_end=line_end
    )
    table = read_both_ways(content)
    assert (table.frame.height, table.frame["x"].null_count()) == (N_ROWS - 3, 2)


def test_cells_that_span_lines_and_blocks():
    changes = {300: '300;1;"' + "long\n" * 1200 + '";2024-01-31'}
    assert read_both_ways(csv_with(changes, usual='{0};{0};"a\nb\nc";2024-01-31')).frame.height == N_ROWS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp949"])
def test_an_encoding_that_shows_only_at_the_end(encoding):
    content = csv_with({N_ROWS - 1: "1;1;서울;2024-01-31"}).encode(encoding)
    assert read_both_ways(content).frame["word"][-1] == "서울"


@pytest.mark.parametrize("place", [0, N_ROWS - 1])
def test_one_cell_anywhere_settles_the_decimal_mark_and_the_date_order(place):
    content = csv_with({place: "1;0,5;w1;01/13/2024"}, usual="{0};1.234;w1;01/02/2024")
    x, _, day = read_both_ways(content).frame.row(450)
    assert (x, day.month) == (1234, 1)


@pytest.mark.parametrize(("doubtful", "other"), [(0, N_ROWS - 1), (N_ROWS - 1, 0)])
@pytest.mark.parametrize("line", ["1|2,5|w1|", "1|1|w1|02.13.2024"])
def test_a_contradiction_in_another_block_is_refused(doubtful, other, line):
    content = csv_with({doubtful: "1|1.234|w1|01.02.2024", other: line}).replace(";", "|")
    assert refusal(blocks_of, content).startswith(f"Row {doubtful + 1} ")


def test_a_guess_is_told_once():
    table = read_both_ways(csv_with({}, usual="{0};1,{0:03};w1;2024-01-31"))
    assert [notice.code for notice in table.warnings] == ["decimal_guessed"]


@pytest.mark.parametrize(("total", "n_rows"), [(sum(range(N_ROWS)), N_ROWS), (7, N_ROWS + 1)])
def test_a_total_is_known_by_the_sum_of_every_block(total, n_rows):
    content = csv_with({}, usual="r{0};{0};w1;2024-01-31", below=[f"Total;{total};w1;"])
    assert read_both_ways(content).frame.height == n_rows


def test_a_footer_longer_than_a_block():
    assert read_both_ways(csv_with({}), skip_footer=500).frame.height == N_ROWS - 500


def test_an_unnamed_column_with_one_late_value():
    content = csv_with({800: "1;1;w1;2024-01-31;note"}, usual="{0};{0};w1;2024-01-31;")
    assert "column_5" in read_both_ways(content.replace("day", "day;")).warnings[-1].message


@pytest.mark.parametrize(
    "line", ["1;wide;w1;2024-01-31", "1;2", "1;2;w1;2024-01-31;5", '1;2;"w1;2024-01-31', "1;2;w1;someday"]
)
@pytest.mark.parametrize("place", [500, N_ROWS - 2])
def test_a_bad_row_is_named_as_in_the_whole_file(line, place):
    content = csv_with({3: "", place: line})
    message = refusal(blocks_of, content)
    assert message == refusal(send, TRAINED, content)
    assert f"line {place + 2}" in message


def test_two_decimal_marks_far_apart_are_refused_when_a_cell_is_in_doubt():
    changes = {0: "1;0.5;w1;", 1: "1;0.5;w1;", 450: "1;1.234;w1;", N_ROWS - 1: "1;0,5;w1;"}
    assert "decimal mark" in refusal(blocks_of, csv_with(changes))


def by_pyarrow(new_writer, batches, **options):
    file = io.BytesIO()
    with new_writer(file, batches[0].schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return file.getvalue()


def columnar_files(frame):
    table = frame.to_arrow(compat_level=pl.CompatLevel.oldest())
    batches = table.combine_chunks().to_batches(100)
    # Each batch with a dictionary of its own.
    replaced = [batch.set_column(2, "word", batch["word"].dictionary_encode()) for batch in batches]
    parquet = io.BytesIO()
    pq.write_table(table, parquet, row_group_size=250, data_page_version="2.0", data_page_size=500)
    coded = frame.with_columns(pl.col("word").cast(pl.Categorical))
    return [
        written(coded, "write_parquet"),
        parquet.getvalue(),
        gzip.compress(parquet.getvalue()),
        written(coded, "write_ipc", compression="zstd"),
        written(coded, "write_ipc_stream", compression="lz4"),
        by_pyarrow(pa.ipc.new_file, batches, compression="lz4"),
        by_pyarrow(pa.ipc.new_stream, replaced),
    ]


def test_parquet_and_arrow():
    for content in columnar_files(FRAME):
        table = read_both_ways(content)
        assert table.ids.to_list() == FRAME["id"].to_list()
        assert table.frame.select("x", "word").equals(FRAME.select("x", "word"))


def test_a_bad_row_of_parquet_or_arrow_has_its_number():
    for content in columnar_files(FRAME.with_columns(FRAME["x"].clone().scatter(777, float("inf")))):
        with pytest.raises(InputError, match="Row 778, column 'x'"):
            blocks_of(content)


@pytest.mark.parametrize("n_rows", [150, N_ROWS])
def test_a_block_of_plain_numbers_keeps_its_doubts(n_rows, monkeypatch):
    monkeypatch.setattr(binding, "BLOCK_BYTES", 2900)
    lines = ["id|x|word|day", "0|1.200|w1|", *[f"{'0' * 16}|7|w1|"] * n_rows, "1|2,5|w1|"]
    assert refusal(blocks_of, "\n".join(lines)).startswith("Row 1 (line 2), column 'x': '1.200'")


def test_plain_numbers_above_a_marker_or_a_note():
    for changes, below in (({700: "1,NA,w1,"}, []), ({700: "1,,w1,"}, ["Source: the till"])):
        content = csv_with(changes, usual="{0},{0}.10,w1,", below=below).replace(";", ",")
        values = read_both_ways(content).frame["x"].to_list()
        assert values == [None if index == 700 else float(f"{index}.1") for index in range(N_ROWS)]
