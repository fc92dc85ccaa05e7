"""Puts the shapes of a page in reading order: down each column, then across."""

from collections.abc import Sequence
from typing import TypeVar

from esgscore.documents.pdf.shapes import Shape

S = TypeVar("S", bound=Shape)
Span = tuple[float, float]

_DEPTH = 8
_COLUMNS = 20
# In type sizes. A wider gap across the page ends its columns.
_SECTION_GAP = 3
_TITLE_RATIO = 1.5


def reading_order(shapes: Sequence[S], depth: int = 0) -> list[S]:
    if len(shapes) < 2 or depth > _DEPTH:
        return list(shapes)
    parts = _sections(shapes)
    if len(parts) == 1:
        columns = _columns([(shape.left, shape.right) for shape in shapes])
        if not 1 < len(columns) <= _COLUMNS:
            return sorted(shapes, key=lambda shape: shape.top)
        # Only the first gutter is cut, since a box may span the columns after it.
        edge = columns[0][1]
        parts = [[shape for shape in shapes if (shape.left <= edge) == is_first] for is_first in (True, False)]
    return [shape for part in parts for shape in reading_order(part, depth + 1)]


def _columns(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for left, right in sorted(spans):
        if merged and left <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(right, merged[-1][1])
        else:
            merged.append((left, right))
    return merged


def _bands(shapes: Sequence[S]) -> list[tuple[float, list[S]]]:
    """The shapes between gaps that cross the page, each group with the gap above it."""
    bands: list[tuple[float, list[S]]] = []
    bottom = float("-inf")
    for shape in sorted(shapes, key=lambda shape: shape.top):
        if shape.top > bottom:
            bands.append((shape.top - bottom, []))
        bands[-1][1].append(shape)
        bottom = max(bottom, shape.bottom)
    return bands


def _sections(shapes: Sequence[S]) -> list[list[S]]:
    """Joins bands that share a gutter: two columns often end a paragraph at the same height."""
    sections: list[list[S]] = []
    columns: list[Span] = []
    bands = _bands(shapes)
    for (gap, band), (gap_below, below) in zip(bands, [*bands[1:], (0, [])], strict=True):
        own = _columns([(shape.left, shape.right) for shape in band])
        shared = _columns(columns + own)
        size = sections[-1][-1].size if sections else 0
        is_title = len(band) == 1 and band[0].size > _TITLE_RATIO * size and gap > 1.5 * size
        # A heading goes with the text below it.
        led = below if gap_below < gap and below and band[0].size > 1.1 * below[0].size else []
        has_gutter = (
            1 < len(_columns(shared + [(shape.left, shape.right) for shape in led])) <= _COLUMNS
            and max(len(columns), len(own)) > 1
        )
        if has_gutter and gap < _SECTION_GAP * size and not is_title:
            sections[-1] += band
            columns = shared
        else:
            sections.append(band)
            columns = own
    return sections
