"""A model's features, classes and conditions in the user's own words."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from engine.data.columns import Feature, Label, iso_datetime
from engine.explain.conditions import Condition, Levels
from engine.explain.spelling import exact, level_words, visible
from engine.model.model import Model

_BRIEF_NAME, _BRIEF_LEVEL, _BRIEF_LEVELS = 48, 40, 6


def decoded(feature: Feature, value: float) -> Label | None:
    """An encoded value as JSON has it."""
    if math.isnan(value):
        return None
    if feature.type == "category":
        return feature.levels[int(value)]
    if feature.type == "datetime":
        return iso_datetime(value)
    return bool(value) if feature.type == "boolean" else float(value)


@dataclass(frozen=True)
class Wording:
    model: Model
    target: str = "prediction"
    class_names: Mapping[str, str] = field(default_factory=dict)  # by `str(label)`
    boolean_names: Mapping[str, tuple[Label, Label]] = field(default_factory=dict)  # false, true; by feature
    brief: bool = False  # for pictures: long names and lists are shortened, though never a threshold

    def name(self, text: str) -> str:
        return visible(text, _BRIEF_NAME if self.brief else None)

    def class_name(self, position: int) -> str:
        label = str((self.model.classes or ())[position])
        return self.name(self.class_names.get(label, label))

    def value(self, feature: Feature, value: float) -> str:
        """An encoded value that is not missing."""
        if feature.type == "category":
            return level_words(feature.levels[int(value)], _BRIEF_LEVEL if self.brief else None)
        if feature.type == "boolean":
            return self.name(str(self.boolean_names.get(feature.name, ("false", "true"))[int(value)]))
        return iso_datetime(value) if feature.type == "datetime" else exact(value)

    def score(self, tree_index: int) -> str:
        """What a boosted tree adds to."""
        boosting = self.model.boosting
        assert boosting
        if boosting.link == "logit":
            return f"log-odds of {self.class_name(1)}"
        if boosting.link == "softmax":
            return f"score of {self.class_name(tree_index % len(boosting.baseline))}"
        return f"log of {self.name(self.target)}" if boosting.link == "log" else self.name(self.target)

    def condition(self, condition: Condition) -> str:
        """True of just the values that it holds for, a level that the model never saw being missing."""
        name = self.name(self.model.features[condition.feature].name)
        test = self.test(condition)
        if test is None:
            return f"{name} is missing" if condition.missing else f"{name} has no such value"
        if not test:
            return f"{name} is anything" if condition.missing else f"{name} is not missing"
        return f"{test} (or missing)" if condition.missing else test

    def test(self, condition: Condition) -> str | None:
        """What it asks of a value that is present: "" if all pass, and None if none does."""
        feature = self.model.features[condition.feature]
        name = self.name(feature.name)
        if listing := self._listing(condition):
            codes, excluded = listing
            if not codes:
                return "" if excluded else None
            if len(codes) == 1:
                return f"{name} {'!=' if excluded else '='} {self.levels(feature, codes)}"
            return f"{name} {'not in' if excluded else 'in'} {{{self.levels(feature, codes)}}}"
        assert not isinstance(condition, Levels)
        low, high, at_most = condition.above, condition.at_most, "≤" if self.brief else "<="
        if low >= high:
            return None
        if high == math.inf:
            return "" if low == -math.inf else f"{name} > {self.value(feature, low)}"
        upper = f"{name} {at_most} {self.value(feature, high)}"
        return upper if low == -math.inf else f"{self.value(feature, low)} < {upper}"

    def levels(self, feature: Feature, codes: list[int]) -> str:
        shown = codes[: _BRIEF_LEVELS - 1] if self.brief and len(codes) > _BRIEF_LEVELS else codes
        rest = f", … {len(codes) - len(shown):,} more" if shown != codes else ""
        return ", ".join(self.value(feature, code) for code in shown) + rest

    def described(self, condition: Condition) -> dict[str, Any]:
        """For JSON: the text, and the same again for a program to test."""
        feature = self.model.features[condition.feature]
        fields: dict[str, Any] = {"feature": feature.name, "text": self.condition(condition)}
        if listing := self._listing(condition):
            codes, excluded = listing
            fields["not_in" if excluded else "in"] = [decoded(feature, code) for code in codes]
        elif self.test(condition) is None:
            fields["in"] = []
        else:
            assert not isinstance(condition, Levels)
            ends = {"above": condition.above, "at_most": condition.at_most}
            fields |= {end: decoded(feature, value) for end, value in ends.items() if math.isfinite(value)}
        return fields | {"missing": condition.missing}

    def _listing(self, condition: Condition) -> tuple[list[int], bool] | None:
        """For categories and booleans: the codes to name, and whether they are those that fail."""
        feature = self.model.features[condition.feature]
        if isinstance(condition, Levels):
            n_levels = len(feature.levels)
            passing = n_levels - len(condition.codes) if condition.missing else len(condition.codes)
            # Naming the levels that pass reads better, unless they are many and most.
            excluded = passing == n_levels or passing > max(_BRIEF_LEVELS, n_levels // 2)
            same = excluded == condition.missing
            return sorted(condition.codes if same else set(range(n_levels)) - condition.codes), excluded
        if feature.type == "boolean":
            codes = [code for code in (0, 1) if condition.holds(code)]
            return ([], True) if len(codes) == 2 else (codes, False)
        return None
