"""What the OpenAPI examples send: a few of Fisher's irises (see examples/README.md)."""

_COLUMNS = ("sepal_length", "sepal_width", "petal_length", "petal_width")
_FLOWERS = {
    "setosa": [
        (5.1, 3.5, 1.4, 0.2),
        (4.9, 3.0, 1.4, 0.2),
        (4.7, 3.2, 1.3, 0.2),
        (4.6, 3.1, 1.5, 0.2),
        (5.0, 3.6, 1.4, 0.2),
        (5.4, 3.9, 1.7, 0.4),
        (4.6, 3.4, 1.4, 0.3),
        (5.0, 3.4, 1.5, 0.2),
    ],
    "versicolor": [
        (7.0, 3.2, 4.7, 1.4),
        (6.4, 3.2, 4.5, 1.5),
        (6.9, 3.1, 4.9, 1.5),
        (5.5, 2.3, 4.0, 1.3),
        (6.5, 2.8, 4.6, 1.5),
        (5.7, 2.8, 4.5, 1.3),
        (6.3, 3.3, 4.7, 1.6),
        (4.9, 2.4, 3.3, 1.0),
    ],
    "virginica": [
        (6.3, 3.3, 6.0, 2.5),
        (5.8, 2.7, 5.1, 1.9),
        (7.1, 3.0, 5.9, 2.1),
        (6.3, 2.9, 5.6, 1.8),
        (6.5, 3.0, 5.8, 2.2),
        (7.6, 3.0, 6.6, 2.1),
        (4.9, 2.5, 4.5, 1.7),
        (7.3, 2.9, 6.3, 1.8),
    ],
}

LABELLED_ROWS = [
    dict(zip(_COLUMNS, flower, strict=True), species=species)
    for species, flowers in _FLOWERS.items()
    for flower in flowers
]
UNLABELLED_ROWS = [dict(zip(_COLUMNS, flowers[0], strict=True)) for flowers in _FLOWERS.values()]
IRIS_REQUEST = {"name": "iris", "dataset_id": "iris", "target": "species"}
