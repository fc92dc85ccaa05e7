"""The NDC paper's weak labels: a sentence takes its topic from keywords in the headers above it."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import simplemma

from esgscore.documents import Passage, split_sentences
from esgscore.errors import InvalidInputError
from esgscore.table_reader import read_table
from esgscore_training.examples import Example, label_name
from esgscore_training.sources import ndc
from esgscore_training.sources.own import TEXTS
from esgscore_training.splits import Split

NO_LABEL = "no_label"
# Model-written, since the paper does not publish its own.
KEYWORDS = TEXTS / "header_keywords.csv"

_LEAST_WORDS = 10


@cache
def _lemmas(text: str) -> str:
    """Between spaces, so that a phrase is found only as whole words."""
    words = re.findall(r"[^\W\d_]+", text.lower())
    return f" {' '.join(simplemma.lemmatize(word, 'en').lower() for word in words)} "


class Keywords:
    """Gives a text the topic of its keywords. Of several, the one that is rarest in these sentences' headers wins."""

    def __init__(self, file: Path, sentences: Iterable[Passage]) -> None:
        self._phrases: dict[str, set[str]] = {}
        for number, cells in read_table(file, ["topic", "keyword"]):
            if not (topic := label_name(cells["topic"])) or not _lemmas(cells["keyword"]).strip():
                raise InvalidInputError(f"{file}: row {number} needs a topic in Latin letters, and a keyword")
            self._phrases.setdefault(topic, set()).add(_lemmas(cells["keyword"]))
        self.labels = [*sorted(self._phrases.keys() - {NO_LABEL}), NO_LABEL]
        self._topics = cache(self._find)
        self._counts = Counter(
            topic for sentence in sentences for topic in set().union(*map(self._topics, _headers(sentence)))
        )

    def contained(self, text: str) -> str:
        """The paper's Contains classifier."""
        return min(self._topics(text), key=lambda topic: (self._counts[topic], topic), default=NO_LABEL)

    def weak_label(self, sentence: Passage) -> str:
        """From the deepest header that has a topic."""
        return next((self.contained(h) for h in reversed(_headers(sentence)) if self._topics(h)), NO_LABEL)

    def _find(self, text: str) -> set[str]:
        lemmas = _lemmas(text)
        return {topic for topic, phrases in self._phrases.items() if any(phrase in lemmas for phrase in phrases)}


def _headers(sentence: Passage) -> tuple[str, ...]:
    return (*sentence.headings, sentence.row_name)


def kept_sentences(pages: Iterable[list[Passage]]) -> list[Passage]:
    """The paper's rules: each sentence once, and none of under ten words. Numbers are not words."""
    kept: dict[str, Passage] = {}
    for paragraphs in pages:
        for sentence in split_sentences(paragraphs):
            if sum(any(map(str.isalpha, word)) for word in sentence.text.split()) >= _LEAST_WORDS:
                kept.setdefault(sentence.text, sentence)
    return list(kept.values())


def weakly_labelled(sentences: Sequence[Passage], keywords: Keywords) -> list[Example]:
    """Split 80/10/10 by sentence, as in the paper, though a section's sentences are alike."""

    def split(text: str) -> Split:
        held_out: dict[int, Split] = {0: "test", 1: "dev"}
        return held_out.get(random.Random(text).randrange(10), "train")

    return [Example(s.text, (keywords.weak_label(s),), split(s.text), s.text) for s in sentences]


def first_plans(folder: Path) -> list[list[Passage]]:
    wanted = re.compile(r"[A-Z]{3}-(indc|first_ndc)-EN\b.*")
    return [page.paragraphs for page in ndc.pages(folder) if wanted.fullmatch(page.name)]


def ndc_headers(folder: Path) -> list[Example]:
    sentences = kept_sentences(first_plans(folder))
    return weakly_labelled(sentences, Keywords(KEYWORDS, sentences))
