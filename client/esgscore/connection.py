"""What the sync and async clients share: their settings, channel options and reading of gRPC's errors."""

import os
from collections.abc import Sequence
from importlib.resources import files

import grpc

from esgscore.embedded import EmbeddedServer
from esgscore.errors import EsgscoreError, InvalidInputError, error_for

CHANNEL_OPTIONS = (
    ("grpc.service_config", files("esgscore").joinpath("service_config.json").read_text(encoding="utf-8")),
    # gRPC retries only requests that fit this buffer, by default 256 KiB.
    ("grpc.per_rpc_retry_buffer_size", 2**26),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.max_receive_message_length", -1),
    # Texts go to the server named, never to whatever http_proxy happens to say.
    ("grpc.enable_http_proxy", 0),
)


class Connection:
    def __init__(
        self,
        target: str | None = None,
        *,
        timeout: float = 300,
        calls_in_flight: int = 4,
        models: str | os.PathLike[str] | None = None,
        tasks: Sequence[str] = (),
        corpora: Sequence[str | os.PathLike[str]] = (),
    ) -> None:
        """
        Args:
            target: A server's "host:port". With none, an embedded server runs until the client is closed.
            timeout: The deadline, in seconds, of each call that a job is split into.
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
        self._embedded = None if target else EmbeddedServer(models, tasks, corpora)
        self._closed = False
        self._set_up()

    def _set_up(self) -> None:
        raise NotImplementedError

    def _check_open(self) -> None:
        if self._closed:
            raise EsgscoreError("this client is closed; make a new one")

    def _explain(self, error: grpc.RpcError) -> EsgscoreError:
        status, message = error.code(), error.details() or ""
        if status is grpc.StatusCode.UNAVAILABLE:
            message = f"cannot reach {self._target}; check that `esgscore serve` runs there ({message})"
        elif status is grpc.StatusCode.DEADLINE_EXCEEDED:
            message = f"{self._target} gave no answer within {self._timeout:g} s; raise the client's timeout"
        elif status is grpc.StatusCode.UNIMPLEMENTED:
            message = f"{self._target} is no esgscore server, or too old a one; check the target ({message})"
        return error_for(status.name, message or status.name)
