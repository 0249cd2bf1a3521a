"""The tree as text, as SVG, and as DOT drawn by Graphviz."""

import numpy as np
import polars as pl
import pytest

from app.pictures.graphs import draw_graph
from engine.data.examples import Examples
from engine.explain.wording import Wording
from engine.export.dot import BITMAP_ROOM, tree_dot
from engine.export.layout import centres
from engine.export.svg import tree_svg
from engine.export.text import tree_text
from tests.engine.explained import MODELS, model_and_rows
from tests.engine.tables import trained
from tests.service.test_pictures import words_in


def wording_of(columns, target, task="classification", algorithm="tree"):
    return Wording(trained(Examples.from_frame(pl.DataFrame(columns), target, task), algorithm), "y")


@pytest.fixture(params=["svg", "dot"])
def drawn(request):
    def through_graphviz(wording, **options):
        return draw_graph("svg", tree_dot(wording, room=BITMAP_ROOM, **options))

    draw = tree_svg if request.param == "svg" else through_graphviz
    return lambda wording, **options: words_in(draw(wording, **options))


def test_a_tree_as_text():
    assert tree_text(wording_of({"x": [1, 2, 3, None]}, list("abcc"))).splitlines() == [
        "Counts of y: [a, b, c]",
        "all rows  (node 0; 4 samples; gini 0.625; [1, 1, 2]; c)",
        "├─ x <= 2.5  (node 1; 2 samples; gini 0.5; [1, 1, 0]; a)",
        "│  ├─ x <= 1.5 (or missing) → a  (node 3; 1 sample; gini 0; [1, 0, 0])",
        "│  └─ x > 1.5 → b  (node 4; 1 sample; gini 0; [0, 1, 0])",
        "└─ x > 2.5 (or missing) → c  (node 2; 2 samples; gini 0; [0, 0, 2])",
    ]


@pytest.mark.parametrize("name", [name for name in MODELS if "logistic" not in name])
def test_every_kind_of_tree_is_drawn_and_cut_visibly(drawn, name):
    wording = Wording(model_and_rows(name)[0])
    for words in (drawn(wording, max_depth=1), tree_text(wording, max_depth=1)):
        assert ("Cut at depth 1 of" in words, "more nodes" in words) == (True, True)
    n_nodes = wording.model.trees.tree_sizes[0]
    assert words_in(tree_svg(wording)).count(" sample") == n_nodes
    assert f"… {n_nodes - 1} more nodes" in drawn(wording, max_depth=0)


def test_nodes_keep_their_order_and_never_overlap():
    rng = np.random.default_rng(0)
    children, layers = {0: []}, [[0]]
    for _ in range(7):
        layers.append([])
        for node in layers[-2]:
            children[node] = [len(children) + each for each in range(rng.choice([0, 1, 2, 5]) if node else 3)]
            children |= {child: [] for child in children[node]}
            layers[-1] += children[node]
    reaches = {node: rng.uniform(1, 50, 2) for node in children}
    places = centres(children, reaches)
    assert len(places) > 100
    for layer in layers:
        sides = [0, *(places[node] + side for node in layer for side in reaches[node] * [-1, 1])]
        assert np.diff(sides).min() > -1e-9
    for node, below in children.items():
        assert not below or places[node] == pytest.approx((places[below[0]] + places[below[-1]]) / 2)


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        *(
            (name, name)
            for name in ('R&D <5> "in" dir\\', "&amp; &#65; &lt;", "\\N \\G \\n", "<b>악성</b>]]>")
        ),
        ("a\x00b\x1b[2J\nc\u202e", "a\\x00b\\x1b[2J\\nc\\u202e"),
    ],
)
def test_a_name_stays_text(drawn, name, shown):
    wording = wording_of({name: [1, 2]}, np.array([name, "other"], object))
    assert min(drawn(wording).count(shown), tree_text(wording).count(shown)) >= 3


def test_long_names_and_hundreds_of_levels_and_classes_make_a_small_picture(drawn):
    levels = [f"{'long ' * 9000}{row}" for row in range(300)]
    for algorithm in ("tree", "id3"):
        wording = wording_of({"n" * 50_000: levels}, np.array(levels, object), algorithm=algorithm)
        words = drawn(wording)
        assert ("nodes are shown" in words, max(map(len, words.splitlines())) < 100) == (True, True)


def test_values_are_shown_with_the_digits_that_tell_them_apart(drawn):
    words = drawn(wording_of({"x": [1, 2]}, [1e9, 1e9 + 0.25], "regression")).splitlines()
    assert {"1,000,000,000", "1,000,000,000.25"} <= set(words)
