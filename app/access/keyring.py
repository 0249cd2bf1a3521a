"""One process's view of the keys, and the sessions that stand for the full key in a browser."""

import hmac
import re
import time
from functools import lru_cache

from app.access.keys import Role, current_digests, digest_of, proof_of
from app.settings import Settings
from app.storage.database import Database

SESSION_SECONDS = 12 * 3600
_SESSION = re.compile(r"([0-9]{1,12})\.([0-9a-f]{64})")


class Keyring:
    """Only `refresh` touches the database.

    A session is its time of expiry, and the key's proof masked by an HMAC of that time under its digest.
    Who has a session lacks the digest, so cannot unmask the proof or move the time. Who has the database
    lacks the proof. Every replica can check a session, and none outlives its key.
    """

    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings = settings
        self._database = database
        self.refresh()

    def refresh(self) -> None:
        self.digests = current_digests(self._settings, self._database)

    def role_of(self, authorization: bytes) -> Role | None:
        offered = _bearer_digest(authorization)
        for role, digest in self.digests.items():
            if hmac.compare_digest(offered, digest):
                return role
        return None

    def open_session(self, key: str) -> str | None:
        """None for any but the full key."""
        proof, digest = proof_of(key.strip().encode()), self.digests.get("full", b"")
        if not hmac.compare_digest(digest_of(proof), digest):
            return None
        expiry = str(int(time.time()) + SESSION_SECONDS)
        return f"{expiry}.{_masked(proof, digest, expiry).hex()}"

    def accepts_session(self, session: str) -> bool:
        parts, digest = _SESSION.fullmatch(session), self.digests.get("full", b"")
        if not parts or int(parts[1]) < time.time():
            return False
        return hmac.compare_digest(digest_of(_masked(bytes.fromhex(parts[2]), digest, parts[1])), digest)


@lru_cache(maxsize=16)
def _bearer_digest(authorization: bytes) -> bytes:
    scheme, _, key = authorization.partition(b" ")
    return digest_of(proof_of(key.strip())) if scheme.lower() == b"bearer" else b""


def _masked(proof: bytes, digest: bytes, expiry: str) -> bytes:
    """Its own inverse."""
    mask = hmac.digest(digest, expiry.encode(), "sha256")
    return bytes(a ^ b for a, b in zip(proof, mask, strict=True))
