"""Turns texts into rows of tokens that fit a model's window, so that nothing is cut."""

import json
import math
import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from esgscore.documents.sentences import sentence_bounds

Ints = NDArray[np.int64]

# A tokenizer needs hundreds of bytes per character, so long texts go through in pieces, cut before a space.
_PIECE = re.compile(r".{1,10000}(?=\s|\Z)|.{1,10000}", re.DOTALL)
_SPLIT_WORD = re.compile(r"(?<=[^\W\d_])[-\u00ad\ufffe] ?\r?\n[ \t]*(?=[a-zà-ÿ])")
# A shorter one is a scrap, and would match loosely.
_LEAST_SENTENCE_TOKENS = 6
_KEPT_WORDS, _KEPT_WORD_LENGTH = 50_000, 24


class Window(NamedTuple):
    """A run of a text's tokens, and the characters that it covers."""

    tokens: list[int]
    start: int
    end: int


class Row(NamedTuple):
    """One input of a model, special tokens included."""

    tokens: list[int]
    types: list[int]


class _WordTokens(dict[str, list[int]]):
    """Looking a word up is far quicker than tokenising it."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer

    def __missing__(self, word: str) -> list[int]:
        tokens: list[int] = self._tokenizer.encode(word, add_special_tokens=False).ids
        if len(self) >= _KEPT_WORDS:
            self.clear()
        if len(word) <= _KEPT_WORD_LENGTH:
            self[word] = tokens
        return tokens


def _reads_words_apart(tokenizer: Tokenizer) -> bool:
    step = json.loads(tokenizer.pre_tokenizer.__getstate__()) if tokenizer.pre_tokenizer else {}
    return step.get("pretokenizers", [step])[0].get("type") in ("WhitespaceSplit", "BertPreTokenizer")


class Windower:
    def __init__(self, tokenizer_file: Path) -> None:
        self.file = tokenizer_file
        self._tokenizer = Tokenizer.from_file(str(tokenizer_file))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._layouts = {1: self._layout("a"), 2: self._layout("a", "a")}
        self._words = _WordTokens(self._tokenizer) if _reads_words_apart(self._tokenizer) else None

    def windows(
        self, text: str, size: int, on_progress: Callable[[int], None] | None = None, sentences: bool = False
    ) -> list[Window]:
        """Windows of `size` tokens, spread evenly and overlapping by at least a quarter.

        With `sentences`, a text of more than two windows' length also gets a window for each sentence, since
        one telling sentence can drown in a window of dull ones.
        `on_progress` hears the tokens so far after each piece of a long text, and may raise to stop.
        """
        mended, place = _mended(_normal_case(text))
        if self._words is not None and len(text) <= 5 * size:  # it will most likely fit, and need no offsets
            tokens = list(chain.from_iterable(map(self._words.__getitem__, mended.split(" "))))
            if len(tokens) <= size:
                return [Window(tokens, 0, len(text))]
        tokens = []
        offsets: list[tuple[int, int]] = []
        for piece in _PIECE.finditer(mended):
            # Unlike `encode`, `encode_batch` lets other threads run.
            [encoding] = self._tokenizer.encode_batch([piece[0]], add_special_tokens=False)
            tokens += encoding.ids
            if len(tokens) <= size and piece.end() == len(mended):
                break
            offsets += [(piece.start() + start, piece.start() + end) for start, end in encoding.offsets]
            if on_progress:
                on_progress(len(tokens))
        if (last := len(tokens) - size) <= 0:
            return [Window(tokens, 0, len(text))]
        steps = math.ceil(last / (size - size // 4))
        runs = [(first := last * step // steps, first + size) for step in range(steps + 1)]
        if sentences and len(tokens) > 2 * size:
            ends = [end for _, end in offsets]
            bounds = (map(partial(bisect_right, ends), span) for span in sentence_bounds(re.sub(r"\s", " ", mended)))
            runs += [(first, after) for first, after in bounds if _LEAST_SENTENCE_TOKENS <= after - first < size]
        return [Window(tokens[a:b], place(offsets[a][0]), place(offsets[b - 1][1] - 1) + 1) for a, b in runs]

    def row(self, *windows: Window) -> Row:
        """One window or a pair of them, between the model's special tokens."""
        row = Row([], [])
        for side, special, token_type in self._layouts[len(windows)]:
            tokens = [special] if side is None else windows[side].tokens
            row.tokens.extend(tokens)
            row.types.extend([token_type] * len(tokens))
        return row

    def first_row(self, texts: Sequence[str], size: int) -> Row:
        """The first window of one text, or of each of a pair."""
        return self.row(*(self.windows(text, size)[0] for text in texts))

    def pair(self, query: Window, text: Window, order: str) -> Row:
        return self.row(query, text) if order == "query_then_text" else self.row(text, query)

    def _layout(self, *texts: str) -> list[tuple[int | None, int, int]]:
        """Where the tokenizer puts special tokens: (side or None, token, token type) in order."""
        encoding = self._tokenizer.encode(*texts)
        layout: list[tuple[int | None, int, int]] = []
        for side, token, token_type in zip(encoding.sequence_ids, encoding.ids, encoding.type_ids, strict=True):
            if side is None or not layout or layout[-1][0] != side:
                layout.append((side, token, token_type))
        return layout


def _mended(text: str) -> tuple[str, Callable[[int], int]]:
    """The text with words joined that a line's end split, and where each of its characters stood."""
    cuts, removed = [], [0]
    for split in _SPLIT_WORD.finditer(text) if "\n" in text else ():
        cuts.append(split.start() - removed[-1])
        removed.append(removed[-1] + len(split[0]))
    return _SPLIT_WORD.sub("", text) if cuts else text, lambda at: at + removed[bisect_right(cuts, at)]


def _normal_case(text: str) -> str:
    """Cased vocabularies shatter text in capitals, such as headings. One word may be an acronym, and stays."""
    shouted = text.isupper() and " " in text.strip() and 2 * sum(map(str.isupper, text)) > len(text)
    # A few letters change length with their case, which would move the offsets.
    return calm if shouted and len(calm := text.capitalize()) == len(text) else text


def pad(rows: Sequence[Row]) -> dict[str, Ints]:
    """A model's inputs by name. The padding token does not matter, since it is masked."""
    lengths = np.array([len(row.tokens) for row in rows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    tokens, types = np.zeros((2, *mask.shape), dtype=np.int64)
    tokens[mask] = list(chain.from_iterable(row.tokens for row in rows))
    if any(row.types[-1] for row in rows):
        types[mask] = list(chain.from_iterable(row.types for row in rows))
    return {"input_ids": tokens, "attention_mask": mask.astype(np.int64), "token_type_ids": types}
