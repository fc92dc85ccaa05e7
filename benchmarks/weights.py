"""The weights of a shipped LoRA classifier for its peers, merged so that they pay no adapter cost."""

import logging
from pathlib import Path
from typing import Any

import onnx
import torch
import transformers
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers import optimizer
from transformers.modeling_outputs import SequenceClassifierOutput

from esgscore_server.bundle import GRAPH, Bundle
from esgscore_training.recipe import read_recipe


class _MeanPooled(transformers.BertForSequenceClassification):
    def forward(self, *, attention_mask: torch.Tensor, **inputs: Any) -> SequenceClassifierOutput:
        tokens, mask = self.bert(attention_mask=attention_mask, **inputs)[0], attention_mask.unsqueeze(-1)
        return SequenceClassifierOutput(logits=self.classifier((tokens * mask).sum(1) / mask.sum(1)))


class _Logits(torch.nn.Module):
    def __init__(self, model: _MeanPooled) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> Any:
        return self.model(input_ids=input_ids, attention_mask=attention_mask).logits


def save_for_peers(bundle: Bundle, folder: Path) -> None:
    """As ONNX: plain, with ONNX Runtime's transformer fusions, and those in dynamic int8."""
    pipeline, names = pipeline_for(bundle, "eager"), ["input_ids", "attention_mask"]
    pipeline.tokenizer.save_pretrained(folder)
    inputs = pipeline.tokenizer(["one", "two more words"], padding=True, return_tensors="pt")
    axes = {name: {0: "rows", 1: "tokens"} for name in names}
    plain = str(folder / "plain.onnx")
    arguments = tuple(inputs[name] for name in names)
    torch.onnx.export(
        _Logits(pipeline.model).eval(), arguments, plain, dynamo=False, input_names=names, dynamic_axes=axes
    )
    fused = optimizer.optimize_model(plain, "bert", opt_level=0)
    fused.save_model_to_file(str(folder / "fused.onnx"))
    for name in ("plain", "fused"):
        options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
        quantize_dynamic(folder / f"{name}.onnx", folder / f"{name}-int8.onnx", per_channel=True, extra_options=options)


def pipeline_for(bundle: Bundle, attention: str = "sdpa") -> Any:
    transformers.logging.set_verbosity(logging.CRITICAL)
    manifest, recipe = bundle.manifest, read_recipe(bundle.manifest.task).model
    graph = onnx.load(bundle.folder / GRAPH, load_external_data=False).graph
    tuned = {
        tensor.name.removesuffix(".half"): torch.tensor(onnx.numpy_helper.to_array(tensor)).float()
        for tensor in graph.initializer
        if tensor.raw_data
    }
    model = _MeanPooled.from_pretrained(
        recipe.backbone,
        revision=recipe.revision,
        id2label=dict(enumerate(manifest.labels)),
        attn_implementation=attention,
        problem_type="multi_label_classification",
    )
    model.classifier.load_state_dict({name: tuned[f"head.{name}"] for name in ("weight", "bias")})
    for name, layer in model.bert.named_modules():
        if (up := tuned.get(f"backbone.{name}.up")) is not None:
            layer.weight.data += up @ tuned[f"backbone.{name}.down"] * recipe.options["alpha"] / recipe.options["r"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(recipe.backbone, revision=recipe.revision)
    return transformers.pipeline("text-classification", model, tokenizer=tokenizer, top_k=None, truncation=True)
