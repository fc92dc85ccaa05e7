"""Reads PDFs: words, then lines, paragraphs and tables, then their order and roles."""

from esgscore.documents.model import Document
from esgscore.documents.passages import to_passages
from esgscore.documents.pdf import ocr
from esgscore.documents.pdf.extract import read_pages
from esgscore.documents.pdf.furniture import remove_furniture
from esgscore.documents.pdf.structure import pdf_blocks
from esgscore.errors import InvalidInputError


def read_pdf(data: bytes) -> Document:
    pages = read_pages(data)
    remove_furniture(pages)
    unread = [page.number for page in pages if page.is_unread]
    # If every page is unread, any text is only a scanner's stamp.
    if len(unread) < len(pages) and (paragraphs := to_passages(pdf_blocks(pages))):
        return Document(paragraphs, unread)
    if not unread:
        raise InvalidInputError("holds no text to score; check that it is the right file")
    if ocr.languages():
        raise InvalidInputError("is a scan in which Tesseract found no text; scan it again, upright and at 300 dpi")
    raise InvalidInputError("is a scan, and Tesseract is missing; install it (such as with apt install tesseract-ocr)")
