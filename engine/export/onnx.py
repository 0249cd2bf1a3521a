"""A model as an ONNX graph in double precision. Importing this needs the `onnx` extra.

A runtime may add up trees in any order, and the last bit decides a tie between classes. So TreeEnsemble
only finds the leaves, and a Scan adds their outputs in the predictor's own order.
"""

import json
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from engine.arrays import Floats
from engine.data.cells import Markers
from engine.data.columns import Feature
from engine.errors import InputError
from engine.export.onnx_graph import Graph
from engine.export.onnx_levels import level_numbers
from engine.export.onnx_trees import ensemble_attributes
from engine.export.sums import linear_terms, sums_of
from engine.model.markers import markers_of
from engine.model.model import Model
from engine.model.trees import ClassCounts, Trees
from engine.predict.linear import FARTHEST
from engine.predict.links import LARGEST_EXPONENT
from engine.predict.sums import n_scores

MAX_BYTES = 2_000_000_000  # a protocol buffer ends at 2 GiB
MAX_DEPTH = 5000  # ONNX Runtime loads a tree by recursion, with nearly 1 KB of stack a level
_BYTES_A_NODE, _BYTES_A_LEVEL = 25, 8
_OUTPUTS = ("predict", "predict_proba")
_OPSETS, _IR_VERSION = {"": 21, "ai.onnx.ml": 5}, 10
_DOUBLE = TensorProto.DOUBLE


def to_onnx(model: Model) -> bytes:
    """A category comes as strings. Any other feature comes as doubles, as `Feature` describes."""
    names = [feature.name for feature in model.features]
    if taken := [name for name in names if name in ("", *_OUTPUTS)]:
        raise _refusal(f"an input cannot be named {taken[0]!r}")
    prefix = "namu/"
    while any(name.startswith(prefix) for name in names):
        prefix += "/"
    graph = Graph(prefix)

    markers = markers_of(model)
    columns = [_encoded(graph, feature, markers) for feature in model.features]
    starts = sums_of(model).starts
    shape = graph.add("Concat", graph.add("Shape", columns[0], end=1), [len(starts)], axis=0)
    scores = graph.add("Expand", starts, shape)
    add = _add_trees if isinstance(model.body, Trees) else _add_terms
    outputs = _answer(graph, model, _linked(graph, model, add(graph, model, columns, scores)))

    inputs = [
        _table(feature.name, TensorProto.STRING if feature.type == "category" else _DOUBLE, 1)
        for feature in model.features
    ]
    proto = helper.make_model(
        helper.make_graph([], model.algorithm, inputs, outputs),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="namu",
    )
    proto.graph.node.extend(graph.nodes)
    proto.graph.initializer.extend(graph.constants)
    types = {feature.name: feature.type for feature in model.features}
    helper.set_model_props(proto, {"classes": json.dumps(model.classes), "features": json.dumps(types)})
    return bytes(proto.SerializeToString())


def _table(name: str, element_type: int, width: int) -> Any:
    return helper.make_tensor_value_info(name, element_type, ["N", width])


def _encoded(graph: Graph, feature: Feature, markers: Markers) -> str:
    if feature.type == "category":
        return level_numbers(graph, feature, markers)
    column = feature.name
    for value in markers.values[feature.type]:
        column = graph.add("Where", graph.add("Equal", column, value), np.nan, column)
    return column


