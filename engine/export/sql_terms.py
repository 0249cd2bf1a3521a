"""The terms of a model's sums in SQL: a CASE for each tree, or a product for each feature."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from engine.data.cells import Markers
from engine.data.columns import Feature
from engine.export import sql_levels
from engine.export import sql_values as sql
from engine.export.sums import linear_terms, nodes_of
from engine.model.model import Model
from engine.model.trees import PRESENT
from engine.predict.linear import FARTHEST

# SQLite's parser has a stack of 100 entries. A CASE inside another takes 6, and the query around needs some.
_MAX_NESTING = 5


class Columns:
    """The features that the terms use, each read once a row under an alias.

    SQLite compares each constant of a test with all those before it, and builds an index for each IN
    list. So the tests of a `large` model are written in forms that avoid both, and are harder to read.
    """

    def __init__(self, features: Sequence[Feature], markers: Markers, large: bool) -> None:
        self.features, self.large = features, large
        self._markers = markers
        self.used: dict[int, str] = {}
        self._number = cache(sql.number)

    def alias(self, position: int) -> str:
        if position not in self.used:
            words = re.findall("[a-z0-9]+", self.features[position].name[:24].lower())
            self.used[position] = "_".join([f"x{position}", *words])
        return self.used[position]

    def reading(self, position: int) -> str:
        feature = self.features[position]
        if feature.type != "category":
            return sql.reading(feature, self._markers)
        level = sql_levels.reading(feature, self._markers)
        if not (self.large and feature.levels):
            return level
        return _by_level(feature, level, [f"',{code},'" for code in range(len(feature.levels))], "'none'")

    def compared(self, position: int, threshold: float, above: bool, or_missing: bool) -> str:
        name = self.alias(position)
        if threshold == PRESENT and above == or_missing:
            return f"{name} IS NULL" if above else f"{name} IS NOT NULL"
        cut = self._number(threshold)
        test = f"{name} {'>' if above else '<='} {f'COALESCE({cut}, {name})' if self.large else cut}"
        return f"({test} OR {name} IS NULL)" if or_missing else test

    def among(self, position: int, codes: list[int], negated: bool) -> str:
        """A missing value is among no levels."""
        name = self.alias(position)
        if not codes:
            return f"1 = {negated:d}"
        if self.large:
            listed = f",{','.join(map(str, codes))},"
            return f"LENGTH(REPLACE('{listed}', {name}, '')) {'=' if negated else '<'} {len(listed)}"
        listed = ", ".join(
            each for code in codes for each in sql_levels.spellings(self.features[position], code)
        )
        return f"({name} NOT IN ({listed}) OR {name} IS NULL)" if negated else f"{name} IN ({listed})"

    def by_level(self, position: int, results: list[str], otherwise: str) -> str:
        name = self.alias(position)
        if not (self.large and results):
            return _by_level(self.features[position], name, results, otherwise)
        cases = " ".join(f"WHEN ',{code},' THEN {result}" for code, result in enumerate(results))
        return f"CASE {name} {cases} ELSE {otherwise} END"


def _by_level(feature: Feature, level: str, results: list[str], otherwise: str) -> str:
    cases = " ".join(
        f"WHEN {spelling} THEN {result}"
        for code, result in enumerate(results)
        for spelling in sql_levels.spellings(feature, code)
    )
    return f"CASE {level} {cases} ELSE {otherwise} END" if cases else otherwise


class TreeWriter:
    """Writes one tree as a CASE.

    A node's largest child goes on in the node's own CASE, so a path of any length opens no more of them
    than the logarithm of the tree's size. Past `_MAX_NESTING`, tests are joined by AND instead.
    """

    def __init__(self, model: Model, index: int, columns: Columns) -> None:
        trees, nodes = model.trees, nodes_of(model, index)
        self._root = root = nodes.start
        self._trees, self._columns = trees, columns
        self._parent = (trees.parent[nodes] - root).tolist()
        self._first_child = (trees.first_child[nodes] - root).tolist()
        self._n_children, self._feature, self._threshold, self._missing_child = (
            each[nodes].tolist()
            for each in (trees.n_children, trees.feature, trees.threshold, trees.missing_child)
        )
        self._size = [1] * len(self._parent)
        for node in range(len(self._parent) - 1, 0, -1):
            self._size[self._parent[node]] += self._size[node]

    def case(self, results: Mapping[int, str], otherwise: str) -> str:
        """`results` are by leaf, counted from the root. A subtree that has none gives `otherwise`."""
        split: set[int] = set()
        for node in results:
            while node and (node := self._parent[node]) not in split:
                split.add(node)

        def expression(node: int, nesting: int) -> str:
            if node not in split:
                return results.get(node, otherwise)
            *cases, (_, last) = options(node, nesting)
            line = "\n" if self._columns.large else "\n" + "  " * (nesting + 1)
            whens = "".join(f"{line}WHEN {test} THEN {result}" for test, result in cases)
            return f"CASE{whens}{line}ELSE {last} END"

        def options(node: int, nesting: int) -> Iterator[tuple[str, str]]:
            """Tests and their results, to be tried in order. The last has no test."""
            while node in split:
                tests, node = self._tests(node)
                for child, test in tests:
                    if child in split and nesting == _MAX_NESTING:
                        for further, result in options(child, nesting):
                            yield f"{test} AND {further}" if further else test, result
                    else:
                        yield test, expression(child, nesting + 1)
            yield "", results.get(node, otherwise)

        return expression(0, 1)

    def _tests(self, node: int) -> tuple[list[tuple[int, str]], int]:
        """The test that leads to each child but the largest, and the largest."""
        first, feature, missing = self._first_child[node], self._feature[node], self._missing_child[node]
        if self._columns.features[feature].type != "category":
            above = self._size[first + 1] < self._size[first]
            test = self._columns.compared(feature, self._threshold[node], above, missing == above)
            return [(first + above, test)], first + 1 - above

        trees, sizes = self._trees, self._size[first : first + self._n_children[node]]
        listed = slice(*trees.level_offsets[self._root + node :][:2])
        # The child that takes missing values also takes whatever the others do not.
        groups: list[list[int]] = [[] for _ in sizes]
        for code, child in zip(
            trees.level_codes[listed].tolist(), trees.level_children[listed].tolist(), strict=True
        ):
            if child != missing:
                groups[child].append(code)
                groups[missing].append(code)
        largest = max(range(len(sizes)), key=lambda child: (sizes[child], child == missing))
        tests = [
            (first + child, self._columns.among(feature, codes, negated=child == missing))
            for child, codes in enumerate(groups)
            if child != largest
        ]
        return tests, first + largest


def products(model: Model, columns: Columns) -> Iterator[list[str]]:
    """For each feature of a logistic model, its term in each score."""
    for position, (centre, scale, block) in enumerate(linear_terms(model)):
        by_score = [list(map(sql.number, each)) for each in block.T.tolist()]
        if columns.features[position].type == "category":
            yield [columns.by_level(position, coefficients, "0") for coefficients in by_score]
            continue
        # Tested before the division, as an overflow is an error in PostgreSQL.
        away = f"({sql.double(columns.alias(position))} - {sql.number(centre)})"
        reach, farthest = sql.number(min(FARTHEST * scale, PRESENT)), sql.number(FARTHEST)
        size = (
            f"CASE WHEN {away} > {reach} THEN {farthest} WHEN -{away} > {reach} THEN -{farthest} "
            f"ELSE COALESCE({away} / {sql.number(scale)}, 0) END"
        )
        yield [f"{size} * {coefficient}" for [coefficient] in by_score]
