"""Which format a caller asks for, and the headers that stand in for a JSON reply's other fields."""

import json
import re
from collections.abc import Iterable
from functools import lru_cache

from app.predictions.cache import ServedModel
from app.predictions.replies import ReplyFormat
from app.schemas import as_messages
from engine.errors import Notice

MEDIA_TYPES: dict[ReplyFormat, str] = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.file",
    "arrow_stream": "application/vnd.apache.arrow.stream",
}
_OLDER_NAMES = dict.fromkeys(["application/parquet", "application/x-parquet"], MEDIA_TYPES["parquet"])
_QUALITY = re.compile(r"(?:^|;)\s*q=(\d\.?\d*|\.\d+)")
_LONGEST_HEADER = 3000  # a proxy may allow 4 kB for all of a reply's headers together


@lru_cache(64)
def preferred_format(accept: str) -> ReplyFormat | None:
    """By an Accept header: the highest quality, then the most exact name, then the first named."""
    ranges = {}
    for position, entry in enumerate((accept.lower().strip() or "*/*").split(",")):
        name, _, parameters = (part.strip() for part in entry.partition(";"))
        quality = float(match[1]) if (match := _QUALITY.search(parameters)) else 1.0
        ranges[_OLDER_NAMES.get(name, name)] = (quality, -name.count("*"), -position)

    def rank(form: ReplyFormat) -> tuple[float, int, int]:
        fitting = (MEDIA_TYPES[form], MEDIA_TYPES[form].partition("/")[0] + "/*", "*/*")
        return next((ranges[name] for name in fitting if name in ranges), (0, 0, 0))

    best = max(MEDIA_TYPES, key=rank)
    return best if rank(best)[0] > 0 else None


def describing_headers(served: ServedModel, notices: Iterable[Notice]) -> dict[str, str]:
    """JSON in ASCII, so that no text of a user's can end a header."""
    warnings = as_messages(notices)
    shown, room = [], _LONGEST_HEADER
    for warning in warnings:
        if (length := len(json.dumps(warning)) + 2) <= room:
            shown.append(warning)
            room -= length
    if left_out := [warning["code"] for warning in warnings if warning not in shown]:
        message = (
            f"{len(left_out)} more did not fit ({', '.join(sorted(set(left_out)))}). A JSON reply has all."
        )
        shown += as_messages([Notice("more_warnings", message)])
    return {"Namu-Model": json.dumps(served.identity), "Namu-Warnings": json.dumps(shown)}
