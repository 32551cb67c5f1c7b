"""The proxy's certificate authority: made for one process, or kept in a folder."""

import base64
import hashlib
import ipaddress
import logging
import os
import secrets
import sys
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_pem_private_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from sse_chaos.server.settings import SetupError
from sse_chaos.server.transport.hosts import address_of

CERTIFICATE_FILE = "ca.pem"
KEY_FILE = "ca-key.pem"  # holds the certificate too, so that the pair appears in one step

_LIFE = timedelta(days=365)
_KEPT_LIFE = timedelta(days=30)
_DAY = timedelta(days=1)
_LOOPBACK = (ipaddress.ip_network("127.0.0.0/8"), ipaddress.ip_network("::1/128"))
_CRITICAL = (x509.BasicConstraints, x509.KeyUsage, x509.NameConstraints)

_logger = logging.getLogger("sse_chaos.tls")


class Authority:
    """Signs a certificate for each host that the proxy answers as."""

    def __init__(self, key: ec.EllipticCurvePrivateKey, certificate: x509.Certificate) -> None:
        self.key = key
        self.certificate = certificate
        self._leaf_key = _new_key()
        self.pem = certificate.public_bytes(Encoding.PEM)
        # The SHA-256 of its public key, in base64.
        spki = key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        self.spki_hash = base64.b64encode(hashlib.sha256(spki).digest()).decode()

    @classmethod
    def new(cls, life: timedelta = _LIFE, only_for: Iterable[str] | None = None) -> Self:
        """`only_for` limits it to loopback, and to those hosts and the names under them."""
        key, now, limits = _new_key(), datetime.now(UTC), []
        if only_for is not None:
            subtrees = [*map(x509.IPAddress, _LOOPBACK), *map(_subtree, dict.fromkeys(only_for))]
            limits = [x509.NameConstraints(subtrees, None)]
        # Clients look an issuer up by its name, and may trust several of ours.
        name = f"sse-chaos test CA {secrets.token_hex(4)}"
        return cls(key, _certify(name, key, (now - _DAY, now + life), limits))

    @classmethod
    def kept_in(cls, folder: Path, hosts: Sequence[str]) -> Self:
        """The folder's authority, which is made if there is none. Raises SetupError."""
        try:
            authority = cls._open(folder, hosts)
        except OSError as error:
            raise SetupError(f"cannot use --ca-dir {folder}: {error.strerror}") from None
        if missing := [host for host in hosts if not authority.covers(host)]:
            raise SetupError(
                f"the CA in {folder} is limited to the hosts that it was made for, and {missing[0]}"
                " is not one; give another --ca-dir, or empty this one and trust the new CA"
            )
        return authority

    @classmethod
    def _open(cls, folder: Path, hosts: Sequence[str]) -> Self:
        key_file, public_file = folder / KEY_FILE, folder / CERTIFICATE_FILE
        folder.mkdir(parents=True, exist_ok=True)
        if public_file.exists() and not key_file.exists():
            raise SetupError(f"--ca-dir {folder} has a {CERTIFICATE_FILE} but no {KEY_FILE}")
        if not key_file.exists():
            # Of several proxies that start at once, the first one's is used by all.
            _save(key_file, cls.new(_KEPT_LIFE, hosts).private_pem(), 0o600, replace=False)
        authority = cls._read(key_file)
        if authority.certificate.not_valid_after_utc < datetime.now(UTC) + _DAY:
            _save(key_file, cls.new(_KEPT_LIFE, hosts).private_pem(), 0o600)
            authority = cls._read(key_file)
            _logger.warning("the CA in %s had run out; trust the new %s", folder, public_file)
        if not public_file.exists() or public_file.read_bytes() != authority.pem:
            _save(public_file, authority.pem, 0o644)
        return authority

    @classmethod
    def _read(cls, path: Path) -> Self:
        text = path.read_bytes()
        if sys.platform != "win32" and path.stat().st_mode & 0o077:
            raise SetupError(f"others can read the CA's key; run: chmod 600 {path}")
        with suppress(ValueError, TypeError, UnsupportedAlgorithm):
            key = load_pem_private_key(text, None)
            certificate = x509.load_pem_x509_certificate(text)
            paired = certificate.public_key() == key.public_key()
            if paired and isinstance(key, ec.EllipticCurvePrivateKey):
                return cls(key, certificate)
        raise SetupError(f"{path} is not a CA that sse-chaos made; give another --ca-dir")

    def covers(self, host: str) -> bool:
        """False if its name constraints would make clients reject a certificate for the host."""
        try:
            limits = self.certificate.extensions.get_extension_for_class(x509.NameConstraints)
        except x509.ExtensionNotFound:
            return True
        subtrees = [subtree.value for subtree in limits.value.permitted_subtrees or ()]
        if address := address_of(host):
            return any(address in tree for tree in subtrees if not isinstance(tree, str))
        return any(f".{host}".endswith(f".{tree}") for tree in subtrees if isinstance(tree, str))

    def issue(self, hosts: Iterable[str], password: bytes) -> bytes:
        """In PEM: an encrypted key, its certificate for the hosts, and the authority's own."""
        names = [x509.IPAddress(a) if (a := address_of(h)) else x509.DNSName(h) for h in hosts]
        use = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
        span = self.certificate.not_valid_before_utc, self.certificate.not_valid_after_utc
        extensions = [use, x509.SubjectAlternativeName(names)]
        leaf = _certify("sse-chaos test server", self._leaf_key, span, extensions, issuer=self)
        encryption = BestAvailableEncryption(password)
        key = self._leaf_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, encryption)
        # Chromium's --ignore-certificate-errors-spki-list looks only at the chain that it is sent.
        return key + leaf.public_bytes(Encoding.PEM) + self.pem

    def private_pem(self) -> bytes:
        return self.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()) + self.pem


def _new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def _subtree(host: str) -> x509.GeneralName:
    return x509.IPAddress(ipaddress.ip_network(host)) if address_of(host) else x509.DNSName(host)


def _certify(
    name: str,
    key: ec.EllipticCurvePrivateKey,
    span: tuple[datetime, datetime],
    extensions: Sequence[x509.ExtensionType],
    issuer: Authority | None = None,
) -> x509.Certificate:
    """With no issuer, it is an authority's own certificate."""
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
    signer, is_ca = issuer.key if issuer else key, issuer is None
    builder = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer.certificate.subject if issuer else subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(span[0])
        .not_valid_after(span[1])
    )
    for extension in (
        # Python asks for both identifiers from 3.13 on.
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
        x509.BasicConstraints(ca=is_ca, path_length=0 if is_ca else None),
        x509.KeyUsage(
            digital_signature=True,
            key_cert_sign=is_ca,
            crl_sign=is_ca,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            encipher_only=False,
            decipher_only=False,
        ),
        *extensions,
    ):
        builder = builder.add_extension(extension, critical=isinstance(extension, _CRITICAL))
    return builder.sign(signer, hashes.SHA256())


def _save(path: Path, data: bytes, mode: int, *, replace: bool = True) -> None:
    """No reader ever sees half of the file."""
    with tempfile.TemporaryDirectory(dir=path.parent) as private:
        whole = Path(private, path.name)
        whole.write_bytes(data)
        whole.chmod(mode)
        with suppress(FileExistsError):
            (os.replace if replace else os.link)(whole, path)
