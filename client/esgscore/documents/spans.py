"""Finds a plain text's sentences, as a .txt file's are read, and where each stands in it."""

import re
from array import array
from collections.abc import Iterator

from esgscore.documents.model import Passage
from esgscore.documents.passages import to_passages
from esgscore.documents.sentences import split_sentences
from esgscore.documents.text import text_blocks
from esgscore.documents.wording import is_contents_entry, tidy

_RUN = re.compile(r"[^\W_]+")


def located_sentences(text: str) -> Iterator[tuple[tuple[int, int], Passage]]:
    """Reading changes spaces, hyphens and marks, but no letter or digit, so sentences are found by those."""
    # Lines of a table of contents go even from the middle of a sentence.
    kept = "".join(
        " " * len(line) if is_contents_entry(tidy(line)) else line for line in text.splitlines(keepends=True)
    )
    places = array("q", (place for run in _RUN.finditer(kept) for place in range(*run.span())))
    letters, done, end = "".join(_RUN.findall(kept)), 0, 0
    for sentence in split_sentences(to_passages(text_blocks(text))):
        runs = list(_RUN.finditer(sentence.text))
        own = "".join(run[0] for run in runs)
        first = letters.index(own, done)
        done = first + len(own)
        before, after = sentence.text[: runs[0].start()], sentence.text[runs[-1].end() :]
        start = places[first] - (len(before) if text.endswith(before, end, places[first]) else 0)
        end = places[done - 1] + 1 + (len(after) if text.startswith(after, places[done - 1] + 1) else 0)
        yield (start, end), sentence
