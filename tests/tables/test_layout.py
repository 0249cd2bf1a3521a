import pytest

from tests.tables.helpers import codes, read, refusal

HEADER = "name,age,score\n"
BODY = "Ann,31,1.5\nBob,42,2.5\nCy,53,4.25\n"
CLEAN = HEADER + BODY
ROWS = [("Ann", 31, 1.5), ("Bob", 42, 2.5), ("Cy", 53, 4.25)]


@pytest.mark.parametrize(
    "text",
    [
        *(CLEAN.replace(",", mark) for mark in (";", "\t", "|", ", ", " , ", "  ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", "\n\n", ",\n", "\n,,\n", "\n  \n")),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ",,"),
        HEADER + BODY.replace("\n", ",\n"),
        HEADER.replace("\n", ",\n") + BODY,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "\n\n" + CLEAN.rstrip(),
        CLEAN.replace("Ann,", '"Ann" ,').replace(",42", ', "42"'),
    ],
)
def test_ordinary_savings_read_alike_and_in_silence(text):
    table = read(text)
    assert (table.frame.columns, table.frame.rows(), table.warnings) == (["name", "age", "score"], ROWS, [])


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Staff list\n" + CLEAN, "rows_skipped"),
        ("Staff list,,\n,,\n" + CLEAN, "rows_skipped"),
        ("Staff, by age\n\n" + CLEAN, "rows_skipped"),
        ("Exported,2024-01-31\nRows,3\n" + CLEAN, "rows_skipped"),
        ("Exported by,Dee,today\n\n" + CLEAN, "rows_skipped"),
        (HEADER + ",(years),(points)\n" + BODY, "header_rows"),
        (HEADER + "text,years,points\n" + BODY, "header_rows"),
        (HEADER + "-,(years),-\n" + BODY, "header_rows"),
        ("Latitude,52.1,deg\nLongitude,4.3,deg\n\n" + CLEAN, "rows_skipped"),
        (HEADER + ",-,$\n" + BODY, "header_rows"),
        (HEADER + "----,---,-----\n" + BODY, "header_rows"),
        ("Person,,Result\n" + CLEAN, "header_rows"),
        (CLEAN + "Total,126,8.25\n", "footer_skipped"),
        (CLEAN + "\nSource: the payroll office\nFigures are provisional, see p. 3\n", "footer_skipped"),
        (CLEAN + "* provisional,,\n", "footer_skipped"),
        (CLEAN.replace("Cy", HEADER + "Cy"), "header_repeated"),
    ],
)
def test_what_is_not_data_is_left_out_with_a_word(text, code):
    table = read(text)
    assert (table.frame.columns, table.frame.rows(), codes(table)) == (["name", "age", "score"], ROWS, [code])


@pytest.mark.parametrize("last", ["Total,7,0.5", "Dee,,", "Mary Ann,,", ",,3.5"])
def test_a_last_row_of_data_stays(last):
    assert read(CLEAN + last).frame.height == 4


@pytest.mark.parametrize(
    ("text", "names", "n_rows"),
    [
        (BODY, ["column_1", "column_2", "column_3"], 3),
        ("Dee,?,NA\n" + BODY, ["column_1", "column_2", "column_3"], 4),
        ("1,,3\n4,5,6\n7,8,9\n", ["column_1", "column_2", "column_3"], 3),
        ("low,red\nhigh,blue\nlow,blue\nhigh,red\n", ["column_1", "column_2"], 4),
        ("size,colour\nlow,red\nhigh,blue\n", ["size", "colour"], 2),
        ("country,2019,2020\nFR,5,6\nDE,7,8\n", ["country", "2019", "2020"], 2),
        ("0,1,2\n5.1,3.5,1.4\n4.9,3.0,1.3\n", ["0", "1", "2"], 2),
        ("0,1,y\n1.5,2.5,a\n3.5,4.5,b\n", ["0", "1", "y"], 2),
        ("400,410,420,kind\n0.1,0.2,0.3,a\n0.2,0.3,0.5,b\n", ["400", "410", "420", "kind"], 2),
        ("1,2,3,4,5,6,y\n0,0,1,1,0,1,a\n1,1,0,0,1,0,b\n", ["1", "2", "3", "4", "5", "6", "y"], 2),
        ("0,1,2,a\n1,0,2,b\n2,2,0,a\n", ["column_1", "column_2", "column_3", "column_4"], 3),
        ("1,2,a\n1.5,2.5,b\n3.5,4.5,b\n", ["column_1", "column_2", "column_3"], 3),
        ("1,2,3\n4,5,6\n7,8,9\n", ["column_1", "column_2", "column_3"], 3),
        (",name\n0,Ann\n1,Bob\n", ["column_1", "name"], 2),
        ("a,a,,a_2\n1,2,3,4\n", ["a", "a_3", "column_3", "a_2"], 1),
        (
            ",Men,,Women,\ntown,n,age,n,age\nA,1,2,3,4\n",
            ["town", "Men n", "Men age", "Women n", "Women age"],
            1,
        ),
        ("Exported,2024\n\nx,y\n1,2\n3,4\n", ["x", "y"], 2),
        ("Exported:,2024-01-01\nBy:,Dee\nx,y\n1,2\n3,4\n", ["x", "y"], 2),
        ("# a note\n# b, c, d, e\nx,y,z\n1,2,3\n4,5,6\n", ["x", "y", "z"], 2),
        ("# of rooms,y\n1,2\n3,4\n", ["# of rooms", "y"], 2),
        ("a,b\na,b\nb,a\nc,c\n", ["a", "b"], 3),
        ("[id],[name]\n1,Ann\n", ["[id]", "[name]"], 1),
        ("x\n1,5\n2,25\n", ["x"], 2),
        ("x^,y\n1,2\n", ["x^", "y"], 1),
    ],
)
def test_header_or_none(text, names, n_rows):
    frame = read(text).frame
    assert (frame.columns, frame.height) == (names, n_rows)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (CLEAN + "Dee,64\n", ["Row 4", "line 5", "'score'", "fill_short_rows"]),
        (CLEAN + "Dee\n", ["line 5", "'age'"]),
        (CLEAN.replace("Bob", "Lee, Bob"), ["line 3", "4 cells", "'2.5'"]),
        (CLEAN.replace("2.5", '"2.5'), ["quote", "line 3"]),
        (CLEAN.replace("31", "old") + "Dee,7,1\n", ["line 2", "'age'", "'old'"]),
        ("a,b\nr1,1,2\nr2,3,4\n", ["line 2", "3 cells"]),
        (HEADER, ["no rows"]),
        (" \n", ["empty"]),
    ],
)
def test_broken_files_are_refused_with_their_place(text, parts):
    message = refusal(read, text)
    assert all(part in message for part in parts), message


