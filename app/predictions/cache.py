"""Loaded models, by reference, so that a prediction touches no database."""

import ctypes
import gc
import sys
import threading
from collections import OrderedDict
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numba.core.registry import cpu_target
from sqlalchemy import select

from app.errors import NotFoundError
from app.models.references import catalogue_revision, find_ready_model, still_meant
from app.models.schemas import ModelMetadata
from app.predictions.plain import PlainEncoder
from app.storage.blobs import read_blob
from app.storage.database import Database
from app.storage.tables import ModelRow
from app.tables import Needs
from engine.explain.shap import Explainer
from engine.model.format import loads
from engine.model.model import Linear, Model
from engine.predict import Predictor

# How soon another process's alias move or deletion is noticed.
REFRESH_SECONDS = 0.5
_LOOK_UPS = 2
_C_LIBRARY = ctypes.CDLL(None) if sys.platform == "linux" else None
_BYTES_A_LEVEL = 200  # its text's object, and its place in two dicts


@dataclass(frozen=True)
class ServedModel:
    identity: dict[str, str | int]
    model: Model
    predictor: Predictor
    metadata: ModelMetadata
    n_bytes: int

    @cached_property
    def needs(self) -> Needs:
        """What a table must hold for a prediction."""
        model, target = self.model, self.metadata.target
        levels = {feature.name: feature.levels for feature in model.features if feature.type == "category"}
        levels[target] = tuple(label for label in model.classes or () if isinstance(label, str))
        return Needs(self.metadata.table_format, [feature.name for feature in model.features], levels, target)

    @cached_property
    def n_outputs(self) -> int:
        return len(self.model.classes or ()) or 1

    @cached_property
    def n_trees(self) -> int:
        return 1 if isinstance(self.model.body, Linear) else len(self.model.body)

    @cached_property
    def steps_a_row(self) -> int:
        """A rough measure of the time that a row takes, in walks down one tree."""
        return self.n_trees + len(self.model.features) + self.n_outputs

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.model)

    @cached_property
    def plain(self) -> PlainEncoder:
        return PlainEncoder(self.model.features, self.needs)


class ModelCache:
    """Over its budget it drops the models that were used longest ago, but always keeps the latest."""

    def __init__(self, database: Database, budget_bytes: int) -> None:
        self._database = database
        self._budget_bytes = budget_bytes
        self._revision = -1
        self._ids: dict[str, str] = {}
        self._models: OrderedDict[str, ServedModel] = OrderedDict()
        self._lock = threading.Lock()  # guards _models; the event loop takes it, so never hold it long
        self._loading = threading.Lock()  # a crowd asking for one new model loads it once
        self._refreshing = threading.Lock()

    def peek(self, ref: str) -> ServedModel | None:
        """The model, if it can be had without waiting."""
        model_id = self._ids.get(ref)
        return None if model_id is None else self._touch(model_id)

    def get(self, ref: str) -> ServedModel:
        if served := self.peek(ref):
            return served
        try:
            return self._find(ref)
        except NotFoundError as error:
            if error.code != "deleted":
                raise
            return self._find(ref)  # while it loaded, its alias may have moved on to another version

    def refresh(self) -> None:
        """Forgets the references whose meaning has changed, and drops the models that were deleted."""
        with self._refreshing:
            revision = catalogue_revision(self._database)
            if revision == self._revision:
                return
            with self._lock:
                held = set(self._models)
            with self._database.reading() as session:
                kept = set(session.scalars(select(ModelRow.id).where(ModelRow.id.in_(held))))
                # What has not changed can then be served even while the database is away.
                self._ids = still_meant(
                    session, {ref: id_ for ref, id_ in self._ids.copy().items() if id_ in kept}
                )
            with self._lock:
                for model_id in held - kept:
                    self._models.pop(model_id, None)
            self._revision = revision

    def _find(self, ref: str) -> ServedModel:
        for _ in range(_LOOK_UPS):
            ids = self._ids
            with self._database.reading() as session:
                row = find_ready_model(session, ref)
            served = self._touch(row.id) or self._load(row)
            with self._refreshing:
                if ids is self._ids:
                    ids[ref] = row.id
                    break
                # A refresh came meanwhile. It may have outdated the look-up, and could not see this model.
                self._revision = -1
        return served

    def _touch(self, model_id: str) -> ServedModel | None:
        with self._lock:
            if model_id in self._models:
                self._models.move_to_end(model_id)
            return self._models.get(model_id)

    def _load(self, row: ModelRow) -> ServedModel:
        with self._loading:
            served = self._touch(row.id) or _prepare(self._database, row)
            with self._lock:
                self._models[row.id] = served
                held = sum(each.n_bytes for each in self._models.values())
                while held > self._budget_bytes and len(self._models) > 1:
                    held -= self._models.popitem(last=False)[1].n_bytes
        return served


@cache
def _start_numba() -> None:
    """Left to a kernel's first call, it would import SciPy's linear algebra, which no kernel uses."""
    is_hidden = sys.modules.setdefault("scipy.linalg", None) is None  # type: ignore[arg-type]
    try:
        cpu_target.target_context.refresh()
    finally:
        if is_hidden:
            del sys.modules["scipy.linalg"]
    gc.collect()
    gc.freeze()  # or each full collection would stall requests to walk all that was ever imported


def _prepare(database: Database, row: ModelRow) -> ServedModel:
    assert row.blob_id is not None  # published together with the status "ready"
    _start_numba()
    model = loads(read_blob(database, row.blob_id))
    predictor = Predictor(model)
    predictor.outputs(np.zeros((1, len(model.features))))  # loads its kernel here, off the event loop
    if _C_LIBRARY and hasattr(_C_LIBRARY, "malloc_trim"):  # glibc would keep what loading has freed
        _C_LIBRARY.malloc_trim(0)
    levels = (level for feature in model.features for level in feature.levels)
    return ServedModel(
        identity={"id": row.id, "name": row.name, "version": row.version},
        model=model,
        predictor=predictor,
        metadata=ModelMetadata.model_validate(model.metadata),
        n_bytes=predictor.n_bytes + sum(len(level) + _BYTES_A_LEVEL for level in levels),
    )
