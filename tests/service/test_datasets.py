import pytest

from tests.service.server import IRIS, expect, refusal

FRUIT = [{"kind": "fig", "grams": 40.5, "ripe": True}, {"kind": "yuzu", "grams": None, "ripe": False}]
FRUIT_CSV = "kind,grams,ripe\nfig,40.5,true\nyuzu,,false\n"


def rows_of(api, dataset, **query):
    return expect(200, api.get(f"/v1/datasets/{dataset['id']}/rows", params=query))


@pytest.mark.parametrize(
    "body",
    [
        {"content": FRUIT_CSV},
        {"content": FRUIT_CSV, "headers": {"content-type": "application/x-www-form-urlencoded"}},
        {"content": iter([FRUIT_CSV[:20].encode(), FRUIT_CSV[20:].encode()])},
        {"files": {"file": ("fruit.csv", FRUIT_CSV)}},
        {"json": FRUIT},
        {"json": {"rows": FRUIT}},
        {"json": {"columns": list(FRUIT[0]), "data": [list(row.values()) for row in FRUIT]}},
    ],
)
def test_every_way_of_sending_a_table_stores_the_same_rows(api, body):
    reply = api.post("/v1/datasets", **body)
    dataset = expect(201, reply)
    assert [(column["name"], column["type"], column["n_missing"]) for column in dataset["columns"]] == [
        ("kind", "category", 0),
        ("grams", "number", 1),
        ("ripe", "boolean", 0),
    ]
    assert rows_of(api, dataset) == {"items": FRUIT, "total": 2}
    assert expect(200, api.get(reply.headers["location"])) == dataset


def test_a_dataset_is_named_by_the_caller_or_after_its_file(api):
    assert api.upload(FRUIT_CSV, name="과일 <b>")["name"] == "과일 <b>"
    reply = api.post("/v1/datasets", files={"file": ("../../etc/fruit.csv", FRUIT_CSV)})
    assert expect(201, reply)["name"] == "fruit"


def test_rows_and_lists_come_in_pages(api, iris):
    everything = rows_of(api, iris, limit=1000)["items"]
    assert len(everything) == 150
    assert rows_of(api, iris, offset=148, limit=5) == {"items": everything[148:], "total": 150}
    assert rows_of(api, iris, offset=500)["items"] == []

    older, _ = api.upload(FRUIT_CSV), api.upload(FRUIT_CSV)
    assert expect(200, api.get("/v1/datasets?offset=1&limit=1"))["items"] == [older]


def test_a_name_finds_the_newest_but_deletes_only_when_it_is_unique(api):
    older, newer = api.upload(FRUIT_CSV, name="twins"), api.upload(FRUIT_CSV, name="twins")
    assert expect(200, api.get("/v1/datasets/twins")) == newer
    assert refusal(409, api.delete("/v1/datasets/twins"))["code"] == "ambiguous_name"
    expect(204, api.delete(f"/v1/datasets/{older['id']}"))
    expect(204, api.delete("/v1/datasets/twins"))
    assert refusal(404, api.get(f"/v1/datasets/{newer['id']}"))["code"] == "dataset_not_found"


def test_deleting_a_dataset_leaves_its_models_serving(api):
    dataset = api.upload(IRIS)
    model = api.train(dataset, "species")
    expect(204, api.delete(f"/v1/datasets/{dataset['id']}"))
    assert (
        len(
            expect(200, api.post(f"/v1/models/{model['id']}/predict", content=IRIS.read_bytes()))[
                "predictions"
            ]
        )
        == 150
    )
    for path in ("pruning", "tree/nodes/0/splits"):
        assert refusal(409, api.get(f"/v1/models/{model['id']}/{path}"))["code"] == "dataset_gone"


@pytest.mark.parametrize(
    ("request_parts", "said"),
    [
        ({"content": ""}, "empty"),
        ({"content": "a,b\n"}, "no rows"),
        ({"json": {"rows": []}}, "no rows"),
        ({"content": "a,b\n1,2\n3,4,5\n6,7\n"}, "3"),
        ({"content": FRUIT_CSV, "params": {"seperator": ";"}}, "seperator"),
        ({"content": FRUIT_CSV, "params": {"skip_rows": "two"}}, "skip_rows"),
        ({"content": FRUIT_CSV, "params": {"name": "a\nb"}}, "name"),
        ({"files": {"table": ("fruit.csv", FRUIT_CSV)}}, "'file'"),
        ({"files": {"file": (None, "fruit.csv")}}, "file=@"),
        ({"files": {"file": ("fruit.csv", FRUIT_CSV)}, "data": {"name": "fruit"}}, "query string"),
    ],
)
def test_a_bad_upload_is_refused_and_nothing_is_stored(api, request_parts, said):
    before = api.count("datasets")
    assert said in refusal(422, api.post("/v1/datasets", **request_parts))["detail"]
    assert api.count("datasets") == before


def test_the_frameworks_own_errors_are_problems_too(api):
    assert refusal(404, api.get("/v1/nothing"))["code"] == "not_found"
    assert refusal(405, api.put("/v1/datasets"))["code"] == "method_not_allowed"
    refusal(400, api.post("/v1/datasets", content="x", headers={"content-type": "multipart/form-data"}))
    assert "limit" in refusal(422, api.get("/v1/datasets?limit=-1"))["detail"]
    assert "offset" in refusal(422, api.get(f"/v1/datasets?offset={10**30}"))["detail"]
