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
from glocal.models.runtime import MAX_MODEL_BYTES
from glocal.training.contribution import Contribution
from glocal.wire import messages, topics
from glocal.wire.messages import (
    Health,
    Hello,
    Receipt,
    Release,
    Resync,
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
HEADER = b"GL\x01"

counts = st.integers(0, 2**53)
healths = st.builds(Health, st.just("1.0"), st.just(("trunk",)), counts, problem=st.text().map(as_text))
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


def random_contribution(method, rows, seed=0, sensors=None):
    random = np.random.default_rng(seed)
    masks = random.integers(1, 8, rows) if sensors is None else np.full(rows, sensors)
    working = masks[:, None] & [1, 2, 4] > 0
    values = random.uniform(*method.feature_range, (rows, 3, method.features_per_sensor))
    features = values.astype(method.wire_dtype).astype(np.float32) * working[..., None]
    label = random.integers(0, 2, rows).astype(np.int8)
    return Contribution(features, working, label, random.integers(method.min_count, 10**6, rows))


@st.composite
def damaged(draw, payload):
    at = draw(st.integers(0, min(len(payload) - 1, draw(st.sampled_from([100, len(payload)])))))
    return (
        payload[:at] + draw(st.binary(max_size=3)) + payload[at + draw(st.integers(0, 3) | st.just(10**6)) :]
    )


@given(requests)
def test_a_request_comes_back_as_it_was_sent(request):
    assert decode_request(encode(request)) == request


@given(st.sampled_from(list(METHODS.values())), st.integers(0, 20), st.integers(0, 99))
def test_a_contribution_comes_back_as_it_was_sent(method, rows, seed):
    sent = random_contribution(method, rows, seed)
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
        receipt = Receipt("P1", digest(payload), DEFAULT.feature_set, 0, None, None, refusal=as_text(error))
        assert verify(sign(receipt, KEY), KEY.public_key())[0] == receipt
    else:
        assert decode_request(encode(request)) == request


@settings(max_examples=300)
@given(damaged(pack_contribution(random_contribution(DEFAULT, 3), DEFAULT)))
def test_a_damaged_contribution_is_refused_or_still_sound(data):
    with suppress(InputError):
        received = unpack_contribution(data, DEFAULT)
        assert np.isfinite(received.features).all()
        assert pack_contribution(received, DEFAULT) == encode(messages.decode(data, messages.Vectors))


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
        ("label", -1, "neither freeze"),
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
    largest = pack_contribution(random_contribution(method, method.max_vectors, sensors=4), method)
    assert len(encode(Upload(2**53, largest))) <= limit
    assert len(unpack_contribution(largest, method)) == method.max_vectors
    larger = random_contribution(method, method.max_vectors + 1, sensors=4)
    with pytest.raises(InputError, match="the limit is"):
        unpack_contribution(pack_contribution(larger, method), method)


def test_the_largest_release_fits():
    model = bytes(MAX_MODEL_BYTES)
    kept, marks = RELEASE.kept * messages.MAX_KEPT, RELEASE.tombstones * messages.MAX_TOMBSTONES
    release = Release(2**53, RELEASE.version, hashlib.sha256(model).digest(), kept, marks)
    assert verify(sign(release, KEY, model), KEY.public_key())[0] == release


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
