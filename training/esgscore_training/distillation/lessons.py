"""Texts in the student's tokens, with what each teacher and each labeller said of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from esgscore_server.windows import Row, Windower
from esgscore_training.distillation.teachers import RunTeacher, Teacher, read_rows
from esgscore_training.examples import Example, label_matrix


@dataclass(frozen=True)
class Targets:
    """For one head. Tensors are indexed by text."""

    # Whether this head's teacher read the text.
    taught: Tensor
    outputs: Tensor
    truth: Tensor
    judged: Tensor

    def at(self, indices: Sequence[int]) -> "Targets":
        return Targets(self.taught[indices], self.outputs[indices], self.truth[indices], self.judged[indices])


@dataclass(frozen=True)
class Lessons:
    rows: list[Row]
    targets: list[Targets]
    # Per text, the teacher's states and attention scores, where a loss needs them.
    insides: list[tuple[Tensor, Tensor]]


def unlabelled(example: Example) -> Example:
    return replace(example, labels=(), judged=frozenset())


def readings(teacher: Teacher, examples: Sequence[Example]) -> list[Example]:
    """What the teacher reads of the examples: two towers read a theme and its passage apart."""
    if teacher.description.reads != "towers":
        return list(examples)
    texts = {text: example for example in examples for text in (example.text, example.query) if text}
    return [replace(unlabelled(example), text=text, query="") for text, example in texts.items()]


def prepare_lessons(
    teachers: Sequence[Teacher], examples: Sequence[Sequence[Example]], windower: Windower, inside: bool = False
) -> Lessons:
    """`examples` has a list per teacher. A text that several have is one lesson."""
    read = list(map(readings, teachers, examples))
    distinct = {(example.query, example.text): example for own in read for example in own}
    place = {key: index for index, key in enumerate(distinct)}
    targets = []
    for teacher, own in zip(teachers, read, strict=True):
        places = torch.tensor([place[example.query, example.text] for example in own])
        columns = torch.ones(len(own), dtype=torch.bool), torch.from_numpy(teacher.outputs(own))
        labels = map(torch.from_numpy, label_matrix(own, teacher.description.labels))
        spread = (
            part.new_zeros(len(place), *part.shape[1:]).index_copy(0, places, part) for part in (*columns, *labels)
        )
        targets.append(Targets(*spread))
    first, texts = teachers[0], list(distinct.values())
    insides = first.insides(texts) if inside and isinstance(first, RunTeacher) else []
    return Lessons(read_rows(windower, first.description, texts), targets, insides)
