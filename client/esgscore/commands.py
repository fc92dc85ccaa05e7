"""`esgscore score`, `evidence` and `check`. The heavy imports wait until a command runs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from esgscore.checks import CORPUS_MATCHES
from esgscore.options import FILE, finish, input_options, inputs_from, models_option, setting, tier_option, together

if TYPE_CHECKING:
    from esgscore.analysis.inputs import Inputs
    from esgscore.analysis.library import StoredCorpus
    from esgscore.analysis.outputs import Outcome
    from esgscore.client import Client

_OUTPUT = click.Path(dir_okay=False, path_type=Path)

_job_options = together(
    click.option(
        "-o",
        "--output",
        "outputs",
        type=_OUTPUT,
        multiple=True,
        help="A .csv, .xlsx, .jsonl or .parquet table, or an .html report; repeatable.",
    ),
    click.option("--force", is_flag=True, help="Replace outputs that exist."),
    click.option("--language", default="", help="The texts' language, such as fr. [default: detected per passage]"),
    tier_option,
    models_option,
    setting("target", metavar="HOST:PORT", help="A running server. [default: start an embedded one]"),
    setting("api_key_file", type=FILE, help="For --target: a file whose first key is sent."),
    setting("ca_file", type=FILE, help="For --target: the authority that signed its certificate."),
    setting("client_cert", type=FILE, help="For --target: this client's certificate."),
    setting("client_key", type=FILE, help="Its private key."),
    setting("tls", "--tls/--no-tls", default=None, help="[default: with certificates, or a key beyond loopback]"),
)
_corpus_options = together(
    click.option(
        "--corpus", help="In place of PATHS: a folder that `esgscore index` wrote or, with --target, its name."
    ),
    click.option("--where", metavar="COLUMN=VALUE", multiple=True, help="Narrows --corpus; repeatable."),
)


def _shard(context: click.Context, option: click.Parameter, value: str) -> tuple[int, int]:
    if not (parts := re.fullmatch(r"(\d+)/(\d+)", value)) or not 1 <= int(parts[1]) <= int(parts[2]):
        raise click.BadParameter("give i/n with i from 1 to n, such as 2/4")
    return int(parts[1]), int(parts[2])


def _client(options: dict[str, Any], tasks: Sequence[str]) -> "Client":
    from esgscore.analysis.outputs import checked_outputs
    from esgscore.client import Client
    from esgscore.credentials import Credentials, read_lines

    # Before a server starts, which on first use takes a download.
    checked_outputs(options["outputs"], options["force"])
    if not (target := options["target"]):
        corpora = list(filter(None, [options.get("corpus")]))
        return Client(tier=options["tier"], models=options["models"], tasks=tasks, corpora=corpora)
    keys = read_lines(key_file) if (key_file := options["api_key_file"]) else []
    if key_file and not keys:
        raise click.BadParameter(f"{key_file} holds no key", param_hint="--api-key-file")
    named = {name: options[name] for name in ("ca_file", "client_cert", "client_key", "tls")}
    credentials = Credentials(keys[0][1] if keys else None, **named)
    return Client(target, tier=options["tier"], credentials=credentials, models=options["models"])


def _where(options: dict[str, Any]) -> "Inputs | StoredCorpus":
    from esgscore.analysis.library import StoredCorpus

    corpus, filters = options["corpus"], defaultdict(list)
    if options["paths"] if corpus else options["where"]:
        raise click.UsageError("give either PATHS, or --corpus with any --where")
    for condition in options["where"]:
        column, equals, value = condition.partition("=")
        if not equals:
            raise click.BadParameter("give COLUMN=VALUE, such as country=KEN", param_hint="--where")
        filters[column.strip().casefold()].append(value)
    if not corpus:
        return inputs_from(options)
    return StoredCorpus(corpus if options["target"] else Path(corpus).resolve().name, filters)


def _show(result: "Outcome", written: Sequence[Path | None]) -> None:
    click.echo(str(result))
    if names := [click.format_filename(path) for path in written if path]:
        click.echo(f"\nWrote {', '.join(names)}")
    finish(result.notices, result.problems)


@click.command()
@input_options("sentence")
@click.option("--group-by", metavar="COLUMN", multiple=True, help="Compare the shares of groups; repeatable.")
@click.option("--summary", type=_OUTPUT, help="A table of each group's shares, or of each document's.")
@click.option("--shard", default="1/1", metavar="I/N", callback=_shard, help="Score only this part of the files.")
@_job_options
def score(group_by: tuple[str, ...], summary: Path | None, **options: Any) -> None:
    """Score documents for topics, sentiment and ESG issues.

    PATHS are documents (PDF, DOCX, HTML, Markdown, text), tables with a text column, folders, globs, or
    - for standard input. A summary is printed. The same command resumes a job that was stopped.
    """
    from esgscore.analysis.scoring import score_files
    from esgscore.profile import TASKS

    inputs, outputs = inputs_from(options), options["outputs"]
    with _client(options, TASKS) as client:
        result = score_files(
            client,
            inputs,
            outputs,
            group_by=group_by,
            summary=summary,
            replace=options["force"],
            language=options["language"],
            progress=True,
        )
    _show(result, [*outputs, summary])


@click.command()
@input_options("paragraph")
@click.option("--theme", "themes", multiple=True, help="A few words, a sentence or a question; repeatable.")
@click.option("--proposal", type=FILE, help="A document that is first matched to the themes of the list.")
@click.option("--theme-list", type=FILE, help="A table with the columns theme and rio_theme. [default: the project's]")
@click.option("--top-k", type=click.IntRange(1), default=5, help="The most passages per theme.")
@_corpus_options
@_job_options
def evidence(
    themes: tuple[str, ...], proposal: Path | None, theme_list: Path | None, top_k: int, **options: Any
) -> None:
    """Find the passages that bear on themes, or on a funding proposal.

    PATHS are as for `esgscore score`. With no --theme or --proposal, every theme of the list is sought.
    """
    from esgscore.analysis.evidence import find_evidence
    from esgscore.analysis.themes import read_themes
    from esgscore.documents import read_document

    where, listed = _where(options), read_themes(theme_list) if theme_list else []
    pitch = read_document(proposal) if proposal else None
    with _client(options, ["relevance", "topics"]) as client:
        result = find_evidence(
            client,
            where,
            options["outputs"],
            themes=themes,
            proposal="\n\n".join(paragraph.scored_text for paragraph in pitch.paragraphs) if pitch else None,
            theme_list=listed,
            top_k=top_k,
            replace=options["force"],
            language=options["language"],
            skip=list(filter(None, [proposal, theme_list])),
        )
    if pitch and pitch.unread_pages:
        result.problems.append(f"{proposal}: no text was read from {len(pitch.unread_pages)} scanned pages")
    _show(result, options["outputs"])


@click.command()
@input_options("sentence")
@click.option("--claim", "claims", multiple=True, help="One statement in English; repeatable.")
@click.option("--claims", "claims_file", type=FILE, help="A table with a `claim` column, or a .txt with one a line.")
@click.option("--top-k", type=click.IntRange(1), default=CORPUS_MATCHES, help="The passages read per claim.")
@_corpus_options
@_job_options
def check(claims: tuple[str, ...], claims_file: Path | None, top_k: int, **options: Any) -> None:
    """Check claims against documents or a stored corpus.

    PATHS are as for `esgscore score`.
    """
    from esgscore.analysis.checking import check_files, read_claims

    where, asked = _where(options), [*claims, *(read_claims(claims_file) if claims_file else ())]
    if not asked:
        raise click.UsageError("give a --claim, or --claims FILE")
    with _client(options, ["relevance", "claims"]) as client:
        result = check_files(
            client,
            where,
            options["outputs"],
            claims=asked,
            top_k=top_k,
            replace=options["force"],
            language=options["language"],
            skip=list(filter(None, [claims_file])),
        )
    _show(result, options["outputs"])
