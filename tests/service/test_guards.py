"""Every route, the pages too, stands behind the keys, the Host allow-list and the cross-site check."""

import re
from contextlib import closing
from urllib.parse import parse_qs, urlsplit

import pytest
from fastapi.routing import iter_route_contexts

from app.application import create_app
from app.settings import Settings
from app.storage.database import Database
from app.storage.migrate import migrate
from tests.service.server import FLOWER, IRIS, Api, expect, refusal, serving

FULL, PREDICT = "open sesame", "only predictions"
PROBES = {"/health/live", "/health/ready", "/v2/health/live", "/v2/health/ready"}
OPEN = re.compile(r"/docs|/openapi\.json|/sign-(in|out)|/(docs/assets|static)/.*")
FOR_PREDICTING = re.compile(r"/v1/models/x/(predict|invocations)|/v2/?|/v2/models/.*")


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def is_for_programs(path):
    return path.startswith(("/v1", "/v2", "/metrics"))


def assert_refused(status, said, reply):
    """The other protocols have error shapes of their own, so only the status and the words are checked."""
    assert reply.status_code == status, f"{reply.request.method} {reply.url.path}: {reply.text}"
    assert said in reply.text


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    """From the application itself, as the pages are not in the schema."""
    settings = Settings(database_url=f"sqlite:///{tmp_path_factory.mktemp('routes')}/namu.db")
    with closing(Database(settings.database_url)) as database:
        migrate(database)
        app = create_app(settings, database, runner=None)
    found = {("GET", "/no/such/page"), ("POST", "/v1/no-such-route")}
    for route in iter_route_contexts(app.routes):
        path = re.sub(r"\{.*?\}", "x", route.path)
        methods = route.methods - {"HEAD"} if route.methods else None
        found |= {(method, path) for method in methods} if methods else {("GET", f"{path}/x")}
    assert {("GET", "/"), ("POST", "/sign-in"), ("POST", "/v1/models/x/predict")} <= found
    return sorted(found)


@pytest.fixture(scope="module")
def private_routes(routes):
    return [(method, path) for method, path in routes if path not in PROBES and not OPEN.fullmatch(path)]


@pytest.fixture(scope="module")
def locked_server(tmp_path_factory):
    keys = {"NAMU_API_KEY": f"{FULL}\n", "NAMU_PREDICT_KEY": PREDICT}
    with serving(tmp_path_factory.mktemp("locked"), NAMU_JOB_WORKERS="1", **keys) as server:
        server.api.headers.update(bearer(FULL))
        server.api.train(server.api.upload(IRIS), "species", name="iris")
        yield server


@pytest.fixture
def locked(locked_server):
    """A stranger's client."""
    with Api(base_url=locked_server.api.base_url, timeout=60, trust_env=False) as api:
        yield api


def test_without_the_key_no_route_answers(locked, private_routes):
    for method, path in private_routes:
        for headers in ({}, {"Authorization": f"Basic {FULL}"}, {"Cookie": f"namu_session={FULL}"}):
            reply = locked.request(method, path, headers=headers)
            if is_for_programs(path):
                assert_refused(401, "Bearer KEY", reply)
                assert reply.headers["www-authenticate"] == "Bearer"
            else:
                assert (reply.status_code, reply.headers["location"][:14]) == (303, "/sign-in?next="), path
        assert_refused(401, "The key is wrong", locked.request(method, path, headers=bearer(FULL[:-1])))


def test_with_the_key_every_route_answers_under_any_host(locked, routes):
    for method, path in routes:
        reply = locked.request(method, path, headers=bearer(FULL) | {"Host": "namu:8000"})
        assert reply.status_code not in (401, 403, 500), f"{method} {path}"
        assert not reply.headers.get("location", "").startswith("/sign-in?next"), path


def test_the_predict_key_predicts_and_no_more(locked, private_routes):
    locked.headers.update(bearer(PREDICT))
    assert locked.predict({"id": "iris"}, [FLOWER])["predictions"] == ["setosa"]
    for method, path in private_routes:
        reply = locked.request(method, path)
        if FOR_PREDICTING.fullmatch(path):
            assert reply.status_code not in (401, 403), f"{method} {path}"
        else:
            assert_refused(403, "only for predictions", reply)
    for method in ("PUT", "DELETE"):  # an alias may be called anything
        assert (
            refusal(403, locked.request(method, "/v1/models/iris/aliases/predict"))["code"] == "predict_only"
        )


def test_the_probes_always_answer(api, locked):
    for path in PROBES:
        for client in (api, locked):
            assert client.get(path, headers={"Host": "pod-7.cluster.example:8000"}).status_code == 200


def test_an_open_folder_leads_nowhere_else(locked):
    for folder in ("/static", "/docs/assets", "/docs/assets/%2e%2e"):
        for beyond in ("%2e%2e/v1/models", "%2e%2e/__init__.py"):
            assert locked.get(f"{folder}/{beyond}").status_code == 404


