"""The tree and the charts, as text and as pictures."""

import asyncio
import io
import multiprocessing
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from PIL import Image

from app.errors import ServiceError
from app.pictures.graphs import draw_graph
from app.pictures.studio import Studio
from tests.service.server import ROOT
from tests.service.test_explanations import MIXED


def fetch(api, model, path, **query):
    reply = api.get(f"/v1/models/{model['id']}/{path}", params=query)
    assert reply.status_code == 200, reply.text
    return reply


def words_in(svg):
    texts = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    return "\n".join("".join(text.itertext()) for text in texts).replace("\xa0", " ")


def test_the_drawing_has_the_ids_of_the_json_tree(api, iris):
    forest = api.train(iris, "species", algorithm="random_forest", class_names={"setosa": "Bristle"})
    nodes = api.read(forest, "/tree", index=7)["nodes"]
    reply = fetch(api, forest, "tree", format="svg", index=7)
    ids = {element.get("id") for element in ElementTree.fromstring(reply.content).iter()}
    assert {each for each in ids if each and each.startswith(("node-", "edge-"))} == {
        f"{kind}-{node['id']}" for node in nodes for kind in ("node", "edge")
    } - {"edge-0"}
    assert reply.headers["content-type"] == "image/svg+xml"
    words = words_in(reply.content)
    assert all(each in words for each in ("Bristle", "Tree 7 of 100", "or missing", "gini"))
    assert "setosa" not in words


@pytest.mark.parametrize(
    "path",
    [
        "tree?max_depth=2",
        "importance?method=permutation",
        "partial-dependence?feature=day",
        "partial-dependence?feature=open",
        "partial-dependence?feature=size",
    ],
)
def test_every_picture_comes_as_png(api, path):
    model = api.train(api.upload(MIXED), "y")
    reply = api.get(f"/v1/models/{model['id']}/{path}&format=png")
    assert reply.headers["content-type"] == "image/png", reply.text
    image = Image.open(io.BytesIO(reply.content))
    assert (image.format, min(image.size) > 200, len(image.getcolors(2**20)) > 50) == ("PNG", True, True)


def test_names_stay_text_in_the_charts(api):
    name, level = "_<b>값 $1 $\\x &amp;", "</text>$\x01$"
    model = api.train(api.upload(f"{name},y\n{level},a\n{level},_b\nz,<c>\nz,<c>\n"), "y", holdout=None)
    assert name in words_in(fetch(api, model, "importance", format="svg").content)
    words = words_in(fetch(api, model, "partial-dependence", feature=name, format="svg").content)
    assert all(each in words for each in (name, "</text>$\\x01$", "_b", "<c>"))


@pytest.mark.parametrize("ends", [("-1.7e+308", "1.7e+308"), ("2020-01-01", "9999-12-31")])
def test_values_that_no_axis_can_hold_are_drawn_by_name(api, ends):
    model = api.train(api.upload("x,y\n{},a\n{},b\n".format(*ends)), "y", holdout=None)
    words = words_in(fetch(api, model, "partial-dependence", feature="x", format="svg").content)
    assert set(ends) <= set(words.splitlines())


def test_the_server_loads_neither_drawing_library():
    program = "import sys, app.application; print({'matplotlib', 'pygraphviz'} & set(sys.modules))"
    result = subprocess.run(
        [sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True, check=True
    )
    assert result.stdout == "set()\n"


def test_graphviz_prints_nothing_into_the_log(capfd):
    assert draw_graph("png", "digraph { a [shape=unheard_of] }").startswith(b"\x89PNG")
    os.write(2, b"the log")
    assert capfd.readouterr().err == "the log"


def test_drawing_goes_on_after_a_failure_or_a_death():
    studio, before = Studio(), set(multiprocessing.active_children())

    def kill_it():
        (process,) = set(multiprocessing.active_children()) - before
        process.kill()
        process.join()

    with pytest.raises(ServiceError, match="could not be drawn"):
        asyncio.run(studio.draw("builtins:bytes", "svg", "no such encoding"))
    kill_it()
    assert asyncio.run(studio.draw("builtins:bytes", "svg", "ascii")) == b"svg"
    kill_it()
