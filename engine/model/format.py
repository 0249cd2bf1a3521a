"""A model to bytes and back. The format is described in docs/model-format.md."""

from collections.abc import Mapping
from itertools import chain, pairwise
from typing import Any, get_args

from engine.arrays import Floats
from engine.data.columns import ColumnType, Feature, Label
from engine.errors import InputError
from engine.model import tree_arrays
from engine.model.container import Array, damaged, pack, require, unpack
from engine.model.model import Boosting, Calibration, Linear, Model, term_counts
from engine.model.tree_arrays import finite
from engine.model.trees import Trees

_LINEAR_ARRAYS = ("centre", "scale", "coefficients", "intercepts")
_ONE_TREE = ("tree", "id3")
_FORESTS = ("random_forest", "extra_trees")


def dumps(model: Model) -> bytes:
    header: dict[str, Any] = {
        "algorithm": model.algorithm,
        "features": [
            {"name": each.name, "type": each.type, "levels": each.levels} for each in model.features
        ],
        "classes": model.classes,
        "params": model.params,
        "metadata": model.metadata,
    }
    if isinstance(model.body, Trees):
        header |= {"body": "trees", "criterion": model.body.outcomes.criterion}
        arrays = tree_arrays.to_arrays(model.body)
    else:
        header["body"] = "linear"
        arrays = {name: getattr(model.body, name) for name in _LINEAR_ARRAYS}
    if model.calibration:
        header["interval_floor"] = model.calibration.floor
        arrays["interval_misses"] = model.calibration.misses
    if model.boosting:
        header["link"] = model.boosting.link
        arrays["baseline"] = model.boosting.baseline
    if model.threshold is not None:
        header["threshold"] = model.threshold
    return pack(header, arrays)


def loads(data: bytes) -> Model:
    """The model in `data`, checked so that no kernel can be led astray by it."""
    try:
        return _model(*unpack(data))
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise damaged(f"a field is absent or malformed ({repr(error)[:200]})") from None


def _model(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> Model:
    features = _features(header["features"])
    classes = None if header["classes"] is None else _classes(header["classes"])

    body: Trees | Linear
    boosting = None
    if header["body"] == "trees":
        n_classes = None if classes is None else len(classes)
        boosted = "link" in header
        criterion = str(header["criterion"])
        body = tree_arrays.from_arrays(arrays, criterion, features, None if boosted else n_classes)
        if boosted:
            boosting = _boosting(header["link"], finite(arrays, "baseline"), len(body), n_classes)
    else:
        require(header["body"] == "linear", "unknown body")
        body = _linear(arrays, features, len(classes or ()))

    algorithm = header["algorithm"]
    require(algorithm in _algorithms_of(body, boosting), "its algorithm does not make such a model")
    require(classes or algorithm != "id3", "id3 predicts classes only")
    calibration = None
    if "interval_misses" in arrays:
        require(algorithm in _FORESTS and not classes, "only a regression forest has intervals")
        calibration = _calibration(float(header["interval_floor"]), finite(arrays, "interval_misses"))
    params, metadata = dict(header["params"]), dict(header["metadata"])
    threshold = header.get("threshold")
    require(
        threshold is None or (type(threshold) is float and 0 <= threshold <= 1 and len(classes or ()) == 2),
        "bad threshold",
    )
    return Model(algorithm, features, classes, params, body, calibration, metadata, boosting, threshold)


def _features(listed: Any) -> tuple[Feature, ...]:
    features = tuple([Feature(each["name"], each["type"], tuple(each["levels"])) for each in listed])
    names = {feature.name for feature in features}
    with_levels = [feature for feature in features if feature.levels]
    require(
        set(map(type, chain(names, *(feature.levels for feature in with_levels)))) == {str}
        and {feature.type for feature in features} <= set(get_args(ColumnType))
        and all(each.type == "category" and len(each.codes) == len(each.levels) for each in with_levels),
        "bad features",
    )
    require(len(names) == len(features), "two features share a name")
    return features


def _classes(labels: Any) -> tuple[Label, ...]:
    """Text and numbers have no order between them, so a mixture raises TypeError."""
    sound = isinstance(labels, list) and labels and all(isinstance(label, Label) for label in labels)
    require(sound and all(low < high for low, high in pairwise(labels)), "bad classes")
    return tuple(labels)


def _algorithms_of(body: Trees | Linear, boosting: Boosting | None) -> tuple[str, ...]:
    if isinstance(body, Linear):
        return ("logistic",)
    if body.n_children.max() > 2:
        return ("id3",) if len(body) == 1 and not boosting else ()
    if boosting:
        return ("gradient_boosting",)
    return _FORESTS + _ONE_TREE if len(body) == 1 else _FORESTS


def _calibration(floor: float, misses: Floats) -> Calibration:
    ascending = len(misses) and misses[0] >= 0 and (misses[1:] >= misses[:-1]).all()
    require(ascending and misses[-1] < 1e200 and 0 <= floor < 1e102, "bad calibration")
    return Calibration(floor, misses)


def _boosting(link: Any, baseline: Floats, n_trees: int, n_classes: int | None) -> Boosting:
    links = ["identity", "log"] if n_classes is None else ["logit" if n_classes == 2 else "softmax"]
    n_scores = n_classes if link == "softmax" else 1
    require(link in links and len(baseline) == n_scores and n_trees % len(baseline) == 0, "bad boosting")
    require(abs(baseline).max() < 1e101, "bad baseline")
    return Boosting(baseline, link)


def _linear(arrays: Mapping[str, Array], features: tuple[Feature, ...], n_classes: int) -> Linear:
    centre, scale, coefficients, intercepts = (finite(arrays, name) for name in _LINEAR_ARRAYS)
    n_outputs = 1 if n_classes == 2 else n_classes
    require(len(centre) == len(scale) == len(features) and scale.min() > 0, "bad scaling")
    require(n_classes and len(intercepts) == n_outputs, "bad intercepts")
    require(max(abs(coefficients).max(initial=0), abs(intercepts).max()) < 1e150, "bad coefficients")
    return Linear(centre, scale, coefficients.reshape(sum(term_counts(features)), n_outputs), intercepts)
