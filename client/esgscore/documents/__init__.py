"""Reads PDF, DOCX, HTML, Markdown and text as paragraphs and sentences. See docs/documents.md."""

from esgscore.documents.files import (
    MAX_FILE_BYTES,
    SUFFIXES,
    check_size,
    parse_document,
    read_document,
)
from esgscore.documents.html import html_paragraphs
from esgscore.documents.model import Document, Passage
from esgscore.documents.sentences import split_sentences, text_paragraphs
from esgscore.documents.spans import located_sentences
from esgscore.documents.text import decode

__all__ = [
    "MAX_FILE_BYTES",
    "SUFFIXES",
    "Document",
    "Passage",
    "check_size",
    "decode",
    "html_paragraphs",
    "located_sentences",
    "parse_document",
    "read_document",
    "split_sentences",
    "text_paragraphs",
]
