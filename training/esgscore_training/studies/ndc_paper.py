"""Corringham et al., "BERT Classification of Paris Agreement Climate Action Plans": weak labels and classifiers."""

import logging
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from esgscore.documents import Passage, decode, html_paragraphs, read_document
from esgscore.errors import InvalidInputError
from esgscore.table_writer import write_table
from esgscore_server.manifest import Figure
from esgscore_training.examples import Example
from esgscore_training.measures import Array, measure, weighted_f1
from esgscore_training.recipe import Recipe
from esgscore_training.sources import SOURCES, headers
from esgscore_training.studies.runs import train_and_predict, with_examples

log = logging.getLogger(__name__)

_SOURCE = "ndc_headers"


def ndc_paper(
    pages: Sequence[Path], keyword_file: Path | None, recipes: Sequence[Recipe], folder: Path, output: Path
) -> Iterator[tuple[str, Figure]]:
    """Each classifier's weighted F1 against the weak labels of the test sentences."""
    sentences = headers.kept_sentences(map(_paragraphs, pages) if pages else headers.first_plans(folder))
    keywords = headers.Keywords(keyword_file or headers.KEYWORDS, sentences)
    examples = headers.weakly_labelled(sentences, keywords)
    if len({example.split for example in examples}) < 3:
        raise InvalidInputError(f"{len(examples)} sentences of ten or more words are too few to split; add pages")
    _write_labels(output / "weak_labels.csv", examples)
    shares = Counter(example.labels[0] for example in examples).most_common()
    log.info("%d sentences: %s", len(examples), ", ".join(f"{name} {n / len(examples):.1%}" for name, n in shares))
    test = [example for example in examples if example.split == "test"]

    def scored(name: str, predicted: Sequence[str]) -> tuple[str, Figure]:
        sides = (np.equal.outer(side, keywords.labels) for side in ([e.labels[0] for e in test], predicted))
        return name, measure("weighted F1", weighted_f1, [example.group for example in test], *sides)

    [(commonest, _)] = Counter(e.labels[0] for e in examples if e.split == "train").most_common(1)
    yield scored("Random", random.Random(0).choices(keywords.labels, k=len(test)))
    yield scored("Majority", [commonest] * len(test))
    yield scored("Contains", [keywords.contained(example.text) for example in test])

    # Past the paper: a model of words alone, which errs in other ways than a network, and the mean of the two.
    by_words = _word_model(examples, test, keywords.labels)
    yield scored("TF-IDF", [keywords.labels[column] for column in by_words.argmax(1)])

    source = with_examples(SOURCES[_SOURCE], examples)
    if pages:
        source = replace(source, credit="your own pages", terms="your own")
    for recipe in recipes:
        if _SOURCE not in recipe.train:
            raise InvalidInputError(f"the recipe {recipe.id} does not train on {_SOURCE}")
        recipe = recipe.model_copy(update={"labels": keywords.labels})
        chances, _ = train_and_predict(recipe, {_SOURCE: source}, test, folder, output / recipe.id)
        yield scored(recipe.id, [keywords.labels[column] for column in chances.argmax(1)])
        yield scored(f"{recipe.id}+TF-IDF", [keywords.labels[column] for column in (chances + by_words).argmax(1)])


def _word_model(examples: Sequence[Example], test: Sequence[Example], labels: Sequence[str]) -> Array:
    train, chances = [example for example in examples if example.split == "train"], np.zeros((len(test), len(labels)))
    columns = [labels.index(example.labels[0]) for example in train]
    if len(set(columns)) == 1:
        raise InvalidInputError(f"every sentence gets {labels[columns[0]]}; add keywords that the headers hold")
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    model = make_pipeline(words, LogisticRegression(C=10, max_iter=200)).fit(
        [example.text for example in train], columns
    )
    chances[:, model.classes_] = model.predict_proba([example.text for example in test])
    return chances


def _paragraphs(page: Path) -> list[Passage]:
    """HTML is read cell by cell, like the plans that are the default."""
    is_html = page.suffix.lower() in (".html", ".htm")
    return html_paragraphs(decode(page.read_bytes())) if is_html else read_document(page).paragraphs


def _write_labels(path: Path, examples: Sequence[Example]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = ((example.text, example.labels[0], example.split) for example in examples)
    write_table(path, dict.fromkeys(["text", "label", "split"], str), rows, replace=True)
