"""Loaded models, by reference, so that a prediction touches no database."""

import ctypes
import gc
import sys
import threading
from dataclasses import dataclass, field
from functools import cache, cached_property
from operator import attrgetter
from time import monotonic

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
from engine.model.model import Model
from engine.predict import Predictor

_LOOK_UPS = 2
_C_LIBRARY = ctypes.CDLL(None) if sys.platform == "linux" else None
_BYTES_A_LEVEL = 200  # its text's object, and its place in two dicts
_STEPS_ON_LOOP = 20_000  # a step takes about as long as a walk down one tree
_GROWING_SECONDS = 60  # after its last use, for which an explanation may still add to a model


@dataclass(eq=False)
class ServedModel:
    identity: dict[str, str | int]
    model: Model
    predictor: Predictor
    metadata: ModelMetadata
    n_bytes: int = field(default=0, init=False)
    last_used: float = field(default_factory=monotonic, init=False)

    def measure(self) -> None:
        """Sets `n_bytes`. It grows as the model is explained, since what is worked out for that is kept."""
        self.n_bytes = self.predictor.n_bytes + self._level_bytes

    @cached_property
    def _level_bytes(self) -> int:
        return sum(len(level) + _BYTES_A_LEVEL for feature in self.model.features for level in feature.levels)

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
    def cells_on_loop(self) -> int:
        """The most that the event loop may answer. More would hold up other requests."""
        width = len(self.model.features)
        return _STEPS_ON_LOOP // (self.predictor.n_trees + width + self.n_outputs) * width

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
        self._models: dict[str, ServedModel] = {}  # read with no lock, so go through a copy of it
        self._loading = threading.Lock()  # a crowd asking for one new model loads it once
        self._refreshing = threading.Lock()

    def peek(self, ref: str) -> ServedModel | None:
        """The model, if it can be had without waiting."""
        return self._touch(self._ids.get(ref, ""))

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
        if recent := [each for each in self._held() if each.last_used > monotonic() - _GROWING_SECONDS]:
            for served in recent:
                served.measure()
            self._keep_to_budget()
        with self._refreshing:
            revision = catalogue_revision(self._database)
            if revision == self._revision:
                return
            held = set(self._models.copy())
            with self._database.reading() as session:
                kept = set(session.scalars(select(ModelRow.id).where(ModelRow.id.in_(held))))
                # What has not changed can then be served even while the database is away.
                self._ids = still_meant(
                    session, {ref: id_ for ref, id_ in self._ids.copy().items() if id_ in kept}
                )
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
        if served := self._models.get(model_id):
            served.last_used = monotonic()
        return served

    def _held(self) -> list[ServedModel]:
        return list(self._models.copy().values())

    def _load(self, row: ModelRow) -> ServedModel:
        with self._loading:
            served = self._models[row.id] = self._touch(row.id) or _prepare(self._database, row)
            self._keep_to_budget()
        return served

    def _keep_to_budget(self) -> None:
        held = sorted(self._held(), key=attrgetter("last_used"))
        excess = sum(served.n_bytes for served in held) - self._budget_bytes
        for served in held[:-1]:
            if excess > 0:
                self._models.pop(str(served.identity["id"]), None)
                excess -= served.n_bytes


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
    identity: dict[str, str | int] = {"id": row.id, "name": row.name, "version": row.version}
    served = ServedModel(identity, model, predictor, ModelMetadata.model_validate(model.metadata))
    served.measure()
    return served
