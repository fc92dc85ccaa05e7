"""The one split rule, and the guard against text that leaks across it."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import Literal

Split = Literal["train", "dev", "test"]

# The members of 2015 filed one text, so they share a split.
_EU_MEMBERS = frozenset({
    "AUT", "BEL", "BGR", "CYP", "CZE", "DEU", "DNK", "ESP", "EST", "FIN", "FRA", "GBR", "GRC", "HRV", "HUN",
    "IRL", "ITA", "LTU", "LUX", "LVA", "MLT", "NLD", "POL", "PRT", "ROU", "SVK", "SVN", "SWE",
})  # fmt: skip
_LEAK_WORDS = 12
_WORD = re.compile(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+")


def bucket(key: str) -> int:
    return int(hashlib.sha256(key.encode()).hexdigest(), 16) % 10


def split_of(key: str) -> Split | None:
    """None for the reserved bucket, which nothing reads."""
    held_out: dict[int, Split | None] = {0: None, 1: "test", 2: "dev"}
    return held_out.get(bucket(key), "train")


def country_key(alpha_3: str) -> str:
    return "EUU" if alpha_3 in _EU_MEMBERS else alpha_3


def text_key(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", " ", text.lower()).strip()


def text_hash(text: str) -> str:
    """Names a public text in the project's label files, whatever its case, spacing and punctuation."""
    return hashlib.sha256(" ".join(re.findall(r"\w+", text.lower())).encode()).hexdigest()[:16]


class LeakGuard:
    """Recognises a text that equals a held-out one or shares a run of twelve words with it."""

    def __init__(self, held_out: Iterable[str]) -> None:
        self._runs = {run for text in set(held_out) for run in _runs(text)}

    def leaks(self, text: str) -> bool:
        return not self._runs.isdisjoint(_runs(text))


def _runs(text: str) -> Iterator[int]:
    words = tuple(_WORD.findall(text.lower()))
    return (hash(words[at : at + _LEAK_WORDS]) for at in range(max(1, len(words) - _LEAK_WORDS + 1)))
