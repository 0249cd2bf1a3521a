from datetime import datetime

import orjson
import pytest

from tests.tables.helpers import read, send

# The shape, each column's type by its first letter, and cells as {(row, column): value}.
READINGS = {
    "wine.csv": (6497, "nnnn", {}),
    "titanic.csv": (891, "nnnccnnncncc", {(0, "Name"): "Braund, Mr. Owen Harris", (5, "Age"): None}),
    "adult-train.csv": (32561, "ncncncccccnnncc", {(0, "column_15"): "<=50K"}),
    "penguins.csv": (344, "ccnnnncn", {(3, "body_mass_g"): None, (3, "sex"): "NA"}),
    "german_credit.csv": (1000, "cnccnccnccncnccnnncbc", {(0, "checking_balance"): "< 0 DM"}),
    "telco_churn.csv": (7043, "ccnbbnbcccccccccbcnnb", {(488, "TotalCharges"): None}),
    "california_housing.csv": (20640, "n" * 9 + "c", {}),
    "letter.csv": (20000, "c" + "n" * 16, {}),
    "magic04.data": (19020, "n" * 10 + "c", {}),
    "taxis.csv": (6433, "ddnnnnnncccccc", {(0, "pickup"): datetime(2019, 3, 23, 20, 21, 9)}),
    "play_tennis.csv": (14, "cccbb", {}),
    "messy/seoul_temperature_cp949.csv": (
        40569,
        "ncdnncnc",
        {(0, "지점명"): "서울", (-1, "평균기온(℃)"): -7.9, (-1, "최고기온시각"): "15:26"},
    ),
    "messy/seoul_cctv_utf8_bom.csv": (25, "cnnnnn", {(0, "기관명"): "강남구", (-1, "소계"): 660}),
    "messy/worldbank_title_rows.csv": (264, "cccc" + "n" * 57, {(0, "1960"): 54208, (0, "2016"): None}),
    "messy/ibge_title_and_footer.csv": (5566, "nccnn", {(0, "2000"): 46.51, (-1, "2010"): 96.58}),
    "messy/air_quality_semicolon_decimal_comma.csv": (
        9357,
        "dc" + "n" * 13,
        {(0, "Date"): datetime(2004, 3, 10), (0, "CO(GT)"): 2.6, (-1, "AH"): 0.5028},
    ),
    "messy/strains_utf16_tab.csv": (349, "c" * 7, {(0, "Location 1"): "27.6648274, -81.5157535"}),
    "messy/breast-cancer-wisconsin.data": (699, "n" * 11, {(0, "column_1"): 1000025, (23, "column_7"): None}),
    "messy/ENB2012_data.xlsx": (768, "n" * 10, {(0, "X2"): 514.5, (-1, "Y2"): 16.03}),
    "messy/korea_population_two_header_rows.xlsx": (
        846,
        "ccc" + "n" * 13,
        {(0, "계"): 51696216, (-1, "계"): 84364},
    ),
    "messy/korean_values_cp949.csv": (400, "nccnb", {(0, "gender"): "여성", (2, "gender"): "남성"}),
}


@pytest.mark.parametrize("name", READINGS)
def test_real_files(data_dir, name):
    n_rows, types, cells = READINGS[name]
    data = (data_dir / name).read_bytes()
    table = read(data)
    assert table.frame.height == n_rows
    assert "".join(column.type[0] for column in table.format.columns) == types
    assert {(row, column): table.frame[column][row] for row, column in cells} == cells
    assert send(table, data).frame.equals(table.frame)


def test_csv_spectrum(data_dir):
    files = sorted((data_dir / "csv-spectrum/csvs").iterdir())
    assert files
    for file in files:
        rows = orjson.loads((data_dir / f"csv-spectrum/json/{file.stem}.json").read_bytes())
        table = read(file.read_bytes(), type=[f"{name}:category" for name in rows[0]])
        assert table.frame.fill_null("").to_dicts() == rows, file.name
