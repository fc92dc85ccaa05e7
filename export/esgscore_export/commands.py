"""`esgscore export`. The heavy imports wait until it runs."""

import tempfile
from pathlib import Path
from typing import Literal

import click

from esgscore.errors import InvalidInputError
from esgscore_server.tasks import TASKS


@click.command()
@click.argument("source")
@click.option(
    "-o", "--output", type=click.Path(file_okay=False, path_type=Path), required=True, help="The models folder."
)
@click.option("--precision", type=click.Choice(["int8", "fp32"]), default="int8", help="How it is served.")
@click.option("--force", is_flag=True, help="Replace the folder's bundle for this task.")
@click.option("--task", type=click.Choice(list(TASKS)), help="A classifier's task.")
@click.option("--label", "labels", multiple=True, help="A classifier's outputs in order. [default: its own names]")
@click.option("--language", "languages", multiple=True, help="A classifier's languages; repeatable. [default: en]")
@click.option("--window-tokens", type=int, help="A classifier's window. [default: 128]")
def export(
    source: str,
    output: Path,
    precision: Literal["int8", "fp32"],
    force: bool,
    task: str | None,
    labels: tuple[str, ...],
    languages: tuple[str, ...],
    window_tokens: int | None,
) -> None:
    """Turn a trained model into a bundle, in a folder within OUTPUT.

    SOURCE is a run of `esgscore train` or `distill`, or the name or folder of a Hugging Face sequence classifier.
    """
    from esgscore_export.adapter_model import export_run
    from esgscore_export.run import RUN_FILE
    from esgscore_export.student_run import STUDENT_FILE, export_student
    from esgscore_export.writer import write_bundle

    with tempfile.TemporaryDirectory() as scratch:
        if (student := Path(source, STUDENT_FILE).exists()) or Path(source, RUN_FILE).exists():
            if task or labels or languages or window_tokens:
                raise InvalidInputError("a run's task, labels, languages and window come from its recipe; omit them")
            exported = export_student(Path(source)) if student else export_run(Path(source), Path(scratch))
        elif task is None:
            raise InvalidInputError(
                f"{source} is no finished run: it has no {RUN_FILE}. For a Hugging Face classifier, give --task"
            )
        else:
            from esgscore_export.classifier import export_classifier

            exported = export_classifier(
                source, TASKS[task], labels, languages or ["en"], window_tokens or 128, Path(scratch)
            )
        target = output / exported.folder_name
        if target.exists() and not force:
            raise InvalidInputError(f"{target} exists; replace it with --force, or choose another folder")
        bundles = write_bundle(exported, target, precision)
    names = ", ".join(f"{bundle.manifest.id} {bundle.version}" for bundle in bundles)
    click.echo(f"Wrote {names} to {target}. Next: esgscore serve --models {output}")
