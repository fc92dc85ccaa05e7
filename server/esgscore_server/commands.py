"""`esgscore serve`, `index` and `models`. The heavy imports wait until a command runs."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from esgscore.options import Command, finish, input_options, inputs_from, log_progress, models_option, setting, together
from esgscore_server.limits import Limits
from esgscore_server.settings import POSITIVE, Device, Settings


def _settings(*names: str) -> Callable[[Command], Command]:
    """The options for these settings, or for all of them and the limits."""
    chosen = [
        each for each in (*fields(Settings), *fields(Limits)) if each.metadata and (each.name in names or not names)
    ]
    return together(
        *(setting(each.name, **{"type": POSITIVE, "default": each.default, **each.metadata}) for each in chosen)
    )


@click.command()
@_settings()
def serve(**options: Any) -> None:
    """Serve the models over gRPC."""
    from esgscore_server import server
    from esgscore_server.logs import start_logging

    limits = Limits(**{limit.name: options.pop(limit.name) for limit in fields(Limits)})
    settings = Settings(**options, limits=limits)
    start_logging(settings.log_format)
    server.run(settings)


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
@_settings("models", "cache")
def list_models(models: Path | None, cache: Path | None) -> None:
    """Show each task's models, and whether they are ready to serve offline."""
    from esgscore_server.bundle import find_bundles
    from esgscore_server.cache import Cache

    store = Cache(cache)
    click.echo(f"{'task':11}{'tier':10}{'model':24}{'version':14}{'languages':14}prepared")
    for bundle in find_bundles(models, students=True):
        manifest, tier = bundle.manifest, "fast" if bundle.manifest.student else "accurate"
        ready = "yes" if manifest.student or store.find(bundle) or store.find(bundle, "cuda") else "no"
        click.echo(
            f"{manifest.task:11}{tier:10}{manifest.id:23} {bundle.version:14}{' '.join(manifest.languages):13} {ready}"
        )


@models.command()
@_settings("models", "task", "cache", "device")
def pull(models: Path | None, task: tuple[str, ...], cache: Path | None, device: Device) -> None:
    """Download the backbones and prepare the models, so that serving needs no network.

    `--device cuda` needs no GPU here.
    """
    from esgscore_server.bundle import find_bundles
    from esgscore_server.cache import Cache
    from esgscore_server.engine import choose_device
    from esgscore_server.model import Loader

    log_progress()
    store = Cache(cache)
    bundles, device = find_bundles(models, task, students=True), choose_device(device) if device == "auto" else device
    if device == "cpu":
        Loader(store).load_all(bundles)  # also runs their probes
    else:
        Loader(store, device).prepare(bundles)
    click.echo(f"The models are ready in {store.folder}")
