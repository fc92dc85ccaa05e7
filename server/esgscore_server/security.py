"""Who may call: API keys, TLS and the rule for listening beyond loopback."""

import hashlib
import hmac
from pathlib import Path

import grpc

from esgscore.credentials import KEY_SHAPE, check_certificates, is_loopback, read_lines
from esgscore.errors import AuthenticationError, InvalidInputError
from esgscore_server.settings import Settings


def check_exposure(settings: Settings) -> None:
    if bool(settings.tls_cert) != bool(settings.tls_key) or (settings.client_ca and not settings.tls_cert):
        raise InvalidInputError("TLS needs both --tls-cert and --tls-key, and --client-ca needs TLS")
    if not (settings.api_keys or settings.client_ca or settings.allow_unauthenticated or is_loopback(settings.host)):
        raise InvalidInputError(
            f"anyone who reaches {settings.host or 'this machine'} could call this server; give --api-keys or "
            "--client-ca, or accept that with --allow-unauthenticated"
        )


class ApiKeys:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.reload()
        if not self._digests:
            raise InvalidInputError(f"{path} holds no key; write one a line, such as `openssl rand -hex 24` gives")

    def reload(self) -> None:
        """A file that was emptied revokes every key."""
        lines = read_lines(self.path)
        if wrong := [number for number, key in lines if not KEY_SHAPE.fullmatch(key)]:
            raise InvalidInputError(
                f"{self.path}: line {wrong[0]} is no key; use 16 or more ASCII characters, no spaces"
            )
        self._digests = [_digest(key) for _, key in lines]

    def check(self, authorization: str) -> None:
        scheme, _, key = authorization.partition(" ")
        # Digests have one length and all are compared, so the time taken tells nothing about a key.
        given = _digest(key.strip())
        if not sum(hmac.compare_digest(given, digest) for digest in self._digests) or scheme.lower() != "bearer":
            raise AuthenticationError(
                "the API key is not one of this server's"
                if authorization
                else 'this server needs an API key, sent as "authorization: Bearer KEY"'
            )


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()


class Certificates:
    """New connections get the certificates that were loaded last."""

    def __init__(self, certificate: Path, key: Path, client_ca: Path | None) -> None:
        self._certificate, self._key, self._client_ca = certificate, key, client_ca
        self.reload()

    def reload(self) -> None:
        check_certificates(self._certificate, self._key, self._client_ca)
        pair = self._key.read_bytes(), self._certificate.read_bytes()
        authority = self._client_ca.read_bytes() if self._client_ca else None
        self._current = grpc.ssl_server_certificate_configuration([pair], authority)

    def credentials(self) -> grpc.ServerCredentials:
        return grpc.dynamic_ssl_server_credentials(self._current, lambda: self._current, bool(self._client_ca))
