"""What every test folder shares: the real tables, and repeatable property tests."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# The first call of a kernel compiles it, so no deadline can be fair.
settings.register_profile(
    "namu", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("namu")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real tables, which are not ours to redistribute. cases.json is beside it."""
    folder = os.environ.get("NAMU_TEST_DATA")
    if not folder:
        pytest.skip("set NAMU_TEST_DATA to the folder of real tables to run this test")
    return Path(folder).resolve(strict=True)
