"""`esgscore serve`, `index` and `models`. The heavy imports wait until a command runs."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from esgscore.options import finish, input_options, inputs_from, log_progress, models_option, together
from esgscore_server.limits import Limits
from esgscore_server.tasks import TASKS

_PORT = click.IntRange(0, 65535)
_POSITIVE = click.IntRange(1, 2**31 - 1)

_tasks_option = click.option(
    "--task", "tasks", type=click.Choice(list(TASKS)), multiple=True, help="Only this task; repeatable. [default: all]"
)


_limit_options = together(
    *(
        click.option(
            f"--{limit.name.replace('_', '-')}", type=_POSITIVE, default=limit.default, help=limit.metadata["help"]
        )
        for limit in fields(Limits)
    )
)


@click.command()
@click.option("--host", default="127.0.0.1", help="The address to listen on, for gRPC and metrics.")
@click.option("--port", type=_PORT, default=50051, help="The gRPC port; 0 picks a free one.")
@click.option("--metrics-port", type=_PORT, default=9464, help="The Prometheus port; 0 picks a free one.")
@models_option
@_tasks_option
@click.option(
    "--corpus",
    "corpora",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    multiple=True,
    help="A folder that `esgscore index` wrote, served by that folder's name; repeatable.",
)
@click.option("--threads", type=_POSITIVE, help="Batches run at once. [default: the CPUs it may use]")
@_limit_options
def serve(
    host: str,
    port: int,
    metrics_port: int,
    models: Path | None,
    tasks: tuple[str, ...],
    corpora: tuple[Path, ...],
    threads: int | None,
    **limits: int,
) -> None:
    """Serve the models over gRPC."""
    import asyncio

    from esgscore_server import server
    from esgscore_server.bundle import find_bundles

    log_progress()
    settings = server.Settings(host, port, metrics_port, threads, Limits(**limits), corpora)
    asyncio.run(server.serve(find_bundles(models, tasks), settings))


@click.command()
@input_options("paragraph")
@click.option(
    "-o", "--output", type=click.Path(file_okay=False, path_type=Path), required=True, help="The corpus's folder."
)
@click.option("--force", is_flag=True, help="Replace the corpus if it exists.")
@models_option
def index(output: Path, force: bool, models: Path | None, **options: Any) -> None:
    """Store documents as a corpus, to search without reading them again.

    PATHS are as for `esgscore score`. Name a corpus alone to renew it for another relevance model.
    """
    from esgscore_server.indexing import index_files

    log_progress()
    outcome = index_files(inputs_from(options), output, models=models, replace=force, progress=True)
    click.echo(
        f"Wrote {click.format_filename(output)}. Next: esgscore evidence --corpus {click.format_filename(output)}"
    )
    finish(outcome.notices, outcome.problems)


@click.group()
def models() -> None:
    """List the models, or prepare them ahead of their first use."""


@models.command("list")
@models_option
def list_models(models: Path | None) -> None:
    """Show each task's model, and whether it is ready to serve offline."""
    from esgscore_server.bundle import find_bundles
    from esgscore_server.cache import Cache

    cache = Cache()
    click.echo(f"{'task':11}{'model':24}{'version':14}{'languages':14}prepared")
    for bundle in find_bundles(models):
        manifest, ready = bundle.manifest, "yes" if cache.find(bundle) else "no"
        click.echo(f"{manifest.task:11}{manifest.id:23} {bundle.version:14}{' '.join(manifest.languages):13} {ready}")


@models.command()
@models_option
@_tasks_option
def pull(models: Path | None, tasks: tuple[str, ...]) -> None:
    """Download the backbones and prepare the models, so that serving needs no network."""
    from esgscore_server.bundle import find_bundles
    from esgscore_server.cache import Cache
    from esgscore_server.model import Loader

    log_progress()
    cache = Cache()
    Loader(cache).load_all(find_bundles(models, tasks))
    click.echo(f"The models are ready in {cache.folder}")
