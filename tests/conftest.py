import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.brokers"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data_dir():
    """The folder that holds the public data: daphnet/, pima/ and exports/."""
    if "GLOCAL_TEST_DATA" not in os.environ:
        pytest.skip("set GLOCAL_TEST_DATA to a folder with daphnet/, pima/ and exports/")
    return Path(os.environ["GLOCAL_TEST_DATA"]).resolve()
