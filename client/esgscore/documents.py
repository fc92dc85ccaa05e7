"""Reads HTML and plain-text files as sentences, each with the headings above it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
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
# A longer first cell is content, and names nothing.
_ROW_NAME_CHARACTERS, _ROW_NAME_BLOCKS = 160, 12
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b\x7f-\x9f\u00ad\u200b\ufeff]")
_BULLET = re.compile(r"^(?=[ \t]*(?:[-*•]|\d{1,2}[.)])[ \t])", re.MULTILINE)


@dataclass(frozen=True)
class Passage:
    text: str
    headings: tuple[str, ...] = ()
    # In a table, the first cell of its row.
    row_name: str = ""


def read_sentences(path: Path) -> list[Passage]:
    """The sentences of a file. Pieces with no letter, such as a table's numbers, are left out."""
    if not (sentences := split_sentences(read_paragraphs(path))):
        raise InvalidInputError(f"{path}: holds no text to score")
    return sentences


def read_paragraphs(path: Path) -> list[Passage]:
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise InvalidInputError(f"{path}: cannot read this kind of file; save it as {', '.join(READERS)}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InvalidInputError(f"{path}: larger than {MAX_FILE_BYTES // 2**20} MiB; split it")
    try:
        return reader(decode(path.read_bytes()))
    except InvalidInputError as error:
        raise InvalidInputError(f"{path}: {error}") from None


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
        replace(paragraph, text=sentence.strip())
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
    for level, text, row_name in _html_blocks(html):
        if level:
            headings = {above: title for above, title in headings.items() if above < level} | {level: text}
        else:
            paragraphs.append(Passage(text, tuple(headings.values()), row_name))
    return paragraphs


def _html_blocks(html: str) -> Iterator[tuple[int, str, str]]:
    """Each run of text between block tags: its heading level or 0, the text, and its row's name."""
    collector = _BlockCollector()
    # A parser target sees the text after a stray </html> and in deep nesting, both of which a tree loses.
    parser = lxml.etree.HTMLParser(target=collector, huge_tree=True)
    parser.feed(html or " ")
    parser.close()
    return ((level, text, row) for level, parts, row in collector.blocks if (text := _tidy("".join(parts))))


@dataclass
class _Row:
    first_block: int
    # None until its first cell ends.
    name: str | None = None


class _BlockCollector:
    def __init__(self) -> None:
        self.blocks: list[tuple[int, list[str], str]] = [(0, [], "")]
        self._rows = [_Row(0, "")]
        self._hidden_depth = 0

    def start(self, tag: str, attributes: object) -> None:
        self._hidden_depth += tag in _HIDDEN
        if tag == "br":
            self.data(" ")
        elif tag in _BLOCKS:
            if tag == "tr":
                self._rows.append(_Row(len(self.blocks)))
            self._open_block(_HEADINGS.get(tag, 0))

    def end(self, tag: str) -> None:
        self._hidden_depth -= tag in _HIDDEN
        if tag == "tr":
            self._rows.pop()
        elif tag in ("td", "th") and (row := self._rows[-1]).name is None:
            cell = self.blocks[row.first_block : row.first_block + _ROW_NAME_BLOCKS]
            name = _tidy(" ".join("".join(parts) for _, parts, _ in cell))
            row.name = name if len(name) <= _ROW_NAME_CHARACTERS else ""
        if tag in _BLOCKS:
            self._open_block(0)

    def _open_block(self, level: int) -> None:
        self.blocks.append((level, [], self._rows[-1].name or ""))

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
