"""Every example in the README and under docs/ that calls a service, run in order against a new one.

A `text` block right after an example holds lines that the example must print, in that order.
"""

import contextlib
import io
import os
import re
import shlex
import subprocess
import textwrap
from dataclasses import dataclass

import pytest

from app.client import Client
from tests.service.server import NAMU, ROOT, environment, serving

# The README comes first, since other pages use the model that it trains.
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^ *```(\w+)\n(.*?)^ *```\n(?:\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)
ADDRESS = re.compile(r"(?:localhost|127\.0\.0\.1):8000\b")
CALL = re.compile(r"(^|[|;&(] *)(curl |namu (?!serve|worker|backup|key))", re.MULTILINE)
# These would start, install or change something outside the test, or call some other server.
FORBIDDEN = re.compile(
    r"^ *(\w+=\S+ )*(make|docker|pip|namu (serve|worker|backup|key))\b|https?://(?!127\.0\.0\.1:\d)",
    re.MULTILINE,
)
# MLServer's codec is not among the test dependencies, so the fragment that shows it is not run.
NOT_INSTALLED = "PandasCodec"
# What a page means by a file of the reader's own.
READERS_FILE = "tag,sepal_length,sepal_width,petal_length,petal_width\n007,5.1,3.5,1.4,0.2\n"
SHELL = f"""set -eo pipefail
curl() {{ command curl --disable --silent --show-error --fail-with-body "$@"; }}
namu() {{ {shlex.join(NAMU)} "$@"; }}
"""


@dataclass
class Example:
    language: str
    code: str
    prints: str


def examples_of(page):
    """A page's Python blocks share their variables, so all of them run if one calls the service."""
    blocks = [Example(*found) for found in BLOCK.findall(page.read_text(encoding="utf-8"))]
    blocks = [block for block in blocks if NOT_INSTALLED not in block.code]
    python = "".join(block.code for block in blocks if block.language == "python")
    runs_python = "app.client" in python or ADDRESS.search(python)
    return [
        block
        for block in blocks
        if (block.language == "python" and runs_python)
        or (block.language == "sh" and CALL.search(block.code))
    ]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("examples"), NAMU_JOB_WORKERS="1") as server:
        yield server.api.base_url.netloc.decode()


@pytest.fixture
def run(address, tmp_path, monkeypatch):
    """Runs an example in a scratch folder that looks like a clone, and gives what it printed."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "flowers.csv").write_text(READERS_FILE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("NAMU_URL", f"http://{address}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    monkeypatch.delenv("NAMU_API_KEY", raising=False)
    names = {}

    def run(example):
        code = ADDRESS.sub(address, textwrap.dedent(example.code))
        assert not FORBIDDEN.search(code), f"Put that in a block of its own, and call localhost:8000:\n{code}"
        if example.language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(code, names)
            return printed.getvalue()
        variables = environment(NAMU_URL=os.environ["NAMU_URL"], PYTHONUTF8="1")
        done = subprocess.run(["bash", "-c", SHELL + code], env=variables, capture_output=True, input=b"")
        printed = (done.stdout + done.stderr).decode(errors="replace")
        assert done.returncode == 0, f"{code}\n{printed}"
        return printed

    yield run
    for value in names.values():
        if isinstance(value, Client):
            value.close()


@pytest.mark.filterwarnings("ignore::app.client.NamuWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if examples_of(page)], ids=lambda page: page.name)
def test_a_pages_examples_run_and_print_what_it_shows(run, page):
    for example in examples_of(page):
        printed = run(example)
        lines = iter(printed.splitlines())
        for line in filter(None, example.prints.splitlines()):
            assert line in lines, f"{example.code}\ndid not print {line!r} in its place, but:\n{printed}"


@pytest.mark.parametrize(
    "code", ["curl localhost:8000/v1/models/absent | cat", "namu show absent\ntrue"], ids=["curl", "namu"]
)
def test_a_refused_example_fails(run, code):
    assert CALL.search(code)
    with pytest.raises(AssertionError, match=r"(?s)absent.*(404|No model answers)"):
        run(Example("sh", code, ""))
