"""What the sync and async clients share: their settings, channel options and reading of gRPC's errors."""

import os
import random
import time
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import grpc
from google.protobuf.message import Message
from google.rpc import error_details_pb2, status_pb2

from esgscore import jobs
from esgscore.credentials import Credentials
from esgscore.embedded import EmbeddedServer
from esgscore.errors import EsgscoreError, InvalidInputError, OverloadedError, error_for
from esgscore.jobs import Tier

CHANNEL_OPTIONS = (
    ("grpc.service_config", files("esgscore").joinpath("service_config.json").read_text(encoding="utf-8")),
    # gRPC retries only requests that fit this buffer, by default 256 KiB.
    ("grpc.per_rpc_retry_buffer_size", 2**26),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.max_receive_message_length", -1),
    # Replicas are looked up anew when a connection ends, by default no more than twice a minute.
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    # A replica that vanishes closes no connection, and its calls would wait out their deadlines.
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    # Texts go to the server named, never to whatever http_proxy happens to say.
    ("grpc.enable_http_proxy", 0),
)


class Connection:
    def __init__(
        self,
        target: str | None = None,
        *,
        tier: Tier = "accurate",
        credentials: Credentials | None = None,
        timeout: float = 300,
        calls_in_flight: int = 4,
        models: str | os.PathLike[str] | None = None,
        tasks: Sequence[str] = (),
        corpora: Sequence[str | os.PathLike[str]] = (),
    ) -> None:
        """
        Args:
            target: A server's "host:port". With none, an embedded server runs until the client is closed.
                Calls are spread over all the addresses of the host.
            tier: For calls that name none.
            credentials: An API key, or certificates.
            timeout: The deadline, in seconds, of each call that a job is split into, with any waits for a busy server.
            calls_in_flight: How many of a job's calls run at once.
            models: For the embedded server, a folder of bundles that replace shipped ones.
            tasks: For the embedded server, the only tasks to load.
            corpora: For the embedded server, folders that `esgscore index` wrote. Each has its folder's name.
        """
        if target is not None and (models or tasks or corpora):
            raise InvalidInputError(
                "models, tasks and corpora are for the embedded server; leave them or the target out"
            )
        if isinstance(tasks, str) or isinstance(corpora, str | os.PathLike):
            raise InvalidInputError("tasks and corpora must be lists")
        if target == "" or timeout <= 0 or calls_in_flight < 1:
            raise InvalidInputError("target must not be empty, and timeout and calls_in_flight must be positive")
        self._target, self._timeout, self._calls_in_flight = target or "", timeout, calls_in_flight
        if credentials and not target:
            raise InvalidInputError("credentials are for a running server; give its target, or leave them out")
        jobs.tier_name(tier)
        self.tier = tier
        credentials = credentials or Credentials()
        self._headers, self._tls = credentials.headers(), credentials.for_channel(self._target)
        self._embedded = None if target else EmbeddedServer(models, tasks, corpora, tier == "fast")
        self._closed = False
        self._set_up()

    def _set_up(self) -> None:
        raise NotImplementedError

    def _check_open(self) -> None:
        if self._closed:
            raise EsgscoreError("this client is closed; make a new one")

    def _open_channel(self, library: Any) -> Any:
        """`library` is grpc or grpc.aio."""
        if self._tls:
            return library.secure_channel(self._target, self._tls, CHANNEL_OPTIONS)
        return library.insecure_channel(self._target, CHANNEL_OPTIONS)

    def _send(self, method: Any, request: Message, deadline: float) -> Any:
        return method(request, timeout=max(0, deadline - time.monotonic()), metadata=self._headers)

    def _deadline(self) -> float:
        return time.monotonic() + self._timeout

    def _wait_after(self, error: grpc.RpcError, deadline: float, last_wait: float) -> float:
        """The seconds that a busy server asks for, spread so that callers do not return together. Else raises."""
        if last_wait and error.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
            # This try had only the time that the waits left it.
            raise self._too_busy(last_wait) from None
        if (hint := _retry_hint(error)) is None:
            raise self._explain(error) from None
        if time.monotonic() + (wait := hint * random.uniform(1, 1.5)) >= deadline:
            raise self._too_busy(hint) from None
        return wait

    def _too_busy(self, retry_seconds: float) -> OverloadedError:
        remedy = "add replicas, or raise the client's timeout"
        return OverloadedError(f"{self._target} stayed too busy for {self._timeout:g} s; {remedy}", retry_seconds)

    def _explain(self, error: grpc.RpcError) -> EsgscoreError:
        status, message = error.code(), error.details() or ""
        if status is grpc.StatusCode.UNAVAILABLE:
            tls = "with TLS and these certificates" if self._tls else "without TLS"
            message = f"cannot reach {self._target}; check that `esgscore serve` runs there, {tls} ({message})"
        elif status is grpc.StatusCode.DEADLINE_EXCEEDED:
            message = f"{self._target} gave no answer within {self._timeout:g} s; raise the client's timeout"
        elif status is grpc.StatusCode.UNIMPLEMENTED:
            message = f"{self._target} is no esgscore server, or too old a one; check the target ({message})"
        return error_for(status.name, message or status.name)


def _retry_hint(error: Any) -> float | None:
    """gRPC gives the same status, with no hint, to a message that is too large."""
    trailers = dict(iter(error.trailing_metadata() or ()))
    if error.code() is grpc.StatusCode.RESOURCE_EXHAUSTED:
        for detail in status_pb2.Status.FromString(trailers.get("grpc-status-details-bin", b"")).details:
            if detail.Unpack(hint := error_details_pb2.RetryInfo()):
                return float(hint.retry_delay.ToMilliseconds() / 1000)
    return None
