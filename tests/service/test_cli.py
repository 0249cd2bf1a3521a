"""The `namu` command."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from click.testing import CliRunner

from app.cli import catalogue, main
from app.client import connection
from tests.service.server import IRIS, NAMU, environment, noise
from tests.service.stand_in import nobody, problem, scripted

ESCAPES = "\x1b]0;title\x07\x9b2J\u202e"


@pytest.fixture
def namu(api, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(connection, "FIRST_PAUSE_SECONDS", 0)

    def run(*words, status=0, input=None):
        variables = {"NAMU_URL": str(api.base_url), "NAMU_API_KEY": None}
        result = CliRunner().invoke(main, list(map(str, words)), input, variables, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


def document(result):
    return json.loads(result.stdout)


def on_a_terminal(api, *words):
    """The process, and the other end of its standard output and error."""
    screen, terminal = pty.openpty()
    variables = environment(NAMU_URL=str(api.base_url), TERM="xterm")
    process = subprocess.Popen([*NAMU, *map(str, words)], stdout=terminal, stderr=terminal, env=variables)
    os.close(terminal)
    return process, os.fdopen(screen, "rb", buffering=0)


def read_until(screen, wanted=None):
    shown = b""
    with suppress(OSError):  # which is how Linux tells that the other end has closed
        while not (wanted and wanted in shown) and (piece := screen.read(4096)):
            shown += piece
    return shown.decode(errors="replace")


def packages_loaded_by(*words):
    script = "import sys, app.cli; app.cli.main(standalone_mode=False); print(*sys.modules, file=sys.stderr)"
    command = [sys.executable, "-c", script, *words]
    result = subprocess.run(command, env=environment(), capture_output=True, text=True, check=True)
    return {name.partition(".")[0] for name in result.stderr.split()}


def test_a_command_loads_only_what_it_needs(api, iris_tree):
    heavy = {"pygments", "rich", "numpy", "polars", "pydantic", "fastapi", "sqlalchemy"}
    assert packages_loaded_by("--help") & {"click", "httpx", "engine", *heavy} == {"click"}
    predicting = packages_loaded_by("predict", iris_tree["id"], IRIS, "--url", str(api.base_url))
    assert predicting & {"httpx", *heavy} == {"httpx"}


def test_a_long_list_is_cut_for_people_and_whole_for_programs(api, namu, monkeypatch):
    newest = [api.upload("n\n1\n")["id"] for _ in range(3)][::-1]
    monkeypatch.setattr(catalogue, "ROWS_LISTED", 2)
    cut, asked = namu("list", "datasets"), namu("list", "datasets", "--limit", 3)
    assert re.findall("[0-9a-f]{32}", cut.stdout) == newest[:2]
    assert "newest 2" in cut.stderr
    assert (re.findall("[0-9a-f]{32}", asked.stdout), asked.stderr) == (newest, "")
    assert len(document(namu("list", "datasets", "--json"))) == api.count("datasets")


def test_a_test_size_of_none_holds_nothing_out(namu, iris):
    words = ["train", "--dataset", iris["id"], "-t", "species", "--test-size", "none", "--json"]
    assert document(namu(*words))["holdout"] is None


def test_every_flag_of_train_reaches_the_service(namu):
    flags = """-t species -n flags -a random_forest -p n_estimators=3 -p max_depth=None -p max_features=.5
        -p bootstrap=false -p criterion=entropy --ignore sepal_width --weight sepal_length --cv 3
        --class-name setosa=bristly --test-size 30 --test-seed 7 --no-stratify --type petal_width:category"""
    model = document(namu("train", "-", *flags.split(), "--json", input=IRIS.read_bytes()))
    params = {"n_estimators": 3, "max_depth": None, "max_features": 0.5, "bootstrap": False}
    assert model["params"].items() >= (params | {"criterion": "entropy"}).items()
    assert model["holdout"] == {"test_size": 30, "seed": 7, "stratify": False}
    assert [tuple(each.values()) for each in model["features"]] == [
        ("petal_length", "number"),
        ("petal_width", "category"),
    ]
    assert (model["weight"], model["cv"]["folds"]) == ("sepal_length", 3)
    assert (model["name"], model["class_names"]) == ("flags", {"setosa": "bristly"})


@pytest.mark.parametrize(
    ("flags", "n_candidates"),
    [
        ("-s max_depth=range:1:4 -s criterion=gini,entropy", 6),
        ("-s max_depth=range(1,3)", 2),
        ("-s max_depth=[1,null] -s min_samples_leaf=2", 2),
        ("-s ccp_alpha=loguniform:1e-3:.1 --draws 4 --seed 1", 4),
    ],
)
def test_a_search_space_in_flags(namu, iris, flags, n_candidates):
    words = ["search", "--dataset", iris["id"], "-t", "species", "--test-size", "0", *flags.split()]
    found = document(namu(*words, "--json"))
    assert (found["n_candidates"], found["model"]["holdout"]) == (n_candidates, None)


@pytest.mark.parametrize(
    ("target", "algorithm", "inside"),
    [
        ("species", "logistic", "petal_width, standardised"),
        ("species", "gradient_boosting", "all rows"),
        ("petal_width", "extra_trees", "all rows"),
    ],
)
def test_each_kind_of_model_is_shown(namu, iris, target, algorithm, inside):
    model = document(namu("train", "--dataset", iris["id"], "-t", target, "-a", algorithm, "--json"))
    shown = namu("show", model["id"]).stdout
    assert f"{model['metrics']['test']['accuracy' if target == 'species' else 'r2']:.4f}" in shown
    assert inside in shown


def test_only_the_answers_go_to_standard_output(namu, iris_tree):
    result = namu("predict", iris_tree["id"], IRIS)
    assert [line.split(",")[0] for line in result.stdout.splitlines()[:2]] == ["prediction", "setosa"]
    assert len(result.stdout.splitlines()) == 151
    assert re.fullmatch(r"Warning: Passed over 'species'.*\n", result.stderr)
    assert len(document(namu("predict", iris_tree["id"], IRIS, "--json"))["predictions"]) == 150


@pytest.mark.parametrize(
    ("words", "status", "advice"),
    [
        ("train absent.csv -t y", 1, "absent.csv: No such file"),
        ("train ~absent.csv -t y", 1, "No such file"),
        ("train iris.csv -t species -p max_depth=1 -p max_depth=2", 2, "twice"),
        ("train . -t y", 1, "Is a directory"),
        ("train iris.csv -t specis", 1, "'species'"),
        ("train iris.csv -t species -p max_depth=nan", 1, "not 'nan'"),
        ("train iris.csv -t species -p max_depth", 2, "NAME=VALUE"),
        ("train iris.csv -t species --type zip", 1, "COLUMN:TYPE"),
        ("search iris.csv -t species -s max_depth=1,2 --seed 1", 2, "--draws"),
        ("list -n nothing", 0, "No model is named 'nothing'"),
        ("train -t species", 2, "FILE or --dataset"),
        ("upload dates.csv", 1, "--day-first, --no-day-first"),
        ("show nothing", 1, "namu list"),
        ("predict {model} iris.csv -o ./iris.csv", 1, "is the input file"),
        ("predict {model} iris.csv -o absent/out.csv", 1, "absent/out.csv: No such file"),
        ("predict {model} absent.csv -o out.csv", 1, "absent.csv: No such file"),
        ("predict {model} dates.csv -o iris.csv", 1, "lacks"),
        ("export {model} model.pkl", 1, ".namu, .onnx"),
        ("import iris.csv", 1, "Error: "),
        ("delete {model}", 1, "--force"),
        ("cancel {model}", 1, "is ready"),
        ("list --url http://", 1, "address"),
    ],
)
def test_a_mistake_gets_advice_and_harms_no_file(namu, iris_tree, tmp_path, words, status, advice):
    files = {"iris.csv": IRIS.read_text(), "dates.csv": "day,n\n01/02/2024,1\n03/04/2024,2\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert advice in namu(*words.format(model=iris_tree["id"]).split(), status=status).output
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == files


def test_no_server_and_no_key_have_their_own_statuses(namu):
    with nobody() as url:
        result = namu("list", "--url", url, "--json", status=3)
    assert document(result)["error"]["code"] == "unreachable"
    assert url in result.stderr
    assert "namu serve" in result.stderr
    with scripted({"object": "list", "data": []}) as (url, _):
        assert "not as Namu" in namu("list", "--url", url, status=3).stderr
    with scripted(problem(401, "unauthorized")) as (url, _):
        assert "NAMU_API_KEY" in namu("list", "--url", url, status=4).stderr


def test_users_text_stays_text(api, namu, tmp_path):
    rows = [{f"[/x]{ESCAPES}": n, "[bold]y": f"[red]{ESCAPES}\n{n > 4}"} for n in range(10)]
    (tmp_path / "odd.json").write_text(json.dumps(rows))
    shown = namu("train", "odd.json", "-t", "[bold]y", "-n", "odd").output
    for words in ["show odd", "rules odd", "importance odd", "list -n odd", "upload odd.json"]:
        shown += namu(*words.split()).output
    for command in ["explain", "evaluate"]:
        shown += namu(command, "odd", "odd.json").output
    as_json = namu("show", "odd", "--json")
    assert document(as_json)["classes"][0] == rows[0]["[bold]y"]
    assert not set("\x1b\x07\x9b\u202e") & set(shown + as_json.output)
    assert r"[red]\x1b]0;title\x07\x9b2J\u202e\nTrue" in shown

    process, screen = on_a_terminal(api, "predict", "odd", tmp_path / "odd.json")
    with process, screen:
        shown = read_until(screen)
    assert r"\x1b]0;title" in shown
    assert "\x1b]0" not in shown


def test_a_terminal_shows_progress_and_ctrl_c_cancels_the_training(api):
    slow = ["-a", "random_forest", "-p", "n_estimators=5000", "-n", "interrupted"]
    process, screen = on_a_terminal(
        api, "train", "--dataset", api.upload(noise(20_000))["id"], "-t", "y", *slow
    )
    with process, screen:
        assert "Training" in read_until(screen, b"Training")
        process.send_signal(signal.SIGINT)
        assert "Interrupted. interrupted:1 was cancelled." in read_until(screen)
    assert process.returncode == 130
    assert api.get("/v1/models/interrupted:1").json()["status"] == "cancelled"
