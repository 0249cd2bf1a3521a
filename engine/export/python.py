"""A model as a Python module with no dependencies: `python_template`, with the model filled in.

The trees are data that a loop walks, so their depth meets no limit of the parser or of recursion. They are
written as JSON text, which loads in a fraction of the time and memory that literals take to compile.
"""

import re
from collections import defaultdict
from importlib.resources import files
from typing import Any

import numpy as np
import orjson

from engine.arrays import offsets_of
from engine.export.sums import leaf_outputs, linear_terms, nodes_of, sums_of
from engine.model.markers import markers_of
from engine.model.model import Model
from engine.model.trees import Trees


def to_python(model: Model) -> str:
    template = files(__package__).joinpath("python_template.py").read_text(encoding="utf-8")
    cells = files("engine.data").joinpath("cells.py").read_text(encoding="utf-8").partition("\n\n")[2]
    template = re.sub("\nfrom engine.data.cells import .*\n", lambda _: f"{cells}\n", template)
    head, tail = template.partition("# BEGIN MODEL\n")[0], template.partition("# END MODEL\n")[2]
    sums, n_trees = sums_of(model), len(model.body) if isinstance(model.body, Trees) else 0
    # Users' text enters only through `repr`.
    lines = [
        "FEATURES = [  # name, type, levels",
        *(f"    {(each.name, each.type, list(each.levels))!r}," for each in model.features),
        "]",
        f"MARKERS = {markers_of(model).texts!r}",
        f"CLASSES = {None if model.classes is None else list(model.classes)!r}",
        f"THRESHOLD = {model.threshold!r}  # the least probability that predicts the second class",
        f"_LINK = {sums.link!r}",
        f"_STARTS = {sums.starts.tolist()!r}",
        "_TERMS = [",
        *(_as_json([centre, scale, block.tolist()]) for centre, scale, block in linear_terms(model)),
        "]",
        "_TREES = [",
        *(_as_json(_tree(model, index)) for index in range(n_trees)),
        "]",
    ]
    return "\n".join([head.removesuffix("\n"), *lines, tail])


def _as_json(numbers: Any) -> str:
    text = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS).decode()
    return f"    json.loads('{text}'),"


def _tree(model: Model, index: int) -> list[Any]:
    trees, nodes = model.trees, nodes_of(model, index)
    n_nodes = nodes.stop - nodes.start
    listed = slice(trees.level_offsets[nodes.start], trees.level_offsets[nodes.stop])
    owners = np.arange(n_nodes).repeat(trees.n_levels[nodes])
    by_level: defaultdict[int, dict[int, int]] = defaultdict(dict)
    for node, code, child in zip(
        owners.tolist(),
        trees.level_codes[listed].tolist(),
        trees.level_children[listed].tolist(),
        strict=True,
    ):
        by_level[node][code] = child
    leaves, scores, amounts = leaf_outputs(model, index)
    return [
        np.where(trees.n_children[nodes], trees.first_child[nodes] - nodes.start, 0),
        trees.feature[nodes],
        trees.threshold[nodes],
        trees.missing_child[nodes],
        by_level,
        offsets_of(np.bincount(leaves, minlength=n_nodes)),
        scores,
        amounts,
    ]
