"""Trains one recipe's adapter, with early stopping and checkpoints that resume exactly."""

import hashlib
import logging
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import average_precision_score
from torch import Tensor, nn
from tqdm import tqdm

from esgscore.errors import InvalidInputError
from esgscore_export.network import Network
from esgscore_export.run import save_run
from esgscore_server.decisions import Floats, probabilities
from esgscore_server.manifest import Calibration, Description
from esgscore_training.calibration import best_threshold, fit_calibration
from esgscore_training.dataset import Dataset
from esgscore_training.examples import Example, label_matrix
from esgscore_training.objectives import Classification, TwoTowers
from esgscore_training.recipe import Recipe

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 60.0
# A new head starts from nothing, so it learns faster than the rest.
_HEAD_SPEED_UP, _LEAST_HEAD_RATE = 5, 2e-3


@dataclass
class _Progress:
    step: int = 0
    dev_scores: list[float] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    @property
    def epochs_since_best(self) -> int:
        return len(self.dev_scores) - 1 - int(np.argmax(self.dev_scores)) if self.dev_scores else 0


class Trainer:
    def __init__(self, recipe: Recipe, data: Dataset, folder: Path) -> None:
        self._recipe, self._data, self._folder = recipe, data, folder
        self._checkpoint = folder / "checkpoint.pt"
        self._description = recipe.description()
        torch.manual_seed(recipe.schedule.seed)
        self._network = Network(recipe.model, len(self._description.labels))
        self._bfloat16 = use_bfloat16(self._network)
        examples = [example for source in data.train.values() for example in source]
        self._objective = (
            TwoTowers(self._network, self._description, examples)
            if self._description.reads == "towers"
            else Classification(self._network, self._description)
        )
        if isinstance(head := self._network.head, nn.Linear):
            # Starting at each label's frequency spares the adapter from having to learn that most are absent.
            shares = label_matrix(examples, self._description.labels)[0].mean(0)
            head.bias.data = torch.from_numpy(shares).float().logit(eps=1e-3)
        adapter = [weight for weight in self._network.backbone.parameters() if weight.requires_grad]
        self._optimiser = torch.optim.AdamW([{"params": adapter}, {"params": list(head.parameters())}], fused=True)
        self._progress = _Progress()

    def train(self) -> Description:
        """Trains, or goes on from the folder's checkpoint, and saves the epoch that was best on dev."""
        self._resume()
        schedule, progress = self._recipe.schedule, self._progress
        while len(progress.dev_scores) < schedule.epochs and progress.epochs_since_best < schedule.patience:
            self._train_epoch(len(progress.dev_scores))
            scores = self._dev_scores(self._dev_outputs())
            progress.dev_scores.append(float(np.mean(list(scores.values()))))
            if progress.epochs_since_best == 0:
                progress.best_weights = self._network.tuned_weights()
            log.info("epoch %d: dev average precision %s", len(progress.dev_scores), scores)
            self._save_checkpoint()
        self._network.load_tuned_weights(progress.best_weights)
        self._description = self._calibrated()
        save_run(self._folder, self._network, self._description)
        return self._description

    def predict(self, examples: Sequence[Example]) -> Floats:
        """The torch model's probabilities, for studies whose models are never served."""
        return probabilities(self._outputs(examples).numpy(), self._description)

    def _train_epoch(self, epoch: int) -> None:
        schedule = self._recipe.schedule
        batches = self._data.epoch(self._recipe, epoch)
        steps = len(batches)
        done, saved_at = self._progress.step - epoch * steps, time.monotonic()
        peaks = schedule.learning_rate, max(schedule.learning_rate * _HEAD_SPEED_UP, _LEAST_HEAD_RATE)
        self._network.train(schedule.dropout)
        for batch in tqdm(batches[done:], f"epoch {epoch + 1}", steps, initial=done, leave=False, disable=None):
            # Up for the first twentieth of training, then straight down.
            share = (self._progress.step + 0.5) / (steps * schedule.epochs)
            for group, peak in zip(self._optimiser.param_groups, peaks, strict=True):
                group["lr"] = peak * min(20 * share, (1 - share) / 0.95)
            with torch.autocast("cpu", enabled=self._bfloat16):
                loss = self._objective.loss(batch)
            self._optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(self._network.parameters(), 1.0)
            self._optimiser.step()
            self._progress.step += 1
            if time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                self._save_checkpoint()
                saved_at = time.monotonic()

    def _dev_outputs(self) -> dict[str, Tensor]:
        return {name: self._outputs(examples) for name, examples in self._data.dev.items()}

    def _outputs(self, examples: Sequence[Example]) -> Tensor:
        self._network.eval()
        with torch.no_grad(), torch.autocast("cpu", enabled=self._bfloat16):
            return self._objective.outputs(examples)

    def _dev_scores(self, outputs: dict[str, Tensor]) -> dict[str, float]:
        """Per source, the mean over labels of average precision, which needs no threshold."""
        scores = {}
        for name, examples in self._data.dev.items():
            truth, judged = label_matrix(examples, self._description.labels)
            chances = probabilities(outputs[name].numpy(), self._description)
            each = [
                average_precision_score(applies[known], chance[known])
                for applies, known, chance in zip(truth.T, judged.T, chances.T, strict=True)
                if applies.any()
            ]
            if each:
                scores[name] = round(float(np.mean(each)), 4)
        if not scores:
            raise InvalidInputError("no dev example has a label; add a dev source to the recipe")
        return scores

    def _calibrated(self) -> Description:
        by_source = self._dev_outputs()
        names = self._recipe.calibrate_on or self._recipe.dev
        outputs = torch.cat([by_source[name] for name in names])
        examples = [example for name in names for example in self._data.dev[name]]
        truth, judged = label_matrix(examples, self._description.labels)
        multi_label = self._description.multi_label
        fitted = fit_calibration(outputs, torch.from_numpy(truth), torch.from_numpy(judged), multi_label)
        description = self._description.model_copy(
            update={
                "calibration": Calibration(**{name: round(v / self._recipe.temperature, 4) for name, v in fitted}),
                "scores": {f"{name}, dev: average precision": v for name, v in self._dev_scores(by_source).items()},
                "sources": self._data.credits,
            }
        )
        if multi_label and self._recipe.threshold is None:
            threshold = best_threshold(probabilities(outputs.numpy(), description)[judged], truth[judged])
            return description.model_copy(update={"thresholds": dict.fromkeys(description.labels, threshold)})
        return description

    def _identity(self) -> str:
        """What a checkpoint depends on. The rest of a recipe may change, and only repeats the last step."""
        rows = [(e.query, e.text, e.labels) for examples in self._data.train.values() for e in examples]
        free = {"id", "languages", "threshold", "calibrate_on", "temperature", "label_weights", "known_failures"}
        return f"{self._recipe.model_dump_json(exclude=free)} {hashlib.sha256(repr(rows).encode()).hexdigest()}"

    def _save_checkpoint(self) -> None:
        state = {
            "identity": self._identity(),
            "progress": asdict(self._progress),
            "weights": self._network.tuned_weights(),
            "optimiser": self._optimiser.state_dict(),
            "random": torch.get_rng_state(),
            "memory": self._objective.memory,
        }
        self._folder.mkdir(parents=True, exist_ok=True)
        partial = self._checkpoint.with_suffix(".partial")
        torch.save(state, partial)
        partial.replace(self._checkpoint)

    def _resume(self) -> None:
        if not self._checkpoint.exists():
            if self._folder.exists() and any(path.suffix != ".partial" for path in self._folder.iterdir()):
                raise InvalidInputError(f"{self._folder} holds files but no checkpoint; choose another folder")
            return
        state = torch.load(self._checkpoint, weights_only=True)
        if state["identity"] != self._identity():
            raise InvalidInputError(f"{self._folder} holds a run of another recipe or data; choose another folder")
        self._progress = _Progress(**state["progress"])
        self._network.load_tuned_weights(state["weights"])
        self._optimiser.load_state_dict(state["optimiser"])
        torch.set_rng_state(state["random"])
        self._objective.memory = state["memory"]
        log.info("resuming at step %d", self._progress.step)


def use_bfloat16(network: Network) -> bool:
    """Where the processor has bfloat16, training is nearly three times as fast with it."""
    capabilities = torch.cpu.get_capabilities()
    if not (capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")):
        return False
    # Autocast would convert frozen weights again on every pass.
    for layer in network.modules():
        if isinstance(layer, nn.Linear) and not layer.weight.requires_grad:
            layer.weight.data = layer.weight.data.bfloat16()
    return True
