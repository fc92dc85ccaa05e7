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
from torch import Tensor
from tqdm import tqdm

from esgscore.errors import InvalidInputError
from esgscore_export.run import save_run
from esgscore_server.decisions import Floats, probabilities
from esgscore_server.manifest import Description
from esgscore_training.checkpoint import Checkpoint, refuse_other_files
from esgscore_training.dataset import Dataset
from esgscore_training.examples import Example, label_matrix
from esgscore_training.learner import Learner
from esgscore_training.recipe import Recipe

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 60.0


@dataclass
class _Progress:
    step: int = 0
    dev_scores: list[float] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    @property
    def epochs_since_best(self) -> int:
        return len(self.dev_scores) - 1 - int(np.argmax(self.dev_scores)) if self.dev_scores else 0


class Trainer:
    def __init__(self, recipe: Recipe, data: Dataset, folder: Path, learner: Learner | None = None) -> None:
        """`learner` is the recipe's network where that does not start untrained."""
        self._recipe, self._data, self._folder = recipe, data, folder
        self._checkpoint = Checkpoint(folder, self._identity())
        torch.manual_seed(recipe.schedule.seed)
        examples = [example for source in data.train.values() for example in source]
        self._learner = learner = learner or Learner(recipe, examples)
        self._network, self._objective = learner.network, learner.objective
        learner.start_new_labels(examples)
        self._optimiser = learner.new_optimiser()
        self._progress = _Progress()

    def train(self) -> Description:
        """Trains, or goes on from the folder's checkpoint, and saves the epoch that was best on dev."""
        self._resume()
        self._learner.hardware.announce()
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
        description = self._calibrated()
        save_run(self._folder, self._network, description)
        return description

    def predict(self, examples: Sequence[Example]) -> Floats:
        """The torch model's probabilities, for studies whose models are never served."""
        return self._learner.probabilities(examples)

    def _train_epoch(self, epoch: int) -> None:
        schedule = self._recipe.schedule
        batches = self._data.epoch(self._recipe, epoch)
        steps = len(batches)
        done, saved_at = self._progress.step - epoch * steps, time.monotonic()
        bar = tqdm(batches[done:], f"epoch {epoch + 1} of {schedule.epochs}", steps, False, initial=done, disable=None)
        for batch in bar:
            loss = self._learner.step(self._optimiser, batch, (self._progress.step + 0.5) / (steps * schedule.epochs))
            bar.set_postfix(loss=loss, refresh=False)
            self._progress.step += 1
            if time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                self._save_checkpoint()
                saved_at = time.monotonic()

    def _dev_outputs(self) -> dict[str, Tensor]:
        return {name: self._learner.outputs(examples) for name, examples in self._data.dev.items()}

    def _dev_scores(self, outputs: dict[str, Tensor]) -> dict[str, float]:
        """Per source, the mean over labels of average precision, which needs no threshold."""
        scores = {}
        for name, examples in self._data.dev.items():
            truth, judged = label_matrix(examples, self._learner.description.labels)
            chances = probabilities(outputs[name].numpy(), self._learner.description)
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
        scores = {f"{name}, dev: average precision": score for name, score in self._dev_scores(by_source).items()}
        self._learner.calibrate(examples, outputs)
        return self._learner.description.model_copy(update={"scores": scores, "sources": self._data.credits})

    def _identity(self) -> str:
        """What a checkpoint depends on. The rest of a recipe may change, and only repeats the last step."""
        rows = [(e.query, e.text, e.labels) for examples in self._data.train.values() for e in examples]
        free = {"id", "languages", "threshold", "calibrate_on", "temperature", "label_weights", "known_failures"}
        return f"{self._recipe.model_dump_json(exclude=free)} {hashlib.sha256(repr(rows).encode()).hexdigest()}"

    def _save_checkpoint(self) -> None:
        self._checkpoint.save(
            progress=asdict(self._progress),
            weights=self._network.tuned_weights(),
            optimiser=self._optimiser.state_dict(),
            random=torch.get_rng_state(),
            gpu_random=torch.cuda.get_rng_state_all(),
            memory=self._objective.memory,
        )

    def _resume(self) -> None:
        refuse_other_files(self._folder)
        if (state := self._checkpoint.load()) is None:
            return
        self._progress = _Progress(**state["progress"])
        self._network.load_tuned_weights(state["weights"])
        self._optimiser.load_state_dict(state["optimiser"])
        torch.set_rng_state(state["random"])
        torch.cuda.set_rng_state_all(state["gpu_random"][: torch.cuda.device_count()])
        self._objective.memory = state["memory"]
        log.info("resuming at step %d", self._progress.step)
