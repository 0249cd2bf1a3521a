"""Running the Python examples of a page of the manual."""

import re
import shutil
from contextlib import chdir
from pathlib import Path

ROOT = Path(__file__).parents[1]


def run_examples(page, folder, replacements=()):
    """In order, in a folder that has a copy of `examples`."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    for written, used in replacements:
        text = text.replace(written, used)
    code = "".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    assert "assert " in code, "a page's examples must check their own results"
    shutil.copytree(ROOT / "examples", folder / "examples")
    with chdir(folder):
        exec(code, {})
