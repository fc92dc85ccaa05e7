"""Tells when a text is clearly in a language that a model was not trained for."""

import io
import lzma
import re
from array import array
from collections import defaultdict
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from py3langid.langid import MODEL_DIR, MODEL_FILE, LanguageIdentifier

from esgscore.errors import InvalidInputError

# The identifier often takes standard text for one of these relatives, and numbers for Volapük.
_READ_AS = {"wuu": "zh", "yue": "zh", "pcm": "en", "vo": "", "zxx": ""}
# "Clearly": one other language is this likely, and the model's languages together this unlikely.
_OTHER_AT_LEAST, _KNOWN_AT_MOST = 0.5, 0.01
_SAMPLE_CHARACTERS = 300
_ENGLISH = frozenset({
    "the", "The", "and", "of", "to", "in", "for", "with", "that", "which",
    "from", "will", "are", "is", "by", "on", "as", "be",
})  # fmt: skip


def stated_language(tag: str) -> str:
    """The primary part of a tag such as "fr-CA", or "" where none is stated."""
    if tag and not re.fullmatch(r"[a-zA-Z]{2}([-_][a-zA-Z0-9]{1,8}){0,4}", tag):
        raise InvalidInputError('language must be a two-letter code or a tag such as "zh-TW"; or leave it out')
    return tag[:2].lower()


def _plainly_english(text: str) -> bool:
    """Most texts are, and the identifier would take as long as a student. Other languages share some of these words."""
    words = text.split()
    common = [word for word in words if word in _ENGLISH]
    latin = text.isascii() or 20 * len(text.encode()) < 21 * len(text)
    return latin and 6 * len(common) >= len(words) and ("the" in common or "and" in common or "The" in common)


def _load_identifier() -> LanguageIdentifier:
    """The library's own loader unpacks into a temporary file, which a read-only container has no place for."""
    with np.load(io.BytesIO(lzma.decompress((MODEL_DIR / MODEL_FILE).read_bytes()))) as model:
        moves, rows = (array(table.dtype.char, table.tobytes()) for table in (model["nextmove"], model["nextmove_row"]))
        weights = model["ptc"], model["pc"], model["classes"].tolist()
        return LanguageIdentifier(*weights, moves, model["out_feat"].tolist(), norm_probs=True, tk_row=rows)


class LanguageGuard:
    def __init__(self) -> None:
        # It takes half a second to load, which the models' loading hides.
        loading = ThreadPoolExecutor(1)
        self._identifier = loading.submit(_load_identifier)
        loading.shutdown(wait=False)

    def unsupported(self, text: str, known: Collection[str], stated: str) -> str:
        """The text's language if it is not among `known`, else ""."""
        if stated:
            return "" if stated in known else stated
        if len(text) > 4 * _SAMPLE_CHARACTERS:
            text = " ".join(text[len(text) * part // 4 :][:_SAMPLE_CHARACTERS] for part in range(4))
        if "en" in known and _plainly_english(text):
            return ""
        identifier = self._identifier.result()
        if identifier.classify(text)[0] in known:
            return ""
        chances: dict[str, float] = defaultdict(float)
        for language, chance in identifier.rank(text):
            chances[_READ_AS.get(language, language)] += chance
        likeliest = max(chances, key=chances.__getitem__)
        clear = chances[likeliest] >= _OTHER_AT_LEAST and sum(chances[name] for name in known) <= _KNOWN_AT_MOST
        return likeliest if clear else ""
