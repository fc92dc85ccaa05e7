"""Reads PDF, DOCX, HTML, Markdown and text as paragraphs and sentences. See docs/documents.md."""

from esgscore.documents.files import (
    MAX_FILE_BYTES,
    SUFFIXES,
    parse_document,
    read_document,
    read_paragraphs,
    read_sentences,
)
from esgscore.documents.html import html_paragraphs
from esgscore.documents.model import Document, Passage
from esgscore.documents.sentences import sentence_spans, split_sentences, text_paragraphs
from esgscore.documents.text import decode

__all__ = [
    "MAX_FILE_BYTES",
    "SUFFIXES",
    "Document",
    "Passage",
    "decode",
    "html_paragraphs",
    "parse_document",
    "read_document",
    "read_paragraphs",
    "read_sentences",
    "sentence_spans",
    "split_sentences",
    "text_paragraphs",
]
