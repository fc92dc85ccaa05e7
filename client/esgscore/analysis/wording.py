"""How much of a theme's own wording a passage has. The model reads for meaning, and can miss a rare exact term."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

_GRAM = 5


def _grams(text: str) -> set[str]:
    """Across spaces, so that "waste water" is "wastewater". Two Chinese characters are as telling as five letters."""
    letters = "".join(re.findall(r"[^\W\d_]", text.casefold()))
    pairs = {pair for pair in map("".join, pairwise(letters)) if pair >= "\u4e00"}
    return pairs | {letters[start : start + _GRAM] for start in range(len(letters) - _GRAM + 1)}


def shared_wording(theme: str, passages: Sequence[str]) -> list[float]:
    """0 to 1 for each passage. Wording that few of them have counts most."""
    wanted = _grams(theme)
    held = [wanted & _grams(passage) for passage in passages]
    counts = Counter(gram for grams in held for gram in grams)
    weights = {gram: math.log((1 + len(passages)) / (1 + counts[gram])) for gram in wanted}
    return [sum(map(weights.__getitem__, grams)) / (sum(weights.values()) or 1) for grams in held]
