"""Damages model files under a true checksum, and puts whatever still loads to every use.

`python -m tests.engine.fuzz FIRST_SEED N_FILES` is the long run. With NUMBA_BOUNDSCHECK=1, and an empty
NUMBA_CACHE_DIR so that the kernels are compiled anew, a stray index raises an error.
"""

import json
import struct
import sys
import warnings
import zlib
from collections import Counter
from contextlib import suppress
from functools import cache

import numpy as np
import polars as pl

from engine.data.examples import Examples
from engine.errors import InputError
from engine.explain.coefficients import coefficients
from engine.explain.decisions import explain_rows
from engine.explain.importance import impurity_importances
from engine.explain.nodes import tree_nodes
from engine.explain.rules import tree_rules
from engine.explain.shap import Explainer
from engine.explain.wording import Wording
from engine.export.dot import tree_dot
from engine.export.onnx import to_onnx
from engine.export.python import to_python
from engine.export.sql import to_sql
from engine.export.svg import tree_svg
from engine.export.text import tree_text
from engine.model.container import FORMAT_VERSION, MAGIC, unpack
from engine.model.format import dumps, loads
from engine.predict import Predictor
from engine.selection.experiment import run_experiment
from tests.engine.tables import mixed_frame, noisy_target

BOOSTED = {"max_iter": 2, "min_samples_leaf": 8}
KINDS = [  # algorithm, classes, parameters
    ("tree", 2, {"max_depth": 4}),
    ("tree", None, {"criterion": "absolute_error", "max_depth": 3}),
    ("id3", 3, {"max_depth": 3}),
    ("random_forest", None, {"n_estimators": 3, "min_samples_leaf": 8}),
    ("extra_trees", 4, {"n_estimators": 3, "max_depth": 3}),
    ("gradient_boosting", 2, BOOSTED),
    ("gradient_boosting", 3, BOOSTED),
    ("gradient_boosting", None, BOOSTED | {"loss": "poisson"}),
    ("logistic", 2, {}),
    ("logistic", 3, {}),
]
NUMBERS = [0, 1, 2, 3, 63, 64, 255, 2**31 - 1, 2**32 - 1, -1, 0.5, 5e-324, 1e-300, 1e19, 1e100, -1e100, 1e199]
NUMBERS += [1.7976931348623157e308, -1.7976931348623157e308, np.inf, np.nan]
WORDS = [
    "",
    "a",
    "\0",
    "\ud800",
    "number",
    "category",
    "boolean",
    "datetime",
    "trees",
    "linear",
    "tree",
    "id3",
]
WORDS += ["random_forest", "gini", "squared_error", "logit", "softmax", "log", "identity"]
VALUES = [*NUMBERS, *WORDS, None, True, 2**70, [], {}, [[]], ["a"], [0, 1], {"a": 1}]


@cache
def sound_files():
    files, rng = [], np.random.default_rng(0)
    for algorithm, n_classes, params in KINDS:
        frame = mixed_frame(rng, 120)
        frame = frame.with_columns(day=pl.Series(rng.integers(20_000, size=120)).cast(pl.Date))
        target = noisy_target(rng, frame, "gini" if n_classes else "poisson", n_classes)
        examples = Examples.from_frame(frame, target, "classification" if n_classes else "regression")
        threshold = 0.3 if n_classes == 2 else None
        files.append(dumps(run_experiment(examples, algorithm, params, threshold=threshold).model))
    return files


def sealed(body):
    return bytes(body) + struct.pack("<I", zlib.crc32(body))


