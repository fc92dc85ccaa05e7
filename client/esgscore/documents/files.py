"""Tells a file's format by its content, and hands it to that format's reader."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePath

from esgscore.documents.html import html_blocks
from esgscore.documents.model import Block, Document
from esgscore.documents.passages import to_passages
from esgscore.documents.text import decode, text_blocks
from esgscore.errors import InvalidInputError

MAX_FILE_BYTES = 64 * 2**20
SUFFIXES = (".pdf", ".docx", ".html", ".htm", ".md", ".markdown", ".txt")

# Readers accept other bytes before a PDF's signature; a text that only mentions it has no object after it.
_PDF = re.compile(rb"\A\s*%PDF-|%PDF-\d\.\d\s*[\r\n](?:%|\s*\d+ \d+ obj)")
_HTML = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|!--|(?:html|head|body|div|p|h[1-6]|table|ul)[\s>])", re.I)
_OLD_OR_LOCKED_OFFICE = b"\xd0\xcf\x11\xe0"


def read_document(path: Path) -> Document:
    try:
        check_size(str(path), path.stat().st_size)
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InvalidInputError(
            f"{path}: cannot be opened ({error.strerror}); check its path and permissions"
        ) from None
    return parse_document(data, str(path))


def parse_document(data: bytes, name: str) -> Document:
    """`name` is for messages. Its suffix, if it has one, tells Markdown and HTML from plain text."""
    check_size(name, len(data))
    try:
        return _parse(data, PurePath(name).suffix.lower())
    except InvalidInputError as error:
        raise InvalidInputError(f"{name}: {error}") from None


def check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InvalidInputError(f"{name}: larger than {MAX_FILE_BYTES // 2**20} MiB; split it")


def _parse(data: bytes, suffix: str) -> Document:
    if not data:
        raise InvalidInputError("is empty, so it holds no text to score; check that it was saved in full")
    if data.startswith(b"PK\x03\x04"):
        from esgscore.documents.docx import docx_blocks

        return _document(docx_blocks(data))
    if _PDF.search(data[:1024]):
        from esgscore.documents.pdf import read_pdf

        return read_pdf(data)
    return _document(_text_blocks(data, suffix))


def _text_blocks(data: bytes, suffix: str) -> Iterable[Block]:
    if data.startswith(_OLD_OR_LOCKED_OFFICE):
        raise InvalidInputError("is an encrypted or old Office file; save it as DOCX without a password")
    if data.startswith(b"{\\rtf") or suffix not in (*SUFFIXES, ""):
        raise InvalidInputError(f"cannot read this kind of file; save it as {', '.join(SUFFIXES)}")
    if suffix in (".pdf", ".docx"):
        # Often a web site's error page, which must not be scored as the report.
        raise InvalidInputError(
            f"is damaged, or not a {suffix[1:].upper()} file; download it again, or name it .html or .txt if it is one"
        )
    text = decode(data)
    if suffix in (".md", ".markdown"):
        from esgscore.documents.markdown import markdown_blocks

        return markdown_blocks(text)
    return html_blocks(text) if suffix in (".html", ".htm") or _HTML.match(text[:1024]) else text_blocks(text)


def _document(blocks: Iterable[Block]) -> Document:
    if not (paragraphs := to_passages(blocks)):
        raise InvalidInputError("holds no text to score; if its text is in pictures, save it as PDF")
    return Document(paragraphs)
