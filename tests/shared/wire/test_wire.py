import hashlib
from contextlib import suppress
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given, settings
from hypothesis import strategies as st

from glocal.errors import InputError
from glocal.methods import DEFAULT, METHODS
from glocal.methods.contribution import Contribution
from glocal.models.runtime import MAX_MODEL_BYTES
from glocal.signals.sensors import SENSORS
from glocal.wire import messages, topics
from glocal.wire.messages import (
    Attachment,
    Health,
    Hello,
    NamedModel,
    Participation,
    Receipt,
    Release,
    Resync,
    SensorHealth,
    Upload,
    Withdraw,
    as_text,
    decode_request,
    digest,
    encode,
)
from glocal.wire.signing import hub_key_pem, read_hub_key, sign, verify
from glocal.wire.vectors import pack_contribution, unpack_contribution

KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))
HEADER = b"GL\x02"

counts = st.integers(0, 2**53)
healths = st.builds(
    Health,
    st.just("1.0"),
    st.just((SensorHealth("trunk", "working"),)),
    counts,
    problem=st.text().map(as_text),
)
requests = st.one_of(
    st.builds(Hello, healths),
    st.builds(Upload, counts, st.binary()),
    st.builds(Resync, st.none() | st.binary()),
    st.builds(Withdraw),
)
anything = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(st.text(), inner, max_size=3),
)


def random_contribution(method, rows, seed=0, sensors=3):
    random = np.random.default_rng(seed)
    working = random.integers(1, 2**sensors, rows)[:, None] & 2 ** np.arange(sensors) > 0
    values = random.uniform(*method.feature_range, (rows, sensors, method.features_per_sensor))
    features = values.astype(method.wire_dtype).astype(np.float32) * working[..., None]
    label, count = random.integers(0, 3, rows).astype(np.int8), random.integers(method.min_count, 10**6, rows)
    names = tuple(random.choice(SENSORS, sensors, replace=False).tolist())
    return Contribution(features, working, label, count, sensors=names)


@st.composite
def damaged(draw, payload):
    at = draw(st.integers(0, min(len(payload) - 1, draw(st.sampled_from([100, len(payload)])))))
    return (
        payload[:at] + draw(st.binary(max_size=3)) + payload[at + draw(st.integers(0, 3) | st.just(10**6)) :]
    )


@given(requests)
def test_a_request_comes_back_as_it_was_sent(request):
    assert decode_request(encode(request)) == request


@given(st.sampled_from(list(METHODS.values())), st.integers(0, 20), st.integers(0, 99), st.integers(1, 8))
def test_a_contribution_comes_back_as_it_was_sent(method, rows, seed, sensors):
    sent = random_contribution(method, rows, seed, sensors)
    received = unpack_contribution(pack_contribution(sent, method), method)
    for name, column in vars(sent).items():
        np.testing.assert_array_equal(getattr(received, name), column, strict=True)


@settings(max_examples=300)
@given(
    st.binary().map(HEADER.__add__)
    | requests.map(encode).flatmap(damaged)
    | st.tuples(st.sampled_from(["hello", "upload", "resync", "withdraw"]), anything, anything).map(
        lambda fields: HEADER + msgspec.msgpack.encode(fields)
    )
)
def test_any_bytes_are_a_request_or_a_refusal_that_can_be_sent_back(payload):
    try:
        request = decode_request(payload)
    except InputError as error:
        receipt = Receipt(
            "P1", digest(payload), DEFAULT.feature_set, 0, None, None, False, as_text(error), Participation()
        )
        assert verify(sign(receipt, KEY), KEY.public_key())[0] == receipt
    else:
        assert decode_request(encode(request)) == request


UPLOAD = pack_contribution(random_contribution(DEFAULT, 3), DEFAULT)


@settings(max_examples=300)
@given(damaged(UPLOAD))
def test_a_damaged_contribution_is_refused_or_still_the_same(data):
    with suppress(InputError):
        assert pack_contribution(unpack_contribution(data, DEFAULT), DEFAULT) == UPLOAD


RELEASE = Release(7, "0123456789ab", hashlib.sha256(b"model").digest(), ("0123456789ab",), (bytes(8),))


