"""A passage with its source, as the contract carries it."""

from esgscore.documents import Passage
from esgscore.v1 import scoring_pb2 as pb


def scored_text(passage: pb.Passage) -> str:
    """What the models read: its context, then its text."""
    return Passage(passage.text, context=passage.context).scored_text


def place(passage: pb.Passage) -> str:
    """As a reader would cite it."""
    page = f", p. {passage.page}" if passage.page else ""
    return passage.document + page + (f" (printed {passage.printed_page})" if passage.printed_page else "")
