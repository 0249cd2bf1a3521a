"""Why a model answers as it does."""

import math
from typing import Any, Unpack

from app.client.bodies import File, Table
from app.client.files import format_of
from app.client.options import ImportanceMethod, MeasureOptions, ReadOptions, TreeFormat, as_query
from app.client.progress import reporting
from app.client.results import Dataset, Explanation, Importance, Label, Model, Rule
from app.client.session import Session, key_of, model_route

_TREE_ENDINGS: dict[str, TreeFormat] = {
    ".svg": "svg",
    ".png": "png",
    ".dot": "dot",
    ".txt": "text",
    ".json": "json",
}
LONGEST_WAIT_SECONDS = 3600  # the service's own limit


class Explaining(Session):
    def explain(
        self, model: str | Model, table: Table, *, label: Label | None = None, **options: Unpack[ReadOptions]
    ) -> list[Explanation]:
        """What each feature adds to each row's output for the class `label`, or for the predicted one."""
        query = as_query(options) | {"class": label}
        reply = self._ask(model_route(model, "explain"), table, "Explaining", query)
        return [item | {"scale": reply["scale"]} for item in reply["items"]]

    def rules(
        self, model: str | Model, *, index: int = 0, collapse: bool = False, limit: int | None = None
    ) -> list[Rule]:
        """One for each leaf, the widest first. `collapse` gives one for a branch whose leaves all agree."""
        version = model if isinstance(model, Model) else self._version_of(model)
        return self._connection.pages(model_route(version, "rules"), limit, index=index, collapse=collapse)

    def importances(
        self,
        model: str | Model,
        method: ImportanceMethod = "impurity",
        *,
        dataset: str | Dataset | None = None,
        **options: Unpack[MeasureOptions],
    ) -> list[Importance]:
        """The largest first. `dataset` stands in for the model's own, where a method needs rows."""
        return list(
            self._inspect(model_route(model, "importance"), dataset, method=method, **options)["items"]
        )

    def partial_dependence(
        self,
        model: str | Model,
        feature: Any,
        *,
        dataset: str | Dataset | None = None,
        **options: Unpack[MeasureOptions],
    ) -> dict[str, Any]:
        """The mean output as one feature varies."""
        return self._inspect(model_route(model, "partial-dependence"), dataset, feature=feature, **options)

    def splits(
        self, model: str | Model, node: int = 0, *, index: int = 0, dataset: str | Dataset | None = None
    ) -> dict[str, Any]:
        """Each feature's best split at a node."""
        return self._inspect(model_route(model, "tree", "nodes", node, "splits"), dataset, index=index)

    def pruning(self, model: str | Model, *, dataset: str | Dataset | None = None) -> dict[str, Any]:
        """The cost-complexity path, with cross-validated scores."""
        return self._inspect(model_route(model, "pruning"), dataset)

    def nodes(
        self, model: str | Model, *, index: int = 0, max_depth: int | None = None
    ) -> list[dict[str, Any]]:
        """A tree's nodes, the root first. `index` picks one tree of several."""
        query = {"index": index, "max_depth": max_depth}
        return list(self._connection.json("GET", model_route(model, "tree"), query=query)["nodes"])

    def tree(self, model: str | Model, *, index: int = 0, max_depth: int | None = None) -> str:
        """A tree as indented text."""
        query = {"format": "text", "index": index, "max_depth": max_depth}
        return self._connection.content("GET", model_route(model, "tree"), query=query).decode()

    def draw(
        self,
        model: str | Model,
        output: File,
        format: TreeFormat | None = None,
        *,
        index: int = 0,
        max_depth: int | None = None,
    ) -> None:
        """Write a tree to a file, in the format that its ending names unless `format` is given."""
        format = format or format_of(output, _TREE_ENDINGS)
        self._download(output, model_route(model, "tree"), format=format, index=index, max_depth=max_depth)

    def _version_of(self, ref: str) -> str:
        """Its id, so that a promotion between two pages cannot mix two models' rules."""
        return str(self._connection.json("GET", model_route(ref))["id"])

    def _inspect(self, path: str, dataset: str | Dataset | None, **query: Any) -> dict[str, Any]:
        # The service gives up a little before this client would.
        wait = min(0.9 * (self._connection.timeout or math.inf), LONGEST_WAIT_SECONDS)
        query |= {"dataset_id": dataset and key_of(dataset), "wait": wait}
        with reporting(self._progress, "Working"):
            reply: dict[str, Any] = self._connection.json("GET", path, query=query)
        self._warn(reply.get("warnings", []))
        return reply
