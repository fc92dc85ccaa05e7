"""The project's own data: model-written texts, and model-made labels of public texts, stored by hash."""

import csv
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from esgscore.errors import InvalidInputError
from esgscore_training.examples import Example
from esgscore_training.sources import ndc, unlabelled
from esgscore_training.splits import Split, split_of, text_hash

TEXTS = Path(__file__).parent.parent / "texts"

# A few labels lose their text whenever the sentence splitter changes. More than this is a fault.
_MOST_LOST = 0.05
_SPLICES = 8


def rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def _labels(cell: str) -> tuple[str, ...]:
    return tuple(filter(None, cell.split(",")))


def _written_split(text: str) -> Split:
    """Written texts are never test data: a tenth are dev, and the rest train."""
    return "dev" if random.Random(text).random() < 0.1 else "train"


def written(column: str, *files: str) -> Iterator[Example]:
    """The texts of the written files that match a pattern and have this column of labels."""
    for path in sorted(path for pattern in files for path in TEXTS.glob(f"written/{pattern}.tsv")):
        for row in rows(path):
            if column in row:
                text = row["text"]
                yield Example(text, _labels(row[column]), _written_split(text), text, language=row["language"])


def written_texts(files: Sequence[str]) -> list[Example]:
    """Without any labels."""
    return [replace(example, labels=()) for example in written("language", *files)]


def spliced_texts(_: Path, files: Sequence[str], language: str) -> Iterator[Example]:
    """Runs of two written texts, joined. They show a teacher's answers where real text is scarce."""
    texts = [e.text for e in written_texts(files) if e.split == "train" and e.language == language]
    chance, space = random.Random(language), "" if language == "zh" else " "

    def run(text: str) -> str:
        units = text.split() if space else list(text)
        length = max(1, round(len(units) * chance.uniform(0.2, 0.7)))
        start = chance.randint(0, len(units) - length)
        return space.join(units[start : start + length])

    for text in texts * _SPLICES:
        spliced = f"{run(text)}{space}{run(chance.choice(texts))}"
        yield Example(spliced, (), "train", text, language=language)


def off_topic() -> Iterator[Example]:
    for row in rows(TEXTS / "written/off_topic.tsv"):
        yield Example(row["text"], (), _written_split(row["text"]), row["text"], language=row["language"])


def written_claims() -> Iterator[Example]:
    for path in sorted(TEXTS.glob("written/claims*.tsv")):
        for row in rows(path):
            evidence = row["evidence"]
            yield Example(evidence, (row["stance"],), _written_split(evidence), evidence, query=row["claim"])


def unrelated_written_claims() -> Iterator[Example]:
    """Written claims, each with a sentence about something else. Inference models take that for a refutation."""
    sentences = [
        text
        for text in written("issues", "esg_en_*", "off_topic")
        if text.language == "en" and len(text.text.split()) < 35
    ]
    pools = {split: [text.text for text in sentences if text.split == split] for split in ("train", "dev")}
    for claim in written_claims():
        evidence = random.Random(claim.query).choice(pools[str(claim.split)])
        yield replace(claim, text=evidence, labels=("not_enough_info",))


def written_themes(folder: Path) -> Iterator[Example]:
    held_out = ndc.held_out_themes(folder)
    for path in sorted(TEXTS.glob("written/themed_*.tsv")):
        for row in rows(path):
            if (theme := row["theme"]).lower().rstrip(".") not in held_out:
                yield Example(row["passage"], ndc.RELEVANT, _written_split(theme), theme, theme, row["language"])


def far_off_themes() -> Iterator[Example]:
    """Themes that no plan treats, many of them in a plan's words, each with a passage that does."""
    for row in rows(TEXTS / "written/far_off_themes.tsv"):
        theme = row["theme"]
        yield Example(row["passage"], ndc.RELEVANT, _written_split(theme), theme, theme, row["language"], far_off=True)


def joined_themes(folder: Path) -> Iterator[Example]:
    """A short theme with one or two others, as users list them. A passage on any of them is relevant."""
    short = [example for example in themes(folder) if len(example.query.split()) <= 5]
    for example in short:
        chance = random.Random(example.text)
        parts = [example.query, *(other.query for other in chance.sample(short, chance.randint(1, 2)))]
        chance.shuffle(parts)
        yield replace(example, query=chance.choice(["; ", ", ", " and ", " or "]).join(parts))


def theme_pairs(folder: Path) -> Iterator[Example]:
    """The labelled and written themes, each with a negative, for dev and for models that read pairs."""
    links = [*themes(folder), *written_themes(folder)]
    # A negative has the theme of a passage of the same kind.
    kinds = [replace(link, group="plans" if len(link.group) == 3 else "others") for link in links]
    return (replace(pair, group=pair.text) for pair in ndc.with_negatives(kinds))


def labelled(folder: Path, column: str) -> Iterator[Example]:
    for text, row in _labelled_rows(folder, column):
        yield Example(text.text, _labels(row[column]), text.split, text.group, language=text.language)


def themes(folder: Path) -> Iterator[Example]:
    held_out = ndc.held_out_themes(folder)
    for text, row in _labelled_rows(folder, "theme"):
        if row["theme"].lower().rstrip(".") not in held_out:
            yield Example(text.text, ndc.RELEVANT, text.split, text.group, row["theme"], text.language)


def absent_themes(folder: Path) -> Iterator[Example]:
    """Themes that no plan treats, each with sentences about no topic and with scraps, such as table cells."""
    sentences = [text for text in labelled(folder, "topics") if not text.labels]
    scraps = {
        paragraph.text: Example(paragraph.text, (), split_of(page.country), page.country, language=page.language)
        for page in ndc.pages(folder)
        for paragraph in page.paragraphs
        if len(paragraph.text) < 30 and page.name.endswith("-EN.html")
    }
    for fillers in (sentences, list(scraps.values())):
        pools = {split: [text for text in fillers if text.split == split] for split in ("train", "dev")}
        for row in rows(TEXTS / "written/absent_themes.tsv"):
            theme = row["theme"]
            for filler in random.Random(theme).sample(pools[_written_split(theme)], 3):
                yield replace(filler, group=theme, query=theme, far_off=True)


def _labelled_rows(folder: Path, column: str) -> Iterator[tuple[Example, dict[str, str]]]:
    texts = _public_texts(folder)
    for path in sorted(TEXTS.glob("labelled/*.tsv")):
        wanted = [row for row in rows(path) if column in row]
        found = [(texts[row["text_hash"]], row) for row in wanted if row["text_hash"] in texts]
        if len(found) < (1 - _MOST_LOST) * len(wanted):
            raise InvalidInputError(
                f"only {len(found)} of the {len(wanted)} texts labelled in {path.name} are in {folder}; "
                "refill it with `esgscore data fetch`"
            )
        yield from found


@cache
def _public_texts(folder: Path) -> dict[str, Example]:
    """By hash, every public sentence that the project may have labelled."""
    pools = unlabelled.ipcc, unlabelled.esg_reports, unlabelled.abstracts, unlabelled.chinese_sentences
    banks = (unlabelled.bank_reports(folder, label) for label in ("climate", "non-climate"))
    texts = {text.group: text for pool in (*(read(folder) for read in pools), *banks) for text in pool}
    # Training countries come first, so that a sentence which a held-out country shares is held out.
    for wanted in ("train", "dev", "test"):
        for sentence, page in unlabelled.plan_sentences(folder):
            if (split := split_of(page.country)) == wanted:
                texts[text_hash(sentence.text)] = Example(sentence.text, (), split, page.country, "", page.language)
    return texts
