"""Relevance and topics in French and Spanish, each beside the same cases in English."""

from collections.abc import Iterator
from dataclasses import replace

from esgscore_server.tasks import TOPICS
from esgscore_training.evaluation.cases import Cases, Findings
from esgscore_training.evaluation.labels import label_answers
from esgscore_training.evaluation.relevance import best_cut, pair_answers
from esgscore_training.examples import Example
from esgscore_training.measures import likeliest, mean, measure, micro_f1
from esgscore_training.sources import headers, ndc
from esgscore_training.sources.twins import LANGUAGES, Twin, twins
from esgscore_training.splits import split_of, text_key

# The sectors that headers name.
_SECTORS = ("agriculture", "energy", "environment", "industry", "land_use", "waste")


def _twins(cases: Cases, language: str) -> list[Twin]:
    """Few countries have twins, and no test country has linked Spanish ones, so test takes in dev."""
    splits = {"dev", cases.split}
    return [twin for twin in twins(cases.folder) if twin.language == language and split_of(twin.country) in splits]


def relevance_languages(cases: Cases) -> Findings:
    cut = best_cut(pair_answers(cases.scorer, cases.of("dev")))

    def accuracy(name: str, examples: list[Example]) -> Findings:
        if examples:
            answers = pair_answers(cases.scorer, examples)
            # Passages are resampled, since a language may have one country.
            passages = [example.text for example in examples]
            yield measure(name, mean, passages, (answers.probabilities >= cut) == answers.truth)

    for language in LANGUAGES:
        titles = ndc.translated_titles(cases.folder, language)
        yield from accuracy(f"accuracy, {language} themes", [replace(e, query=titles[e.query]) for e in cases.examples])
        located = list(_located(cases, language))
        yield from accuracy(
            f"accuracy, {language} themes and plans",
            [replace(pair, query=titles[pair.query], text=twin.original) for pair, twin in located],
        )
        yield from accuracy(
            f"accuracy, those {language} cases in English",
            [replace(pair, text=twin.english.text) for pair, twin in located],
        )


def _located(cases: Cases, language: str) -> Iterator[tuple[Example, Twin]]:
    """Each pair whose passage stands in one translated paragraph."""
    paragraphs = [(text_key(twin.english.text), twin) for twin in _twins(cases, language)]
    countries = {twin.country for _, twin in paragraphs}
    for pair in cases.source:
        if pair.group in countries:
            passage = text_key(pair.text)
            if holders := [twin for key, twin in paragraphs if twin.country == pair.group and passage in key]:
                yield pair, min(holders, key=lambda twin: len(twin.original))


def topic_languages(cases: Cases) -> Findings:
    """People's sector labels do not stand in these pages, so the truth is the sector that the English header names."""
    keywords = headers.Keywords(headers.KEYWORDS, headers.kept_sentences(headers.first_plans(cases.folder)))
    columns = [TOPICS.labels.index(sector) for sector in _SECTORS]
    for language in LANGUAGES:
        kept = [
            (twin, Example(twin.english.text, (label,), cases.split, twin.english.text))
            for twin in _twins(cases, language)
            if len(twin.english.text.split()) >= 10 and (label := keywords.weak_label(twin.english)) in _SECTORS
        ]
        if kept:
            originals = [replace(example, text=twin.original) for twin, example in kept]
            original = label_answers(cases.scorer, TOPICS.name, originals, TOPICS.labels)
            english = label_answers(cases.scorer, TOPICS.name, [example for _, example in kept], TOPICS.labels)
            for name, answers in ((f"{language} plans", original), (f"those {language} cases in English", english)):
                right = answers.truth[:, columns][likeliest(answers.probabilities[:, columns])]
                yield measure(f"accuracy, {name}", mean, answers.groups, right)
            name = f"{language} against English selections, F1"
            yield measure(name, micro_f1, english.groups, english.selected, original.selected)