@settings(max_examples=300)
@given(damaged(sign(RELEASE, KEY, b"model")))
def test_no_damage_to_a_release_goes_unnoticed(payload):
    with suppress(InputError):
        release, signed = verify(payload, KEY.public_key())
        assert release == RELEASE
        assert signed.model in (b"model", b"")


@pytest.mark.parametrize(
    ("column", "value", "reason"),
    [
        ("features", np.nan, "not finite"),
        ("features", np.inf, "not finite"),
        ("features", DEFAULT.feature_range[1] * 2, "outside"),
        ("label", -1, "unknown label"),
        ("count", DEFAULT.min_count - 1, "fewer than"),
        ("working", False, "no sensor"),
    ],
)
def test_an_impossible_vector_is_refused_with_its_reason(column, value, reason):
    contribution = random_contribution(DEFAULT, 5)
    changed = getattr(contribution, column).copy()
    changed[2] = value
    with pytest.raises(InputError, match=reason):
        unpack_contribution(pack_contribution(replace(contribution, **{column: changed}), DEFAULT), DEFAULT)


@pytest.mark.parametrize(("name", "limit"), [("default", 16_000), ("paper", messages.MAX_MESSAGE_BYTES)])
def test_the_largest_upload_fits_and_a_larger_one_is_refused(name, limit):
    method = METHODS[name]
    largest = pack_contribution(random_contribution(method, method.max_vectors, sensors=1), method)
    assert len(encode(Upload(2**53, largest))) <= limit
    assert len(unpack_contribution(largest, method)) == method.max_vectors
    larger = random_contribution(method, method.max_vectors + 1, sensors=1)
    with pytest.raises(InputError, match="the limit is"):
        unpack_contribution(pack_contribution(larger, method), method)


def test_the_largest_release_fits_and_so_does_the_largest_model():
    kept, marks = RELEASE.kept * messages.MAX_KEPT, RELEASE.tombstones * messages.MAX_TOMBSTONES
    site = NamedModel("\N{HOSPITAL}" * messages.MAX_SITE_NAME, RELEASE.version, RELEASE.model_sha256)
    release = Release(2**53, *("0" * 12, bytes(32), kept, marks), (site,) * messages.MAX_SITES, True, 2**53)
    assert verify(sign(release, KEY), KEY.public_key())[0] == release
    model = bytes(MAX_MODEL_BYTES)
    assert (
        verify(sign(Attachment(hashlib.sha256(model).digest()), KEY, model), KEY.public_key())[1].model
        == model
    )


@pytest.mark.parametrize("opening", [b"", b"\x93\xa5hello", b"\x99\xa8withdraw\xc4\x10" + bytes(16)])
@pytest.mark.parametrize("filling", [b"\x91", b"\x81\xa1a", b"\xdd\xff\xff\xff\xff"])
def test_deep_nesting_and_huge_claimed_lengths_are_refused(opening, filling):
    with pytest.raises(InputError, match="malformed"):
        decode_request(HEADER + opening + filling * 11_000)


def test_text_cannot_carry_a_terminals_control_codes():
    with pytest.raises(InputError, match="malformed"):
        decode_request(encode(Hello(Health("1.0", (), 0, problem="\x1b[2J"))))


@pytest.mark.parametrize("name", ["", "+", "#", "a/b", "..", "-a", "a\n", "é", "a" * 65])
def test_a_name_that_is_unsafe_in_a_topic_or_a_path_is_no_sender(name):
    assert topics.sender(topics.up(name)) is None
    with pytest.raises(InputError, match="cannot name"):
        topics.check_name(name)


def test_only_a_gateways_own_topic_names_it():
    assert [topics.sender(topic) for topic in (topics.up("P1"), topics.down("P1"), "P1")] == [
        "P1",
        None,
        None,
    ]


def test_a_key_file_is_read_as_editors_save_it_and_a_wrong_one_is_named(tmp_path):
    path = tmp_path / "hub.pub"
    with pytest.raises(InputError, match="does not exist"):
        read_hub_key(path)
    path.write_bytes(b"\xef\xbb\xbf" + hub_key_pem(KEY.public_key()).replace(b"\n", b"\r\n"))
    assert read_hub_key(path) == KEY.public_key()
    path.write_bytes(b"no key")
    with pytest.raises(InputError, match=r"hub\.pub is not a hub's public key"):
        read_hub_key(path)
