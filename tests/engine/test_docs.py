"""The examples on the pages about Python run as they stand."""

import pytest

from tests.pages import run_examples


@pytest.mark.parametrize("page", ["python.md", "scikit-learn.md"])
def test_a_page_runs_as_it_stands(page, tmp_path):
    run_examples(page, tmp_path)
