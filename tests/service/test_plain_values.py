"""Plain values skip the table reader. Nothing but the time may show it."""

import asyncio
from datetime import timedelta, timezone

import numpy as np
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.models.schemas import ModelMetadata
from app.predictions.answering import answer
from app.predictions.binding import bind_columns, bind_matrix, bind_plain_json, bind_table
from app.predictions.cache import ServedModel
from app.predictions.gathering import Gathering
from app.predictions.observe import observers
from app.predictions.replies import dumps
from app.predictions.schemas import PredictOptions
from app.predictions.service import predict
from app.tables import ReadOptions, Upload, read_for_model
from engine.errors import InputError
from engine.model.format import loads
from engine.predict import Predictor

TRAINING = """size,grade,ok,day,y
1.5,top,yes,2024-01-31,a
2,9,no,2024-02-01,b
-999,007,yes,2024-02-02,a
4,true,no,1900-01-01,b
"""
NAMES = ["size", "grade", "ok", "day"]
ZONES = st.none() | st.integers(-14 * 60, 14 * 60).map(lambda minutes: timezone(timedelta(minutes=minutes)))
MOMENTS = st.builds(
    lambda moment, separator, precision: moment.isoformat(separator, precision).replace("+00:00", "Z"),
    st.datetimes(timezones=ZONES),
    st.sampled_from("T "),
    st.sampled_from(["minutes", "seconds", "milliseconds", "microseconds"]),
)
USUAL = {
    "size": st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**63), 2**64 - 1),
    "grade": st.sampled_from(["top", "9", 9, "007", "true"]),
    "ok": st.sampled_from([True, False, "yes", "No", "TRUE", 0, 1, 1.0]),
    "day": MOMENTS | st.dates().map(str),
}
ODD = st.sampled_from(
    [
        True,
        1,
        2,
        7,
        9.0,
        -999,
        "",
        "1.5",
        " top",
        "NA",
        "y",
        "new",
        "2024-02-30",
        "2024-01-31T24:00",
        "1900-01-01",
        [1],
        {},
    ]
)


@st.composite
def documents(draw):
    rows = draw(
        st.lists(
            st.fixed_dictionaries({name: USUAL[name] | st.none() for name in NAMES}), min_size=1, max_size=3
        )
    )
    row, name = draw(st.sampled_from(rows)), draw(st.sampled_from(NAMES))
    match draw(st.sampled_from(["none", "cell", "cell", "omitted", "extra", "renamed"])):
        case "cell":
            row[name] = draw(ODD)
        case "omitted":
            del row[name]
        case "extra":
            row[draw(st.sampled_from(["y", "", "SIZE", " size"]))] = draw(ODD)
        case "renamed":
            for each in rows:
                each[name.upper()] = each.pop(name)
    names = draw(st.permutations(list(row)))
    arrays = {"columns": names, "data": [[each.get(name) for name in names] for each in rows]}
    return draw(st.sampled_from([rows, {"rows": rows}, arrays]))


def serve(api, table, **options):
    trained = api.train(api.upload(table, **options), "y", holdout=None)
    model = loads(api.get(f"/v1/models/{trained['id']}/export", params={"format": "namu"}).content)
    return ServedModel({}, model, Predictor(model), ModelMetadata.model_validate(model.metadata))


@pytest.fixture(scope="module", params=[[], ["-999", "1900-01-01"]], ids=["", "markers"])
def served(api, request):
    return serve(api, TRAINING, missing=request.param)


def by_reader(served, data):
    return bind_table(served, read_for_model(Upload(data), ReadOptions(), served.needs))


def assert_same(one, other):
    np.testing.assert_array_equal(one.values, other.values, strict=True)
    assert (list(one.notices), one.unseen) == (list(other.notices), other.unseen)


@settings(max_examples=250)
@given(documents())
def test_whatever_is_taken_as_plain_means_what_the_reader_says(served, document):
    data = orjson.dumps(document)
    if plain := bind_plain_json(served, data):
        assert_same(plain, by_reader(served, data))


def test_ordinary_requests_are_plain(served):
    row = {"size": 2, "grade": "top", "ok": True, "day": "2024-01-31T09:30:00+09:00"}
    rows = [row, row | {"grade": 9, "ok": "no", "day": "2024-01-31", "note": "x"}, {}]
    for document in (
        [row],
        rows,
        {"rows": rows},
        {"columns": NAMES[::-1], "data": [list(row.values())[::-1]]},
    ):
        data = orjson.dumps(document)
        assert_same(bind_plain_json(served, data), by_reader(served, data))


