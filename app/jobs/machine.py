"""A worker's standing with the operating system: last for the processor, first to go when memory runs out."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

import psutil


def give_way() -> None:
    """Call in a worker that has warmed up. A sandbox may refuse, which costs only speed."""
    if sys.platform == "linux":
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
        # A thread that is merely nice keeps its core for milliseconds; an idle one leaves it at once.
        for thread in psutil.Process().threads():  # later ones inherit it
            with suppress(OSError):
                os.sched_setscheduler(thread.id, os.SCHED_IDLE, os.sched_param(0))
    elif sys.platform != "win32":
        os.nice(19)


def count_memory_kills() -> int:
    """How many processes Linux has killed for want of memory. Their own end shows only SIGKILL."""
    with suppress(OSError):
        if match := re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.MULTILINE):
            return int(match[1])
    return 0