def test_options_overrule_what_is_found():
    assert read(BODY, header=True).frame.columns == ["Ann", "31", "1.5"]
    assert read("a,b\nc,d\n", header=False).frame.height == 2
    assert read("x,y,z\n1,2,3\n" + CLEAN, skip_rows=2).frame.rows() == ROWS
    assert read(HEADER + "a,1,b\n" + BODY, header_rows=2).frame.rows() == ROWS
    assert read(CLEAN + "Total,126,8.25\n", skip_footer=0).frame.height == 4
    assert read(CLEAN + "end\n", skip_footer=1).frame.rows() == ROWS
    assert read(CLEAN + "Dee,64\n", fill_short_rows=True).frame.row(3) == ("Dee", 64, None)
    assert read(CLEAN.replace(",", ":"), delimiter=":").frame.rows() == ROWS


def test_a_header_that_could_be_data_is_told_of():
    text = "0,1,2\n1,0,1\n2,2,0\n"
    assert codes(read(text)) == ["numbers_as_names"]
    assert codes(read(text, header=True)) == codes(read("0,1,2,y\n1,0,1,5\n2,2,0,6\n")) == []


def test_signs_are_levels_among_text():
    assert read("p,q\n+,-\n-,+\n-,-\n").frame.rows() == [("+", "-"), ("-", "+"), ("-", "-")]
    assert read("p,q\n---,---\na,b\nc,d\n").frame.height == 2


def test_a_first_row_with_words_for_numbers_is_not_taken_into_the_header():
    text = "x,z,y\nunknown,unknown,a\n1,2,b\n3,4,a\n5,6,b\n"
    assert "'unknown' is not a number" in refusal(read, text)
    assert read(text, missing=["unknown"]).frame.row(0) == (None, None, "a")


@pytest.mark.parametrize("upper", ["x,y\n1,2\n3,4\n\n", "x,y\n1,2\n3,4\n", "age,score\n5,1.5\n6,2.5\n\n"])
def test_the_upper_of_two_tables_is_not_dropped(upper):
    n_above = upper.count("\n")
    assert f"skip_rows={n_above} " in refusal(read, upper + CLEAN)
    assert read(upper + CLEAN, skip_rows=n_above).frame.rows() == ROWS


def test_two_columns_of_words_joined_end_to_end():
    table = read("size,colour\nlow,red\nhigh,blue\n" * 2)
    assert (table.frame.rows(), codes(table)) == ([("low", "red"), ("high", "blue")] * 2, ["header_repeated"])


@pytest.mark.parametrize(
    "upper",
    [
        "who,when,paid\nAnn,2024-01-01,5\nBob,2024-01-02,6\n",
        "who,when,paid\nCy,2024-01-03,\nAnn,2024-01-01,5\nBob,2024-01-02,6\n",
        ",when,paid\nAnn,2024-01-01,5\nBob,2024-01-02,6\n",
        "2024-01-01,5\n2024-01-02,6\n",
        "Ann,2024-01-01,5\n" * 5,
        "id,n,m,k\n1,2,3,4\n4,5,6,7\n",
    ],
)
def test_an_upper_table_is_told_by_its_names_its_length_or_its_lack_of_labels(upper):
    assert "another table starts" in refusal(read, upper + "\n" + HEADER + BODY * 10)


@pytest.mark.parametrize(
    "details",
    [
        "Account,DE12\nOpening balance,2024-01-01,80.00\nClosing balance,2024-01-31,95.50\n\n",
        "Account,12345678,Branch,370\nCustomer,998877,Desk,12\n\n",
        "Summary\nCredits,12,500.00,EUR\nDebits,118,-300.00,EUR\n\n",
        "# gain,1.02,0.98,1\n# offset,0.1,0.2,0\n",
        "Instrument,Cary\nRange,200,800,2\nSlit,1,2,3\n\n",
        "latitude,longitude,elevation,zone\n52.52,13.42,38.0,GMT\n\n",
    ],
)
def test_details_with_several_values_are_no_table(details):
    table = read(details + HEADER + BODY * 10)
    assert (table.frame.columns, table.frame.rows()) == (["name", "age", "score"], ROWS * 10)
    assert codes(table) == ["rows_skipped"]


@pytest.mark.parametrize("n_upper", [1, 3])
def test_a_header_repeated_below_a_blank_line_starts_no_other_table(n_upper):
    table = read("x,y\n" + "1,2\n" * n_upper + "\nx,y\n" + "3,4\n" * 20)
    assert (table.frame.rows(), codes(table)) == ([(1, 2)] * n_upper + [(3, 4)] * 20, ["header_repeated"])
