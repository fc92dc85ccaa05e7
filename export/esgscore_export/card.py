"""Writes a bundle's manifest, and its model card from that."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from esgscore.table_writer import staged
from esgscore_server.bundle import CARD, MANIFEST, Bundle, read_bundles
from esgscore_server.manifest import Figure, Manifest


def write_manifests(folder: Path, manifests: Sequence[Manifest]) -> None:
    listed = [
        manifest.model_dump(mode="json", exclude=None if manifest.student else {"student"}) for manifest in manifests
    ]
    with staged(folder / MANIFEST, replace=True) as partial:
        written = json.dumps(listed if len(listed) > 1 else listed[0], indent=2, ensure_ascii=False)
        partial.write_text(written + "\n", encoding="utf-8")


def record_test_scores(bundle: Bundle, scores: Mapping[str, list[Figure]]) -> None:
    """They change no answer, so the bundle keeps its version."""
    own = bundle.manifest.model_copy(update={"test_scores": {**bundle.manifest.test_scores, **scores}})
    stored = [each.manifest for each in read_bundles(bundle.folder)]
    write_manifests(bundle.folder, [own if manifest.task == own.task else manifest for manifest in stored])
    (bundle.folder / CARD).write_text(model_card(read_bundles(bundle.folder)), encoding="utf-8")


def model_card(bundles: Sequence[Bundle]) -> str:
    return "\n".join(map(_section, bundles))


def _section(bundle: Bundle) -> str:
    manifest = bundle.manifest
    backbone = manifest.backbone
    facts = {
        "Task": manifest.task,
        "Version": bundle.version,
        "Backbone": f"{backbone.name}, under its own licence" if backbone else "inside the bundle",
        **(
            {"Distilled from": f"{manifest.student.teacher}, whose data's terms also apply"} if manifest.student else {}
        ),
        "Languages": ", ".join(manifest.languages),
        "Labels": ", ".join(f"`{label}`" for label in manifest.labels),
        "Window": f"{manifest.window_tokens} tokens",
        "Served in": manifest.precision,
    }
    lines = [
        f"# {manifest.id}",
        "",
        "Its scores say what a text discusses and in what tone. They are no rating of anyone's performance.",
        "",
        *(f"- {name}: {value}" for name, value in facts.items()),
        "",
        "## Training data",
        "",
    ]
    if manifest.sources:
        lines += ["| Source | Examples | Credit | Terms |", "|---|---|---|---|"]
        lines += [f"| `{s.name}` | {s.examples:,} | {s.credit} | {s.terms} |" for s in manifest.sources]
    else:
        lines.append("Not recorded: see the model's own card. Its probabilities have not been calibrated here.")
    if manifest.test_scores:
        lines += ["", "## Test scores", "", "From `esgscore evaluate`, through the serving code.", ""]
        lines += ["| Benchmark | Measure | Score | 95% interval |", "|---|---|---|---|"]
        lines += [
            f"| `{benchmark}` | {figure.name} | {figure.value:.3f} | {figure.low:.3f} to {figure.high:.3f} |"
            for benchmark, figures in manifest.test_scores.items()
            for figure in figures
        ]
    elif manifest.scores:
        lines += [
            "",
            "## Dev scores",
            "",
            "These chose the epoch, so they flatter. `esgscore evaluate --record` adds test scores.",
            "",
        ]
        lines += ["| Measure | Score |", "|---|---|"]
        lines += [f"| {name} | {score:.3f} |" for name, score in manifest.scores.items()]
    if manifest.known_failures:
        lines += ["", "## Known failures", "", *(f"- {failure}" for failure in manifest.known_failures)]
    return "\n".join(lines) + "\n"