def _add_trees(graph: Graph, model: Model, columns: list[str], scores: str) -> str:
    trees = model.trees
    if trees.depth.max() > MAX_DEPTH:
        raise _refusal(f"a tree is over {MAX_DEPTH:,} levels deep, which can crash a runtime as it loads")
    rows, table = _leaf_table(trees)
    found = graph.add(
        "TreeEnsemble", graph.add("Concat", *columns, axis=1), **ensemble_attributes(trees, rows)
    )
    found = graph.add("Cast", found, to=TensorProto.INT64)
    turns = n_scores(model)
    if table.ndim == 1:  # each tree of a round gives one score
        found = graph.add("Reshape", found, [0, len(trees) // turns, turns])
    by_round = graph.add("Transpose", found, perm=[1, 0, 2][: 4 - table.ndim])

    body = Graph(f"{graph.prefix}round/")
    before, leaves = f"{body.prefix}scores", f"{body.prefix}leaves"
    after = body.add("Add", before, body.add("Gather", graph.add("Identity", table), leaves))
    described = [
        helper.make_tensor_value_info(name, element_type, None)
        for name, element_type in ((before, _DOUBLE), (leaves, TensorProto.INT64), (after, _DOUBLE))
    ]
    one_round = helper.make_graph(body.nodes, "round", described[:2], described[2:])
    return graph.add("Scan", scores, by_round, body=one_round, num_scan_inputs=1)


def _leaf_table(trees: Trees) -> tuple[Floats, Floats]:
    """Each leaf's row in a table of outputs, and the table. Leaves of one class share that class's row."""
    size = _BYTES_A_NODE * len(trees.feature)
    size += _BYTES_A_LEVEL * len(trees.level_codes) * int(trees.n_children.max()).bit_length()
    leaves = trees.outcomes.select(trees.n_children == 0)
    if not isinstance(leaves, ClassCounts):
        _check_size(size + leaves.value.nbytes)
        return np.arange(len(leaves.value), dtype=np.float64), leaves.value
    mixed, n_classes = leaves.sizes > 1, leaves.n_classes
    _check_size(size + 8 * n_classes * (n_classes + int(mixed.sum())))
    rows = np.where(mixed, n_classes + mixed.cumsum() - 1, leaves.codes[leaves.offsets[:-1]])
    return rows.astype(np.float64), np.vstack([np.eye(n_classes), leaves.select(mixed).outputs()])


def _add_terms(graph: Graph, model: Model, columns: list[str], scores: str) -> str:
    for feature, column, (centre, scale, block) in zip(
        model.features, columns, linear_terms(model), strict=True
    ):
        if feature.type == "category":
            rows = graph.add("Squeeze", graph.add("Cast", column, to=TensorProto.INT64), [1])
            term = graph.add("Gather", np.pad(block, ((1, 1), (0, 0))), rows)
        else:
            size = graph.add("Div", graph.add("Sub", column, centre), scale)
            size = graph.add("Where", graph.add("IsNaN", column), 0.0, size)
            term = graph.add("Mul", graph.add("Clip", size, -FARTHEST, FARTHEST), block)
        scores = graph.add("Add", scores, term)
    return scores


def _linked(graph: Graph, model: Model, scores: str) -> str:
    link = sums_of(model).link
    if link == "mean":
        return graph.add("Div", scores, float(len(model.trees)))
    if link == "identity":
        return scores
    if link == "log":
        return graph.add("Exp", graph.add("Min", scores, LARGEST_EXPONENT))
    if link == "logit":
        scores = graph.add("Mul", scores, [0.0, 1.0])
    odds = graph.add("Exp", graph.add("Sub", scores, graph.add("ReduceMax", scores, [1])))
    return graph.add("Div", odds, graph.add("ReduceSum", odds, [1]))


def _answer(graph: Graph, model: Model, outputs: str) -> list[Any]:
    predict, predict_proba = _OUTPUTS
    if model.classes is None:
        return [_table(graph.add("Identity", outputs, output=predict), _DOUBLE, 1)]
    if model.threshold is None:
        chosen = graph.add("ArgMax", outputs, axis=1)
    else:
        is_second = graph.add("GreaterOrEqual", graph.add("Gather", outputs, [1], axis=1), model.threshold)
        chosen = graph.add("Cast", is_second, to=TensorProto.INT64)
    labels = np.array(model.classes, object if isinstance(model.classes[0], str) else None)
    graph.add("Gather", labels, chosen, output=predict)
    graph.add("Identity", outputs, output=predict_proba)
    label_type = helper.np_dtype_to_tensor_dtype(labels.dtype)
    return [_table(predict, label_type, 1), _table(predict_proba, _DOUBLE, len(labels))]


def _check_size(n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise _refusal("it would pass the 2 GB that a file can hold")


def _refusal(reason: str) -> InputError:
    return InputError(
        "not_exportable", f"ONNX cannot hold this model: {reason}. Export it in another format."
    )
