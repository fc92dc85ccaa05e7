"""Trains a student, with checkpoints that resume at the last whole epoch."""

import copy
import hashlib
import logging
import math
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from esgscore_export.student import Student
from esgscore_server.decisions import Floats, probabilities, selections
from esgscore_server.windows import Row
from esgscore_training.batches import run_by_length, shuffled, tensors
from esgscore_training.checkpoint import Checkpoint
from esgscore_training.distillation.augmentation import Episode, Selector
from esgscore_training.distillation.course import Course
from esgscore_training.distillation.lessons import Lessons
from esgscore_training.distillation.losses import InsideLoss, chances, head_loss
from esgscore_training.distillation.recipe import StudentRecipe
from esgscore_training.hardware import Hardware
from esgscore_training.learner import rate_at
from esgscore_training.measures import micro_f1

log = logging.getLogger(__name__)


class Distiller:
    def __init__(self, recipe: StudentRecipe, course: Course, folder: Path | None = None) -> None:
        """With a `folder`, it keeps a checkpoint there."""
        self._recipe, self._course = recipe, course
        self._models = [teacher.description for teacher in course.teachers]
        self._lessons = course.lessons([pool.train for pool in course.pools], recipe.losses.inside)
        self._variants = course.variants(recipe)
        self._checkpoint = Checkpoint(folder, self._identity()) if folder else None
        tagger = course.tagger if recipe.shape.tags else None
        torch.manual_seed(recipe.schedule.seed)
        self.sizes = [targets.outputs.shape[1] for targets in self._lessons.targets]
        self.student = student = Student(recipe.shape, len(course.vocabulary.vectors), self._models, self.sizes)
        student.words.load_state_dict({"weight": torch.from_numpy(course.vocabulary.vectors)})
        if tagger:
            student.get_submodule("encoder.tagger").load_state_dict(tagger.state_dict())
        for head, targets in zip(student.heads, self._lessons.targets, strict=True):
            head.get_parameter("out.bias").data = targets.outputs[targets.taught].mean(0)
        self._inside = self._inside_loss() if recipe.losses.inside else None
        self.selector = Selector(recipe.augmentation, self.sizes[0]) if recipe.augmentation else None

        self._modules = nn.ModuleList(filter(None, [student, self._inside]))
        self._hardware = Hardware(self._modules)
        [words] = student.words.parameters()
        self._dense = [weight for weight in self._modules.parameters() if weight.requires_grad and weight is not words]
        self._optimisers = [torch.optim.AdamW(self._dense, fused=True), torch.optim.SparseAdam([words])]
        self._scores: list[float] = []
        self._best: dict[str, Tensor] = {}

    def train(self) -> None:
        """Leaves the student at the epoch that was best on dev."""
        schedule = self._recipe.schedule
        steps = math.ceil(len(self._lessons.rows) / schedule.batch_size)
        epochs = max(schedule.epochs, math.ceil(schedule.least_steps / steps))
        self._resume()
        self._hardware.announce()
        while len(self._scores) < epochs:
            self._train_epoch(len(self._scores), epochs)
            scores = self.dev_scores()
            self._scores.append(float(np.mean(list(scores.values()))))
            if self._scores[-1] == max(self._scores):
                self._best = copy.deepcopy(self.student.state_dict())
            log.info("epoch %d of %d: dev %s", len(self._scores), epochs, scores)
            self._save()
        self.student.load_state_dict(self._best)
        self.student.eval()

    def outputs(self, rows: Sequence[Row]) -> list[Floats]:
        """Per head, before calibration."""
        self.student.eval()
        with torch.no_grad(), self._hardware.autocast():
            outputs = run_by_length(lambda batch: self.student(**tensors(batch, self._hardware.device)), rows).numpy()
        return np.split(outputs, np.cumsum(self.sizes[:-1]), axis=1)

    def dev_scores(self) -> dict[str, float]:
        """Per task, micro-F1 against the labels or, where there are none, the teacher. For vectors, their cosine."""
        dev, scores = self._course.dev, {}
        for model, outputs, targets in zip(self._models, self.outputs(dev.rows), dev.targets, strict=True):
            own, wanted = outputs[targets.taught], targets.outputs[targets.taught].numpy()
            if model.reads == "towers":
                score = (own * wanted).sum(1).mean()
            else:
                chosen, taught = (selections(probabilities(side, model), model) for side in (own, wanted))
                score = micro_f1(
                    np.where(targets.judged[targets.taught], targets.truth[targets.taught], taught), chosen
                )
            scores[model.task] = round(float(np.nan_to_num(score)), 4)
        return scores

    def _train_epoch(self, epoch: int, epochs: int) -> None:
        schedule, variants, plan = self._recipe.schedule, self._variants, self._recipe.augmentation
        chance = random.Random(f"{schedule.seed} {epoch}")
        torch.manual_seed(chance.getrandbits(63))
        batches = shuffled(self._lessons.rows, schedule.batch_size, chance)
        extra = shuffled(variants.lessons.rows, schedule.batch_size, chance) if variants else []
        score = sum(self.dev_scores().values()) if variants else 0
        for step, batch in enumerate(tqdm(batches, f"epoch {epoch + 1}", leave=False, disable=None)):
            share = (epoch + (step + 0.5) / len(batches)) / epochs
            for optimiser, peak in zip(self._optimisers, (schedule.learning_rate, schedule.word_rate), strict=True):
                optimiser.param_groups[0]["lr"] = peak * rate_at(share)
                optimiser.zero_grad()
            loss = self._losses(self._lessons, batch)[0].mean()
            if self.selector and variants and step < len(extra):
                each, outputs = self._losses(variants.lessons, extra[step])
                sides = variants.lessons.targets[0].outputs[extra[step]], outputs[0]
                teacher, student = (
                    s if self._models[0].reads == "towers" else chances(s, self._models[0]) for s in sides
                )
                loss = loss + (each * self.selector.choose(teacher, student, variants.divergence[extra[step]])).mean()
            loss.backward()
            nn.utils.clip_grad_norm_(self._dense, 5.0)
            for optimiser in self._optimisers:
                optimiser.step()
            if self.selector and plan and ((step + 1) % plan.episode_steps == 0 or step + 1 == len(batches)):
                before, score = score, sum(self.dev_scores().values())
                self.selector.reward(score - before)

    def _losses(self, lessons: Lessons, batch: list[int]) -> tuple[Tensor, list[Tensor]]:
        """Each text's loss, and each head's outputs. They are small, and stay on the CPU wherever the student runs."""
        inputs = tensors([lessons.rows[index] for index in batch], self._hardware.device)
        self.student.train()
        with self._hardware.autocast():
            outputs, signals = self.student.read(**inputs, word_dropout=self._recipe.schedule.word_dropout)
            insides = [lessons.insides[index] for index in batch if self._inside]
            inside = [self._inside(signals, inputs["input_ids"], insides).cpu()] if self._inside else []
        outputs = [own.cpu() for own in outputs]
        parts = [
            head_loss(own, targets.at(batch), model, self._recipe.losses)
            for own, targets, model in zip(outputs, lessons.targets, self._models, strict=True)
        ]
        return torch.stack([*parts, *inside]).sum(0), outputs

    def _inside_loss(self) -> InsideLoss:
        table = self._course.teachers[0].word_table()
        assert table is not None
        words = torch.from_numpy(table[self._course.vocabulary.teacher_tokens])
        widths = self._recipe.shape.width, self.student.encoder.width, self._lessons.insides[0][0].shape[1]
        return InsideLoss(self._recipe.losses, words, *widths)

    def _identity(self) -> str:
        """What a checkpoint depends on. The rest of a recipe may change, and only repeats the last step."""
        digest = hashlib.sha256(repr(self._lessons.rows).encode())
        for targets in self._lessons.targets:
            digest.update(targets.truth.numpy().tobytes())
        recipe = self._recipe.model_dump_json(include={"shape", "losses", "augmentation", "schedule"})
        return f"{recipe} {[teacher.version for teacher in self._course.teachers]} {digest.hexdigest()}"

    def _stateful(self) -> list[Any]:
        return [self._modules, *self._optimisers, *([self.selector, self.selector.optimiser] if self.selector else [])]

    def _save(self) -> None:
        if self._checkpoint:
            self._checkpoint.save(
                scores=self._scores,
                best=self._best,
                parts=[part.state_dict() for part in self._stateful()],
                episodes=list(map(tuple, self.selector.episodes)) if self.selector else [],
            )

    def _resume(self) -> None:
        if self._checkpoint and (state := self._checkpoint.load()):
            self._scores, self._best = state["scores"], state["best"]
            for part, own in zip(self._stateful(), state["parts"], strict=True):
                part.load_state_dict(own)
            if self.selector:
                self.selector.episodes = [Episode(*episode) for episode in state["episodes"]]
            log.info("resuming after epoch %d", len(self._scores))
