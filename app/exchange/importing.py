"""Taking in a model file as a ready version. Nothing in the file is trusted."""

import base64
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from pydantic import ValidationError

from app.exchange.schemas import Provenance
from app.models.planning import Plan, folds_of, holdout_of
from app.models.schemas import FeatureSummary, ModelMetadata, Recipe
from app.models.service import promote_if_first, queue_model
from app.settings import Settings
from app.storage.blobs import write_blob
from app.storage.database import Database
from app.tables import ColumnFormat, TableFormat
from app.tables.names import unique_names
from engine.errors import InputError, Notice
from engine.explain.coefficients import coefficients
from engine.model.container import MAGIC, damaged, require
from engine.model.format import dumps, loads
from engine.model.model import Model
from engine.param_rules import make_params
from engine.selection.metrics import check_scoring

# No dataset's id or name is empty.
NO_DATASET = ""
_BASE64_START = base64.b64encode(MAGIC[:6])
_MAX_HEADER_ROWS = 20
_IMPORTED = Notice(
    "imported", "Imported from a file, so it has no dataset or metrics. To score it, send rows to /evaluate."
)


def store_model(database: Database, settings: Settings, name: str | None, data: bytes) -> str:
    """The new version's id."""
    model = loads(_decoded(data))
    _check_limits(model, settings)
    try:
        metadata = ModelMetadata.model_validate(_default_metadata(model) | model.metadata)
        provenance = Provenance.model_validate(model.metadata)
    except ValidationError as error:
        fault = error.errors()[0]
        raise damaged(f"metadata.{'.'.join(map(str, fault['loc']))[:100]}: {fault['msg']}") from None
    _check_metadata(model, metadata)
    recipe = _recipe(model, metadata, provenance)

    model = replace(model, params=recipe.params, metadata=model.metadata | metadata.model_dump(mode="json"))
    blob_id, terms = write_blob(database, dumps(model)), coefficients(model)
    with database.writing() as session:
        row = queue_model(session, name, Plan(recipe, [_IMPORTED]), "import")
        row.job.status, row.job.progress = "ready", 1.0  # before the commit, so no worker sees it queued
        row.blob_id, row.metrics, row.coefficients = blob_id, {}, terms
        promote_if_first(session, row)
        return row.id


def _decoded(data: bytes) -> bytes:
    if not data.startswith(_BASE64_START):
        return data
    try:
        return base64.b64decode(data)
    except ValueError:
        raise damaged("its Base64 is cut short") from None


def _check_limits(model: Model, settings: Settings) -> None:
    counts = {
        "classes": (len(model.classes or ()), settings.max_classes),
        "columns": (len(model.features), settings.max_columns),
    }
    for what, (count, limit) in counts.items():
        if count > limit:
            raise InputError(
                f"too_many_{what}",
                f"The model has {count:,} {what}, and the limit is {limit:,}. Raise NAMU_MAX_{what.upper()}.",
            )


def _default_metadata(model: Model) -> dict[str, Any]:
    """For a file from an estimator, whose table was a frame or an array and needed no reading."""
    names = [feature.name for feature in model.features]
    target = model.metadata.get("target", unique_names([*names, "target"])[0][-1])
    label = (model.classes or (0.0,))[0]
    target_column: Mapping[str, Any] = (
        {"type": "boolean", "labels": (False, True)}
        if isinstance(label, bool)
        else {"type": "category" if isinstance(label, str) else "number"}
    )
    columns = [ColumnFormat(name=feature.name, type=feature.type) for feature in model.features]
    table_format = TableFormat(
        format="arrow",
        header=not model.metadata.get("by_position"),
        columns=[*columns, ColumnFormat(name=str(target), **target_column)],
    )
    return {"target": target, "weight": None, "class_names": {}, "table_format": table_format}


def _check_metadata(model: Model, metadata: ModelMetadata) -> None:
    """Requests are read as the metadata says, so it must describe this very model."""
    table = metadata.table_format
    types = {column.name: column.type for column in table.columns}
    roles = [metadata.target] if metadata.weight is None else [metadata.target, metadata.weight]
    used = [*(feature.name for feature in model.features), *roles]
    require(len(types) == len(table.columns) and len(set(used)) == len(used), "it names a column twice")
    require(
        types.keys() >= set(used) and all(types[feature.name] == feature.type for feature in model.features),
        "its table's columns are not the model's",
    )
    require(0 <= table.header_rows <= _MAX_HEADER_ROWS, "bad header_rows")
    require(all(each.type == "boolean" or not each.labels for each in table.columns), "bad labels")
    require(metadata.class_names.keys() <= set(map(str, model.classes or ())), "class_names names no class")


def _recipe(model: Model, metadata: ModelMetadata, provenance: Provenance) -> Recipe:
    try:
        recipe = Recipe(
            dataset_id=NO_DATASET,
            algorithm=model.algorithm,
            task=model.task,
            target=metadata.target,
            classes=None if model.classes is None else list(model.classes),
            class_names=metadata.class_names,
            features=[FeatureSummary(name=feature.name, type=feature.type) for feature in model.features],
            weight=metadata.weight,
            params=asdict(make_params(model.algorithm, model.params, model.features, model.classes)),
            holdout=provenance.holdout,
            cv=provenance.cv,
            threshold=model.threshold,
        )
        # Each of these refuses a bad value.
        holdout_of(recipe)
        folds_of(recipe)
        check_scoring(recipe.cv.scoring if recipe.cv else None, model.task)
    except InputError as error:
        raise damaged(error.message.rstrip(".")) from None
    return recipe
