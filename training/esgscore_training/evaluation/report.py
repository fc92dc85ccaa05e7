"""Prints findings, and saves them to a folder or into the bundles."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import click

from esgscore_export.card import record_test_scores
from esgscore_server.bundle import find_bundles
from esgscore_server.manifest import Figure
from esgscore_training.evaluation import details
from esgscore_training.evaluation.benchmarks import TASK_OF
from esgscore_training.evaluation.cases import Answers


def report(
    findings: Iterable[tuple[str, Figure | Answers]], per_label: bool = False, output: Path | None = None
) -> dict[str, list[Figure]]:
    """Prints each finding as it comes, and returns the figures by subject."""
    figures, label_rows = defaultdict(list), []
    if output:
        output.mkdir(parents=True, exist_ok=True)
    for subject, found in findings:
        if isinstance(found, Figure):
            figures[subject].append(found)
            click.echo(f"{subject:16} {found.name:44}{_with_interval(found)}")
        elif per_label or output:
            title, scores = f"{subject}-{found.name}".rstrip("-"), list(details.per_label(found))
            label_rows += [
                (title, s.label, s.cases, round(s.precision, 4), round(s.recall, 4), s.f1.value, s.f1.low, s.f1.high)
                for s in scores
            ]
            if per_label:
                click.echo(f"\n  {'label':36}{'cases':>6}{'precision':>10}{'recall':>7}{'F1':>6}")
                for s in scores:
                    click.echo(f"  {s.label:36}{s.cases:6}{s.precision:10.3f}{s.recall:7.3f}{_with_interval(s.f1)}")
                click.echo()
            if output:
                details.plot(found, title, output / f"{title}.png")
    if output:
        rows = [(subject, f.name, f.value, f.low, f.high) for subject, own in figures.items() for f in own]
        _write(output / "figures.csv", "benchmark measure value low high", rows)
        _write(output / "labels.csv", "benchmark label cases precision recall f1 low high", label_rows)
        click.echo(f"Wrote figures.csv, labels.csv and the plots to {output}")
    return figures


def record(figures: Mapping[str, list[Figure]], models: Path, students: bool) -> None:
    """Writes the figures into the cards of the bundles in `models`, and of no others."""
    for bundle in find_bundles(models, students=students):
        own = {name: found for name, found in figures.items() if TASK_OF[name] == bundle.manifest.task}
        if (
            own
            and bool(bundle.manifest.student) == students
            and bundle.folder.resolve().is_relative_to(models.resolve())
        ):
            record_test_scores(bundle, own)


def _with_interval(figure: Figure) -> str:
    return f"{figure.value:6.3f}  {figure.low:.3f} to {figure.high:.3f}"


def _write(path: Path, header: str, rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header.split(), *rows])
