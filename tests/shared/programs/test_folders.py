"""The service's lock, and files that are replaced whole."""

import pytest

from glocal.errors import StateError
from glocal.programs.folders import is_served, service_lock, write_atomically


def test_a_second_service_on_one_folder_is_refused(tmp_path):
    with service_lock(tmp_path):
        assert is_served(tmp_path)
        with pytest.raises(StateError, match="already served"), service_lock(tmp_path):
            pass
    assert not is_served(tmp_path)


def test_a_failed_write_names_the_target_and_leaves_no_partial_file(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(IsADirectoryError, match="taken'"):
        write_atomically(tmp_path / "taken", b"data")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]
