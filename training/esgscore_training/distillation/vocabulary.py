"""A student's vocabulary, pruned from its teachers', and the word vectors that it starts with."""

import json
import tempfile
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import simplemma
from numpy.typing import NDArray
from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

from esgscore.errors import InvalidInputError
from esgscore_server.backbone import TOKENIZER
from esgscore_server.bundle import checksum
from esgscore_server.decisions import Floats
from esgscore_server.windows import Window, Windower
from esgscore_training.distillation.recipe import StudentRecipe
from esgscore_training.distillation.teachers import Teacher

_WORD_START = "▁"
# A smaller vocabulary is one language's already.
_PRUNED_ABOVE = 60_000
# Of the Chinese words that no text had, the commonest are kept.
_CHINESE_WORDS = 12_000


@dataclass(frozen=True)
class Vocabulary:
    # As JSON.
    tokenizer: str
    windower: Windower
    # Per token, its number in the teachers' vocabulary, and its first vector.
    teacher_tokens: NDArray[np.intp]
    vectors: Floats


def build_vocabulary(teachers: Sequence[Teacher], texts: Iterable[str], recipe: StudentRecipe) -> Vocabulary:
    """It splits `texts` as the teachers do, and other words more finely."""
    first = teachers[0]
    if len({checksum(teacher.tokenizer_file) for teacher in teachers}) > 1:
        raise InvalidInputError("these teachers have different tokenizers; distil each into a student of its own")
    if (table := first.word_table()) is None:
        raise InvalidInputError(f"{first.description.id} has no table of word vectors for a student to start from")
    tokenizer = json.loads(first.tokenizer_file.read_bytes())
    kept = list(range(len(table)))
    if tokenizer["model"].get("type") == "Unigram" and len(pieces := tokenizer["model"]["vocab"]) > _PRUNED_ABOVE:
        used = {token for text in texts for window in first.windower.windows(text, 512) for token in window.tokens}
        languages = {language for teacher in teachers for language in teacher.description.languages}
        special = {token["id"] for token in tokenizer["added_tokens"]}
        kept = sorted(special | used | _common_tokens([piece for piece, _ in pieces], languages))
        _renumber(tokenizer, kept)
    written = json.dumps(tokenizer, ensure_ascii=False, separators=(",", ":"))
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, TOKENIZER)).write_text(written, encoding="utf-8")
        windower = Windower(path)

    # What the teachers say of each token alone also speaks for words that no text had.
    alone = [first.windower.row(Window([token], 0, 0)) for token in kept]
    asked = teachers if recipe.word_vectors == "answers" and not first.description.reads_pairs else ()
    answers = [teacher.memory.outputs(alone) for teacher in asked]
    return Vocabulary(written, windower, np.array(kept), _reduced([table[kept], *answers], recipe.shape.width))


def _common_tokens(pieces: Sequence[str], languages: Collection[str]) -> set[int]:
    """Whole words of the languages, and the single letters that spell any other."""
    spelt = sorted(set(languages) & set(SUPPORTED_LANGUAGES))
    chinese = [token for token, piece in enumerate(pieces) if "zh" in languages and "\u4e00" <= piece[-1] <= "\u9fff"]
    words = {
        token
        for token, piece in enumerate(pieces)
        if (len(piece) == 1 and (piece < "\u0250" or not piece.isalpha()))
        or (piece[0] == _WORD_START and len(piece) > 3 and any(simplemma.is_known(piece[1:], name) for name in spelt))
    }
    return {*words, *chinese[:_CHINESE_WORDS], *(token for token in chinese if len(pieces[token]) == 1)}


def _renumber(tokenizer: dict[str, Any], kept: Sequence[int]) -> None:
    number = {old: new for new, old in enumerate(kept)}
    model = tokenizer["model"]
    model["vocab"] = [[piece, round(score, 4)] for piece, score in (model["vocab"][old] for old in kept)]
    model["unk_id"] = number[model["unk_id"]]
    for token in tokenizer["added_tokens"]:
        token["id"] = number[token["id"]]
    for token in tokenizer["post_processor"].get("special_tokens", {}).values():
        token["ids"] = [number[old] for old in token["ids"]]
    tokenizer["padding"] = None


def _reduced(blocks: Sequence[Floats], width: int) -> Floats:
    """The principal components of the blocks side by side, with a mean variance of 1."""
    centred = [block - block.mean(0) for block in blocks]
    features = np.hstack([block / (block.std() + 1e-9) for block in centred])
    variances, directions = np.linalg.eigh(features.T @ features / len(features))
    # Half whitened: the leading directions stay the strongest, and do not drown the rest.
    vectors = features @ (directions / np.maximum(variances, 1e-6) ** 0.25)[:, ::-1][:, :width]
    padded: Floats = np.pad(vectors / vectors.std(), [(0, 0), (0, width - vectors.shape[1])]).astype(np.float32)
    return padded
