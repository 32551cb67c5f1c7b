"""Which certificate each client is shown, and what to tell the user when one is rejected."""

import logging
import os
import secrets
import ssl
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from sse_chaos.server.settings import Settings, SetupError
from sse_chaos.server.transport.hosts import NamedHosts, host_of, normal_host
from sse_chaos.server.transport.tls import TlsSession

if TYPE_CHECKING:
    from sse_chaos.server.transport.authority import Authority

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_MOST_CONTEXTS = 256
_MOST_WARNINGS = 100

_logger = logging.getLogger("sse_chaos.tls")


class Certificates:
    """One proxy's certificates. Its authority is made when first needed, which takes 0.1 s."""

    def __init__(self, settings: Settings, named: NamedHosts) -> None:
        """Raises SetupError."""
        self._protocols = ["h2", "http/1.1"] if settings.http2 else ["http/1.1"]
        self._context_for = lru_cache(_MOST_CONTEXTS)(self._issue)
        self._warned: set[str] = set()
        self._users_own = self._load(settings.tls_cert, settings.tls_key)
        if settings.ca_dir is not None:
            from sse_chaos.server.transport.authority import Authority

            self.authority = Authority.kept_in(settings.ca_dir, _hosts_of(settings, named))

    @cached_property
    def authority(self) -> "Authority":
        from sse_chaos.server.transport.authority import Authority

        return Authority.new()

    def session(self, host: str | None, own_address: str) -> TlsSession:
        """For an intercepted host, or with none for a client that came to the proxy's own port."""
        if host is not None:
            context = self._context_for((host,), follows_sni=False)
        elif self._users_own is not None:
            advice = "make the client trust the issuer of --tls-cert, and use a name that it holds"
            return TlsSession(self._users_own, partial(self._rejected, "the proxy", advice))
        else:
            address = normal_host(own_address)
            known = [address] if address and self.authority.covers(address) else []
            context = self._context_for((*dict.fromkeys([*_LOOPBACK, *known]),), follows_sni=True)
        advice = (
            "it probably does not trust the proxy's CA. Save /__chaos/ca.pem and name the file in"
            " SSL_CERT_FILE, NODE_EXTRA_CA_CERTS or curl's --cacert, or start Chromium with"
            f" --ignore-certificate-errors-spki-list={self.authority.spki_hash}"
        )
        return TlsSession(context, partial(self._rejected, host or "the proxy", advice))

    def _new_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.options |= ssl.OP_NO_RENEGOTIATION
        context.set_alpn_protocols(self._protocols)
        return context

    def _issue(self, hosts: tuple[str, ...], *, follows_sni: bool) -> ssl.SSLContext:
        context, password = self._new_context(), secrets.token_hex().encode()
        pem = self.authority.issue(hosts, password)
        with _readable_once(pem) as chain, _readable_once(pem) as key:
            context.load_cert_chain(chain, key, password)
        if follows_sni:
            context.sni_callback = self._follow_sni
        return context

    def _follow_sni(self, session: Any, name: str | None, _: object) -> None:
        if name is None or (host := normal_host(name)) is None:
            return
        if self.authority.covers(host):
            try:
                session.context = self._context_for((host,), follows_sni=False)
            except OSError as error:  # out of descriptors; raised here, it would be a traceback
                self._warn(f"cannot make a certificate for {host}: {error}")
        else:
            self._warn(f"the CA in --ca-dir is not for {host}; make one with --allow-host {host}")

    def _load(self, chain: Path | None, key: Path | None) -> ssl.SSLContext | None:
        if chain is None:
            if key is not None:
                raise SetupError("--tls-key needs --tls-cert")
            return None
        key_flag = f"--tls-key {key}" if key else f"--tls-cert {chain}"

        def encrypted() -> NoReturn:  # or OpenSSL would ask on the terminal
            raise SetupError(f"cannot use {key_flag}: the key is encrypted; give a plain one")

        with blaming(f"--tls-cert {chain}"):
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(chain)
        context = self._new_context()
        with blaming(key_flag, "it holds no PEM key" + ("" if key else "; add --tls-key")):
            context.load_cert_chain(chain, key, encrypted)
        return context

    def _rejected(self, host: str, advice: str) -> None:
        self._warn(f"a client gave up its TLS handshake with {host}: {advice}")

    def _warn(self, message: str) -> None:
        """Once, since a browser tries again and again."""
        if message not in self._warned and len(self._warned) < _MOST_WARNINGS:
            self._warned.add(message)
            _logger.warning(message)


def _hosts_of(settings: Settings, named: NamedHosts) -> list[str]:
    """Every name that the command line has the proxy answer as."""
    own = ["localhost", normal_host(settings.host), *map(host_of, settings.allow_hosts)]
    return [
        *(host for host in own if host and host not in ("0.0.0.0", "::")),
        *(host.pattern.removeprefix("*.") for host in named.all if host.intercepted),
    ]


@contextmanager
def blaming(flag: str, unreadable: str = "it holds no PEM certificate") -> Iterator[None]:
    """Turns a failure to load the flag's file into a SetupError."""
    try:
        yield
    except ssl.SSLError as error:
        cause = unreadable
        if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            cause = "it is not the key of the first certificate in --tls-cert"
        elif error.reason in ("EE_KEY_TOO_SMALL", "CA_KEY_TOO_SMALL", "CA_MD_TOO_WEAK"):
            cause = "the certificate's key or signature is too weak for OpenSSL"
        raise SetupError(f"cannot use {flag}: {cause}") from None
    except OSError as error:
        raise SetupError(f"cannot use {flag}: {error.strerror}") from None


@contextmanager
def _readable_once(data: bytes) -> Iterator[str]:
    """A path for `ssl`, which reads certificates only from files.

    On Linux it is a pipe, since a container may have nowhere to write. Elsewhere it is a file,
    which is why the key in it is encrypted with a password that is never stored.
    """
    if sys.platform == "linux":
        reading, writing = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        with open(reading, "rb", buffering=0):
            with open(writing, "wb") as pipe:
                pipe.write(data)
            yield f"/proc/self/fd/{reading}"
    else:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "leaf.pem").write_bytes(data)
            yield os.path.join(folder, "leaf.pem")
