"""A tree as IF/THEN rules. Every row meets exactly one."""

from functools import cache
from typing import Any

import numpy as np

from engine.arrays import Mask
from engine.explain.conditions import Paths
from engine.explain.verdicts import Verdicts
from engine.explain.wording import Wording


def tree_rules(
    wording: Wording, index: int = 0, collapse: bool = False, page: slice = slice(None)
) -> tuple[list[dict[str, Any]], int]:
    """A page of the rules, those that cover the most rows first, and how many there are in all.

    With `collapse`, a branch whose leaves all predict the same is one rule.
    """
    tree = wording.model.tree(index)
    verdicts, paths = Verdicts(wording.model, tree), Paths(tree)
    is_open = _undecided(verdicts) if collapse else tree.n_children > 0
    ends = np.flatnonzero(~is_open & is_open[tree.parent]) if is_open[0] else np.zeros(1, np.intp)
    shown = ends[np.argsort(-tree.n_samples[ends], kind="stable")][page]

    rules, described = [], cache(wording.described)
    for node, prediction in zip(shown.tolist(), verdicts.predictions(shown), strict=True):
        conditions = [described(condition) for condition in paths.conditions(node)]
        premise = " AND ".join(condition["text"] for condition in conditions) or "true"
        rules.append(
            {
                "node": node,
                "text": f"IF {premise} THEN {_conclusion(wording, verdicts, index, node)}",
                "conditions": conditions,
                "prediction": prediction,
                "value": verdicts.value(node),
                "n_samples": int(tree.n_samples[node]),
                "support": float(tree.n_samples[node] / tree.n_samples[0]),
                "confidence": verdicts.confidence(node) if verdicts.counts else None,
                "impurity": float(tree.outcomes.impurity[node]),
            }
        )
    return rules, len(ends)


def _conclusion(wording: Wording, verdicts: Verdicts, index: int, node: int) -> str:
    if wording.model.boosting:
        return f"add {verdicts.amount(node)} to the {wording.score(index)}"
    answer = wording.class_name(int(verdicts.decisions[node])) if verdicts.counts else verdicts.amount(node)
    return f"{wording.name(wording.target)} = {answer}"


def _undecided(verdicts: Verdicts) -> Mask:
    """The branches below which the prediction still changes."""
    parent, decisions = verdicts.tree.parent, verdicts.decisions
    undecided = np.zeros(len(parent), bool)
    found = parent[decisions != decisions[parent]]
    while len(found):
        undecided[found] = True
        found = parent[found][~undecided[parent[found]]]
    return undecided
