import pytest
from hypothesis import given
from hypothesis import strategies as st

from glocal.errors import InputError
from glocal.wire.bundle import MAX_BUNDLE_BYTES, BundleFile, read_bundle
from tests.fleets import Fleet


@pytest.fixture
def path(tmp_path):
    fleet = Fleet.init(tmp_path / "hub")
    fleet.enroll("A")
    return fleet.bundle_path("A")


def test_a_bundle_that_passed_through_a_windows_editor_still_works(path):
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert read_bundle(path).name == "A"


def test_no_truncated_bundle_is_accepted(path):
    whole = path.read_bytes()
    for size in range(0, len(whole) - 1, 7):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match="not a whole Glocal bundle"):
            read_bundle(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.replace(b"format = 1", b"format = 2\nnew = true"), "Upgrade"),
        (lambda data: data.replace(b"PRIVATE KEY-----\nM", b"PRIVATE KEY-----\nA"), "its key"),
        (lambda data: data.replace(b"mqtts://127.0.0.1", b"mqtt://hub.invalid"), "only on loopback"),
        (lambda data: data + b"#" * MAX_BUNDLE_BYTES, "not a bundle"),
        (lambda data: b"format = " + b"[" * 100_000, "its text"),
        (lambda data: b"\xff\x00", "its text"),
    ],
)
def test_a_damaged_bundle_is_refused_with_its_cause(path, change, message):
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        read_bundle(path)


def test_a_bundle_that_everyone_can_read_is_refused(path):
    path.chmod(0o644)
    with pytest.raises(InputError, match="chmod 600"):
        read_bundle(path)


def test_a_missing_bundle_says_where_bundles_come_from(tmp_path):
    with pytest.raises(InputError, match="glocal-hub enroll"):
        read_bundle(tmp_path / "none")


@given(password=st.text(min_size=1).filter(str.isprintable))
def test_any_printable_password_comes_back(tmp_path_factory, password):
    path = tmp_path_factory.getbasetemp() / "password.bundle"
    path.touch(0o600)
    fields = BundleFile(
        name="A", broker="mqtt://localhost", hub_key=bytes(32), username="A", password=password
    )
    path.write_bytes(fields.to_bytes())
    assert read_bundle(path).broker.password == password
