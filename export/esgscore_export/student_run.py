"""A finished run of `esgscore distill`: how it is saved, and how it is exported."""

from pathlib import Path
from typing import Literal

import safetensors.torch
import torch
from torch import Tensor, nn

from esgscore_export.run import read_run
from esgscore_export.student import Shape, Student
from esgscore_export.tracing import traced
from esgscore_export.writer import Exported
from esgscore_server.backbone import TOKENIZER
from esgscore_server.manifest import Description, Record

STUDENT_FILE = "student.json"
_WEIGHTS = "student.safetensors"


class StudentRun(Record):
    format_version: Literal[1] = 1
    shape: Shape
    heads: list[Description]


class _ByteTable(nn.Module):
    """Word vectors in one byte a number, with a scale per word. They are most of a student's size."""

    def __init__(self, table: Tensor) -> None:
        super().__init__()
        steps = table.abs().amax(1, keepdim=True).clamp(min=1e-9) / 127
        self.steps, self.table = nn.Buffer(steps), nn.Buffer((table / steps).round().to(torch.int8))

    def forward(self, input_ids: Tensor) -> Tensor:
        return nn.functional.embedding(input_ids, self.table).float() * nn.functional.embedding(input_ids, self.steps)


def save_student(folder: Path, student: Student, heads: list[Description], tokenizer: str) -> None:
    (folder / TOKENIZER).write_text(tokenizer, encoding="utf-8")
    safetensors.torch.save_file({name: w.clone() for name, w in student.state_dict().items()}, folder / _WEIGHTS)
    run = StudentRun(shape=student.shape, heads=heads)
    (folder / STUDENT_FILE).write_text(run.model_dump_json(indent=2), encoding="utf-8")


def export_student(folder: Path) -> Exported:
    run, weights = read_run(StudentRun, folder / STUDENT_FILE, folder / _WEIGHTS, "distill")
    sizes = [len(range(*head.student.columns)) for head in run.heads if head.student]
    student = Student(run.shape, len(table := weights["words.weight"]), run.heads, sizes)
    student.load_state_dict(weights)
    student.words = _ByteTable(table)
    return Exported(run.heads, traced(student.eval()), folder / TOKENIZER, None, student)
