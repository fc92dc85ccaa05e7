"""Reads HTML and plain-text files as sentences, each with the headings above it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import lxml.etree
import sentencex

from esgscore.errors import InvalidInputError

MAX_FILE_BYTES = 64 * 2**20

# Those of the models' languages. Among all encodings, Spanish is often taken for Central European.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030", "big5"]
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_HIDDEN = {"head", "title", "script", "style", "template", "noscript", "svg"}
_BLOCKS = {
    *_HEADINGS, "address", "article", "aside", "blockquote", "body", "caption", "dd", "details", "div", "dl",
    "dt", "figcaption", "figure", "footer", "form", "header", "hr", "li", "main", "nav", "ol", "p", "pre",
    "section", "summary", "table", "td", "th", "tr", "ul",
}  # fmt: skip
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b\x7f-\x9f\u00ad\u200b\ufeff]")
_BULLET = re.compile(r"^(?=[ \t]*(?:[-*•]|\d{1,2}[.)])[ \t])", re.MULTILINE)


@dataclass(frozen=True)
class Passage:
    text: str
    headings: tuple[str, ...] = ()


def read_sentences(path: Path) -> list[Passage]:
    """The sentences of a file. Pieces with no letter, such as a table's numbers, are left out."""
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise InvalidInputError(f"{path}: cannot read this kind of file; save it as {', '.join(READERS)}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InvalidInputError(f"{path}: larger than {MAX_FILE_BYTES // 2**20} MiB; split it")
    try:
        sentences = split_sentences(reader(decode(path.read_bytes())))
    except InvalidInputError as error:
        raise InvalidInputError(f"{path}: {error}") from None
    if not sentences:
        raise InvalidInputError(f"{path}: holds no text to score")
    return sentences


def decode(data: bytes) -> str:
    matches = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=1)
    # Its ranking samples the file, and can put Windows-1252 above valid UTF-8, which is never an accident.
    match = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    if match is None or "\0" in str(match):
        raise InvalidInputError("is not text in a known encoding; save it as UTF-8")
    return str(match)


def split_sentences(paragraphs: list[Passage]) -> list[Passage]:
    # The English rules also split French, Spanish and Chinese at their own stops.
    return [
        Passage(sentence.strip(), paragraph.headings)
        for paragraph in paragraphs
        for sentence in sentencex.segment("en", paragraph.text)
        if any(character.isalpha() for character in sentence)
    ]


def text_paragraphs(text: str) -> list[Passage]:
    """Blank lines and bullets start paragraphs; other line breaks are only wrapping."""
    blocks = re.split(r"\n\s*\n", _BULLET.sub("\n\n", "\n".join(text.splitlines())))
    return [Passage(tidied) for block in blocks if (tidied := _tidy(block))]


def html_paragraphs(html: str) -> list[Passage]:
    paragraphs = []
    headings: dict[int, str] = {}
    for level, text in _html_blocks(html):
        if level:
            headings = {above: title for above, title in headings.items() if above < level} | {level: text}
        else:
            paragraphs.append(Passage(text, tuple(headings.values())))
    return paragraphs


def _html_blocks(html: str) -> Iterator[tuple[int, str]]:
    """Each run of text between block tags, with its heading level or 0."""
    collector = _BlockCollector()
    # A parser target sees the text after a stray </html> and in deep nesting, both of which a tree loses.
    parser = lxml.etree.HTMLParser(target=collector, huge_tree=True)
    parser.feed(html or " ")
    parser.close()
    return ((level, text) for level, parts in collector.blocks if (text := _tidy("".join(parts))))


class _BlockCollector:
    def __init__(self) -> None:
        self.blocks: list[tuple[int, list[str]]] = [(0, [])]
        self._hidden_depth = 0

    def start(self, tag: str, attributes: object) -> None:
        self._hidden_depth += tag in _HIDDEN
        if tag == "br":
            self.data(" ")
        elif tag in _BLOCKS:
            self.blocks.append((_HEADINGS.get(tag, 0), []))

    def end(self, tag: str) -> None:
        self._hidden_depth -= tag in _HIDDEN
        if tag in _BLOCKS:
            self.blocks.append((0, []))

    def data(self, text: str) -> None:
        if not self._hidden_depth:
            self.blocks[-1][1].append(text)

    def close(self) -> None:
        """lxml calls this at the end; the blocks are already complete."""


def _tidy(text: str) -> str:
    return " ".join(_CONTROL.sub("", text).split())


READERS: dict[str, Callable[[str], list[Passage]]] = {
    ".html": html_paragraphs,
    ".htm": html_paragraphs,
    ".txt": text_paragraphs,
}
