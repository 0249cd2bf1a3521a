"""Each way of installing the last commit gives a working service.

Slow, and needs PyPI, so it runs only by `make check-install`.
"""

import subprocess
import sys

import pytest

from tests.service.server import FLOWER, IRIS, ROOT, serving

UV = (sys.executable, "-m", "uv", "--quiet")


def run(*command):
    subprocess.run(command, check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_in_a_clean_environment_trains_and_predicts(tmp_path, source):
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run("git", "clone", "--quiet", ROOT, tmp_path / "clone")
        run(*UV, "build", "--out-dir", tmp_path, tmp_path / "clone")
        (requirement,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    run(tmp_path / "venv/bin/pip", "install", "--quiet", requirement)

    with serving(tmp_path, command=[tmp_path / "venv/bin/namu"], PYTHONPATH="") as server:
        assert "Compiling" in server.log.read_text()
        model = server.api.train(server.api.upload(IRIS), "species")
        assert server.api.predict(model, [FLOWER])["predictions"] == ["setosa"]
        assert server.api.post("/datasets/example").status_code == 303
        assert server.api.get(f"/v1/models/{model['id']}/tree?format=png").content.startswith(b"\x89PNG")
