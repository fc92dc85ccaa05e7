"""Exports any Hugging Face sequence classifier, through optimum."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
import transformers
from optimum.exporters.onnx import onnx_export_from_model
from pydantic import ValidationError

from esgscore.errors import InvalidInputError, ModelError
from esgscore_export.tracing import OPSET
from esgscore_export.writer import Exported
from esgscore_server.backbone import TOKENIZER
from esgscore_server.manifest import Description, describe
from esgscore_server.tasks import CLAIMS, RELEVANCE, Task

_INFERENCE_LABELS = {"entailment": "supports", "contradiction": "refutes", "neutral": "not_enough_info"}


def export_classifier(
    name: str, task: Task, labels: Sequence[str], languages: Sequence[str], window_tokens: int, scratch: Path
) -> Exported:
    """`labels` name the model's outputs in order; with none, its own names are used."""
    try:
        model, loading = transformers.AutoModelForSequenceClassification.from_pretrained(name, output_loading_info=True)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise ModelError(f"{name} is neither a finished run nor a classifier that loads: {error}") from error
    if loading["missing_keys"]:
        raise ModelError(f"{name} has no trained classifier; train one on it with `esgscore train`")

    config = model.config
    labels = labels or _own_labels([config.id2label[index] for index in range(config.num_labels)], task)
    if len(labels) != config.num_labels:
        raise InvalidInputError(f"{name} has {config.num_labels} outputs; give --label that many times")
    multi_label = config.problem_type == "multi_label_classification" or len(labels) == 1
    # Inference models read the premise, here the evidence, first.
    pair_order = "text_then_query" if task is CLAIMS else "query_then_text"
    try:
        description = Description.model_validate({
            "id": re.sub(r"[^\w.-]+", "-", Path(name).resolve().name)[:64],
            "task": task.name,
            "labels": labels,
            "multi_label": multi_label,
            "languages": languages,
            "window_tokens": window_tokens,
            "reads": pair_order if task.has_query else "texts",
            "thresholds": dict.fromkeys(labels, 0.5) if multi_label else {},
        })  # fmt: skip
    except ValidationError as error:
        raise InvalidInputError(
            f"{name} cannot serve as asked ({describe(error)}); see --label and --language"
        ) from None

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the tracer's doubts are settled by the parity check
            onnx_export_from_model(model, scratch, opset=OPSET, task="text-classification", do_validation=False)
    except (KeyError, ValueError) as error:
        raise ModelError(f"optimum cannot export {name}: {error}") from error
    tokenizer.backend_tokenizer.save(str(scratch / TOKENIZER))
    graph = onnx.load(scratch / "model.onnx")
    inputs = {entry.name for entry in graph.graph.input}

    def reference(**tensors: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = model(**{key: value for key, value in tensors.items() if key in inputs}).logits
        return logits

    return Exported([description], graph, scratch / TOKENIZER, None, reference)


def _own_labels(names: list[str], task: Task) -> list[str]:
    if task is RELEVANCE and len(names) == 1:
        return list(RELEVANCE.labels)
    labels = ["_".join(re.findall(r"[a-z0-9]+", name.lower())) for name in names]
    return [_INFERENCE_LABELS.get(label, label) for label in labels] if task is CLAIMS else labels
