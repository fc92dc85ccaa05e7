"""Sums up scored sentences for a reader at the terminal."""

import re
import textwrap
from collections import Counter, defaultdict

from esgscore.scoring import ScoredSentence

_TITLES = {"topics": "Topics", "sentiment": "Sentiment", "esg": "ESG issues"}
_WORD = re.compile(r"[\u4e00-\u9fff]|[^\s\u4e00-\u9fff]+")
_ROWS, _BAR, _LEAST_SHARE = 6, 40, 0.02
# A shorter sentence is seldom worth quoting.
_QUOTE_WORDS = 8


class Summary:
    """A label's share is its mean probability, with each sentence weighted by its words."""

    def __init__(self) -> None:
        self._sentences = self._words = 0
        self._unsupported: Counter[str] = Counter()
        self._weights: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        self._quotes: dict[str, tuple[float, str]] = {}

    def add(self, sentence: ScoredSentence) -> None:
        if sentence.unsupported_language:
            self._unsupported[sentence.unsupported_language] += 1
            return
        words = len(_WORD.findall(sentence.passage.text))
        self._sentences += 1
        self._words += words
        for task, scores in sentence.labels.items():
            for score in scores:
                self._weights[task][score.label] += words * score.probability
        tone = sentence.labels["sentiment"][0]
        if words >= _QUOTE_WORDS and tone.probability > self._quotes.get(tone.label, (0, ""))[0]:
            self._quotes[tone.label] = tone.probability, sentence.passage.text

    def __str__(self) -> str:
        lines = [f"Scored {self._sentences:,} sentences of {self._words:,} words. Shares are of those words."]
        if self._unsupported:
            counts = ", ".join(f"{count:,} in {language}" for language, count in self._unsupported.most_common())
            lines.append(f"Left out, since the models do not know their language: {counts}.")
        for task, weights in self._weights.items():
            shares = sorted(((weight / self._words, label) for label, weight in weights.items()), reverse=True)
            bars = [
                f"  {label:34} {share:4.0%} {'#' * round(share * _BAR)}"
                for share, label in shares[:_ROWS]
                if share >= _LEAST_SHARE
            ]
            lines += ["", _TITLES[task], *(bars or ["  none"])]
        for label in ("risk", "opportunity"):
            if label in self._quotes:
                quote = textwrap.fill(
                    self._quotes[label][1], 96, initial_indent="  ", subsequent_indent="  ", max_lines=4
                )
                lines += ["", f"Clearest {label}", quote]
        return "\n".join(lines)
