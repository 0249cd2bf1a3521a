"""When a key is made, where it is kept, and how it ends."""

import asyncio
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import httpx
import pytest
from fastapi import Response
from pydantic import ValidationError

from app.access import keyring as keyring_module
from app.access import keys
from app.access.guard import Guard
from app.access.keyring import SESSION_SECONDS, Keyring
from app.access.keys import prepare_access, remove_key, reset_key
from app.errors import ServiceError
from app.settings import Settings
from tests.databases import database_url
from tests.service.server import NAMU, environment, eventually, serving

KEY = r"namu_[0-9a-f]{64}"


def role_of(key, database, **settings):
    return Keyring(Settings(**settings), database).role_of(f"Bearer {key}".encode())


def status_through_guard(url, database, headers=None, **settings):
    """With no socket: the URL only says which address and Host the request seems to have come to."""
    guard = Guard(Response(), Settings(**settings), Keyring(Settings(**settings), database))

    async def get():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(guard), trust_env=False) as client:
            return (await client.get(url, headers=headers)).status_code

    return asyncio.run(get())


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2", "localhost", "::1"])
def test_loopback_needs_no_key(database, capsys, host):
    prepare_access(Settings(), database, host)
    assert capsys.readouterr().out == ""
    assert Keyring(Settings(), database).digests == {}


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "0", "192.0.2.1"])
def test_any_other_address_gets_a_key_that_is_shown_once_and_holds_on_loopback_too(database, capsys, host):
    prepare_access(Settings(), database, host)
    [key] = re.findall(KEY, capsys.readouterr().out)
    for later in (host, "127.0.0.1"):
        prepare_access(Settings(), database, later)
        said = capsys.readouterr().out
        assert "namu key reset" in said
        assert not re.search(KEY, said)
        assert role_of(key, database) == "full"


def test_a_host_that_is_no_address_makes_no_key(database):
    with pytest.raises(ServiceError, match="not an address"):
        prepare_access(Settings(), database, "a..b")
    assert Keyring(Settings(), database).digests == {}


def test_replicas_that_start_at_once_agree_on_one_key(database, capsys, monkeypatch):
    all_have_looked = Barrier(4, timeout=30)

    def look_and_wait(host):
        all_have_looked.wait()
        return True

    monkeypatch.setattr(keys, "_is_exposed", look_and_wait)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: prepare_access(Settings(), database, "0.0.0.0"), range(4)))
    [key] = re.findall(KEY, capsys.readouterr().out)
    assert role_of(key, database) == "full"


def test_a_predict_key_alone_brings_a_full_key_with_it(database, capsys):
    prepare_access(Settings(predict_key="p"), database, "127.0.0.1")
    assert role_of(re.search(KEY, capsys.readouterr().out)[0], database) == "full"


def test_a_key_in_the_settings_puts_the_stored_one_out_of_use(database, capsys):
    prepare_access(Settings(api_key="mine"), database, "0.0.0.0")
    assert capsys.readouterr().out == ""
    stored = reset_key(database, "full")
    assert role_of(stored, database, api_key="mine") is None
    assert role_of("mine", database, api_key="mine") == "full"


@pytest.mark.parametrize(
    "settings",
    [
        {"api_key": " \n"},
        {"api_key": "two\nlines"},
        {"api_key": "same", "predict_key": "same"},
        {"allowed_hosts": "https://namu.example"},
        {"allowed_hosts": "namu:8000"},
    ],
)
def test_settings_that_could_not_work_are_refused(settings):
    with pytest.raises(ValidationError):
        Settings(**settings)


def test_removing_the_key_never_opens_the_service_to_the_network(database):
    reset_key(database, "full")
    assert remove_key(database, "full")
    assert status_through_guard("http://127.0.0.1/v1/models", database) == 200
    assert status_through_guard("http://192.0.2.1/v1/models", database, {"Host": "localhost"}) == 403


@pytest.mark.parametrize(("host", "status"), [("Namu.lan:81", 200), ("a.b.example", 200), ("lan", 403)])
def test_further_host_names_can_be_allowed(database, host, status):
    allowed = {"allowed_hosts": "namu.LAN, *.example"}
    assert status_through_guard("http://127.0.0.1/", database, {"Host": host}, **allowed) == status


def test_a_session_holds_on_every_replica_until_it_expires_or_the_key_is_reset(database, monkeypatch):
    key = reset_key(database, "full")
    session = Keyring(Settings(), database).open_session(key)
    replica = Keyring(Settings(), database)
    assert replica.accepts_session(session)
    with monkeypatch.context() as patch:
        later = time.time() + SESSION_SECONDS + 1
        patch.setattr(time, "time", lambda: later)
        assert not replica.accepts_session(session)
    reset_key(database, "full")
    replica.refresh()
    assert not replica.accepts_session(session)


def test_a_session_can_be_neither_prolonged_nor_made_from_the_database(database):
    key = reset_key(database, "full")
    keyring = Keyring(Settings(), database)
    expiry, masked = keyring.open_session(key).split(".")
    digest = keyring.digests["full"]
    from_digest = keyring_module._masked(digest, digest, expiry).hex()
    for forged in (f"{int(expiry) + 1}.{masked}", f"{expiry}.{from_digest}", f"{expiry}.{digest.hex()}", "."):
        assert not keyring.accepts_session(forged)
    for stolen in (masked, digest.hex()):
        assert role_of(stolen, database) is None


def test_running_servers_follow_the_key_commands(tmp_path):
    def namu_key(*arguments, **variables):
        variables = environment(NAMU_DATABASE_URL=database_url(tmp_path), **variables)
        return subprocess.run([*NAMU, "key", *arguments], env=variables, capture_output=True, text=True)

    with serving(tmp_path, NAMU_JOB_WORKERS="1") as server:

        def status(key):
            return server.api.get("/v1/models", headers={"Authorization": f"Bearer {key}"}).status_code

        key = re.search(KEY, namu_key("reset").stdout)[0]
        eventually(lambda: status("any") == 401)
        assert status(key) == 200
        assert all(key.encode() not in file.read_bytes() for file in tmp_path.iterdir())
        predict_key = re.search(KEY, namu_key("reset", "--predict").stdout)[0]
        eventually(lambda: status(predict_key) == 403)
        assert namu_key("remove").returncode == 0
        eventually(lambda: status(key) == 401)

    overruled = namu_key("reset", NAMU_API_KEY="mine")
    assert (overruled.returncode, overruled.stdout) == (1, "")
    assert "NAMU_API_KEY" in overruled.stderr
