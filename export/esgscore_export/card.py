"""Writes a bundle's model card from its manifest."""

from esgscore_server.bundle import Bundle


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
    if manifest.scores:
        lines += [
            "",
            "## Dev scores",
            "",
            "These chose the epoch, so they flatter. `esgscore evaluate` gives test scores.",
            "",
        ]
        lines += ["| Measure | Score |", "|---|---|"]
        lines += [f"| {name} | {score:.3f} |" for name, score in manifest.scores.items()]
    return "\n".join(lines) + "\n"
