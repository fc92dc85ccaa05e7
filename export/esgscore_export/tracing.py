"""Traces models into ONNX graphs. An adapter model's leaves its frozen backbone out."""

import copy
import hashlib
import io
import json
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from adapters.methods.lora import LoRA, LoRALinear
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from esgscore_export.network import ADAPTER, Network
from esgscore_server.backbone import WEIGHTS

OPSET = 18
INPUTS = ("input_ids", "attention_mask", "token_type_ids")
TRACED_SHAPE = (2, 12)


def trace(network: Network) -> onnx.ModelProto:
    network = copy.deepcopy(network).eval()
    if network.architecture.adapter != "full":
        network.backbone.eject_prefix_tuning(ADAPTER)
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, LoRALinear) and _is_plain_lora(layer):
                setattr(parent, name, _MergedLinear(layer))
    return traced(network)


def traced(network: nn.Module) -> onnx.ModelProto:
    tokens = torch.ones(TRACED_SHAPE, dtype=torch.long)
    mask = tokens.clone()
    mask[0, -1] = 0  # with no padding, a backbone may skip its mask and the trace would lose it
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer's doubts are settled by the parity check
        torch.onnx.export(
            network,
            (tokens, mask, torch.zeros_like(tokens)),
            buffer,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            do_constant_folding=False,  # folded weights would no longer be the backbone's
            input_names=list(INPUTS),
            output_names=["outputs"],
            dynamic_axes={name: {0: "rows", 1: "tokens"} for name in INPUTS} | {"outputs": {0: "rows"}},
        )
    return onnx.load_from_string(buffer.getvalue())


def _is_plain_lora(layer: LoRALinear) -> bool:
    lora = getattr(layer.loras, ADAPTER, None)
    return (
        isinstance(lora, LoRA) and lora.composition_mode == "add" and not lora.use_gating and not layer.fan_in_fan_out
    )


class _MergedLinear(nn.Module):
    """LoRA as a sum of weights, which the server folds into one: it ships small and costs nothing to serve."""

    def __init__(self, layer: LoRALinear) -> None:
        super().__init__()
        lora = layer.loras[ADAPTER]
        self.weight, self.bias = layer.weight, layer.bias
        self.down, self.up, self.scaling = lora.lora_A, lora.lora_B, lora.scaling

    def forward(self, tokens: Tensor) -> Tensor:
        return nn.functional.linear(tokens, self.weight + (self.up @ self.down) * self.scaling, self.bias)


def strip_backbone(model: onnx.ModelProto, weights: Path) -> None:
    """Replaces each tensor that the safetensors file holds with its place there, as ONNX external data."""
    places = {}
    with weights.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        body = file.tell()
        for start, end in (entry["data_offsets"] for name, entry in header.items() if name != "__metadata__"):
            file.seek(body + start)
            places[hashlib.sha256(file.read(end - start)).digest()] = body + start, end - start
    for tensor in model.graph.initializer:
        if place := places.get(hashlib.sha256(tensor.raw_data).digest()):
            onnx.external_data_helper.set_external_data(tensor, WEIGHTS, *place)
            tensor.ClearField("raw_data")


def shrink(model: onnx.ModelProto) -> None:
    """Stores in half precision the tensors that lose nothing by it, and drops the tracer's long names."""
    graph = model.graph
    for tensor in graph.initializer:
        if tensor.data_type == TensorProto.FLOAT and tensor.raw_data:
            values = numpy_helper.to_array(tensor)
            if np.array_equal(values, half := values.astype(np.float16)):
                name = tensor.name
                tensor.CopyFrom(numpy_helper.from_array(half, f"{name}.half"))
                graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT))
    for node in graph.node:
        node.ClearField("name")
        node.ClearField("doc_string")
