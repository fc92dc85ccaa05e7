"""Every setting of the server, once. Each is a flag of `esgscore serve` and an ESGSCORE_ variable."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

import click

from esgscore.options import FILE, FOLDER, MODELS_HELP
from esgscore_server.limits import Limits
from esgscore_server.tasks import TASKS

_Value = TypeVar("_Value")

Device = Literal["auto", "cpu", "cuda"]
Preload = Literal["all", "students"]

_PORT = click.IntRange(0, 65535)
_SECONDS = click.FloatRange(0, 10**6)
POSITIVE = click.IntRange(1, 2**31 - 1)


def _setting(default: _Value, text: str, kind: Any = None, **option: Any) -> _Value:
    return field(default=default, metadata={"help": text, "type": kind, **option})


@dataclass(frozen=True)
class Settings:
    host: str = _setting("127.0.0.1", "The address to listen on, for all ports.")
    port: int = _setting(50051, "The gRPC port; 0 picks a free one.", _PORT)
    metrics_port: int | None = _setting(9464, "The Prometheus port; 0 picks a free one.", _PORT)
    health_port: int | None = _setting(None, "A port for health checks alone, without TLS, for probes.", _PORT)

    models: Path | None = _setting(None, MODELS_HELP, FOLDER)
    task: Sequence[str] = _setting(
        (), "Only this task; repeatable. [default: all]", click.Choice(list(TASKS)), multiple=True
    )
    corpus: Sequence[Path] = _setting(
        (), "A folder that `esgscore index` wrote, served by its name; repeatable.", FOLDER, multiple=True
    )
    preload: Preload = _setting(
        "all", "What to load before serving. The rest loads on first need.", click.Choice(["all", "students"])
    )
    cache: Path | None = _setting(
        None, "The folder of prepared models. [default: the user's]", click.Path(file_okay=False, path_type=Path)
    )
    device: Device = _setting("auto", "Where the adapter models run.", click.Choice(["auto", "cpu", "cuda"]))
    threads: int | None = _setting(None, "Batches run at once. [default: the CPUs it may use]", POSITIVE)
    max_work: int | None = _setting(
        None, "Tokens of work admitted at once; the excess is refused. [default: 50,000 a thread]", POSITIVE
    )

    tls_cert: Path | None = _setting(None, "The server's certificate chain, in PEM.", FILE)
    tls_key: Path | None = _setting(None, "Its private key.", FILE)
    client_ca: Path | None = _setting(None, "Admit only clients whose certificate this authority signed.", FILE)
    api_keys: Path | None = _setting(None, "Admit only calls with a key from this file, one a line.", FILE)
    allow_unauthenticated: bool = _setting(False, "Listen beyond loopback even with neither of those.", is_flag=True)

    reload_seconds: float = _setting(2.0, "How often to look for new models, corpora and keys; 0: never.", _SECONDS)
    drain_seconds: float = _setting(25.0, "How long calls under way may take after SIGTERM.", _SECONDS)
    connection_seconds: int = _setting(
        60, "Clients are asked to reconnect this often, and so find new replicas.", click.IntRange(1, 10**6)
    )
    log_format: Literal["text", "json"] = _setting(
        "text", "Of the log on standard error.", click.Choice(["text", "json"])
    )
    log_calls: Literal["all", "failed", "none"] = _setting(
        "failed", "Which calls get a line in the log.", click.Choice(["all", "failed", "none"])
    )
    traces_endpoint: str | None = _setting(None, "An OpenTelemetry collector, such as http://localhost:4317.")

    limits: Limits = field(default_factory=Limits)
