"""Runs the gRPC server, with health, reflection and metrics, until it is told to stop."""

import asyncio
import logging
import signal
import socket
import sys
import time
from collections.abc import Callable
from pathlib import Path

import grpc
import prometheus_client
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from esgscore.embedded import READY
from esgscore.errors import UnavailableError
from esgscore_server import metrics
from esgscore_server.admission import WORK_PER_THREAD, Admission
from esgscore_server.bundle import find_bundles
from esgscore_server.corpus import open_corpora
from esgscore_server.edge import SERVICE, Edge
from esgscore_server.reloading import Watch, rolled_out
from esgscore_server.security import ApiKeys, Certificates, check_exposure
from esgscore_server.service import Service
from esgscore_server.settings import Settings
from esgscore_server.startup import open_scorer

log = logging.getLogger(__name__)

_LARGEST_MESSAGE = 2**31 - 1
_HEALTH_SECONDS = 0.5
# Time for the last responses to leave. Watches of health never end, so stopping always takes this long.
_LAST_SECONDS = 1.0


def run(settings: Settings) -> None:
    if sys.platform == "win32":
        asyncio.run(_serve(settings))
    else:
        import uvloop  # it takes a fifth off the cost of a small call

        uvloop.run(_serve(settings))


async def _serve(settings: Settings) -> None:
    host = settings.host
    # All that can be wrong with the settings is found before the models load.
    check_exposure(settings)
    for name in ("port", "metrics_port", "health_port"):
        _check_free(host, getattr(settings, name) or 0, name)
    reloads: list[tuple[Watch, Callable[[], None]]] = []
    keys = certificates = traces = None
    if settings.api_keys:
        reloads.append((Watch("keys", [settings.api_keys]), (keys := ApiKeys(settings.api_keys)).reload))
    if settings.tls_cert and settings.tls_key:
        files = settings.tls_cert, settings.tls_key, settings.client_ca
        reloads.append(
            (Watch("certificates", list(filter(None, files))), (certificates := Certificates(*files)).reload)
        )
    if settings.traces_endpoint:
        from esgscore_server.traces import Traces

        traces = Traces(settings.traces_endpoint)
    if settings.metrics_port is not None:
        metrics_server, _ = prometheus_client.start_http_server(settings.metrics_port, host)
        log.info("Metrics at http://%s/metrics", _address(host, metrics_server.server_port))

    folders: list[Path] = [*filter(None, [settings.models]), *settings.corpus]
    model_watch, corpora = Watch("models", folders), open_corpora(settings.corpus)
    bundles = find_bundles(settings.models, settings.task, students=True)
    with open_scorer(bundles, settings.limits, settings=settings) as scorer:
        admission = Admission(settings.max_work or WORK_PER_THREAD * len(scorer.batcher.threads))
        edge = Edge(Service(scorer, corpora), admission, keys, traces, settings.log_calls)
        batcher = scorer.batcher
        del scorer, corpora  # or replaced models would stay in memory

        def roll_out() -> None:
            edge.service = rolled_out(edge.service, settings)

        reloads += [(model_watch, roll_out)] if folders else []
        checks = health.aio.HealthServicer()
        await checks.set(SERVICE.full_name, health_pb2.HealthCheckResponse.SERVING)
        servers, port = await _listen(edge, checks, certificates, settings)
        # Python's default of 5 ms lets a thread that prepares a large call hold up every small one.
        sys.setswitchinterval(0.001)
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        watching = [watch.run(reload, settings.reload_seconds) for watch, reload in reloads if settings.reload_seconds]
        background = asyncio.gather(_report_health(checks, batcher.healthy), *watching)
        print(f"{READY}{_address(host, port)}", flush=True)
        await stop.wait()

        background.cancel()
        edge.accepting = False
        await checks.enter_graceful_shutdown()
        deadline = time.monotonic() + settings.drain_seconds
        while admission.held and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
        await asyncio.gather(background, *(server.stop(_LAST_SECONDS) for server in servers), return_exceptions=True)


async def _listen(
    edge: Edge, checks: health.aio.HealthServicer, certificates: Certificates | None, settings: Settings
) -> tuple[list[grpc.aio.Server], int]:
    options = {
        # gRPC's default would let a second server share the port, and silently take half of the calls.
        "grpc.so_reuseport": 0,
        # gRPC's own cap lies well above ours, so that an oversized request gets our explanation.
        "grpc.max_receive_message_length": min(4 * settings.limits.max_request_bytes + 2**22, _LARGEST_MESSAGE),
        "grpc.max_connection_age_ms": 1000 * settings.connection_seconds,
        "grpc.http2.min_ping_interval_without_data_ms": 5000,
    }
    servers = [main := grpc.aio.server(options=list(options.items()))]
    edge.add_to(main)
    reflection.enable_server_reflection([SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME], main)
    port = _bind(main, settings, "port", certificates)
    if settings.health_port is not None:
        servers.append(grpc.aio.server(options=[("grpc.so_reuseport", 0)]))
        log.info("Health checks at %s", _address(settings.host, _bind(servers[1], settings, "health_port", None)))
    for server in servers:
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        await server.start()
    return servers, port


async def _report_health(checks: health.aio.HealthServicer, healthy: Callable[[], bool]) -> None:
    """A thread that died or hangs does not come back, so neither does health: the process needs a restart."""
    metrics.HEALTHY.set(1)
    while healthy():
        await asyncio.sleep(_HEALTH_SECONDS)
    log.error("An inference thread has died or hangs; restart this server")
    metrics.HEALTHY.set(0)
    await checks.enter_graceful_shutdown()


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _bind(server: grpc.aio.Server, settings: Settings, name: str, certificates: Certificates | None) -> int:
    address = _address(settings.host, port := getattr(settings, name))
    try:
        return (
            server.add_secure_port(address, certificates.credentials())
            if certificates
            else server.add_insecure_port(address)
        )
    except RuntimeError:
        raise _cannot_listen(settings.host, port, "the port is in use", name) from None


def _check_free(host: str, port: int, name: str) -> None:
    """gRPC hides why it could not bind."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise _cannot_listen(host, port, str(error.strerror).partition(" (")[0].lower(), name) from None


def _cannot_listen(host: str, port: int, cause: str, name: str) -> UnavailableError:
    flag = name.replace("_", "-")
    return UnavailableError(
        f"cannot listen on {_address(host, port)}: {cause}; stop what holds it, or choose another --{flag} or --host"
    )
