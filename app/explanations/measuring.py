"""The jobs that measure a model's behaviour on rows. Only worker processes import this module."""

from typing import Any

from app.explanations.rows import Rows, other_rows, own_rows, same_test_rows
from app.explanations.service import ranked
from app.jobs import service as jobs
from app.jobs.worker import Progress
from app.models.schemas import Recipe
from app.models.training import model_of, training_table
from app.predictions.cache import ModelCache, ServedModel
from app.schemas import as_messages
from app.storage.database import Database
from engine.explain.dependence import grid_of, partial_dependence
from engine.explain.importance import shap_importances
from engine.explain.permutation import permutation_losses
from engine.explain.shap import Explainer
from engine.explain.wording import decoded

_ROWS = 10_000
# A row's SHAP values visit every node, so the default sample shrinks as the model grows.
_SHAP_STEPS, _FEWEST_SHAP_ROWS, _MOST_SHAP_ROWS = 10**10, 64, 1000


def permute(database: Database, attempt: jobs.Attempt, _: Progress) -> None:
    served, rows = _model_and_rows(database, attempt, to_score=True)
    asked = attempt.payload
    rows = rows.at_most(asked["max_rows"] or _ROWS, asked["seed"])
    score, losses = permutation_losses(
        served.model, rows.examples, asked["scoring"], asked["repeats"], asked["seed"]
    )
    items = ranked(served, importance=losses.mean(axis=1), std=losses.std(axis=1), repeats=losses)
    answer = {"method": "permutation", "items": items, "scoring": asked["scoring"], "score": score}
    _finish(database, attempt, answer, rows)


def average_shap(database: Database, attempt: jobs.Attempt, _: Progress) -> None:
    served, rows = _model_and_rows(database, attempt, to_score=False)
    explainer = Explainer(served.model)
    affordable = min(max(_SHAP_STEPS // explainer.steps_a_row, _FEWEST_SHAP_ROWS), _MOST_SHAP_ROWS)
    rows = rows.at_most(attempt.payload["max_rows"] or affordable, attempt.payload["seed"])
    items = ranked(
        served, importance=shap_importances(explainer, rows.examples.values, rows.examples.weights)
    )
    _finish(database, attempt, {"method": "shap", "items": items, "scale": explainer.scale}, rows)


def vary_feature(database: Database, attempt: jobs.Attempt, _: Progress) -> None:
    served, rows = _model_and_rows(database, attempt, to_score=False)
    rows = rows.at_most(attempt.payload["max_rows"] or _ROWS, attempt.payload["seed"])
    model, values, position = served.model, rows.examples.values, attempt.payload["feature"]
    feature = model.features[position]
    grid = grid_of(feature, values[:, position], attempt.payload["points"])
    averages = partial_dependence(model, values, position, grid, rows.examples.weights)
    items = [
        {"value": decoded(feature, value), "average": average}
        for value, average in zip(grid.tolist(), averages.tolist(), strict=True)
    ]
    answer = {"feature": feature.name, "type": feature.type, "classes": model.classes, "items": items}
    _finish(database, attempt, answer, rows)


def _model_and_rows(database: Database, attempt: jobs.Attempt, to_score: bool) -> tuple[ServedModel, Rows]:
    row, asked = model_of(database, attempt), attempt.payload
    recipe, table = Recipe.model_validate(row.recipe), training_table(database, asked["dataset_id"])
    served = ModelCache(database, budget_bytes=0).get(row.id)
    if asked["dataset_id"] == recipe.dataset_id:
        return served, own_rows(served, recipe, table, held_out=to_score)
    if to_score and (again := same_test_rows(served, recipe, table, (row.metrics or {}).get("test"))):
        return served, again
    return served, other_rows(served, table, labelled=to_score)


def _finish(database: Database, attempt: jobs.Attempt, answer: dict[str, Any], rows: Rows) -> None:
    about = {"rows": rows.source, "n_rows": len(rows.examples), "warnings": as_messages(rows.notices)}
    with database.writing() as session:
        jobs.finish(session, attempt, answer | about)
