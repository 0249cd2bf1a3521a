"""A model as one SQL expression, the same text for SQLite and PostgreSQL.

The expression is a subquery of one-row steps: it reads the columns, adds up the terms in the predictor's
own order, so that classes tie just where they do there, and decides.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from engine.explain.verdicts import Verdicts
from engine.export import sql_values as sql
from engine.export.sql_terms import Columns, TreeWriter, products
from engine.export.sums import leaf_outputs, sums_of
from engine.model.markers import markers_of
from engine.model.model import Linear, Model
from engine.model.trees import Trees
from engine.predict.links import LARGEST_EXPONENT, from_scores
from engine.predict.predictor import decide
from engine.predict.sums import n_scores

MAX_CHARACTERS = 250_000_000
MAX_COLUMNS = 1600  # PostgreSQL's limit
_TERMS_A_STEP = 200  # each adds one to the expression's depth, which SQLite limits to 1000
_LARGE = 500  # nodes, levels and coefficients
_MANY_LEVELS = 150  # of one feature; each is listed in about three spellings
# Keeps both databases from merging a step into the next, which would repeat its work for every use.
_FENCE = "LIMIT 1 OFFSET 0"
# A score this close to the best has the same exponential, and so the same probability.
_SAME_ODDS = 2.0**-54


def to_sql(model: Model) -> str:
    """An expression over the feature columns that gives the label, or the value."""
    body = model.body
    size = body.coefficients.size if isinstance(body, Linear) else len(body.feature) + len(body.level_codes)
    is_large = size + sum(len(each.levels) for each in model.features) > _LARGE
    columns = Columns(model.features, markers_of(model), is_large)
    if isinstance(body, Trees) and len(body) == 1 and not model.boosting:
        starts, steps, answer = [], [], _outside_jit(_lone_tree(model, columns), columns)
    else:
        starts = sums_of(model).starts.tolist()
        terms = products(model, columns) if isinstance(body, Linear) else _tree_terms(model, columns)
        steps, answer = list(_sums(_within_limit(terms), columns)), _answer(model)

    if len(columns.used) + len(starts) > MAX_COLUMNS:
        raise sql.refusal(f"its features and classes together need more than {MAX_COLUMNS:,} columns")
    readings = [f"{_reading(columns, position)} AS {alias}" for position, alias in columns.used.items()]
    first = [f"{sql.double(sql.number(start))} AS s{score}" for score, start in enumerate(starts)]
    selections = [readings + first or ["1"]]
    for step, sums in enumerate(steps, 1):
        handed_on = columns.used.values() if step < len(steps) else ()
        selections.append([*handed_on, *(f"{total} AS s{score}" for score, total in enumerate(sums))])
    return _chained(selections, answer)


def _chained(selections: list[list[str]], answer: str) -> str:
    """Each step selects from the one before. The last is not a WITH clause, which a database would copy."""
    *earlier, last = (
        "(SELECT\n  " + ",\n  ".join(selected) + (f"\nFROM step{step - 1} " if step else "\n") + f"{_FENCE})"
        for step, selected in enumerate(selections)
    )
    named = ",\n".join(f"step{step} AS {query}" for step, query in enumerate(earlier))
    start = f"WITH {named}\n" if named else ""
    return f"({start}SELECT {answer}\nFROM {last} AS model)\n"


def _outside_jit(expression: str, columns: Columns) -> str:
    """PostgreSQL would take far longer to compile a long expression to machine code than to run it.

    It never compiles the rows of a VALUES list, and it prepares one anew for each use unless the row holds
    a subquery.
    """
    if not columns.large:
        return expression
    return f"(SELECT column1 FROM (VALUES ({expression}, 1 IN (SELECT 1)), (NULL, NULL)) AS once LIMIT 1)"


def _reading(columns: Columns, position: int) -> str:
    feature, reading = columns.features[position], columns.reading(position)
    return _outside_jit(reading, columns) if len(feature.levels) > _MANY_LEVELS else reading


def _lone_tree(model: Model, columns: Columns) -> str:
    leaves = np.flatnonzero(model.trees.n_children == 0)
    predictions: list[Any] = Verdicts(model, model.trees).predictions(leaves)
    results = map(sql.label if model.classes else sql.number, predictions)
    case = TreeWriter(model, 0, columns).case(dict(zip(leaves.tolist(), results, strict=True)), "NULL")
    _check_length(len(case))
    return case if model.classes else sql.double(case)


def _tree_terms(model: Model, columns: Columns) -> Iterator[list[str]]:
    """For each tree, or each round of boosting, a term for each score."""
    n_sums, turns = len(sums_of(model).starts), n_scores(model)
    for first in range(0, len(model.trees), turns):
        terms = ["0"] * n_sums
        for index in range(first, first + turns):
            results: defaultdict[int, dict[int, str]] = defaultdict(dict)
            listed = (each.tolist() for each in leaf_outputs(model, index))
            for leaf, score, amount in zip(*listed, strict=True):
                results[score][leaf] = sql.number(amount)
            writer = TreeWriter(model, index, columns)
            for score, by_leaf in results.items():
                terms[score] = writer.case(by_leaf, "0")
        yield terms


def _within_limit(terms: Iterator[list[str]]) -> Iterator[list[str]]:
    length = 0
    for by_score in terms:
        length += sum(map(len, by_score))
        _check_length(length)
        yield by_score


def _check_length(length: int) -> None:
    if length > MAX_CHARACTERS:
        raise sql.refusal(f"it takes over {MAX_CHARACTERS // 10**6} MB of text, too much to parse")


def _sums(terms: Iterator[list[str]], columns: Columns) -> Iterator[list[str]]:
    """For each step, each score's running sum."""
    while batch := list(islice(terms, _TERMS_A_STEP)):
        yield [
            _outside_jit("\n  + ".join([f"s{score}", *added]), columns)
            for score, added in enumerate(zip(*batch, strict=True))
        ]


