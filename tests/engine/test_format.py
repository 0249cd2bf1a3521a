"""The stored format: whole models come back, and damaged ones never reach a kernel."""

import struct
import tracemalloc

import numpy as np
import pytest

from engine.errors import InputError
from engine.model.format import dumps, loads
from engine.params import PARAMS
from engine.predict import Predictor
from engine.selection.experiment import run_experiment
from tests.engine.fuzz import fuzz, sealed
from tests.engine.tables import mixed_examples, trained

KINDS = [
    ("tree", "gini", {}),
    ("tree", "absolute_error", {"criterion": "absolute_error"}),
    ("id3", "entropy", {}),
    ("random_forest", "squared_error", {"n_estimators": 3, "min_samples_leaf": 2}),
    ("extra_trees", "gini", {"n_estimators": 3}),
    ("gradient_boosting", "gini", {"max_iter": 2, "min_samples_leaf": 5}),
    ("logistic", "gini", {}),
]


@pytest.fixture(params=KINDS, ids=lambda kind: f"{kind[0]}-{kind[1]}")
def fitted(request):
    algorithm, criterion, params = request.param
    examples = mixed_examples(4, 60, criterion, weighted=True)
    return run_experiment(examples, algorithm, params).model, examples.values


def test_a_model_comes_back_whole(fitted):
    model, values = fitted
    loaded = loads(dumps(model))
    assert dumps(loaded) == dumps(model)
    np.testing.assert_array_equal(Predictor(loaded).outputs(values), Predictor(model).outputs(values))
    if model.algorithm != "logistic":
        np.testing.assert_array_equal(loaded.trees.n_samples, model.trees.n_samples)
        np.testing.assert_allclose(loaded.trees.outcomes.impurity, model.trees.outcomes.impurity, atol=1e-12)
        np.testing.assert_allclose(
            loaded.trees.outcomes.outputs(), model.trees.outcomes.outputs(), atol=1e-12
        )


def test_damage_under_a_true_checksum_is_refused_or_harmless():
    counts = fuzz(range(800))
    assert counts.pop("refused") > 400
    assert counts.keys() == PARAMS.keys()


def test_a_cut_changed_or_newer_file_is_refused():
    data = dumps(run_experiment(mixed_examples(0, 30, "gini"), "tree", {}).model)
    for bad, code in (
        (b"", "invalid_model"),
        (data[:-9], "invalid_model"),
        (data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "invalid_model"),
        (sealed(data[:8] + struct.pack("<I", 2) + data[12:-4]), "newer_model_format"),
    ):
        with pytest.raises(InputError) as refusal:
            loads(bad)
        assert refusal.value.code == code


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_a_predictor_knows_how_much_memory_it_holds(criterion):
    stored = dumps(trained(mixed_examples(0, 2000, criterion), "random_forest", n_estimators=20))
    Predictor(loads(stored))  # loading its kernels is no part of the model's memory
    tracemalloc.start()
    predictor = Predictor(loads(stored))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert predictor.n_bytes == pytest.approx(held, rel=0.1)
