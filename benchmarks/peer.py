"""The transformers pipeline on the weights of a shipped LoRA classifier, merged so that it pays no adapter cost."""

from typing import Any

import onnx
import torch
import transformers
from transformers.modeling_outputs import SequenceClassifierOutput

from esgscore_server.bundle import GRAPH, Bundle
from esgscore_training.recipe import read_recipe


class _MeanPooled(transformers.BertForSequenceClassification):
    def forward(self, *, attention_mask: torch.Tensor, **inputs: Any) -> SequenceClassifierOutput:
        tokens, mask = self.bert(attention_mask=attention_mask, **inputs)[0], attention_mask.unsqueeze(-1)
        return SequenceClassifierOutput(logits=self.classifier((tokens * mask).sum(1) / mask.sum(1)))


def pipeline_for(bundle: Bundle) -> Any:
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
        problem_type="multi_label_classification",
    )
    model.classifier.load_state_dict({name: tuned[f"head.{name}"] for name in ("weight", "bias")})
    for name, layer in model.bert.named_modules():
        if (up := tuned.get(f"backbone.{name}.up")) is not None:
            layer.weight.data += up @ tuned[f"backbone.{name}.down"] * recipe.options["alpha"] / recipe.options["r"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(recipe.backbone, revision=recipe.revision)
    return transformers.pipeline("text-classification", model, tokenizer=tokenizer, top_k=None, truncation=True)
