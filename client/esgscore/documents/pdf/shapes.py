"""Text with its place on a page, in points from the top left."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol


class Word(NamedTuple):
    text: str
    left: float
    right: float
    baseline: float
    size: float
    bold: bool


@dataclass(slots=True)
class Line:
    """Words on one baseline, within one column or cell."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    bold: bool
    starts_footnote: bool = False

    @property
    def top(self) -> float:
        return self.baseline - 0.75 * self.size

    @property
    def bottom(self) -> float:
        return self.baseline + 0.15 * self.size


@dataclass
class Page:
    number: int
    height: float
    # In the order they were drawn, which keeps a cell's or a column's lines together.
    lines: list[Line]
    printed_number: str = ""
    is_unread: bool = False


class Shape(Protocol):
    @property
    def left(self) -> float: ...
    @property
    def right(self) -> float: ...
    @property
    def top(self) -> float: ...
    @property
    def bottom(self) -> float: ...
    @property
    def size(self) -> float: ...


class Box:
    """The rectangle around some shapes, with the type size of the first."""

    def __init__(self, shapes: Iterable[Shape]) -> None:
        first, *others = shapes
        self.left, self.right, self.top, self.bottom = first.left, first.right, first.top, first.bottom
        self.size = first.size
        for shape in others:
            self.include(shape)

    def include(self, shape: Shape) -> None:
        self.left, self.right = min(self.left, shape.left), max(self.right, shape.right)
        self.top, self.bottom = min(self.top, shape.top), max(self.bottom, shape.bottom)


class TextBox(Box):
    """A paragraph, or the part of one that is in one column."""

    def __init__(self, lines: list[Line], page: Page) -> None:
        super().__init__(lines)
        self.lines, self.page = lines, page
        self.text = " ".join(line.text for line in lines)
        self.bold = all(line.bold for line in lines)


def overlap(first: Shape, second: Shape) -> float:
    """The width that they share; negative if they stand apart."""
    return min(first.right, second.right) - max(first.left, second.left)


def same_size(first: Shape, second: Shape) -> bool:
    return abs(first.size - second.size) <= 0.1 * max(first.size, second.size)
