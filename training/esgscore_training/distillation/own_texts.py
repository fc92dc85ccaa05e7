"""A user's documents and labels as a teacher's pool."""

import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from esgscore.analysis.inputs import Inputs, Reader
from esgscore.errors import InvalidInputError
from esgscore_server.manifest import DataSource, Description
from esgscore_training.distillation.lessons import unlabelled
from esgscore_training.distillation.pool import Pool
from esgscore_training.evaluation.own_file import Columns, read_labelled
from esgscore_training.examples import Example
from esgscore_training.splits import LeakGuard

_DEV_SHARE, _MOST_DEV = 0.2, 2000
_LEAST_TEXTS = 10
_OWN = "the user", "the user's own"


def read_texts(paths: Sequence[str], text_column: str) -> list[str]:
    """The distinct sentences of documents, and cells of tables."""
    reader = Reader(Inputs(paths, text_column=text_column), "sentence", [])
    texts = list(dict.fromkeys(item.passage.scored_text for source in reader for item in source.items))
    if reader.problems:
        raise InvalidInputError(f"{reader.problems[0]}; mend it or leave it out")
    return texts


def own_pool(
    model: Description, texts: Sequence[str], table: Path | None, columns: Columns, public: Pool | None
) -> Pool:
    """Dev is a fifth of the labelled groups or, with no labels at all, of the texts."""
    labelled = read_labelled(table, columns, model) if table else []
    plain = [unlabelled(Example(text, (), "train", text)) for text in texts]
    chance = random.Random(0)
    if model.reads_pairs and plain:
        if not (queries := sorted({example.query for example in (*labelled, *(public.train if public else ()))})):
            raise InvalidInputError(f"{model.id} reads pairs, so it needs themes or claims; give --labelled too")
        plain = [replace(example, query=chance.choice(queries)) for example in plain]
    groups = sorted({example.group for example in labelled or (() if public else plain)})
    if not public and len(groups) < _LEAST_TEXTS:
        raise InvalidInputError(f"{len(groups)} distinct texts or groups are too few to learn from; give thousands")
    held_out = set(chance.sample(groups, min(round(_DEV_SHARE * len(groups)), _MOST_DEV)))
    own_dev = [example for example in labelled or plain if example.group in held_out]
    dev = (public.dev if public else {}) | ({"own": own_dev} if own_dev else {})
    guard = LeakGuard(example.text for examples in dev.values() for example in examples)
    # Of two with one text, the later counts, and that should be the labelled one.
    train = {
        (e.query, e.text): e for e in (*plain, *(public.train if public else ()), *labelled) if not guard.leaks(e.text)
    }
    if not train:
        raise InvalidInputError("every text repeats part of one that is held out for dev; give more varied texts")
    counts = {"own_texts": len(plain), "own_labels": len(labelled)}
    credits = [DataSource(name=name, credit=_OWN[0], terms=_OWN[1], examples=n) for name, n in counts.items() if n]
    return Pool(list(train.values()), dev, [*(public.credits if public else ()), *credits])
