"""What each path needs. One that is named nowhere here needs the full key."""

import re

from app.http.security import DOCS_ASSETS

SIGN_IN = "/sign-in"
SIGN_OUT = "/sign-out"
# An orchestrator calls these by whatever address it likes, and with no key.
PROBES = frozenset({"/health/live", "/health/ready", "/v2/health/live", "/v2/health/ready"})
# Their bodies are settings or a key, never a table.
SMALL_BODIES = frozenset({"/v1/models", "/v1/searches", SIGN_IN, SIGN_OUT})
PREDICTING_ENDS = ("/predict", "/invocations", "/infer")

_OPEN = frozenset({"/docs", "/openapi.json", SIGN_IN, SIGN_OUT})
_OPEN_FOLDERS = ("/static/", f"{DOCS_ASSETS}/")
_V2_MODEL = "/v2/models/[^/]+(?:/versions/[^/]+)?"
_PREDICTING = re.compile(f"/v1/models/[^/]+/(?:predict|invocations)|{_V2_MODEL}/infer")
_METADATA = re.compile(f"/v2/?|{_V2_MODEL}(?:/ready)?")
_FOR_PROGRAMS = re.compile(r"/(?:v1|v2|metrics)(?:/|\Z)")


def is_open(path: str) -> bool:
    """A browser needs these before it can offer a key, and they hold none of the user's data."""
    return path in _OPEN or path.startswith(_OPEN_FOLDERS)


def is_for_predict_key(method: str, path: str) -> bool:
    if method == "POST":
        return _PREDICTING.fullmatch(path) is not None
    return method in ("GET", "HEAD") and _METADATA.fullmatch(path) is not None


def is_page(path: str) -> bool:
    return _FOR_PROGRAMS.match(path) is None
