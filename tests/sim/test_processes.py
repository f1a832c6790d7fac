import subprocess
import sys

import psutil
import pytest

from glocal.errors import GlocalError
from glocal_sim.processes import running, wait_until

PARENT = """
import sys, time
from pathlib import Path
from glocal_sim.processes import running

with running(["sh", "-c", "sleep 600 & echo started; wait"], Path(sys.argv[1]), stdout=sys.stdout):
    time.sleep(600)
"""


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_nothing_outlives_a_parent_that_is_killed(tmp_path):
    with subprocess.Popen([sys.executable, "-c", PARENT, tmp_path / "log"], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        family = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    assert len(family) == 3
    wait_until(lambda: all(map(has_ended, family)), "the family to end")


def test_waiting_on_a_dead_process_shows_its_last_words(tmp_path):
    log = tmp_path / "log"
    with running(["sh", "-c", "echo out of luck; exit 3"], log) as process:
        with pytest.raises(GlocalError, match=r"(?s)status 3.*out of luck"):
            wait_until(lambda: False, "a miracle", alive={process: log})
        assert process.returncode == 3
