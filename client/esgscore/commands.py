"""`esgscore score`, and what other packages' commands share. The heavy imports wait until a command runs."""

import logging
from contextlib import ExitStack
from pathlib import Path

import click

models_option = click.option(
    "--models",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder of bundles, which replace the shipped ones of their tasks.",
)


def log_progress() -> None:
    logging.basicConfig(format="%(message)s")
    for package in ("esgscore_server", "esgscore_training"):
        logging.getLogger(package).setLevel(logging.INFO)


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="A CSV file: one row a sentence.")
@click.option("--force", is_flag=True, help="Replace the output file if it exists.")
@click.option("--language", default="", help="The documents' language, such as fr. [default: detected per sentence]")
@click.option("--target", metavar="HOST:PORT", help="A running server. [default: start an embedded one]")
@models_option
def score(
    paths: tuple[Path, ...], output: Path | None, force: bool, language: str, target: str | None, models: Path | None
) -> None:
    """Score documents for topics, sentiment and ESG issues.

    PATHS are HTML or text files. A summary is printed.
    """
    from tqdm import tqdm

    from esgscore.client import Client
    from esgscore.documents import read_sentences
    from esgscore.scoring import TASKS, score_documents
    from esgscore.summary import Summary
    from esgscore.table import check_output, csv_writer

    if output:
        check_output(output, force)
    documents = {path: read_sentences(path) for path in paths}
    total, summary = sum(map(len, documents.values())), Summary()
    with ExitStack() as stack:
        client = stack.enter_context(Client(target, models=models, tasks=() if target else TASKS))
        write = stack.enter_context(csv_writer(output)) if output else None
        sentences = score_documents(client, documents, language)
        for sentence in tqdm(sentences, total=total, unit=" sentences", leave=False, disable=None, smoothing=0):
            summary.add(sentence)
            if write:
                write(sentence)
    click.echo(str(summary))
    if output:
        click.echo(f"\nWrote {total:,} rows to {output}")
