"""The torch model that training fits and export traces: a backbone, an adapter and a head."""

import logging
from pathlib import Path
from typing import Any, Literal

import adapters
import transformers
from pydantic import PositiveInt, field_validator
from torch import Tensor, nn
from transformers.utils.hub import cached_file

from esgscore.errors import ModelError
from esgscore_server.backbone import TOKENIZER
from esgscore_server.manifest import Record

ADAPTER = "task"

_CONFIGS = {
    "bottleneck": adapters.SeqBnConfig,
    "prefix": adapters.PrefixTuningConfig,
    "mam": adapters.MAMConfig,
    "lora": adapters.LoRAConfig,
}


class Architecture(Record):
    backbone: str
    revision: str | None = None
    # "full": no adapter; the backbone itself is tuned, all but its embeddings.
    adapter: Literal["bottleneck", "prefix", "mam", "lora", "full"]
    # Passed to the adapter's config class in `adapters`.
    options: dict[str, Any] = {}
    # "mean": a new layer on the mean token. "towers": the mean token at unit length.
    # "pretrained": the backbone's own classifier, its outputs named by `head_labels`.
    head: Literal["mean", "towers", "pretrained"] = "mean"
    head_labels: list[str] = []
    # Only this many top layers learn, so the work of those below can be cached. Default: all.
    tuned_layers: PositiveInt | None = None

    @field_validator("backbone")
    @classmethod
    def _from_any_directory(cls, name: str) -> str:
        return str(Path(name).resolve()) if Path(name).is_dir() else name


class Network(nn.Module):
    def __init__(self, architecture: Architecture, label_count: int) -> None:
        super().__init__()
        self.architecture = architecture
        pretrained_head = architecture.head == "pretrained"
        loader = transformers.AutoModelForSequenceClassification if pretrained_head else transformers.AutoModel
        try:
            self.backbone = loader.from_pretrained(
                architecture.backbone, revision=architecture.revision, attn_implementation="eager"
            )
            depth = self.backbone.config.num_hidden_layers
            self.frozen_depth = max(0, depth - (architecture.tuned_layers or depth))
            if architecture.adapter == "full":
                self.backbone.get_input_embeddings().requires_grad_(False)
                self._freeze_lower_layers()
            else:
                self._add_adapter()
        except (OSError, TypeError, ValueError) as error:
            raise ModelError(
                f"cannot build a {architecture.adapter} adapter on {architecture.backbone}: {error}"
            ) from error
        width = self.backbone.config.hidden_size
        self.head = nn.Linear(width, label_count) if architecture.head == "mean" else nn.Identity()
        self._tuned = [name for name, weight in self.named_parameters() if weight.requires_grad]
        if architecture.adapter == "lora":
            # It stays in the frozen layers: new, it changes nothing there, and a trained model's has to be kept.
            self._freeze_lower_layers()

    def _freeze_lower_layers(self) -> None:
        if self.frozen_depth:
            self.backbone.base_model.embeddings.requires_grad_(False)
            self.layers()[: self.frozen_depth].requires_grad_(False)

    def layers(self) -> nn.ModuleList:
        depth = self.backbone.config.num_hidden_layers
        return next(m for m in self.backbone.modules() if isinstance(m, nn.ModuleList) and len(m) == depth)

    def _add_adapter(self) -> None:
        adapters.init(self.backbone)
        # Activating an adapter warns, wrongly, that none is active.
        logging.getLogger("adapters.model_mixin").setLevel(logging.ERROR)
        kind, options = self.architecture.adapter, self.architecture.options
        if self.frozen_depth and kind != "lora":
            below: dict[str, Any] = {"leave_out": list(range(self.frozen_depth))}
            if kind == "mam":
                usual = adapters.MAMConfig()
                below = {part: getattr(usual, part).replace(**below) for part in ("prefix_tuning", "adapter")}
            options = options | below
        self.backbone.add_adapter(ADAPTER, _CONFIGS[kind](**options))
        self.backbone.train_adapter(ADAPTER)

    def tokenizer_file(self, scratch: Path) -> Path:
        """The backbone's own or, for one that has only a vocabulary, such as SciBERT, one written to `scratch`."""
        if own := self.published_file(TOKENIZER):
            return own
        name, revision = self.architecture.backbone, self.architecture.revision
        transformers.AutoTokenizer.from_pretrained(name, revision=revision).save_pretrained(scratch)
        return scratch / TOKENIZER

    def published_file(self, file: str) -> Path | None:
        name, revision = self.architecture.backbone, self.architecture.revision
        found = cached_file(name, file, revision=revision, _raise_exceptions_for_missing_entries=False)
        return Path(found) if found else None

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> Tensor:
        if self.architecture.head == "pretrained":
            return self._read(self.backbone, input_ids, attention_mask, token_type_ids)
        mean = self.mean_token(input_ids, attention_mask, token_type_ids)
        return nn.functional.normalize(mean, dim=-1) if self.architecture.head == "towers" else self.head(mean)

    def mean_token(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> Tensor:
        tokens, mask = self.tokens(input_ids, attention_mask, token_type_ids), attention_mask.unsqueeze(-1).float()
        return (tokens.float() * mask).sum(1) / mask.sum(1)

    def tokens(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> Tensor:
        """The last layer's vector for each token."""
        return self._read(self.backbone.base_model, input_ids, attention_mask, token_type_ids)

    @property
    def knows_token_types(self) -> bool:
        """Only some backbones do; the others' tokenizers may still emit them."""
        return getattr(self.backbone.config, "type_vocab_size", 0) > 1

    def _read(self, model: nn.Module, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> Tensor:
        types = {"token_type_ids": token_type_ids} if self.knows_token_types else {}
        output: Tensor = model(input_ids=input_ids, attention_mask=attention_mask, **types)[0]
        return output

    def tuned_weights(self) -> dict[str, Tensor]:
        weights = dict(self.named_parameters())
        return {name: weights[name].detach().cpu().clone() for name in self._tuned}

    def load_tuned_weights(self, weights: dict[str, Tensor]) -> None:
        if set(weights) != set(self._tuned):
            raise ModelError("the saved weights belong to another adapter or backbone; train the model again")
        self.load_state_dict(weights, strict=False)
