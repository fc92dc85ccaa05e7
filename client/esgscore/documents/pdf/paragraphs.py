"""Groups a page's lines into paragraphs. Distances are in type sizes."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from esgscore.documents.pdf.order import reading_order
from esgscore.documents.pdf.shapes import Line, Page, TextBox, overlap, same_size
from esgscore.documents.wording import BULLET, SHORT_LINK, count_words, is_finished, is_number, numbering_depth

_WIDEST_PITCH = 2.7
# The lines on each side that show how wide a column is.
_NEIGHBOURS = 4


def usual_pitch(pages: list[Page]) -> float:
    """The commonest distance between the lines of a paragraph."""
    pitches = Counter(
        round(_pitch(line, following), 1)
        for page in pages
        for line, following in pairwise(page.lines)
        if _is_stacked(line, following) and not is_finished(line.text) and count_words(line.text) > 3
    )
    return pitches.most_common(1)[0][0] if pitches else 1.2


def page_paragraphs(page: Page, pitch: float) -> list[TextBox]:
    lines = reading_order(page.lines) if _is_drawn_across_columns(page.lines) else page.lines
    stacks: list[list[Line]] = []
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        above = stacks[-1][-1] if stacks else line
        # A title above a table spans the cell beside this one too.
        starts_row = following and abs(_pitch(line, following)) < 0.5 and above.right > following.left + 4 * line.size
        if _is_stacked(above, line) and not starts_row:
            stacks[-1].append(line)
        else:
            stacks.append([line])
    return [TextBox(paragraph, page) for stack in stacks for paragraph in _split(stack, pitch)]


def runs_on(text: str, following: str) -> bool:
    """Whether the wording alone shows that a sentence continues."""
    last_word = text[-8:].rpartition(" ")[2]
    is_open = following[0].islower() or text.endswith((",", "，", "、")) or bool(SHORT_LINK.fullmatch(last_word))
    return is_open and not is_finished(text) and not BULLET.match(following)


def _pitch(line: Line, following: Line) -> float:
    return (following.baseline - line.baseline) / line.size


def _is_stacked(line: Line, following: Line) -> bool:
    return 0.6 < _pitch(line, following) < _WIDEST_PITCH and overlap(line, following) > 0 and same_size(line, following)


def _is_drawn_across_columns(lines: list[Line]) -> bool:
    """Some programs draw a line of each column in turn."""
    beside = [
        line
        for line, following in pairwise(lines)
        if abs(_pitch(line, following)) < 0.5 and min(count_words(line.text), count_words(following.text)) > 3
    ]
    wrapped = sum(
        not is_finished(line.text) and not following.text[0].isupper() for line, following in pairwise(beside)
    )
    return wrapped >= 2 and wrapped > 0.3 * len(beside) and len(beside) > 0.2 * len(lines)


def _split(stack: list[Line], usual: float) -> Iterator[list[Line]]:
    start = 0
    for index in range(1, len(stack)):
        near = stack[max(index - _NEIGHBOURS, 0) : index + _NEIGHBOURS]
        tightest = min(_pitch(*pair) for pair in pairwise(near))
        # A run of headings or one-line paragraphs is evenly spaced too, but more widely than the body.
        pitch = min(tightest, max(1.1 * usual, 1.35))
        if _starts_paragraph(stack[index - 1], stack[index], index - start == 1, near, pitch):
            yield stack[start:index]
            start = index
    yield stack[start:]


def _starts_paragraph(line: Line, following: Line, line_is_first: bool, near: list[Line], pitch: float) -> bool:
    is_short, is_spaced = _ends_early(line, following, near), _pitch(line, following) > 1.2 * pitch
    finished, shift = is_finished(line.text), (following.left - line.left) / line.size
    if following.starts_footnote or (is_number(line.text) and is_number(following.text)):
        return True
    if mark := BULLET.match(following.text):
        # A wrapped line can begin with a dash, or with "(ii)" of a list within the sentence.
        is_doubtful = mark[0][0].isalnum() or mark[0][0] in "(–—"
        return not is_doubtful or abs(shift) > 0.1 or finished or is_short or is_spaced or bool(BULLET.match(line.text))
    if runs_on(line.text, following.text):
        return is_spaced and is_short
    if is_spaced or (line.bold != following.bold and (finished or line_is_first)):
        return True
    if finished:
        return is_short or (shift > 0.8 and not BULLET.match(line.text)) or (shift < -0.8 and not line_is_first)
    is_centred = abs(line.left + line.right - following.left - following.right) < line.size and abs(shift) > 0.3
    is_title = line.bold and following.bold and not numbering_depth(following.text)
    return (is_short and not is_centred and not is_title) or (is_title and shift < -3 and not is_centred)


def _ends_early(line: Line, following: Line, near: list[Line]) -> bool:
    """Whether the next word would have fitted, so that the author must have ended the line."""
    right = max(other.right for other in near)
    letters = len(following.text.split()[0]) + 1 if " " in following.text or following.text.isascii() else 2
    slack = right - line.right - letters * (following.right - following.left) / len(following.text)
    return slack > (line.size if is_finished(line.text) else max(line.size, 0.2 * (right - line.left)))
