"""Sound defaults about a table's columns: what the task is, and which columns are features."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from app.models.schemas import ModelRequest
from app.storage.tables import DatasetRow
from app.tables import find_column
from engine.data.columns import Task
from engine.errors import InputError, Notice, listed, quoted

MAX_INFERRED_CLASSES = 10
# In a smaller table, a real category can easily have a level a row.
MIN_ROWS_FOR_TEXT_IDENTIFIER = 50
NEARLY_UNIQUE = 0.95
_ID_WORDS = re.compile(
    r"(?!.*(?:paid|valid|acid|humid|fluid|liquid|solid|lipid|grid)$|bid$).*id"  # userid, but no plain word
    r"|idx|index|(row)?(no|nr|num|number)|row|obs|seq|serial|key|.*번호|순번|연번"
)
# How the reader and pandas fill in a blank name.
_BLANK_NAME = re.compile(r"column_\d+|Unnamed: \d+|\W*")


def infer_task(target: pl.Series) -> Task:
    """Text, booleans and a handful of whole numbers are classes."""
    if not target.dtype.is_numeric():
        return "classification"
    distinct = target.n_unique()
    # Numbers that never repeat are amounts, however short the table.
    handful = distinct <= MAX_INFERRED_CLASSES and (distinct <= 2 or distinct < len(target))
    return "classification" if handful and is_whole(target) else "regression"


def is_whole(numbers: pl.Series) -> bool:
    return numbers.dtype.is_integer() or bool(((numbers == numbers.floor()) & (numbers.abs() < 2**53)).all())


def choose_features(
    dataset: DatasetRow, request: ModelRequest, roles: dict[str, str]
) -> tuple[list[str], list[Notice]]:
    """`roles` holds the columns that are taken already, each with what it is taken as."""
    profiles = {column["name"]: column for column in dataset.columns}
    names = list(profiles)
    if request.features is not None:
        return _named_features(request.features, names, roles), []

    ignored = {find_column(name, names) for name in request.ignore}
    offered = [name for name in names if name not in roles and name not in ignored]
    if not offered:
        raise InputError("no_features", f"No column is left to learn from, besides {listed(list(roles))}.")
    kept = [name for name in offered if not _is_identifier(profiles[name], dataset.n_rows)] or offered
    notices = [
        Notice(
            "identifier_left_out",
            f"{quoted(name)} looks like a row identifier and was left out. Name it in `features` to use it.",
        )
        for name in sorted(set(offered) - set(kept), key=offered.index)
    ]
    return kept, notices


def _named_features(asked: Sequence[str], columns: Sequence[str], roles: dict[str, str]) -> list[str]:
    features: dict[str, None] = {}
    for name in (find_column(each, columns) for each in asked):
        if name in roles:
            raise InputError("invalid_features", f"{quoted(name)} is the {roles[name]}, so it is no feature.")
        if name in features:
            raise InputError("invalid_features", f"`features` names {quoted(name)} twice.")
        features[name] = None
    return list(features)


def _is_identifier(profile: Mapping[str, Any], n_rows: int) -> bool:
    """From the profile that was stored with the dataset, so that no rows are read."""
    if profile["type"] == "category":
        # Nearly every row, not just the filled ones: whether a sparse note is there can be a signal.
        return n_rows >= MIN_ROWS_FOR_TEXT_IDENTIFIER and bool(
            profile["n_distinct"] >= NEARLY_UNIQUE * n_rows
        )
    if profile["type"] != "number" or profile["n_distinct"] != n_rows or not _is_id_like(profile["name"]):
        return False
    counts_of_rows = [(first, first + (n_rows - 1) / 2, first + n_rows - 1) for first in (0, 1)]
    return (profile["min"], profile["mean"], profile["max"]) in counts_of_rows


def _is_id_like(name: str) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_a-zA-Z]+", name)  # splits camelCase too
    return bool(_BLANK_NAME.fullmatch(name)) or any(_ID_WORDS.fullmatch(word.lower()) for word in words)