def test_with_no_key_only_local_host_names_are_served(api, routes):
    for method, path in routes:
        if path not in PROBES:
            reply = api.request(method, path, headers={"Host": "rebound.example:8000"})
            assert_refused(403, "NAMU_ALLOWED_HOSTS", reply)
    for host in ("localhost", "LOCALHOST:1", "127.0.0.1:8000", "[::1]:8000"):
        expect(200, api.get("/v1/models?limit=0", headers={"Host": host}))
    for host in ("", "localhost.example", "127.0.0.1.example", "localhost@example.org", "[::1", "0.0.0.0"):
        assert refusal(403, api.get("/v1/models", headers={"Host": host}))["code"] == "unknown_host"


@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Origin": "http://127.0.0.1:1"},
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "http://127.0.0.1"},
        {"Origin": "null"},
    ],
)
def test_another_site_can_change_nothing(api, locked, routes, headers):
    for method, path in routes:
        if method != "GET":
            assert_refused(403, "another site", api.request(method, path, headers=headers))
            assert_refused(403, "another site", locked.request(method, path, headers=headers | bearer(FULL)))
    expect(200, api.get("/v1/models?limit=0", headers=headers))  # a link from elsewhere still leads here


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "namu:8000", "Origin": "http://namu:8000"},
        {"Host": "namu.example", "Origin": "https://namu.example"},
        {"Host": "namu.example:443", "Origin": "https://namu.example"},
        {"Host": "namu:8000", "Origin": "https://namu.example", "Sec-Fetch-Site": "same-origin"},
        {"Host": "namu:8000", "Origin": "http://namu.example", "X-Forwarded-Host": "namu.example"},
    ],
)
def test_the_services_own_pages_can_post_also_behind_a_proxy(locked, headers):
    expect(200, locked.post("/v1/models/iris/predict", json=[FLOWER], headers=headers | bearer(FULL)))


def test_signing_in_leads_back_to_the_page_and_opens_the_api(locked, locked_server):
    asked = "/models/%EB%82%98%EB%AC%B4?a=1&b=x%26y"
    form = parse_qs(urlsplit(locked.get(asked).headers["location"]).query)
    for wrong in ("", "guess", PREDICT):
        reply = locked.post("/sign-in", data=form | {"key": wrong})
        assert parse_qs(urlsplit(reply.headers["location"]).query) == {"failed": ["1"], "next": [asked]}
        assert not locked.cookies

    reply = locked.post("/sign-in", data=form | {"key": f" {FULL} "})
    assert (reply.status_code, reply.headers["location"]) == (303, asked)
    cookie = reply.headers["set-cookie"]
    assert set(cookie.split("; ")[1:]) == {"HttpOnly", "Max-Age=43200", "Path=/", "SameSite=lax"}
    assert locked.count("models") == 1
    assert all(
        secret not in locked_server.log.read_text() for secret in (FULL, PREDICT, *locked.cookies.values())
    )

    locked.post("/sign-out")
    refusal(401, locked.get("/v1/models"))


def test_behind_tls_the_cookie_is_secure(locked):
    headers = {"Host": "namu.example", "Origin": "https://namu.example"}
    assert "; Secure" in locked.post("/sign-in", data={"key": FULL}, headers=headers).headers["set-cookie"]


@pytest.mark.parametrize(
    "elsewhere",
    ["//a.example", "/\\a.example", "/\t/a.example", "https://a.example", "javascript:1", "/\r\nA: b"],
)
def test_signing_in_never_leads_to_another_site(locked, elsewhere):
    assert locked.post("/sign-in", data={"key": FULL, "next": elsewhere}).headers["location"] == "/"


def test_replies_cannot_be_sniffed_or_framed(api, locked):
    for reply in (api.get("/v1/models?limit=0"), api.get("/docs"), locked.get("/v1/models")):
        assert reply.headers["x-content-type-options"] == "nosniff"
        assert reply.headers["x-frame-options"] == "SAMEORIGIN"


def test_the_schema_asks_for_a_key_only_where_there_is_one(api, locked):
    def keyless_paths(client):
        paths = client.get("/openapi.json").json()["paths"]
        return {path for path in paths for operation in paths[path].values() if "security" not in operation}

    assert keyless_paths(locked) == PROBES
    assert keyless_paths(api) > PROBES | {"/v1/models"}
    assert "securitySchemes" not in api.get("/openapi.json").text


def test_an_svg_is_sandboxed(api, iris_tree):
    reply = api.get(f"/v1/models/{iris_tree['id']}/tree?format=svg")
    assert {"sandbox", "default-src 'none'"} <= set(reply.headers["content-security-policy"].split("; "))


def test_refusals_take_each_protocols_shape(locked):
    assert list(expect(401, locked.post("/v2/models/iris/infer"))) == ["error"]
    assert expect(401, locked.post("/v1/models/iris/invocations"))["error_code"] == "UNAUTHENTICATED"
