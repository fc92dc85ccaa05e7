"""Public and written text with no labels, for distillation and for labelling."""

import gzip
import random
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from esgscore.documents import Passage, split_sentences
from esgscore_training.examples import Example
from esgscore_training.sources import ndc
from esgscore_training.sources.claims import ipcc_statements
from esgscore_training.sources.files import json_lines, table
from esgscore_training.splits import split_of, text_hash

_UPSTREAM_SPLITS = ("train", "dev", "test")


def _loose(texts: Iterable[str], language: str = "en") -> list[Example]:
    """Texts that belong to no country or article are split by their own hash."""
    keyed = ((text_hash(text), " ".join(text.split())) for text in texts if text.strip())
    return [Example(text, (), split_of(key), key, language=language) for key, text in keyed]


@cache
def plan_sentences(folder: Path) -> list[tuple[Passage, ndc.Page]]:
    pages = ndc.pages(folder)
    split = {key: split_sentences(list(key)) for key in {tuple(page.paragraphs) for page in pages}}
    return [(sentence, page) for page in pages for sentence in split[tuple(page.paragraphs)]]


def plans(folder: Path, language: str) -> Iterator[Example]:
    """Sentences as the commands score them: a bullet comes with its lead."""
    for sentence, page in plan_sentences(folder):
        if page.language == language:
            yield Example(sentence.scored_text, (), split_of(page.country), page.country, language=language)


def plan_paragraphs(folder: Path) -> Iterator[Example]:
    for page in ndc.pages(folder):
        for paragraph in page.paragraphs:
            if page.language in ("en", "fr", "es"):
                yield Example(paragraph.text, (), split_of(page.country), page.country, language=page.language)


def esg_reports(folder: Path) -> list[Example]:
    files = (f"corporate_sentences/{pillar}_{split}.parquet" for pillar in "esg" for split in _UPSTREAM_SPLITS)
    return _loose(row.text for file in files for row in table(folder / file))


def bank_reports(folder: Path, label: str) -> list[Example]:
    files = (f"corporate_sentences/banks_{split}.parquet" for split in _UPSTREAM_SPLITS)
    return _loose(row.text for file in files for row in table(folder / file) if row.label == label)


def report_paragraphs(folder: Path) -> Iterator[Example]:
    """The sentences come shuffled, so these are two or three that never stood together."""
    sentences = [e for e in (*esg_reports(folder), *bank_reports(folder, "climate")) if e.split == "train"]
    for first in sentences:
        chance = random.Random(first.text)
        text = " ".join(part.text for part in (first, *chance.sample(sentences, chance.randint(1, 2))))
        yield Example(text, (), "train", first.group)


def abstracts(folder: Path) -> list[Example]:
    whole = (row["abstract"] or "" for row in json_lines(folder / "climate_abstracts/openalex.jsonl.gz"))
    return _loose(sentence.text for sentence in split_sentences([Passage(" ".join(a.split())) for a in whole]))


def ipcc(folder: Path) -> list[Example]:
    return _loose(ipcc_statements(folder))


def chinese_sentences(folder: Path) -> list[Example]:
    return _loose((row.sentences for row in table(folder / "zh_esg_sentences/esgdata.xlsx")), "zh")


def treebank(folder: Path, split: str) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Each sentence of the English Web Treebank, and its words with their parts of speech."""
    path = folder / f"ud_ewt/en_ewt-ud-{split}.conllu{'.gz' if split == 'train' else ''}"
    with (gzip.open if split == "train" else open)(path, "rt", encoding="utf-8") as file:
        for block in file.read().strip().split("\n\n"):
            lines = block.splitlines()
            text = next(line.removeprefix("# text = ") for line in lines if line.startswith("# text = "))
            cells = (line.split("\t") for line in lines)
            yield text, [(cell[1], cell[3]) for cell in cells if cell[0].isdigit()]


def web(folder: Path) -> list[Example]:
    return _loose(text for text, _ in treebank(folder, "train"))
