"""Reads plain text."""

from collections.abc import Iterator

import charset_normalizer

from esgscore.documents.model import Block, Paragraph
from esgscore.documents.sentences import raw_paragraphs
from esgscore.documents.wording import BULLET, LineJoiner, is_contents_entry, tidy
from esgscore.errors import InvalidInputError

# Those of the models' languages. Among all encodings, Spanish is often taken for Central European.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030", "big5"]


def decode(data: bytes) -> str:
    matches = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=1)
    # Its ranking samples the file, and can put Windows-1252 above valid UTF-8, which is never an accident.
    match = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    if match is None or "\0" in str(match):
        raise InvalidInputError("is not text in a known encoding; save it as UTF-8")
    return str(match)


def text_blocks(text: str) -> Iterator[Block]:
    joiner = LineJoiner(map(str.strip, text.splitlines()))
    for paragraph in raw_paragraphs(text):
        lines = [line for line in map(tidy, paragraph.split("\n")) if line and not is_contents_entry(line)]
        if lines:
            yield typed_paragraph("".join(joiner.pieces(lines)))


def typed_paragraph(text: str, bullet_depth: int = 0) -> Paragraph:
    """A paragraph, or a bullet if its author typed the mark."""
    mark = None if bullet_depth else BULLET.match(text)
    return Paragraph(text[mark.end() :], 1) if mark and mark.end() < len(text) else Paragraph(text, bullet_depth)
