"""How a client proves who it is, and checks whom it talks to."""

import ipaddress
import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path

import grpc

from esgscore.errors import InvalidInputError

File = str | os.PathLike[str]

KEY_SHAPE = re.compile(r"[!-~]{16,}")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def read_lines(path: Path) -> list[tuple[int, str]]:
    """A file of keys: its lines by number, but for blank ones and comments."""
    lines = map(str.strip, path.read_text(encoding="utf-8-sig", errors="replace").splitlines())
    return [(number, line) for number, line in enumerate(lines, 1) if line and not line.startswith("#")]


@dataclass(frozen=True)
class Credentials:
    """
    Attributes:
        api_key: One of the server's keys.
        ca_file: The authority that signed the server's certificate. Default: the public ones.
        client_cert: With `client_key`, this client's certificate, for a server that asks for one.
        tls: Default: on with any of those files, and wherever a key would leave this machine.
    """

    api_key: str | None = field(default=None, repr=False)
    ca_file: File | None = None
    client_cert: File | None = None
    client_key: File | None = None
    tls: bool | None = None

    def __post_init__(self) -> None:
        if self.api_key is not None and not KEY_SHAPE.fullmatch(self.api_key):
            raise InvalidInputError("an API key is 16 or more ASCII characters, with no spaces")
        if bool(self.client_cert) != bool(self.client_key):
            raise InvalidInputError("a client certificate and its key go together; give both")
        if self.tls is False and (self.ca_file or self.client_cert):
            raise InvalidInputError("certificates are for TLS; leave them out, or leave TLS on")

    def headers(self) -> tuple[tuple[str, str], ...]:
        return (("authorization", f"Bearer {self.api_key}"),) if self.api_key else ()

    def for_channel(self, target: str) -> grpc.ChannelCredentials | None:
        """None: no TLS."""
        key_leaves = self.api_key and not is_loopback(target.rpartition(":")[0])
        if not (self.ca_file or self.client_cert or key_leaves if self.tls is None else self.tls):
            return None
        check_certificates(self.client_cert, self.client_key, self.ca_file)
        files = self.ca_file, self.client_key, self.client_cert
        return grpc.ssl_channel_credentials(*(Path(file).read_bytes() if file else None for file in files))


def check_certificates(certificate: File | None, key: File | None, authority: File | None) -> None:
    """gRPC takes any bytes, and then fails every handshake."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if certificate:
            context.load_cert_chain(certificate, key, password="")
    except OSError:
        raise InvalidInputError(
            f"{certificate} and {key} must be a certificate and its unencrypted key, in PEM"
        ) from None
    try:
        if authority:
            context.load_verify_locations(authority)
    except OSError:
        raise InvalidInputError(f"{authority} must be a file of certificates in PEM") from None
