import shutil
import subprocess
import sys
from pathlib import Path

import engine.kernel

# In a process of its own, where no other test has compiled anything.
PROGRAM = """
import gc
from numba.core.dispatcher import Dispatcher
from engine.compiled import is_compiled
from engine.selection.experiment import run_experiment
from engine.selection.inspection import node_splits
from engine.selection.plans import Folds, Holdout
from engine.warmup import warm_up
from tests.engine.tables import CRITERIA, mixed_examples

def compiled():
    kernels = [each for each in gc.get_objects() if isinstance(each, Dispatcher) and each.signatures]
    return {(each.__name__, len(each.signatures)) for each in kernels}

warm_up()
warm = compiled()
for criterion in CRITERIA:
    examples = mixed_examples(1, 2500, criterion, weighted=True, n_classes=2)
    for algorithm, extra in [
        ("tree", {"ccp_alpha": "cv", "monotonic_cst": {"smooth": 1}}),
        ("random_forest", {"n_estimators": 3, "max_leaf_nodes": 9}),
        ("extra_trees", {"n_estimators": 3}),
    ]:
        params = {"criterion": criterion, "max_depth": 5, **extra}
        model = run_experiment(examples, algorithm, params, holdout=Holdout(), cv=Folds(2)).model
        node_splits(model, examples, Holdout(), 0, len(model.tree(0).n_children) - 1)
    boosting = {"max_iter": 2, "early_stopping": True, "monotonic_cst": {"smooth": 1}, "max_features": 0.5}
    run_experiment(examples, "gradient_boosting", boosting, holdout=Holdout(), cv=Folds(2))
print(is_compiled(), sorted(compiled() - warm))
"""


def test_warming_up_leaves_nothing_for_a_job_to_compile():
    root = Path(__file__).parents[2]
    result = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=root, capture_output=True, text=True, check=False
    )
    assert result.stdout.strip() == "True []", result.stderr


def test_a_kernel_is_compiled_again_when_a_constant_in_another_file_changes(tmp_path):
    package = tmp_path / "engine"
    package.mkdir()
    (package / "__init__.py").touch()
    shutil.copy(engine.kernel.__file__, package)
    (package / "passed_on.py").write_text("from engine.constants import STEP\n")
    (package / "loop.py").write_text(
        "from engine.kernel import kernel\nfrom engine.passed_on import STEP\n"
        "@kernel\ndef step():\n    return STEP\n"
    )
    answers = []
    for step in (1, 22):
        (package / "constants.py").write_text(f"STEP = {step}\n")
        command = [sys.executable, "-c", "from engine.loop import step; print(step())"]
        answers.append(int(subprocess.check_output(command, cwd=tmp_path)))
    assert answers == [1, 22]
