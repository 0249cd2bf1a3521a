"""The keys: those in the settings, and those that the service makes up and keeps as hashes."""

import secrets
import socket
from hashlib import sha256
from typing import Literal

from sqlalchemy import delete, select
from sqlalchemy.exc import IntegrityError

from app.access.origins import is_loopback
from app.errors import ServiceError
from app.settings import Settings
from app.storage.database import Database
from app.storage.tables import KeyRow

Role = Literal["full", "predict"]
VARIABLES: dict[Role, str] = {"full": "NAMU_API_KEY", "predict": "NAMU_PREDICT_KEY"}


def proof_of(key: bytes) -> bytes:
    """Halfway from a key to its digest: a session holds this, and the database does not."""
    return sha256(b"namu key:" + key).digest()


def digest_of(proof: bytes) -> bytes:
    """A fast hash is enough, as only keys of 256 random bits are ever stored."""
    return sha256(proof).digest()


def configured_keys(settings: Settings) -> dict[Role, str]:
    keys = zip(VARIABLES, (settings.api_key, settings.predict_key), strict=True)
    return {role: key.get_secret_value() for role, key in keys if key}


def current_digests(settings: Settings, database: Database) -> dict[Role, bytes]:
    """A key in the settings puts the stored one of its role out of use."""
    with database.reading() as session:
        stored = {row.role: bytes.fromhex(row.digest) for row in session.scalars(select(KeyRow))}
    stored |= {role: digest_of(proof_of(key.encode())) for role, key in configured_keys(settings).items()}
    return {role: stored[role] for role in VARIABLES if role in stored}


def reset_key(database: Database, role: Role) -> str:
    key, row = _new_key(role)
    with database.writing() as session:
        session.merge(row)
    return key


def remove_key(database: Database, role: Role) -> bool:
    """Whether there was one."""
    with database.writing() as session:
        return session.scalar(delete(KeyRow).filter_by(role=role).returning(KeyRow.role)) is not None


def prepare_access(settings: Settings, database: Database, host: str) -> None:
    """Runs once, before the server listens on `host`. Makes the full key if one is needed and none is set."""
    digests = current_digests(settings, database)
    if settings.api_key or not (digests or _is_exposed(host)):
        return
    if "full" not in digests and (key := _make_first_key(database)):
        said = f"API key: {key}\nCallers need it, and it is not shown again. `namu key reset` makes another."
    else:
        said = "Callers need the key that was made for this database. `namu key reset` makes another."
    print(said, flush=True)


def _new_key(role: Role) -> tuple[str, KeyRow]:
    key = f"namu_{secrets.token_hex(32)}"  # a double click selects all of it
    return key, KeyRow(role=role, digest=digest_of(proof_of(key.encode())).hex())


def _make_first_key(database: Database) -> str | None:
    key, row = _new_key("full")
    try:
        with database.writing() as session:
            session.add(row)
    except IntegrityError:  # a replica that started at the same moment has made it, and shows it
        return None
    return key


def _is_exposed(host: str) -> bool:
    try:
        found = socket.getaddrinfo(host or None, 0, flags=socket.AI_PASSIVE)
    except (socket.gaierror, UnicodeError) as error:
        raise ServiceError("unknown_host", f"--host {host!r} is not an address: {error}.") from error
    return not all(is_loopback(str(address[0])) for *_, address in found)
