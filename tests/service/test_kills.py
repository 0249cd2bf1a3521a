"""A short run of benchmarks/kills.py, and proof that its checks can fail."""

import pytest

from benchmarks.kills import survive_kills
from benchmarks.ledger import Ledger
from tests.databases import database_url


def test_kills_lose_no_acknowledged_write_and_leave_no_job_stuck(tmp_path):
    counts = survive_kills(tmp_path, n_kills=4, seed=0, database_url=database_url(tmp_path))
    assert counts["server kills"] == counts["worker kills"] == 2
    assert counts["uploads"] and counts["alias moves"]


def test_the_ledger_notices_a_lost_write(api):
    with pytest.raises(AssertionError, match="Lost datasets"):
        Ledger(datasets={"0" * 32}).check_writes(api)
