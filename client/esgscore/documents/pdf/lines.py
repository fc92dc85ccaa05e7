"""Groups words into lines, which stop at the gaps between columns and cells. Distances are in type sizes."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from esgscore.documents.pdf.shapes import Line, Word
from esgscore.documents.wording import BULLET, CHINESE, SHORT_LINK, is_number, tidy

_SPACE, _DOUBLE_SPACE, _STRETCHED_SPACE, _WIDEST_SPACE = 0.7, 1.2, 4, 8
_SECTION_NUMBER = re.compile(r"\d{1,2}(?:\.\d{1,2}){0,4}\.?-?|[A-Z]\.|[IVX]{1,4}\.")
# Word's second-level bullet is the letter o, and the rest is what OCR makes of a dot.
_LETTER_BULLETS = {"o", "e", "°", "¢", "«"}
_CHINESE_PAIR = re.compile(f"[{CHINESE}]{{2}}")


def to_lines(words: list[Word]) -> list[Line]:
    rows = _rows(words)
    # How many runs of text start at each distance from the left.
    edges = Counter(round(row[0].left) for row in rows)
    edges.update(round(after.left) for row in rows for word, after in pairwise(row) if _gap(word, after) > _SPACE)
    neighbours = zip([[], *rows], rows, [*rows[1:], []], strict=False)
    lines = (_line(part) for above, row, below in neighbours for part in _split(row, (above, below), edges))
    return [line for line in lines if line.text]


def _gap(word: Word, after: Word) -> float:
    return (after.left - word.right) / max(word.size, after.size)


def _rows(words: list[Word]) -> list[list[Word]]:
    """Runs of words that go on to the right at one height."""
    rows = [[word] for word in words[:1]]
    for word, after in pairwise(words):
        if abs(after.baseline - word.baseline) < 0.55 * max(word.size, after.size) and _gap(word, after) > -1:
            rows[-1].append(after)
        else:
            rows.append([after])
    return rows


def _split(row: list[Word], neighbours: tuple[list[Word], list[Word]], edges: Counter[int]) -> Iterator[list[Word]]:
    start = 0
    for index, (word, after) in enumerate(pairwise(row)):
        if (gap := _gap(word, after)) <= _SPACE:
            continue
        if index == start and gap < _STRETCHED_SPACE and _is_mark(word, after):
            continue
        if _is_gutter(row, index, neighbours, edges):
            yield row[start : index + 1]
            start = index + 1
    yield row[start:]


def _is_mark(word: Word, after: Word) -> bool:
    """Whether the word is a bullet or a section's number. Before an amount, a dash or a number is a cell."""
    text = word.text.strip()
    if is_number(text) and is_number(after.text.strip()):
        return False
    return bool(BULLET.fullmatch(f"{text} ") or _SECTION_NUMBER.fullmatch(text)) or text in _LETTER_BULLETS


def _is_gutter(row: list[Word], index: int, neighbours: tuple[list[Word], list[Word]], edges: Counter[int]) -> bool:
    """Whether a wide gap parts columns, or only words that were spread to fill their line."""
    word, after = row[index : index + 2]
    gap, is_amount = _gap(word, after), is_number(after.text.strip())
    if gap > _WIDEST_SPACE or (is_amount and is_number(word.text.strip())):
        return True
    # A narrow justified cell pushes a line's second word far to the right.
    if len(row) == 2 and SHORT_LINK.fullmatch(after.text.strip().lower()):
        return False
    aligned = edges[round(after.left)]
    if gap < _STRETCHED_SPACE and any(_runs_across(other, word, after) for other in neighbours):
        return aligned > 3 and (word.bold != after.bold or gap > _DOUBLE_SPACE)
    if aligned > (1 if gap > 2 else 2):
        return True
    if after.text[0].islower() or after.text[0] == "(" or word.text.endswith(", "):
        return is_amount
    return is_amount or word.bold != after.bold or gap > _DOUBLE_SPACE


def _runs_across(row: list[Word], word: Word, after: Word) -> bool:
    """Whether a neighbouring row has text where this one has its gap."""
    if not row or len(row) > 100 or row[0].bold > word.bold or abs(row[0].baseline - word.baseline) > 2.2 * word.size:
        return False
    near = [other for other in row if other.right > word.right - word.size and other.left < after.left + word.size]
    spans_gap = near and near[0].left < word.right + 0.5 * word.size and near[-1].right > after.left
    return bool(spans_gap) and all(_gap(*pair) <= _SPACE for pair in pairwise(near))


def _line(words: list[Word]) -> Line:
    first, second = words[0], words[min(1, len(words) - 1)]
    if starts_footnote := first.text.strip().isdecimal() and first.size < 0.87 * second.size:
        words = words[1:]
    elif first.text.strip() in _LETTER_BULLETS and _gap(first, second) > _SPACE:
        words = [first._replace(text="• "), *words[1:]]
    parts = []
    for word, after in pairwise(words):
        text = word.text.rstrip()
        touches = _gap(word, after) < 0.1 and (text == word.text or after.size < 0.87 * word.size)
        parts.append(text if touches or _CHINESE_PAIR.match(text[-1:] + after.text) else f"{text} ")
    last = words[-1].text.rstrip()
    text = tidy("".join([*parts, last]))
    # A soft hyphen that ends a line is kept until the next line is joined to it.
    if text and last.endswith("\u00ad"):
        text += "\u00ad"
    main = max(words, key=lambda word: (word.text[:1].isalpha(), word.size))
    bold = main.bold and all(word.bold for word in words if word.text[:1].isalpha())
    return Line(text, first.left, words[-1].right, main.baseline, main.size, bold, starts_footnote)
