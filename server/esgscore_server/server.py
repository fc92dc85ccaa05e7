"""Runs the gRPC server, with health, reflection and metrics, until it is told to stop."""

import asyncio
import logging
import signal
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import grpc
import prometheus_client
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from esgscore.embedded import READY
from esgscore.errors import UnavailableError
from esgscore.v1 import scoring_pb2, scoring_pb2_grpc
from esgscore_server.bundle import Bundle
from esgscore_server.corpus import open_corpora
from esgscore_server.limits import Limits
from esgscore_server.service import Service
from esgscore_server.startup import open_scorer

log = logging.getLogger(__name__)

_SERVICE = scoring_pb2.DESCRIPTOR.services_by_name["ScoringService"].full_name
_GRACE_SECONDS = 20
_LARGEST_MESSAGE = 2**31 - 1


@dataclass(frozen=True)
class Settings:
    host: str
    port: int
    metrics_port: int | None
    threads: int | None
    limits: Limits
    corpora: Sequence[Path]


async def serve(bundles: Sequence[Bundle], settings: Settings) -> None:
    host = settings.host
    # Before the models load, so that a taken port is reported at once.
    _check_free(host, settings.port, "--port")
    if settings.metrics_port is not None:
        _check_free(host, settings.metrics_port, "--metrics-port")
        metrics_server, _ = prometheus_client.start_http_server(settings.metrics_port, host)
        log.info("Metrics at http://%s/metrics", _address(host, metrics_server.server_port))

    corpora = open_corpora(settings.corpora)
    with open_scorer(bundles, settings.limits, settings.threads) as scorer:
        # gRPC's own cap lies well above ours, so that an oversized request gets our explanation.
        cap = min(4 * settings.limits.max_request_bytes + 2**22, _LARGEST_MESSAGE)
        server = grpc.aio.server(options=[("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", cap)])
        scoring_pb2_grpc.add_ScoringServiceServicer_to_server(Service(scorer, corpora), server)
        checks = health.aio.HealthServicer()
        await checks.set(_SERVICE, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        reflection.enable_server_reflection([_SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
        try:
            port = server.add_insecure_port(_address(host, settings.port))
        except RuntimeError:
            raise _cannot_listen(host, settings.port, "the port is in use", "--port") from None
        await server.start()

        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        print(f"{READY}{_address(host, port)}", flush=True)
        await stop.wait()
        await checks.enter_graceful_shutdown()
        await server.stop(_GRACE_SECONDS)


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _check_free(host: str, port: int, flag: str) -> None:
    """gRPC hides why it could not bind."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise _cannot_listen(host, port, str(error.strerror).partition(" (")[0].lower(), flag) from None


def _cannot_listen(host: str, port: int, cause: str, flag: str) -> UnavailableError:
    return UnavailableError(
        f"cannot listen on {_address(host, port)}: {cause}; stop what holds it, or choose another {flag} or --host"
    )