@pytest.mark.parametrize("grade", ["top", "new"])
def test_columns_and_matrices_bind_as_json_does(served, grade):
    rows = [[1.5, grade, True, "2024-01-31"], [np.nan, np.nan, None, None]]
    expected = by_reader(served, orjson.dumps({"columns": NAMES, "data": rows}))
    columns = dict(zip(NAMES, map(list, zip(*rows, strict=True)), strict=True))
    assert_same(bind_matrix(served, rows), expected)
    assert_same(bind_matrix(served, np.array(rows, object)[:, ::-1], NAMES[::-1]), expected)
    assert_same(bind_columns(served, columns | {"size": np.array([1.5, np.nan], np.float32)}, 2), expected)


def test_numeric_arrays(api):
    served = serve(api, "a,b,y\n1,2,x\n3,4,z\n")
    matrix = np.array([[2, 1], [4, np.nan]], np.float32)
    for bound in (
        bind_matrix(served, matrix, ["b", "a"]),
        bind_columns(served, {"b": matrix[:, 0], "a": matrix[:, 1]}, 2),
    ):
        np.testing.assert_array_equal(bound.values, [[1.0, 2], [np.nan, 4]], strict=True)
    matrix[1, 1] = np.inf
    with pytest.raises(InputError, match="Row 2, column 'b': 'inf'"):
        bind_matrix(served, matrix)
    with pytest.raises(InputError, match="Row 2, column 'a': 'inf'"):
        bind_columns(served, {"b": matrix[:, 0], "a": matrix[:, 1]}, 2)
    with pytest.raises(InputError, match="Row 2 has 1 value"):
        bind_matrix(served, [[1, 2], [3]])
    assert (
        bind_matrix(served, []).values.shape
        == bind_columns(served, {"a": [], "b": []}, 0).values.shape
        == (0, 2)
    )


def test_observers_hear_of_missing_values_and_unseen_levels(served, request):
    heard = []
    observers.append(lambda _, *counts: heard.append(counts))
    request.addfinalizer(observers.pop)
    answer(served, bind_matrix(served, [[1, "top", True, "2024-01-31"]]))
    answer(
        served, bind_matrix(served, [[None, grade, True, "2024-01-31"] for grade in ("new", "newer", None)])
    )
    assert heard == [(1, {}, {}), (3, {"size": 3, "grade": 1}, {"grade": 2})]


def test_requests_that_arrive_together_each_get_their_own_answer(api, request):
    served, batches = serve(api, "x,y\n1,a\n2,b\n"), []
    observers.append(lambda _, n_rows, *__: batches.append(n_rows))
    request.addfinalizer(observers.pop)
    usual, eager, wrong = PredictOptions(), PredictOptions(threshold=0), PredictOptions(interval=0.5)
    asked = [
        ([{"x": 1}], usual),
        ([{"x": 1}], eager),
        ([{"x": 1}, {"x": 1}], usual),
        ([{"x": 2, "note": ""}, {"x": 1}, {"x": 2}], usual),
        ([{"x": 1}], wrong),
        ([{"x": 2}], usual),
    ]

    async def ask_all(asked, given_up=None):
        gathering = Gathering()
        lined_up = [(options, *served.plain.json(orjson.dumps(rows))) for rows, options in asked]
        futures = [gathering.reply(served, *each) for each in lined_up]
        if given_up is not None:
            futures.pop(given_up).cancel()
        return await asyncio.gather(*futures, return_exceptions=True)

    def alone(rows, options):
        return dumps(predict(served, Upload(orjson.dumps(rows)), options))

    *replies, error, last = asyncio.run(ask_all(asked, given_up=2))
    assert (error.code, batches) == ("no_intervals", [5, 1])
    assert [*replies, last] == [alone(*asked[index]) for index in (0, 1, 3, 5)]
    assert orjson.loads(replies[2])["predictions"] == ["b", "a", "b"]

    mixed = [([{"x": cell}], usual) for cell in (1, "2", 2, None, True, 1)]
    expected = [None if index in (1, 4) else alone(*each) for index, each in enumerate(mixed)]
    assert asyncio.run(ask_all(mixed)) == expected


def test_empty_objects_cannot_stand_for_a_huge_table(api):
    names = [f"c{index}" for index in range(1000)]
    wide = serve(api, ",".join([*names, "y"]) + "\n" + "1," * 1000 + "a\n" + "2," * 1000 + "b\n")
    row = dict.fromkeys(names, 1)
    assert bind_plain_json(wide, orjson.dumps([row, *[{}] * 50])).values.shape == (51, 1000)
    with pytest.raises(InputError, match="leave out"):
        bind_plain_json(wide, orjson.dumps([row, *[{}] * 50_000]))
