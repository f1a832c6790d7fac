from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from glocal.errors import InputError
from glocal.wire.broker import PASSWORD_VARIABLE, parse_broker


@pytest.mark.parametrize(
    ("url", "meaning"),
    [
        ("mqtt://localhost", "mqtt://localhost:1883"),
        ("mqtt://[::1]:5/", "mqtt://[::1]:5"),
        ("MQTTS://Hub.invalid", "mqtts://hub.invalid:8883"),
    ],
)
def test_urls_are_read_with_their_default_ports(url, meaning):
    assert parse_broker(url).url == meaning


@pytest.mark.parametrize("host", ["hub.invalid", "192.0.2.1", "localhost.invalid", "127.0.0.1.invalid"])
def test_no_tls_is_refused_off_loopback(host):
    with pytest.raises(InputError, match="only on loopback"):
        parse_broker(f"mqtt://{host}")
    with pytest.raises(InputError, match="only on loopback"):
        replace(parse_broker("mqtt://localhost"), host=host)


@pytest.mark.parametrize(
    "url", ["", "localhost:1883", "http://localhost", "mqtt://localhost:99999", "mqtts://a..b", "mqtt://["]
)
def test_a_malformed_url_is_refused_with_an_example(url):
    with pytest.raises(InputError, match="mqtts://HOST:PORT"):
        parse_broker(url)


@pytest.mark.parametrize(
    "url", ["mqtts://me:sesame@localhost", "me:sesame@localhost", "mqtts://me:sesame/@h"]
)
def test_a_password_in_a_url_is_refused_and_not_repeated(url):
    with pytest.raises(InputError) as refusal:
        parse_broker(url)
    assert "sesame" not in str(refusal.value)


def test_a_password_from_the_environment_is_never_shown(monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, "sesame")
    broker = parse_broker("mqtts://me@localhost")
    assert (broker.username, broker.password) == ("me", "sesame")
    assert "sesame" not in repr(broker) + broker.url


@given(st.sampled_from(["", "mqtt://", "mqtts://"]), st.text())
def test_any_text_is_refused_or_means_one_address(scheme, rest):
    with suppress(InputError):
        broker = parse_broker(scheme + rest)
        assert parse_broker(broker.url).url == broker.url
