"""Writes a bundle's model card from its manifest."""

from collections.abc import Mapping

from esgscore.table_writer import staged
from esgscore_server.bundle import CARD, MANIFEST, Bundle
from esgscore_server.manifest import Figure


def record_test_scores(bundle: Bundle, scores: Mapping[str, list[Figure]]) -> None:
    """They change no answer, so the bundle keeps its version."""
    manifest = bundle.manifest.model_copy(update={"test_scores": {**bundle.manifest.test_scores, **scores}})
    with staged(bundle.folder / MANIFEST, replace=True) as partial:
        partial.write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
    (bundle.folder / CARD).write_text(model_card(Bundle(bundle.folder, manifest)), encoding="utf-8")


def model_card(bundle: Bundle) -> str:
    manifest = bundle.manifest
    backbone = manifest.backbone
    facts = {
        "Task": manifest.task,
        "Version": bundle.version,
        "Backbone": f"{backbone.name}, under its own licence" if backbone else "inside the bundle",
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
