"""A certificate authority for one fleet. It works on PEM text and touches no file."""

import ipaddress
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

AUTHORITY_LIFE = timedelta(days=30 * 365)
CERTIFICATE_LIFE = timedelta(days=5 * 365)

BACKDATED = datetime(1970, 1, 1, tzinfo=UTC)
"""A Raspberry Pi has no clock battery, and must connect however far behind it boots."""


@dataclass(frozen=True)
class Identity:
    """A certificate and its private key."""

    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    @classmethod
    def from_pem(cls, pem: bytes) -> Self:
        key = serialization.load_pem_private_key(pem, password=None)
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise ValueError("not an elliptic-curve key")
        return cls(x509.load_pem_x509_certificate(pem), key)

    def public_pem(self) -> bytes:
        return self.certificate.public_bytes(serialization.Encoding.PEM)

    def private_pem(self) -> bytes:
        return self.public_pem() + self.key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )


def new_authority() -> Identity:
    key = ec.generate_private_key(ec.SECP256R1())
    name = "Glocal fleet authority"
    builder = _builder(name, key, AUTHORITY_LIFE, is_authority=True).issuer_name(_subject(name))
    return Identity(builder.sign(key, hashes.SHA256()), key)


def issue_client(authority: Identity, name: str) -> Identity:
    """Mosquitto takes the common name for the user name. The holder cannot pose as the broker."""
    return _issue(authority, name, [x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])])


def issue_broker(authority: Identity, hosts: Iterable[str]) -> Identity:
    usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
    return _issue(authority, "glocal.broker", [usage, x509.SubjectAlternativeName(map(_host_name, hosts))])


def revocation_list(authority: Identity, serials: Iterable[int]) -> bytes:
    """A list that lasts as long as the authority, because an expired one locks out every device."""
    builder = x509.CertificateRevocationListBuilder(
        issuer_name=authority.certificate.subject,
        last_update=BACKDATED,
        next_update=authority.certificate.not_valid_after_utc,
        revoked_certificates=[
            x509.RevokedCertificateBuilder(serial, BACKDATED).build() for serial in serials
        ],
    )
    return builder.sign(authority.key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def _issue(authority: Identity, name: str, extensions: Iterable[x509.ExtensionType]) -> Identity:
    key = ec.generate_private_key(ec.SECP256R1())
    builder = _builder(name, key, CERTIFICATE_LIFE, is_authority=False)
    issuer_key = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.key.public_key())
    for extension in (issuer_key, *extensions):
        builder = builder.add_extension(extension, critical=False)
    builder = builder.issuer_name(authority.certificate.subject)
    return Identity(builder.sign(authority.key, hashes.SHA256()), key)


def _builder(
    name: str, key: ec.EllipticCurvePrivateKey, life: timedelta, is_authority: bool
) -> x509.CertificateBuilder:
    """With the extensions that Python 3.13's strict verification asks for."""
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(_subject(name))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(BACKDATED)
        .not_valid_after(datetime.now(UTC) + life)
        .add_extension(x509.BasicConstraints(is_authority, 0 if is_authority else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _subject(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _host_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())
