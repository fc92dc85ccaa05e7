"""Public sets of claims with evidence."""

import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from esgscore_training.examples import Example
from esgscore_training.sources.files import json_lines, table
from esgscore_training.splits import split_of, text_key


def climate_fever(folder: Path) -> Iterator[Example]:
    """A claim's five sentences share a group. A claim that the file repeats has a group for each time."""
    for row in json_lines(folder / "climate_fever/climate-fever.jsonl"):
        split = split_of(text_key(row["claim"]))
        for evidence in row["evidences"]:
            stance = evidence["evidence_label"].lower()
            yield Example(evidence["evidence"], (stance,), split, row["claim_id"], query=row["claim"])


def unrelated_evidence(folder: Path) -> Iterator[Example]:
    """Each CLIMATE-FEVER claim with a sentence found for another claim, from an article that it has none of.

    The set's own sentences were all retrieved for their claim, but most of a user's evidence is beside the point.
    """
    rows = json_lines(folder / "climate_fever/climate-fever.jsonl")
    pools: dict[str | None, list[dict[str, str]]] = defaultdict(list)
    for row in rows:
        pools[split_of(text_key(row["claim"]))] += row["evidences"]
    for row in rows:
        split, articles = split_of(text_key(row["claim"])), {found["article"] for found in row["evidences"]}
        if others := [other["evidence"] for other in pools[split] if other["article"] not in articles]:
            evidence = random.Random(row["claim"]).choice(others)
            yield Example(evidence, ("not_enough_info",), split, row["claim_id"], query=row["claim"])


def ipcc_statements(folder: Path) -> list[str]:
    return [row.statement for row in table(folder / "ipcc_statements/ipcc_statements_dataset.tsv", "\t")]


def fool_me_twice(folder: Path) -> Iterator[Example]:
    for name in ("dev", "test"):
        for row in json_lines(folder / f"fool_me_twice/{name}.jsonl"):
            evidence = " ".join(sentence["text"] for sentence in row["gold_evidence"])
            key = text_key(row["text"])
            yield Example(evidence, (row["label"].lower(),), split_of(key), key, query=row["text"])


def fever_symmetric(folder: Path) -> Iterator[Example]:
    """Only its dev file may train shipped models."""
    for row in json_lines(folder / "fever_symmetric/dev.jsonl"):
        yield Example(row["evidence"], (row["label"].lower(),), "train", row["claim"], query=row["claim"])
