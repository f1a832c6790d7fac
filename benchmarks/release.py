"""The last release, taken from git, for benchmarks that run beside it."""

import compileall
import subprocess
from pathlib import Path

RELEASE = "0.1.0"
COMMIT = "e7fc524"
ROOTS = ("shared", "edge", "hub", "firmware_sim")


def release_environment(folder):
    """Unpack it there. Returns the environment variables with which Python runs it in place of this one."""
    here = Path(__file__).parents[1]
    archive = subprocess.check_output(["git", "archive", COMMIT], cwd=here)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    for root in ROOTS:
        for tree in (folder, here):
            compileall.compile_dir(tree / root, quiet=1)  # as pip leaves them
    return {"PYTHONPATH": ":".join(str(folder / root) for root in ROOTS)}
