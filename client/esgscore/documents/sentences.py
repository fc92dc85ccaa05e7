"""Cuts plain text into paragraphs, and paragraphs into sentences."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace

import sentencex

from esgscore.documents.model import Passage
from esgscore.documents.wording import has_letter, tidy

_LINE_BREAK = re.compile(r"\r\n|[\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_PARAGRAPH_BREAK = re.compile(r"\n\s*\n|\n(?=[ \t]*(?:[-*•]|\d{1,2}[.)])[ \t])")
# The splitter's time grows with the square of a text that is not ASCII.
_WINDOW_CHARACTERS = 10_000


def text_paragraphs(text: str) -> list[Passage]:
    """Blank lines and bullets start paragraphs; other line breaks are only wrapping."""
    return [Passage(tidied) for paragraph in raw_paragraphs(text) if (tidied := tidy(paragraph))]


def split_sentences(paragraphs: list[Passage]) -> list[Passage]:
    """Pieces with no letter are left out. A sentence cites the page where it starts."""
    return [sentence for paragraph in paragraphs for sentence in _sentences_of(paragraph)]


def raw_paragraphs(text: str) -> list[str]:
    """With every line break as a newline."""
    return _PARAGRAPH_BREAK.split(_LINE_BREAK.sub("\n", text))


def sentence_bounds(paragraph: str) -> Iterator[tuple[int, int]]:
    end = 0
    while end < len(paragraph):
        limit = end + _WINDOW_CHARACTERS
        # The English rules also split French, Spanish and Chinese at their own stops.
        sentences = sentencex.segment("en", paragraph[end:limit])
        is_cut = limit < len(paragraph) and len(sentences) > 1
        for sentence in map(str.strip, sentences[: len(sentences) - is_cut]):
            start = paragraph.index(sentence, end)
            end = start + len(sentence)
            if has_letter(sentence):
                yield start, end
        end = max(end, limit - len(sentences[-1])) if is_cut else limit


def _sentences_of(paragraph: Passage) -> Iterator[Passage]:
    if paragraph.numeric:
        yield paragraph
        return
    pages = [(0, paragraph.page, paragraph.printed_page), *paragraph.later_pages]
    for start, end in sentence_bounds(paragraph.text):
        _, page, printed_page = pages[bisect_right(pages, start, key=lambda page: page[0]) - 1]
        yield replace(paragraph, text=paragraph.text[start:end], page=page, printed_page=printed_page, later_pages=())
