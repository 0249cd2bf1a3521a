"""Compiles this package's kernels, or loads them from Numba's cache."""

from engine.data.examples import Examples
from engine.explain.dependence import partial_dependence
from engine.explain.permutation import permutation_losses
from engine.explain.shap import Explainer
from engine.model.model import Model
from engine.selection.metrics import check_scoring


def warm_up_explanations(model: Model, rows: Examples) -> None:
    """Takes any model that has a split, and rows under its features."""
    Explainer(model).shares(rows.values[:1])
    partial_dependence(model, rows.values[:1], 0, rows.values[:1, 0])
    permutation_losses(model, rows, check_scoring(None, model.task), repeats=1)
