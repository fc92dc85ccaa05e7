"""Chooses the context that a bullet or a short cell is scored with."""

from esgscore.documents.model import PageStart, Paragraph, Passage
from esgscore.documents.sentences import sentence_bounds
from esgscore.documents.wording import NAME_CHARACTERS, could_be_title, count_words

# A shorter lead-in, such as "These include:", says too little without the heading.
_TELLING_WORDS = 6
_SHORT_CELL_WORDS = 12


def join_names(*names: str) -> str:
    kept = (name.rstrip(":：. ") for name in names if len(name) <= NAME_CHARACTERS)
    return " – ".join(dict.fromkeys(filter(None, kept)))


class Leads:
    """Follows the paragraphs of one section or one cell."""

    def __init__(self, headings: tuple[str, ...], row_name: str = "", cell_names: tuple[str, ...] = ()) -> None:
        self._headings, self._row_name = headings, row_name
        self._names, self._in_cell = cell_names or headings[-1:], bool(cell_names)
        # The latest lead-in at each depth; prose is at 0.
        self._lead_ins: dict[int, str] = {}

    @property
    def telling_lead_in(self) -> str:
        """The latest prose's last sentence, if it introduces what follows and needs no heading."""
        lead_in = self._lead_ins.get(0, "")
        return lead_in if count_words(lead_in) >= _TELLING_WORDS else ""

    def passage(self, paragraph: Paragraph) -> Passage:
        depth, text = paragraph.bullet_depth, paragraph.text
        lead_in = self._lead_ins.get(depth - 1) or self._lead_ins.get(0, "")
        if depth and count_words(lead_in) >= _TELLING_WORDS and not self._in_cell:
            context = join_names(lead_in)
        elif depth:
            context = join_names(*self._names, lead_in)
        else:
            context = join_names(*self._names) if self._in_cell and count_words(text) <= _SHORT_CELL_WORDS else ""
        self._lead_ins[depth] = _lead_in(text)
        (_, page, printed), *later = paragraph.pages or [PageStart(0, 0, "")]
        return Passage(text, self._headings, self._row_name, context, page, printed, later_pages=tuple(later))


def _lead_in(text: str) -> str:
    """The part of a text that would introduce a list below it."""
    if not text.endswith((":", "：")):
        return text if could_be_title(text) and count_words(text) < _TELLING_WORDS else ""
    start = max((start for start, _ in sentence_bounds(text)), default=0)
    return text[start:] if len(text) - start <= NAME_CHARACTERS else ""
