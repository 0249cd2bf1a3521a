import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_python_page_runs_as_it_stands(monkeypatch):
    monkeypatch.chdir(ROOT)
    [code] = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(encoding="utf-8"), re.DOTALL
    )
    names = {}
    exec(code, names)
    assert names["found"].best_score > 0.9
