"""Trains the part-of-speech tagger that a student carries, on the English Web Treebank."""

import logging
import random
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

import torch
from torch.nn import functional

from esgscore_export.student import TAGGER_WIDTH, TAGS, Tagger
from esgscore_server.windows import Row, Window, Windower
from esgscore_training.batches import by_length, shuffled, tensors
from esgscore_training.distillation.vocabulary import Vocabulary
from esgscore_training.examples import MissingDataError
from esgscore_training.sources.unlabelled import treebank

log = logging.getLogger(__name__)

_EPOCHS, _BATCH = 4, 64
_WINDOW = 512


def _spelt(windower: Windower, words: Sequence[str]) -> tuple[Row, list[int]]:
    """The words as a row, and where in it each starts. The last place is where they end."""
    pieces = [windower.windows(word, _WINDOW)[0].tokens for word in words]
    row = windower.row(Window([token for piece in pieces for token in piece], 0, 0))
    lead = windower.row(Window([-1], 0, 0)).tokens.index(-1)
    return row, list(accumulate(map(len, pieces), initial=lead))


def _sentences(windower: Windower, folder: Path, split: str) -> Iterator[tuple[Row, list[int]]]:
    """Rows, and for each token its word's tag, or -1."""
    for _, tagged in treebank(folder, split):
        row, starts = _spelt(windower, [word for word, _ in tagged])
        tags = [-1] * len(row.tokens)
        for (_, tag), start, end in zip(tagged, starts, starts[1:], strict=False):
            tags[start:end] = [TAGS.index(tag)] * (end - start)
        yield row, tags


def _logits(tagger: Tagger, rows: Sequence[Row]) -> torch.Tensor:
    inputs = tensors(rows)
    logits: torch.Tensor = tagger(inputs["input_ids"], inputs["attention_mask"].unsqueeze(-1))
    return logits


def _tag_rows(tagger: Tagger, rows: Sequence[Row]) -> list[list[int]]:
    found: dict[int, list[int]] = {}
    with torch.no_grad():
        for batch in by_length(rows):
            found.update(zip(batch, _logits(tagger, [rows[index] for index in batch]).argmax(-1).tolist(), strict=True))
    return [found[index] for index in range(len(rows))]


def train_tagger(vocabulary: Vocabulary, folder: Path) -> Tagger:
    """It logs its accuracy per token on the treebank's dev split."""
    try:
        train, dev = (list(_sentences(vocabulary.windower, folder, split)) for split in ("train", "dev"))
    except FileNotFoundError as error:
        raise MissingDataError(
            f"tags and augmentation need {error.filename}; name the data folder with --data, "
            "or fill it with `esgscore data fetch`"
        ) from None
    torch.manual_seed(0)
    tagger, chance = Tagger(len(vocabulary.vectors)), random.Random(0)
    start = vocabulary.vectors[:, :TAGGER_WIDTH]
    tagger.words.weight.data[:, : start.shape[1]] = torch.from_numpy(start) / 3
    optimiser, rows = torch.optim.Adam(tagger.parameters(), 1e-2, fused=True), [row for row, _ in train]
    for epoch in range(_EPOCHS):
        optimiser.param_groups[0]["lr"] = 1e-2 * (1 - epoch / _EPOCHS)
        for batch in shuffled(rows, _BATCH, chance):
            truth = torch.nn.utils.rnn.pad_sequence([torch.tensor(train[i][1]) for i in batch], True, -1)
            logits = _logits(tagger, [rows[index] for index in batch])
            optimiser.zero_grad()
            functional.cross_entropy(logits.flatten(0, 1), truth.flatten(), ignore_index=-1).backward()
            optimiser.step()
    guessed = _tag_rows(tagger.eval(), [row for row, _ in dev])
    right = [
        a == b for (_, tags), own in zip(dev, guessed, strict=True) for a, b in zip(tags, own, strict=False) if a >= 0
    ]
    log.info("tagger: %.3f of dev tokens right", sum(right) / len(right))
    return tagger


def tag_words(tagger: Tagger, windower: Windower, texts: Sequence[Sequence[str]]) -> list[list[str]]:
    """Each word takes the tag of its first token."""
    spelt = [_spelt(windower, words) for words in texts]
    tagged = _tag_rows(tagger, [row for row, _ in spelt])
    return [
        [TAGS[tags[min(start, len(tags) - 1)]] for start in starts[:-1]]
        for tags, (_, starts) in zip(tagged, spelt, strict=True)
    ]
