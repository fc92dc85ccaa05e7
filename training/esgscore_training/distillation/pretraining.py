"""Domain pretraining: masked language modelling that turns a backbone into one for a user's kind of text."""

import logging
import random
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from tqdm import tqdm

from esgscore.errors import InvalidInputError, ModelError
from esgscore_server.backbone import TOKENIZER
from esgscore_server.windows import Row, Windower
from esgscore_training.batches import shuffled, tensors
from esgscore_training.checkpoint import Checkpoint, refuse_other_files
from esgscore_training.hardware import Hardware

log = logging.getLogger(__name__)

_WINDOW, _BATCH, _MASKED = 126, 32, 0.15
_RATE, _HEAD_RATE = 5e-5, 2e-3
_CHECKPOINT_STEPS, _MOST_DEV = 200, 256


class _MaskedModel(nn.Module):
    """Sentence encoders are published without their word-guessing head, so a new one reads the word vectors."""

    def __init__(self, backbone: Any, mask_token: int, special: Sequence[int]) -> None:
        super().__init__()
        self.backbone, self._mask_token, self._special = backbone, mask_token, torch.tensor(special)
        # Frozen, so that words which the texts lack keep their place among the others.
        count, width = backbone.get_input_embeddings().requires_grad_(False).weight.shape
        self.head = nn.Sequential(nn.Linear(backbone.config.hidden_size, width), nn.GELU(), nn.LayerNorm(width))
        self.bias = nn.Parameter(torch.zeros(count))

    def forward(self, rows: Sequence[Row], chance: torch.Generator) -> Tensor:
        inputs = tensors(rows)
        tokens, mask = inputs["input_ids"], inputs["attention_mask"]
        draws = torch.rand(tokens.shape, generator=chance).masked_fill(
            torch.isin(tokens, self._special) | (mask == 0), 9
        )
        hidden = draws <= draws.min().clamp(min=_MASKED)
        # As in BERT: most are masked, a tenth replaced, and a tenth left.
        noise = torch.randint(len(self.bias), tokens.shape, generator=chance)
        shown = torch.where(draws < 0.8 * _MASKED, self._mask_token, torch.where(draws < 0.9 * _MASKED, noise, tokens))
        words = self.backbone.get_input_embeddings().weight
        states = self.backbone(input_ids=shown.to(words.device), attention_mask=mask.to(words.device))[0][hidden]
        return nn.functional.cross_entropy(self.head(states) @ words.T + self.bias, tokens[hidden].to(words.device))


def pretrain(name: str, revision: str | None, texts: Sequence[str], epochs: int, target: Path) -> tuple[float, float]:
    """Saves the backbone to `target`, and returns the loss on held-out texts before and after. It resumes."""
    refuse_other_files(target)
    try:
        backbone = transformers.AutoModel.from_pretrained(name, revision=revision)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision)
    except (OSError, ValueError) as error:
        raise ModelError(f"cannot load the backbone {name}: {error}") from error
    if tokenizer.mask_token_id is None:
        raise ModelError(f"{name} has no mask token; choose a backbone of BERT's kind")
    with tempfile.TemporaryDirectory() as scratch:
        tokenizer.save_pretrained(scratch)
        windower = Windower(Path(scratch, TOKENIZER))
    rows = [windower.row(window) for text in texts for window in windower.windows(text, _WINDOW)]
    if len(rows) < 10:
        raise InvalidInputError(f"{len(rows)} texts are too few to learn from; give thousands")
    chance = random.Random(0)
    chance.shuffle(rows)
    dev, rows = rows[: (held := min(len(rows) // 10, _MOST_DEV))], rows[held:]
    batches = [batch for _ in range(epochs) for batch in shuffled(rows, _BATCH, chance)]

    torch.manual_seed(0)
    model = _MaskedModel(backbone, tokenizer.mask_token_id, tokenizer.all_special_ids).eval()
    model.bias.data = (
        torch.tensor([t for row in rows for t in row.tokens]).bincount(minlength=len(model.bias)).add(0.1).log()
    )
    hardware = Hardware(model)
    hardware.announce()
    tuned = [weight for weight in backbone.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW([{"params": tuned}, {"params": [*model.head.parameters(), model.bias]}], fused=True)

    def dev_loss() -> float:
        with torch.no_grad(), hardware.autocast():
            return float(model(dev, torch.Generator().manual_seed(0)))

    before, done = dev_loss(), 0
    checkpoint = Checkpoint(target, f"{name} {revision} {epochs} {hash(tuple(tuple(row.tokens) for row in rows))}")
    if state := checkpoint.load():
        done = state["step"]
        model.load_state_dict(state["model"])
        optimiser.load_state_dict(state["optimiser"])
        log.info("resuming at step %d", done)
    for step in tqdm(range(done, len(batches)), "pretraining", len(batches), initial=done, leave=False, disable=None):
        # The head learns alone at first: its early errors would only damage the backbone.
        share = step / len(batches)
        rates = _RATE * max(0, min(5 * share - 0.5, 1.25 * (1 - share))), _HEAD_RATE * (1 - share)
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate
        with hardware.autocast():
            loss = model([rows[index] for index in batches[step]], torch.Generator().manual_seed(step))
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(tuned, 1.0)
        optimiser.step()
        if (step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == len(batches):
            checkpoint.save(step=step + 1, model=model.state_dict(), optimiser=optimiser.state_dict())
    backbone.save_pretrained(target)
    tokenizer.save_pretrained(target)
    return before, dev_loss()