def _answer(model: Model) -> str:
    starts, link = sums_of(model)
    divided = f" / {len(model.trees)}" if link == "mean" else ""
    scores = [f"s{score}{divided}" for score in range(len(starts))]
    if model.classes is None:
        most = LARGEST_EXPONENT  # PostgreSQL takes an underflow for an error too
        bounded = f"CASE WHEN s0 > {most} THEN {most} WHEN s0 < -{most} THEN -{most} ELSE s0 END"
        return f"EXP({bounded})" if link == "log" else scores[0]

    labels = list(map(sql.label, model.classes))
    if link == "logit" or model.threshold is not None:
        least = _least_log_odds(model.threshold) if link == "logit" else model.threshold
        return f"CASE WHEN {scores[-1]} >= {sql.number(least or 0.0)} THEN {labels[1]} ELSE {labels[0]} END"
    rows = ", ".join(f"({score} + 0)" for score in scores)  # SQLite would not call a bare name column1
    slack = sql.number(_SAME_ODDS) if link == "softmax" else 0
    cases = "".join(
        f"\n  WHEN MAX(column1) - {score} <= {slack} THEN {label}"
        for score, label in zip(scores, labels, strict=True)
    )
    return f"(SELECT CASE{cases}\nEND FROM (VALUES {rows}) AS scores)"


def _least_log_odds(threshold: float | None) -> float:
    """The score from which the second class is predicted, to the last bit; SQLite may have no EXP."""

    def is_second(score: float) -> bool:
        return bool(decide(from_scores(np.array([[score]]), "logit"), threshold)[0])

    low, high = -1000.0, 1000.0
    if is_second(low):
        return -float(np.finfo(np.float64).max)
    while low < (middle := (low + high) / 2) < high:
        low, high = (low, middle) if is_second(middle) else (middle, high)
    return high
