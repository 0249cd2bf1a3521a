"""A logistic model's terms, by name."""

from typing import Any

from engine.model.model import Linear, Model


def coefficients(model: Model) -> list[dict[str, Any]] | None:
    """`{class, intercept, terms: [{feature, level, coefficient}]}` for each class; None for trees.

    Two classes have one entry, the second class's log-odds. A number's coefficient is the change
    for one standard deviation; its term also gives the `mean` and `std` that standardise it.
    """
    linear = model.body
    if not isinstance(linear, Linear):
        return None
    terms: list[dict[str, Any]] = []
    for feature, mean, std in zip(model.features, linear.centre.tolist(), linear.scale.tolist(), strict=True):
        if feature.type == "category":
            terms += [{"feature": feature.name, "level": level} for level in feature.levels]
        else:
            terms.append({"feature": feature.name, "level": None, "mean": mean, "std": std})
    labels = (model.classes or ())[-len(linear.intercepts) :]
    return [
        {
            "class": label,
            "intercept": intercept,
            "terms": [{**term, "coefficient": value} for term, value in zip(terms, column, strict=True)],
        }
        for label, intercept, column in zip(
            labels, linear.intercepts.tolist(), linear.coefficients.T.tolist(), strict=True
        )
    ]