def damaged(rng):
    def pick(options):
        return options[rng.integers(len(options))]

    data = pick(sound_files())
    if rng.random() < 0.15:
        body = bytearray(data[:-4])
        body[rng.integers(len(body))] = pick([0, 1, 2, 9, 50, 255])
        return sealed(body)
    header, arrays = unpack(data)
    other_header, other_arrays = unpack(pick(sound_files()))
    del header["arrays"], other_header["arrays"]
    for _ in range(pick([1, 1, 1, 2, 3])):
        where = rng.random()
        if where < 0.25:
            _damage_header(header, pick)
        elif where < 0.35:
            part, other = pick([(header, other_header), (arrays, other_arrays)])
            name = pick(list(other))
            part[name] = other[name]
        else:
            name = pick(list(arrays))
            arrays[name] = _damaged_array(arrays[name].astype(np.float64), rng, pick)
    # Not by `pack`, which would refuse some of these headers.
    stored = {name: _as_stored(array) for name, array in arrays.items()}
    listing = [[name, array.dtype.str, len(array)] for name, array in stored.items()]
    text = json.dumps(header | {"arrays": listing}).encode()
    start = MAGIC + struct.pack("<II", FORMAT_VERSION, len(text))
    return sealed(b"".join([start, text, *stored.values()]))


def _damage_header(holder, pick):
    while True:
        key = pick(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (holder[key] and isinstance(holder[key], dict | list) and pick([0, 1, 1, 1])):
            break
        holder = holder[key]
    action = pick(["replace", "replace", "delete", "repeat"])
    if action == "delete":
        del holder[key]
    elif action == "repeat" and isinstance(holder, list):
        holder.append(holder[key])
    else:
        holder[key] = json.loads(json.dumps(pick(VALUES)))


def _damaged_array(array, rng, pick):
    action = pick(["one", "one", "all", "nudge", "swap", "shuffle", "cut", "lengthen"])
    if action == "lengthen" or not len(array):
        return np.append(array, pick(NUMBERS))
    here, there = rng.integers(len(array), size=2)
    if action in ("one", "all"):
        array[here if action == "one" else slice(None)] = pick(NUMBERS)
    elif action == "nudge":
        array[here] += pick([-1, 1])
    elif action == "swap":
        array[[here, there]] = array[[there, here]]
    return rng.permutation(array) if action == "shuffle" else array[:here] if action == "cut" else array


def _as_stored(array):
    whole = ((array >= 0) & (array < 2**32) & (array == np.floor(array))).all()
    return array.astype("<u4" if whole else "<f8")


def use(model, rng):
    """A refusal is fine. Any other error is not, and nor is a warning or a number that JSON cannot carry."""
    columns = [
        rng.normal(size=8) if each.type == "number" else rng.integers(len(each.levels) or 2, size=8)
        for each in model.features
    ]
    values = np.column_stack(columns).astype(np.float64)
    values[rng.random(values.shape) < 0.2] = np.nan
    values[:, [each.type == "category" and not each.levels for each in model.features]] = np.nan
    predictor, wording = Predictor(model), Wording(model)
    outputs = predictor.outputs(values)
    uses = [
        lambda: (outputs.tolist(), predictor.predictions(outputs), coefficients(model)),
        lambda: predictor.intervals(values, 0.9).tolist(),
        lambda: (tree_nodes(model), tree_rules(wording), tree_text(wording)),
        lambda: (tree_dot(wording), tree_svg(wording)),
        lambda: impurity_importances(model).tolist(),
        lambda: explain_rows(predictor, Explainer(predictor.model), wording, values),
        lambda: to_sql(model),
        lambda: (len(to_onnx(model)), to_python(model)),
    ]
    for each in uses:
        with suppress(InputError):
            json.dumps(each(), allow_nan=False)
    np.testing.assert_array_equal(Predictor(loads(dumps(model))).outputs(values), outputs)


def fuzz(seeds):
    """How many files loaded, by algorithm, and how many were `refused`."""
    counts = Counter()
    for seed in seeds:
        rng = np.random.default_rng(seed)
        data = damaged(rng)
        try:
            try:
                model = loads(data)
            except InputError:
                counts["refused"] += 1
                continue
            use(model, rng)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
        counts[model.algorithm] += 1
    return counts


if __name__ == "__main__":
    warnings.simplefilter("error")
    first, n_files = map(int, sys.argv[1:])
    print(dict(fuzz(range(first, first + n_files))))
