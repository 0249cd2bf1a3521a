"""Rules are exactly true: a row meets the rule of its leaf, and no other."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from engine.data.examples import Examples
from engine.explain.rules import tree_rules
from engine.explain.wording import Wording, decoded
from engine.predict import Predictor
from tests.engine.explained import MODELS, model_and_rows
from tests.engine.tables import trained


def meets(value, condition):
    if value is None:
        return condition["missing"]
    return (
        ("above" not in condition or value > condition["above"])
        and ("at_most" not in condition or value <= condition["at_most"])
        and value in condition.get("in", [value])
        and value not in condition.get("not_in", [])
    )


def rule_met(model, rules, row):
    cells = {
        feature.name: decoded(feature, value) for feature, value in zip(model.features, row, strict=True)
    }
    (rule,) = [
        rule for rule in rules if all(meets(cells[each["feature"]], each) for each in rule["conditions"])
    ]
    return rule


def awkward_rows(model, rows):
    """The training rows, the same with their columns shuffled and holed, and rows on each threshold."""
    rng, tree = np.random.default_rng(0), model.tree(0)
    mixed = rng.permuted(rows.values, axis=0)
    holed = np.where(rng.random(mixed.shape) < 0.3, np.nan, mixed)
    for row, node in zip(mixed, np.flatnonzero(tree.n_children), strict=False):
        if model.features[tree.feature[node]].type == "number":
            row[tree.feature[node]] = tree.threshold[node]
    return np.vstack([rows.values, mixed, holed])


def many_levels_and_dates():
    rng = np.random.default_rng(0)
    level = np.minimum(rng.geometric(0.03, 400), 90)
    days = np.datetime64("1969-12-01") + rng.integers(60, size=400)
    frame = pl.DataFrame({"level": [f"l{each}" if each % 11 else None for each in level], "day": days})
    rows = Examples.from_frame(frame, (level % 3 == 0) ^ (rng.random(400) < 0.2), "classification")
    return trained(rows, max_depth=7), rows


@pytest.mark.parametrize("name", [*(name for name in MODELS if "logistic" not in name), "many levels"])
def test_each_row_meets_just_the_rule_of_its_leaf(name):
    model, rows = model_and_rows(name) if name in MODELS else many_levels_and_dates()
    rules, total = tree_rules(Wording(model))
    values = awkward_rows(model, rows)
    assert [rule_met(model, rules, row)["node"] for row in values] == Predictor(model).leaves(values)[
        0
    ].tolist()
    assert total == len(rules) > 2
    for rule in rules:
        assert len({each["feature"] for each in rule["conditions"]}) == len(rule["conditions"])


@pytest.mark.parametrize("threshold", [None, 0.2])
def test_collapsed_rules_predict_what_the_model_does(threshold):
    model, rows = model_and_rows("monotonic")
    model = replace(model, threshold=threshold)
    rules, total = tree_rules(Wording(model), collapse=True)
    predictor, values = Predictor(model), awkward_rows(model, rows)
    predicted = [rule_met(model, rules, row)["prediction"] for row in values]
    assert predicted == predictor.predictions(predictor.outputs(values))
    assert total < tree_rules(Wording(model))[1]


def texts(columns, target, **params):
    model = trained(Examples.from_frame(pl.DataFrame(columns), list(target), "classification"), **params)
    return [rule["text"] for rule in tree_rules(Wording(model, "y"))[0]]


def test_conditions_in_words():
    assert texts({"x": [1, 1]}, "ab") == ["IF true THEN y = a"]
    assert texts({"x": [5, 5, None]}, "aab") == [
        "IF x is not missing THEN y = a",
        "IF x is missing THEN y = b",
    ]
    assert texts({"x": ["p", "q", None]}, "aab") == [
        "IF x is not missing THEN y = a",
        "IF x is missing THEN y = b",
    ]
    assert texts({"x": ["p, q", "missing", "r\n"]}, "aab") == [
        'IF x in {"missing", "p, q"} (or missing) THEN y = a',
        'IF x = "r\\n" THEN y = b',
    ]
    assert texts({"x": [0.1, 0.3, 0.3, 0.30000000000000004]}, "abbc") == [
        "IF 0.2 < x <= 0.3 (or missing) THEN y = b",
        "IF x <= 0.2 THEN y = a",
        "IF x > 0.3 THEN y = c",
    ]
