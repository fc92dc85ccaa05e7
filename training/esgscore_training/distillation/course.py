"""Everything that a student learns from, made ready: vocabulary, tagger, lessons and their variants."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from esgscore.errors import InvalidInputError
from esgscore_export.student import Tagger
from esgscore_training.distillation.augmentation import variants
from esgscore_training.distillation.lessons import Lessons, prepare_lessons, readings, unlabelled
from esgscore_training.distillation.losses import chances
from esgscore_training.distillation.pool import Pool
from esgscore_training.distillation.recipe import StudentRecipe
from esgscore_training.distillation.tagging import train_tagger
from esgscore_training.distillation.teachers import RunTeacher, Teacher
from esgscore_training.distillation.vocabulary import build_vocabulary
from esgscore_training.examples import Example


@dataclass(frozen=True)
class Variants:
    lessons: Lessons
    # Per variant, how far the teacher's answer moved from that for the original, as a KL divergence.
    divergence: Tensor


class Course:
    """Several students may take one course, if their recipes agree on the word vectors."""

    def __init__(self, teachers: Sequence[Teacher], pools: Sequence[Pool], recipe: StudentRecipe, data: Path) -> None:
        models = [teacher.description for teacher in teachers]
        if len({model.task for model in models}) < len(models):
            raise InvalidInputError("two teachers have one task; leave one out")
        if len({(model.reads_pairs and model.reads, model.window_tokens) for model in models}) > 1:
            raise InvalidInputError("these teachers read texts in different ways; distil each into its own student")
        self.teachers, self.pools, self._data = teachers, pools, data
        texts = {text for pool in pools for example in pool.train for text in (example.text, example.query)}
        self.vocabulary = build_vocabulary(teachers, texts, recipe)

    @cached_property
    def tagger(self) -> Tagger:
        return train_tagger(self.vocabulary, self._data)

    @cached_property
    def dev(self) -> Lessons:
        return self.lessons([pool.dev_examples for pool in self.pools])

    def lessons(self, examples: Sequence[Sequence[Example]], inside: bool = False) -> Lessons:
        if inside and not (len(self.teachers) == 1 and isinstance(self.teachers[0], RunTeacher)):
            raise InvalidInputError("the attention, hidden and embedding losses need one run as the only teacher")
        return prepare_lessons(self.teachers, examples, self.vocabulary.windower, inside)

    def variants(self, recipe: StudentRecipe) -> Variants | None:
        if recipe.augmentation is None:
            return None
        if len(self.teachers) > 1:
            raise InvalidInputError("augmentation needs a single teacher")
        teacher, windower = self.teachers[0], self.vocabulary.windower
        examples = readings(teacher, self.pools[0].train)
        if not (pairs := variants(examples, self.tagger, windower, recipe.augmentation, recipe.schedule.seed)):
            raise InvalidInputError("no text has a word of those parts of speech; choose others")
        originals, changed = zip(*pairs, strict=True)
        if recipe.losses.alpha < 1:  # a swap may change the truth, so where a teacher can speak, only it does
            changed = tuple(map(unlabelled, changed))
        before, after = (torch.from_numpy(teacher.outputs(side)) for side in (originals, changed))
        model = teacher.description
        if model.reads == "towers":  # vectors have no distribution, so their cosine stands in
            divergence = 1 - (before * after).sum(-1)
        else:
            kind = torch.distributions.Bernoulli if model.multi_label else torch.distributions.Categorical
            sides = (kind(chances(side, model).clamp(1e-6, 1 - 1e-6)) for side in (before, after))
            divergence = torch.distributions.kl_divergence(*sides).reshape(len(pairs), -1).sum(-1)
        return Variants(self.lessons([changed], recipe.losses.inside), divergence)
