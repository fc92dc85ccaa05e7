"""Sums scored sentences up into a profile. `esgscore score` and the ProfileDocuments RPC both use it."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from esgscore.v1 import scoring_pb2 as pb

TASKS = ("topics", "sentiment", "esg")
QUOTE_BYTES = 560

_WORD = re.compile(r"[\u4e00-\u9fff]|[^\s\u4e00-\u9fff]+")
# A shorter sentence is seldom worth quoting.
_QUOTE_WORDS = 8
# The parts of a label's share, after the whole of it and before the company's.
_PARTS = (("sentiment", "risk"), ("sentiment", "opportunity"), ("topics", "adaptation"), ("topics", "mitigation"))


class Layout:
    """The order of the three tasks' labels in a sentence's arrays."""

    def __init__(self, labels: Mapping[str, Sequence[str]]) -> None:
        self.labels = [(task, label) for task in TASKS for label in labels[task]]
        self.column = {pair: column for column, pair in enumerate(self.labels)}
        ends = np.cumsum([len(labels[task]) for task in TASKS]).tolist()
        self.columns = {task: slice(end - len(labels[task]), end) for task, end in zip(TASKS, ends, strict=True)}


class Answer(NamedTuple):
    probabilities: NDArray[np.float32]
    selected: NDArray[np.bool_]
    unsupported_language: str
    # Those that gave it, by name and version.
    models: str = ""

    def selection(self, layout: Layout, task: str) -> list[str]:
        """The task's selected labels, best first."""
        own = layout.columns[task]
        columns = (own.start + np.flatnonzero(self.selected[own])).tolist()
        return [layout.labels[column][1] for column in sorted(columns, key=lambda column: -self.probabilities[column])]


class Sentence(NamedTuple):
    text: str
    answer: Answer
    words: int
    numeric: bool
    # Its document's index, and its span there.
    place: tuple[int, int, int] = (0, 0, 0)
    names_company: bool = False


def measured(text: str) -> tuple[int, bool]:
    """A text's words, and whether most of them are numbers."""
    words = _WORD.findall(text)
    return len(words), 2 * sum(not any(map(str.isalpha, w)) and any(map(str.isdigit, w)) for w in words) > len(words)


def company_pattern(names: Sequence[str]) -> re.Pattern[str]:
    """Whole words, except in Chinese, which has no spaces. Capitals stay capitals: "SAP" is not "sap"."""
    edge = r"[^\W\u4e00-\u9fff]"
    options = []
    for name in map(str.strip, names):
        body = r"\s+".join(re.sub("['’]", "['’]", re.escape(word)) for word in name.split())
        before = f"(?<!{edge})" if re.match(edge, name[0]) else ""
        after = f"(?!{edge})" if re.match(edge, name[-1]) else ""
        options.append(before + (body if name.isupper() else f"(?i:{body})") + after)
    return re.compile("|".join(options) or "(?!)")


class Profiler:
    def __init__(self, layout: Layout, quotes: int = 0) -> None:
        self._layout, self._quote_count = layout, quotes
        self._parts = [layout.column.get(part) for part in _PARTS]
        self._weights = np.zeros((len(_PARTS) + 2, len(layout.labels)))
        self._sentences = self._words = self._numeric_words = self._company_words = 0
        self._no_topic = 0.0
        self._unsupported: Counter[str] = Counter()
        self._quotes: dict[int, list[tuple[bool, float, int, Sentence]]] = defaultdict(list)

    def add(self, sentence: Sentence) -> None:
        chances, selected, language, _ = sentence.answer
        if sentence.numeric:
            self._numeric_words += sentence.words
            return
        if language:
            self._unsupported[language] += sentence.words
            return
        self._sentences += 1
        self._words += sentence.words
        self._company_words += sentence.words * sentence.names_company
        self._no_topic += sentence.words * float((1 - chances[self._layout.columns["topics"]]).prod())
        parts = [1, *(0 if column is None else chances[column] for column in self._parts), sentence.names_company]
        weights = np.outer(parts, chances * sentence.words)
        for row, column in enumerate(self._parts, 1):
            if column is not None:
                # All risk is risk, and none of it opportunity: only different labels multiply.
                weights[row, self._layout.columns["sentiment"] if row <= 2 else column] = 0
                weights[row, column] = weights[0, column]
        self._weights += weights
        for column in np.flatnonzero(selected).tolist() if self._quote_count else ():
            best = self._quotes[column]
            if all(sentence.text != kept.text for *_, kept in best):
                entry = sentence.words >= _QUOTE_WORDS, float(chances[column]), -self._sentences, sentence
                (heapq.heappush if len(best) < self._quote_count else heapq.heappushpop)(best, entry)

    def profile(self) -> pb.Profile:
        words = max(1, self._words)
        profile = pb.Profile(
            sentences=self._sentences,
            words=self._words,
            numeric_words=self._numeric_words,
            unsupported_words=self._unsupported,
            no_topic_share=self._no_topic / words,
            company_share=self._company_words / words,
        )
        lists = dict(zip(TASKS, (profile.topics, profile.sentiments, profile.issues), strict=True))
        for column in np.argsort(-self._weights[0], kind="stable").tolist():
            task, label = self._layout.labels[column]
            share, risk, opportunity, adaptation, mitigation, company = (self._weights[:, column] / words).tolist()
            lists[task].add(
                label=label,
                share=share,
                risk_share=risk,
                opportunity_share=opportunity,
                adaptation_share=adaptation,
                mitigation_share=mitigation,
                company_share=company,
                quotes=[self._quote(kept, chance) for _, chance, _, kept in sorted(self._quotes[column], reverse=True)],
            )
        return profile

    def _quote(self, sentence: Sentence, chance: float) -> pb.Quote:
        text, (document, start, end) = sentence.text.encode(), sentence.place
        return pb.Quote(
            text=sentence.text if len(text) <= QUOTE_BYTES else text[: QUOTE_BYTES - 3].decode(errors="ignore") + "…",
            document_index=document,
            span=pb.Span(start=start, end=end),
            probability=chance,
            sentiment=next(iter(sentence.answer.selection(self._layout, "sentiment")), ""),
            names_company=sentence.names_company,
        )
