import os
import signal
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.brokers"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Tests run side by side, and start programs that do too. Idle BLAS threads would spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.hookimpl(trylast=True, wrapper=True)
def pytest_terminal_summary(terminalreporter, config):
    """End by saying what did not run, and how to run it."""
    result = yield
    reasons = Counter(
        report.longrepr[2].removeprefix("Skipped: ") for report in terminalreporter.stats.get("skipped", [])
    )
    lines = [f"{count} skipped: {reason}" for reason, count in reasons.most_common()]
    if config.getoption("markexpr") == "not slow":
        lines.append("The slow tests: run `make test-slow`.")
    if lines:
        terminalreporter.section("not run")
        terminalreporter.write_line("\n".join(lines))
    return result


@pytest.fixture(scope="session")
def data_dir():
    """The folder that holds the public data: daphnet/, pima/ and exports/."""
    if "GLOCAL_TEST_DATA" not in os.environ:
        pytest.skip("set GLOCAL_TEST_DATA to a folder with daphnet/, pima/ and exports/")
    return Path(os.environ["GLOCAL_TEST_DATA"]).resolve()
